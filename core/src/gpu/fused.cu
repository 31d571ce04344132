/* The noise, the loss and the reduction, in one kernel. The samplers and the sums are those of the CPU. */

/* The words of one launch. After these come each output's origin, the point, sigma, the active inputs, the control, the
   factor and, from TOTALS on if that is not 0, the sums of earlier launches. */
enum { FIRST_UNIT, ROUNDS, BLOCKS, TOTALS, TAPE_LEN, KEY, STREAMS, UNITS, MEMBERS, GROUP_BITS, PATTERN, CORRELATED, LAP_LIMIT,
       STEP, ALONG, ACROSS = ALONG + 2, ORIGINS = ACROSS + 2, HEAD = ORIGINS + 2 * OUTPUTS };
enum { RANDOM, LINE, DISC, SOBOL };
#define SHIFT(k) FROM_BITS(P[ORIGINS + 2 * (k)])
#define SCALE(k) FROM_BITS(P[ORIGINS + 2 * (k) + 1])
#define CENTER(j) FROM_BITS(P[HEAD + (j)])
#define SIGMA(j) FROM_BITS(P[HEAD + INPUTS + (j)])
#define ACTIVE(i) (DIMENSIONS == INPUTS ? (i) : (int)P[HEAD + 2 * INPUTS + (i)])
#define SLOPE(k, i) FROM_BITS(P[HEAD + 2 * INPUTS + DIMENSIONS + (k) * DIMENSIONS + (i)])
#define FACTOR(i, k) FROM_BITS(P[HEAD + 2 * INPUTS + (1 + OUTPUTS + (k)) * DIMENSIONS + (i)])

DEVICE u32 scramble(u32 word, u64 first, u64 second) {
    word = (word + (u32)first) * ((u32)(first >> 32) | 1);
    word ^= word * 0x6C50B47Cu;
    word += (u32)second;
    word ^= word * 0xB82F1E52u;
    return word ^ (u32)(second >> 32);
}

CALLED double sobol(const int *directions, u64 key, u64 index, u64 group, int dimension) {
    u64 which = (index >> SOBOL_DEPTH) << 8 | group, first, second;
    u32 i = (u32)index, word = 0;
    if (dimension >= SOBOL_DIMENSIONS) {
        philox(key, which, SHIFT_TAG | (2 * (dimension / SOBOL_DIMENSIONS) + 1), &first, &second);
        i = __brev(scramble(__brev(i << 16), first, second)) >> 16;
    }
    for (int bit = 0; bit < SOBOL_DEPTH; bit++) {
        word ^= (u32)directions[dimension % SOBOL_DIMENSIONS * SOBOL_DEPTH + bit] * (i >> bit & 1);
    }
    philox(key, which, SHIFT_TAG | (2 * dimension), &first, &second);
    word = __brev(scramble(word, first, second));
    if (ROTATES) {
        philox(key, which, ROTATION_TAG | dimension, &first, &second);
        word += (u32)first;
    }
    return (word + 0.5) / 4294967296.0;
}

/* One coordinate of a lattice point. The product is reduced in two steps, so that it cannot overflow. */
DEVICE double lattice(const u64 *P, u64 index, u64 len, int axis, double s, double t) {
    long long along = (long long)P[ALONG + axis], n = (long long)len;
    long long whole = (long long)index;
    if (len >> 24) whole = ((whole >> 16) * along % n * 65536 + (whole & 65535) * along) % n;
    else whole *= along;
    double turns = ((double)whole + s * (double)along + t * (double)(long long)P[ACROSS + axis]) * (1 / (double)len);
    return turns - floor(turns);
}

/* Writes a unit's noise, and returns its weight. `s` and `t` are its replicate's shifts. */
DEVICE double noise(const u64 *P, const int *directions, u64 unit, double s, double t, double *z) {
    u64 index = unit >> P[GROUP_BITS], len = P[UNITS] >> P[GROUP_BITS];
    double u, v, weight = 1;
    if (DIMENSIONS == 1 && P[PATTERN] == LINE) {
        uniforms(P[KEY], unit, NOISE_TAG, &u, &v);
        double position = (index + u + s) / len, below = fmax(position - floor(position), EPSILON);
        AT(z, 0) = u = LINE_SCALE * log(below / (1 - below));
        return exp(-0.5 * u * u) / sqrt(6.283185307179586) * LINE_SCALE / (below * (1 - below));
    }
    if (DIMENSIONS == 2 && P[PATTERN] == DISC) {
        u = fmax(1 - lattice(P, index, len, 1, s, t), EPSILON), v = lattice(P, index, len, 0, s, t);
        weight = DISC_VARIANCE * sqrt(u * sqrt(u));
        box_muller(&u, &v);
        AT(z, 0) = u * sqrt(DISC_VARIANCE), AT(z, 1) = v * sqrt(DISC_VARIANCE);
        return weight;
    }
    EACH(pair, (DIMENSIONS + 1) / 2) {
        if (P[PATTERN] == SOBOL) {
            u = sobol(directions, P[KEY], index, unit - (index << P[GROUP_BITS]), 2 * pair);
            v = sobol(directions, P[KEY], index, unit - (index << P[GROUP_BITS]), 2 * pair + 1);
        } else {
            uniforms(P[KEY], unit, NOISE_TAG | pair, &u, &v);
        }
        family_sample(&u, &v);
        AT(z, 2 * pair) = u, AT(z, 2 * pair + 1) = v;
    }
    return weight;
}

DEVICE double coordinate(const u64 *P, const double *z, double sign, int i) {
    double x = CENTER(ACTIVE(i));
    if (!P[CORRELATED]) return x + sign * SIGMA(ACTIVE(i)) * AT(z, i);
    EACH(k, i + 1) x += sign * FACTOR(i, k) * AT(z, k);
    return x;
}

/* The loss writes its outputs and then these: the gradient of one output, or the slopes of all in some inputs. */
#define DERIVATIVES (RESULTS - OUTPUTS)
#define SUM(row) AT(sums, row)
#define LOWER(row, value) SUM(row) = fmin(SUM(row), value)

/* For each output, the sum of a unit's values, and their difference. */
#define EVEN(k) AT(parts, 2 * (k))
#define ODD(k) AT(parts, 2 * (k) + 1)

/* Adds one sample to its unit's parts and its derivatives to the sums, or returns why it ended. Rows from MINIMA on keep
   a least value instead. */
DEVICE int add_sample(const u64 *P, Scope *scope, double sign, const double *z, double weight, double *parts, double *sums) {
    real *x = scope->x, *out = scope->out;
    if (DIMENSIONS < INPUTS) {
        EACH(j, INPUTS) AT(x, j) = (real)CENTER(j);
    }
    EACH(i, DIMENSIONS) AT(x, ACTIVE(i)) = (real)coordinate(P, z, sign, i);
    SUM(0) += weight;

    /* A pass is one side of one difference, or a part of the derivatives, or the only one. */
#pragma unroll 1
    for (int pass = 0; pass < (DIFFERENCES ? 2 * DIMENSIONS : PASSES); pass++) {
        int j = scope->direction = DIFFERENCES ? ACTIVE(pass / 2) : REVERSE ? pass : DIRECTIONS * pass;
        double side = pass % 2 ? 1 : -1, middle = DIFFERENCES ? coordinate(P, z, sign, pass / 2) : 0;
        if (DIFFERENCES) AT(x, j) = (real)(middle + side * FROM_BITS(P[STEP]) * SIGMA(j));
#if EVALUATES
        scope->taped = 0;
        int status = loss(scope);
        if (status) return status;
#else
        EACH(k, OUTPUTS) AT(out, k) = 0;
#endif
        if (DIFFERENCES) AT(x, j) = (real)middle;
        EACH(k, OUTPUTS) {
            double value = AT(out, k);
            if (!(fabs(value) < INF)) return FAILED;
            LOWER(MINIMA + 1 + 2 * k, value);
            LOWER(MINIMA + 2 + 2 * k, -value);
            if (DIFFERENCES) {
                EVEN(k) += (value - SHIFT(k)) / (2 * DIMENSIONS);
                SUM(SLOPES + k * INPUTS + j) += weight * side * (value - SHIFT(k));
            }
        }
        EACH(i, DERIVATIVES) {
            int output = REVERSE ? j : i % OUTPUTS, input = REVERSE ? i : j + i / OUTPUTS;
            if (input >= INPUTS) break;
            if (!(MATH(fabs)(AT(out, OUTPUTS + i)) < INF)) return FAILED;
            SUM(SLOPES + output * INPUTS + input) += weight * AT(out, OUTPUTS + i);
        }
    }

    EACH(k, DIFFERENCES ? 0 : OUTPUTS) {
        double value = AT(out, k);
        EACH(i, CONTROL ? DIMENSIONS : 0) value -= SLOPE(k, i) * sign * AT(z, i);
        EVEN(k) += value - SHIFT(k);
        ODD(k) += sign * (value - SHIFT(k));
    }
    return FINISHED;
}

DEVICE void add_to_spread(int list, double term, double scale, double *sums) {
    double size = fabs(term) * scale, square = size * size;
    SUM(POWERS + 3 * list) += size;
    SUM(POWERS + 3 * list + 1) += square;
    SUM(POWERS + 3 * list + 2) += square * square;
    LOWER(LARGEST + list, -fabs(term));
}

/* Adds the parts of a whole unit to the sums. Only symmetric noise comes in pairs, and its score is odd. */
DEVICE void add_unit(const u64 *P, const double *z, double weight, const double *parts, double *sums) {
    const int is_pair = P[MEMBERS] == 2;
    EACH(k, OUTPUTS) {
        SUM(1 + k) += weight * EVEN(k);
        if (SPREADS) add_to_spread(2 * k, weight * EVEN(k) * (is_pair ? 0.5 : 1), SCALE(k), sums);
        if (SPREADS && is_pair) add_to_spread(2 * k + 1, weight * ODD(k) * 0.5, SCALE(k), sums);
    }
    EACH(i, SCORE ? DIMENSIONS : 0) {
        double score = weight * family_score(AT(z, i));
        EACH(k, OUTPUTS) SUM(SCORES + k * DIMENSIONS + i) += ODD(k) * score;
        if (!is_pair) SUM(NOISE + i) += score;
    }
    EACH(i, FIT ? DIMENSIONS * DIMENSIONS : 0) {
        SUM(PRODUCTS + i) += (is_pair ? 2 : 1) * weight * AT(z, i / DIMENSIONS) * AT(z, i % DIMENSIONS);
    }
}

DEVICE double merge(int row, double a, double b) {
    return row < MINIMA ? a + b : fmin(a, b);
}

/* A block takes THREADS·ROUNDS consecutive units, and a thread keeps to one of the GROUPS columns. Threads are added in
   order, and then `finish` adds the blocks in order to the earlier sums. So a seed repeats its bits, however the blocks
   are dealt into launches. */
KERNEL void run(const u64 *P, const int *T, const double *K, double *result, double *partial) {
    __shared__ double staged[THREADS];
    const int thread = threadIdx.x;
    u64 *cursor = (u64 *)partial + (u64)gridDim.x * ROWS * GROUPS + BLOCK_START;
    ARRAY(double, sums, ROWS);
    ARRAY(double, z, DIMENSIONS + 1);
    ARRAY(double, parts, 2 * OUTPUTS);
    SCOPE(T + SOBOL_DIMENSIONS * SOBOL_DEPTH);
    double s, t;
    EACH(row, ROWS) SUM(row) = row < MINIMA ? 0 : (double)INF;
    uniforms(P[KEY], thread % (1 << P[GROUP_BITS]), SHIFT_TAG, &s, &t);

    const u64 first = P[FIRST_UNIT] + blockIdx.x * P[ROUNDS] * THREADS, end = first + P[ROUNDS] * THREADS;
    for (u64 unit = first + thread; unit < end && unit < P[UNITS] && SUM(MINIMA) == (double)INF; unit += THREADS) {
        double weight = noise(P, T, unit, s, t, z);
        scope.stream = P[STREAMS] + unit * STREAM_STRIDE;
        EACH(i, 2 * OUTPUTS) AT(parts, i) = 0;
#pragma unroll 1
        for (u64 member = 0; member < P[MEMBERS]; member++) {
            int status = add_sample(P, &scope, member ? -1 : 1, z, weight, parts, sums);
            if (status) LOWER(MINIMA, status == TAPE_TOO_SHORT ? -1.0 : (double)(unit * P[MEMBERS] + member));
        }
        add_unit(P, z, weight, parts, sums);
    }

#if ROWS <= 32 && !IN_SCRATCH && INPUTS <= 8 && RESULTS <= 24
#pragma unroll
#else
#pragma unroll 1
#endif
    for (int row = 0; row < ROWS; row++) {
        double total = staged[thread] = SUM(row);
        __syncthreads();
        if (thread < GROUPS) {
            for (int other = thread + GROUPS; other < THREADS; other += GROUPS) total = merge(row, total, staged[other]);
            partial[((u64)blockIdx.x * ROWS + row) * GROUPS + thread] = total;
        }
        __syncthreads();
    }
}

/* Each thread takes one cell. The loads do not wait for each other, so many are under way at once. */
KERNEL void finish(const u64 *P, const int *T, const double *K, double *result, const double *partial) {
    const int cell = blockIdx.x * THREADS + threadIdx.x, blocks = (int)P[BLOCKS];
    if (cell >= ROWS * GROUPS) return;
    double total = partial[cell];
    if (P[TOTALS]) total = merge(cell / GROUPS, FROM_BITS(P[P[TOTALS] + cell]), total);
#pragma unroll 32
    for (int block = 1; block < blocks; block++) total = merge(cell / GROUPS, total, partial[(u64)block * ROWS * GROUPS + cell]);
    result[cell] = total;
}
