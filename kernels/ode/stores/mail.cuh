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
#pragma unroll
        for (int i = 0; i < pairs; ++i)
            asm volatile(
                "{ .reg .b64 first, second; mov.b64 first, {%1, %3}; mov.b64 second, {%2, %3};"
                "  st.relaxed.gpu.global.v2.u64 [%0], {first, second}; }"
                :
                : "l"(words[i]), "r"(pieces[i][0]), "r"(pieces[i][1]), "r"(round));
    }

    // For a whole warp, whose lanes thus stay together. One with no box gets zeros.
    __device__ __forceinline__ static T receive(const Mailbox *box, unsigned round) {
        unsigned pieces[pairs][2] = {};
        for (bool complete = !box; !__all_sync(~0u, complete);) {
            if (complete) continue;
            complete = true;
#pragma unroll
            for (int i = 0; i < pairs; ++i) {
                unsigned rounds[2];
                asm volatile(
                    "{ .reg .b64 first, second; ld.relaxed.gpu.global.v2.u64 {first, second}, [%4];"
                    "  mov.b64 {%0, %2}, first; mov.b64 {%1, %3}, second; }"
                    : "=r"(pieces[i][0]), "=r"(pieces[i][1]), "=r"(rounds[0]), "=r"(rounds[1])
                    : "l"(box->words[i]));
                complete &= (rounds[0] == round) & (rounds[1] == round);
            }
        }
        T value;
        memcpy(&value, pieces, sizeof value);
        return value;
    }
};

} // namespace gk::ode
