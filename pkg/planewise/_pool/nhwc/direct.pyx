"""Direct reduction: each lane of the target reduces the same lane of a few shifted runs of the source.

It applies to anything, and other algorithms use it for their plain steps. Many taps go up a tree of eights,
which keeps float sums accurate (pairwise summation) and reads few streams at a time.
"""

from libc.math cimport ceil

from planewise._pool.reductions.finisher cimport *


cdef enum:
    WIDEST = 4  # vectors at once, where the taps are not constants
    LISTED = 128  # bins at once


ctypedef struct Task:
    Reading reading
    const Taps* taps
    Py_ssize_t skew  # lanes to start from, so that loads are aligned
    # For short runs, a further loop over windows that each have their own first cell and number of taps.
    int windows
    const Group* groups
    Py_ssize_t target_step


cdef LoopTable loops


cdef inline Cells pair_at(
    const Reducer* r, const char* p, const Py_ssize_t* taps, int lanes, bint whole
) noexcept nogil:
    return combine(r, read(r, p, taps[0], lanes, whole), read(r, p, taps[1], lanes, whole))


cdef inline Cells four_at(
    const Reducer* r, const char* p, const Py_ssize_t* taps, int lanes, bint whole
) noexcept nogil:
    return combine(r, pair_at(r, p, taps, lanes, whole), pair_at(r, p, taps + 2, lanes, whole))


cdef inline bint has_gaps(const Kind* kind) noexcept nogil:
    """Or had: a sum's lanes then keep a count."""
    return kind.gaps or (kind.operator == SUM and kind.fields == 2)


cdef inline void fold_one_by_one(
    const Reducer* r, Cells* totals, int width, const char* p, const Py_ssize_t* taps, int count, int lanes, bint whole
) noexcept nogil:
    """A cell with gaps takes many steps, so each tap has a turn of its own. Reals still add in fours."""
    cdef vec earlier[WIDEST]
    cdef int t = 0, stop, u
    for u in range(width):
        totals[u] = nothing(r)
    while t < count:
        stop = min(t + 4, count) if adds_reals(r) else count
        for u in range(width if adds_reals(r) else 0):
            earlier[u], totals[u].value = totals[u].value, v_zero()
        while t < stop:
            for u in range(width):
                totals[u] = combine(r, totals[u], read(r, p + taps[t], u * r.width, lanes, whole))
            t += 1
        for u in range(width if adds_reals(r) else 0):
            totals[u].value = v_add(totals[u].value, earlier[u], r.kind.lane)


cdef inline void fold(
    const Reducer* r, Cells* totals, int width, const char* p, const Py_ssize_t* taps, int count, bint constant,
    int lanes, bint whole
) noexcept nogil:
    """Reduce `width` vectors, side by side. Taps go in fours, which shortens the chains of latency and rounding."""
    cdef int t = 0, u
    if has_gaps(&r.kind) and not constant:
        if width > 1 and marked_only(r, BY_NODATA):  # copies that need not ask
            fold_one_by_one(r, totals, width, p, taps, count, lanes, whole)
        elif width > 1 and marked_only(r, BY_MASK):
            fold_one_by_one(r, totals, width, p, taps, count, lanes, whole)
        else:
            fold_one_by_one(r, totals, width, p, taps, count, lanes, whole)
    elif constant and count <= 1:
        for u in range(width):
            totals[u] = read(r, p + u * r.width, taps[0], lanes, whole) if count else nothing(r)
    elif constant:
        for u in range(width):
            totals[u] = pair_at(r, p + u * r.width, taps, lanes, whole)
            if count == 3:
                totals[u] = combine(r, totals[u], read(r, p + u * r.width, taps[2], lanes, whole))
            elif count >= 4:
                totals[u] = combine(r, totals[u], pair_at(r, p + u * r.width, taps + 2, lanes, whole))
        for u in range(width if count == 8 else 0):
            totals[u] = combine(r, totals[u], four_at(r, p + u * r.width, taps + 4, lanes, whole))
    else:
        for u in range(width):
            totals[u] = nothing(r)
        if count & 1 or (r.kind.operator == ARGMAX and count):  # a real cell must not tie with nothing
            for u in range(width):
                totals[u] = read(r, p + u * r.width, taps[0], lanes, whole)
            t = count & 1
        if count & 2:
            for u in range(width):
                totals[u] = combine(r, totals[u], pair_at(r, p + u * r.width, taps + t, lanes, whole))
            t += 2
        while t < count:
            for u in range(width):
                totals[u] = combine(r, totals[u], four_at(r, p + u * r.width, taps + t, lanes, whole))
            t += 4
    for u in range(width):
        totals[u] = placed(r, centred(r, totals[u], count), p, u * r.lanes)


cdef inline void fold_runs(
    const Reducer* r, const Emitter* e, const Block* block, const Task* task, const Py_ssize_t* taps, int count,
    bint constant, int width
) noexcept nogil:
    """For runs of a vector or more. The last vector overlaps the one before it, and the first may too."""
    cdef Block b = block[0]
    cdef Py_ssize_t result_width = r.lanes * size_of(r.kind.result), skew = task.skew if VECTOR_BYTES > 16 else 0
    cdef Py_ssize_t turns = (b.run - skew) // (width * r.lanes), done = skew + turns * width * r.lanes, i, _, _j, k
    cdef vec divisor = ready_divisor(r, e, 1)
    cdef Cells totals[WIDEST]
    cdef const char* row
    cdef const char* p
    cdef char* target
    cdef char* q
    for k in range(b.outer.count):
        row, target = source_at(&b, k, 0), target_at(&b, k, 0)
        for _j in range(b.inner.count):
            p, q = row + skew * size_of(r.kind.source), target + skew * size_of(r.kind.result)
            for _ in range(turns):
                prefetch_taps(r, p, taps, count, width)
                fold(r, totals, width, p, taps, count, constant, r.lanes, True)
                emit_vectors(r, e, q, totals, width, divisor)
                p, q = p + width * r.width, q + width * result_width
            i = done if done < b.run else -1 if skew else b.run
            while i < b.run:  # the vectors that are left over, and then the first
                p = row + max(min(i, b.run - r.lanes), 0) * size_of(r.kind.source)
                q = target + max(min(i, b.run - r.lanes), 0) * size_of(r.kind.result)
                fold(r, totals, 1, p, taps, count, constant, r.lanes, True)
                emit_vectors(r, e, q, totals, 1, divisor)
                i = b.run if i < 0 else -1 if skew and i + r.lanes >= b.run else i + r.lanes
            row, target = row + b.inner.source_step, target + b.inner.target_step


cdef inline void fold_short(
    const Reducer* r, const Emitter* e, const Block* block, const Py_ssize_t* taps, int count
) noexcept nogil:
    """For a constant number of taps, and a run of at most one vector."""
    cdef Block b = block[0]
    cdef vec divisor = ready_divisor(r, e, 1)
    cdef Cells total
    cdef Py_ssize_t _, k
    cdef const char* p
    cdef char* q
    for k in range(b.outer.count):
        p, q = source_at(&b, k, 0), target_at(&b, k, 0)
        for _ in range(b.inner.count):
            fold(r, &total, 1, p, taps, count, True, b.run, False)
            emit(r, e, q, total, divisor, b.run, False, NULL)
            p, q = p + b.inner.source_step, q + b.inner.target_step


cdef inline void fold_short_windows(
    const Reducer* r, const Emitter* e, const Block* block, const Task* task
) noexcept nogil:
    cdef Block b = block[0]
    cdef vec divisor = ready_divisor(r, e, 1)
    cdef Cells total
    cdef Py_ssize_t j, k
    cdef Group group
    cdef int w
    for k in range(b.outer.count):
        for w in range(task.windows):
            group = task.groups[w]
            for j in range(b.inner.count):
                fold(
                    r, &total, 1, source_at(&b, k, j) + group.first, task.taps.offsets, group.taps, False, b.run, False
                )
                emit(r, e, target_at(&b, k, j) + w * task.target_step, total, divisor, b.run, False, NULL)


cdef inline void fold_few(
    const Reducer* r, const Emitter* e, const Block* block, const Task* task, int count
) noexcept nogil:
    """The taps stay in registers."""
    cdef Py_ssize_t taps[8]
    cdef int t
    for t in range(count):
        taps[t] = task.taps.offsets[t]
    if count != 8 and block.run < r.lanes + MASKS_ACCESSES:
        fold_short(r, e, block, taps, count)
    else:
        fold_runs(r, e, block, task, taps, count, True, WIDEST if count == 8 else UNROLL)


cdef inline void loop(Reducer r, bint common, const Block* block, const void* given) noexcept nogil:
    cdef const Task* task = <const Task*>given
    cdef Emitter e = emitter(&r, (r.kind.ending == MEAN or r.kind.ending == ROOT_MEAN) and divides(&task.reading))
    cdef int count = task.taps.count
    cdef bint plain = common and r.kind.fields == 1 and r.kind.ending == AS_IS
    r.defers_bias = True
    if has_gaps(&r.kind) and block.run >= r.lanes and task.windows == 1:
        fold_runs(&r, &e, block, task, task.taps.offsets, count, False, WIDEST if common or counts_often(&r.kind) else 1)
    elif has_gaps(&r.kind):
        fold_short_windows(&r, &e, block, task)
    elif common and count == 4:
        fold_few(&r, &e, block, task, 4)
    elif common and count == 2 and r.kind.fields == 1:
        fold_few(&r, &e, block, task, 2)
    elif plain and count == 3:
        fold_few(&r, &e, block, task, 3)
    elif plain and count == 1:
        fold_few(&r, &e, block, task, 1)
    elif plain and count == 8 and block.run >= r.lanes and has_eights(&r.kind):
        fold_few(&r, &e, block, task, 8)
    elif plain and count == 0 and r.kind.prepare == READY:
        fold_few(&r, &e, block, task, 0)
    elif block.run < r.lanes or task.windows > 1:
        fold_short_windows(&r, &e, block, task)
    else:
        fold_runs(&r, &e, block, task, task.taps.offsets, count, False, WIDEST if common and r.kind.fields == 1 else 1)


cdef inline void fold_moments(
    const Reducer* r, Finisher* f, const char* p, char* q, const Py_ssize_t* taps, int count, int lanes, bint whole
) noexcept nogil:
    """A window's first valid cell is its pivot."""
    cdef Emitter e
    cdef Cells sums = nothing(r), cell
    cdef vec pivot = v_zero()
    cdef int t
    set_pivot(r, v_zero())
    for t in range((count if r.kind.gaps else min(count, 1)) - 1, -1, -1):
        cell = read(r, p + taps[t], 0, lanes, whole)
        pivot = v_if_greater(cell.second, v_zero(), cell.third, pivot, F64)
    set_pivot(r, pivot)
    for t in range(not r.kind.gaps and count > 1, count):  # a lone infinity must meet itself
        sums = combine(r, sums, read(r, p + taps[t], 0, lanes, whole))
    if not r.kind.gaps:
        sums.second = all_of(count)
    if r.kind.ending == AS_IS:
        emit(r, &e, q, as_moments(r, sums), v_zero(), lanes, whole, NULL)
    else:
        put_result(r, f, q, variance_from(f, sums, all_of(1.0 / MOST_TAPS), NULL), lanes, whole)


cdef inline void moments_loop(Reducer r, bint common, const Block* block, const void* given) noexcept nogil:
    cdef const Task* task = <const Task*>given
    cdef Py_ssize_t left, j, k
    cdef const char* p
    cdef char* q
    cdef Finisher f
    cdef int count, w
    if r.kind.ending != AS_IS:
        f = finisher_within(&r, 3)
    for k in range(block.outer.count):
        for w in range(task.windows):
            for j in range(block.inner.count):
                p, q = source_at(block, k, j) + task.groups[w].first, target_at(block, k, j) + w * task.target_step
                left, count = block.run, task.groups[w].taps
                while left >= r.lanes:
                    fold_moments(&r, &f, p, q, task.taps.offsets, count, r.lanes, True)
                    p, q, left = p + r.width, q + r.lanes * size_of(r.kind.result), left - r.lanes
                if left:
                    fold_moments(&r, &f, p, q, task.taps.offsets, count, left, False)


cdef inline bint has_eights(const Kind* kind) noexcept nogil:
    """Wide vectors wait for the cache, and not for instructions."""
    return is_popular(kind) and VECTOR_BYTES == 16


cdef inline bint divides(const Reading* reading) noexcept nogil:
    return not has_exact_reciprocal(reading.finishing.divisor)


include "lanes.pxi"
include "integer_sources.pxi"
include "float_sources.pxi"
include "wide_sums.pxi"
include "fused.pxi"
include "fused_lanes.pxi"
include "fused_argmax.pxi"
include "rare_lanes.pxi"
include "rare_sources.pxi"
include "gaps.pxi"
include "wide_gaps.pxi"
include "moments.pxi"
include "short_moments.pxi"


cdef void fold_taps(Context* context, const Pass* step, const Box* box, const Taps* taps) noexcept nogil:
    cdef Py_ssize_t size = source_size(context, box), lanes = VECTOR_BYTES // size_of(context.chain.lanes.kind.lane)
    cdef Py_ssize_t misfit = 0
    cdef Group group = Group(1, taps.count, 0)
    cdef Task task
    cdef Nest nest
    cdef int i
    start_reading(context, box, &task.reading)
    task.taps, task.skew, task.windows, task.groups, task.target_step = taps, 0, 1, &group, 0
    build_nest(&nest, box.dims, AXES, size, target_size(context, box))
    if nest.run >= 12 * lanes and taps.count > 1:
        # A load that straddles two cache lines counts double, so align those of long runs if all can be.
        for i in range(taps.count):
            misfit |= taps.offsets[i]
        for i in range(nest.depth):
            misfit |= nest.loops[i].source_step
        if misfit & (lanes * size - 1) == 0:
            task.skew = <size_t>(-<Py_ssize_t>box.source & (lanes * size - 1)) // size
    run_loop(context, &nest, context.chain.direct[box.reads_elements][box.finishes], &task, box, taps.count)


cdef inline void space_taps(Taps* taps, int count, Py_ssize_t step) noexcept nogil:
    cdef int t
    taps.count = count
    for t in range(count):
        taps.offsets[t] = t * step


cdef void fold_line(Context* context, const Box* box, Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    """Reduce any number of evenly spaced taps."""
    cdef Taps taps
    if count <= MOST_TAPS:
        space_taps(&taps, count, step)
        fold_taps(context, NULL, box, &taps)
        return
    cdef int depth = context.worker.arena.depth
    cdef Py_ssize_t eights = (count - 1) // 8  # which leaves one to eight taps for a last part
    # Parts that take every so-manyth pixel make long runs of short ones.
    cdef bint interleaves = box.dims[WIDTH].count == 1 and 0 < step < 2048
    cdef int axis = WIDTH if box.dims[WIDTH].count == 1 else SPARE
    cdef Box parts = box[0], rest
    parts.dims[axis] = Loop(eights + 1, step if interleaves else 8 * step, 0)
    if not claim_lanes(context, &parts):
        return
    rest, parts.dims[axis].count = parts, eights
    fold_line(context, &parts, 8, eights * step if interleaves else step)
    rest.source, rest.target = box.source + eights * 8 * step, rest.target + eights * rest.dims[axis].target_step
    rest.dims[axis].count = parts.dims[axis].count = 1
    fold_line(context, &rest, count - 8 * eights, step)
    turn_around(&parts)
    take_target(&parts, box)
    fold_line(context, &parts, eights + 1, parts.dims[axis].source_step)
    release(context.worker.arena, depth)


cdef void fold_bins(Context* context, const Box* box, int axis, Py_ssize_t run) noexcept nogil:
    """Small bins of short runs, for which a call each would cost more than their cells."""
    cdef const Window* w = &context.axes[axis].window
    cdef Range outputs = context.tile.outputs[axis], inputs = context.tile.inputs[axis]
    cdef Py_ssize_t step = box.dims[axis].source_step, output = outputs.start, start = window_start(w, output), first
    cdef Py_ssize_t whole = w.kernel // w.bins, part = w.kernel % w.bins
    cdef Py_ssize_t rest = (w.first_bin + output) * w.kernel % w.bins
    cdef Group groups[LISTED]
    cdef Box rows = box[0]
    cdef Taps taps
    cdef Task task
    cdef Nest nest
    cdef int i
    start_reading(context, box, &task.reading)
    space_taps(&taps, MOST_TAPS, step)
    task.taps, task.groups, task.target_step, task.skew = &taps, groups, box.dims[axis].target_step, 0
    build_nest(&nest, box.dims, axis, 0, 0)
    nest.run = run
    while output < outputs.stop:
        task.windows = min(outputs.stop - output, LISTED)
        for i in range(task.windows):  # Bresenham's walk, to save two divisions
            first, rest = max(start, inputs.start), rest + part
            start += whole + (rest >= w.bins)
            rest -= w.bins * (rest >= w.bins)
            groups[i] = Group(1, max(min(start + (rest > 0), inputs.stop) - first, 0), (first - inputs.start) * step)
        run_loop(context, &nest, context.chain.direct[box.reads_elements][0], &task, &rows, MOST_TAPS * task.windows)
        rows.target, output = rows.target + task.windows * task.target_step, output + task.windows


cdef inline bint lists_bins(const Window* w, double pixel, bint finishes) noexcept nogil:
    return w.bins and pixel < VECTOR_BYTES and most_taps(w) <= MOST_TAPS and not finishes


cdef void fold_axis(Context* context, const Box* box, int axis) noexcept nogil:
    cdef const Window* w = &context.axes[axis].window
    cdef Py_ssize_t output = context.tile.outputs[axis].start
    cdef Box part = box[0]
    cdef Group group
    cdef Nest inside
    if w.bins:
        build_nest(&inside, &box.dims[axis + 1], CHANNEL - axis, source_size(context, box), target_size(context, box))
        if inside.depth == 0 and lists_bins(w, inside.run * size_of(context.chain.lanes.kind.lane), box.finishes):
            fold_bins(context, box, axis, inside.run)
            return
    while output < context.tile.outputs[axis].stop and context.worker.budget >= 0:
        group = aim(context, axis, output, box, &part)
        fold_line(context, &part, group.taps, w.dilation * box.dims[axis].source_step if group.taps > 1 else 0)
        output += group.outputs


cdef void visit_groups(
    Context* context, const Pass* step, const Box* box, int axis, int stop_axis, const Taps* before, GroupRunner runner
) noexcept nogil:
    if axis == stop_axis:
        runner(context, step, box, before)
        return
    cdef Py_ssize_t output = context.tile.outputs[axis].start, apart
    cdef Box part = box[0]
    cdef Group group
    cdef Taps taps
    cdef int i, t
    while output < context.tile.outputs[axis].stop:
        group = aim(context, axis, output, box, &part)
        apart = context.axes[axis].window.dilation * box.dims[axis].source_step if group.taps > 1 else 0
        taps.count = before.count * group.taps
        for i in range(before.count):
            for t in range(group.taps):
                taps.offsets[i * group.taps + t] = before.offsets[i] + t * apart
        visit_groups(context, step, &part, axis + 1, stop_axis, &taps, runner)
        output += group.outputs


cdef void for_each_group(
    Context* context, const Pass* step, const Box* box, int stop_axis, GroupRunner runner
) noexcept nogil:
    """Run each box of windows that have the same taps along the pass's axes before `stop_axis`."""
    cdef Taps itself
    space_taps(&itself, 1, 0)
    visit_groups(context, step, box, step.first_axis, stop_axis, &itself, runner)


cdef void run(Context* context, const Pass* step, const Box* box) noexcept nogil:
    if step.stop_axis == step.first_axis + 1:
        fold_axis(context, box, step.first_axis)
    else:
        for_each_group(context, step, box, step.stop_axis, fold_taps)


cdef double fold_cost(const Kind* kind, double taps, double load) noexcept nogil:
    """For one vector."""
    return taps * (load + prepare_cost(kind)) + (taps - 1) * combine_cost(kind) * 0.7 + emit_cost(kind)


cdef bint offer(const Request* request, Pass* step) noexcept nogil:
    cdef const Window* w = &request.axes[request.stop_axis - 1].window
    cdef double taps = 1, groups = 1, pixel = request.pixel
    cdef int axis
    if request.first_axis == request.stop_axis:
        step.cost, step.streams = request.lines * pixel / VECTOR_BYTES * fold_cost(&request.kind, 1, COST_LOAD), True
        return True
    for axis in range(request.first_axis, request.stop_axis):
        taps *= most_taps(&request.axes[axis].window)
        groups *= count_groups(&request.axes[axis].window)
    step.splits = request.stop_axis == request.first_axis + 1
    if taps > MOST_TAPS:
        if not step.splits or (request.finishes and not request.finishes_lanes):
            return False
        step.scratch_per_tap = 0.125
    step.roundings = ceil_log2(<Py_ssize_t>taps) + 2 * (taps > 4) + has_gaps(&request.kind)
    step.streams = groups == 1 and taps <= 9 and not w.bins

    cdef bint aligned = pixel < 2.0 ** 40 and <Py_ssize_t>pixel % VECTOR_BYTES == 0
    cdef double each = fold_cost(&request.kind, taps, COST_LOAD if aligned else COST_SHIFTED_LOAD), flat = 0
    cdef double vectors = ceil(pixel / VECTOR_BYTES), per_run = 1.5
    if taps > 4 and vectors < WIDEST:
        per_run += 0.4 * taps * vectors
    if pixel < VECTOR_BYTES:
        per_run += COST_PART * request.kind.fields + (not MASKS_ACCESSES) * 0.3 * taps
    if w.stride == 1 and not w.bins:  # neighbouring pixels make one run
        flat = (w.outputs - count_groups(w) + 1.0) / w.outputs
    if taps > MOST_TAPS and w.outputs == 1 and w.dilation == 1:  # and so do the parts of a tree
        flat = 1 - MOST_TAPS / taps
    step.cost = flat * (each * pixel / VECTOR_BYTES + 3.0 / w.outputs) + (1 - flat) * (vectors * each + per_run)
    if step.splits and lists_bins(w, pixel, request.finishes):
        groups /= 12
    step.cost = (
        step.cost * outputs_of(request) * (1 + 0.25 * (taps > MOST_TAPS))
        + calls_cost(request, groups * (1 + 2 * (taps > MOST_TAPS)))
    )
    return True


cdef Algorithm algorithm = Algorithm("direct", &loops, offer, NULL, run)
ADDRESS = <size_t>&algorithm
