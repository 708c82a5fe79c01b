// gpukern's own reductions and scans; gpukern/_array/_reductions.py names the instances.
#include "../math/folds.cuh"
#include "../math/maps.cuh"
#include "reduce_all.cuh"
#include "reduce_axes.cuh"
#include "scan.cuh"
