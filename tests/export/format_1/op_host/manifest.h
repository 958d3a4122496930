// Describes Scale to loaders such as mskl, which find this text in the binaries.
#pragma once

#define OPERATOR_MANIFEST \
    "{\"format\":1,\"name\":\"scale\",\"op_type\":\"Scale\",\"platform\":\"Ascend910B2\",\"parameter" \
    "s\":[\"x\",\"by\"],\"inputs\":[{\"name\":\"x\",\"shape\":[\"axis0\"],\"is_optional\":false,\"is_fo" \
    "lded\":false}],\"outputs\":[{\"name\":\"out\",\"shape\":[\"axis0\"],\"is_optional\":false,\"is" \
    "_folded\":false}],\"attributes\":[{\"name\":\"by\",\"type\":\"float\",\"has_default\":true,\"d" \
    "efault\":2.0}],\"axes\":{\"axis0\":\"shapes[0][0]\"},\"variants\":[{\"file\":\"op_kernel/sca" \
    "le.cpp\",\"entry\":\"scale_kernel_npu\",\"dtypes\":[\"float32\",\"float32\"],\"fixed\":{},\"ar" \
    "guments\":[0,null,1]}],\"scalars_offset\":32,\"tiling_bytes\":80}"
