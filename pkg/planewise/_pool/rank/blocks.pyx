"""The mode of 2x2 blocks, the step of a label pyramid: four cells are sorted in registers as they are read."""

from planewise._pool.rank.boxes cimport *
from planewise._pool.reductions.finisher cimport *


# Where an edge cuts a block, its other cells count twice, which keeps its mode.
ctypedef struct Task:
    Reading reading
    Py_ssize_t below  # from a block's first row to its second
    int columns


cdef LoopTable loops


cdef inline Cells mode_of(const Reducer* r, const Cells* rows, int columns) noexcept nogil:
    """From two vectors of one row, and two of the next. Its second field counts the valid cells."""
    cdef Type lane = r.kind.lane
    cdef vec low[2]
    cdef vec high[2]
    cdef vec left, right
    cdef int size = size_of(lane), y
    for y in range(2):
        left = right = v_evens(rows[2 * y].value, rows[2 * y + 1].value, size)
        if columns == 2:
            right = v_odds(rows[2 * y].value, rows[2 * y + 1].value, size)
        low[y], high[y] = v_min(left, right, lane), v_max(left, right, lane)
    cdef vec least = v_min(low[0], low[1], lane), greatest = v_max(high[0], high[1], lane)
    left, right = v_max(low[0], low[1], lane), v_min(high[0], high[1], lane)
    cdef vec second = v_min(left, right, lane), third = v_max(left, right, lane)
    cdef vec lower_twins = v_equal(second, third, lane), upper_twins = v_equal(third, greatest, lane)
    left, right = v_add(rows[0].second, rows[2].second, lane), v_add(rows[1].second, rows[3].second, lane)
    cdef vec count = v_add_pairs(left, right, lane) if columns == 2 else v_evens(left, right, size)
    if r.kind.gaps:  # they sort last
        lower_twins = v_and(lower_twins, v_greater(count, v_bits(2, lane), lane))
        upper_twins = v_and(upper_twins, v_greater(count, v_bits(3, lane), lane))
    # Unless the least has a twin, a twin of the third wins.
    cdef vec wins = v_and_not(v_or(lower_twins, upper_twins), v_equal(least, second, lane))
    return Cells(v_blend(wins, third, least, lane), count, count)


cdef inline Cells keys_at(const Reducer* r, const char* p, int at, int size, bint whole) noexcept nogil:
    cdef int lanes = size // size_of(r.kind.lane)
    if size <= 0:
        return same(v_zero())
    return prepare_as(r.kind, r.numbers, v_keep(load(r, p + at, lanes, whole)), p, at, lanes, False)


cdef inline void put_modes(const Reducer* r, Finisher* f, char* q, Cells modes, int size, bint whole) noexcept nogil:
    f = with_constants(f, r, r.kind.fields)
    put_result(r, f, q, from_keys(f, modes), size // size_of(r.kind.lane), whole)


cdef inline void take_whole_vectors(
    const Reducer* r, Finisher* f, const Task* task, const char* p, char* q, Py_ssize_t turns
) noexcept nogil:
    cdef Py_ssize_t[2] taps = [0, task.below]
    cdef Cells rows[4]
    cdef Py_ssize_t _
    cdef int u
    for _ in range(turns):
        for u in range(4):
            rows[u] = keys_at(r, p + taps[u // 2], u % 2 * VECTOR_BYTES, VECTOR_BYTES, True)
        prefetch_taps(r, p, taps, 2, 2)
        put_modes(r, f, q, mode_of(r, rows, 2), VECTOR_BYTES, True)
        p, q = p + 2 * VECTOR_BYTES, q + VECTOR_BYTES


cdef inline void loop(Kind kind, const Block* block, const void* given) noexcept nogil:
    cdef Task task = (<const Task*>given)[0]
    cdef Py_ssize_t size = size_of(kind.lane), turns = block.run * size // VECTOR_BYTES * (task.columns - 1), left, j, k
    cdef Numbers numbers
    cdef Reducer r
    cdef Cells rows[4]
    cdef const char* p
    cdef char* q
    cdef int u, cells
    start_reducer(&r, kind, &task.reading, &numbers)
    cdef Finisher f = finisher_within(&r, kind.fields)
    for k in range(block.outer.count):
        for j in range(block.inner.count):
            p, q = source_at(block, k, j), target_at(block, k, j)
            take_whole_vectors(&r, &f, &task, p, q, turns)
            p, q, left = p + 2 * turns * VECTOR_BYTES, q + turns * VECTOR_BYTES, block.run * size - turns * VECTOR_BYTES
            while left > 0:
                for u in range(4):
                    cells = min(2 * left - (2 - task.columns) * size - u % 2 * VECTOR_BYTES, VECTOR_BYTES)
                    rows[u] = keys_at(&r, p + u // 2 * task.below, u % 2 * VECTOR_BYTES, cells, False)
                put_modes(&r, &f, q, mode_of(&r, rows, task.columns), min(left, VECTOR_BYTES), False)
                p, q, left = p + 2 * VECTOR_BYTES, q + VECTOR_BYTES, left - VECTOR_BYTES


include "modes.pxi"


cdef void run_box(Context* context, const Pass* step, const Box* box, const Loop* taps) noexcept nogil:
    cdef Py_ssize_t size = source_size(context, box)
    cdef Task task
    cdef Nest nest
    start_reading(context, box, &task.reading)
    task.below, task.columns = taps[1].source_step, taps[2].count
    build_nest(&nest, box.dims, AXES, 2 * size, size)
    run_loop(context, &nest, step.loop, &task, box, 4)


cdef void run(Context* context, const Pass* step, const Box* box) noexcept nogil:
    for_each_box(context, step, box, CHANNEL, run_box)


cdef bint offer(const Request* request, Pass* step) noexcept nogil:
    cdef const Window* w
    cdef int axis
    if not takes_whole_windows(request) or request.first_axis != HEIGHT or request.pixel != size_of(request.kind.lane):
        return False
    for axis in range(HEIGHT, CHANNEL):
        w = &request.axes[axis].window
        if w.kernel != 2 or (w.stride != 2 and (axis == WIDTH or w.outputs > 1)) or w.dilation > 1 or w.bins:
            return False
    step.cost = outputs_of(request) * (request.pixel / VECTOR_BYTES * 8 + 10.0 / w.outputs) + calls_cost(request, 2)
    step.streams = True
    return True


cdef Algorithm algorithm = Algorithm("2x2 blocks", &loops, offer, NULL, run)
ADDRESS = <size_t>&algorithm
