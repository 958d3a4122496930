#include "footprint.h"

#include <algorithm>
#include <numeric>

namespace pypto_model {
namespace {

int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }

}  // namespace

void Footprint::repeat(Level first, Level second) {
    inner = first, outer = second;
    for (Level* level : {&inner, &outer}) {
        if (level->stride < 0) start += (level->count - 1) * level->stride, level->stride *= -1;
        if (level->count == 1 || level->stride == 0) *level = {};
    }
    if (inner.count == 1 || (outer.count > 1 && outer.stride < inner.stride))
        std::swap(inner, outer);
    while (inner.count > 1 && inner.stride <= run) {
        run += (inner.count - 1) * inner.stride;
        inner = outer, outer = {};
    }
    if (outer.count > 1 && outer.stride == inner.count * inner.stride)
        inner.count *= outer.count, outer = {};
    end = start + run + (inner.count - 1) * inner.stride + (outer.count - 1) * outer.stride;
}

bool strided_overlap(const Footprint& a, const Footprint& b) {
    if (a.contiguous() && b.contiguous()) return true;
    if (a.top().stride < b.top().stride) return strided_overlap(b, a);
    const auto [count, stride] = a.top();
    // With equal strides only the difference of the two indices matters.
    const bool same_stride = b.top().stride == stride;
    const Footprint row = a.below_top(), other = same_stride ? b.below_top() : b;
    const int64_t lowest = same_stride ? 1 - b.top().count : 0;
    const int64_t first = std::max(lowest, floor_divide(other.start - row.end, stride) + 1);
    const int64_t last = std::min(count - 1, floor_divide(other.end - 1 - row.start, stride));
    for (int64_t i = first; i <= last; ++i)
        if (overlap(row.shifted(i * stride), other)) return true;
    return false;
}

bool visits_twice(Footprint::Level a, Footprint::Level b) {
    if (!a.stride || !b.stride) return (!a.stride && a.count > 1) || (!b.stride && b.count > 1);
    const int64_t common = std::gcd(a.stride, b.stride);
    return b.stride / common < a.count && a.stride / common < b.count;
}

bool absorb(Footprint& a, const Footprint& b) {
    const int64_t distance = b.start - a.start;
    if (a.inner == b.inner && a.outer == b.outer && distance <= a.run) {
        a = Footprint(a.start, std::max(a.run, distance + b.run), a.inner, a.outer);
        return true;
    }
    if (a.contiguous()) return b.end <= a.end;
    const auto [count, stride] = a.top();
    if (distance % stride != 0 || distance / stride > count) return false;
    const Footprint row = a.below_top();
    int64_t rows = 1;
    if (!(row.shifted(distance) == b)) {
        if (b.top().stride != stride || !(row.shifted(distance) == b.below_top())) return false;
        rows = b.top().count;
    }
    a = Footprint(a.start, row.run, row.inner, {std::max(count, distance / stride + rows), stride});
    return true;
}

}  // namespace pypto_model
