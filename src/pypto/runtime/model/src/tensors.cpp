// Making tensors, and the scalar pipe's access to single elements.
#include <utility>

#include "basic_api/core_sync.h"
#include "basic_api/rearrange.h"
#include "launch.h"

namespace pypto_model {
namespace {

using AscendC::TPosition;

// Reads with nothing between them overlap.
Rate rate_of(const Core& core, Effect access) {
    if (access != Effect::read) return Rate::scalar_write;
    return core.has_just_read && !core.basic_blocks ? Rate::scalar_next_read : Rate::scalar_read;
}

Memory* element_of(Core& core, Site site, const char* name, const Local& tensor,
                   const Footprint& where, Effect effect) {
    core.enter(site, name);
    if (tensor.memory == Hardware::UB && !core.enter(site, name, false)) return nullptr;
    core.expect(tensor, Hardware::UB, size_of(tensor.type), "the tensor");
    core.issue(PIPE_S);
    Memory& memory = core.touch(tensor, where, effect);
    core.spend(rate_of(core, effect), 1);
    return &memory;
}

Footprint bytes_of(const CacheLine& line) {
    return {line.offset, std::min(CacheLine::SIZE, line.region->size - line.offset)};
}

void note_line(Core& core, Event::Kind kind, const CacheLine& line) {
    if (core.trace)
        core.note({kind, PIPE_S, Rate::copy, line.region->traits(),
                   uint64_t(line.region->device_address + line.offset), bytes_of(line).run, 1, 0});
}

void write_back(Core& core, CacheLine& line) {
    if (!line.dirty) return;
    Region& region = *line.region;
    const Footprint where = bytes_of(line);
    core.enter(line.site, "SetValue's cache line");
    core.issue(CACHE_LANE);
    core.record(region, where.shifted(region.address()), Effect::write);
    note_line(core, Event::store, line);
    for (int64_t i = 0; core.arithmetic && i < where.run; ++i) {
        uint8_t& byte = region.data[where.start + i];
        if (!(line.dirty >> i & 1) && byte != line.bytes[i] && core.launch->request.check_races)
            core.fail("race",
                      text("writing back this cache line undoes a later write to byte %lld of %s",
                           (long long)(where.start + i), region.name));
        byte = line.bytes[i];
        if (region.shadow && line.dirty >> i & 1) {
            std::lock_guard<std::mutex> guard(core.launch->shadow_lock);
            region.shadow->mark_clean({where.start + i, 1});
        }
    }
    line.dirty = 0, --core.dirty_lines;
}

CacheLine& slot_for(Core& core, const Region& region, int64_t offset) {
    if (core.cache.empty()) core.cache.resize(CacheLine::COUNT);
    const int64_t spread = region.number * 61;
    return core.cache[(offset / CacheLine::SIZE + spread) % CacheLine::COUNT];
}

// One element of global memory, brought into the cache.
struct CachedElement {
    Region* region;
    int64_t offset;
    CacheLine* line;
    uint64_t bytes;  // a bit for each byte of the line that it takes

    CachedElement(Core& core, Site site, const char* name, const Global& tensor, uint64_t index,
                  int size, Effect effect) {
        core.enter(site, name);
        const Footprint where(int64_t(tensor.address) + index * size, size);
        region = &core.region_of(tensor, where, effect);
        offset = where.start - region->address();
        if (offset % size || size > 8)
            core.fail("misaligned", text("byte %lld of %s is not a multiple of the element size",
                                         (long long)offset, region->name));
        line = &slot_for(core, *region, offset);
        bytes = ((1ull << size) - 1) << offset % CacheLine::SIZE;
        const int64_t line_start = offset - offset % CacheLine::SIZE;
        const bool missed = line->region != region || line->offset != line_start;
        if (missed) write_back(core, *line), core.enter(site, name);
        core.issue(CACHE_LANE);
        core.record(*region, where, effect);
        if (missed) {
            line->region = region, line->offset = line_start;
            memcpy(line->bytes, region->data + line_start, bytes_of(*line).run);
            note_line(core, Event::load, *line);
        }
        core.spend(rate_of(core, effect), 1);
    }
    uint8_t* cached() const { return line->bytes + offset % CacheLine::SIZE; }
};

}  // namespace

Hardware memory_of(TPosition position) {
    switch (position) {
    case TPosition::A1:
    case TPosition::B1:
    case TPosition::C1:
    case TPosition::TSCM: return Hardware::L1;
    case TPosition::A2: return Hardware::L0A;
    case TPosition::B2: return Hardware::L0B;
    case TPosition::CO1: return Hardware::L0C;
    case TPosition::C2: return Hardware::BIAS;
    case TPosition::C2PIPE2GM: return Hardware::FIXBUF;
    case TPosition::VECIN:
    case TPosition::VECOUT:
    case TPosition::VECCALC: return Hardware::UB;
    default: return Hardware::GM;
    }
}

Local place(Site site, TPosition position, Type type, uint64_t address, uint64_t bytes) {
    Core& core = current();
    core.enter(site, "LocalTensor");
    const Local tensor{address, address + bytes, memory_of(position), position, type};
    core.require(tensor.memory != Hardware::GM, "this position is not in any on-chip memory");
    core.expect(tensor, tensor.memory, BLOCK, "the tensor");
    core.require(bytes > 0, "the tensor has no elements");
    const int64_t capacity = core.capacity(tensor.memory);
    if (int64_t(tensor.end) > capacity)
        core.fail("out_of_bounds",
                  text("the tensor ends at byte %lld of %s, which has %lld", (long long)tensor.end,
                       name_of(tensor.memory), (long long)capacity));
    if (core.launch->is_program && tensor.memory >= Hardware::L0A)
        core.tensor_starts.insert({tensor.memory, address});
    return tensor;
}

Local allocate(Site site, Hardware memory, Type type, uint32_t& next, uint64_t bytes) {
    static constexpr TPosition POSITIONS[] = {TPosition::GM, TPosition::VECCALC,  TPosition::A1,
                                              TPosition::A2, TPosition::B2,       TPosition::CO1,
                                              TPosition::C2, TPosition::C2PIPE2GM};
    const Local tensor = place(site, POSITIONS[int(memory)], type, next, bytes);
    next = round_up(tensor.end, BLOCK);
    return tensor;
}

AscendC::ShapeInfo& shape_at(uint64_t address) { return current().shapes[address]; }

uint8_t* physical_address(const Local& tensor) {
    Core& core = current();
    if (tensor.memory == Hardware::GM) return nullptr;
    if (core.is_950 && tensor.memory == Hardware::UB) {
        auto& ends = core.pointer_ends;
        ends.erase(ends.upper_bound(tensor.address),
                   ends.lower_bound(std::max(tensor.end, tensor.address + 1)));
        ends[tensor.address] = tensor.end;
    }
    return core.reach(tensor.memory, std::min<int64_t>(tensor.end, Memory::LARGEST)).bytes.data() +
           tensor.address;
}

Local at_physical_address(uint64_t address, Type type) {
    Core& core = current();
    return {address - uint64_t(core.reach(Hardware::UB, 0).bytes.data()), uint64_t(Memory::LARGEST),
            Hardware::UB, TPosition::VECCALC, type};
}

void get_value(Site site, const Local& tensor, uint64_t index, void* value, int size) {
    Core& core = current();
    const Footprint where(tensor.address + index * size, size);
    Memory* memory = element_of(core, site, "GetValue", tensor, where, Effect::read);
    if (!memory) return void(memset(value, 0, size));
    if (!core.arithmetic) core.group->read_skipped_data = true;
    else if (!memory->shadow.clean(where))
        core.found_junk(text(
            "a scalar gets byte %lld of UB, which was never written or was computed from such data",
            (long long)where.start));
    memcpy(value, memory->bytes.data() + where.start, size);
}

void set_value(Site site, const Local& tensor, uint64_t index, const void* value, int size) {
    const Footprint where(tensor.address + index * size, size);
    Memory* memory = element_of(current(), site, "SetValue", tensor, where, Effect::write);
    if (!memory) return;
    memcpy(memory->bytes.data() + where.start, value, size);
    memory->shadow.mark_clean(where);
}

void get_value(Site site, const Global& tensor, uint64_t index, void* value, int size) {
    Core& core = current();
    const uint8_t* address = tensor.address + index * size;
    if (std::exchange(core.last_cleaned_line, 0) == int64_t(address) / CacheLine::SIZE) {
        const Type word = size == 1   ? Type::u8
                          : size == 2 ? Type::u16
                          : size == 4 ? Type::u32
                                      : Type::u64;
        const uint64_t bits = shared_word(site, "GetValue", address, word, WordOp::read, 0, 0);
        return void(memcpy(value, &bits, size));
    }
    const CachedElement element(core, site, "GetValue", tensor, index, size, Effect::read);
    Region& region = *element.region;
    memcpy(value, element.cached(), size);
    if (element.line->dirty & element.bytes) return;
    if (!core.arithmetic) return void(core.group->read_skipped_data |= region.can_race);
    if (core.launch->request.check_races && memcmp(value, region.data + element.offset, size))
        core.fail("race", text("the data cache holds an old copy of byte %lld of %s; call "
                               "DataCacheCleanAndInvalid before reading it again",
                               (long long)element.offset, region.name));
    if (!region.shadow) return;
    std::unique_lock<std::mutex> guard(core.launch->shadow_lock);
    const bool clean = region.shadow->clean({element.offset, size});
    guard.unlock();
    if (!clean)
        core.found_junk(text(
            "a scalar gets byte %lld of %s, which was never written or was computed from such data",
            (long long)element.offset, region.name));
}

void set_value(Site site, const Global& tensor, uint64_t index, const void* value, int size) {
    Core& core = current();
    const CachedElement element(core, site, "SetValue", tensor, index, size, Effect::write);
    memcpy(element.cached(), value, size);
    core.dirty_lines += !element.line->dirty;
    element.line->dirty |= element.bytes, element.line->site = site;
}

void clean_cache(Site site, const Global& tensor, bool entire) {
    Core& core = current();
    core.enter(site, "DataCacheCleanAndInvalid");
    core.pipe = PIPE_S, core.spend(Rate::scalar_read, 1);
    // A loop that polls global memory comes through here. Ending the round now and then lets the
    // other cores move, and has the poll reported as a race where it would otherwise hang.
    if (++core.cache_cleans % 1024 == 0) {
        core.state = Core::paused;
        core.fiber.suspend();
    }
    if (entire) {
        core.write_back_cache();
        return core.cache.clear();
    }
    Region& region = core.region_of(tensor, {int64_t(tensor.address), 0}, Effect::read);
    const int64_t offset = tensor.address - region.data;
    CacheLine& line = slot_for(core, region, offset);
    // In a program, a line that is cleaned on both sides carries a signal from core to core.
    const bool signals = core.launch->is_program;
    if (signals) core.last_cleaned_line = int64_t(tensor.address) / CacheLine::SIZE;
    if (line.region != &region || line.offset != offset - offset % CacheLine::SIZE) return;
    const bool publishes = signals && line.dirty;
    write_back(core, line);
    line.region = nullptr;
    if (publishes) core.share({&region, {line.offset, 1}, Type::u8, WordOp::publish});
}

void Core::write_back_cache() {
    for (size_t i = 0; dirty_lines && i < cache.size(); ++i) write_back(*this, cache[i]);
}

void Core::check_against_cache(const Footprint& where) {
    for (const CacheLine& line : cache)
        if (line.dirty && overlap(where, bytes_of(line).shifted(line.region->address())))
            fail("race",
                 "a copy uses bytes whose cache line has not been written back; call "
                 "DataCacheCleanAndInvalid first",
                 {{name(), "SetValue", line.site}});
}

}  // namespace pypto_model
