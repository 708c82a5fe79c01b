// Compiled only to give our structs debug information, from which the host reads their layouts. A
// struct that is only pointed to would get none, so each is a parameter.
// clang-format off
namespace gk::ode {
extern "C" __global__ void gk_layouts(Space space, Job job, Summary summary, Control control,
                                      Attempt attempt, Scan scan, Occurrence occurrence,
                                      Piece piece, Leg leg, Span span) {}
} // namespace gk::ode
