/* What a traced loss and the kernel need. All of the GPU's source is also C, so that tests can run it on a CPU. */

typedef unsigned int u32;
typedef unsigned long long u64;

#ifdef __CUDACC__
#define DEVICE static __device__ __forceinline__
#define CALLED static __device__ __noinline__
#define KERNEL extern "C" __global__ __launch_bounds__(THREADS)
#endif

#if SINGLE
typedef float real;
#define MATH(name) name##f
#else
typedef double real;
#define MATH(name) name
#endif

/* The driver reserves a thread's frame for every thread that the GPU can hold. So long arrays are in scratch memory
   instead, where those of a block are interleaved, and each entry has room for 8 bytes. They follow a `cursor`. */
#if IN_SCRATCH
#define ARRAY(type, name, len) type *name = (type *)cursor + threadIdx.x; cursor += (u64)(len) * THREADS
#define AT(array, index) (array)[(index) * THREADS]
#else
#define ARRAY(type, name, len) type name[len]
#define AT(array, index) (array)[index]
#endif

/* The arrays of the loss, which come last. The tape is always in scratch memory, and the launch says how long it is. */
#define SCOPE(integers) \
    ARRAY(real, x, INPUTS); \
    ARRAY(real, out, RESULTS); \
    ARRAY(real, mem, REALS); \
    ARRAY(i64, words, WORDS); \
    Scope scope = {x, out, mem, words, (Taped *)cursor + threadIdx.x, integers, K, 0, (i64)P[LAP_LIMIT], (i64)P[TAPE_LEN]}
#define BLOCK_START (blockIdx.x * (SCRATCH + P[TAPE_LEN]) * THREADS)

/* Unrolling keeps short arrays in registers, and takes NVRTC long for others. */
#if IN_SCRATCH || INPUTS > 8 || RESULTS > 24
#define EACH(i, n) _Pragma("unroll 1") for (int i = 0; i < (n); i++)
#else
#define EACH(i, n) for (int i = 0; i < (n); i++)
#endif

__constant__ real literals[LITERALS];

#define FROM_BITS(bits) __longlong_as_double((long long)(bits))
#define INF ((real)FROM_BITS(0x7FF0000000000000ull))
#define NOT_A_NUMBER ((real)FROM_BITS(0x7FF8000000000000ull))
#define EPSILON 2.220446049250313e-16

/* Philox4x32-10. */
DEVICE void philox(u64 key, u64 first, u64 second, u64 *low, u64 *high) {
    u32 k0 = (u32)key, k1 = (u32)(key >> 32);
    u32 c0 = (u32)first, c1 = (u32)(first >> 32), c2 = (u32)second, c3 = (u32)(second >> 32);
    for (int round = 0; round < 10; round++) {
        u64 p0 = (u64)c0 * 0xD2511F53u, p1 = (u64)c2 * 0xCD9E8D57u;
        c0 = (u32)(p1 >> 32) ^ c1 ^ k0, c1 = (u32)p1, c2 = (u32)(p0 >> 32) ^ c3 ^ k1, c3 = (u32)p0;
        k0 += 0x9E3779B9u, k1 += 0xBB67AE85u;
    }
    *low = c0 | (u64)c1 << 32, *high = c2 | (u64)c3 << 32;
}

DEVICE void uniforms(u64 key, u64 first, u64 second, double *u, double *v) {
    u64 low, high;
    philox(key, first, second, &low, &high);
    *u = FROM_BITS(low >> 12 | 0x3FF0000000000000ull) - (1 - EPSILON / 2);
    *v = FROM_BITS(high >> 12 | 0x3FF0000000000000ull) - (1 - EPSILON / 2);
}

DEVICE void box_muller(double *u, double *v) {
    double radius = sqrt(-2 * log(*u)), sine, cosine;
    sincospi(2 * *v, &sine, &cosine);
    *u = radius * cosine, *v = radius * sine;
}

DEVICE real draw_uniform(u64 stream, u64 count) {
    double u, v;
    uniforms(stream, count, 0, &u, &v);
    return (real)(SINGLE ? fmin(u, 1 - 1.0 / (1 << 24)) : u);
}

DEVICE real draw_normal(u64 stream, u64 count) {
    double u, v;
    uniforms(stream, count, 0, &u, &v);
    box_muller(&u, &v);
    return (real)u;
}
