// Words of global memory through which cores order themselves: scalar atomics, accesses that
// bypass the data cache, and what IBSet, IBWait and the other software barriers are made of.
//
// A core hands its access to the launch and sleeps. Between rounds one thread serves them all, in
// a fixed order. A write publishes the writer's clock, and a read acquires what was published.
#include "basic_api/core_sync.h"
#include "launch.h"
#include "numerics.h"

namespace pypto_model {
namespace {

// Rounds in which cores only read the same words again, before that counts as a deadlock.
constexpr int LONGEST_POLL = 20000;

bool writes(WordOp op) { return op != WordOp::read && op != WordOp::await_at_least; }

template <typename T> bool apply(WordAccess& access, T& word) {
    const T old = word, first = *(const T*)&access.first, second = *(const T*)&access.second;
    switch (access.op) {
    case WordOp::exchange: word = first; break;
    case WordOp::add: word = old + first; break;
    case WordOp::max: word = std::max(old, first); break;
    case WordOp::min: word = std::min(old, first); break;
    case WordOp::await_and_swap:
        if (old != first) return false;
        [[fallthrough]];
    case WordOp::compare_and_swap: word = old == first ? second : old; break;
    case WordOp::await_at_least:
        if (old < first) return false;
    default: break;
    }
    memcpy(&access.result, &old, sizeof old);
    return true;
}

// False if it must wait.
bool apply(WordAccess& access) {
    uint8_t* word = access.region->data + access.where.start;
    if (access.type == Type::f32) return apply(access, *(float*)word);
    bool done;
    with_integer(access.type, [&](auto zero) { done = apply(access, *(decltype(zero)*)word); });
    return done;
}

}  // namespace

uint64_t Core::share(WordAccess access) {
    access.released = completion(PIPE_S);
    access.released.done[lane(CACHE_LANE)] = issued[CACHE_LANE];
    word_access = access, state = sharing;
    fiber.suspend();
    if (word_access.junk && arithmetic)
        found_junk(
            text("a scalar gets byte %lld of %s, which was never written or was computed "
                 "from such data",
                 (long long)access.where.start, access.region->name));
    return word_access.result;
}

uint64_t shared_word(Site site, const char* name, const void* address, Type type, WordOp op,
                     uint64_t first, uint64_t second) {
    Core& core = current();
    core.enter(site, name);
    core.require_type(type, INTEGERS | F32);
    const Footprint where(int64_t(address), size_of(type));
    const Effect effect = writes(op) ? Effect::atomic : Effect::observe;
    Region& region = core.region_of({(uint8_t*)address, (const uint8_t*)address, type}, where,
                                    writes(op) ? effect : Effect::read);
    if (where.start % where.run) core.fail("misaligned", "the address is not that of an element");
    if (op == WordOp::await_and_swap || op == WordOp::await_at_least) core.require_resident();
    core.issue(CACHE_LANE);
    core.record(region, where, effect);
    core.spend(Rate::scalar_read, 1);
    return core.share({&region, where.shifted(-region.address()), type, op, first, second});
}

bool Launch::serve_shared_words() {
    std::vector<Core*> served;
    std::vector<Clock> acquired(groups.size());
    bool any_news = false, any_access = false;
    for (const bool writers : {true, false}) {
        for (Group& group : groups) {
            for (Core* core : group.cores) {
                if (!core || core->state != Core::sharing) continue;
                WordAccess& access = core->word_access;
                if (writes(access.op) != writers || !apply(access)) continue;
                Shadow* shadow = access.region->shadow;
                const bool reads = access.op != WordOp::exchange && access.op != WordOp::publish;
                access.junk = reads && shadow && !shadow->clean(access.where);
                if (shadow && access.op == WordOp::exchange) shadow->mark_clean(access.where);
                const int64_t address = access.region->address() + access.where.start;
                any_news |= polled_.insert({core, address}).second || writers;
                for (const Group& other : groups) {
                    const auto found = other.published.find(address / CacheLine::SIZE);
                    if (!reads || found == other.published.end()) continue;
                    acquired[other.index].join(found->second);
                    served.push_back(core);
                }
                if (writers) group.published[address / CacheLine::SIZE].join(access.released);
                core->state = Core::paused, any_access = true;
            }
        }
    }
    idle_rounds_ = any_news || !any_access ? 0 : idle_rounds_ + 1;
    if (served.empty()) return idle_rounds_ <= LONGEST_POLL;
    // To the race checker this is a barrier at which only those that published have arrived.
    const std::vector<Clock>& clocks = add_barrier(1, acquired);
    for (Core* core : served) core->clocks[PIPE_S].join(clocks[core->group->index]);
    if (barriers[0].size() + barriers[1].size() > barrier_limit_) forget_old_barriers();
    return idle_rounds_ <= LONGEST_POLL;
}

}  // namespace pypto_model
