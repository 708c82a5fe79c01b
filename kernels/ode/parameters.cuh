// The types of the parameters of the user's functions.
#pragma once

namespace gk::ode {

// A parameter as a kernel takes it: by value.
template <class T> struct Value { using type = T; };
template <class T> struct Value<T &> : Value<T> {};
template <class T> struct Value<const T> : Value<T> {};

template <int I, class First, class... Rest> struct Nth : Nth<I - 1, Rest...> {};
template <class First, class... Rest> struct Nth<0, First, Rest...> : Value<First> {};

template <int I, class Result, class... Parameters>
Nth<I, Parameters...> nth_of(Result (*)(Parameters...));

template <auto Function, int I> using Parameter = typename decltype(nth_of<I>(Function))::type;

} // namespace gk::ode
