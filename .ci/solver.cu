// The ODE solver for one problem, so that clang-tidy can read its headers. See problem.cuh.
namespace gk::ode {
using Number = complex<double>;
constexpr int size = 1000, reach = 1, event_count = 1;
constexpr int last = 2, slopes = 3, error_order = 1, degree = 1;
constexpr bool blends_errors = false;
constexpr double stability_limit = 2, nodes[slopes] = {0, 1, 1};
constexpr double weights[][slopes] = {{}, {1},        {0.5, 0.5},  {-0.5, 0.5},
                                      {}, {0, -1, 1}, {-0.5, 0.5}, {0.5, 0.5}};
} // namespace gk::ode

#include "../kernels/ode/state.cuh"
#include "../kernels/ode/job.cuh"
#include "../kernels/ode/entry.cuh"

namespace gk::ode {
__global__ void solve(Job job) {
    auto rhs = [](int i, double, State y, Number *) { return y.wrap(i + 1); };
    auto event = [](int, double, State y) { return y[0].real(); };
    ByComponent<decltype(rhs)> source{rhs};
    run<Resident<BlockTeam<512>, 2>, false, true, false>(job, source, event);
    run<Tiled<GridTeam<128, 40>, 2>, true, false, false>(job, source, event);
    run<Sliced<GridTeam<128, 9>, 1>, false, false, false>(job, source, event);
    run<Streaming<GridTeam<128, 40>>, false, false, true>(job, FromHost{{}, 0}, event);
}
} // namespace gk::ode
