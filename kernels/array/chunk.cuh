// Moving a few consecutive elements of each operand between memory and registers.
#pragma once

#include "../math/elements.cuh"
#include "walk.cuh"

namespace gk {

// As gk_choose_accesses in csrc/python/compute/work.c decides it.
enum class Access {
    element, // one at a time, with any stride
    vector,  // the elements are adjacent, and aligned as a whole
    uniform, // they are all the same one
};

template <int Index, class T, Access How> struct Operand {
    static constexpr int index = Index;
    static constexpr Access access = How;
    using Type = T;
};

template <int Bytes> struct alignas((Bytes | 16) & -(Bytes | 16)) Vector {
    unsigned words[Bytes / 4];
};
template <> struct Vector<2> { unsigned short word; };
template <> struct Vector<1> { unsigned char word; };

// As in NumPy, any byte but 0 is a true bool, while C++ assumes 1. This gives that for each byte.
__device__ inline unsigned truth_of_bytes(unsigned bytes) {
    return (((bytes & 0x7f7f7f7f) + 0x7f7f7f7f) | bytes) >> 7 & 0x01010101;
}

template <int Bytes> __device__ void make_bools(Vector<Bytes> &vector) {
    if constexpr (Bytes < 4) {
        vector.word = truth_of_bytes(vector.word);
    } else {
#pragma unroll
        for (unsigned &word : vector.words) word = truth_of_bytes(word);
    }
}

// Width consecutive elements of one operand. They may be fewer only at the end of a row.
template <class Operand, int Width> struct Run {
    using T = typename Operand::Type;
    T values[Width];

    __device__ void load_element(const char *address, int i) {
        if constexpr (is_same<T, FlatIndex>)
            values[i].value = (long long)address;
        else if constexpr (is_same<T, bool>)
            values[i] = *address != 0;
        else if constexpr (!is_placeholder<T>)
            values[i] = *reinterpret_cast<const T *>(address);
    }

    template <class Place> __device__ void load(const Place &place, int count) {
        const char *address = place.address(Operand::index);
        if constexpr (Operand::access == Access::vector) {
            if (count == Width) {
                auto vector = *reinterpret_cast<const Vector<sizeof values> *>(address);
                if constexpr (is_same<T, bool>) make_bools(vector);
                memcpy(values, &vector, sizeof values);
                return;
            }
        }
        long long step = Operand::access == Access::uniform ? 0 : place.step(Operand::index);
#pragma unroll
        for (int i = 0; i < Width; ++i)
            if (i < count) load_element(address + i * step, i);
    }

    template <class Place> __device__ void store(const Place &place, int count) const {
        char *address = place.address(Operand::index);
        if constexpr (Operand::access == Access::vector) {
            if (count == Width) {
                Vector<sizeof values> vector;
                memcpy(&vector, values, sizeof values);
                *reinterpret_cast<Vector<sizeof values> *>(address) = vector;
                return;
            }
        }
#pragma unroll
        for (int i = 0; i < Width; ++i)
            if (i < count)
                *reinterpret_cast<T *>(address + i * place.step(Operand::index)) = values[i];
    }

    template <unsigned Outputs, class Place>
    __device__ void store_if_among(const Place &place) const {
        if constexpr (Outputs >> Operand::index & 1) store(place, Width);
    }
};

// Other work may be writing the elements that are not set.
template <int Index, class T, Access How, int Width>
struct Run<Operand<Index, Optional<T>, How>, Width> {
    Optional<T> values[Width];

    template <class Place> __device__ void load(const Place &, int) {}

    template <unsigned Outputs, class Place>
    __device__ void store_if_among(const Place &place) const {
#pragma unroll
        for (int i = 0; i < Width; ++i)
            if (values[i].is_set)
                *reinterpret_cast<T *>(place.address(Index) + i * place.step(Index)) =
                    values[i].value;
    }
};

// The unit of a thread's work.
template <int Width, class... Operands> struct Chunk : Run<Operands, Width>... {
    template <class Place> __device__ void load(const Place &place, int count = Width) {
        (Run<Operands, Width>::load(place, count), ...);
    }

    // For a chunk that may run from the end of one row into the next.
    template <class Position> __device__ void load_across_rows(Position position) {
#pragma unroll
        for (int i = 0; i < Width; ++i, position.advance())
            (Run<Operands, Width>::load_element(position.address(Operands::index), i), ...);
    }

    // Stores the operands whose bits are set.
    template <unsigned Outputs, class Place> __device__ void store(const Place &place) const {
        (Run<Operands, Width>::template store_if_among<Outputs>(place), ...);
    }

    // Calls `body` with a reference to element i of each operand.
    template <class Body> __device__ auto apply(const Body &body, int i) {
        return body(Run<Operands, Width>::values[i]...);
    }
};

// Whether a reduction's map also has conclude(), which makes the result of what the fold gave.
template <class Map> constexpr bool concludes = false;

template <class Result, class Map, class T> __device__ Result concluded(const Map &map, T folded) {
    if constexpr (concludes<Map>)
        return map.conclude(folded);
    else
        return cast<Result>(folded);
}

} // namespace gk
