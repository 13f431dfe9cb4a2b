"""Van Herk, Gil and Werman's algorithm in registers, for windows at stride 1.

A set of neighbouring windows reduces the cells that they all share, its core, just once. Each window is then
that core, a suffix of the cells before it, and a prefix of those after it. scan.pyx does the same for sets too
large for registers.
"""

from libc.math cimport ceil

from planewise._pool.nhwc.direct cimport fold_axis
from planewise._pool.passes cimport *
from planewise._pool.reductions.emit cimport *


cdef enum:
    # The sizes of set that have loops.
    FEW = 4
    MANY = 8
    MOST = 16  # only for common reductions of lanes
    LONGEST = 96  # a longer core is better left to a scan


# The real taps of a set are a core of at least one, and some on each side.
ctypedef struct Task:
    Reading reading
    Py_ssize_t step
    Py_ssize_t target_step  # from one window to the next
    Py_ssize_t skew  # lanes from the first vector to the second, so that loads are aligned
    int windows
    int before
    int core
    int after


cdef LoopTable loops


cdef inline Cells pair_at(const Reducer* r, const char* p, Py_ssize_t step, int lanes, bint whole) noexcept nogil:
    return combine(r, read(r, p, 0, lanes, whole), read(r, p, step, lanes, whole))


cdef inline void reduce_set(
    const Reducer* r, const Emitter* e, const Task* s, const char* p, char* q, int count, int most, int lanes,
    bint whole
) noexcept nogil:
    cdef Py_ssize_t step = s.step
    cdef const char* tap = p + s.before * step
    cdef Cells core = read(r, tap, 0, lanes, whole), side = nothing(r)
    cdef Cells windows[MOST]
    cdef int left = s.core - 1, j
    while left >= 4:
        side = combine(r, pair_at(r, tap + step, step, lanes, whole), pair_at(r, tap + 3 * step, step, lanes, whole))
        core, tap, left = combine(r, core, side), tap + 4 * step, left - 4
    while left:
        tap, left = tap + step, left - 1
        core = combine(r, core, read(r, tap, 0, lanes, whole))

    # `most` is a constant even where the count is not, which keeps the windows in registers.
    windows[most - 1], side = core, nothing(r) if adds_reals(r) else core
    p += s.before * step
    for j in range(most - 2, -1, -1):
        if count - 1 - s.before <= j < count - 1:
            p -= step
            side = combine(r, side, read(r, p, 0, lanes, whole))
        windows[j] = combine(r, side, core) if adds_reals(r) else side  # so that the core is rounded only once more
    side = nothing(r)
    for j in range(most):
        if j >= count:
            break
        if 1 <= j <= s.after:
            tap += step
            side = read(r, tap, 0, lanes, whole) if j == 1 else combine(r, side, read(r, tap, 0, lanes, whole))
        emit(r, e, q, combine(r, windows[j], side) if j else windows[j], v_zero(), lanes, whole, NULL)
        q += s.target_step


cdef inline void reduce_sets(
    const Reducer* r, const Block* block, const Task* task, int count, bint whole
) noexcept nogil:
    cdef int lanes = r.lanes if whole else min(r.lanes, block.run)
    cdef Py_ssize_t last = block.run - lanes, size = size_of(r.kind.source), i, following, j, k, t
    cdef Emitter e = emitter(r, False)
    cdef Block b = block[0]
    cdef Task s = task[0]
    cdef const char* p
    cdef char* q
    for k in range(b.outer.count):
        for j in range(b.inner.count):
            p, q, i, following = source_at(&b, k, j), target_at(&b, k, j), 0, s.skew or lanes
            while True:
                if PREFETCHES and unlikely(s.reading.ahead):  # the taps that the set before did not read
                    for t in range(s.core - 1, s.core + count - 1):
                        v_prefetch(p + i * size + (s.before + t) * s.step + 512)
                reduce_set(
                    r, &e, &s, p + i * size, q + i * size_of(r.kind.lane), count, count if whole else MANY, lanes, whole
                )
                if i == last:
                    break
                i, following = min(following, last), following + lanes


cdef inline bint has_most(const Kind* kind) noexcept nogil:
    return (
        kind.prepare == READY and kind.fields == 1
        and (size_of(kind.lane) < 4 or is_float(kind.lane) or kind.operator == SUM) and kind.lane != I64
    )


cdef inline void loop(Reducer r, bint common, const Block* block, const void* given) noexcept nogil:
    cdef const Task* task = <const Task*>given
    if not common or block.run < r.lanes:
        reduce_sets(&r, block, task, task.windows, False)
    elif task.windows == FEW:
        reduce_sets(&r, block, task, FEW, True)
    elif task.windows == MOST and has_most(&r.kind):
        reduce_sets(&r, block, task, MOST, True)
    else:
        reduce_sets(&r, block, task, MANY, True)


include "optional_lanes.pxi"
include "integer_sources.pxi"
include "float_sources.pxi"
include "rare_lanes.pxi"


cdef void run(Context* context, const Pass* step, const Box* box) noexcept nogil:
    """The last set overlaps the one before it."""
    cdef int axis = step.first_axis, count = step.option
    cdef const Window* w = &context.axes[axis].window
    cdef Range outputs = context.tile.outputs[axis], inputs = context.tile.inputs[axis], core
    cdef Loop cells = box.dims[axis]
    cdef Py_ssize_t size = source_size(context, box), lanes = VECTOR_BYTES // target_size(context, box)
    cdef Py_ssize_t output = outputs.start, sets, start, stop
    cdef Box part = box[0]
    cdef Task task
    cdef Nest nest
    build_nest(&nest, &box.dims[axis + 1], CHANNEL - axis, size, target_size(context, box))
    if nest.run < lanes:
        count = min(count, MANY)
    while count > max(length(outputs), FEW):
        count //= 2
    if (
        length(outputs) < count or window_stop(w, output) <= inputs.start
        or window_start(w, outputs.stop - 1) >= inputs.stop
    ):
        fold_axis(context, box, axis)  # too few windows for a set, or one that has no cell here
        return
    start_reading(context, box, &task.reading)
    task.windows, task.step, task.target_step, task.skew = count, cells.source_step, cells.target_step, 0
    if nest.run >= 6 * lanes and cells.source_step & (lanes * size - 1) == 0:
        task.skew = <size_t>(-<Py_ssize_t>box.source & (lanes * size - 1)) // size
    while output < outputs.stop:
        output = min(output, outputs.stop - count)
        start = window_start(w, output)
        stop, sets = start + w.kernel + count - 1, 1
        core = Range(max(start + count - 1, inputs.start), min(start + w.kernel, inputs.stop))
        if start >= inputs.start and stop <= inputs.stop:
            sets += min(inputs.stop - stop, outputs.stop - output - count) // count
        start, stop = max(start, inputs.start), min(stop, inputs.stop)
        task.before, task.core, task.after = core.start - start, length(core), stop - core.stop
        part.source = box.source + (start - inputs.start) * cells.source_step
        part.target = box.target + (output - outputs.start) * cells.target_step
        part.dims[axis] = Loop(sets, count * cells.source_step, count * cells.target_step)
        build_nest(&nest, part.dims, AXES, size, target_size(context, box))
        run_loop(context, &nest, step.loop, &task, &part, stop - start)
        output += sets * count


cdef bint offer(const Request* request, Pass* step) noexcept nogil:
    cdef const Window* w = &request.axes[request.first_axis].window
    cdef const Kind* kind = &request.kind
    if request.stop_axis != request.first_axis + 1 or w.stride > 1 or w.dilation > 1 or w.bins:
        return False
    if not FEW <= w.kernel <= LONGEST or w.outputs < FEW:
        return False
    cdef Py_ssize_t count = MANY if min(w.kernel, w.outputs) >= MANY else FEW
    if (
        has_most(kind) and w.kernel >= MOST and w.outputs >= 3 * MOST
        and not (request.spares_roundings and sums_reals(kind))
    ):
        count = MOST
    cdef double each = (most_taps(w) + count - 1) * (COST_LOAD + prepare_cost(kind) + 0.15) + count * emit_cost(kind)
    each += (most_taps(w) + (2 + sums_reals(kind)) * count) * combine_cost(kind) * 0.7 + 3
    if request.pixel < VECTOR_BYTES:
        each += count * COST_PART
    step.cost = request.lines * ceil_divide(w.outputs, count) * ceil(request.pixel / VECTOR_BYTES) * each
    step.cost += calls_cost(request, 1 + count_groups(w) / <double>count)
    step.roundings = max(count - 2, (w.kernel - count) // 4 + 5) + 2
    step.option, step.splits = count, True
    step.grain, step.grained_axis = count if w.outputs >= 3 * count else w.outputs, request.first_axis
    return True


cdef Algorithm algorithm = Algorithm("van Herk", &loops, offer, NULL, run)
ADDRESS = <size_t>&algorithm
