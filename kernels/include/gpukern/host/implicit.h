// What nvcc gives every source from the host's headers, and NVRTC does not.
#pragma once

#include "../../cmath"
#include "../../cstddef"
#include "../../cstdint"
#include "../../cstdio"
#include "../../cstdlib"
#include "../../cuda.h"
#include "../../limits.h"

typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef long ssize_t;
typedef struct _IO_FILE FILE; // A struct that kernels share with the host may point to one.
typedef unsigned long long CUtexObject;
typedef unsigned long long CUsurfObject;

// An #if would take each of these for 0, and choose the code of another platform.
#define __LITTLE_ENDIAN 1234
#define __BIG_ENDIAN 4321
#define __BYTE_ORDER __LITTLE_ENDIAN
#define LITTLE_ENDIAN __LITTLE_ENDIAN
#define BIG_ENDIAN __BIG_ENDIAN
#define BYTE_ORDER __BYTE_ORDER
#define SSIZE_MAX LONG_MAX

// Older sources are full of this hint, which C++17 removed.
#define register
