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


ctypedef struct Rows:
    const Reducer* narrow
    const Py_ssize_t* taps
    int count
    bint whole  # whether the row has all the cells of a vector of results
    const char* stop  # of its cells, if not
    Finisher* finisher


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


cdef inline void put_windows(const Reducer* r, const Rows* rows, char* q, Cells cells, int lanes) noexcept nogil:
    cdef Emitter e
    cdef vec means
    if r.kind.ending == AS_IS:
        emit(r, &e, q, cells, v_zero(), lanes, rows.whole, NULL)
    else:
        means = result_of(with_constants(rows.finisher, r, 2), cells, NULL, r.reading.finishing)
        put_result(r, rows.finisher, q, means, lanes, rows.whole)


cdef inline void put_two_means(const Reducer* r, const Rows* rows, const char* p, char* q) noexcept nogil:
    """Two vectors of them, which narrow together."""
    cdef Finisher* f = with_constants(rows.finisher, r, 2)
    cdef vec low = counted_mean(f, twos_at(r, rows, p, 0)), empties = f.empties
    cdef vec high = counted_mean(f, twos_at(r, rows, p, 2 * r.width))
    if narrows(r):
        v_store(q, v_narrow_pair(low, high, r.kind.result))
    else:
        v_store(q, low)
        v_store(q + VECTOR_BYTES, high)
    if f.mask != NULL:
        empties = v_narrow_pair(empties, f.empties, signed_type(size_of(f.work) // 2))
        put_emptiness(empties, size_of(f.work) // 2, mask_at(f, q), 2 * r.lanes, True)


cdef inline int vectors_per_turn(const Reducer* r) noexcept nogil:
    return 1 if r.kind.ending == AS_IS else 2


cdef inline void reduce_whole_vectors(
    const Reducer* r, Rows rows, const char* p, char* q, Py_ssize_t turns, int kernel, int count
) noexcept nogil:
    """The `count` of rows may be a constant."""
    cdef int vectors = vectors_per_turn(r)
    cdef Py_ssize_t taps[2]
    cdef Py_ssize_t _
    if count:
        taps[0], taps[1] = rows.taps[0], rows.taps[1]
        rows.taps, rows.count = taps, count
    for _ in range(turns):
        prefetch_taps(r, p, rows.taps, rows.count, vectors * kernel)
        if vectors == 2:
            put_two_means(r, &rows, p, q)
        else:
            put_windows(r, &rows, q, windows_at(r, &rows, p, kernel), r.lanes)
        p, q = p + vectors * kernel * r.width, q + vectors * r.lanes * size_of(r.kind.result)


cdef inline void reduce_start(
    const Reducer* r, Rows rows, const char* p, char* q, Py_ssize_t turns, int kernel
) noexcept nogil:
    if SPECIALIZES and r.kind.gaps and kernel == 2 == rows.count:
        reduce_whole_vectors(r, rows, p, q, turns, 2, 2)
    elif r.kind.gaps and (kernel == 2 or r.kind.ending != AS_IS):
        reduce_whole_vectors(r, rows, p, q, turns, 2, 0)
    elif kernel == 4:
        reduce_whole_vectors(r, rows, p, q, turns, 4, 0)
    else:
        reduce_whole_vectors(r, rows, p, q, turns, 8, 0)


cdef inline void reduce_end(const Reducer* r, Rows rows, const char* p, char* q, int lanes, int kernel) noexcept nogil:
    """The same steps, in a loop."""
    cdef Cells parts[4]
    cdef int count = kernel // 2, u
    for u in range(count):
        parts[u] = twos_at(r, &rows, p, 2 * u * r.width)
    while count > 1:
        count //= 2
        for u in range(count):
            parts[u] = combine_pairs(r, parts[2 * u], parts[2 * u + 1])
    put_windows(r, &rows, q, parts[0], lanes)


cdef inline void loop(Reducer r, bint common, const Block* block, const void* given) noexcept nogil:
    cdef const Task* task = <const Task*>given
    cdef Py_ssize_t each = vectors_per_turn(&r) * r.lanes, turns = task.cells // (task.kernel * each), done, j, k
    cdef Reducer narrow
    cdef Numbers numbers
    cdef Finisher f
    cdef Rows rows = Rows(&narrow, &task.rows.offsets[0], task.rows.count, True, NULL, &f)
    cdef const char* p
    cdef char* q
    start_narrow(&r, &narrow, &numbers)
    if r.kind.ending != AS_IS:  # then the counts stay apart
        f = finisher_within(&r, 2)
        (<Numbers*>r.numbers).zero_point += 1LL << task.reading.recipe.count_bit
    for k in range(block.outer.count):
        for j in range(block.inner.count):
            p, q, rows.whole = source_at(block, k, j), target_at(block, k, j), True
            if marked_only(&r, BY_NODATA):  # copies that need not ask
                reduce_start(&r, rows, p, q, turns, task.kernel)
            elif marked_only(&r, BY_MASK):
                reduce_start(&r, rows, p, q, turns, task.kernel)
            else:
                reduce_start(&r, rows, p, q, turns, task.kernel)
            rows.whole, rows.stop, done = False, p + task.cells * size_of(r.kind.source), turns * each
            while done < task.outputs:
                reduce_end(
                    &r, rows, p + done * task.kernel * size_of(r.kind.source), q + done * size_of(r.kind.result),
                    min(task.outputs - done, r.lanes), task.kernel,
                )
                done += r.lanes


include "overviews.pxi"
include "gaps.pxi"
include "fused_gaps.pxi"


cdef void run_rows(Context* context, const Pass* step, const Box* box, const Taps* taps) noexcept nogil:
    cdef Task task
    cdef Nest nest
    start_reading(context, box, &task.reading)
    task.rows, task.kernel, task.outputs = taps, context.axes[WIDTH].window.kernel, box.dims[WIDTH].count
    task.cells = min(length(context.tile.inputs[WIDTH]), task.kernel * task.outputs)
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
