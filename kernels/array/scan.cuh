// A scan along an axis. A team works through its part of a line in order. If blocks split the line,
// a first pass finds the total of each part, and the second starts each part from those before it.
// Unlike a look-back in a single pass, that has a fixed order, so results repeat bit for bit.
#pragma once

#include "teams.cuh"

namespace gk {

// Returns what comes before this thread's value, and adds the whole team's to `carry`. A team is
// consecutive threads, and either all of the block or part of a warp.
template <class Fold, class State>
__device__ State scan_team(State value, State &carry, const Member<false> &member) {
    const unsigned lanes = ::min(member.size, 32u), lane = member.rank % 32;
    for (unsigned distance = 1; distance < lanes; distance *= 2) {
        State earlier = value_at_offset(value, -int(distance), false);
        if (lane >= distance) value = Fold::merge(earlier, value);
    }
    State in_warp = value_at_offset(value, -1, false), before = carry;
    if (member.size <= 32) {
        carry = Fold::merge(carry, value_at_offset(value, int(lanes - 1 - lane), false));
    } else {
        __shared__ detail::words<State> totals[team_block / 32];
        if (lane == 31) memcpy(&totals[threadIdx.x / 32], &value, sizeof value);
        __syncthreads();
        for (unsigned warp = 0; warp < team_block / 32; ++warp) {
            if (warp == threadIdx.x / 32) before = carry;
            memcpy(&value, &totals[warp], sizeof value);
            carry = Fold::merge(carry, value);
        }
        __syncthreads();
    }
    return lane == 0 ? before : Fold::merge(before, in_warp);
}

// `Out` is the output's Operand. Only a line of one dimension can end in part of a chunk.
template <class Map, class Fold, class Out, bool Exclusive, class Lines, class Line, int Width,
          class... Operands>
__global__ void __launch_bounds__(team_block) scan(Lines lines, Line line, Map map, Teams teams) {
    using State = typename Fold::State;
    const Member<false> member(teams);
    const bool active = member.team < lines.size;
    const Position<Lines> start(lines, member.team);
    const unsigned slots = gridDim.x * (team_block >> teams.log_size);

    State carry = Fold::start();
    for (unsigned first = 0; teams.writes && first < blockIdx.y; first += member.size) {
        unsigned split = first + member.rank;
        State total = split < blockIdx.y
                          ? collect<State>(teams.partials, split * slots + unsigned(member.team))
                          : Fold::start();
        scan_team<Fold>(total, carry, member);
    }

    const long long step = (long long)member.size * Width, whole = step * gridDim.y;
    const long long part = (line.size + whole - 1) / whole * step;
    const long long end = ::min(line.size, part * (blockIdx.y + 1));
    for (long long first = part * blockIdx.y; first < end; first += step) {
        const long long own = first + (long long)member.rank * Width;
        const int present = active ? int(::min(::max(end - own, 0ll), (long long)Width)) : 0;
        const Position<Line> along(line, own);
        Chunk<Width, Operands...> chunk;
        chunk.load(shifted(along, start), present);
        State states[Width], total = Fold::start();
#pragma unroll
        for (int i = 0; i < Width; ++i) {
            if (Exclusive) states[i] = total;
            if (i < present) total = Fold::add(total, chunk.apply(map, i), own + i);
            if (!Exclusive) states[i] = total;
        }
        const State before = scan_team<Fold>(total, carry, member);
        if (!teams.writes) continue;
        Run<Out, Width> results;
#pragma unroll
        for (int i = 0; i < Width; ++i)
            results.values[i] = cast<typename Out::Type>(
                Fold::finish(Fold::merge(before, states[i]), own + i + !Exclusive));
        results.store(shifted(along, start), present);
    }
    if (!teams.writes && member.rank == 0)
        publish(teams.partials, blockIdx.y * slots + unsigned(member.team), carry);
}

} // namespace gk
