// Each block keeps one slice, no shorter than a halo, in registers. After an attempt it mails the
// slice's ends to its neighbours, and its errors to all. After those for a pause, the work vectors
// are the two buffers, for events and observables to read.
#pragma once

#include "mail.cuh"
#include "window.cuh"

namespace gk::ode {

template <class Team, class Needs, int Slots>
using SliceWindow = Window<Team, Needs, Slots, 1 + Needs::carried + (exposes_state ? 2 : 0)>;

template <class Team, class Needs, int Slots>
struct Sliced : SliceWindow<Team, Needs, Slots>, Persistent<Sliced<Team, Needs, Slots>, Needs> {
    using Base = SliceWindow<Team, Needs, Slots>;
    using Errors = typename Needs::Errors;
    static constexpr int blocks = Team::most_blocks, halo = Base::halo;

    struct alignas(8) Edge {
        Number result, successors[Needs::carried];
    };
    struct Mail {
        Mailbox<Edge> halos[blocks][2 * halo + 1];
        Mailbox<Errors> errors[blocks];
    };
    // A block may be a round ahead of another, so two alternate.
    static constexpr int scratch_bytes = Team::scratch_bytes + 2 * sizeof(Mail);
    unsigned round = 0;

    __device__ explicit Sliced(const Space &space) : Base(space) {
        this->first = int((long long)blockIdx.x * size / blocks);
        this->count = int((blockIdx.x + 1LL) * size / blocks) - this->first;
    }

    __device__ __forceinline__ Errors finish_attempt(Errors errors) {
        ++round;
        send_ends();
        errors = total_of_block<Team::threads>(errors, 0);
        if (threadIdx.x == 0) mail(round).errors[blockIdx.x].post(errors, round);
        receive_halos();
        // One thread polls each box: more would delay the store that they wait for.
#pragma unroll
        for (unsigned first = 0; first < blocks; first += Team::threads) {
            const unsigned block = first + threadIdx.x;
            const auto *box = block < blocks ? &mail(round).errors[block] : nullptr;
            const Errors part = Mailbox<Errors>::receive(box, round);
            errors = first == 0 ? part : merge(errors, part);
        }
        return total_of_block<Team::threads>(errors, 1);
    }

    __device__ void expose(Site site, Number value) { write(cells(SPARE)[site.index], value); }
    __device__ __forceinline__ void expose_result() {
        this->each_result([&](int index, Number y) { write(cells(RESULT)[index], y); });
        this->team.barrier();
    }
    template <class F> __device__ __forceinline__ void with_whole(int buffer, F f) {
        f(this->whole(cells(buffer)));
    }

    __device__ __forceinline__ void load(int commits) {
        Persistent<Sliced, Needs>::load(commits);
        if constexpr (!takes_steps) return;
        // Rounds count from 1, so no word of the mail is current once it is 0.
        auto *words = reinterpret_cast<unsigned long long *>(&mail(0));
#pragma unroll 1
        for (int word = Team::rank(); word < 2 * sizeof(Mail) / 8; word += Team::count())
            words[word] = 0;
        this->team.barrier();
    }

  private:
    __device__ Cell *cells(int buffer) const { return this->work(this->paused_vectors + buffer); }
    __device__ Mail &mail(unsigned number) const {
        return reinterpret_cast<Mail *>(this->space.scratch + Team::scratch_bytes)[number % 2];
    }

    __device__ __forceinline__ void send_ends() {
        auto &before = mail(round).halos[blockIdx.x > 0 ? blockIdx.x - 1 : blocks - 1];
        auto &after = mail(round).halos[blockIdx.x + 1 < blocks ? blockIdx.x + 1 : 0];
        this->each([&](Site site) {
            const unsigned from_start = this->position(site) - halo;
            const unsigned in_last_halo = this->position(site) - this->count;
            Edge edge = {this->results[site.slot]};
#pragma unroll
            for (int vector = 0; vector < Needs::carried; ++vector)
                edge.successors[vector] = this->get(Needs::successor(vector), site);
            if (from_start < unsigned(halo)) before[halo + from_start].post(edge, round);
            if (in_last_halo < unsigned(halo)) after[in_last_halo].post(edge, round);
        });
    }
    __device__ __forceinline__ void receive_halos() {
        this->each([&](Site site) {
            const bool is_halo = !this->owns(site) && this->is_within(site, 0);
            const int position = this->position(site);
            const int place = position < halo ? position : position - this->count;
            const auto *box = is_halo ? &mail(round).halos[blockIdx.x][place] : nullptr;
            const Edge edge = Mailbox<Edge>::receive(box, round);
            if (!is_halo) return;
            this->results[site.slot] = edge.result;
#pragma unroll
            for (int vector = 0; vector < Needs::carried; ++vector)
                this->set(Needs::successor(vector), site, edge.successors[vector]);
        });
    }
};

} // namespace gk::ode
