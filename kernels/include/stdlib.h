// Stands in for the host's header. The functions that a kernel can use are built into NVRTC.
#pragma once

#define RAND_MAX 2147483647
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
