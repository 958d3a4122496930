// The bytes that one operand of an instruction touches.
#pragma once

#include <cstdint>

namespace pypto_model {

// `run` bytes at `start + i * inner.stride + j * outer.stride`. A level that is unused has
// count 1, and `outer` is used only if `inner` is.
struct Footprint {
    struct Level {
        int64_t count = 1, stride = 0;
        bool operator==(const Level& other) const {
            return count == other.count && stride == other.stride;
        }
    };
    int64_t start = 0, end = 0, run = 0;
    Level inner, outer;

    Footprint() = default;
    Footprint(int64_t start, int64_t run) : start(start), end(start + run), run(run) {}
    // Strides may be in any order, zero or negative.
    Footprint(int64_t start, int64_t run, Level first, Level second = {1, 0})
        : Footprint(start, run) {
        if (first.count != 1 || second.count != 1) repeat(first, second);
    }

    bool contiguous() const { return inner.count == 1; }
    int64_t runs() const { return inner.count * outer.count; }
    Footprint shifted(int64_t by) const {
        Footprint moved = *this;
        moved.start += by, moved.end += by;
        return moved;
    }
    bool operator==(const Footprint& other) const {
        return start == other.start && run == other.run && inner == other.inner &&
               outer == other.outer;
    }
    template <typename Visit> void each_run(Visit visit) const {
        for (int64_t j = 0; j < outer.count; ++j)
            for (int64_t i = 0; i < inner.count; ++i)
                visit(start + j * outer.stride + i * inner.stride);
    }

    // The last level in use, and what it repeats.
    Level top() const { return outer.count > 1 ? outer : inner; }
    Footprint below_top() const {
        return outer.count > 1 ? Footprint(start, run, inner) : Footprint(start, run);
    }

private:
    void repeat(Level first, Level second);
};

bool strided_overlap(const Footprint&, const Footprint&);

inline bool overlap(const Footprint& a, const Footprint& b) {
    return a.start < b.end && b.start < a.end && strided_overlap(a, b);
}

// Whether two points of a grid coincide. No stride is negative.
bool visits_twice(Footprint::Level, Footprint::Level);

// Makes `a` the exact union of both, if that is a footprint. `b` must not start before `a`.
bool absorb(Footprint& a, const Footprint& b);

}  // namespace pypto_model
