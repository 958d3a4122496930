// Findings, and their text.
#pragma once

#include <string>
#include <vector>

#include "basic_api/language.h"

namespace pypto_model {

struct Fault {
    // A line of the kernel that takes part.
    struct Party {
        std::string core, action;
        Site site;
    };
    const char* kind = nullptr;
    std::string cause;
    std::vector<Party> parties;

    explicit operator bool() const { return kind != nullptr; }
    std::string json() const;
};

__attribute__((format(printf, 1, 2))) std::string text(const char* format, ...);
std::string quoted(const std::string&);

const char* name_of(Type);
const char* name_of(AscendC::Hardware);
const char* pipe_name(int pipe);

}  // namespace pypto_model
