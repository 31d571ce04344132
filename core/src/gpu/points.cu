/* The loss at given points, one for each thread. */

/* The words of one launch. After these come tables with a column for each point: a row of streams, and one for each input. */
enum { COUNT, LAP_LIMIT, TAPE_LEN, RECORD_LEN, HEAD };
/* The rows of the results. After these come those of each pass, and then each point's record. */
enum { STATUS, RECORDED, FIRST_RESULT };

KERNEL void run(const u64 *P, const int *T, const double *K, double *result, u64 *scratch) {
    const u64 count = P[COUNT], point = (u64)blockIdx.x * THREADS + threadIdx.x;
    if (point >= count) return;
    u64 *cursor = scratch + BLOCK_START;
    SCOPE(T);
    scope.stream = P[HEAD + point];
    scope.record = result + (FIRST_RESULT + PASSES * RESULTS) * count + point * RECORD_ENTRY * P[RECORD_LEN];
    scope.record_len = P[RECORD_LEN];
    EACH(j, INPUTS) AT(x, j) = (real)FROM_BITS(P[HEAD + (1 + j) * count + point]);

    int status = FINISHED;
#pragma unroll 1
    for (int pass = 0; pass < PASSES; pass++) {
        scope.direction = pass * DIRECTIONS, scope.taped = 0;
        if ((status = loss(&scope))) break;
        EACH(row, RESULTS) result[(FIRST_RESULT + pass * RESULTS + row) * count + point] = AT(out, row);
    }
    result[STATUS * count + point] = status;
    result[RECORDED * count + point] = scope.recorded;
}
