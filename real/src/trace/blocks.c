/* The block operations of a traced loss. They add their terms in the order of the CPU's kernels. */

DEVICE real fetch(int code, const real *x, int direction, const double *K, const real *mem) {
    int place = code >> 2;
    switch (code & 3) {
    case 0: return (real)K[place];
    case 1: return x[place];
    case 2: return (real)(place == direction + 1);
    default: return mem[place];
    }
}

CALLED void gather(int n, real *out, const int *codes, const real *x, int direction, const double *K, const real *mem) {
    for (int i = 0; i < n; i++) out[i] = fetch(codes[i], x, direction, K, mem);
}

CALLED void copy(int n, real *out, const real *from) {
    for (int i = 0; i < n; i++) out[i] = from[i];
}

DEVICE void blend(int n, real *out, int on, const real *no, const real *yes) {
    copy(n, out, on ? yes : no);
}

CALLED void product(int rows, int inner, int columns, int a_row, int a_step, int b_row, int b_step, real *out,
                    const real *a, const real *b, const real *c) {
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < columns; j++) {
            real sum = c[i * columns + j];
            for (int k = 0; k < inner; k++) sum += a[i * a_row + k * a_step] * b[k * b_row + j * b_step];
            out[i * columns + j] = sum;
        }
    }
}

/* The lower Cholesky factor, with reciprocals on the diagonal. */
CALLED void factorize(int n, real *l, const real *matrix) {
    copy(n * n, l, matrix);
    for (int j = 0; j < n; j++) {
        for (int i = j; i < n; i++) {
            real sum = l[i * n + j];
            for (int k = 0; k < j; k++) sum -= l[i * n + k] * l[j * n + k];
            l[i * n + j] = i == j ? 1 / MATH(sqrt)(sum) : sum * l[j * n + j];
        }
    }
}

CALLED void substitute(int n, real *x, const real *l, const real *b) {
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
