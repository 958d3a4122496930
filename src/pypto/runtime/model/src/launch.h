// One launch: its global memory, its groups of cores, and the barriers between them.
//
// A launch runs in rounds. In a round every group runs, on some thread, until its cores have
// finished or wait for other groups. Between rounds one thread looks for races among groups and
// completes barriers, so no verdict depends on which thread ran first.
#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <set>

#include "core.h"

namespace pypto_model {

struct Allocation {
    explicit Allocation(int64_t size) : pages(size), shadow(size) {}
    Pages pages;
    Shadow shadow;
    std::atomic<bool> written{false};
};

// A tensor argument, a workspace, or a program's allocation.
struct Region {
    uint8_t* data;
    int64_t size;
    const char* name;
    bool writable;
    bool can_race;  // some argument that overlaps it is writable
    int64_t
        device_address;  // where an allocator on the device might have put it, for the timing model
    Allocation* allocation;  // these two are null for a tensor argument, which has no junk
    Shadow* shadow;
    std::unique_ptr<Allocation> workspace;
    int64_t number;

    int64_t address() const { return int64_t(data); }
    uint8_t traits() const { return workspace ? Event::in_workspace : 0; }
};

// One CrossCoreSetFlag, or several that are complete and can be waited for.
struct Signal {
    Clock clock;
    Site site;
    uint64_t key;
};

// The cross-core flags of one core, by id.
struct Mailbox {
    static constexpr int IDS = 32, REPLY = IDS, LIMIT = 15;
    std::vector<Signal> received[IDS + 1];
    std::vector<Signal> sent[3][16];  // by mode, while they lack their partners
    uint32_t times_sent[4][IDS] = {};
};

struct Group {
    int64_t index;
    Core* cores[3] = {};
    bool started = false, finished = false;
    std::unique_ptr<Mailbox[]> mailboxes;  // one for each slot, once a flag is used
    struct Request {
        int slot;
        const std::function<void()>* work;
        Signal signal;
    };
    std::vector<Request> requests;
    uint32_t messages = 0;
    Region* staging = nullptr;  // for Matmul's operands and results in UB
    AccessLog log;
    Fault fault;
    std::string printed;
    std::map<int64_t, Clock> published;  // by cache line
    std::vector<CoreTrace> traces;
    bool has_turn = false, read_skipped_data = false;

    Mailbox& mailbox(int slot);
    template <typename Visit> void each_clock(Visit visit) const;
};

// Whether the launch that runs is profiled.
extern std::atomic<bool> is_timed;

struct Launch {
    explicit Launch(const Request&);
    ~Launch();
    Fault run();
    Region* constant_at(const uint8_t* origin);
    int64_t address_space() const;

    const Request& request;
    const bool is_program;
    std::vector<Region> regions;
    std::list<Region> constants;  // the kernel's own, found as it runs, and Matmul's staging
    std::mutex constants_lock;
    std::vector<Group> groups;
    std::mutex shadow_lock;  // cores on two threads may share a block of a workspace

    // For cube and for vector barriers, by number: the clock with which each group arrived.
    std::map<uint32_t, std::vector<Clock>> barriers[2];
    uint32_t barrier_count[2] = {};
    std::atomic<uint32_t> barrier_ids[2] =
        {};  // a bit for each flag id that was ever set in mode 0

    bool has_slot(int slot) const {
        return slot == 0 ? request.cubes_per_block : slot <= request.vectors_per_block;
    }
    std::string core_name(const Group&, int slot) const;
    // Returns once all groups before this one are through the round, which puts atomics in order.
    void await_turn(Group&);
    void shrink(Group&, AccessLog::Track&);
    Fault race(const Group&, const Access& first, const Group&, const Access& second) const;

private:
    void run_round(bool worth_threads);
    void run_group(Group&);
    Fault races_between_groups();
    bool complete_barriers();
    // `arrivals` are what each group has done before it. Gives each group's clock after it.
    const std::vector<Clock>& add_barrier(int kind, std::vector<Clock> arrivals);
    // False once the cores do nothing but poll.
    bool serve_shared_words();
    void forget_old_barriers();
    Fault deadlock() const;
    Fault flags_left_set() const;

    std::mutex turn_lock_;
    std::condition_variable turn_changed_;
    std::vector<bool> through_;
    size_t first_not_through_ = 0;
    size_t barrier_limit_ = 16;
    std::set<std::pair<const Core*, int64_t>> polled_;
    int idle_rounds_ = 0;
};

template <typename Visit> void Group::each_clock(Visit visit) const {
    for (const auto& [line, clock] : published) visit(clock);
    for (const Request& request : requests) visit(request.signal.clock);
    for (int slot = 0; slot < 3; ++slot) {
        if (const Core* core = cores[slot]) {
            for (const Clock& clock : core->clocks) visit(clock);
            for (const auto& [id, mutex] : core->mutexes) visit(mutex.clock);
            for (int event = 0; event < 64; ++event)
                for (int ids = core->raised[event]; ids; ids &= ids - 1)
                    visit(core->flags[event][__builtin_ctz(ids)].clock);
        }
        if (!mailboxes) continue;
        for (const auto& signals : mailboxes[slot].received)
            for (const Signal& signal : signals) visit(signal.clock);
        for (const auto& mode : mailboxes[slot].sent)
            for (const auto& signals : mode)
                for (const Signal& signal : signals) visit(signal.clock);
    }
}

}  // namespace pypto_model
