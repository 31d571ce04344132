/* What the C of a program calls. The block operations add their terms in the order of `passes::expand`. */

typedef long long i64;
typedef union { real as_real; i64 as_int; } Taped;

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
typedef struct {
    real *mem;
    const int *T;
    const double *K;
} Scope;

CALLED void clear(const Scope *scope, int n, int out) {
    real *mem = scope->mem;
    for (int i = 0; i < n; i++) mem[out + i] = 0;
}

CALLED void copy(const Scope *scope, int n, int out, int from) {
    real *mem = scope->mem;
    for (int i = 0; i < n; i++) mem[out + i] = mem[from + i];
}

CALLED void gather(const Scope *scope, int n, int constants, int out, int source, int codes) {
    const Scope s = *scope;
    for (int i = 0; i < n; i++) {
        int code = s.T[codes + i];
        s.mem[out + i] = code >= 0 ? s.mem[source + code] : constants ? (real)s.K[-1 - code] : 0;
    }
}

CALLED void product(const Scope *scope, int rows, int inner, int columns, int a_row, int a_step, int b_row, int b_step,
                    int sign, int out_at, int c_at, int a_at, int b_at) {
    real *mem = scope->mem, *out = mem + out_at;
    const real *a = mem + a_at, *b = mem + b_at, *c = mem + c_at;
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < columns; j++) {
            real sum = c[i * columns + j];
            for (int k = 0; k < inner; k++) sum += (real)sign * a[i * a_row + k * a_step] * b[k * b_row + j * b_step];
            out[i * columns + j] = sum;
        }
    }
}

/* The lower Cholesky factor, with reciprocals on the diagonal. */
CALLED void factorize(const Scope *scope, int n, int out, int matrix) {
    real *l = scope->mem + out;
    copy(scope, n * n, out, matrix);
    for (int j = 0; j < n; j++) {
        for (int i = j; i < n; i++) {
            real sum = l[i * n + j];
            for (int k = 0; k < j; k++) sum -= l[i * n + k] * l[j * n + k];
            l[i * n + j] = i == j ? 1 / MATH(sqrt)(sum) : sum * l[j * n + j];
        }
    }
}

CALLED void solve(const Scope *scope, int n, int out, int b_at, int l_at) {
    real *x = scope->mem + out;
    const real *l = scope->mem + l_at, *b = scope->mem + b_at;
    for (int i = 0; i < n; i++) {
        real sum = b[i];
        for (int k = 0; k < i; k++) sum -= l[i * n + k] * x[k];
        x[i] = sum * l[i * n + i];
    }
    for (int i = n - 1; i >= 0; i--) {
        x[i] *= l[i * n + i];
        for (int k = 0; k < i; k++) x[k] -= l[i * n + k] * x[i];
    }
}
