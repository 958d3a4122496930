// The register API's loads and stores.
#include "launch.h"
#include "reg_api/registers.h"

namespace pypto_model::reg {
namespace {

// The tensor that GetPhyAddr gave the pointer for, from the pointer on.
Local begin(Core& core, Site site, const char* name, const void* pointer, int alignment) {
    core.enter(site, name, false);
    const uint64_t address = (const uint8_t*)pointer - core.reach(Hardware::UB, 0).bytes.data();
    if (address >= uint64_t(Memory::LARGEST))
        core.fail("out_of_bounds", "the pointer is not into UB");
    Local tensor{address, uint64_t(core.capacity(Hardware::UB)), Hardware::UB};
    if (auto after = core.pointer_ends.upper_bound(address); after != core.pointer_ends.begin())
        if (address < (--after)->second) tensor.end = round_up(after->second, BLOCK);
    core.expect(tensor, Hardware::UB, alignment, "the pointer");
    core.issue(PIPE_V);
    return tensor;
}

// A load takes whole registers. What lies past the tensor is junk, and no access.
void read(Core& core, const Local& tensor, int64_t offset, int64_t length, uint8_t* bytes,
          uint8_t* junk) {
    const int64_t start = tensor.address + offset;
    const Footprint where(start, std::clamp<int64_t>(tensor.end - start, 0, length));
    memset(bytes, 0xFF, length), memset(junk, 0xFF, length);
    if (!where.run) return;
    Memory& ub = core.touch(tensor, where, Effect::read);
    memcpy(bytes, ub.bytes.data() + start, where.run);
    if (!core.arithmetic || ub.shadow.clean(where)) return void(memset(junk, 0, where.run));
    ub.shadow.expand(where);
    memcpy(junk, ub.shadow.detail() + start, where.run);
}

void write(Core& core, const Local& tensor, int64_t offset, int64_t length, const uint8_t* bytes,
           const uint8_t* junk) {
    const Footprint where(tensor.address + offset, length);
    const bool clean = std::all_of(junk, junk + length, [](uint8_t bits) { return !bits; });
    core.touch(tensor, where, Effect::write)
        .put(where.start, bytes, clean ? nullptr : junk, length);
}

// Calls `visit(first, count)` for each run of picked lanes.
template <typename Visit>
void each_run(const Predicate& mask, int lanes, int from, int to, Visit visit) {
    for (int first = from, end; first < to; first = end + 1) {
        for (end = first; end < to && has(mask, end * WIDTH / lanes);) ++end;
        if (end > first) visit(first, end - first);
    }
}

// The loops of a vector function run on the vector pipe, and cost the scalar pipe nothing.
void charge(Core& core, Rate rate, int64_t amount, int64_t elements) {
    core.basic_blocks = 0;
    if (core.trace)
        core.note({Event::work, PIPE_V, rate, 0, 0, amount, elements, 0, 0,
                   Event::within_vector_function});
}

// Arithmetic is charged with the store that follows it. Two instructions are issued at a time.
void charge(Core& core) {
    const int64_t passes = std::max<int64_t>(core.register_passes, 2);
    core.register_passes = 0;
    charge(core, Rate::vector, passes * WIDTH / 2, 0);
}

int64_t index_at(Core& core, const Register& indices, int lane) {
    const int size = size_of(indices.type);
    if (core.arithmetic && indices.junk[lane * size])
        core.found_junk("an index was never written, or was computed from such data");
    uint64_t index = 0;
    memcpy(&index, indices.bytes + lane * size, size);
    return core.arithmetic ? index : 0;
}

}  // namespace

void load(Site site, Register& dst, const void* address, const Spread& how) {
    Core& core = current();
    const Local tensor = begin(core, site, "LoadAlign", address, how.alignment);
    const int lanes = dst.size / how.slot;
    const auto source = [&](int i) {
        return (i * how.numerator / how.denominator + how.first) % how.period * how.size;
    };
    uint8_t bytes[4 * WIDTH], junk[4 * WIDTH];
    read(core, tensor, 0, source(lanes - 1) + how.size, bytes, junk);
    memset(dst.bytes, 0, dst.size), memset(dst.junk, 0, dst.size);
    for (int i = 0; i < lanes; ++i) {
        memcpy(dst.bytes + i * how.slot, bytes + source(i), how.size);
        memcpy(dst.junk + i * how.slot, junk + source(i), how.size);
    }
}

void store(Site site, void* address, const Register& src, const Predicate& mask, int size, int slot,
           int alignment) {
    Core& core = current();
    const Local tensor = begin(core, site, "StoreAlign", address, alignment);
    const int lanes = src.size / slot;
    uint8_t bytes[2 * WIDTH], junk[2 * WIDTH];
    for (int i = 0; size < slot && i < lanes; ++i)
        memcpy(bytes + i * size, src.bytes + i * slot, size),
            memcpy(junk + i * size, src.junk + i * slot, size);
    each_run(mask, lanes, 0, lanes, [&](int first, int count) {
        const int at = first * size;
        write(core, tensor, at, count * size, (size < slot ? bytes : src.bytes) + at,
              (size < slot ? junk : src.junk) + at);
    });
    charge(core);
}

void load_blocks(Site site, Register& dst, const void* address, const uint32_t* offsets,
                 const Predicate& mask) {
    Core& core = current();
    const Local tensor = begin(core, site, "LoadAlign", address, BLOCK);
    Register result = dst;
    for (int i = 0; i < 8; ++i) {
        uint8_t *bytes = result.bytes + i * BLOCK, *junk = result.junk + i * BLOCK;
        if (!uint32_t(mask.words[i / 2] >> i % 2 * 32))
            memset(bytes, 0, BLOCK), memset(junk, 0, BLOCK);
        else if (offsets[i] % BLOCK)
            core.fail("misaligned", "a block's offset is not a multiple of 32");
        else read(core, tensor, offsets[i], BLOCK, bytes, junk);
    }
    dst = result;
}

void store_blocks(Site site, void* address, const Register& src, int64_t block_stride,
                  const Predicate& mask) {
    Core& core = current();
    const Local tensor = begin(core, site, "StoreAlign", address, BLOCK);
    for (int i = 0; i < 8; ++i)
        if (uint32_t(mask.words[i / 2] >> i % 2 * 32))
            write(core, tensor, i * block_stride * BLOCK, BLOCK, src.bytes + i * BLOCK,
                  src.junk + i * BLOCK);
    charge(core);
}

void gather(Site site, Register& dst, const void* address, Type type, const Register& indices,
            const Predicate& mask) {
    Core& core = current();
    const int size = size_of(type), slot = size_of(dst.type), lanes = dst.size / slot;
    const Local tensor = begin(core, site, "Gather", address, size);
    memset(dst.bytes, 0, dst.size), memset(dst.junk, 0, dst.size);
    for (int i = 0; i < lanes; ++i)
        if (has(mask, i * WIDTH / lanes))
            read(core, tensor, index_at(core, indices, i) * size, size, dst.bytes + i * slot,
                 dst.junk + i * slot);
    charge(core, Rate::gather, lanes, lanes);
}

void scatter(Site site, void* address, const Register& src, const Register& indices,
             const Predicate& mask) {
    Core& core = current();
    const int size = size_of(src.type), slot = std::max(size, 2), lanes = src.size / slot;
    const Local tensor = begin(core, site, "Scatter", address, size);
    for (int i = 0; i < lanes; ++i)
        if (has(mask, i * WIDTH / lanes))
            write(core, tensor, index_at(core, indices, i) * size, size, src.bytes + i * slot,
                  src.junk + i * slot);
    charge(core, Rate::gather, lanes, lanes);
}

void load_mask(Site site, Predicate& dst, const void* address, int numerator, int denominator) {
    Core& core = current();
    uint8_t bytes[2 * BLOCK], junk[2 * BLOCK];
    read(core, begin(core, site, "LoadAlign", address, BLOCK / denominator), 0,
         BLOCK * numerator / denominator, bytes, junk);
    dst = {};
    for (int i = 0; i < WIDTH; ++i) {
        const int bit = i * numerator / denominator;
        put(dst, i, bytes[bit / 8] >> bit % 8 & 1);
    }
}

void store_mask(Site site, void* address, const Predicate& mask, int every, int alignment) {
    Core& core = current();
    Predicate packed, no_junk;
    for (int i = 0; i < WIDTH / every; ++i) put(packed, i, has(mask, i * every));
    write(core, begin(core, site, "StoreAlign", address, alignment), 0, BLOCK / every,
          (uint8_t*)packed.words, (uint8_t*)no_junk.words);
    charge(core);
}

}  // namespace pypto_model::reg
