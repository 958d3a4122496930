// For instructions that only move bytes: the junk goes wherever the data goes.
#pragma once

#include "launch.h"

namespace pypto_model {

// `move(to, from)` gets the base addresses of two memories, and fills the whole of `written`.
template <typename Move>
void move_with_junk(Memory& dst, const Footprint& written, Memory& src, const Footprint& read,
                    Move move) {
    if (src.shadow.clean(read)) {
        dst.shadow.mark_clean(written);
    } else {
        src.shadow.expand(read), dst.shadow.expand(written);
        move(dst.shadow.detail(), src.shadow.detail());
        dst.shadow.settle(written);
    }
    move(dst.bytes.data(), src.bytes.data());
}

// One access of an instruction to global memory: `rows` of `length` bytes, `pitch` apart.
class GlobalAccess {
public:
    // Checks alignment, bounds and races. A store under SetAtomic* accumulates.
    GlobalAccess(Core&, const Global&, Effect, int64_t length, Footprint::Level rows,
                 Footprint::Level matrices = {1, 0}, Rate row_rate = Rate::copy);

    // `move(to, from)` gets the base of the on-chip memory and the tensor's first byte.
    template <typename Move> void load(Memory& dst, const Footprint& written, Move move) {
        load_part(dst, written, where_, move);
    }
    // The same, where `move` reads only these rows, which start `at` bytes into the tensor.
    template <typename Move>
    void load(Memory& dst, const Footprint& written, int64_t at, int64_t length,
              Footprint::Level rows, Move move) {
        load_part(dst, written, Footprint(offset_ + at, length, rows), move);
    }

    // Stores one row, `at` bytes into the tensor. `junk` is its detail, or null if it has none.
    void store(int64_t at, const uint8_t* data, const uint8_t* junk, int64_t length);

private:
    std::unique_lock<std::mutex> lock();

    template <typename Move>
    void load_part(Memory& dst, const Footprint& written, const Footprint& read, Move move) {
        move(dst.bytes.data(), region_.data + offset_);
        const std::unique_lock<std::mutex> guard = lock();
        if (!region_.shadow || region_.shadow->clean(read)) return dst.shadow.mark_clean(written);
        region_.shadow->expand(read), dst.shadow.expand(written);
        move(dst.shadow.detail(), region_.shadow->detail() + offset_);
        dst.shadow.settle(written);
    }

    Core& core_;
    Effect effect_;
    Region& region_;
    int64_t offset_;
    Footprint where_;  // within the region
};

}  // namespace pypto_model
