/* The block operations of a traced loss. They add their terms in the order of the CPU's kernels. */

/* Arrays are passed as places in `mem`. Hundreds of calls with pointers take NVRTC twice as long. */
typedef struct {
    real *mem;
    const real *x;
    int direction;
    const int *T;
    const double *K;
} Scope;

DEVICE real fetch(int code, const real *x, int direction, const double *K, const real *mem) {
    int place = code >> 2;
    switch (code & 3) {
    case 0: return (real)K[place];
    case 1: return x[place];
    case 2: return (real)(place == direction + 1);
    default: return mem[place];
    }
}

CALLED void gather(const Scope *scope, int n, int out, int codes) {
    const Scope s = *scope;
    for (int i = 0; i < n; i++) s.mem[out + i] = fetch(s.T[codes + i], s.x, s.direction, s.K, s.mem);
}

CALLED void copy(const Scope *scope, int n, int out, int from) {
    real *mem = scope->mem;
    for (int i = 0; i < n; i++) mem[out + i] = mem[from + i];
}

DEVICE void blend(const Scope *scope, int n, int out, int on, int no, int yes) {
    copy(scope, n, out, on ? yes : no);
}

CALLED void product(const Scope *scope, int rows, int inner, int columns, int a_row, int a_step, int b_row, int b_step,
                    int out_at, int a_at, int b_at, int c_at) {
    real *mem = scope->mem, *out = mem + out_at;
    const real *a = mem + a_at, *b = mem + b_at, *c = mem + c_at;
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < columns; j++) {
            real sum = c[i * columns + j];
            for (int k = 0; k < inner; k++) sum += a[i * a_row + k * a_step] * b[k * b_row + j * b_step];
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

CALLED void substitute(const Scope *scope, int n, int out, int l_at, int b_at) {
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
