// Stands in for the host's header. The functions that a kernel can use are built into NVRTC.
#pragma once

// nvcc reads the header before the source, so there too the source's own values win.
#ifndef RAND_MAX
#define RAND_MAX 2147483647
#endif
#ifndef EXIT_SUCCESS
#define EXIT_SUCCESS 0
#endif
#ifndef EXIT_FAILURE
#define EXIT_FAILURE 1
#endif
