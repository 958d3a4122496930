// Mmad and MmadMx.
#include "basic_api/microscaling.h"
#include "launch.h"
#include "numerics.h"
#include "small_floats.h"

namespace pypto_model {
namespace {

constexpr int64_t FRACTAL = 512, ROW_OF_C = 64;

// The tile of C that stays in the host's registers: ROWS rows of STRIPS times 16 columns.
#if defined(__AVX512F__)
constexpr int VECTOR = 64, ROWS = 8, STRIPS = 2;
#elif defined(__AVX2__)
constexpr int VECTOR = 32, ROWS = 4, STRIPS = 1;
#else
constexpr int VECTOR = 16, ROWS = 4, STRIPS = 1;
#endif

#define UNROLLED _Pragma("GCC unroll 16")

// Where the operands' fractals are, in bytes.
struct Layout {
    int m, n, k, depth;  // depth: elements of k in a fractal
    int64_t m_fractals, n_fractals, k_fractals;
    int64_t a, a_down, a_across, b, c;
    bool plain_row;  // matrix-vector mode
    Type a_type, b_type;
    const int16_t *a_scales, *b_scales;  // null but in MmadMx

    int64_t a_at(int row, int64_t k_fractal) const {
        return a + (plain_row ? k_fractal * BLOCK
                              : row / 16 * a_down + k_fractal * a_across + row % 16 * BLOCK);
    }
    int64_t b_at(int column, int64_t k_fractal) const {
        return b + k_fractal * n_fractals * FRACTAL + column * BLOCK;
    }
    // Scales lie in blocks of 16 lines by 2, with k fastest.
    int scale_at(int line, int group) const {
        return (line / 16 * (k / 64) + group / 2) * BLOCK + line % 16 * 2 + group % 2;
    }
    int64_t c_at(int row, int64_t strip) const {
        return c + (strip * m_fractals * 16 + row) * ROW_OF_C;
    }
};

void unpack(Type type, const uint8_t* from, float* to, size_t count) {
    widen(type, from, to, count);
}
void unpack(Type, const uint8_t* from, uint32_t* __restrict to, size_t count) {
    for (size_t i = 0; i < count; ++i) to[i] = int8_t(from[i]);
}

// `a` is [fractal][16 rows][DEPTH]; `b` is [strip][k][16 columns].
template <typename T, int DEPTH, int WIDE>
void multiply_tile(const T* a, const T* b, int64_t b_strip, int k, T* c, int64_t c_strip) {
    typedef T Vector __attribute__((vector_size(VECTOR), aligned(4)));
    constexpr int LANES = VECTOR / 4, PARTS = 16 / LANES, COLUMNS = WIDE * PARTS;
    for (int start = 0; start < k; start += DEPTH, a += 16 * DEPTH) {
        // C grows by one fractal's products at a time, so the result does not depend on how k is
        // tiled.
        Vector sums[ROWS][COLUMNS];
        UNROLLED
        for (int row = 0; row < ROWS; ++row) UNROLLED
        for (int j = 0; j < COLUMNS; ++j) sums[row][j] = Vector{};
        _Pragma("GCC unroll 4")
        for (int i = 0, end = std::min(DEPTH, k - start); i < end; ++i, b += 16) {
            Vector across[COLUMNS];
            UNROLLED
            for (int j = 0; j < COLUMNS; ++j)
                across[j] = *(const Vector*)(b + j / PARTS * b_strip + j % PARTS * LANES);
            UNROLLED
            for (int row = 0; row < ROWS; ++row) UNROLLED
            for (int j = 0; j < COLUMNS; ++j) sums[row][j] += a[row * DEPTH + i] * across[j];
        }
        // Rows beyond m are within the fractal, and are junk whatever they get.
        UNROLLED
        for (int row = 0; row < ROWS; ++row) UNROLLED
        for (int j = 0; j < COLUMNS; ++j)
            *(Vector*)(c + j / PARTS * c_strip + row * 16 + j % PARTS * LANES) += sums[row][j];
    }
}

template <typename T, typename Raw>
void accumulate(const Layout& at, const uint8_t* l0a, const uint8_t* l0b, uint8_t* l0c) {
    constexpr int DEPTH = BLOCK / sizeof(Raw), ELEMENTS = 16 * DEPTH;
    // The limit on k bounds the first, and the size of L0B the second.
    alignas(64) T a[16 * 4096], b[(64 << 10) / sizeof(Raw)];
    const int64_t strip = at.k_fractals * ELEMENTS;
    for (int64_t n = 0; n < at.n_fractals; ++n) {
        for (int64_t k = 0; k < at.k_fractals; ++k) {
            alignas(64) Raw turned[ELEMENTS];
            transpose_16_rows((const Raw*)(l0b + at.b_at(16 * n, k)), turned);
            unpack(at.b_type, (const uint8_t*)turned, b + n * strip + k * ELEMENTS, ELEMENTS);
        }
    }
    const int64_t c_strip = at.m_fractals * 256;
    for (int top = 0; top < at.m; top += 16) {
        for (int64_t k = 0; k < at.k_fractals; ++k)
            unpack(at.a_type, l0a + at.a_at(top, k), a + k * ELEMENTS, ELEMENTS);
        for (int64_t n = 0; n < at.n_fractals; n += STRIPS) {
            for (int row = top; row < std::min(top + 16, at.m); row += ROWS) {
                const auto tile = n + STRIPS <= at.n_fractals ? multiply_tile<T, DEPTH, STRIPS>
                                                              : multiply_tile<T, DEPTH, 1>;
                tile(a + row % 16 * DEPTH, b + n * strip, strip, at.k, (T*)(l0c + at.c_at(row, n)),
                     c_strip);
            }
        }
    }
}

// For 4-bit and scaled operands. Sums of 32 products are exact, or as near as float gets.
void accumulate_in_groups(const Layout& at, const uint8_t* l0a, const uint8_t* l0b, uint8_t* l0c) {
    constexpr int GROUP = 32;
    float signed_nibbles[16];
    for (int code = 0; code < 16; ++code) signed_nibbles[code] = float((code ^ 8) - 8);
    const bool is_whole = at.a_type == Type::i4;
    const float *of_a = is_whole ? signed_nibbles : values_of(at.a_type),
                *of_b = is_whole ? signed_nibbles : values_of(at.b_type),
                *of_scale = values_of(Type::e8m0);
    for (int start = 0; start < at.k; start += GROUP) {
        const int count = std::min(GROUP, at.k - start), within = start % at.depth;
        const auto scale = [&](const int16_t* codes, int line) -> double {
            return codes ? of_scale[uint8_t(codes[at.scale_at(line, start / GROUP)])] : 1;
        };
        for (int strip = 0; strip < at.n_fractals; ++strip) {
            float b[GROUP][16];
            double b_scales[16];
            for (int j = 0; j < 16; ++j) {
                const uint8_t* column = l0b + at.b_at(16 * strip + j, start / at.depth);
                for (int i = 0; i < count; ++i)
                    b[i][j] = of_b[code_at(at.b_type, column, within + i)];
                b_scales[j] = scale(at.b_scales, 16 * strip + j);
            }
            for (int row = 0; row < at.m; ++row) {
                const uint8_t* codes = l0a + at.a_at(row, start / at.depth);
                float sums[16] = {};
                for (int i = 0; i < count; ++i) {
                    const float a = of_a[code_at(at.a_type, codes, within + i)];
                    for (int j = 0; j < 16; ++j) sums[j] += a * b[i][j];
                }
                uint8_t* c = l0c + at.c_at(row, strip);
                const double a_scale = scale(at.a_scales, row);
                if (is_whole)
                    for (int j = 0; j < 16; ++j) ((uint32_t*)c)[j] += uint32_t(int32_t(sums[j]));
                else
                    for (int j = 0; j < 16; ++j)
                        ((float*)c)[j] += float(sums[j] * a_scale * b_scales[j]);
            }
        }
    }
}

// Whether each of `count` rows of A, or columns of B, has junk among its k elements or scales.
template <typename Where>
std::vector<bool> junk_lines(const Shadow& shadow, const Layout& at, int count,
                             const int16_t* scales, Where where) {
    std::vector<bool> junk(count);
    for (int line = 0; line < count; ++line) {
        for (int64_t k = 0; k < at.k_fractals && !junk[line]; ++k) {
            const int64_t elements = std::min<int64_t>(at.depth, at.k - k * at.depth);
            junk[line] = !shadow.clean({where(line, k), ceil_divide(elements * BLOCK, at.depth)});
        }
        for (int group = 0; scales && group < at.k / 32 && !junk[line]; ++group)
            junk[line] = scales[at.scale_at(line, group)] == BlockScales::JUNK;
    }
    return junk;
}

void spoil(Core& core, const Layout& at, bool clean_a, bool clean_b) {
    const std::vector<bool> rows =
        junk_lines(core.memory(Hardware::L0A).shadow, at, clean_a ? 0 : at.m, at.a_scales,
                   [&](int row, int64_t k) { return at.a_at(row, k); });
    const std::vector<bool> columns =
        junk_lines(core.memory(Hardware::L0B).shadow, at, clean_b ? 0 : at.n, at.b_scales,
                   [&](int column, int64_t k) { return at.b_at(column, k); });
    Shadow& shadow = core.memory(Hardware::L0C).shadow;
    for (size_t row = 0; row < rows.size(); ++row)
        if (rows[row])
            shadow.mark_junk(Footprint(at.c_at(row, 0), ROW_OF_C,
                                       {at.n_fractals, at.m_fractals * 16 * ROW_OF_C}));
    for (size_t first = 0, end; first < columns.size(); first = end) {
        for (end = first + 1; end % 16 && end < columns.size() && columns[end] == columns[first];)
            ++end;
        if (columns[first])
            shadow.mark_junk(Footprint(at.c_at(0, first / 16) + first % 16 * 4, (end - first) * 4,
                                       {at.m, ROW_OF_C}));
    }
}

void start_from_bias(Memory& l0c, const Layout& at, Memory& table, const Footprint& bias) {
    table.shadow.expand(bias);
    for (int64_t strip = 0; strip < at.n_fractals; ++strip) {
        const Footprint rows(at.c_at(0, strip), at.m * ROW_OF_C);
        for (int64_t to = rows.start, from = bias.start + strip * ROW_OF_C; to < rows.end;
             to += ROW_OF_C) {
            memcpy(l0c.bytes.data() + to, table.bytes.data() + from, ROW_OF_C);
            memcpy(l0c.shadow.detail() + to, table.shadow.detail() + from, ROW_OF_C);
        }
        l0c.shadow.settle(rows);
    }
}

void issue_product(Core& core, const Local& c, const Local& a, const Local& b, const Product& p,
                   bool is_scaled) {
    core.require_range("m, n or k", std::max({p.m, p.n, p.k}), 0, 4095);
    core.require(!(p.pads_k_to_16 && core.is_950), "the 950 does not take kDirectionAlign");
    if (!p.m || !p.n || !p.k) return;
    core.expect(a, Hardware::L0A, FRACTAL, "the left operand");
    core.expect(b, Hardware::L0B, FRACTAL, "the right operand");
    core.expect(c, Hardware::L0C, 1024, "the result");

    const int size = size_of(a.type), depth = 8 * BLOCK / bits(a.type);
    Layout at{
        p.m, p.n, p.k, depth, ceil_divide(p.m, 16), ceil_divide(p.n, 16), ceil_divide(p.k, depth)};
    at.a_type = a.type, at.b_type = b.type;
    at.a = a.address, at.b = b.address, at.c = c.address,
    at.plain_row = p.m == 1 && p.may_be_vector;
    at.a_down = FRACTAL * (core.is_950                   ? 1
                           : p.pads_k_to_16 && size == 4 ? round_up(at.k_fractals, 2)
                                                         : at.k_fractals);
    at.a_across = FRACTAL * (core.is_950 ? at.m_fractals : 1);
    const Footprint left = at.plain_row ? Footprint(at.a, ceil_divide(p.k * BLOCK, depth))
                                        : Footprint(at.a, FRACTAL, {at.m_fractals, at.a_down},
                                                    {at.k_fractals, at.a_across});
    const Footprint right(at.b, at.k_fractals * at.n_fractals * FRACTAL),
        result(at.c, at.m_fractals * at.n_fractals * 1024);
    const Footprint bias(p.bias ? p.bias->address : 0, at.n_fractals * ROW_OF_C);

    // Products of ten whole fractals or more take long enough for the chip to keep them in order.
    if ((p.m / 16) * (p.n / 16) >= 10)
        core.clocks[PIPE_M].done[core.lane(PIPE_M)] = core.issued[PIPE_M];
    core.issue(PIPE_M);
    if (core.journal) *core.journal += text(R"(["product","M",%d,[%d,%d]],)", core.site.line, p.m, p.n);
    core.paired_by_unit_flag = p.unit_flag;
    Memory &l0a = core.touch(a, left, Effect::read), &l0b = core.touch(b, right, Effect::read);
    Memory& l0c = core.touch(c, result, Effect::write);
    if (p.start == Product::bias_table) {
        if (p.bias) core.expect(*p.bias, Hardware::BIAS, ROW_OF_C, "the bias");
        core.touch({0, uint64_t(Memory::LARGEST), Hardware::BIAS}, bias, Effect::read);
    }
    // A fractal of a 4-bit type takes as long as one of 8 bits.
    core.spend(size == 1   ? Rate::mmad_8bit
               : size == 2 ? Rate::mmad_16bit
                           : Rate::mmad_32bit,
               at.m_fractals * at.n_fractals * at.k_fractals * 256 * (BLOCK / size),
               int64_t(p.m) * p.n * p.k);
    if (!core.arithmetic) return;

    const int64_t strip = at.m_fractals * 1024;
    if (p.start == Product::zero) {
        memset(l0c.bytes.data() + result.start, 0, result.run);
        l0c.shadow.mark_clean(result);
    } else if (p.start == Product::bias_table) {
        start_from_bias(l0c, at, core.memory(Hardware::BIAS), bias);
    }
    // What a ragged fractal holds beyond m and n is undefined.
    if (p.m % 16)
        l0c.shadow.mark_junk(
            Footprint(at.c_at(p.m, 0), (16 - p.m % 16) * ROW_OF_C, {at.n_fractals, strip}));
    if (p.n % 16)
        l0c.shadow.mark_junk(
            Footprint(at.c_at(0, p.n / 16) + p.n % 16 * 4, (16 - p.n % 16) * 4, {p.m, ROW_OF_C}));
    if (is_scaled) {
        at.a_scales = &core.block_scales.of(Hardware::L0A)[at.a / BlockScales::RATIO];
        at.b_scales = &core.block_scales.of(Hardware::L0B)[at.b / BlockScales::RATIO];
    }
    const bool clean_a = !is_scaled && l0a.shadow.clean(left),
               clean_b = !is_scaled && l0b.shadow.clean(right);
    if (!clean_a || !clean_b) spoil(core, at, clean_a, clean_b);

    const auto product = is_scaled || a.type == Type::i4 ? accumulate_in_groups
                         : a.type == Type::i8            ? accumulate<uint32_t, uint8_t>
                         : size == 1                     ? accumulate<float, uint8_t>
                         : size == 2                     ? accumulate<float, uint16_t>
                                                         : accumulate<float, uint32_t>;
    product(at, l0a.bytes.data(), l0b.bytes.data(), l0c.bytes.data());
}

bool both_in(TypeSet set, const Local& a, const Local& b) {
    return contains(set, a.type) && contains(set, b.type);
}

}  // namespace

void multiply(Site site, const Local& c, const Local& a, const Local& b, const Product& p) {
    Core& core = current();
    if (!core.enter(site, "Mmad", true)) return;
    core.require_type(a.type, FLOATS | BF16 | I8 | (core.is_950 ? FP8 | HIF8 : I4));
    core.require((b.type == a.type || both_in(FP8, a, b)) &&
                     c.type == (contains(I8 | I4, a.type) ? Type::i32 : Type::f32),
                 "Mmad takes two operands of one type, or of the two FP8 types: floats into float, "
                 "and integers into int32_t");
    core.require(a.type != Type::i4 || !p.bias, "Mmad on int4b_t takes no bias");
    issue_product(core, c, a, b, p, false);
}

void multiply_scaled(Site site, const Local& c, const Local& a, const Local& b, const Product& p) {
    Core& core = current();
    if (!core.enter(site, "MmadMx", true)) return;
    core.require((both_in(FP8, a, b) || both_in(FP4, a, b)) && c.type == Type::f32,
                 "MmadMx takes two FP8 or two FP4 operands into float");
    core.require(p.k % 64 == 0, "k must be a multiple of 64");
    core.require(p.m != 1 || !p.may_be_vector, "MmadMx in matrix-vector mode is not modelled");
    core.expect(a, Hardware::L0A, FRACTAL * bits(a.type) / 4, "the left operand");
    core.expect(b, Hardware::L0B, FRACTAL * bits(b.type) / 4, "the right operand");
    issue_product(core, c, a, b, p, true);
}

}  // namespace pypto_model
