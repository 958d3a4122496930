// Members that the manual does not have, but that the vendor's own operators use. Only operator
// projects get them. This comes before kernel_operator.h.
#pragma once

#define PYPTO_MORE_OF_QUEUE \
    void DeQue(PYPTO_SITE) { pypto_model::dequeue(site, queue_); }

#define PYPTO_MORE_OF_UTILS                                              \
    template <typename T> static void SetMask(int32_t len, PYPTO_SITE) { \
        SetVectorMask<T>(len, site);                                     \
    }
