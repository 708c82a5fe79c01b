// Compiled after the user's source only to give its functions, and our structs, debug information.
// A struct that is only pointed to would get none, so each is a parameter.
// clang-format off
__global__ void gk_layouts(gk::ode::Job, gk::ode::Control, gk::ode::Summary, gk::ode::Attempt,
                           gk::ode::Crossings, gk::ode::Occurrence, void **addresses) {
    %(TAKE_ADDRESSES)s
}
