/* A mock of NVIDIA's driver. An image is the path of a kernel that was compiled for the CPU with host.c.

   It is strict: work needs its GPU's context to be current, a copy must lie within one allocation, fresh memory holds
   rubbish, and a kernel that writes just past an allocation fails. Tests read and set the variables. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* With `-include cuda.h`, the compiler checks the functions against NVIDIA's declarations. */
#ifndef CUDA_VERSION
typedef int CUresult, CUdevice, CUdevice_attribute, CUfunction_attribute, CUlimit;
typedef void *CUcontext, *CUstream, *CUmodule, *CUfunction;
typedef unsigned long long CUdeviceptr;
#endif

long long version = 13000, cards = 2, capability = 90, multiprocessors = 2, has_watchdog = 0, memory = 8ll << 30;
/* What cuInit and cuLaunchKernel give. */
long long init_result = 0, launch_result = 0;
/* A kernel's frame, and how long a launch sleeps for each block. */
long long frame_bytes = 0, block_microseconds = 0;
/* What is held now. */
long long retained = 0, streams = 0, modules = 0, allocated = 0;
/* What has been seen of launches of the function `run`, and of memory. */
long long launches = 0, most_blocks = 0, most_allocated = 0, launched_on = -1;

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_DEVICE = 100, INVALID_IMAGE = 200, INVALID_CONTEXT = 201 };
enum { NOT_FOUND = 500, ILLEGAL_ADDRESS = 700, LAUNCH_TIMEOUT = 702, GUARD = 4096, RUBBISH = 0xA5 };

/* The context of GPU `i` is the number `i + 1`. */
static __thread size_t contexts[16], depth;
#define NEED_CONTEXT if (depth == 0 || contexts[depth - 1] > (size_t)cards) return INVALID_CONTEXT
#define COUNT(variable, change) __atomic_add_fetch(&variable, change, __ATOMIC_RELAXED)

/* A test acts as another user of the GPU through these. */
long long make_current(long long context) { return contexts[depth++] = context; }
long long current(long long below) { return depth > (size_t)below ? contexts[depth - 1 - below] : 0; }

CUresult cuGetErrorName(CUresult code, const char **name) {
    *name = code == OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : code == LAUNCH_TIMEOUT ? "CUDA_ERROR_LAUNCH_TIMEOUT" : NULL;
    return *name ? 0 : INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult code, const char **text) {
    *text = code == OUT_OF_MEMORY ? "out of memory" : code == LAUNCH_TIMEOUT ? "the launch timed out" : NULL;
    return *text ? 0 : INVALID_VALUE;
}

CUresult cuDriverGetVersion(int *out) { return *out = version, 0; }
CUresult cuInit(unsigned flags) { return cards == 0 ? NO_DEVICE : init_result; }
CUresult cuDeviceGetCount(int *count) { return *count = cards, 0; }
CUresult cuDeviceGet(CUdevice *device, int index) { return *device = index, index < cards ? 0 : INVALID_VALUE; }
CUresult cuDeviceGetName(char *name, int len, CUdevice device) { return snprintf(name, len, "Mock GPU %d", device), 0; }
CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) { return *bytes = memory, 0; }

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    switch ((int)attribute) {
    case 16: return *value = multiprocessors, 0;
    case 17: return *value = has_watchdog, 0;
    case 39: return *value = 2048, 0;
    case 75: return *value = capability / 10, 0;
    case 76: return *value = capability % 10, 0;
    default: return INVALID_VALUE;
    }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    return *context = (CUcontext)(size_t)(device + 1), COUNT(retained, 1), 0;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) { return COUNT(retained, -1), 0; }
CUresult cuCtxPushCurrent_v2(CUcontext context) { return depth == 16 ? INVALID_VALUE : (make_current((size_t)context), 0); }
CUresult cuCtxPopCurrent_v2(CUcontext *context) { return depth == 0 ? INVALID_CONTEXT : (*context = (CUcontext)contexts[--depth], 0); }

CUresult cuCtxGetLimit(size_t *value, CUlimit limit) {
    NEED_CONTEXT;
    return *value = 1024, limit == 0 ? 0 : INVALID_VALUE;
}

/* Only a stream that does not block is given, and the default stream is refused. It is its context's number. */
#define NEED_STREAM NEED_CONTEXT; if ((size_t)stream != contexts[depth - 1]) return INVALID_VALUE

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    NEED_CONTEXT;
    return *stream = (CUstream)contexts[depth - 1], COUNT(streams, 1), flags == 1 ? 0 : INVALID_VALUE;
}

CUresult cuStreamDestroy_v2(CUstream stream) { NEED_STREAM; return COUNT(streams, -1), 0; }
CUresult cuStreamSynchronize(CUstream stream) { NEED_STREAM; return 0; }

typedef struct Allocation {
    struct Allocation *next;
    size_t len;
    unsigned char bytes[];
} Allocation;

static Allocation *allocations;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Whether these bytes lie in one allocation, whose guard is whole. */
static int is_sound(CUdeviceptr address, size_t len) {
    int is_sound = 0;
    pthread_mutex_lock(&lock);
    for (Allocation *it = allocations; it; it = it->next) {
        if (address < (size_t)it->bytes || address + len > (size_t)it->bytes + it->len) continue;
        is_sound = it->bytes[it->len] == RUBBISH && memcmp(it->bytes + it->len, it->bytes + it->len + 1, GUARD - 1) == 0;
    }
    pthread_mutex_unlock(&lock);
    return is_sound;
}

CUresult cuMemGetInfo_v2(size_t *free, size_t *total) { NEED_CONTEXT; return *free = memory - allocated, *total = memory, 0; }

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t len) {
    NEED_CONTEXT;
    if (len == 0) return INVALID_VALUE;
    Allocation *it = len > (size_t)(memory - allocated) ? NULL : malloc(sizeof(Allocation) + len + GUARD);
    if (!it) return OUT_OF_MEMORY;
    memset(it->bytes, RUBBISH, len + GUARD);
    pthread_mutex_lock(&lock);
    it->next = allocations, it->len = len, allocations = it, allocated += len;
    if (allocated > most_allocated) most_allocated = allocated;
    pthread_mutex_unlock(&lock);
    return *address = (size_t)it->bytes, 0;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    NEED_CONTEXT;
    pthread_mutex_lock(&lock);
    Allocation **link = &allocations;
    while (*link && (size_t)(*link)->bytes != address) link = &(*link)->next;
    Allocation *it = *link;
    if (it) *link = it->next, allocated -= it->len;
    pthread_mutex_unlock(&lock);
    return it ? (free(it), 0) : INVALID_VALUE;
}

/* The variable of a module that was last asked for, which is no allocation. */
static __thread CUdeviceptr global;
static __thread size_t global_len;

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t len, CUstream stream) {
    NEED_STREAM;
    return is_sound(to, len) || (to == global && len <= global_len) ? (memcpy((void *)to, from, len), 0) : INVALID_VALUE;
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t len, CUstream stream) {
    NEED_STREAM;
    return is_sound(from, len) ? (memcpy(to, (void *)from, len), 0) : INVALID_VALUE;
}

/* It loads a copy, so that each module has variables of its own. */
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    NEED_CONTEXT;
    static long long copies;
    char path[4096], piece[1 << 14];
    snprintf(path, sizeof path, "%s.%lld", (const char *)image, COUNT(copies, 1));
    FILE *from = fopen(image, "rbe"), *to = from ? fopen(path, "wbe") : NULL;
    if (!to) return INVALID_IMAGE;
    for (size_t len; (len = fread(piece, 1, sizeof piece, from)) > 0;) fwrite(piece, 1, len, to);
    fclose(from), fclose(to);
    *module = dlopen(path, RTLD_NOW);
    unlink(path);
    return *module ? (COUNT(modules, 1), 0) : INVALID_IMAGE;
}

CUresult cuModuleUnload(CUmodule module) { NEED_CONTEXT; return COUNT(modules, -1), dlclose(module); }

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    NEED_CONTEXT;
    return *function = dlsym(module, name), *function ? 0 : NOT_FOUND;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *len, CUmodule module, const char *name) {
    NEED_CONTEXT;
    char length_name[256];
    snprintf(length_name, sizeof length_name, "%s_bytes", name);
    const size_t *bytes = dlsym(module, length_name);
    if (!bytes) return NOT_FOUND;
    return *address = global = (size_t)dlsym(module, name), *len = global_len = *bytes, 0;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    NEED_CONTEXT;
    return *value = frame_bytes, attribute == 3 ? 0 : INVALID_VALUE;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads,
                        unsigned threads_y, unsigned threads_z, unsigned shared, CUstream stream, void **arguments,
                        void **extra) {
    NEED_STREAM;
    if (launch_result) return launch_result;
    if (blocks == 0 || blocks_y * blocks_z * threads_y * threads_z != 1 || shared || extra) return INVALID_VALUE;
    Dl_info symbol;
    if (!dladdr(function, &symbol)) return INVALID_VALUE;
    if (strcmp(symbol.dli_sname, "run") == 0) {
        COUNT(launches, 1);
        launched_on = contexts[depth - 1] - 1;
        if (blocks > most_blocks) most_blocks = blocks;
        usleep(blocks * block_microseconds);
    }
    void *module = dlopen(symbol.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    int (*launch)(void *, unsigned, unsigned, void **) = dlsym(module, "launch");
    dlclose(module);
    void *buffers[5];
    for (int i = 0; i < 5; i++) buffers[i] = *(void **)arguments[i];
    if (launch(function, blocks, threads, buffers)) return ILLEGAL_ADDRESS;
    for (int i = 0; i < 5; i++) {
        if (buffers[i] && !is_sound((size_t)buffers[i], 1)) return ILLEGAL_ADDRESS;
    }
    return 0;
}
