// One evaluation of the right-hand side, compiled only so that gpukern/ode/_survey.py can read its
// PTX. There gk::State notes how far from component i each read is.

namespace gk::ode {

// clang-format off
extern "C" __global__ void gk_survey(Cell *cells, int i, double t, Number own %(PARAMETERS)s) {
    __builtin_assume(i >= 0 && i < size);
    const long long member = 0;
    const State y = StateAccess::at(cells, nullptr, i, own, false);
    auto slope = cast<complex<double>>(%(RHS_CALL)s);
    asm volatile("// %0 %1" : : "d"(slope.real()), "d"(slope.imag())); // keeps it without a store
}
// clang-format on

} // namespace gk::ode
