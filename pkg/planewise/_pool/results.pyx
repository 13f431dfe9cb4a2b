"""The end of a tile: its lanes are divided, finished and numbered, and go to their places in the results.

`place` is what the tile's outer axes add to each address.
"""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from planewise._pool.reductions.divisors cimport write_factors
from planewise._pool.reductions.epilogue cimport IndexTask
from planewise._runtime.transfer cimport Mover, copy


cdef enum:
    LONG_PIXEL_BYTES = 256  # enough to be worth a call of its own
    TABLE_BYTES = 16 << 10


cdef char* aim_at_result(
    const Plan* plan, const Context* context, const Steps* place, bint indices, Loop* dims
) noexcept nogil:
    """Give a box the steps of a result, and return the tile's address in that."""
    cdef char* address = context.worker.arrays.target.first + place.target
    cdef int axis
    if indices:
        address = context.worker.arrays.second_target.first + place.indices
    for axis in range(AXES):
        dims[axis].target_step = plan.axes[axis].steps.indices if indices else plan.axes[axis].steps.target
        address += context.tile.outputs[axis].start * dims[axis].target_step
    return address


cdef void finish_box(const Plan* plan, Context* context, const Box* box, int axis, const char* factors) noexcept nogil:
    """With factors, the axes from this one on are a single run."""
    cdef FinishTask task = context.finishing
    cdef Nest nest
    task.divisor, task.factors, task.field_step = box.divisor, factors, box.source_field
    if factors == NULL:
        build_nest(&nest, box.dims, AXES, size_of(plan.chain.lanes.kind.lane), size_of(plan.finish.result))
    else:
        build_nest(&nest, box.dims, axis, 0, 0)
        for axis in range(axis, AXES):
            nest.run *= box.dims[axis].count
    walk(&nest, plan.finish_loop, &task, box.source, box.target)


cdef bint is_one_run(const Plan* plan, const Box* box, int axis) noexcept nogil:
    cdef Py_ssize_t size = size_of(plan.finish.result)
    cdef int inner
    for inner in range(AXES - 1, axis - 1, -1):
        if box.dims[inner].count > 1 and box.dims[inner].target_step != size:
            return False
        if inner > axis and box.dims[inner].count != plan.axes[inner].window.outputs:
            return False
        size *= box.dims[inner].count
    return True


cdef bint finish_by_factors(const Plan* plan, Context* context, const Box* box, int axis) noexcept nogil:
    """Where edges come often, a table of factors is quicker than a call for each edge."""
    cdef Range outputs = context.tile.outputs[axis], some
    cdef Py_ssize_t inside = size_of(plan.finish.work)
    cdef double shares = 1
    cdef int depth = context.worker.arena.depth, inner
    cdef char* table
    if plan.counts_cells or plan.finish.ending == WIDE_MEAN or not is_one_run(plan, box, axis):
        return False
    for inner in range(axis + 1, AXES):
        inside, shares = inside * box.dims[inner].count, shares * plan.axes[inner].share
    if axis == plan.factors_axis:
        finish_box(plan, context, box, axis, plan.factors + outputs.start * inside)
        return True
    if not shares or inside >= LONG_PIXEL_BYTES:
        return False
    cdef Group alike = group_at(&plan.axes[axis].window, outputs.start, outputs.stop, plan.axes[axis].counted)
    if alike.outputs == length(outputs):
        return False
    cdef Py_ssize_t each = min(length(outputs), TABLE_BYTES // inside)
    cdef Box part = box[0]
    table = claim(context.worker.arena, each * inside)
    while table != NULL and outputs.start < outputs.stop:
        some = Range(outputs.start, min(outputs.start + each, outputs.stop))
        write_factors(table, &plan.finish, &plan.axes[axis], some, inside // size_of(plan.finish.work), shares)
        part.dims[axis].count, outputs.start = length(some), some.stop
        finish_box(plan, context, &part, axis, table)
        part.source += each * part.dims[axis].source_step
        part.target += each * part.dims[axis].target_step
    release(context.worker.arena, depth)
    return True


cdef void finish_in_boxes(
    const Plan* plan, Context* context, const Pass* fused, const Box* box, int axis, double real
) noexcept nogil:
    """Finish in boxes whose divisors are equal, or differ only as a table or the `fused` last pass says.

    `real` is the cells that each window has along the axes before this one.
    """
    cdef const Axis* a = &plan.axes[axis]
    cdef Range outputs = context.tile.outputs[axis]
    cdef Box part = box[0]
    cdef Py_ssize_t output = outputs.start
    cdef Group group
    if fused != NULL and axis == fused.first_axis:
        for axis in range(fused.stop_axis, CHANNEL):
            part.divisor *= plan.axes[axis].share
        fused.algorithm.run(context, fused, &part)
    elif axis == CHANNEL:
        if plan.counts_cells:
            part.divisor = box.divisor - real if plan.counts_padding else plan.divisor
        finish_box(plan, context, &part, axis, NULL)
    elif a.share and not plan.counts_padding and (axis != plan.factors_axis or fused != NULL):
        part.divisor *= a.share
        finish_in_boxes(plan, context, fused, &part, axis + 1, real)
    elif fused != NULL or not finish_by_factors(plan, context, box, axis):
        while output < outputs.stop:
            group = group_at(&a.window, output, outputs.stop, a.counted)
            part.divisor = box.divisor * (a.share or group.taps)
            if plan.counts_padding:
                group = group_at(&a.window, output, output + group.outputs, Range(0, a.window.size))
            part.source = box.source + (output - outputs.start) * box.dims[axis].source_step
            part.target = box.target + (output - outputs.start) * box.dims[axis].target_step
            part.dims[axis].count, output = group.outputs, output + group.outputs
            finish_in_boxes(plan, context, fused, &part, axis + 1, real * group.taps)


cdef void repair(const Block* block, const void* given) noexcept nogil:
    """Replace only the floats that overflow or underflow may have spoilt, so that the others keep their bits."""
    cdef const Plan* plan = <const Plan*>given
    cdef int size = size_of(plan.finish.result)
    cdef uint64_t magnitudes = magnitude_bits(plan.finish.result), infinity = infinity_bits(plan.finish.result), old = 0
    cdef Py_ssize_t j, k
    cdef char* q
    for k in range(block.outer.count):
        for j in range(block.inner.count):
            q = target_at(block, k, j)
            old = (<uint64_t*>q)[0] if size == 8 else (<unsigned int*>q)[0] if size == 4 else (<unsigned short*>q)[0]
            if not plan.least_trusted <= old & magnitudes < infinity:
                memcpy(q, source_at(block, k, j), size)


cdef void copy_out(
    const Plan* plan, Context* context, const Steps* place, Box* box, bint indices, Py_ssize_t offset
) noexcept nogil:
    """Copy the source of a box, in scratch memory, to a result. A mask counts as `indices` of type BOOL."""
    cdef Type type = (
        plan.index_type if indices else plan.chain.lanes.kind.lane if plan.stage & PARTIAL else plan.finish.result
    )
    cdef Mover mover = Mover(size_of(type), 1, <const char*>(1ULL << 62))
    cdef char* target = aim_at_result(plan, context, place, indices, box.dims) + offset
    cdef Nest nest
    if plan.repairs:
        build_nest(&nest, box.dims, AXES, 0, 0)
        walk(&nest, repair, plan, box.source, target)
    else:
        copy(&mover, box.dims, AXES, box.source, target)


cdef void number(const Plan* plan, Context* context, const Steps* place, const Box* positions) noexcept nogil:
    """Positions count from the tile's first plane; indices, from the start of their space."""
    cdef const Axis* axes = &plan.axes[0]
    cdef IndexTask task = IndexTask(
        plan.first_index + place.space + context.tile.outputs[PLANE].start * axes[PLANE].steps.space, 0,
        axes[WIDTH].position_step, axes[WIDTH].steps.space, axes[CHANNEL].steps.space,
    )
    cdef Py_ssize_t size = size_of(plan.chain.lanes.kind.lane), run = 1
    cdef Box box = positions[0]
    cdef Loop planes
    cdef int axis
    if plan.stage & MERGE:  # its lanes hold indices already
        task = IndexTask(0, 0, 1, 1, 1)
    else:
        task.drift = axes[PLANE].steps.space - axes[PLANE].position_step // task.channels * task.pixel_step
    if task.channels == 1:
        task.channel_step = 1
    for axis in range(DEPTH, AXES):
        run *= box.dims[axis].count
    box.target = aim_at_result(plan, context, place, not plan.stage & PARTIAL, box.dims)
    cdef bint direct = not plan.stage & PARTIAL and lies_dense(box.dims, size_of(plan.index_type))
    if not direct:
        box.target = claim(context.worker.arena, pack_target(box.dims, size_of(plan.index_type)))
        if box.target == NULL:
            return
    planes = Loop(box.dims[PLANE].count, run * max(size, 4), box.dims[PLANE].target_step)
    walk_loops(&planes, 1, run, plan.index_loop, &task, box.source, box.target)
    if not direct:
        turn_around(&box)
        copy_out(plan, context, place, &box, not plan.stage & PARTIAL, plan.target_field * (plan.stage & PARTIAL))


cdef bint lies_dense(const Loop* dims, Py_ssize_t size) noexcept nogil:
    """Whether each plane of a box's target does."""
    cdef int axis
    for axis in range(CHANNEL, PLANE, -1):
        if dims[axis].count > 1 and dims[axis].target_step != size:
            return False
        size *= dims[axis].count
    return True


cdef bint claim_results(const Plan* plan, Context* context, Box* box, bint positions) noexcept nogil:
    """Give a box a dense target in scratch memory. Its second field is for 32-bit positions, or for a mask."""
    cdef FinishTask* task = &context.finishing
    cdef Py_ssize_t size = size_of(plan.finish.result), count = pack_target(box.dims, size) // size
    box.target_field = count * size + 63 & ~63
    box.target = claim(context.worker.arena, box.target_field + count * (4 * positions + plan.gives_mask))
    task.values, task.indices = box.target, box.target + box.target_field
    if plan.gives_mask:
        task.mask = task.indices
    return box.target != NULL


cdef void deliver_finished(const Plan* plan, Context* context, const Steps* place, const Box* results) noexcept nogil:
    """From the target that `claim_results` gave a box."""
    cdef Box box = results[0]
    turn_around(&box)
    copy_out(plan, context, place, &box, False, 0)
    if plan.gives_mask:
        pack_target(box.dims, 1)
        box.target += box.target_field
        turn_around(&box)
        copy_out(plan, context, place, &box, True, 0)


cdef void deliver(const Plan* plan, Context* context, const Steps* place, Box* box) noexcept nogil:
    """The source of the box has the tile's lanes, densely."""
    cdef Box results = box[0]
    cdef int field
    if plan.stage & PARTIAL:
        for field in range(1 if plan.index_type != BOOL else plan.chain.lanes.kind.fields):
            results.source = box.source + field * box.source_field
            copy_out(plan, context, place, &results, False, field * plan.target_field)
    elif plan.finish.ending == AS_IS:
        copy_out(plan, context, place, &results, False, 0)
    else:
        if not plan.detours:
            results.target = aim_at_result(plan, context, place, False, results.dims)
        elif not claim_results(plan, context, &results, False):
            return
        results.divisor = plan.divisor
        finish_in_boxes(plan, context, NULL, &results, DEPTH, 1)
        if plan.detours:
            deliver_finished(plan, context, place, &results)
    if plan.index_type != BOOL:
        box.source += box.source_field
        number(plan, context, place, box)
