import nki
import nki.isa as nisa
import nki.language as nl

# The tensor engine's array is 128 by 128.
TILE = 128


# Each name is looked up among the harness's arguments, the parameters and the workload's keys.
@nki.jit
def matmul(left_t, right, TILES_M, TILE_N):
    """left_t.T @ right. TILES_M tiles of the left stay in SBUF while the right streams past them."""
    K, M = left_t.shape
    N = right.shape[1]
    rows = TILES_M * TILE
    product = nl.ndarray((M, N), dtype=right.dtype, buffer=nl.shared_hbm)

    for m in range(M // rows):
        left_block = nl.ndarray((TILE, K // TILE, rows), dtype=left_t.dtype, buffer=nl.sbuf)
        for k in range(K // TILE):
            nisa.dma_copy(dst=left_block[:, k, :], src=left_t[k * TILE : (k + 1) * TILE, m * rows : (m + 1) * rows])

        for n in range(N // TILE_N):
            first = n * TILE_N
            right_block = nl.ndarray((TILE, K // TILE, TILE_N), dtype=right.dtype, buffer=nl.sbuf)
            for k in range(K // TILE):
                nisa.dma_copy(dst=right_block[:, k, :], src=right[k * TILE : (k + 1) * TILE, first : first + TILE_N])

            for tile in range(TILES_M):
                sums = nl.ndarray((TILE, TILE_N), dtype=nl.float32, buffer=nl.psum)
                for k in range(K // TILE):
                    stationary = left_block[:, k, tile * TILE : (tile + 1) * TILE]
                    nisa.nc_matmul(dst=sums, stationary=stationary, moving=right_block[:, k, :], accumulate=k > 0)
                # A DMA cannot read PSUM.
                rounded = nl.ndarray((TILE, TILE_N), dtype=product.dtype, buffer=nl.sbuf)
                nisa.tensor_copy(dst=rounded, src=sums)
                top = m * rows + tile * TILE
                nisa.dma_copy(dst=product[top : top + TILE, first : first + TILE_N], src=rounded)
    return product
