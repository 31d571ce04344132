/* What the C of a program calls. The block operations add their terms in the order of `passes::expand`.

   It needs `real`, `u64`, `DEVICE`, `CALLED`, `INF`, `NOT_A_NUMBER`, the C library's mathematics as `MATH(name)`,
   `draw_uniform`, `draw_normal`, the array `literals`, `EACH(i, n)` for a loop, and `AT(array, index)` for an entry of
   one of a sample's own arrays. The entries of its tape lie `THREADS` apart. */

typedef long long i64;
typedef union { real as_real; i64 as_int; } Taped;

/* Why a sample ended. */
enum { FINISHED, FAILED, TAPE_TOO_SHORT };

/* All that a sample reaches. `T` and `K` are the integers and the reals of the program's data. */
typedef struct {
    real *x, *out, *mem;
    i64 *words;
    Taped *tape;
    const int *T;
    const double *K;
    u64 stream;
    i64 lap_limit, tape_len, taped;
    int direction;
    double *record;
    i64 record_len, recorded;
    /* In a callee: whether none of its inputs depends on the loss's, and which call lends its conditions a place. */
    int is_constant, caller;
} Scope;

/* These are copied, or each store would make the compiler read them again. */
#define ENTER \
    real *const x = s->x, *const mem = s->mem; \
    i64 *const words = s->words, taped = s->taped; \
    Taped *const tape = s->tape; \
    const int *const T = s->T; \
    const double *const K = s->K
/* NVRTC would follow the tape's position from loop to loop, in a time that grows exponentially with their number. */
#ifdef __CUDACC__
#define OPAQUE(integer) asm volatile("" : "+l"(integer))
#else
#define OPAQUE(integer)
#endif
#define CALL(piece) { int status = piece(s); if (status) return status; }

/* A callee's inputs, outputs and memory are at these places in the caller's, and its data are so far from the caller's. */
#define INNER_SCOPE(source, target, first_real, first_word, to_integers, to_reals) \
    Scope inner = *s; \
    inner.x = &AT(mem, source), inner.out = &AT(mem, target); \
    inner.mem = &AT(mem, first_real), inner.words = &AT(words, first_word); \
    inner.T = T + to_integers, inner.K = K + to_reals; \
    inner.taped = taped, inner.direction = 0
#define CALL_IN_INNER_SCOPE(callee) { int status = callee(&inner); s->recorded = inner.recorded; if (status) return status; }

/* One copy of each long operation, for a program that has many. */
#define SHARED_1(name) CALLED real shared_##name(real a) { return MATH(name)(a); }
#define SHARED_2(name) CALLED real shared_##name(real a, real b) { return MATH(name)(a, b); }
SHARED_1(sqrt) SHARED_1(exp) SHARED_1(log) SHARED_1(sin) SHARED_1(cos) SHARED_1(tan) SHARED_1(asin) SHARED_1(acos)
SHARED_1(tanh) SHARED_2(atan2) SHARED_2(pow) SHARED_2(fmod)
CALLED real shared_div(real a, real b) { return a / b; }
CALLED real shared_uniform(u64 stream, u64 count) { return draw_uniform(stream, count); }
CALLED real shared_normal(u64 stream, u64 count) { return draw_normal(stream, count); }

/* Conditions are counted even where they have no room, so that the host knows how much they need. */
#define RECORD_ENTRY 3
CALLED void record(Scope *s, int tag, real left, real right) {
    if (s->recorded++ >= s->record_len) return;
    double *entry = s->record + RECORD_ENTRY * (s->recorded - 1);
    entry[0] = (tag & ~s->is_constant) + s->caller * 4294967296.0, entry[1] = left, entry[2] = right;
}

DEVICE real guarded_mul(real a, real b) { return a == 0 || b == 0 ? 0 : a * b; }
DEVICE i64 int_add(i64 a, i64 b) { return (i64)((u64)a + (u64)b); }
DEVICE i64 int_sub(i64 a, i64 b) { return (i64)((u64)a - (u64)b); }
DEVICE i64 int_mul(i64 a, i64 b) { return (i64)((u64)a * (u64)b); }
DEVICE i64 int_min(i64 a, i64 b) { return a < b ? a : b; }

DEVICE i64 int_div(i64 a, i64 b) {
    if (b == 0 || b == -1) return int_mul(a, b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

DEVICE i64 int_mod(i64 a, i64 b) { return b == 0 ? 0 : int_sub(a, int_mul(int_div(a, b), b)); }

DEVICE i64 to_int(real x) {
    const i64 largest = (i64)(~0ull >> 1);
    return x != x ? 0 : x >= (real)largest ? largest : x <= -(real)largest ? -largest - 1 : (i64)x;
}

/* Arrays are passed as places in `mem`. Hundreds of calls with pointers take NVRTC twice as long. */
#define M(index) AT(mem, index)

CALLED void clear(const Scope *s, int n, int out) {
    ENTER;
    for (int i = 0; i < n; i++) M(out + i) = 0;
}

CALLED void copy(const Scope *s, int n, int out, int from) {
    ENTER;
    for (int i = 0; i < n; i++) M(out + i) = M(from + i);
}

CALLED void gather(const Scope *s, int n, int constants, int out, int source, int codes) {
    ENTER;
    for (int i = 0; i < n; i++) {
        int code = T[codes + i];
        M(out + i) = code >= 0 ? M(source + code) : constants ? (real)K[-1 - code] : 0;
    }
}

CALLED void product(const Scope *s, int rows, int inner, int columns, int a_row, int a_step, int b_row, int b_step,
                    int sign, int out, int c, int a, int b) {
    ENTER;
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < columns; j++) {
            real sum = M(c + i * columns + j);
            for (int k = 0; k < inner; k++) sum += (real)sign * M(a + i * a_row + k * a_step) * M(b + k * b_row + j * b_step);
            M(out + i * columns + j) = sum;
        }
    }
}

/* The lower Cholesky factor, with reciprocals on the diagonal. */
CALLED void factorize(const Scope *s, int n, int l, int matrix) {
    ENTER;
    copy(s, n * n, l, matrix);
    for (int j = 0; j < n; j++) {
        for (int i = j; i < n; i++) {
            real sum = M(l + i * n + j);
            for (int k = 0; k < j; k++) sum -= M(l + i * n + k) * M(l + j * n + k);
            M(l + i * n + j) = i == j ? 1 / MATH(sqrt)(sum) : sum * M(l + j * n + j);
        }
    }
}

CALLED void solve(const Scope *s, int n, int out, int b, int l) {
    ENTER;
    for (int i = 0; i < n; i++) {
        real sum = M(b + i);
        for (int k = 0; k < i; k++) sum -= M(l + i * n + k) * M(out + k);
        M(out + i) = sum * M(l + i * n + i);
    }
    for (int i = n - 1; i >= 0; i--) {
        M(out + i) *= M(l + i * n + i);
        for (int k = 0; k < i; k++) M(out + k) -= M(l + i * n + k) * M(out + i);
    }
}
