/* The lane loops for x86-64 processors with AVX2 and FMA. */
#ifdef __x86_64__

#include <string.h> /* before the pragmas, which are not meant for the C library's declarations */

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,bmi,bmi2"))), apply_to = function)
#else
#pragma GCC target("avx2,fma,bmi,bmi2")
#pragma GCC optimize("tree-vectorize", "no-trapping-math", "fp-contract=off")
#endif

#define LOOPS cpu_avx2_loops
#define LOOPS_NAME "AVX2"
#include "cpu/lanes_template.h"

#ifdef __clang__
#pragma clang attribute pop
#endif

#endif
