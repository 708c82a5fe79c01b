// Runs the PTX in FORMS once for each case. That text reads its operands at offsets from
// `operands`, writes at offsets from `results`, and has 16 bytes of its own in each address space.
__global__ void run_forms(const unsigned long long *operands, unsigned long long *results,
                          uint4 *global_cells) {
    __shared__ uint4 shared_cells[128];
    uint4 local_cell;
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    asm volatile("{\n"
                 ".reg .b64 operands, results, in_global, in_shared, in_local;\n"
                 ".reg .b64 to_global, to_shared, to_local;\n"
                 "cvta.to.global.u64 operands, %0;\n"
                 "cvta.to.global.u64 results, %1;\n"
                 "mov.b64 to_global, %2;\n"
                 "mov.b64 to_shared, %3;\n"
                 "mov.b64 to_local, %4;\n"
                 "cvta.to.global.u64 in_global, to_global;\n"
                 "cvta.to.shared.u64 in_shared, to_shared;\n"
                 "cvta.to.local.u64 in_local, to_local;\n" FORMS "}"
                 :
                 : "l"(operands + i), "l"(results + i), "l"(global_cells + i),
                   "l"(shared_cells + threadIdx.x), "l"(&local_cell)
                 : "memory");
}
