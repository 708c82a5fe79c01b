// What solve.cu needs to join the user's functions to the solver.
#pragma once

#include "driver.cuh"

namespace gk::ode {

// A function's parameter as the kernel takes it: by value.
template <class T> struct Value { using type = T; };
template <class T> struct Value<T &> : Value<T> {};
template <class T> struct Value<const T> : Value<T> {};

template <int I, class First, class... Rest> struct Nth : Nth<I - 1, Rest...> {};
template <class First, class... Rest> struct Nth<0, First, Rest...> : Value<First> {};

template <int I, class Result, class... Parameters>
Nth<I, Parameters...> nth_of(Result (*)(Parameters...));

template <auto Function, int I> using Parameter = typename decltype(nth_of<I>(Function))::type;

template <class Store, bool MaxNorm, bool Dense, bool OneStep, class Source, class EventFunction>
__device__ __forceinline__ void run(const Job &job, Source source, EventFunction event) {
    Stepper<Store, Source, MaxNorm> stepper{Store(job), source};
    if (!job.resume && !source.suits_size(stepper.store)) return;
    Driver<decltype(stepper), EventFunction, Dense> driver(stepper, event);
    if constexpr (OneStep)
        driver.step();
    else
        driver.solve();
}

} // namespace gk::ode
