// PyCUDA's header of this name adds only helpers for textures and surfaces, which are unsupported.
#pragma once

#include "pycuda-complex.hpp"
