#include <utility>

#include "launch.h"

namespace pypto_model {

thread_local Core* running_core = nullptr;

// Never inlined: a core may wake on another thread, so the thread's address must not be kept.
__attribute__((noinline)) Core& current() { return *running_core; }

const Identity& identity() { return current().id; }

void Core::reset(Launch& owner, Group& home, int at_slot) {
    static_cast<Registers&>(*this) = Registers();
    const Request& request = owner.request;
    launch = &owner, group = &home, slot = at_slot, state = fresh;
    is_950 = request.arch == 3510, arithmetic = request.arithmetic;
    const int64_t ratio = slot ? request.vectors_per_block : 1, sub_block = slot ? slot - 1 : 0;
    id = {slot == 0, home.index * ratio + sub_block, home.index, request.blocks, sub_block, ratio};
    digest = 0;
    site = {}, instruction = "the kernel's start";
    trace = nullptr, journal = nullptr;
    if (request.timing) {
        home.traces.push_back({id.cube, home.index, sub_block});
        trace = &home.traces.back().events;
        if (request.keeps_journal) journal = &home.traces.back().journal;
    }
    for (auto& memory : memories)
        if (memory) memory->poisoned = 0, memory->log.clear();
}

void Core::finish() {
    for (int event = 0; event < 64; ++event) {
        if (!raised[event]) continue;
        const int flag = __builtin_ctz(raised[event]);
        enter(flags[event][flag].site, "SetFlag");
        fail("flag", text("%s_%s id %d is still set when the kernel ends, which would disturb the "
                          "next kernel",
                          pipe_name(event / 8), pipe_name(event % 8), flag));
    }
    if (dirty_lines) drain(), write_back_cache();
    note(Event::end, PIPE_S);
}

std::string Core::name() const { return launch->core_name(*group, slot); }

bool Core::ignore_on_this_side() {
    if (launch->request.cubes_per_block && launch->request.vectors_per_block) return false;
    fail("bad_argument", text("this call needs a %s core, and the kernel's type starts none",
                              id.cube ? "vector" : "cube"));
}

void Core::issue(int on_pipe) {
    pipe = on_pipe, paired_by_unit_flag = false;
    if (++issued[pipe] == 0)
        fail("bad_argument", "the model counts at most 2^32 instructions on one pipe");
    if (pipe == CACHE_LANE) clocks[PIPE_S].done[lane(pipe)] = issued[pipe];
    else clocks[pipe].join(clocks[PIPE_S]);
}

void Core::note(Event event) {
    event.line = site.line, event.file = site.file, event.name = instruction;
    if (event.pipe == CACHE_LANE) event.pipe = PIPE_S;
    event.basic_blocks = std::exchange(basic_blocks, 0);
    if (queues && !library.depth && event.issue == Event::direct) event.issue = Event::through_pipe;
    has_just_read = event.rate == Rate::scalar_read || event.rate == Rate::scalar_next_read;
    trace->push(event);
    if (!journal || event.kind < Event::set || event.kind > Event::await) return;
    static const char* const kinds[] = {"set", "wait", "barrier", "drain", "signal", "await"};
    *journal += text(R"(["%s","%s",%d,%llu],)", kinds[event.kind - Event::set],
                     pipe_name(event.pipe), site.line, (unsigned long long)event.key);
}

void Core::write_journal(Hardware which, const Footprint& where, Effect effect) {
    static const char* const effects[] = {"read", "write", "atomic", "read"};
    std::string runs;
    where.each_run(
        [&](int64_t start) { runs += (runs.empty() ? "" : ",") + std::to_string(start); });
    *journal += text(R"(["%s","%s",%d,%u,"%s",%lld,[%s]],)", effects[int(effect)],
                     pipe == CACHE_LANE ? "cache" : pipe_name(pipe), site.line, issued[pipe],
                     name_of(which), (long long)where.run, runs.c_str());
}

Clock Core::completion(int of_pipe) const {
    Clock clock = clocks[of_pipe];
    clock.join(clocks[PIPE_S]);
    clock.done[lane(of_pipe)] = issued[of_pipe];
    return clock;
}

void Core::order(int first_pipe, int then_pipe) {
    clocks[then_pipe].join(completion(first_pipe));
    if (first_pipe == then_pipe) return note(Event::barrier, first_pipe);
    const int spare_id = 8;
    const uint64_t key = (first_pipe * 8 + then_pipe) * 16 + spare_id;
    note(Event::set, first_pipe, key);
    note(Event::wait, then_pipe, key);
}

void Core::drain() {
    for (int each = 0; each < PIPE_ALL; ++each) {
        clocks[PIPE_S].join(clocks[each]);
        clocks[PIPE_S].done[lane(each)] = issued[each];
    }
    note(Event::drain, PIPE_S);
}

void Core::expect(const Local& tensor, Hardware wanted, int64_t alignment, const char* role) {
    if (tensor.memory == Hardware::GM)
        fail("bad_argument", text("%s is a LocalTensor that has no buffer", role));
    if (tensor.memory != wanted)
        fail("bad_argument",
             text("%s must be in %s, not in %s", role, name_of(wanted), name_of(tensor.memory)));
    if (tensor.address & (alignment - 1))
        fail("misaligned",
             text("%s starts at byte %lld of %s, which is not a multiple of %lld", role,
                  (long long)tensor.address, name_of(wanted), (long long)alignment));
}

Memory& Core::reach(Hardware which, int64_t end) {
    auto& memory = memories[int(which)];
    if (!memory) memory = std::make_unique<Memory>();
    if (end > memory->poisoned) {
        const Footprint fresh(memory->poisoned, round_up(end, 1024) - memory->poisoned);
        memset(memory->bytes.data() + fresh.start, arithmetic ? 0xFF : 0, fresh.run);
        memory->shadow.mark_junk(fresh);
        memory->poisoned = fresh.end;
    }
    return *memory;
}

Memory& Core::touch(const Local& tensor, const Footprint& where, Effect effect, Core& owner) {
    const bool in_scratch = library.depth && where.start >= Memory::SCRATCH &&
                            tensor.position == AscendC::TPosition::MAX;
    const int64_t capacity = in_scratch ? Memory::SCRATCH_END : this->capacity(tensor.memory);
    int64_t end = launch->request.check_tensor_sizes
                      ? std::min<int64_t>(round_up(tensor.end, BLOCK), capacity)
                      : capacity;
    if (where.end > end && launch->is_program && tensor.memory >= Hardware::L0A) {
        // The cube's instructions move whole fractals, padding and all. That is harmless in the
        // space before the next tensor.
        const auto next = tensor_starts.lower_bound({tensor.memory, tensor.end});
        end = next != tensor_starts.end() && next->first == tensor.memory ? next->second : capacity;
    }
    if (where.start < 0 || where.end > end)
        fail("out_of_bounds",
             text("a %s of bytes %lld to %lld of %s leaves %s, which ends at %lld",
                  effect == Effect::read ? "read" : "write", (long long)where.start,
                  (long long)where.end, name_of(tensor.memory),
                  end == capacity ? "the memory" : "its tensor", (long long)end));
    Memory& memory = owner.reach(tensor.memory, where.end);
    record(tensor.memory, where, effect, owner);
    return memory;
}

int64_t Core::capacity(Hardware which) const {
    if (which == Hardware::FIXBUF) return is_950 ? 4096 : 2048;
    return launch->request.capacity[int(which)];
}

Core& Core::neighbour(int at_slot) {
    require(launch->has_slot(at_slot),
            "this call reaches a core that the kernel's type does not start");
    return *group->cores[at_slot];
}

void Memory::put(int64_t at, const uint8_t* data, const uint8_t* junk, int64_t length) {
    const Footprint where(at, length);
    memcpy(bytes.data() + at, data, length);
    if (!junk) return shadow.mark_clean(where);
    shadow.expand(where);
    memcpy(shadow.detail() + at, junk, length);
    shadow.settle(where);
}

Access Core::access(const Footprint& where, Effect effect) const {
    const Clock& clock = clocks[pipe == CACHE_LANE ? PIPE_S : pipe];
    return {where,
            site,
            instruction,
            issued[pipe],
            {clock.done[BARRIERS], clock.done[BARRIERS + 1]},
            effect,
            uint8_t(lane(pipe)),
            digest};
}

// Order that comes from the vendor's compiler or from the hardware, and not from the source.
bool Core::ordered_implicitly(const Access& earlier) {
    if (earlier.lane / LANES_PER_CORE != slot) return false;
    const int earlier_pipe = earlier.lane % LANES_PER_CORE;
    if (paired_by_unit_flag && earlier_pipe == (pipe == PIPE_M ? PIPE_FIX : PIPE_M)) {
        if (pipe == PIPE_FIX) order(PIPE_M, PIPE_FIX);
        else clocks[pipe].join(completion(PIPE_FIX));
        return true;
    }
    const bool within_vector = earlier_pipe == PIPE_V && pipe == PIPE_V;
    // Which of a library call's steps are scalar is the library's own business.
    const bool in_library =
        library.depth && (earlier.serial > library.issued_before[earlier_pipe] ||
                          earlier.where.start >= Memory::SCRATCH || pipe == PIPE_S);
    const bool inserted = (launch->request.auto_sync || in_library) && !id.cube &&
                          (within_vector || earlier_pipe == PIPE_S || pipe == PIPE_S);
    if (!inserted && !(within_vector && is_950)) return false;
    --issued[pipe];  // the order comes before the instruction in hand
    order(earlier_pipe, pipe);
    ++issued[pipe];
    return true;
}

void Core::record(Hardware which, const Footprint& where, Effect effect, Core& owner) {
    // Without the checks, the log still tells the timing model where order is implicit.
    if (!launch->request.check_races && !launch->request.auto_sync && !library.depth &&
        !(is_950 && trace && !id.cube))
        return;
    if (journal) write_journal(which, where, effect);
    AccessLog& log = owner.memory(which).log;
    Access now = access(where, effect);
    now.barriers[0] = now.barriers[1] = 0;
    const int in_order = pipe == PIPE_S ? lane(PIPE_S) : -1;
    while (const Access* earlier = log.unordered(now, clocks[pipe], in_order)) {
        const int earlier_pipe = earlier->lane % LANES_PER_CORE;
        if (ordered_implicitly(*earlier)) continue;
        if (!launch->request.check_races) break;
        const int earlier_slot = earlier->lane / LANES_PER_CORE;
        const std::string remedy =
            earlier_slot != slot   ? "a cross-core flag"
            : earlier_pipe == pipe ? text("PipeBarrier<PIPE_%s>", pipe_name(pipe))
                                   : text("a %s_%s flag", pipe_name(earlier_pipe), pipe_name(pipe));
        stop({"race",
              text("%s in %s: nothing orders these two; they need %s between them",
                   hazard(*earlier, now).c_str(), name_of(which), remedy.c_str()),
              {{launch->core_name(*group, earlier_slot), describe(*earlier, name_of(which), 0),
                earlier->site},
               {name(), describe(now, name_of(which), 0), site}}});
    }
    AccessLog::Track& track = log.add(now);
    if (track.accesses.size() > track.limit) drop_repeats(track);
}

Region& Core::region_of(const Global& tensor, const Footprint& where, Effect effect) {
    require(tensor.origin, "the GlobalTensor has no buffer: call SetGlobalBuffer first");
    Region* nearest = nullptr;
    if (group->staging && tensor.origin == group->staging->data) return *group->staging;
    for (Region& region : launch->regions) {
        if (tensor.origin < region.data || tensor.origin > region.data + region.size) continue;
        const bool inside =
            where.start >= region.address() && where.end <= region.address() + region.size;
        if (inside && (effect == Effect::read || region.writable)) return region;
        if (!nearest || inside) nearest = &region;
    }
    if (!nearest) nearest = launch->constant_at(tensor.origin);
    if (!nearest) fail("out_of_bounds", "the GlobalTensor points outside every argument");
    const Footprint within = where.shifted(-nearest->address());
    if (within.start >= 0 && within.end <= nearest->size && effect == Effect::read) return *nearest;
    if (within.start >= 0 && within.end <= nearest->size)
        fail("bad_argument", text("a write to %s, which is read-only", nearest->name));
    fail("out_of_bounds", text("a %s of bytes %lld to %lld of %s, which has %lld",
                               effect == Effect::read ? "read" : "write", (long long)within.start,
                               (long long)within.end, nearest->name, (long long)nearest->size));
}

void Core::record(Region& region, const Footprint& where, Effect effect) {
    if (region.allocation && effect != Effect::read && effect != Effect::observe)
        region.allocation->written = true;
    if (!region.can_race || !launch->request.check_races) return;
    if (journal) write_journal(Hardware::GM, where, effect);
    if (dirty_lines && pipe != CACHE_LANE) check_against_cache(where);
    const Access now = access(where, effect);
    const bool scalar = pipe == CACHE_LANE;
    while (const Access* earlier = group->log.unordered(now, clocks[scalar ? PIPE_S : pipe], -1)) {
        const bool own = earlier->lane / LANES_PER_CORE == slot;
        if (!(own && scalar && launch->request.auto_sync && !id.cube))
            stop(launch->race(*group, *earlier, *group, now));
        order(earlier->lane % LANES_PER_CORE, PIPE_S);
    }
    AccessLog::Track& track = group->log.add(now);
    if (track.accesses.size() > track.limit) launch->shrink(*group, track);
}

void Core::stop(Fault fault) {
    group->fault = std::move(fault);
    state = finished;
    fiber.suspend();
    __builtin_unreachable();
}

void Core::fail(const char* kind, std::string cause, std::vector<Fault::Party> parties) {
    parties.push_back({name(), instruction, site});
    stop({kind, std::move(cause), std::move(parties)});
}

void Core::fail_range(const char* field, int64_t value, int64_t low, int64_t high) {
    fail("bad_argument", text("%s is %lld, outside %lld to %lld", field, (long long)value,
                              (long long)low, (long long)high));
}

void Core::fail_type(Type type) {
    fail("bad_argument", text("%s does not take %s on the %s", instruction, name_of(type),
                              is_950 ? "950" : "910B"));
}

void Core::found_junk(const std::string& cause) {
    if (launch->request.check_junk) fail("uninitialized", cause);
}

static bool only_reads(const Access& access) {
    return access.effect == Effect::read || access.effect == Effect::observe;
}

std::string describe(const Access& access, const char* memory, int64_t origin) {
    return text("%s on PIPE_%s %s %sbytes %lld to %lld of %s", access.instruction,
                pipe_name(access.lane % LANES_PER_CORE), only_reads(access) ? "reads" : "writes",
                access.where.contiguous() ? "" : "rows within ",
                (long long)(access.where.start - origin), (long long)(access.where.end - origin),
                memory);
}

std::string hazard(const Access& first, const Access& second) {
    return text("%s after %s", only_reads(second) ? "read" : "write",
                only_reads(first) ? "read" : "write");
}

}  // namespace pypto_model
