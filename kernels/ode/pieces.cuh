// A right-hand side may jump: at breakpoints, which the user lists, and at switches, which are
// searched for. These cut the span into pieces. A step ends where its piece does, the right-hand
// side only gets times inside the piece, and the method starts afresh in the next.
#pragma once

#include "controller.cuh"

namespace gk::ode {

// How far the times keep from a jump: 4 to 8 units in the last place. The right-hand side's own
// arithmetic, as in `0.1 * t > 3`, may put it a little to either side.
__device__ __forceinline__ double margin(double t) {
    return 0x1p-50 * ::fmin(::fabs(t), DBL_MAX) + 0x1p-1000;
}

// Numbers the doubles in their order, so that a bisection ends in 64 turns, even at 0.
__device__ __forceinline__ long long ordinal_of(double time) {
    const long long magnitude = __double_as_longlong(::fabs(time));
    return time < 0 ? -magnitude : magnitude;
}
__device__ __forceinline__ double time_of(long long ordinal) {
    return ordinal < 0 ? -__longlong_as_double(-ordinal) : __longlong_as_double(ordinal);
}

// A source that keeps the times of another within the piece. `Test` is called as
// is_same_piece(t, later), if there are switches. All threads come to the same conclusions.
template <class Source, class Test> struct InPieces : Source {
    const Job &job;
    Test is_same_piece;
    Piece piece;

    template <class Store> __device__ __forceinline__ bool prepare(Store &store, Stage stage) {
        return Source::prepare(store, inside(stage));
    }
    template <class Store>
    __device__ __forceinline__ Number slope(Store &store, Stage stage, Site site) {
        return Source::slope(store, inside(stage), site);
    }
    template <class Store> __device__ __forceinline__ void announce(Store &store, Stage stage) {
        Source::announce(store, inside(stage));
    }
    template <class Store> __device__ __forceinline__ bool suits_size(Store &store, double t) {
        return Source::suits_size(store, time_inside(t));
    }

    __device__ __forceinline__ void enter_first(const Control &control) {
        const double t = job.t0;
        bool jumps = job.breakpoint_count > 0 && job.breakpoints[0] == t;
        if constexpr (has_switches) jumps |= !is_same_piece(t, advance(job, t, margin(t)));
        enter(control);
        if (!jumps) piece.first = t;
    }

    // The piece that begins at control.t. Each step of a mesh is one, which spares the search.
    __device__ __forceinline__ void enter(const Control &control) {
        const double t = control.t;
        while (piece.passed < job.breakpoint_count &&
               !is_before(job, t, job.breakpoints[piece.passed]))
            ++piece.passed;
        piece.end = job.mesh                              ? job.mesh[next_in_mesh(job, control)]
                    : piece.passed < job.breakpoint_count ? job.breakpoints[piece.passed]
                                                          : direction(job) * INFINITY;
        piece.first = advance(job, t, margin(t));
        piece.last = short_of(piece.end);
        if (is_before(job, piece.last, piece.first))
            piece.first = piece.last = t + (piece.end - t) / 2;
    }

    // Whether the piece that has been entered at t begins with a jump, as one of a mesh need not.
    __device__ __forceinline__ bool jumps_at(double t) {
        if (piece.passed > 0 && job.breakpoints[piece.passed - 1] == t) return true;
        return has_switches && !is_same_piece(short_of(t), advance(job, t, margin(t)));
    }

    // Where a step from t ends that would go to `end`.
    __device__ __forceinline__ double cut(double t, double end) {
        if constexpr (has_switches) {
            // The next step's search starts one margin after its time, so they overlap.
            const double from = advance(job, t, margin(t));
            const double to = time_inside(advance(job, end, 2 * margin(end)));
            const bool searches = !job.mesh && !ignores_switches() && is_before(job, from, to);
            if (searches && !is_same_piece(from, to)) end_at_switch(find_switch(from, to));
        }
        return is_before(job, piece.end, end) ? piece.end : end;
    }

    __device__ __forceinline__ bool ignores_switches() const { return piece.switches < 0; }

    __device__ __forceinline__ double time_inside(double t) const {
        if (is_before(job, t, piece.first)) return piece.first;
        return is_before(job, piece.last, t) ? piece.last : t;
    }

  private:
    __device__ __forceinline__ Stage inside(Stage stage) const {
        stage.time = time_inside(stage.time);
        return stage;
    }
    __device__ __forceinline__ double short_of(double t) const {
        return t - direction(job) * margin(t);
    }

    // Of the two neighbours that it lies between, the switch is at the one that is a piece by
    // itself, or else at the rounder. So it is at 30 for t > 30 and for floor(t), from either side.
    __device__ __forceinline__ double find_switch(double from, double to) {
        long long within = ordinal_of(from), beyond = ordinal_of(to);
#pragma unroll 1
        for (;;) {
            const long long middle = (within >> 1) + (beyond >> 1) + (within & beyond & 1);
            if (middle == within || middle == beyond) break;
            if (is_same_piece(from, time_of(middle)))
                within = middle;
            else
                beyond = middle;
        }
        const bool is_instant =
            !is_same_piece(time_of(beyond), time_of(beyond + (beyond - within)));
        return time_of(is_instant || beyond % 2 == 0 ? beyond : within);
    }

    // Switches may be too dense to step to within the limit, as are those of round(t, 10). Then
    // the rest are left to the step control. A burst may end, so many are stepped to in any case.
    __device__ __forceinline__ void end_at_switch(double time) {
        const double share = ::fabs((time - job.t0) / (job.t_end - job.t0));
        if (++piece.switches > patience(job) && piece.switches > share * job.step_limit) {
            piece.switches = -1;
            return;
        }
        piece.end = time;
        piece.last = is_before(job, short_of(time), piece.first) ? piece.first : short_of(time);
    }
};

template <class Source, class Test>
__device__ __forceinline__ auto in_pieces(Source source, const Job &job, Test is_same_piece) {
    if constexpr (has_pieces)
        return InPieces<Source, Test>{source, job, is_same_piece, {}};
    else
        return source;
}

// The method's start in the piece that its source has entered at t. Just after a switch, as in
// `t > 0 ? y / t : 0`, the slope may not be finite; then that at the switch serves.
template <class Method>
__device__ __forceinline__ Start start_piece(Method &method, Job job, double t, double first_step) {
    job.t0 = t, job.first_step = first_step;
#pragma unroll 1
    for (Piece &piece = method.source.piece;; piece.first = t) {
        const Start start = method.start(job);
        if (!has_switches || start.status != BAD_SLOPE || piece.first == t) return start;
    }
}

} // namespace gk::ode
