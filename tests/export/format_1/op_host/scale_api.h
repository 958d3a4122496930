// The host interface of Scale, for C and C++. Export format 1.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    const char* dtype;  // such as "float16"; null for an optional input that is absent
    int32_t rank;
    int64_t shape[16];
} ScaleTensor;

typedef struct {
    const char* name;
    double number;     // also for a bool
    const char* text;  // null for a number; a list is written as "[0, 1]"
} ScaleAttribute;

// The kernel reads this from device memory.
typedef struct {
    int64_t extents[4];
    float scalars[8];
    uint64_t tiling_key;
    uint64_t workspace_bytes;
} ScaleTilingData;

typedef struct {
    ScaleTilingData data;
    ScaleTensor outputs[1];
    uint32_t block_dim;  // 0 if there is nothing to do
    char error[512];
} ScalePlan;

// Checks the arguments and plans a launch. Returns 0, or 1 with the cause in `plan->error`.
// Inputs: x
int ScaleTiling(const ScaleTensor* inputs, const ScaleAttribute* attributes, size_t attribute_count, ScalePlan* plan);

// Puts the kernel on an aclrtStream, and returns at once. `memory` holds device addresses of:
// x, out, workspace, tiling data
void ScaleLaunch(uint64_t tiling_key, uint32_t block_dim, void* stream, void* const* memory);

// The same, but it sees to the workspace and the tiling data, and waits. Returns ACL's status.
int ScaleRun(const ScalePlan* plan, void* stream, void* const* tensors);

#ifdef __cplusplus
}
#endif
