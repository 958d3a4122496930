// The queue style: TPipe, TQue and TBuf.
#pragma once

#include "tensor.h"

namespace pypto_model {

// A queue's state is in the library; this is its number there, 0 before InitBuffer.
using Queue = int;

struct PoolState {
    uint32_t start, end, next;  // bytes
    int buffer_count, queue_count;
    Queue queues[16];
};

void open_pipe(Site, void* pipe);
void close_pipe(bool release_only);
void* current_pipe();
Queue make_queue(Site, AscendC::TPosition from, AscendC::TPosition to, int depth, int buffers,
                 uint64_t bytes);
// Within `parent`, or else the TPipe; on the memory of `shared`, if there is one.
PoolState make_pool(Site, AscendC::TPosition, uint64_t bytes, PoolState* parent,
                    const PoolState* shared);
void reset_pool(Site, PoolState&);
void count_pool_buffers(Site, PoolState&, int count, int limit);
Local place_in_pool(Site, const PoolState&, AscendC::TPosition, uint64_t address, uint64_t bytes);
void add_pooled_buffer(Site, PoolState&, Queue, uint64_t address, uint64_t bytes);
Local unused_memory(Site, AscendC::TPosition);
// Changes the flags that a buffer of the queue is passed on with.
void route(Site, Queue, AscendC::TPosition from, AscendC::TPosition to);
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

using TBufHandle = uint8_t;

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
#ifdef PYPTO_MORE_OF_QUEUE
    PYPTO_MORE_OF_QUEUE
#endif
    template <typename T> void AllocTensor(LocalTensor<T>& tensor, PYPTO_SITE) {
        tensor = AllocTensor<T>(site);
    }
    template <typename T> void DeQue(LocalTensor<T>& tensor, PYPTO_SITE) {
        tensor = DeQue<T>(site);
    }
    template <TPosition from, TPosition to, typename T> bool EnQue(PYPTO_LT(T) tensor, PYPTO_SITE) {
        pypto_model::route(site, queue_, from, to);
        return EnQue(tensor, site);
    }
    template <TPosition from, TPosition to, typename T> LocalTensor<T> DeQue(PYPTO_SITE) {
        return DeQue<T>(site);
    }
    void InitStartBufHandle(TBufHandle, uint8_t, uint32_t, PYPTO_SITE) {
        queue_ = pypto_model::make_queue(site, src, dst, depth, -1, 0);
    }
    template <typename Pool>
    void InitBufHandle(Pool* bufPool, uint32_t, TBufHandle, uint32_t curPoolAddr, uint32_t len,
                       PYPTO_SITE) {
        pypto_model::add_pooled_buffer(site, bufPool->pool_, queue_, curPoolAddr, len);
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

template <TPosition pos, int32_t depth = 1, auto mask = 0>
using TSCM = TQueBind<pos, TPosition::TSCM, depth, mask>;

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
    void InitStartBufHandle(TBufHandle, uint8_t, uint32_t, PYPTO_SITE) {}
    template <typename Pool>
    void InitBufHandle(Pool* bufPool, uint32_t, TBufHandle, uint32_t curPoolAddr, uint32_t len,
                       PYPTO_SITE) {
        buffer_ = pypto_model::place_in_pool(site, bufPool->pool_, pos, curPoolAddr, len);
    }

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
    template <class T> bool InitBufPool(T& bufPool, uint32_t len, PYPTO_SITE) {
        bufPool.pool_ = pypto_model::make_pool(site, T::poolPos, len, nullptr, nullptr);
        return true;
    }
    template <class T, class U>
    bool InitBufPool(T& bufPool, uint32_t len, U& shareBuf, PYPTO_SITE) {
        bufPool.pool_ = pypto_model::make_pool(site, T::poolPos, len, nullptr, &shareBuf.pool_);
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

template <typename T, TPosition pos> bool PopStackBuffer(LocalTensor<T>& popLocal, PYPTO_SITE) {
    popLocal = LocalTensor<T>(pypto_model::unused_memory(site, pos));
    return true;
}

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() {
    return static_cast<AscendC::TPipe*>(pypto_model::current_pipe());
}
