#include "shadow.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>

namespace pypto_model {

Pages::Pages(size_t size) : size_(size + 1) {
    void* pages = mmap(nullptr, size_, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    data_ = static_cast<uint8_t*>(pages);
}

Pages::~Pages() { munmap(data_, size_); }

bool Shadow::all_in_state(int64_t start, int64_t end, State state) const {
    const uint8_t* states = states_.data() + uint64_t(start) / BLOCK;
    const size_t count = uint64_t(end - 1) / BLOCK - uint64_t(start) / BLOCK;
    return states[0] == state && (count == 0 || memcmp(states, states + 1, count) == 0);
}

// A shortcut, so it gives up where the gaps would cost more than the runs.
bool Shadow::hull_in_state(const Footprint& where, State state) const {
    const bool dense = where.end - where.start <= where.runs() * (where.run + 256 * BLOCK);
    return dense && all_in_state(where.start, where.end, state);
}

bool Shadow::clean(const Footprint& where) const {
    if (hull_in_state(where, all_clean)) return true;
    uint8_t junk = 0;
    where.each_run([&](int64_t start) {
        const int64_t end = start + where.run;
        for (int64_t block = start / BLOCK; !junk && block * BLOCK < end; ++block) {
            const uint8_t state = states_.data()[block];
            junk = state == all_junk;
            if (state != mixed) continue;
            for (int64_t i = std::max(start, block * BLOCK); i < std::min(end, (block + 1) * BLOCK);
                 ++i)
                junk |= detail()[i];
        }
    });
    return !junk;
}

void Shadow::mark(const Footprint& where, State state) {
    if (hull_in_state(where, state)) return;
    where.each_run([&](int64_t start) {
        const int64_t end = start + where.run;
        const int64_t first = (start + BLOCK - 1) / BLOCK, last = end / BLOCK;
        if (first > last) return mark_part(start, end, state);
        mark_part(start, first * BLOCK, state);
        memset(states_.data() + first, state, last - first);
        mark_part(last * BLOCK, end, state);
    });
}

void Shadow::mark_part(int64_t start, int64_t end, State state) {
    const int64_t block = start / BLOCK;
    if (start == end || states_.data()[block] == state) return;
    expand_block(block);
    memset(detail() + start, state == all_junk ? 0xFF : 0, end - start);
    settle_block(block);
}

void Shadow::expand_block(int64_t block) {
    const uint8_t state = states_.data()[block];
    if (state == all_junk) memset(detail() + block * BLOCK, 0xFF, BLOCK);
    if (state == all_clean) memset(detail() + block * BLOCK, 0, BLOCK);
}

void Shadow::settle_block(int64_t block) {
    uint64_t words[4];
    memcpy(words, detail() + block * BLOCK, BLOCK);
    const uint64_t any = words[0] | words[1] | words[2] | words[3];
    const uint64_t all = words[0] & words[1] & words[2] & words[3];
    states_.data()[block] = !any ? all_clean : !~all ? all_junk : mixed;
}

void Shadow::expand(const Footprint& where) {
    where.each_run([&](int64_t start) {
        for (int64_t block = start / BLOCK, end = start + where.run; block * BLOCK < end; ++block)
            expand_block(block);
    });
}

void Shadow::settle(const Footprint& where) {
    where.each_run([&](int64_t start) {
        for (int64_t block = start / BLOCK, end = start + where.run; block * BLOCK < end; ++block)
            settle_block(block);
    });
}

}  // namespace pypto_model
