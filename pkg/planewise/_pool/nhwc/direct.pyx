"""Direct reduction: each lane of the target reduces the same lane of a few shifted runs of the source.

It applies to anything, and other algorithms use it for their plain steps. Many taps go up a tree of eights,
which keeps float sums accurate (pairwise summation) and reads few streams at a time.
"""

from libc.math cimport ceil

from planewise._pool.nhwc.gaps cimport *
from planewise._pool.nhwc.moments cimport *


cdef enum:
    LISTED = 128  # bins at once


cdef LoopTable loops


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
include "rare_gaps.pxi"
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
    step.roundings = ceil_log2(<Py_ssize_t>taps) + 2 * (taps > 4) + request.kind.gaps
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
