// The Job of an ensemble's member, which may have its own span, or its own mesh.
#pragma once

#include "teams.cuh"

namespace gk::ode {

// Saying what a member is known not to have lets the compiler drop the tests for it.
template <bool IsEnsemble = is_ensemble>
__device__ __forceinline__ decltype(auto) job_of(const Job &common, long long member) {
    if constexpr (IsEnsemble) {
        Job job = common;
        if constexpr (has_spans) {
            const Span &span = common.spans[member];
            job.t0 = span.t0, job.t_end = span.t_end;
            job.times = common.times ? common.times : &span.t_end;
            job.time_count = span.time_count;
            job.breakpoints += span.first_breakpoint, job.breakpoint_count = span.breakpoint_count;
            if (job.mesh) job.mesh += span.first_mesh, job.mesh_count = span.mesh_count;
        } else {
            job.mesh = nullptr;
        }
        if constexpr (has_scalar_tolerances) job.tolerances.rtols = job.tolerances.atols = nullptr;
        __builtin_assume(job.time_count >= 0);
        return job;
    } else {
        return common;
    }
}

// The mesh of the solve that estimates the global error. A step of one ulp has no middle. The room
// is for a member's last try, which starts the mesh afresh.
template <class Team>
__device__ __forceinline__ void halve(const Job &job, const Control &control, double end) {
    if (!job.halves || Team::rank() != 0) return;
    Span &span = job.spans[Team::member()];
    if (may_switch && control.accepted == 0) span.mesh_count = 0;
    auto add = [&](double time) {
        if (span.mesh_count == span.mesh_room) return;
        const long long place = span.first_mesh + span.mesh_count++;
        job.halves[place] = time;
        if constexpr (may_switch) job.by_stiff_method[place] = is_implicit;
    };
    const double middle = control.t + (end - control.t) / 2;
    if (middle != control.t && middle != end) add(middle);
    add(end);
}

} // namespace gk::ode
