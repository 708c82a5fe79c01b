// Times in the order of the span, which may go backward.
#pragma once

namespace gk::ode {

__device__ inline bool is_backward(const Job &job) { return !goes_forward && job.t_end < job.t0; }

__device__ inline double direction(const Job &job) { return is_backward(job) ? -1 : 1; }

__device__ inline bool is_before(const Job &job, double first, double second) {
    return is_backward(job) ? first > second : first < second;
}

// Where a step of this size from t ends, within the span.
__device__ inline double advance(const Job &job, double t, double step) {
    double end = t + direction(job) * step;
    return is_before(job, job.t_end, end) ? job.t_end : end;
}

} // namespace gk::ode
