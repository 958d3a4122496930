// The arithmetic of lane-wise instructions, on at most CHUNK contiguous elements.
#pragma once

#include "basic_api/elementwise.h"

namespace pypto_model {

struct Arithmetic {
    Op op;
    Type dst, src;
    bool is_950;

    // A scalar operand comes as a `b` of equal elements.
    void operator()(uint8_t* out, const uint8_t* a, const uint8_t* b, int count) const;
};

struct Lanes;
struct Stream;

// A whole instruction at once, for the commonest ones whose operands have strides: two sources of
// floats, in whole blocks. False, with nothing done, for any other.
bool on_strided_floats(const Arithmetic&, uint8_t* ub, const Lanes&, const Stream& dst,
                       const Stream& a, const Stream& b);

void convert(Type to, Type from, AscendC::RoundMode, float scale, uint8_t* out, const uint8_t* in,
             int count);

}  // namespace pypto_model
