// How a vector call names its elements: by a count, or by a mask, repeats and strides.
#pragma once

#include "tensor.h"

namespace pypto_model {

struct Extent {
    // `kept` takes the mask register as it stands.
    enum Form : uint8_t { count, leading, bits, words, kept } form;
    int64_t repeats;
    uint64_t low, high;
    const uint64_t* array;
};
inline Extent counted(int64_t count) { return {Extent::count, 0, uint64_t(count), 0}; }
inline Extent masked(bool set, uint64_t mask, int64_t repeats) {
    return {set ? Extent::leading : Extent::kept, repeats, mask, 0};
}
// The second word is read only if a repeat has more than 64 lanes, as the array may lack it.
inline Extent masked_bits(bool set, const uint64_t* mask, int64_t repeats) {
    return {set ? Extent::words : Extent::kept, repeats, 0, 0, mask};
}

// Strides are in blocks; a negative repeat stride stands for contiguous data.
struct Strided {
    const Local* tensor;
    int64_t block, repeat;
};

void set_mask(Site, const Extent&);
void set_mask_counts(bool counts);

}  // namespace pypto_model

// Declares a repeat form twice, for a mask that is a number and for one that is two words.
#define PYPTO_BOTH_MASKS(declare, Number, ...)                                                   \
    declare(Number mask, pypto_model::masked(isSetMask, mask, repeatTime), __VA_ARGS__) declare( \
        const uint64_t mask[], pypto_model::masked_bits(isSetMask, mask, repeatTime), __VA_ARGS__)

namespace AscendC {

struct UnaryRepeatParams {
    UnaryRepeatParams() {}
    UnaryRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint8_t dstRep, uint8_t srcRep)
        : dstBlkStride(dstBlk), srcBlkStride(srcBlk), dstRepStride(dstRep), srcRepStride(srcRep) {}
    uint16_t dstBlkStride = 1, srcBlkStride = 1;
    uint8_t dstRepStride = 8, srcRepStride = 8;
};

struct BinaryRepeatParams {
    BinaryRepeatParams() {}
    BinaryRepeatParams(uint8_t dstBlk, uint8_t src0Blk, uint8_t src1Blk, uint8_t dstRep,
                       uint8_t src0Rep, uint8_t src1Rep)
        : dstBlkStride(dstBlk),
          src0BlkStride(src0Blk),
          src1BlkStride(src1Blk),
          dstRepStride(dstRep),
          src0RepStride(src0Rep),
          src1RepStride(src1Rep) {}
    uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
    uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
};

enum class MaskMode : uint8_t { NORMAL, COUNTER };

inline void SetMaskCount() { pypto_model::set_mask_counts(true); }
inline void SetMaskNorm() { pypto_model::set_mask_counts(false); }
template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(const uint64_t maskHigh, const uint64_t maskLow, PYPTO_SITE) {
    pypto_model::set_mask(site, {pypto_model::Extent::bits, 0, maskLow, maskHigh});
}
template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t len, PYPTO_SITE) {
    const auto form =
        mode == MaskMode::COUNTER ? pypto_model::Extent::bits : pypto_model::Extent::leading;
    pypto_model::set_mask(site, {form, 0, uint64_t(len), 0});
}
inline void ResetMask(PYPTO_SITE) {
    pypto_model::set_mask(site, {pypto_model::Extent::bits, 0, ~0ull, ~0ull});
}

}  // namespace AscendC
