// Members of an ensemble that each have their own span, or their own mesh.
#pragma once

#include "teams.cuh"

namespace gk::ode {

template <bool HasSpans = has_spans>
__device__ __forceinline__ decltype(auto) job_of(const Job &common, long long member) {
    if constexpr (HasSpans) {
        const Span &span = common.spans[member];
        Job job = common;
        job.t0 = span.t0, job.t_end = span.t_end;
        job.times = common.times ? common.times : &span.t_end;
        job.time_count = span.time_count;
        job.breakpoints += span.first_breakpoint, job.breakpoint_count = span.breakpoint_count;
        if (job.mesh) job.mesh += span.first_mesh, job.mesh_count = span.mesh_count;
        return job;
    } else {
        return common;
    }
}

// The mesh of the solve that estimates the global error. A step of one ulp has no middle.
template <class Team> __device__ __forceinline__ void halve(const Job &job, double t, double end) {
    if (!job.halves || Team::rank() != 0) return;
    Span &span = job.spans[Team::member()];
    const double middle = t + (end - t) / 2;
    if (middle != t && middle != end) job.halves[span.first_mesh + span.mesh_count++] = middle;
    job.halves[span.first_mesh + span.mesh_count++] = end;
}

} // namespace gk::ode
