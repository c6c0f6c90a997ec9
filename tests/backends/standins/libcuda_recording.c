/* The stand-in driver, but it writes down each launch and each fill, and plays no kernel.
 * STANDIN_PARAMETER_BYTES lists the sizes of the kernel's parameters, which only a real driver reads in a cubin. */
#define cuLaunchKernel playing_launch
#define cuMemAlloc counting_allocation
#include "libcuda.c"
#undef cuLaunchKernel
#undef cuMemAlloc
#include <stdint.h>

typedef struct { int id, padding; unsigned value[16]; } Attribute;
typedef struct { unsigned grid[3], block[3], shared_bytes; void *stream; Attribute *attributes; unsigned count; } Config;
enum { CLUSTER_DIMENSION = 4 };

int cuCtxGetCurrent(void **context) { *context = &fault; return OK; }
int cuFuncSetAttribute(void *function, int attribute, int value) { return OK; }
int cuMemAlloc(void **pointer, size_t size) { return posix_memalign(pointer, 256, size) ? OUT_OF_MEMORY : OK; }
int cuPointerGetAttribute(uint64_t *address, int attribute, uint64_t pointer) { *address = pointer; return OK; }

int cuMemsetD32Async(unsigned *to, unsigned value, size_t count, void *stream) {
    fprintf(stderr, "set %zu words to %x\n", count, value);
    return OK;
}

/* The map is all that it was made from. The bit that an old driver gets wrong is set. */
int cuTensorMapEncodeTiled(uint64_t *map, int type, unsigned rank, uint64_t address, uint64_t *shape, uint64_t *strides,
                           unsigned *block, unsigned *steps, int interleave, int swizzle, int promotion, int fill) {
    memset(map, 0, 128);
    map[0] = address;
    map[1] = 1 << 21 | type << 16 | rank << 12 | interleave << 10 | swizzle << 6 | promotion << 2 | fill;
    for (unsigned axis = 0; axis < rank; axis++) {
        map[2 + 2 * axis] = shape[axis] << 32 | block[axis] << 8 | steps[axis];
        map[3 + 2 * axis] = axis ? strides[axis - 1] : 0;
    }
    return OK;
}

int cuLaunchKernelEx(const Config *config, void *function, unsigned char **parameters, void **extra) {
    if (function == &hold) return OK;
    fprintf(stderr, "launch");
    for (int axis = 0; axis < 3; axis++) fprintf(stderr, " %ux%u", config->grid[axis], config->block[axis]);
    fprintf(stderr, " shared=%u", config->shared_bytes);
    for (const Attribute *each = config->attributes; each < config->attributes + config->count; each++)
        for (int i = 0; i < (each->id == CLUSTER_DIMENSION ? 3 : 1); i++) fprintf(stderr, " %d:%u", each->id, each->value[i]);
    for (char *sizes = getenv("STANDIN_PARAMETER_BYTES"); sizes && *sizes; parameters++) {
        fprintf(stderr, " ");
        for (long i = 0, size = strtol(sizes, &sizes, 10); i < size; i++) fprintf(stderr, "%02x", (*parameters)[i]);
    }
    fprintf(stderr, "\n");
    return OK;
}

int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, unsigned char **parameters,
                   void **extra) {
    const Config config = {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes};
    return cuLaunchKernelEx(&config, function, parameters, extra);
}
