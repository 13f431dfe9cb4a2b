"""Doubling in registers, for windows of up to 32 cells at stride 1 along a row of small pixels.

Each level doubles the cells that a lane covers, by a lookup into its last two vectors. The last level of an
extremum overlaps; a sum adds up the levels that make its width in binary. Lengths here count bytes.
"""

from libc.math cimport ceil

from planewise._pool.passes cimport *
from planewise._pool.reductions.emit cimport *


cdef enum:
    MOST_LEVELS = 5  # whose tables stay in registers


# Byte i of the target is the reduction of a window that ends at byte i + lag of the source.
ctypedef struct Task:
    Reading reading
    int levels
    int shifts[MOST_LEVELS]  # how far back each level looks, at most a vector
    int shares[MOST_LEVELS]  # the same for its part in a sum, or -1 if it has none
    Py_ssize_t cells  # in a row of the source
    Py_ssize_t lag
    Py_ssize_t stop  # the lag and a row of the target
    const char* limit


# A look some bytes back, into a vector and the one before it.
ctypedef struct Shift:
    vec earlier
    vec table
    vec fresh  # the bytes that come from the later vector


ctypedef struct Level:
    Shift doubling
    Shift share
    bint counts  # whether it has a part in a sum


cdef LoopTable loops


cdef inline vec table_from(int byte) noexcept nogil:
    return v_add(v_lane_numbers(U8), v_bits(byte, U8), U8)


cdef inline Shift shift_by(int size) noexcept nogil:
    cdef vec table = table_from(VECTOR_BYTES - size)
    if SECTION_BYTES < VECTOR_BYTES:
        table = v_and(table, v_bits(VECTOR_BYTES - 1, U8))
    return Shift(v_zero(), table, v_mask_from(max(size, 0)))


cdef inline vec shifted(const Reducer* r, Shift* shift, vec fresh) noexcept nogil:
    """Where lookups do not span a vector, each vector is rotated once and serves twice."""
    cdef vec earlier = shift.earlier
    if SECTION_BYTES == VECTOR_BYTES:
        shift.earlier = fresh
        return v_lookup_pair(earlier, fresh, shift.table, False)
    shift.earlier = v_permute(fresh, shift.table, size_of(r.kind.lane), False)
    return v_blend(shift.fresh, shift.earlier, earlier, r.kind.lane)


cdef inline vec descend(const Reducer* r, vec fresh, Level* levels, int count) noexcept nogil:
    cdef vec total = v_zero()
    cdef int i
    for i in range(count):
        if not idempotent(r) and levels[i].counts:
            total = v_add(total, shifted(r, &levels[i].share, fresh), r.kind.lane)
        fresh = combine(r, same(shifted(r, &levels[i].doubling, fresh)), same(fresh)).value
    return fresh if idempotent(r) else total


cdef inline void double_rows(const Reducer* r, const Block* block, const Task* given, int count) noexcept nogil:
    cdef Task task = given[0]
    cdef Block b = block[0]
    cdef vec blank = nothing(r).value, beyond = v_mask_from(task.cells % VECTOR_BYTES), v
    cdef vec head = v_and(table_from(task.lag % VECTOR_BYTES), v_bits(VECTOR_BYTES - 1, U8))
    cdef int head_size = min(task.stop - task.lag, VECTOR_BYTES), i
    cdef Level levels[MOST_LEVELS]
    cdef Py_ssize_t at, j, k
    cdef const char* p
    cdef char* q
    for i in range(count):
        levels[i].doubling, levels[i].share = shift_by(task.shifts[i]), shift_by(task.shares[i])
        levels[i].counts = task.shares[i] >= 0
    for k in range(b.outer.count):
        for j in range(b.inner.count):
            p, q, at = source_at(&b, k, j), target_at(&b, k, j) - task.lag, 0
            for i in range(count):
                levels[i].doubling.earlier = levels[i].share.earlier = blank
            while True:
                v = blank
                if likely(at + VECTOR_BYTES <= task.cells):
                    v = v_load(p + at)
                elif at < task.cells:
                    v = v_blend(beyond, blank, v_load_part(p + at, task.cells - at, VECTOR_BYTES, r.reading.end), U8)
                v = descend(r, v_keep(v), levels, count)
                if likely(at >= task.lag):
                    if unlikely(at + VECTOR_BYTES >= task.stop):
                        v_store_part(q + at, v, task.stop - at, VECTOR_BYTES, task.limit)
                        break
                    v_store(q + at, v)
                elif at + VECTOR_BYTES > task.lag:  # the first results, moved down to the first lanes
                    v_store_part(
                        q + task.lag, v_permute(v, head, size_of(r.kind.lane), False), head_size, VECTOR_BYTES,
                        task.limit
                    )
                    if at + VECTOR_BYTES >= task.stop:
                        break
                at += VECTOR_BYTES


cdef inline bint shifts_quickly(Type lane) noexcept nogil:
    return SECTION_BYTES == VECTOR_BYTES or size_of(lane) >= 4


cdef inline void loop(Reducer r, bint common, const Block* block, const void* given) noexcept nogil:
    cdef const Task* task = <const Task*>given
    if not shifts_quickly(r.kind.lane):
        return
    if task.levels <= 3:
        double_rows(&r, block, task, 3)
    elif task.levels == 4:
        double_rows(&r, block, task, 4)
    else:
        double_rows(&r, block, task, MOST_LEVELS)


include "optional_lanes.pxi"


cdef void run(Context* context, const Pass* step, const Box* box) noexcept nogil:
    cdef const Window* w = &context.axes[WIDTH].window
    cdef Range outputs = context.tile.outputs[WIDTH], inputs = context.tile.inputs[WIDTH]
    cdef Py_ssize_t pixel = box.dims[CHANNEL].count * source_size(context, box), covered = 1, more
    cdef Task task
    cdef Nest rows
    cdef int level
    start_reading(context, box, &task.reading)
    task.levels, task.cells = 0, length(inputs) * pixel
    task.lag = (window_stop(w, outputs.start) - 1 - inputs.start) * pixel
    task.stop, task.limit = task.lag + length(outputs) * pixel, spill_limit(context, box)
    for level in range(MOST_LEVELS):
        more = min(covered, w.kernel - covered) if is_idempotent(context.chain.lanes.kind.operator) else covered
        task.shifts[level] = min(more * w.dilation * pixel, VECTOR_BYTES)
        task.shares[level] = (w.kernel & (covered - 1)) * w.dilation * pixel if w.kernel & covered else -1
        task.levels += 0 < more <= w.kernel
        covered += more
    build_nest(&rows, box.dims, WIDTH, 0, 0)
    run_loop(context, &rows, step.loop, &task, box, task.stop)


cdef bint offer(const Request* request, Pass* step) noexcept nogil:
    cdef const Window* w = &request.axes[WIDTH].window
    cdef bint adds = not is_idempotent(request.kind.operator)
    if (
        request.first_axis != WIDTH or request.stop_axis != CHANNEL or w.stride > 1 or w.bins
        or not shifts_quickly(request.kind.lane)
    ):
        return False
    cdef int levels = ceil_log2(min(w.kernel, 64) + adds), bit, lookups = levels
    if (
        not 3 <= levels <= MOST_LEVELS
        or max(1 << levels >> 2, w.kernel - (1 << levels >> 1)) * request.pixel * w.dilation > VECTOR_BYTES
    ):
        return False
    for bit in range(levels * adds):
        lookups += w.kernel >> bit & 1
    cdef double lookup = COST_LOOKUP_PAIR if SECTION_BYTES == VECTOR_BYTES else COST_LOOKUP
    cdef double vectors = ceil((window_stop(w, w.outputs - 1)) * request.pixel / VECTOR_BYTES)
    step.cost = vectors * (COST_SHIFTED_LOAD + COST_STORE + 0.8 * lookups * (lookup + combine_cost(&request.kind)))
    step.cost = (step.cost + 2.4) * request.lines + calls_cost(request, 2)
    step.roundings, step.least_span = levels + 1, 4
    return True


cdef Algorithm algorithm = Algorithm("lane doubling", &loops, offer, NULL, run)
ADDRESS = <size_t>&algorithm
