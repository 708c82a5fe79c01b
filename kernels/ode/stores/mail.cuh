// Passing values between blocks without a fence, which would cost as much again as the trip through
// memory. Each 8-byte word holds four bytes of the value and the number of the round, so a word
// that is current is also complete. Receiving a value orders no other memory.
#pragma once

#include <gpukern.cuh>

namespace gk::ode {

template <class T> class alignas(16) Mailbox {
    static constexpr int pairs = sizeof(T) / 8;
    static_assert(sizeof(T) % 8 == 0, "words move two at a time");
    unsigned long long words[pairs][2];

  public:
    __device__ __forceinline__ void post(T value, unsigned round) {
        unsigned pieces[pairs][2];
        memcpy(pieces, &value, sizeof value);
        const unsigned long long stamp = (unsigned long long)round << 32;
#pragma unroll
        for (int i = 0; i < pairs; ++i)
            asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};"
                         :
                         : "l"(words[i]), "l"(stamp | pieces[i][0]), "l"(stamp | pieces[i][1]));
    }

    __device__ __forceinline__ T receive(unsigned round) const {
        unsigned pieces[pairs][2];
        for (bool complete = false; !complete;) {
            complete = true;
#pragma unroll
            for (int i = 0; i < pairs; ++i) {
                unsigned long long first, second;
                asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
                             : "=l"(first), "=l"(second)
                             : "l"(words[i]));
                complete &= (first >> 32 == round) & (second >> 32 == round);
                pieces[i][0] = unsigned(first), pieces[i][1] = unsigned(second);
            }
        }
        T value;
        memcpy(&value, pieces, sizeof value);
        return value;
    }
};

} // namespace gk::ode
