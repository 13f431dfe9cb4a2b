"""Halving, for windows of 2, 4 or 8 cells that tile a plane's rows, as in the overviews of a raster.

A few rows are reduced lane by lane, and then each even lane with the next, until each window is one lane.
"""

from libc.math cimport ceil

from planewise._pool.nchw.neighbours cimport *
from planewise._pool.nhwc.direct cimport *
from planewise._pool.reductions.finisher cimport *


cdef enum:
    NEXT_ROWS = 128 << 10  # the furthest ahead to prefetch the same place in the rows of the next windows


# A block's loops go over rows.
ctypedef struct Task:
    Reading reading
    const Taps* rows
    int kernel
    Py_ssize_t outputs  # in a row
    Py_ssize_t cells
    Py_ssize_t whole  # the outputs that have all their cells, or 0 if those would not fill a turn of a loop


ctypedef struct Rows:
    const Reducer* narrow
    const Py_ssize_t* taps
    int count
    bint whole  # whether the row has all the cells of a vector of results
    const char* stop  # of its cells, if not


cdef LoopTable loops


cdef inline int real_lanes(const Reducer* r, const Rows* rows, const char* p) noexcept nogil:
    return r.lanes if rows.whole else min(max((rows.stop - p) // size_of(r.kind.source), 0), r.lanes)


cdef inline Cells widened_pairs(const Reducer* r, const Rows* rows, const char* p, int at) noexcept nogil:
    cdef Type small = rows.narrow.kind.lane
    cdef int lanes = real_lanes(rows.narrow, rows, p + at), t
    cdef vec total = v_zero(), counts = v_zero(), v, valid
    for t in range(rows.count if lanes else 0):
        v = v_keep(load(rows.narrow, p + rows.taps[t] + at, lanes, rows.whole))
        valid = valid_among(rows.narrow, v, p + rows.taps[t], at, lanes)
        if not rows.whole:
            valid = v_and_not(valid, v_mask_from(lanes * size_of(small)))
        total, counts = add_valid(r, total, v, valid), v_subtract(counts, valid, small)
    if rows.whole and not r.kind.gaps:
        counts = v_bits(rows.count, small)
    counts = add_neighbours(v_zero(), counts, U8 if small == I8 else I16, r.kind.lane)
    return Cells(less_bias(r, total, counts), counts, total)


cdef inline Cells twos_at(const Reducer* r, const Rows* rows, const char* p, int at) noexcept nogil:
    if sums_integers(&r.kind):
        return widened_pairs(r, rows, p, at)
    cdef Cells totals[2]
    cdef Cells cells
    cdef int lanes, t, u
    for u in range(2):
        totals[u] = same(v_real(-0.0, r.kind.lane)) if adds_reals(r) else nothing(r)  # adding -0 takes no instruction
    for t in range(rows.count):
        for u in range(2):
            lanes = real_lanes(r, rows, p + at + u * r.width)
            if lanes:
                cells = read(r, p + rows.taps[t], at + u * r.width, lanes, rows.whole)
                if not rows.whole:
                    cells = choose(r, v_mask_from(lanes * size_of(r.kind.lane)), nothing(r), cells)
                totals[u] = combine(r, totals[u], cells)
    return combine_pairs(r, totals[0], totals[1])


cdef inline Cells fours_at(const Reducer* r, const Rows* rows, const char* p, int at) noexcept nogil:
    return combine_pairs(r, twos_at(r, rows, p, at), twos_at(r, rows, p, at + 2 * r.width))


cdef inline Cells windows_at(const Reducer* r, const Rows* rows, const char* p, int kernel) noexcept nogil:
    if kernel == 8:
        return combine_pairs(r, fours_at(r, rows, p, 0), fours_at(r, rows, p, 4 * r.width))
    return fours_at(r, rows, p, 0) if kernel == 4 else twos_at(r, rows, p, 0)


cdef inline Rows two_of(Rows rows, Py_ssize_t* taps) noexcept nogil:
    """The same rows, for a loop that keeps them in registers."""
    taps[0], taps[1] = rows.taps[0], rows.taps[1]
    rows.taps, rows.count = taps, 2
    return rows


cdef inline void reduce_whole_vectors(
    const Reducer* r, Rows rows, const char* p, char* q, Py_ssize_t whole, int kernel
) noexcept nogil:
    """The last overlaps the one before it."""
    cdef Emitter e
    cdef Py_ssize_t at = 0
    cdef const char* cells
    while at < whole:
        at = min(at, whole - r.lanes)
        cells = v_opaque(p + at * kernel * size_of(r.kind.source))
        prefetch_taps(r, cells, rows.taps, rows.count, kernel)
        emit(r, &e, q + at * size_of(r.kind.lane), windows_at(r, &rows, cells, kernel), v_zero(), r.lanes, True, NULL)
        at += r.lanes


cdef inline void reduce_start(const Reducer* r, Rows rows, const Task* task, const char* p, char* q) noexcept nogil:
    cdef Py_ssize_t taps[2]
    if SPECIALIZES and r.kind.gaps and task.kernel == 2 == rows.count:
        reduce_whole_vectors(r, two_of(rows, taps), p, q, task.whole, 2)
    elif r.kind.gaps and task.kernel == 2:
        reduce_whole_vectors(r, rows, p, q, task.whole, 2)
    elif task.kernel == 4:
        reduce_whole_vectors(r, rows, p, q, task.whole, 4)
    else:
        reduce_whole_vectors(r, rows, p, q, task.whole, 8)


cdef inline void reduce_end(const Reducer* r, Rows rows, const Task* task, const char* p, char* q) noexcept nogil:
    """The same steps, in a loop."""
    cdef Py_ssize_t size = size_of(r.kind.source), done = task.whole
    cdef Emitter e
    cdef Cells parts[4]
    cdef int count, u
    rows.whole, rows.stop = False, p + task.cells * size
    while done < task.outputs:
        count = task.kernel // 2
        for u in range(count):
            parts[u] = twos_at(r, &rows, p + done * task.kernel * size, 2 * u * r.width)
        while count > 1:
            count //= 2
            for u in range(count):
                parts[u] = combine_pairs(r, parts[2 * u], parts[2 * u + 1])
        emit(r, &e, q + done * size_of(r.kind.lane), parts[0], v_zero(), min(task.outputs - done, r.lanes), False, NULL)
        done += r.lanes


cdef inline Rows rows_of(const Reducer* r, const Task* task, Reducer* narrow, Numbers* numbers) noexcept nogil:
    start_narrow(r, narrow, numbers)
    return Rows(narrow, &task.rows.offsets[0], task.rows.count, True, NULL)


cdef inline void loop(Reducer r, bint common, const Block* block, const void* given) noexcept nogil:
    cdef const Task* task = <const Task*>given
    cdef Reducer narrow
    cdef Numbers numbers
    cdef Rows rows = rows_of(&r, task, &narrow, &numbers)
    cdef Py_ssize_t j, k
    for k in range(block.outer.count):
        for j in range(block.inner.count):
            reduce_start(&r, rows, task, source_at(block, k, j), target_at(block, k, j))
            reduce_end(&r, rows, task, source_at(block, k, j), target_at(block, k, j))


cdef inline void gaps_loop(Reducer r, bint common, const Block* block, const void* given) noexcept nogil:
    cdef const Task* task = <const Task*>given
    cdef Reducer narrow
    cdef Numbers numbers
    cdef Rows rows = rows_of(&r, task, &narrow, &numbers)
    cdef Py_ssize_t j, k
    for k in range(block.outer.count):
        for j in range(block.inner.count):
            if marked_only(&r, BY_NODATA):  # copies that need not ask
                reduce_start(&r, rows, task, source_at(block, k, j), target_at(block, k, j))
            elif marked_only(&r, BY_MASK):
                reduce_start(&r, rows, task, source_at(block, k, j), target_at(block, k, j))
            else:
                reduce_start(&r, rows, task, source_at(block, k, j), target_at(block, k, j))
            reduce_end(&r, rows, task, source_at(block, k, j), target_at(block, k, j))


cdef inline void average_whole_vectors(
    const Reducer* r, Finisher* f, Rows rows, const char* row, char* results, Py_ssize_t whole
) noexcept nogil:
    """Two a turn, which narrow together."""
    cdef int half = size_of(r.kind.lane) // 2
    cdef vec low, high, empties
    cdef Py_ssize_t at = 0
    cdef const char* p
    cdef char* q
    while at < whole:
        at = min(at, whole - 2 * r.lanes)
        p, q = v_opaque(row + 2 * at * size_of(r.kind.source)), results + at * size_of(r.kind.result)
        prefetch_taps(r, p, rows.taps, rows.count, 4)
        low = counted_mean(with_constants(f, r, 2), twos_at(r, &rows, p, 0))
        empties = f.empties
        high = counted_mean(f, twos_at(r, &rows, p, 2 * r.width))
        if narrows(r):
            v_store(q, v_narrow_pair(low, high, r.kind.result))
        else:
            v_store(q, low)
            v_store(q + VECTOR_BYTES, high)
        if f.mask != NULL:
            put_emptiness(v_narrow_pair(empties, f.empties, signed_type(half)), half, mask_at(f, q), 2 * r.lanes, True)
        at += 2 * r.lanes


cdef inline void average_row(
    const Reducer* r, Finisher* f, Rows rows, const Task* task, const char* p, char* q
) noexcept nogil:
    cdef Py_ssize_t taps[2]
    cdef Py_ssize_t size = size_of(r.kind.result), done = task.whole
    cdef vec means
    if rows.count == 2:
        average_whole_vectors(r, f, two_of(rows, taps), p, q, task.whole)
    else:
        average_whole_vectors(r, f, rows, p, q, task.whole)
    rows.whole, rows.stop = False, p + task.cells * size
    while done < task.outputs:
        means = counted_mean(with_constants(f, r, 2), twos_at(r, &rows, p + 2 * done * size, 0))
        means = v_shorten(means, size_of(r.kind.lane), size)
        put_result(r, f, q + done * size, means, min(task.outputs - done, r.lanes), False)
        done += r.lanes


cdef inline void means_loop(Reducer r, bint common, const Block* block, const void* given) noexcept nogil:
    """For pairs of cells with gaps, in the source's type. Their counts stay apart from their sums."""
    cdef const Task* task = <const Task*>given
    cdef Reducer narrow
    cdef Numbers numbers
    cdef Rows rows = rows_of(&r, task, &narrow, &numbers)
    cdef Finisher f = finisher_within(&r, 2)
    cdef Py_ssize_t j, k
    (<Numbers*>r.numbers).zero_point += 1LL << task.reading.recipe.count_bit
    for k in range(block.outer.count):
        for j in range(block.inner.count):
            if marked_only(&r, BY_NODATA):
                average_row(&r, &f, rows, task, source_at(block, k, j), target_at(block, k, j))
            elif marked_only(&r, BY_MASK):
                average_row(&r, &f, rows, task, source_at(block, k, j), target_at(block, k, j))
            else:
                average_row(&r, &f, rows, task, source_at(block, k, j), target_at(block, k, j))


include "overviews.pxi"
include "gaps.pxi"
include "fused_gaps.pxi"


cdef void run_rows(Context* context, const Pass* step, const Box* box, const Taps* taps) noexcept nogil:
    cdef Task task
    cdef Nest nest
    start_reading(context, box, &task.reading)
    task.rows, task.kernel, task.outputs = taps, context.axes[WIDTH].window.kernel, box.dims[WIDTH].count
    task.cells = min(length(context.tile.inputs[WIDTH]), task.kernel * task.outputs)
    task.whole = task.cells // task.kernel
    task.whole *= task.whole * size_of(context.chain.lanes.kind.lane) >= (1 + box.finishes) * VECTOR_BYTES
    build_nest(&nest, box.dims, WIDTH, 0, 0)
    if task.reading.ahead and nest.depth and 0 < nest.loops[0].source_step <= NEXT_ROWS:
        task.reading.ahead = nest.loops[0].source_step
    run_loop(context, &nest, step.loop, &task, box, taps.count * task.cells)


cdef void run(Context* context, const Pass* step, const Box* box) noexcept nogil:
    for_each_group(context, step, box, WIDTH, run_rows)


cdef bint offer(const Request* request, Pass* step) noexcept nogil:
    cdef const Window* w = &request.axes[WIDTH].window
    cdef const Kind* kind = &request.kind
    cdef double rows = 1, groups = 1
    cdef int axis
    if request.stop_axis != CHANNEL or request.first_axis > WIDTH or request.pixel != size_of(kind.lane):
        return False
    if not (w.kernel in (4, 8) or (w.kernel == 2 and kind.gaps)):  # or else deinterleave.pyx does better
        return False
    if w.stride != w.kernel or w.dilation > 1 or w.bins or w.before > 0 or (request.finishes and w.kernel > 2):
        return False
    for axis in range(request.first_axis, WIDTH):
        rows *= most_taps(&request.axes[axis].window)
        groups *= count_groups(&request.axes[axis].window)
    if rows > MOST_TAPS:
        return False
    cdef double each = rows * w.kernel * (COST_LOAD + prepare_cost(kind) + 0.7 * combine_cost(kind))
    each *= 0.7 * size_of(kind.source) / size_of(kind.lane)
    each += (w.kernel - 1) * 2 * kind.fields * COST_LOOKUP + emit_cost(kind)
    step.cost = (ceil(w.outputs * request.pixel / VECTOR_BYTES) + 1) * each * outputs_of(request) / w.outputs
    step.cost += calls_cost(request, groups)
    step.roundings, step.streams = <int>rows + ceil_log2(w.kernel), request.finishes
    return True


cdef Algorithm algorithm = Algorithm("halving", &loops, offer, NULL, run)
ADDRESS = <size_t>&algorithm
