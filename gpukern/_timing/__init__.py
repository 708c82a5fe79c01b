"""Finding where the time goes: benchmarks, profiles and tuning."""

from gpukern._timing._benchmark import Timing as Timing, benchmark as benchmark
from gpukern._timing._profile import (
    Profile as Profile,
    ProfileRow as ProfileRow,
    profile as profile,
)
from gpukern._timing._tuning import tune as tune
