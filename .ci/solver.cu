// The ODE solver for one problem, so that clang-tidy can read its headers. These constants stand
// for those of problem.cuh, settings.cuh and methods/tableau.cuh.
namespace gk::ode {
using Number = complex<float>;
constexpr int size = 16, reach = 1, event_count = 1;
constexpr double share_of_mean = 1, share_of_peak = 0.01;
constexpr long long pitch = size;
constexpr bool shows_accesses = false, is_cheap = true, uses_time = true;
constexpr bool takes_start = true, takes_steps = true;
constexpr bool has_effects = false, source_fills_output = true;
constexpr bool interpolates = true, keeps_polynomials = true;
constexpr bool has_pieces = true, has_switches = true, has_actions = true, has_spans = true;
constexpr bool may_follow_mesh = true, has_poles = true, watches_poles = true;
constexpr bool watches_jumps = true, has_poles_in_time = true;
constexpr bool is_implicit = false, is_ensemble = false, has_constraints = false;
constexpr bool is_on_host = true, may_switch = true;
constexpr bool goes_forward = false, has_scalar_tolerances = true;
constexpr long long array_bytes = 0;
using Observed = Number;
constexpr int observed_count = 3;
constexpr bool observes = true, exposes_state = true, has_team_events = true;
constexpr int kept_degree = 4;
} // namespace gk::ode

namespace gk::ode::explicit_rk {
constexpr int last = 2, slopes = 3, idle_slope = 3;
constexpr unsigned long long interpolant_slopes = 3;
constexpr int estimate_order = 1, polynomial_degree = 1;
constexpr bool blends_errors = false;
constexpr double stability_limit = 2;
__device__ constexpr double nodes[slopes] = {0, 1, 1};
__device__ constexpr double weights[][slopes] = {{}, {1},        {0.5, 0.5},  {-0.5, 0.5},
                                                 {}, {0, -1, 1}, {-0.5, 0.5}, {0.5, 0.5}};
} // namespace gk::ode::explicit_rk

#include "../kernels/ode/state.cuh"
#include "../kernels/ode/job.cuh"
#include "../kernels/ode/driver.cuh"
#include "../kernels/ode/observers.cuh"
#include "../kernels/ode/roots.cuh"
#include "../kernels/ode/methods/explicit.cuh"
#include "../kernels/ode/methods/rkc.cuh"
#include "../kernels/ode/stores/private.cuh"
#include "../kernels/ode/stores/resident.cuh"
#include "../kernels/ode/stores/sliced.cuh"
#include "../kernels/ode/stores/streaming.cuh"
#include "../kernels/ode/stores/tiled.cuh"
#include "../kernels/ode/survey.cuh"
#include "../kernels/trace/fft.cuh"
#include "../kernels/trace/passes.cuh"
#include "../tests/ode/doubling.cuh"

// What gpukern/_trace/_emit writes for a traced function, with a pass of each kind.
namespace gk::trace {

using ode::Number;

struct Shared {
    static constexpr bool reads_state = true, needs_exchange = true;
    unsigned char *memory;
    Number sum, product;
    float largest;
    __device__ Number *array(long long number) const { return (Number *)memory + 256 * number; }
};

template <class Team> __device__ void prepare(Team &team, State y, Shared &shared) {
    auto element = [&](int row, int k) { return ode::in_range(y, clamped<ode::size>(row + k)); };
    auto root = [](int k) { return unit_circle(float(k)); };
    fft<2, 120, -1>(team, shared.array(0), shared.array(1), root, element);
    sum_up_rows<4, 4>(team, shared.array(2), element);
    fold_rows<Min<float>, 2, 300>(team, shared.array(3),
                                  [&](int row, int k) { return element(row, k).real(); });
    Totals<Sum<Number>, Product<Number>, Max<float>> totals = {};
    const Number own = element(0, team.rank());
    totals.add(times_i(own), power<-3>(own), own.real());
    team.total(totals).store(shared.sum, shared.product, shared.largest);
}

} // namespace gk::trace

namespace gk::ode {

struct Observer {
    template <class Store, class Put>
    __device__ void operator()(Store &store, double, State y, Put put) const {
        observe_alone<Number, 3>(
            store.team, [&](Number(&values)[3]) { values[0] = y[0]; }, put);
        observe_each<3>(
            store.team, [&](int k) { return y[k]; }, put);
        observe_sums<Number, 3>(
            store.team, [&](int i, Number(&terms)[3]) { terms[0] = y[i]; }, put);
    }
};

struct Sides {
    __device__ uint3 operator()(int first, int, double, State y) const {
        return {y[first].real() < 0, 0, 0};
    }
};
struct Action {
    template <class Store>
    __device__ void operator()(Store &, int, double, State y, Number *next) const {
        next[0] = -y[0];
    }
};

template <class Store, class Source>
__device__ void run(const Space &space, const Job &job, Source source) {
    auto event = [](auto &, double, State y, auto put) { put(0, y[0].real()); };
    auto pieces = in_pieces(source, job, [](double t, double later) { return t > 1 == later > 1; });
    explicit_rk::Method<Store, decltype(pieces)> method{Store(space), pieces};
    Driver<decltype(method), explicit_rk::Needs, decltype(event), Observer, Action, Sides>(
        job_of(job, 0), method, event, {}, {}, {})
        .solve();
}

__global__ void solve_with_rkc(Space space, Job job) {
    auto event = [](auto &, double, State y, auto put) { put(0, y[0].real()); };
    auto pieces =
        in_pieces(FromHost(space), job, [](double t, double later) { return t > 1 == later > 1; });
    using Store = Streaming<GridTeam<128, 40>, rkc::Needs>;
    rkc::Method<Store, decltype(pieces)> method{Store(space), pieces};
    Driver<decltype(method), rkc::Needs, decltype(event), Observer, Action, Sides>(
        job, method, event, {}, {}, {})
        .solve();
}

__global__ void solve(Space space, Job job) {
    using explicit_rk::Needs;
    auto rhs = [](int i, double, State y, Number *) { return y.wrap(i + 1); };
    ByComponent<decltype(rhs)> source{{}, rhs};
    run<Private<ThreadTeam, Needs, size>>(space, job, AllAtOnce<decltype(rhs)>{{}, rhs});
    run<Resident<BlockTeam<512>, Needs, 2>>(space, job, source);
    run<Tiled<GridTeam<128, 40>, Needs, 2>>(space, job, source);
    run<Sliced<GridTeam<128, 9>, Needs, 1>>(space, job, source);
    run<Streaming<GridTeam<128, 40>, Needs>>(space, job, FromHost(space));

    using trace::Shared;
    auto fill = [](auto &team, double, State y, Shared &shared) { prepare(team, y, shared); };
    auto traced = [](int i, double, State, const Shared &shared) {
        return trace::load(shared.array(0), i) * shared.sum + trace::times_i(shared.largest);
    };
    run<Resident<BlockTeam<512>, Needs, 2>>(space, job, prepared<Shared, 0>(fill, traced));
    run<Streaming<GridTeam<128, 40>, Needs>>(space, job, prepared<Shared, 8192>(fill, traced));
}

} // namespace gk::ode
