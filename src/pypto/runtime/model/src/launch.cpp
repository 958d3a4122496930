// Scheduling, and the functions that Python calls.
#include "launch.h"

#include <chrono>
#include <thread>
#include <utility>

#include "signals.h"

namespace pypto_model {
namespace {

// Starting a thread costs about this much.
constexpr std::chrono::microseconds THREAD_COST{150};
constexpr int64_t BYTES_WORTH_THREADS = 1 << 20;

// Cores are kept between launches: mapping their memories costs more than a small kernel.
class CorePool {
public:
    Core* take() {
        std::lock_guard<std::mutex> guard(lock_);
        if (idle_.empty()) return new Core;
        Core* core = idle_.back().release();
        idle_.pop_back();
        return core;
    }
    void give_back(Group& group) {
        std::lock_guard<std::mutex> guard(lock_);
        for (int slot = 3; slot-- > 0;)
            if (group.cores[slot]) idle_.emplace_back(std::exchange(group.cores[slot], nullptr));
    }

private:
    std::mutex lock_;
    std::vector<std::unique_ptr<Core>> idle_;
} pool;

void run_kernel() {
    Core& core = current();
    try {
        core.launch->request.entry(core.launch->request.parameters);
        core.finish();
    } catch (const std::bad_alloc&) {
        core.group->fault = {"memory", "the model ran out of memory"};
    }
    core.state = Core::finished;
    core.fiber.suspend();
}

bool can_run(const Core& core) {
    if (core.state == Core::serving)
        return !core.group->requests.empty() ||
               std::all_of(core.group->cores + 1, core.group->cores + 3, [](const Core* other) {
                   return !other || other->state == Core::finished;
               });
    return core.state == Core::fresh ||
           (core.state == Core::waiting &&
            !core.group->mailbox(core.slot).received[core.awaited].empty());
}

std::string journal_of(const Launch& launch) {
    std::string cores;
    for (const Group& group : launch.groups)
        for (const CoreTrace& trace : group.traces)
            cores += (cores.empty() ? "[" : ",[") +
                     trace.journal.substr(0, trace.journal.size() - 1) + "]";
    return "[" + cores + "]";
}

bool is_paused(const Core* core) { return core && core->state == Core::paused; }

}  // namespace

std::atomic<bool> is_timed{false};

Mailbox& Group::mailbox(int slot) {
    if (!mailboxes) mailboxes = std::make_unique<Mailbox[]>(3);
    return mailboxes[slot];
}

Launch::Launch(const Request& asked)
    : request(asked),
      is_program(asked.argument_count && asked.arguments->allocation),
      groups(asked.blocks) {
    for (int64_t i = 0; i < request.blocks; ++i) groups[i].index = i;
    for (int64_t i = 0; i < request.argument_count; ++i) {
        const Argument& argument = request.arguments[i];
        Region region{argument.data, argument.size, argument.name, bool(argument.writable)};
        if (i)
            region.device_address =
                round_up(regions.back().device_address + regions.back().size, 2 << 20);
        if (!region.data) region.workspace = std::make_unique<Allocation>(region.size);
        region.allocation = region.workspace ? region.workspace.get() : argument.allocation;
        if (region.allocation)
            region.data = region.allocation->pages.data(),
            region.shadow = &region.allocation->shadow;
        if (!argument.allocation)
            *static_cast<uint8_t**>(request.parameters[argument.parameter]) = region.data;
        region.number = i;
        regions.push_back(std::move(region));
    }
    for (Region& region : regions)
        for (const Region& other : regions)
            region.can_race |= other.writable && other.data < region.data + region.size &&
                               region.data < other.data + other.size;
}

Launch::~Launch() {
    for (Group& group : groups) pool.give_back(group);
}

std::string Launch::core_name(const Group& group, int slot) const {
    if (slot == 0) return text("aic%lld", (long long)group.index);
    return text("aiv%lld", (long long)(group.index * request.vectors_per_block + slot - 1));
}

void Launch::run_group(Group& group) {
    if (!std::exchange(group.started, true)) {
        if (request.timing) group.traces.reserve(3);
        for (int slot = 0; slot < 3; ++slot)
            if (has_slot(slot)) (group.cores[slot] = pool.take())->reset(*this, group, slot);
    }
    group.has_turn = false;
    unsigned paused = 0;  // a bit for each core that gave way in the last round
    for (const Core* core : group.cores) paused |= is_paused(core) ? 1 << core->slot : 0;
    for (bool moved = true; moved;) {
        moved = false;
        for (Core* core : group.cores) {
            if (group.fault || !core || !(can_run(*core) || paused >> core->slot & 1)) continue;
            running_core = core, moved = true, paused &= ~(1 << core->slot);
            if (std::exchange(core->state, Core::running) == Core::fresh)
                core->fiber.start(run_kernel);
            else core->fiber.resume();
            running_core = nullptr;
        }
    }
    group.finished = group.fault || std::all_of(group.cores, group.cores + 3, [](const Core* core) {
                         return !core || core->state == Core::finished;
                     });
    if (group.finished) pool.give_back(group);
}

void Launch::await_turn(Group& group) {
    if (std::exchange(group.has_turn, true)) return;
    std::unique_lock<std::mutex> guard(turn_lock_);
    turn_changed_.wait(guard, [&] { return first_not_through_ == size_t(group.index); });
}

void Launch::run_round(bool worth_threads) {
    through_.assign(groups.size(), false);
    first_not_through_ = 0;
    std::atomic<size_t> next{0};
    const auto run_next = [&] {
        const size_t i = next++;
        if (i >= groups.size()) return false;
        if (!groups[i].finished && !cancelled()) run_group(groups[i]);
        std::lock_guard<std::mutex> guard(turn_lock_);
        through_[i] = true;
        while (first_not_through_ < groups.size() && through_[first_not_through_])
            ++first_not_through_;
        turn_changed_.notify_all();
        return true;
    };
    const auto start = std::chrono::steady_clock::now();
    while (!worth_threads && run_next())
        worth_threads = std::chrono::steady_clock::now() - start > THREAD_COST;
    std::vector<std::thread> helpers;
    for (int64_t i = 1;
         i < std::min<int64_t>(request.threads, int64_t(groups.size()) - int64_t(next)); ++i)
        helpers.emplace_back([&] {
            SignalStack stack;
            while (run_next()) {
            }
        });
    while (run_next()) {
    }
    for (std::thread& helper : helpers) helper.join();
}

Fault Launch::run() {
    int64_t bytes = 0;
    for (const Region& region : regions) bytes += region.size;
    for (bool worth_threads = bytes > BYTES_WORTH_THREADS;;) {
        const auto start = std::chrono::steady_clock::now();
        run_round(worth_threads);
        worth_threads = std::chrono::steady_clock::now() - start > 4 * THREAD_COST;
        if (cancelled()) return {"cancelled", ""};
        // A race comes first: other faults may be its effects, and then depend on timing.
        if (Fault fault = races_between_groups()) return fault;
        for (const Group& group : groups)
            if (group.fault) return group.fault;
        const auto has_paused = [](const Group& g) {
            return std::any_of(g.cores, g.cores + 3, is_paused);
        };
        if (!serve_shared_words()) return deadlock();
        if (complete_barriers() || std::any_of(groups.begin(), groups.end(), has_paused)) continue;
        const bool finished =
            std::all_of(groups.begin(), groups.end(), [](const Group& g) { return g.finished; });
        return finished ? flags_left_set() : deadlock();
    }
}

}  // namespace pypto_model

extern "C" void pypto_launch(const pypto_model::Request* request, pypto_model::Outcome* outcome) {
    using namespace pypto_model;
    static std::string fault, printed, journal;
    static Estimate estimated;
    fault.clear(), printed.clear(), journal.clear(), estimated = {};
    try {
        SignalHandlers handlers;
        is_timed = request->timing;
        Launch launch(*request);
        const Fault found = launch.run();
        for (const Group& group : launch.groups) printed += group.printed;
        if (request->keeps_journal) journal = journal_of(launch);
        if (found) fault = found.json();
        else if (request->timing) estimated = estimate(launch);
        if (cancelled()) fault = Fault{"cancelled"}.json();
    } catch (const std::bad_alloc&) {
        fault = Fault{"memory", "the model ran out of memory"}.json();
    }
    *outcome = {fault.c_str(), printed.c_str(), estimated.summary.c_str(), estimated.spans.c_str(),
                journal.c_str()};
}
