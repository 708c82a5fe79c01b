"""Finding where the time goes: benchmarks, profiles and tuning."""
