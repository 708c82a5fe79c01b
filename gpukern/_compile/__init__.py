"""From CUDA C to kernels that are loaded on a device."""
