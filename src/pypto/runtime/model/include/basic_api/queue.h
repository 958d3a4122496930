// The queue style: TPipe, TQue and TBuf.
#pragma once

#include "tensor.h"

namespace pypto_model {

// A queue's state is in the library; this is its number there, 0 before InitBuffer.
using Queue = int;

void open_pipe(Site, void* pipe);
void close_pipe(bool release_only);
void* current_pipe();
Queue make_queue(Site, AscendC::TPosition from, AscendC::TPosition to, int depth, int buffers,
                 uint64_t bytes);
Local make_buffer(Site, AscendC::TPosition, uint64_t bytes);
Local slice_buffer(Site, const Local&, uint64_t offset, uint64_t bytes);
Local take_buffer(Site, Queue);
void free_buffer(Site, Queue, const Local&);
void enqueue(Site, Queue, const Local&);
Local dequeue(Site, Queue);
void free_events(Site, Queue);
int queued(Queue);
int idle_buffers(Queue);
int free_event_id(Site, AscendC::HardEvent, bool reserve);
void release_event_id(AscendC::HardEvent, int id);

constexpr AscendC::TPosition producer_of(AscendC::TPosition position) {
    using P = AscendC::TPosition;
    return position == P::A2 || position == P::B2 || position == P::C2 ? P::A1
           : position == P::VECOUT || position == P::CO1               ? position
                                                                       : P::GM;
}
constexpr AscendC::TPosition consumer_of(AscendC::TPosition position) {
    using P = AscendC::TPosition;
    return position == P::VECOUT || position == P::CO1 ? P::GM : position;
}

}  // namespace pypto_model

namespace AscendC {

template <TPosition src, TPosition dst, int32_t depth, auto mask = 0> class TQueBind {
    static_assert(dst != TPosition::VECCALC, "a queue cannot be at VECCALC: use TBuf");

public:
    template <typename T> LocalTensor<T> AllocTensor(PYPTO_SITE) {
        return LocalTensor<T>(pypto_model::take_buffer(site, queue_));
    }
    template <typename T> void FreeTensor(PYPTO_LT(T) tensor, PYPTO_SITE) {
        pypto_model::free_buffer(site, queue_, tensor.view_);
    }
    template <typename T> bool EnQue(PYPTO_LT(T) tensor, PYPTO_SITE) {
        pypto_model::enqueue(site, queue_, tensor.view_);
        return true;
    }
    template <typename T> LocalTensor<T> DeQue(PYPTO_SITE) {
        return LocalTensor<T>(pypto_model::dequeue(site, queue_));
    }
    void FreeAllEvent(PYPTO_SITE) { pypto_model::free_events(site, queue_); }
    int32_t GetTensorCountInQue() { return pypto_model::queued(queue_); }
    bool HasTensorInQue() { return GetTensorCountInQue() > 0; }
    bool VacantInQue() { return GetTensorCountInQue() < depth; }
    bool HasIdleBuffer() { return pypto_model::idle_buffers(queue_) > 0; }

private:
    friend class TPipe;
    pypto_model::Queue queue_ = 0;
};

template <TPosition pos, int32_t depth, auto mask = 0>
class TQue
    : public TQueBind<pypto_model::producer_of(pos), pypto_model::consumer_of(pos), depth, mask> {};

template <TPosition pos = TPosition::LCM> class TBuf {
public:
    template <typename T> LocalTensor<T> Get() { return LocalTensor<T>(buffer_); }
    template <typename T> LocalTensor<T> Get(uint32_t len, PYPTO_SITE) {
        return GetWithOffset<T>(len, 0, site);
    }
    template <typename T>
    LocalTensor<T> GetWithOffset(uint32_t size, uint32_t bufOffset, PYPTO_SITE) {
        return LocalTensor<T>(pypto_model::slice_buffer(site, buffer_, bufOffset,
                                                        size * pypto_model::bits_of<T> / 8));
    }
    // The real class inherits these from the queues. They synchronise nothing here.
    template <typename T> LocalTensor<T> AllocTensor() { return Get<T>(); }
    template <typename T> void FreeTensor(PYPTO_LT(T)) {}

private:
    friend class TPipe;
    pypto_model::Local buffer_ = {};
};

class TPipe {
public:
    TPipe(PYPTO_SITE) { pypto_model::open_pipe(site, this); }
    TPipe(const TPipe&) = delete;
    ~TPipe() { Destroy(); }
    void Init(PYPTO_SITE) {
        Destroy();
        pypto_model::open_pipe(site, this);
    }
    void Reset() { pypto_model::close_pipe(true); }
    void Destroy() {
        if (pypto_model::current_pipe() == this) pypto_model::close_pipe(false);
    }

    template <TPosition src, TPosition dst, int32_t depth, auto mask>
    bool InitBuffer(TQueBind<src, dst, depth, mask>& que, uint8_t num, uint32_t len, PYPTO_SITE) {
        que.queue_ = pypto_model::make_queue(site, src, dst, depth, num, len);
        return true;
    }
    template <TPosition pos> bool InitBuffer(TBuf<pos>& buf, uint32_t len, PYPTO_SITE) {
        buf.buffer_ = pypto_model::make_buffer(site, pos, len);
        return true;
    }

    TEventID FetchEventID(HardEvent event, PYPTO_SITE) {
        return pypto_model::free_event_id(site, event, false);
    }
    template <HardEvent event> TEventID FetchEventID(PYPTO_SITE) {
        return FetchEventID(event, site);
    }
    template <HardEvent event> TEventID AllocEventID(PYPTO_SITE) {
        return pypto_model::free_event_id(site, event, true);
    }
    template <HardEvent event> void ReleaseEventID(TEventID id) {
        pypto_model::release_event_id(event, id);
    }
};

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() {
    return static_cast<AscendC::TPipe*>(pypto_model::current_pipe());
}
