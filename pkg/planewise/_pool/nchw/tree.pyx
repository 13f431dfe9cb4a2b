"""Tree reduction, for wide windows that barely overlap along a plane's rows, such as global ones.

Each window is reduced to one vector. A few such vectors are then halved together, each even lane with the next,
until every window is down to one lane. A long window is first cut into pieces, whose lanes make a shorter one.
"""

from libc.math cimport ceil
from libc.string cimport memmove

from planewise._pool.nchw.neighbours cimport *
from planewise._pool.nhwc.direct cimport fold_line
from planewise._pool.passes cimport *
from planewise._pool.reductions.emit cimport *


cdef enum:
    MOST_VECTORS = 16  # of a window in one go
    PIECE_VECTORS = 8


# Each turn of a block's inner loop is a window. Those that go `together` leave one vector between them.
ctypedef struct Task:
    Reading reading
    Py_ssize_t taps
    int together


# Where a window starts and ends.
ctypedef struct Ends:
    Cells start  # what its cells are combined with
    Py_ssize_t last  # the offset of its last vector
    int cells  # in that, or 0 if it may be loaded whole
    vec real  # their lanes
    const Reducer* narrow


cdef LoopTable loops


cdef inline int most_together(Type lane) noexcept nogil:
    return min(4, VECTOR_BYTES // size_of(lane))


cdef inline int cells_per_vector(const Kind* kind) noexcept nogil:
    cdef bint pairs = kind.prepare == WIDEN and (kind.source == U8 or kind.source == I8 or kind.source == I16)
    return VECTOR_BYTES // size_of(kind.source if pairs else kind.lane)


cdef inline Cells taken_in(const Reducer* r, const Ends* ends, Cells total, const char* p, bint whole) noexcept nogil:
    """Unless the vector is `whole`, it is the last of its window."""
    cdef int cells = 0 if whole else ends.cells
    cdef vec raw, valid
    if cells_per_vector(&r.kind) == r.lanes:
        if whole:
            return combine(r, total, read(r, p, 0, r.lanes, True))
        return combine(r, total, keep_only(r, ends.real, read(r, p, 0, cells or r.lanes, cells == 0)))
    raw = v_load_part(p, cells * size_of(r.kind.source), VECTOR_BYTES, r.reading.end) if cells else v_load(p)
    valid = valid_among(ends.narrow, raw, p, 0, cells or ends.narrow.lanes)
    valid = valid if whole else v_and(valid, ends.real)
    total.value = add_valid(r, total.value, raw, valid)
    if r.kind.gaps:
        total.second = add_valid(r, total.second, v_bits(1, r.kind.source), valid)
    return total


cdef inline void reduce_together(
    const Reducer* r, const Ends* ends, const char** windows, int count, bint single, Cells* total
) noexcept nogil:
    """`single` promises that each window is one whole vector."""
    cdef Py_ssize_t width = cells_per_vector(&r.kind) * size_of(r.kind.source), at = 0
    cdef Reducer lanes = for_lanes(r)
    cdef Cells totals[4]
    cdef Cells first
    cdef int i
    for i in range(count):
        if single:
            totals[i] = read(r, windows[i], 0, r.lanes, True)
        else:
            totals[i] = taken_in(r, ends, ends.start, windows[i] + ends.last, False)
    while not single and adds_reals(r) and at + width < ends.last:  # in pairs, to round less
        for i in range(count):
            first = read(r, windows[i], at, r.lanes, True)
            totals[i] = combine(r, totals[i], taken_in(r, ends, first, windows[i] + at + width, True))
        at += 2 * width
    while not single and at < ends.last:
        for i in range(count):
            totals[i] = taken_in(r, ends, totals[i], windows[i] + at, True)
        at += width
    for i in range(count if r.kind.gaps and sums_integers(&r.kind) else 0):
        totals[i].value = less_bias(r, totals[i].value, totals[i].second)
    total[0] = combine_pairs(&lanes, totals[0], totals[1])
    if count == 4:
        total[0] = combine_pairs(&lanes, total[0], combine_pairs(&lanes, totals[2], totals[3]))


cdef inline void reduce_windows(
    const Reducer* r, const Block* block, Py_ssize_t taps, int count, bint single
) noexcept nogil:
    cdef int per_vector = cells_per_vector(&r.kind), i
    cdef Emitter e = emitter(r, False)
    cdef const char* windows[4]
    cdef Block b = block[0]
    cdef Py_ssize_t left, k
    cdef const char* p
    cdef char* q
    cdef Cells total
    cdef Reducer narrow
    cdef Numbers numbers
    cdef Ends ends
    start_narrow(r, &narrow, &numbers)
    ends.narrow = &narrow
    ends.cells, ends.last = (taps - 1) % per_vector + 1, (taps - 1) // per_vector * per_vector * size_of(r.kind.source)
    ends.real = v_and_not(v_bits(-1, I32), v_mask_from(ends.cells * (VECTOR_BYTES // per_vector)))
    ends.start = centred(r, nothing(r), taps)
    if is_deferring(r):  # in one lane only
        ends.start.value = v_and_not(ends.start.value, v_mask_from(size_of(r.kind.lane)))
    cdef Ends whole = ends  # for windows after which a whole vector can be loaded
    cdef const char* safe = r.reading.end - ends.last - VECTOR_BYTES - max((count - 1) * b.inner.source_step, 0)
    whole.cells = 0
    for k in range(b.outer.count):
        p, q, left = source_at(&b, k, 0), target_at(&b, k, 0), b.inner.count
        while left > 0:
            if likely(left >= count and p <= safe):
                for i in range(count):
                    windows[i] = p + i * b.inner.source_step
                reduce_together(r, &whole, windows, count, single, &total)
                emit(r, &e, q, total, v_zero(), r.lanes, True, NULL)
            else:
                for i in range(count):
                    windows[i] = p + min(i, left - 1) * b.inner.source_step
                reduce_together(r, &ends, windows, count, single, &total)
                emit(r, &e, q, total, v_zero(), min(left, count) * r.lanes // count, False, NULL)
            p, q, left = p + count * b.inner.source_step, q + VECTOR_BYTES, left - count


cdef inline void loop(Reducer r, bint common, const Block* block, const void* given) noexcept nogil:
    cdef const Task* task = <const Task*>given
    r.defers_bias = True
    if r.kind.prepare != READY or task.taps != r.lanes:
        reduce_windows(&r, block, task.taps, most_together(r.kind.lane), False)
    elif task.together == 2:
        reduce_windows(&r, block, r.lanes, 2, True)
    else:
        reduce_windows(&r, block, r.lanes, most_together(r.kind.lane), True)


include "lanes.pxi"
include "integer_sources.pxi"
include "float_sources.pxi"
include "wide_sums.pxi"
include "rare_lanes.pxi"
include "gaps_in_trees.pxi"


cdef void leave_lanes(Context* context, const Pass* step, const Box* box, Py_ssize_t taps, int together) noexcept nogil:
    """Reduce each window of a box to a few lanes. Its channels are pieces of one window, or just one."""
    cdef Loop dims[AXES]
    cdef Task task
    cdef Nest nest
    start_reading(context, box, &task.reading)
    task.taps, task.together = taps, together
    memmove(dims, &box.dims[0], sizeof(dims))
    dims[CHANNEL].source_step, dims[CHANNEL].target_step = taps * source_size(context, box), VECTOR_BYTES // together
    build_nest(&nest, dims, AXES, 0, 0)
    if nest.depth and nest.loops[0].target_step != dims[CHANNEL].target_step:  # the inner loop's must be adjacent
        memmove(&nest.loops[1], nest.loops, nest.depth * sizeof(Loop))
        nest.loops[0], nest.depth = Loop(1, 0, 0), nest.depth + 1
    run_loop(context, &nest, step.loop if box.reads_elements else step.lanes_loop, &task, box, taps)


cdef bint shorten(Context* context, const Pass* step, Box* box, Py_ssize_t* taps, Py_ssize_t piece) noexcept nogil:
    """Make a box's source a dense one, whose windows have a few lanes for each piece of those that it had."""
    cdef int together = most_together(context.chain.lanes.kind.lane)
    cdef Py_ssize_t pieces = taps[0] // piece, rest = taps[0] - pieces * piece, size = VECTOR_BYTES // together
    taps[0] = box.dims[CHANNEL].count = (pieces + (rest > 0)) * size // size_of(context.chain.lanes.kind.lane)
    if not claim_lanes(context, box):
        return False
    box.dims[CHANNEL].count = pieces
    leave_lanes(context, step, box, piece, together)
    box.dims[CHANNEL].count = 1
    cdef Box last = box[0]
    if rest:
        last.source, last.target = box.source + pieces * piece * source_size(context, box), box.target + pieces * size
        leave_lanes(context, step, &last, rest, together)
    turn_around(box)
    return True


cdef void reduce_group(Context* context, const Pass* step, const Box* given, Py_ssize_t taps) noexcept nogil:
    cdef const Kind* kind = &context.chain.lanes.kind
    cdef Py_ssize_t lanes = VECTOR_BYTES // size_of(kind.lane), windows = 1, vector, piece
    cdef Box box = given[0], flat
    cdef int together, axis
    for axis in range(CHANNEL):
        windows *= box.dims[axis].count
    while True:
        vector = cells_per_vector(&context.chain.elements.kind if box.reads_elements else kind)
        if taps <= MOST_VECTORS * vector or (windows >= 12 and not sums_reals(kind) and kind.fields < 3):
            break
        # Pieces go together as windows do, so there should be a multiple of that many.
        vector *= PIECE_VECTORS
        piece = vector if taps >= 32 * vector else taps // (4 * ceil_divide(taps, 4 * vector))
        if not shorten(context, step, &box, &taps, piece):
            return
    if not shorten(context, step, &box, &taps, taps):
        return
    flat = box
    for axis in range(AXES):
        flat.dims[axis].count = 1
    while taps > 1:
        together = min(most_together(kind.lane), taps)
        flat.dims[WIDTH] = Loop(ceil_divide(windows * taps, lanes), VECTOR_BYTES, 0)
        flat.dims[CHANNEL].count, taps = lanes // together, taps // together
        if not claim_lanes(context, &flat):
            return
        flat.dims[CHANNEL].count = 1
        leave_lanes(context, step, &flat, lanes, together)
        turn_around(&flat)
    pack_target(box.dims, size_of(kind.lane))
    box.target, box.target_field = <char*>flat.source, flat.source_field
    turn_around(&box)
    take_target(&box, given)
    fold_line(context, &box, 1, 0)


cdef void run(Context* context, const Pass* step, const Box* box) noexcept nogil:
    cdef Py_ssize_t output = context.tile.outputs[WIDTH].start
    cdef int depth = context.worker.arena.depth
    cdef Box part = box[0]
    cdef Group group
    while output < context.tile.outputs[WIDTH].stop:
        group = aim(context, WIDTH, output, box, &part)
        if group.taps:
            reduce_group(context, step, &part, group.taps)
        else:
            fold_line(context, &part, 0, 0)
        release(context.worker.arena, depth)
        output += group.outputs


cdef bint offer(const Request* request, Pass* step) noexcept nogil:
    cdef const Window* w = &request.axes[WIDTH].window
    cdef const Kind* kind = &request.kind
    if request.first_axis != WIDTH or request.stop_axis != CHANNEL or request.pixel != size_of(kind.lane):
        return False
    if w.dilation > 1 or most_taps(w) < 4:
        return False
    cdef double vectors = ceil(<double>most_taps(w) / cells_per_vector(kind))
    cdef double each = vectors * (COST_SHIFTED_LOAD + prepare_cost(kind) + 0.5 * combine_cost(kind)) + 1
    each += 1.2 * (combine_cost(kind) + 2 * kind.fields * COST_LOOKUP) + 0.5 * (count_groups(w) > 1)
    step.cost = outputs_of(request) * each + calls_cost(request, 4 * count_groups(w))
    step.roundings = ceil_log2(most_taps(w)) + (5 if vectors > 8 else 2)
    step.splits, step.scratch_per_tap = True, 1.0 / 32
    step.scratch_per_output = VECTOR_BYTES / size_of(kind.lane) / 3.0
    return True


cdef Algorithm algorithm = Algorithm("tree", &loops, offer, NULL, run)
ADDRESS = <size_t>&algorithm
