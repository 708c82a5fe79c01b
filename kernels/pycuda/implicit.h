// What nvcc's implicit cuda_runtime.h gives a source from the host's headers, and NVRTC does not.
#pragma once

#include <limits.h>
#include <math.h>

typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;

// Older sources are full of this hint, which C++17 removed.
#define register
