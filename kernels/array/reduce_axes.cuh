// A reduction along axes. Each thread folds its share of a line and each team its threads. If
// blocks split the line, the last to finish folds their results.
#pragma once

#include "teams.cuh"

namespace gk {

// Leaves the team's result with its first thread.
template <class Fold, class State, class Member>
__device__ State fold_team(State state, const Member &member) {
    for (unsigned distance = member.size / 2; distance > 0; distance /= 2) {
        unsigned offset = distance * member.spacing;
        state = Fold::merge(state, value_at_offset(state, offset, offset >= 32));
    }
    return state;
}

// A chunk is Width elements of one line or, `Across`, one element of each of Width lines.
template <class Map, class Fold, class Result, bool Across, class Lines, class Line, int Width,
          int Unroll, class... Operands>
__global__ void __launch_bounds__(team_block)
    reduce_axes(Lines lines, Line line, Map map, Teams teams) {
    using State = typename Fold::State;
    constexpr int depth = Across ? Width : 1, length = Width / depth;
    const Member<Across> member(teams);
    const bool active = member.team * depth < lines.size;
    const Position<Lines> start(lines, member.team * depth);
    State states[depth];
#pragma unroll
    for (State &state : states) state = Fold::start();

    const long long step = (long long)gridDim.y * member.size * length;
    const long long end = active ? line.size : 0;
    long long first = (blockIdx.y * member.size + member.rank) * length;
    // With several operands by element, checking each load takes three times the instructions,
    // and the assembler then waits for one element before it loads the next.
    if constexpr (Width == 1 && Unroll > 4 && sizeof...(Operands) > 1 && Line::rank == 1) {
        Cursor<Line> cursor(line, shifted(Position<Line>(line, first), start), step);
#pragma unroll 1
        while (first + (Unroll - 1) * step < end) {
            Chunk<1, Operands...> chunks[Unroll];
#pragma unroll
            for (auto &chunk : chunks) {
                chunk.load(cursor);
                cursor.advance();
            }
#pragma unroll
            for (auto &chunk : chunks) {
                states[0] = Fold::add(states[0], chunk.apply(map, 0), first);
                first += step;
            }
        }
    }
    for (; first < end; first += Unroll * step) {
        Chunk<Width, Operands...> chunks[Unroll];
#pragma unroll
        for (int u = 0; u < Unroll; ++u) {
            if (first + u * step >= end) continue;
            const Position<Line> along(line, first + u * step);
            if constexpr (Across)
                chunks[u].load(shifted(start, along));
            else
                chunks[u].load(shifted(along, start));
        }
#pragma unroll
        for (int u = 0; u < Unroll; ++u) {
            if (first + u * step >= end) continue;
#pragma unroll
            for (int i = 0; i < Width; ++i)
                states[i % depth] = Fold::add(states[i % depth], chunks[u].apply(map, i),
                                              first + u * step + i / depth);
        }
    }
#pragma unroll
    for (State &state : states) state = fold_team<Fold>(state, member);

    if (gridDim.y > 1) {
        const unsigned slots = gridDim.x * (team_block >> teams.log_size);
        auto slot = [&](unsigned split, int i) {
            return (split * slots + unsigned(member.team)) * depth + i;
        };
#pragma unroll
        for (int i = 0; i < depth; ++i) {
            if (member.rank == 0) publish(teams.partials, slot(blockIdx.y, i), states[i]);
            states[i] = Fold::start();
        }
        __syncthreads();
        if (!__syncthreads_or(threadIdx.x == 0 &&
                              is_last_to_arrive(&teams.tickets[blockIdx.x], gridDim.y)))
            return;
#pragma unroll 4
        for (unsigned split = member.rank; split < gridDim.y; split += member.size) {
#pragma unroll
            for (int i = 0; i < depth; ++i)
                states[i] = Fold::merge(states[i], collect<State>(teams.partials, slot(split, i)));
        }
#pragma unroll
        for (State &state : states) state = fold_team<Fold>(state, member);
    }

    if (!active || member.rank > 0) return;
    Run<Operand<Lines::count - 1, Result, (depth > 1 ? Access::vector : Access::element)>, depth>
        results;
#pragma unroll
    for (int i = 0; i < depth; ++i)
        results.values[i] = concluded<Result>(map, Fold::finish(states[i], line.size));
    results.store(start, depth);
}

} // namespace gk
