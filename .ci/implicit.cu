// The implicit methods for one problem, so that clang-tidy can read their headers. The constants
// and types stand for those of the files that gpukern/ode fills in; see also solver.cu.
namespace gk::ode {
using Number = complex<float>;
constexpr int size = 4, reach = -1, event_count = 0;
constexpr double share_of_mean = 1, share_of_peak = 0;
constexpr long long pitch = size, array_bytes = 4096;
constexpr bool shows_accesses = false, is_cheap = false, uses_time = true;
constexpr bool takes_start = true, takes_steps = true;
constexpr bool has_effects = false, source_fills_output = true;
constexpr bool interpolates = true, keeps_polynomials = true;
constexpr bool has_pieces = false, has_switches = false, has_actions = false, has_spans = false;
constexpr bool may_follow_mesh = true, has_poles = false, watches_poles = false;
constexpr bool watches_jumps = true, has_poles_in_time = true;
constexpr bool is_implicit = true, is_ensemble = false, has_constraints = true;
constexpr bool is_on_host = false, may_switch = false;
constexpr bool goes_forward = true, has_scalar_tolerances = false;
using Observed = Number;
constexpr int observed_count = 0;
constexpr bool observes = false, exposes_state = true, has_team_events = false;
constexpr int kept_degree = 5;
} // namespace gk::ode

#include "../kernels/ode/state.cuh"
#include "../kernels/ode/job.cuh"
#include "../kernels/ode/jacobians/patterns.cuh"

namespace gk::ode {
using Team = BlockTeam<64>;
using Pattern = FullPattern<false>;
using MassPattern = TabledPattern<Table<int, 0>, Table<int, 64>, Table<int, 512>, 1>;
using FreedomPattern = MassPattern;
using Entries = InMemory<Team, Real, 0>;
constexpr bool has_mass = true, mass_is_diagonal = false;
constexpr bool is_jacobian_given = true, is_jacobian_constant = false;
} // namespace gk::ode

#include "../kernels/ode/jacobians/differences.cuh"
#include "../kernels/ode/jacobians/exact.cuh"
#include "../kernels/ode/jacobians/given.cuh"
#include "../kernels/ode/linear/band.cuh"
#include "../kernels/ode/linear/block_lu.cuh"
#include "../kernels/ode/linear/gmres.cuh"
#include "../kernels/ode/linear/narrow_groups.cuh"
#include "../kernels/ode/linear/thread_lu.cuh"
#include "../kernels/ode/linear/wide_groups.cuh"

// The two solvers would share a team in a real kernel.
namespace gk::ode {
using RealSolver = ThreadLU<Real, InLocal<Real, 0>, InLocal<Real, 512>, InLocal<int, 1024>>;
using ComplexSolver =
    BlockLU<64, Number, 9, InShared<Number, 0>, InShared<Number, 1024>, InShared<int, 2048>>;
} // namespace gk::ode

namespace gk::ode::radau {
__device__ constexpr double nodes[3] = {0.2, 0.6, 1}, to_sides[3][3] = {},
                            to_coefficients[3][3] = {};
constexpr double real_shift = 3, complex_shift[2] = {3, -3};
} // namespace gk::ode::radau

#include "../kernels/ode/driver.cuh"
#include "../kernels/ode/methods/bdf.cuh"
#include "../kernels/ode/methods/radau.cuh"
#include "../kernels/ode/methods/rodas.cuh"
#include "../kernels/ode/stores/parked.cuh"
#include "../kernels/ode/stores/streaming.cuh"

namespace gk::ode {

template <template <class, class> class Method, class Needs, class Store, class Provider>
__device__ void run(const Space &space, const Job &job) {
    auto rhs = [](int, double, State y, Number *dy) { dy[0] = y[1]; };
    auto event = [](int, double, State) -> double { return 0; };
    auto source = differentiable(AllAtOnce<decltype(rhs)>{{}, rhs}, Provider());
    Method<Store, decltype(source)> method{Store(space), source};
    auto sides = [](int, int, double, State) -> uint3 { return {}; };
    Driver<decltype(method), Needs, decltype(event), decltype(event), decltype(event),
           decltype(sides)>(job, method, event, event, event, sides)
        .solve();
}

template <class Solver> __device__ void try_out(const Space &space, const Job &job) {
    Streaming<Team, bdf::Needs> store(space);
    auto rhs = [](int, double, State y, Number *dy) { dy[0] = y[1]; };
    auto source = differentiable(AllAtOnce<decltype(rhs)>{{}, rhs}, Uploaded<true>());
    Entries entries;
    auto system = linearised(store, source, Point<0, 1, 2>{0, 1, job.tolerances}, entries);
    auto make = [&](Site site) { return store.state(site); };
    auto take = [&](Site site, Number x) { store.set(0, site, x); };
    Solver solver;
    if (solver.setup(system, 1)) solver.solve(system, make, take, 1);
}

__global__ void solve(Space space, Job job) {
    using Room = InMemory<Team, Real, 0>;
    using Narrow = band::NarrowGroups<Real, 2, 4, true>;
    try_out<band::CyclicReduction<Narrow, Real, 2, 4, true, Table<int, 0>, Room, Room>>(space, job);
    using Wide = band::WideGroups<Real, 9, 4, true, 1, InShared<Real, 0>>;
    try_out<band::CyclicReduction<Wide, Real, 9, 4, true, Table<int, 0>, Room, Room>>(space, job);
    try_out<GMRES<Real, 4, true, SiteBlocks<Real, 2, 2, 2, Room>, Room, Room,
                  InMemory<Team, double, 0>, InShared<unsigned char, 0>, 4096>>(space, job);
    run<bdf::Method, bdf::Needs, Streaming<ThreadTeam, bdf::Needs>, Uploaded<true>>(space, job);
    using OneThread = Parked<ThreadTeam, rodas::Needs, size>;
    run<rodas::Method, rodas::Needs, OneThread, Differences<InLocal<Real, 2048>>>(space, job);
    using Block = Streaming<Team, radau::Needs>;
    run<radau::Method, radau::Needs, Block, DifferencesAtOnce<InShared<Real, 4096>>>(space, job);
}

} // namespace gk::ode
