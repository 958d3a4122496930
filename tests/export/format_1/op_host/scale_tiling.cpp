// The host tiling function of Scale, planned for Ascend910B2.
#include <cstdio>
#include <numeric>

#include "arguments.h"
#include "manifest.h"

namespace {

int64_t Least(int64_t a, int64_t b) { return a < b ? a : b; }
int64_t Most(int64_t a, int64_t b) { return a > b ? a : b; }

void MakePlan(const ScaleTensor* inputs, const Attributes& attributes, ScalePlan& plan)
{
    attributes.Allow({"by"});
    [[maybe_unused]] const double by = attributes.Number("by", Value(2.0));

    const Input x("x", inputs[0], Input::Required, 1);

    const int64_t N = x.shape[0];
    x.RequireShape({N});

    SetShape(plan.outputs[0], {N});  // out

    if (x.dtype == "float32") {
        plan.data.extents[0] = N;
        plan.data.extents[1] = N;
        plan.data.scalars[0] = float(by);
        plan.data.tiling_key = 0;
        plan.data.workspace_bytes = 0;
        plan.block_dim = Least(Most((N + 4095) / 4096, 1), 48);
        plan.outputs[0].dtype = "float32";
        return;
    }
    throw std::invalid_argument("it was built only for x=float32");
}

}  // namespace

int ScaleTiling(const ScaleTensor* inputs, const ScaleAttribute* attributes, size_t attribute_count, ScalePlan* plan)
{
    *plan = {};
    try {
        MakePlan(inputs, Attributes{ {attributes, attributes + attribute_count} }, *plan);
        return 0;
    } catch (const std::exception& error) {
        std::snprintf(plan->error, sizeof plan->error, "%s", error.what());
        return 1;
    }
}

extern "C" const char* ScaleTilingManifest() { return "PYPTO-EXPORT-TILING:" OPERATOR_MANIFEST; }
