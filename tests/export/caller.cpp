// Calls the exported operator with nothing of PyPTO's but the stand-in device.
#include <stdio.h>

#include "acl/acl.h"
#include "scaled_norm_api.h"

extern "C" int stand_in_held();

int main()
{
    const ScaledNormTensor inputs[] = {{"float32", 2, {1, 4}}, {nullptr}};
    const ScaledNormAttribute attributes[] = {{"gain", -12, nullptr}};
    ScaledNormPlan plan;
    if (ScaledNormTiling(inputs, attributes, 1, &plan)) return puts(plan.error), 1;

    float x[4] = {1, 2, 3, 4}, y[4], sum;
    void *stream, *tensors[4] = {};
    if (aclInit(nullptr) || aclrtSetDevice(0) || aclrtCreateStream(&stream)) return 2;
    for (int at = 0; at < 4; ++at)
        if (at != 1) aclrtMalloc(&tensors[at], 32, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(tensors[0], 32, x, sizeof x, ACL_MEMCPY_HOST_TO_DEVICE);
    if (ScaledNormRun(&plan, stream, tensors)) return puts(aclGetRecentErrMsg()), 3;
    aclrtMemcpy(y, sizeof y, tensors[2], sizeof y, ACL_MEMCPY_DEVICE_TO_HOST);
    aclrtMemcpy(&sum, sizeof sum, tensors[3], sizeof sum, ACL_MEMCPY_DEVICE_TO_HOST);
    for (void* tensor : tensors)
        if (tensor) aclrtFree(tensor);
    aclrtDestroyStream(stream);
    printf("%g %g %g %g sum %g held %d\n", y[0], y[1], y[2], y[3], sum, stand_in_held());
}
