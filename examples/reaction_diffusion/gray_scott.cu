// The Gray-Scott model on a periodic grid of unit spacing. A state is the field u, then v.
// clang-format off
using Real = %(T)s;
constexpr int TILE_X = %(TILE_X)d, TILE_Y = %(TILE_Y)d;
// clang-format on
using Tile = Real[TILE_Y + 2][TILE_X + 2]; // a block's cells, and a halo one cell wide

struct Rates {
    Real diffusion_u, diffusion_v, feed, kill;
};

// A division is slow, and only the tiles at the edges need one.
__device__ int wrap(int i, int n) { return i >= 0 && i < n ? i : (i + n) % n; }

// The whole block fills the tile, since it has more cells than the block has threads.
__device__ void load(Tile tile, const Real *field, int width, int height) {
    for (int row = threadIdx.y; row < TILE_Y + 2; row += TILE_Y) {
        int y = wrap(int(blockIdx.y) * TILE_Y + row - 1, height);
        for (int column = threadIdx.x; column < TILE_X + 2; column += TILE_X) {
            int x = wrap(int(blockIdx.x) * TILE_X + column - 1, width);
            tile[row][column] = field[y * width + x];
        }
    }
}

__device__ Real laplacian(const Tile tile, int row, int column) {
    return tile[row - 1][column] + tile[row + 1][column] + tile[row][column - 1] +
           tile[row][column + 1] - 4 * tile[row][column];
}

// out = keep * base + (1 - keep) * (state + dt * slope(state)): either stage of Heun's method.
// `out` may be `base`, but not `state`, whose halos other blocks read.
__global__ void stage(Real *out, const Real *base, Real keep, const Real *state, Real dt,
                      Rates rates, int width, int height) {
    __shared__ Tile u, v;
    int cells = width * height;
    load(u, state, width, height);
    load(v, state + cells, width, height);
    __syncthreads();

    int x = blockIdx.x * TILE_X + threadIdx.x, y = blockIdx.y * TILE_Y + threadIdx.y;
    if (x >= width || y >= height) return; // only now: these threads helped to load

    int row = threadIdx.y + 1, column = threadIdx.x + 1;
    Real a = u[row][column], b = v[row][column], reaction = a * b * b;
    Real du = rates.diffusion_u * laplacian(u, row, column) - reaction + rates.feed * (1 - a);
    Real dv =
        rates.diffusion_v * laplacian(v, row, column) + reaction - (rates.feed + rates.kill) * b;

    int i = y * width + x, j = cells + i;
    out[i] = keep * base[i] + (1 - keep) * (a + dt * du);
    out[j] = keep * base[j] + (1 - keep) * (b + dt * dv);
}
