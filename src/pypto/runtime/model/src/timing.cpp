#include "launch.h"
namespace pypto_model { std::string estimate(const Launch&) { return ""; } }
