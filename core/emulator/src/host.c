/* Runs a whole kernel on the CPU. Each thread of a block is a coroutine, which yields at __syncthreads.
   Standard input holds the counts and then the buffers; standard output gets the result. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define DEVICE static
#define CALLED static
#define KERNEL static
#define __shared__ static

static struct { unsigned x; } threadIdx, blockIdx, gridDim;
static ucontext_t scheduler, threads[1024];

static void __syncthreads(void) { swapcontext(&threads[threadIdx.x], &scheduler); }
static void __threadfence(void) {}
static double __ldcg(const double *address) { return *address; }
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

static unsigned atomicInc(unsigned *counter, unsigned last) {
    unsigned old = *counter;
    *counter = old >= last ? 0 : old + 1;
    return old;
}

#include "kernel.cu"

enum { STACK = 1 << 20 };
static void *parameters, *table, *constants;
static double *partial, result[ROWS * GROUPS];
static unsigned ticket, finished;

static void *input(size_t bytes) {
    void *buffer = malloc(bytes);
    if (!buffer || fread(buffer, 1, bytes, stdin) != bytes) exit(1);
    return buffer;
}

static void run_thread(void) {
    estimate(parameters, table, constants, partial, result, &ticket);
    finished++;
}

int main(void) {
    const u64 *counts = input(4 * sizeof(u64));
    gridDim.x = counts[0];
    parameters = input(counts[1]), table = input(counts[2]), constants = input(counts[3]);
    partial = malloc(gridDim.x * sizeof result);
    char *stacks = malloc((size_t)THREADS * STACK);
    /* Blocks may finish in any order, so they run backwards here. */
    for (blockIdx.x = gridDim.x; blockIdx.x-- > 0;) {
        for (int i = 0; i < THREADS; i++) {
            getcontext(&threads[i]);
            threads[i].uc_stack = (stack_t){.ss_sp = stacks + (size_t)i * STACK, .ss_size = STACK};
            threads[i].uc_link = &scheduler;
            makecontext(&threads[i], run_thread, 0);
        }
        for (finished = 0; finished == 0;) {
            for (threadIdx.x = 0; threadIdx.x < THREADS; threadIdx.x++) swapcontext(&scheduler, &threads[threadIdx.x]);
        }
        /* On a GPU, a barrier that only some threads reach would hang. */
        if (finished != THREADS) return 2;
    }
    return ticket != 0 || fwrite(result, sizeof result, 1, stdout) != 1;
}
