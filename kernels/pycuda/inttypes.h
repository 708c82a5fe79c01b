// Stands in for the host's header, which NVRTC cannot read.
#pragma once

#include <stdint.h>
