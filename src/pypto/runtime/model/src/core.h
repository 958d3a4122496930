// One core: its memories, its pipes, and the checks that every instruction goes through.
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <set>

#include "access_log.h"
#include "basic_api/copy.h"
#include "basic_api/fixpipe.h"
#include "basic_api/image_to_column.h"
#include "fault.h"
#include "fiber.h"
#include "reg_api/registers.h"
#include "trace.h"
#include "types.h"

namespace pypto_model {

using AscendC::HardEvent;
using AscendC::Hardware;

struct Group;
struct Launch;
struct Region;

struct Memory {
    static constexpr int64_t LARGEST = 512 << 10;
    // Beyond any chip's UB, where the high-level API keeps its intermediate results.
    static constexpr int64_t SCRATCH = 256 << 10, SCRATCH_END = 16 << 20;
    Pages bytes{SCRATCH_END + 1024};
    Shadow shadow{SCRATCH_END + 1024};
    AccessLog log;
    int64_t poisoned = 0;  // fresh memory is poisoned only as far as the kernel reaches

    // `junk` is the detail of the data, or null if it has none.
    void put(int64_t at, const uint8_t* data, const uint8_t* junk, int64_t length);
};

struct Flag {
    Clock clock;
    Site site;
};

// The scalar unit's view of global memory, which nothing keeps coherent.
struct CacheLine {
    static constexpr int64_t SIZE = 64, COUNT = 512;
    Region* region;
    int64_t offset;
    uint64_t dirty;  // a bit for each byte
    Site site;
    uint8_t bytes[SIZE];
};

// The E8M0 scales beside L0A and L0B. They are ordered with the fractals that they come with.
struct BlockScales {
    static constexpr int64_t SIZE = 4096, RATIO = 16;  // bytes of L0 for each of these
    static constexpr int16_t JUNK = -1;
    std::vector<int16_t> codes[2];

    std::vector<int16_t>& of(Hardware operand) {
        std::vector<int16_t>& own = codes[operand == Hardware::L0B];
        own.resize(SIZE, JUNK);
        return own;
    }
};

enum class WordOp : uint8_t;

// A scalar access to global memory that the launch serves between rounds.
struct WordAccess {
    Region* region;
    Footprint where;  // within it
    Type type;
    WordOp op;
    uint64_t first, second, result;
    bool junk;
    Clock released;
};

// The call of the API, made of other calls, that a core is in.
struct LibraryState {
    int depth = 0;
    Site site;
    uint32_t issued_before[LANES_PER_CORE];
    std::map<int64_t, int64_t> scratch;  // the start and the end of each stretch in use
    int accumulators = 0, l1_turns = 0, l0_turns = 0, operands_staged = 0;  // counts of Matmul's
};

struct MutexState {
    int holder = -1, last_holder = -1;  // pipes
    Clock clock;
};

struct PipeState;  // of the queue style

// What a kernel can set, and starts afresh on each core.
struct Registers {
    uint64_t mask[2] = {~0ull, ~0ull};
    bool mask_counts = false;
    uint8_t compare_mask[16] = {}, compare_junk[16] = {};
    Atomic atomic = Atomic::none;
    Type atomic_type = Type::f32;
    bool has_pad_value = false;
    uint64_t pad_value = 0;
    float dequantise_scale = 0;
    BlockScales block_scales;
    uint16_t merged[4] = {};
    bool merge_could_stop = false;
    uint32_t last_sum = 0;
    bool has_last_sum = false;
    uint32_t issued[LANES_PER_CORE] = {};
    Clock clocks[PIPE_ALL];   // what the next instruction of each pipe follows
    uint8_t raised[64] = {};  // by event, a bit for each id
    std::shared_ptr<PipeState> queues;
    std::vector<CacheLine> cache;
    int dirty_lines = 0;
    uint32_t cache_cleans = 0;
    int64_t last_cleaned_line = 0;
    uint64_t control = 1ull << 60, cycle_reads = 0;
    uint8_t* system_workspace = nullptr;
    std::map<uint64_t, uint64_t> pointer_ends;  // of the tensors in UB that gave their address
    int64_t register_passes = 0, basic_blocks = 0;  // that no event has been charged for yet
    bool has_just_read = false;  // whether the last event was a scalar read
    reg::Squeezed squeezed;
    FixpipeSettings fixpipe;
    FeatureMap feature_map;
    LibraryState library;
    std::map<int, MutexState> mutexes;
    uint32_t mutex_ids = 0;  // a bit for each that AllocMutexID has given
    std::map<uint64_t, AscendC::ShapeInfo> shapes;
    std::set<std::pair<Hardware, uint64_t>> tensor_starts;  // in L0, for a program
};

struct Core : Registers {
    Launch* launch;
    Group* group;
    Identity id;
    int slot;
    enum State { fresh, running, waiting, sharing, serving, paused, finished } state;
    int awaited;  // the cross-core flag
    WordAccess word_access;
    bool is_950, arithmetic;
    EventStream* trace;
    std::string* journal;
    Fiber fiber;
    Flag flags[64][8];
    std::unique_ptr<Memory> memories[8];

    // The instruction in hand.
    Site site;
    const char* instruction;
    int pipe;
    bool paired_by_unit_flag;
    uint64_t digest = 0;

    void reset(Launch&, Group&, int slot);
    void finish();
    std::string name() const;
    int lane(int of_pipe) const { return slot * LANES_PER_CORE + of_pipe; }

    // False if the call is for the other side of a mixed kernel, where it does nothing.
    bool enter(Site at, const char* name, bool for_cube) {
        enter(at, name);
        return for_cube == id.cube || ignore_on_this_side();
    }
    void enter(Site at, const char* name) {
        site = library.depth ? library.site : at, instruction = name;
    }
    void issue(int on_pipe);
    void spend(Rate rate, int64_t amount, int64_t elements = 0, int64_t bank_cycles = 0) {
        if (trace)
            note({Event::work, uint8_t(pipe), rate, 0, uint64_t(bank_cycles), amount, elements});
    }
    void note(Event);
    void note(Event::Kind kind, int on_pipe, uint64_t key = 0, int64_t count = 0) {
        if (trace) note({kind, uint8_t(on_pipe), Rate::copy, 0, key, 0, count});
    }

    Memory& memory(Hardware which) { return *memories[int(which)]; }
    Memory& ub() { return memory(Hardware::UB); }
    // Checks an operand's memory and alignment.
    void expect(const Local&, Hardware, int64_t alignment, const char* role);
    // Checks bounds and races, and records the access.
    Memory& touch(const Local& tensor, const Footprint& where, Effect effect) {
        return touch(tensor, where, effect, *this);
    }
    // The same, in the memory of any core of the group.
    Memory& touch(const Local&, const Footprint&, Effect, Core& owner);
    void record(Hardware which, const Footprint& where, Effect effect) {
        record(which, where, effect, *this);
    }
    void record(Hardware, const Footprint&, Effect, Core& owner);
    Core& neighbour(int slot);
    int64_t capacity(Hardware) const;
    Memory& reach(Hardware, int64_t end);
    Region& region_of(const Global&, const Footprint&, Effect);
    void record(Region&, const Footprint&, Effect);

    // Everything issued so far on the pipe, and what that follows.
    Clock completion(int of_pipe) const;
    void order(int first_pipe, int then_pipe);
    void drain();
    // Sleeps until the access is served, and gives the old value.
    uint64_t share(WordAccess);
    void require_resident();
    // A vector core has its cube core do `work`, which serves such requests until they have ended.
    void request(const std::function<void()>& work);
    void serve();
    void write_back_cache();
    void check_against_cache(const Footprint&);

    [[noreturn]] void fail(const char* kind, std::string cause,
                           std::vector<Fault::Party> earlier = {});
    [[noreturn]] void stop(Fault);
    void require(bool condition, const char* cause) {
        if (!condition) fail("bad_argument", cause);
    }
    void require_range(const char* field, int64_t value, int64_t low, int64_t high) {
        if (value < low || value > high) fail_range(field, value, low, high);
    }
    void require_type(Type type, TypeSet on_910b, TypeSet more_on_950 = 0) {
        if (!contains(is_950 ? on_910b | more_on_950 : on_910b, type)) fail_type(type);
    }
    // Junk has come to where it matters.
    void found_junk(const std::string& cause);

private:
    bool ignore_on_this_side();
    bool ordered_implicitly(const Access& earlier);
    void write_journal(Hardware, const Footprint&, Effect);
    Access access(const Footprint&, Effect) const;
    [[noreturn]] void fail_range(const char* field, int64_t value, int64_t low, int64_t high);
    [[noreturn]] void fail_type(Type);
};

// The core that this thread is running.
Core& current();
extern thread_local Core* running_core;

Hardware memory_of(AscendC::TPosition);
std::string describe(const Access&, const char* memory, int64_t origin);
std::string hazard(const Access& first, const Access& second);

}  // namespace pypto_model
