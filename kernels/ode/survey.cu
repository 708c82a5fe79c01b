// Comes after the user's source; see survey.cuh.

namespace gk::ode {

// clang-format off
extern "C" __global__ void gk_survey_rhs() { %(TRY_RHS)s }
extern "C" __global__ void gk_survey_events() { %(TRY_EVENTS)s }
// clang-format on

} // namespace gk::ode
