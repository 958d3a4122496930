// The instruction stream of a profiled launch, which the timing model replays.
#pragma once

#include <deque>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "basic_api/language.h"
#include "interface.h"

namespace pypto_model {

struct Event {
    // Flags have the keys below this.
    static constexpr uint64_t MUTEX_KEYS = 1024;
    enum Kind : uint8_t {
        work,
        load,
        store,
        set,
        wait,  // a flag within the core: `key` names it
        barrier,
        drain,
        signal,
        await,  // between cores: `key` is a channel and an occasion, `count` is how many signal it
        pipe_setup,
        queue_call,
        end,
    };
    // What the scalar pipe does to send it.
    enum Issue : uint8_t { direct, through_pipe, within_vector_function };
    enum Trait : uint8_t { bypasses_l2 = 1, atomic = 2, in_workspace = 4 };

    Kind kind;
    uint8_t pipe;
    Rate rate = Rate::copy;  // for a load or store, that of its rows
    uint8_t traits = 0;
    uint64_t key = 0;  // for a load or store, its address; for vector work, the cycles of UB's banks
    int64_t amount = 0;            // work in the rate's unit, or the bytes of one row
    int64_t count = 0, pitch = 0;  // rows; for vector work, `count` is the elements computed
    int64_t basic_blocks = 0;      // of the kernel's own code, since the event before
    Issue issue = direct;
    int line = 0;
    const char *file = nullptr, *name = nullptr;

    bool is_transfer() const { return kind == load || kind == store; }
    bool is_between_cores() const { return kind == signal || kind == await; }
    bool has_detail() const { return is_transfer() || is_between_cores(); }
    auto fields() const {
        return std::tie(line, kind, key, amount, count, pitch, basic_blocks, pipe, rate, traits,
                        issue, file, name);
    }
    bool operator==(const Event& other) const { return fields() == other.fields(); }
};

// Loops repeat the same few events, so each is kept once. What changes from trip to trip, an
// address or an occasion, is taken out of its key and kept as a detail.
class EventStream {
public:
    void push(Event);

    std::vector<Event> distinct;
    std::deque<uint32_t> order;
    std::deque<uint64_t> details;

private:
    struct Hash {
        size_t operator()(const Event& e) const {
            const size_t place = (e.line * 16 + e.kind) * 1031 + e.basic_blocks;
            return ((place * 1031 + e.key) * 1031 + e.amount) * 1031 + e.count;
        }
    };
    std::unordered_map<Event, uint32_t, Hash> numbers_;
    std::vector<uint32_t> successors_;  // what followed each the last time
    uint32_t last_ = 0;
};

inline void EventStream::push(Event event) {
    if (event.is_transfer()) details.push_back(event.key), event.key = 0;
    if (event.is_between_cores()) details.push_back(uint32_t(event.key)), event.key >>= 32;
    if (distinct.empty() || !(distinct[successors_[last_]] == event)) {
        const auto [entry, is_new] = numbers_.try_emplace(event, uint32_t(distinct.size()));
        if (is_new) distinct.push_back(event), successors_.push_back(0);
        successors_[last_] = entry->second;
    }
    order.push_back(last_ = successors_[last_]);
}

struct CoreTrace {
    bool cube;
    int64_t group, sub_block;
    EventStream events;
    // If asked for: every synchronisation and access, as JSON lists that each end in a comma.
    std::string journal;
};

struct Estimate {
    std::string summary, spans;  // JSON
};

struct Launch;
Estimate estimate(const Launch&);

}  // namespace pypto_model
