// The prelude: what every source sees unless it is compiled with prelude=False.
// Every compile pays for each line of it.
#pragma once

// By relative path, since an include folder of the user's may have files with these names.
#include "float.h"
#include "limits.h"
#include "math.h"
#include "stdint.h"

#include "gpukern/complex.cuh"
#include "gpukern/globals.cuh"
#include "gpukern/indexing.cuh"
#include "gpukern/reduce.cuh"
