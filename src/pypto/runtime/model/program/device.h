// The one device of a program: its memory, its streams, and the report to `pypto verify`.
//
// Work runs when it is enqueued. Vector clocks tell whether the program has waited for it.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <list>

#include "launch.h"
#include "model_launch.h"

extern "C" void pypto_launch(const pypto_model::Request*, pypto_model::Outcome*);

namespace pypto_model {

// A stream, an event or the host: how many launches of each stream it follows.
struct Timeline {
    std::map<int, int64_t> follows;
    double microseconds = 0;
    int number = 0;

    void join(const Timeline& other) {
        for (const auto& [stream, count] : other.follows)
            follows[stream] = std::max(follows[stream], count);
        microseconds = std::max(microseconds, other.microseconds);
    }
};

struct DeviceBuffer {
    DeviceBuffer(int64_t size, std::string name)
        : memory(round_up(size, BLOCK)), size(size), name(std::move(name)) {}
    Allocation memory;
    int64_t size;
    std::string name;
    struct {
        int stream = 0;
        int64_t count = 0;
        const char* kernel = nullptr;
    } last_write;
};

class Device {
public:
    Request request;
    Timing timing;
    Timeline host;
    std::list<Timeline> streams{1};  // the first is the default stream
    std::recursive_mutex lock;

    Device() {
        decode("PYPTO_MODEL_REQUEST", &request, sizeof request);
        decode("PYPTO_MODEL_TIMING", &timing, sizeof timing);
    }

    static const char* setting(const char* name) {
        const char* value = getenv(name);
        if (!value) fputs("this program runs only under `pypto verify`\n", stderr), exit(2);
        return value;
    }

    Timeline& stream(void* handle) {
        for (Timeline& each : streams)
            if (&each == handle || !handle) return each;
        fail("bad_argument", "the stream was never created, or has been destroyed");
    }
    void synchronise() {
        for (const Timeline& each : streams) host.join(each);
    }

    DeviceBuffer& allocate(size_t size) {
        return buffers_.emplace_back(size, text("allocation %d", ++allocations_));
    }
    void release(void* address, const char* call) {
        DeviceBuffer* buffer = buffer_at(address);
        if (!buffer || buffer->memory.pages.data() != address)
            fail("bad_argument", text("%s of an address that is not a live allocation", call));
        buffers_.remove_if([&](const DeviceBuffer& each) { return &each == buffer; });
    }
    DeviceBuffer* buffer_at(const void* address) {
        for (DeviceBuffer& buffer : buffers_)
            if (uint64_t((const uint8_t*)address - buffer.memory.pages.data()) < uint64_t(buffer.size))
                return &buffer;
        return nullptr;
    }

    // `from` is null for a fill.
    void copy(const char* call, Timeline& on, void* to, const void* from, int value, size_t count) {
        const Span target = span(call, on, to, count), source = span(call, on, from, count);
        if (from) memmove(to, from, count);
        else memset(to, value, count);
        const bool clean = !source.shadow || source.shadow->clean(source.where);
        if (clean && target.shadow) target.shadow->mark_clean(target.where);
        if (clean) return;
        source.shadow->expand(source.where);
        const uint8_t* junk = source.shadow->detail() + source.where.start;
        if (target.shadow) {
            target.shadow->expand(target.where);
            memmove(target.shadow->detail() + target.where.start, junk, count);
            return target.shadow->settle(target.where);
        }
        const auto is_junk = [](uint8_t bits) { return bits != 0; };
        const std::string cause =
            text("%lld of the %zu bytes that the host copies from %s were never written, "
                 "or were computed from such data; the first is byte %lld",
                 (long long)std::count_if(junk, junk + count, is_junk), count,
                 buffer_at(from)->name.c_str(),
                 (long long)(std::find_if(junk, junk + count, is_junk) - source.shadow->detail()));
        if (request.check_junk)
            fail("uninitialized", cause + ". Clear the allocation first, or copy only the results");
        report(R"({"note":)" + quoted(cause) + "}");
    }

    void run(const KernelType& type, uint32_t blocks, Timeline& on, void (*entry)(void**),
             void* body) {
        if (blocks < 1 || blocks > 65535)
            fail("bad_argument", text("a launch takes 1 to 65535 blocks, not %u", blocks));
        std::vector<Argument> arguments;
        for (DeviceBuffer& buffer : buffers_) {
            buffer.memory.written = false;
            arguments.push_back({buffer.memory.pages.data(), round_up(buffer.size, BLOCK),
                                 buffer.name.c_str(), 0, true, &buffer.memory});
        }
        Request asked = request;
        asked.entry = entry, asked.parameters = &body, asked.timing = &timing;
        asked.arguments = arguments.data(), asked.argument_count = arguments.size();
        asked.blocks = blocks, asked.mixed |= type.mixed;
        asked.cubes_per_block = type.cubes, asked.vectors_per_block = type.vectors;
        if (type.cubes && type.vectors)
            asked.capacity[int(Hardware::L1)] = atoi(setting("PYPTO_MODEL_MIXED_L1"));
        Outcome outcome;
        pypto_launch(&asked, &outcome);
        fputs(outcome.printed, stdout);
        if (*outcome.fault) stop(outcome.fault);

        const double spent = timing.launch_us + timing.cold_start_us +
                             atof(strchr(outcome.estimate, ':') + 1) / timing.clock_mhz;
        on.join(host), on.microseconds += spent;
        const int64_t count = ++on.follows[on.number];
        for (DeviceBuffer& buffer : buffers_)
            if (buffer.memory.written) buffer.last_write = {on.number, count, type.name};
        report(text(R"({"launch":"%s","blocks":%u,"microseconds":%f})", type.name, blocks, spent));
    }

    [[noreturn]] void fail(const char* kind, std::string cause) {
        stop(Fault{kind, std::move(cause)}.json());
    }

private:
    struct Span {
        Shadow* shadow;  // null in the host's memory
        Footprint where;
    };
    Span span(const char* call, Timeline& on, const void* address, size_t count) {
        DeviceBuffer* buffer = buffer_at(address);
        if (!buffer) return {};
        const Footprint where((const uint8_t*)address - buffer->memory.pages.data(), count);
        if (where.end > round_up(buffer->size, BLOCK))
            fail("out_of_bounds", text("%s of bytes %lld to %lld of %s, which has %lld", call,
                                       (long long)where.start, (long long)where.end,
                                       buffer->name.c_str(), (long long)buffer->size));
        // Only a copy of the whole is sure to meet what the kernel wrote.
        on.join(host);
        const auto& write = buffer->last_write;
        if (where.run >= buffer->size && on.follows[write.stream] < write.count)
            fail("race", text("%s uses %s while %s may still be writing it; call "
                              "aclrtSynchronizeStream first",
                              call, buffer->name.c_str(), write.kernel));
        return {&buffer->memory.shadow, where};
    }

    static void decode(const char* name, void* to, size_t size) {
        const char* digits = setting(name);
        for (size_t i = 0; i < size; ++i) sscanf(digits + 2 * i, "%2hhx", (uint8_t*)to + i);
    }
    static void report(const std::string& line) {
        if (FILE* file = fopen(setting("PYPTO_MODEL_REPORT"), "a"))
            fprintf(file, "%s\n", line.c_str()), fclose(file);
    }
    [[noreturn]] static void stop(const std::string& fault) {
        report(R"({"fault":)" + fault + "}");
        fflush(nullptr);
        _Exit(1);
    }

    std::list<DeviceBuffer> buffers_;
    int allocations_ = 0;
};

}  // namespace pypto_model
