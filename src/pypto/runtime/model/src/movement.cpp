#include "movement.h"

#ifdef __AVX__
#include <immintrin.h>
#endif

#include "arithmetic.h"
#include "lanes.h"

namespace pypto_model {
namespace {

// A result of this size would only push the inputs out of the host's caches.
constexpr int64_t LARGE_RESULT = 8 << 20, LONG_ROW = 2048;

void copy_past_caches(uint8_t* to, const uint8_t* from, int64_t length) {
    int64_t done = 0;
#ifdef __AVX__
    memcpy(to, from, done = -uintptr_t(to) % 64);
    for (const int64_t end = done + (length - done) / 64 * 64; done < end; done += 32)
        _mm256_stream_si256((__m256i*)(to + done), _mm256_loadu_si256((const __m256i*)(from + done)));
    _mm_sfence();
#endif
    memcpy(to + done, from + done, length - done);
}

}  // namespace

GlobalAccess::GlobalAccess(Core& core, const Global& tensor, Effect effect, int64_t length,
                           Footprint::Level rows, Footprint::Level matrices, Rate row_rate)
    : core_(core),
      effect_(effect == Effect::write && core.atomic != Atomic::none ? Effect::atomic : effect),
      region_(core.region_of(tensor, Footprint(int64_t(tensor.address), length, rows, matrices),
                             effect)),
      offset_(tensor.address - region_.data),
      where_(offset_, length, rows, matrices) {
    if (offset_ % size_of(tensor.type))
        core.fail("misaligned", text("byte %lld of %s is not a multiple of the element size",
                                     (long long)offset_, region_.name));
    core.record(region_, where_.shifted(region_.address()), effect_);
    const uint8_t traits = (tensor.bypasses_l2 ? Event::bypasses_l2 : 0) |
                           (effect_ == Effect::atomic ? Event::atomic : 0) | region_.traits();
    for (int64_t i = 0; core.trace && i < matrices.count; ++i)
        core.note({effect == Effect::read ? Event::load : Event::store, uint8_t(core.pipe),
                   row_rate, traits,
                   uint64_t(region_.device_address + offset_ + i * matrices.stride), length,
                   rows.count, rows.stride});
    if (effect_ == Effect::atomic && core.arithmetic) core.launch->await_turn(*core.group);
}

std::unique_lock<std::mutex> GlobalAccess::lock() {
    return region_.shadow ? std::unique_lock<std::mutex>(core_.launch->shadow_lock)
                          : std::unique_lock<std::mutex>();
}

void GlobalAccess::store(int64_t at, const uint8_t* data, const uint8_t* junk, int64_t length) {
    const Footprint row(offset_ + at, length);
    if (region_.shadow) {
        const std::unique_lock<std::mutex> guard = lock();
        Shadow& shadow = *region_.shadow;
        if (junk) {
            shadow.expand(row);
            uint8_t* detail = shadow.detail() + row.start;
            if (effect_ != Effect::atomic) memcpy(detail, junk, length);
            else
                for (int64_t i = 0; i < length; ++i) detail[i] |= junk[i];
            shadow.settle(row);
        } else if (effect_ != Effect::atomic) {
            shadow.mark_clean(row);
        }
    } else if (junk) {
        const int64_t first =
            std::find_if(junk, junk + length, [](uint8_t bits) { return bits; }) - junk;
        if (first < length)
            core_.found_junk(text(
                "byte %lld of %s gets data that was never written, or was computed from such data",
                (long long)(row.start + first), region_.name));
    }

    uint8_t* out = region_.data + row.start;
    if (effect_ != Effect::atomic) {
        const bool is_large = !region_.shadow && region_.size >= LARGE_RESULT && length >= LONG_ROW;
        return is_large ? copy_past_caches(out, data, length) : void(memcpy(out, data, length));
    }
    const Op op = core_.atomic == Atomic::add   ? Op::Add
                  : core_.atomic == Atomic::max ? Op::Max
                                                : Op::Min;
    const Arithmetic combine{op, core_.atomic_type, core_.atomic_type, false};
    const int size = size_of(core_.atomic_type);
    for (int64_t done = 0; done < length; done += CHUNK * size)
        combine(out + done, out + done, data + done,
                int(std::min<int64_t>(CHUNK, (length - done) / size)));
}

}  // namespace pypto_model
