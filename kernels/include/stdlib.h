// Stands in for the host's header. What a kernel can use of it is built into NVRTC.
