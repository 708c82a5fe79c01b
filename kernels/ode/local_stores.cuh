// The stores for a right-hand side with a known reach. A block takes its part of the system through
// a whole step on chip. Each evaluation spoils `reach` more sites at both ends, so the parts
// overlap by a halo, and blocks meet once a step instead of once a stage.
#pragma once

#include "mail.cuh"
#include "stores.cuh"

namespace gk::ode {

// Beyond that, the reach is too long for these stores.
constexpr int halo = reach >= 0 && reach < 1024 ? reach * slopes : 0;

// A block's part of the system: `count` components from `first` on, between two halos.
template <class Team, int Slots> struct Window : StoreBase<Team>, Registers<Slots> {
    static constexpr int width = Team::threads * Slots;
    int first = 0, count = 0;
    int spoiled = 0; // sites at each end that have no valid slope

    __device__ explicit Window(const Job &job) : StoreBase<Team>(job, 0) {}

    __device__ Cell *vector(int number) const { return this->work + (long long)number * size; }
    __device__ static int position(Site site) {
        return int(threadIdx.x) + site.slot * Team::threads;
    }
    __device__ bool is_within(Site site, int margin) const {
        return position(site) >= margin && position(site) < count + 2 * halo - margin;
    }
    __device__ bool owns(Site site) const { return is_within(site, halo); }
    __device__ bool can_evaluate(Site site) const { return is_within(site, spoiled); }

    template <class F> __device__ __forceinline__ void each(F f) {
#pragma unroll
        for (int slot = 0; slot < Slots; ++slot) {
            int index =
                first - halo + position(Site{slot, 0}); // The system is wider than a window.
            f(Site{slot, index < 0 ? index + size : index >= size ? index - size : index});
        }
    }
    __device__ static Cell *buffer(int b) {
        __shared__ Cell shared[2][width];
        return shared[b];
    }
    __device__ __forceinline__ void publish(int b, Site site, Number value) {
        put(this->buffers[b][site.slot], value);
        put(buffer(b)[position(site)], value);
    }
    __device__ void exchange() {
        spoiled += reach;
        __syncthreads();
    }
    __device__ void release() { __syncthreads(); }
    __device__ State view(int b, Site site) {
        return this->state(buffer(b) + position(site), site, this->published(b, site), true);
    }
    __device__ void expose(Site site, Number value) { put(vector(2)[site.index], value); }
};

// Blocks take one tile after another. The work vectors are the old and the new state, which swap,
// and a scratch state if there are events.
template <class Team, int Slots> struct Tiled : Window<Team, Slots> {
    using Window<Team, Slots>::vector;
    static constexpr bool keeps_slopes = false;
    static constexpr int interior = Team::threads * Slots - 2 * halo;
    bool swapped = false;

    __device__ explicit Tiled(const Job &job) : Window<Team, Slots>(job) {}

    template <class F> __device__ __forceinline__ void for_patches(F f) {
        for (int tile = int(blockIdx.x); tile <= (size - 1) / interior; tile += Team::blocks) {
            this->first = tile * interior;
            this->count = ::min(interior, size - this->first);
            this->spoiled = 0;
            this->each([&](Site site) { this->y(site) = vector(swapped)[site.index]; });
            __syncthreads(); // The last tile's buffers may still be in use.
            f();
        }
    }
    __device__ void keep_result(Site site) {
        put(vector(!swapped)[site.index], this->published(NEXT, site));
    }
    __device__ State whole_view(int b) { return this->state(vector(b == NEXT ? !swapped : 2)); }
    template <class F> __device__ __forceinline__ void each_result(F f) {
        for (int i = Team::rank(); i < size; i += Team::count()) f(i, get(vector(!swapped)[i]));
    }

    __device__ __forceinline__ void load(const Control &control) {
        swapped = control.accepted % 2;
        if (this->job.resume) return;
        for (int i = Team::rank(); i < size; i += Team::count())
            put(vector(0)[i], this->initial(i));
        this->team.barrier();
    }
    __device__ void commit() { swapped = !swapped; }
    __device__ void save() {}
};

// Each block keeps one slice, no shorter than a halo, in registers. After an attempt it mails the
// slice's ends to its neighbours, and its errors to all. The work vectors are the paused state and
// slope; and for events, a scratch state and the new state.
template <class Team, int Slots>
struct Sliced : Window<Team, Slots>, Persistent<Sliced<Team, Slots>> {
    using Window<Team, Slots>::vector;
    static constexpr int blocks = Team::blocks;

    struct Edge {
        Number state, slope;
    };
    // As Strategy.scratch_bytes allows. A block may be a round ahead of another, so two alternate.
    struct Mail {
        Mailbox<Edge> halos[blocks][2 * halo + 1];
        struct {
            alignas(16) char bytes[32];
        } errors[blocks];
    };
    unsigned round = 0;

    __device__ explicit Sliced(const Job &job) : Window<Team, Slots>(job) {
        this->first = int((long long)blockIdx.x * size / blocks);
        this->count = int((blockIdx.x + 1LL) * size / blocks) - this->first;
    }

    // After the team's own partial results.
    __device__ Mail &mail(unsigned number) const {
        return reinterpret_cast<Mail *>(this->job.partials + Team::partial_words)[number % 2];
    }
    template <class T> __device__ Mailbox<T> &errors(unsigned number, unsigned block) const {
        static_assert(sizeof(Mailbox<T>) <= sizeof(Mail::errors[0]));
        return reinterpret_cast<Mailbox<T> &>(mail(number).errors[block]);
    }

    template <class F> __device__ __forceinline__ void for_patches(F f) {
        this->spoiled = reach; // by the first slope
        f();
    }
    __device__ State whole_view(int b) { return this->state(vector(b == NEXT ? 3 : 2)); }

    __device__ __forceinline__ void send_ends() {
        auto &before = mail(round).halos[blockIdx.x > 0 ? blockIdx.x - 1 : blocks - 1];
        auto &after = mail(round).halos[blockIdx.x + 1 < blocks ? blockIdx.x + 1 : 0];
        this->each([&](Site site) {
            const unsigned from_start = this->position(site) - halo;
            const unsigned in_last_halo = this->position(site) - this->count;
            const Edge edge = {this->published(NEXT, site), get(this->slope(last, site))};
            if (from_start < unsigned(halo)) before[halo + from_start].post(edge, round);
            if (in_last_halo < unsigned(halo)) after[in_last_halo].post(edge, round);
        });
    }
    __device__ __forceinline__ void receive_halos() {
        this->each([&](Site site) {
            if (this->owns(site) || !this->is_within(site, 0)) return;
            const int place =
                this->position(site) - (this->position(site) < halo ? 0 : this->count);
            const Edge edge = mail(round).halos[blockIdx.x][place].receive(round);
            put(this->buffers[NEXT][site.slot], edge.state);
            put(this->slope(last, site), edge.slope);
        });
    }

    template <class T, class Operator>
    __device__ __forceinline__ T finish_attempt(T value, Operator combine) {
        ++round;
        send_ends();
        value = detail::fold_threads(value, combine, Team::threads, threadIdx.x, ~0u);
        if (threadIdx.x == 0) errors<T>(round, blockIdx.x).post(value, round);
        receive_halos();
        value = Team::gather([&](unsigned block) { return errors<T>(round, block).receive(round); },
                             combine);
        if constexpr (event_count > 0) {
            this->each_result([&](int index, Number y) { put(vector(3)[index], y); });
            this->team.barrier();
        }
        return value;
    }

    __device__ __forceinline__ void load(const Control &control) {
        Persistent<Sliced>::load(control);
        for (unsigned number = 0; number < 2; ++number) {
            for (int place = int(threadIdx.x); place < 2 * halo; place += Team::threads)
                mail(number).halos[blockIdx.x][place].clear();
            if (threadIdx.x == 0) errors<complex<double>>(number, blockIdx.x).clear();
        }
        this->team.barrier();
    }
};

} // namespace gk::ode
