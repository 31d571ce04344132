/* Runs a whole kernel on the CPU. Each thread of a block is a coroutine, which yields at __syncthreads.
   The mock of the driver calls `launch`. */

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define DEVICE static
#define CALLED static
#define KERNEL
#define __constant__
#define __shared__ static

static struct { unsigned x; } threadIdx, blockIdx, gridDim;
static ucontext_t scheduler, threads[1024];

static void __syncthreads(void) { swapcontext(&threads[threadIdx.x], &scheduler); }
static void sincospi(double x, double *sine, double *cosine) { *sine = sin(M_PI * x), *cosine = cos(M_PI * x); }

static double __longlong_as_double(long long bits) {
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static unsigned __brev(unsigned word) {
    unsigned reversed = 0;
    for (int bit = 0; bit < 32; bit++) reversed |= (word >> bit & 1) << (31 - bit);
    return reversed;
}

#include "kernel.cu"

const size_t literals_bytes = sizeof literals;

enum { STACK = 1 << 20 };
static void **buffers;
static void (*function)(void *, void *, void *, void *, void *);
static unsigned finished;

static void run_thread(void) {
    function(buffers[0], buffers[1], buffers[2], buffers[3], buffers[4]);
    finished++;
}

/* Returns 1 if the kernel is at fault. */
int launch(void *entry, unsigned blocks, unsigned block_size, void **arguments) {
    if (block_size != THREADS) return 1;
    function = entry, gridDim.x = blocks, buffers = arguments, finished = THREADS;
    char *stacks = malloc((size_t)THREADS * STACK);
    /* Blocks may finish in any order, so they run backwards here. On a GPU, a barrier that only some threads reach
       would hang. */
    for (blockIdx.x = gridDim.x; finished == THREADS && blockIdx.x-- > 0;) {
        for (int i = 0; i < THREADS; i++) {
            getcontext(&threads[i]);
            threads[i].uc_stack = (stack_t){.ss_sp = stacks + (size_t)i * STACK, .ss_size = STACK};
            threads[i].uc_link = &scheduler;
            makecontext(&threads[i], run_thread, 0);
        }
        for (finished = 0; finished == 0;) {
            for (threadIdx.x = 0; threadIdx.x < THREADS; threadIdx.x++) swapcontext(&scheduler, &threads[threadIdx.x]);
        }
    }
    free(stacks);
    return finished != THREADS;
}
