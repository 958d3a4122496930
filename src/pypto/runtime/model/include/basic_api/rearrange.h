// Vector calls that move elements between lanes: broadcasts, gathers, transposes and sorts.
#pragma once

#include "repeats.h"

namespace AscendC {

constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;
constexpr uint8_t MRG_SORT_ELEMENT_LEN = 4;

struct BrcbRepeatParams {
    BrcbRepeatParams() {}
    BrcbRepeatParams(uint16_t dstBlk, uint16_t dstRep)
        : dstBlkStride(dstBlk), dstRepStride(dstRep) {}
    uint16_t dstBlkStride = 1, dstRepStride = 8;
};

struct GatherRepeatParams {
    GatherRepeatParams() {}
    GatherRepeatParams(uint8_t dstBlk, uint8_t dstRep)
        : dstBlkStride(dstBlk), dstRepStride(dstRep) {}
    uint8_t dstBlkStride = 1;
    uint16_t dstRepStride = 8;
};

struct GatherMaskParams {
    GatherMaskParams() {}
    GatherMaskParams(uint8_t src0Blk, uint16_t repeats, uint16_t src0Rep, uint8_t src1Rep)
        : src0BlockStride(src0Blk),
          repeatTimes(repeats),
          src0RepeatStride(src0Rep),
          src1RepeatStride(src1Rep) {}
    uint8_t src0BlockStride = 1;
    uint16_t repeatTimes = 0, src0RepeatStride = 8;
    uint8_t src1RepeatStride = 8;
};

struct TransDataTo5HDParams {
    TransDataTo5HDParams() {}
    TransDataTo5HDParams(bool dstHigh, bool srcHigh, uint8_t repeats, uint16_t dstRep,
                         uint16_t srcRep)
        : dstHighHalf(dstHigh),
          srcHighHalf(srcHigh),
          repeatTimes(repeats),
          dstRepStride(dstRep),
          srcRepStride(srcRep) {}
    bool dstHighHalf = false, srcHighHalf = false;
    uint8_t repeatTimes = 1;
    uint16_t dstRepStride = 0, srcRepStride = 0;
};

struct MrgSort4Info {
    MrgSort4Info() {}
    MrgSort4Info(const uint16_t lengths[MRG_SORT_ELEMENT_LEN], bool suspend, uint16_t valid,
                 uint16_t repeats)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
          ifExhaustedSuspension(suspend),
          validBit(valid),
          repeatTimes(repeats) {}
    uint16_t elementLengths[MRG_SORT_ELEMENT_LEN] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0;
    uint8_t repeatTimes = 1;
};

template <typename T> struct MrgSortSrcList {
    MrgSortSrcList() {}
    MrgSortSrcList(PYPTO_LT(T) a, PYPTO_LT(T) b, PYPTO_LT(T) c, PYPTO_LT(T) d)
        : src1(a), src2(b), src3(c), src4(d) {}
    LocalTensor<T> src1, src2, src3, src4;
};

}  // namespace AscendC

namespace pypto_model {

void broadcast_blocks(Site, const Strided& dst, const Local& src, int repeats);
void gather(Site, const Extent&, const Strided& dst, const Local& src, const Local& offsets,
            uint32_t base);
void gather_blocks(Site, const Strided& dst, const Local& src, const Local& offsets, int repeats);
uint64_t compact(Site, const Local& dst, const Local& src, const Local* bits, int pattern,
                 bool counts, uint32_t count, const AscendC::GatherMaskParams&);
void transpose(Site, const Local& dst, const Local& src);
void transpose_blocks(Site, const Local* dst, const Local* src,
                      const AscendC::TransDataTo5HDParams&);
Local at_physical_address(uint64_t address, Type);
void sort_groups(Site, const Local& dst, const Local& values, const Local& indices, int repeats);
void merge_runs(Site, const Local& dst, const Local* runs, const AscendC::MrgSort4Info&);
const uint16_t* merged_counts();

}  // namespace pypto_model

namespace AscendC {

template <typename T>
void Brcb(PYPTO_LT(T) dst, PYPTO_LT(T) src, const uint8_t repeatTime, const BrcbRepeatParams& p,
          PYPTO_SITE) {
    pypto_model::broadcast_blocks(site, {&dst.view_, p.dstBlkStride, p.dstRepStride}, src.view_,
                                  repeatTime);
}

template <typename T>
void Gather(PYPTO_LT(T) dst, PYPTO_LT(T) src, PYPTO_LT(uint32_t) srcOffset,
            const uint32_t srcBaseOffset, const uint32_t count, PYPTO_SITE) {
    pypto_model::gather(site, pypto_model::counted(count), {&dst.view_, 1, -1}, src.view_,
                        srcOffset.view_, srcBaseOffset);
}
#define PYPTO_GATHER(Mask, extent, unused)                                          \
    template <typename T, bool isSetMask = true>                                    \
    void Gather(PYPTO_LT(T) dst, PYPTO_LT(T) src, PYPTO_LT(uint32_t) srcOffset,     \
                const uint32_t srcBaseOffset, Mask, const uint8_t repeatTime,       \
                const uint16_t dstRepStride, PYPTO_SITE) {                          \
        pypto_model::gather(site, extent, {&dst.view_, 1, dstRepStride}, src.view_, \
                            srcOffset.view_, srcBaseOffset);                        \
    }
PYPTO_BOTH_MASKS(PYPTO_GATHER, const uint64_t, )

template <typename T>
void Gatherb(PYPTO_LT(T) dst, PYPTO_LT(T) src, PYPTO_LT(uint32_t) offset, const uint8_t repeatTime,
             const GatherRepeatParams& p, PYPTO_SITE) {
    pypto_model::gather_blocks(site, {&dst.view_, p.dstBlkStride, p.dstRepStride}, src.view_,
                               offset.view_, repeatTime);
}

template <typename T>
void GatherMask(PYPTO_LT(T) dst, PYPTO_LT(T) src0, const uint8_t src1Pattern, const bool reduceMode,
                const uint32_t mask, const GatherMaskParams& p, uint64_t& rsvdCnt, PYPTO_SITE) {
    rsvdCnt = pypto_model::compact(site, dst.view_, src0.view_, nullptr, src1Pattern, reduceMode,
                                   mask, p);
}
template <typename T, typename U>
void GatherMask(PYPTO_LT(T) dst, PYPTO_LT(T) src0, PYPTO_LT(U) src1Pattern, const bool reduceMode,
                const uint32_t mask, const GatherMaskParams& p, uint64_t& rsvdCnt, PYPTO_SITE) {
    rsvdCnt = pypto_model::compact(site, dst.view_, src0.view_, &src1Pattern.view_, 0, reduceMode,
                                   mask, p);
}

template <typename T> void Transpose(PYPTO_LT(T) dst, PYPTO_LT(T) src, PYPTO_SITE) {
    pypto_model::transpose(site, dst.view_, src.view_);
}

template <typename T>
void TransDataTo5HD(const LocalTensor<T> (&dstList)[NCHW_CONV_ADDR_LIST_SIZE],
                    const LocalTensor<T> (&srcList)[NCHW_CONV_ADDR_LIST_SIZE],
                    const TransDataTo5HDParams& p, PYPTO_SITE) {
    pypto_model::Local dst[16], src[16];
    for (int i = 0; i < 16; ++i) dst[i] = dstList[i].view_, src[i] = srcList[i].view_;
    pypto_model::transpose_blocks(site, dst, src, p);
}
template <typename T>
void TransDataTo5HD(uint64_t dstList[NCHW_CONV_ADDR_LIST_SIZE],
                    uint64_t srcList[NCHW_CONV_ADDR_LIST_SIZE], const TransDataTo5HDParams& p,
                    PYPTO_SITE) {
    pypto_model::Local dst[16], src[16];
    for (int i = 0; i < 16; ++i) {
        dst[i] = pypto_model::at_physical_address(dstList[i], pypto_model::type_of<T>);
        src[i] = pypto_model::at_physical_address(srcList[i], pypto_model::type_of<T>);
    }
    pypto_model::transpose_blocks(site, dst, src, p);
}

template <typename T>
void Sort32(PYPTO_LT(T) dst, PYPTO_LT(T) src0, PYPTO_LT(uint32_t) src1, const int32_t repeatTime,
            PYPTO_SITE) {
    pypto_model::sort_groups(site, dst.view_, src0.view_, src1.view_, repeatTime);
}
template <typename T>
void MrgSort(PYPTO_LT(T) dst, const MrgSortSrcList<T>& src, const MrgSort4Info& params,
             PYPTO_SITE) {
    const pypto_model::Local runs[] = {src.src1.view_, src.src2.view_, src.src3.view_,
                                       src.src4.view_};
    pypto_model::merge_runs(site, dst.view_, runs, params);
}
inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth) {
    const uint16_t* counts = pypto_model::merged_counts();
    first = counts[0], second = counts[1], third = counts[2], fourth = counts[3];
}

}  // namespace AscendC
