/* A stand-in for the NVIDIA driver, under NVIDIA's real Python bindings. It runs no GPU code.
 * It plays the contract's kernel, twice(out, given, count), and the grid's height says how it goes wrong. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { OK, INVALID_VALUE, OUT_OF_MEMORY, INVALID_IMAGE = 200, NOT_FOUND = 500, ILLEGAL_ADDRESS = 700 };
enum { OVERRUNS = 2, WRONG = 4, FAULTS = 7, HANGS = 8 };
/* Two arrays and the buffer that flushes L2: any more is a leak. */
enum { MAX_BUFFERS = 3 };

/* As on a GPU, a fault stays for the life of the process. */
static int fault, buffers;
static struct { char *bytes; size_t size; } module;
/* The module and the function that hold the stream, which are PTX. */
static int hold;

int cuInit(unsigned flags) { return OK; }
int cuDriverGetVersion(int *version) { *version = 13000; return OK; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return OK; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &fault; return OK; }
int cuCtxSetCurrent(void *context) { return context == &fault ? OK : INVALID_VALUE; }
int cuDeviceGetName(char *name, int size, int device) { snprintf(name, size, "Stand-in"); return OK; }
int cuStreamSynchronize(void *stream) { return fault; }
int cuEventSynchronize(void *event) { return fault; }
int cuEventCreate(double **event, unsigned flags) { *event = calloc(1, sizeof(double)); return OK; }
int cuEventElapsedTime(float *ms, double *start, double *end) { *ms = *end - *start; return fault; }
int cuMemcpyHtoD(void *to, void *from, size_t size) { memcpy(to, from, size); return fault; }
int cuMemcpyDtoH(void *to, void *from, size_t size) { memcpy(to, from, size); return fault; }
int cuMemsetD8(void *to, unsigned char value, size_t size) { memset(to, value, size); return fault; }
int cuFuncGetAttribute(int *most_threads, int attribute, void *function) { *most_threads = 512; return fault; }
int cuMemFree(void *pointer) { free(pointer); buffers--; return fault; }
int cuModuleUnload(void *handle) { free(module.bytes); return fault; }

int cuGetErrorString(int status, const char **text) {
    *text = status == ILLEGAL_ADDRESS ? "an illegal memory access was encountered" : "refused";
    return OK;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    enum { L2_CACHE_SIZE = 38, CAPABILITY_MAJOR = 75 };
    *value = attribute == L2_CACHE_SIZE ? 4096 : attribute == CAPABILITY_MAJOR ? 8 : 0;
    return OK;
}

int cuEventRecord(double *event, void *stream) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *event = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
    return fault;
}

int cuMemAlloc(void **pointer, size_t size) {
    *pointer = malloc(size);
    return ++buffers > MAX_BUFFERS ? OUT_OF_MEMORY : fault;
}

int cuMemsetD8Async(void *to, unsigned char value, size_t size, void *stream) {
    memset(to, value, size);
    fprintf(stderr, "set %zu bytes\n", size);
    return fault;
}

int cuModuleLoadData(void **handle, const Elf64_Ehdr *image) {
    *handle = &hold;
    if (strstr((const char *)image, ".entry")) return fault;
    if (memcmp(image->e_ident, ELFMAG, SELFMAG) || image->e_machine != EM_CUDA) return INVALID_IMAGE;
    module.size = image->e_shoff;
    module.bytes = memcpy(malloc(module.size), image, module.size);
    *handle = &module;
    return fault;
}

int cuModuleGetFunction(void **function, void *handle, const char *name) {
    char section[256];
    snprintf(section, sizeof section, ".text.%s", name);
    *function = handle;
    return handle == &hold || memmem(module.bytes, module.size, section, strlen(section) + 1) ? fault : NOT_FOUND;
}

int cuFuncGetParamInfo(void *function, size_t index, size_t *offset, size_t *size) {
    *offset = 8 * index;
    *size = index < 2 ? 8 : 4;
    return index < 3 ? OK : INVALID_VALUE;
}

int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, void **parameters,
                   void **extra) {
    if (function == &hold) return fault;
    float *out = *(float **)parameters[0], *given = *(float **)parameters[1];
    const int count = *(int *)parameters[2], earlier = fault;
    if (grid_x * block_x < count || grid_z != 1 || block_y != 1 || block_z != 1) return INVALID_VALUE;
    while (grid_y == HANGS) pause();
    if (grid_y == FAULTS) fault = ILLEGAL_ADDRESS;
    for (int i = 0; i < count; i++) out[i] = given[i] * (grid_y == WRONG ? 3 : 2);
    if (grid_y == OVERRUNS) out[count] = 0;
    return earlier;
}

int cuGetProcAddress_v2(const char *name, void **address, int version, unsigned long flags, int *found) {
    *address = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    if (found) *found = !*address;
    return OK;
}

/* The bindings for CUDA 12 look it up through itself, under this name. */
int cuGetProcAddress(const char *, void **, int, unsigned long, int *) __attribute__((alias("cuGetProcAddress_v2")));
