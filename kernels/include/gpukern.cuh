// The prelude: what every source sees unless it is compiled with prelude=False.
// Every compile pays for each line of it.
#pragma once

// By relative path, since an include folder of the user's may have files with these names.
#include "float.h"
#include "limits.h"
#include "math.h"
#include "stdint.h"

#include <gpukern/complex.cuh>
#include <gpukern/indexing.cuh>
#include <gpukern/reduce.cuh>

// So that norm(x) serves real and complex T alike. Sources often have a `real` of their own; the
// compiler front end then defines GK_HIDE_real.
#ifndef GK_HIDE_real
using gk::real;
#endif
#ifndef GK_HIDE_imag
using gk::imag;
#endif
#ifndef GK_HIDE_conj
using gk::conj;
#endif
#ifndef GK_HIDE_norm
using gk::norm;
#endif
