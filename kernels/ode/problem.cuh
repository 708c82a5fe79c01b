// What a solver is compiled for. gpukern/ode/_system/_sources.py fills it in, and it comes before
// the user's source.
#pragma once

// clang-format off
namespace gk::ode {

using Number = %(T)s;
constexpr int size = %(N)s;
constexpr int reach = %(REACH)s; // -1 if the right-hand side may read any component
constexpr int event_count = %(EVENT_COUNT)s;

} // namespace gk::ode
// clang-format on
