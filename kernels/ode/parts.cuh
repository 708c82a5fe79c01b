// The method and the store of solve.cu or step.cu. gpukern/ode/_build.py fills them in.
#pragma once

#include "signs.cuh"

// clang-format off
namespace gk::ode {

namespace chosen = %(METHOD)s;
using Store = %(STORE)s;
using AnyMethod = chosen::Method<Store, SourceBase>;
static_assert(chosen::Needs::depth == %(DEPTH)s && AnyMethod::degree == %(DEGREE)s,
              "the method's record in gpukern/ode/_methods must agree with its header");

extern "C" { // The host reads these in the PTX.
__device__ int gk_work_vectors = Store::work_vectors, gk_scratch_bytes = Store::scratch_bytes;
__device__ int gk_memory_bytes = has_memory<AnyMethod> ? sizeof(AnyMethod::memory) : 0;
__device__ int gk_mark_bytes = watches_signs<AnyMethod> ? sizeof(Mark) : 0;
}

} // namespace gk::ode
// clang-format on
