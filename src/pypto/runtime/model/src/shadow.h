// Which bits of a memory hold junk: were never written, or were computed from such bits.
#pragma once

#include <cstddef>
#include <cstdint>

#include "footprint.h"

namespace pypto_model {

constexpr int64_t BLOCK = 32;

// Zeroed address space that takes no memory until it is touched.
class Pages {
public:
    explicit Pages(size_t size);
    Pages(const Pages&) = delete;
    ~Pages();
    uint8_t* data() const { return data_; }

private:
    uint8_t* data_;
    size_t size_;
};

// One state per block answers most questions. Only instructions that meet junk use the detail,
// a set bit for each junk bit: they expand their operands, work on it, and settle their result.
class Shadow {
public:
    explicit Shadow(size_t size) : states_(size / BLOCK + 1), detail_(size + 2 * BLOCK) {}

    bool clean(const Footprint&) const;
    void mark_clean(const Footprint& where) { mark(where, all_clean); }
    void mark_junk(const Footprint& where) { mark(where, all_junk); }
    void expand(const Footprint&);
    void settle(const Footprint&);
    uint8_t* detail() const { return detail_.data(); }

private:
    enum State : uint8_t { all_junk, all_clean, mixed };
    bool all_in_state(int64_t start, int64_t end, State) const;
    bool hull_in_state(const Footprint&, State) const;
    void mark(const Footprint&, State);
    void mark_part(int64_t start, int64_t end, State);
    void expand_block(int64_t block);
    void settle_block(int64_t block);

    Pages states_, detail_;
};

}  // namespace pypto_model
