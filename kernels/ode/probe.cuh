// Compiled after the user's source only to give its functions debug information.
// clang-format off
namespace gk::ode {
extern "C" __global__ void gk_probe(void **addresses) { %(ADDRESSES)s }
} // namespace gk::ode
