// What nvcc gives every source from the host's headers, and NVRTC does not.
#pragma once

#include "../../cmath"
#include "../../cstddef"
#include "../../cstdio"
#include "../../cstdlib"
#include "../../limits.h"

typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef long ssize_t;
typedef unsigned long long CUtexObject;
typedef unsigned long long CUsurfObject;

#define RAND_MAX 2147483647
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#ifndef CUDA_VERSION
#define CUDA_VERSION CUDART_VERSION
#endif

// Older sources are full of this hint, which C++17 removed.
#define register
