"""The work of a pooling job: take each tile through its passes, in cache, and hand it to results.pyx."""

from planewise._pool.nhwc.direct cimport fold_line
from planewise._pool.results cimport *
from planewise._pool.tiles cimport slab_bytes
from planewise._runtime.arena cimport OVERREAD
from planewise._runtime.job cimport OVERFLOW, UNDERFLOW
from planewise._runtime.transfer cimport Mover, copy
from planewise._simd.cpu cimport FLAG_INVALID, FLAG_OVERFLOW, FLAG_UNDERFLOW, float_flags


# One thread's walk over tiles.
ctypedef struct Walk:
    const Plan* plan
    Context context
    Tile tile
    Py_ssize_t outer  # the number of the tile's place along all the outer axes
    Steps place  # what that adds to each address


cdef void shape_as_outputs(const Tile* tile, Box* box) noexcept nogil:
    cdef int axis
    for axis in range(AXES):
        box.dims[axis].count = length(tile.outputs[axis])
    box.divisor, box.finishes = 1, False


cdef bint stage(Walk* walk, Box* box, const Tile* tile) noexcept nogil:
    """Copy a tile's elements, and their mask, to where the loops can read them."""
    cdef const Plan* plan = walk.plan
    cdef Context* context = &walk.context
    cdef Mover mover = Mover(size_of(plan.chain.elements.kind.source), plan.swap, context.worker.arrays.source.high)
    cdef Py_ssize_t size = pack_target(box.dims, mover.item_size)
    cdef const char* mask = context.worker.arrays.second.first + walk.place.mask
    cdef Box masks = box[0]
    cdef int axis
    box.target = claim(context.worker.arena, size)
    if box.target == NULL:
        return False
    copy(&mover, box.dims, AXES, box.source, box.target)
    context.elements.origin += box.target - box.source
    turn_around(box)
    box.reads_elements, context.elements_start, context.elements.end = True, box.source, box.source + size + OVERREAD
    if plan.masked:
        for axis in range(AXES):
            masks.dims[axis].source_step = plan.axes[axis].steps.mask
            mask += tile.inputs[axis].start * plan.axes[axis].steps.mask
        masks.target = claim(context.worker.arena, pack_target(masks.dims, 1))
        if masks.target == NULL:
            return False
        context.elements.mask = masks.target - <size_t>box.source // mover.item_size
        context.elements.mask_end = masks.target + size // mover.item_size + OVERREAD
        mover = Mover(1, 1, context.worker.arrays.second.high)
        copy(&mover, masks.dims, AXES, mask, masks.target)
    return True


cdef void finish_with(Walk* walk, const Pass* step, Box* box) noexcept nogil:
    """Run a last pass that writes results: in their places, or else in scratch memory first."""
    cdef const Plan* plan = walk.plan
    cdef Context* context = &walk.context
    cdef bint detours = plan.detours or (plan.index_type != BOOL and not plan.writes_indices)
    if not detours:
        box.target = aim_at_result(plan, context, &walk.place, False, box.dims)
    elif not claim_results(plan, context, box, plan.index_type != BOOL):
        return
    box.finishes, box.divisor = True, plan.divisor
    finish_in_boxes(plan, context, step, box, DEPTH, 1)
    if detours:
        deliver_finished(plan, context, &walk.place, box)
    if detours and plan.index_type != BOOL:
        turn_around(box)
        box.source += box.source_field
        number(plan, context, &walk.place, box)


cdef bint run_in_slabs(Walk* walk, const Tile* tile, int number, const Box* box) noexcept nogil:
    """Where a pass has left more than the cache holds, take it through the other passes a slab at a time."""
    cdef const Chain* chain = walk.context.chain
    cdef int outermost = CHANNEL, axis = PLANE, i
    for i in range(number, chain.count):
        outermost = min(outermost, chain.passes[i].first_axis)
    while axis < outermost and box.dims[axis].count == 1:
        axis += 1
    if axis == outermost or (axis == PLANE and walk.plan.index_type != BOOL):  # positions count from the first plane
        return False
    cdef Loop dim = box.dims[axis]
    if dim.count * dim.source_step <= 3 * slab_bytes():
        return False
    cdef Py_ssize_t each = max(slab_bytes() // dim.source_step, 1), done = 0
    cdef Tile slab = tile[0]
    cdef Box part
    while done < dim.count:
        part = box[0]
        part.source, part.dims[axis].count = box.source + done * dim.source_step, min(each, dim.count - done)
        slab.outputs[axis].start = tile.outputs[axis].start + done
        slab.outputs[axis].stop = slab.outputs[axis].start + part.dims[axis].count
        run_passes(walk, &slab, number, &part, NULL)
        done += each
    return True


cdef bint resume_in_slabs(Walk* walk, const Tile* tile, const Box* box) noexcept nogil:
    """The same for a first pass that resumes, so that what it leaves never outgrows the cache."""
    cdef Context* context = &walk.context
    cdef const Pass* step = &context.chain.passes[0]
    cdef int axis = step.first_axis
    cdef Range outputs = tile.outputs[axis]
    cdef Tile slab = tile[0]
    cdef Box lanes = box[0], part
    lanes.dims[axis].count = 1
    cdef Py_ssize_t row = max(pack_target(lanes.dims, target_size(context, box)), 1)
    cdef Py_ssize_t each = max(slab_bytes() // 2 // row & ~3, 4)
    lanes.dims[axis].count = each
    if length(outputs) <= 2 * each or not claim_lanes(context, &lanes):
        return False
    while slab.outputs[axis].start < outputs.stop:
        slab.outputs[axis].stop = min(slab.outputs[axis].start + each, outputs.stop)
        part, context.tile = lanes, &slab
        part.dims[axis].count = length(slab.outputs[axis])
        context.resumed = each * (slab.outputs[axis].start > outputs.start)
        step.algorithm.run(context, step, &part)
        context.resumed = 0
        turn_around(&part)
        run_passes(walk, &slab, 1, &part, NULL)
        slab.outputs[axis].start += each
    return True


cdef void run_passes(Walk* walk, const Tile* tile, int number, Box* box, const Box* sink) noexcept nogil:
    """Take a box through the passes from this one on, to the target of a sink, or else to the results."""
    cdef const Plan* plan = walk.plan
    cdef Context* context = &walk.context
    cdef const Pass* step = &context.chain.passes[number]
    cdef bint last = number + 1 == context.chain.count
    cdef int depth = context.worker.arena.depth, axis
    if number and sink == NULL and run_in_slabs(walk, tile, number, box):
        return
    context.tile = tile
    if number == context.chain.count:
        deliver(plan, context, &walk.place, box)
    elif not (number == 0 and step.resumes and not last and sink == NULL and resume_in_slabs(walk, tile, box)):
        for axis in range(step.first_axis, step.stop_axis):
            box.dims[axis].count = length(tile.outputs[axis])
        if step.finishes:
            finish_with(walk, step, box)
        elif last and sink != NULL:
            take_target(box, sink)
            step.algorithm.run(context, step, box)
        elif last and writes_lanes_as_results(plan):
            box.target = aim_at_result(plan, context, &walk.place, False, box.dims)
            step.algorithm.run(context, step, box)
        elif claim_lanes(context, box):
            step.algorithm.run(context, step, box)
            turn_around(box)
            run_passes(walk, tile, number + 1, box, sink)
    release(context.worker.arena, depth)


cdef void reduce_cells(Walk* walk, const Tile* tile, const Box* sink) noexcept nogil:
    cdef const Plan* plan = walk.plan
    cdef Context* context = &walk.context
    cdef Py_ssize_t size = size_of(plan.chain.elements.kind.source), position = 0
    cdef int depth = context.worker.arena.depth, axis
    cdef Box box
    box.source = context.worker.arrays.source.first + walk.place.source
    box.reads_elements, box.finishes, box.divisor, box.source_field, box.target_field = True, False, 1, 0, 0
    for axis in range(AXES):
        box.dims[axis] = Loop(length(tile.inputs[axis]), plan.axes[axis].steps.source, 0)
        box.source += tile.inputs[axis].start * plan.axes[axis].steps.source
        position += tile.inputs[axis].start * plan.axes[axis].position_step * (axis > PLANE)
    if plan.writes_indices:  # positions must be the indices themselves
        position += plan.first_index + walk.place.space + tile.inputs[PLANE].start * plan.axes[PLANE].steps.space
    context.elements.origin = box.source - position * size
    if not plan.staged or stage(walk, &box, tile):
        run_passes(walk, tile, 0, &box, sink)
    release(context.worker.arena, depth)


cdef Range cells_used(const Window* w, Range outputs, Range cells) noexcept nogil:
    """Trim the gaps that a large dilation leaves at the ends of some cells."""
    cdef Range used = Range(cells.stop, cells.start)
    cdef Py_ssize_t output = outputs.start
    cdef Group group
    if w.dilation == 1:
        return cells
    while output < outputs.stop:
        group = group_at(w, output, outputs.stop, cells)
        if group.taps:
            used.start = min(used.start, group.first)
            used.stop = max(used.stop, group.first + (group.outputs - 1) * w.stride + (group.taps - 1) * w.dilation + 1)
        output += group.outputs
    return Range(used.start, max(used.start, used.stop))


cdef void reduce_by_halves(Walk* walk, const Tile* tile, const Box* sink) noexcept nogil:
    """Reduce a tile's cells into the target of a sink, a half at a time if they are too many."""
    cdef Context* context = &walk.context
    cdef Py_ssize_t cells[AXES]
    cdef Py_ssize_t outputs[AXES]
    cdef int depth = context.worker.arena.depth, axis, side
    cdef Box halves = sink[0], half
    cdef Tile part = tile[0]
    halves.reads_elements = False
    for axis in range(AXES):
        cells[axis], outputs[axis] = length(tile.inputs[axis]), length(tile.outputs[axis])
        if cells[axis] == 0:
            turn_around(&halves)
            fold_line(context, &halves, 0, 0)
            return
    axis = axis_to_halve(walk.plan, cells, outputs)
    if axis == AXES:
        reduce_cells(walk, tile, sink)
        return
    halves.dims[SPARE].count = 2
    if not goes_on(context.worker, 0) or not claim_lanes(context, &halves):
        return
    halves.dims[SPARE].count = 1
    for side in range(2):
        part.inputs[axis].start = tile.inputs[axis].start + cells[axis] // 2 * side
        part.inputs[axis].stop = tile.inputs[axis].stop if side else tile.inputs[axis].start + cells[axis] // 2
        part.inputs[axis] = cells_used(&walk.plan.axes[axis].window, tile.outputs[axis], part.inputs[axis])
        half = halves
        half.target += side * halves.dims[SPARE].target_step
        reduce_by_halves(walk, &part, &half)
    turn_around(&halves)
    take_target(&halves, sink)
    fold_line(context, &halves, 2, halves.dims[SPARE].source_step)
    release(context.worker.arena, depth)


cdef void aim_at_part(const Walk* walk, Py_ssize_t task, Box* box) noexcept nogil:
    """Make a box's target the lanes of one part of a tile, in the memory that threads share."""
    cdef const Kind* kind = &walk.plan.chain.lanes.kind
    shape_as_outputs(&walk.tile, box)
    pack_target(box.dims, size_of(kind.lane))
    box.target_field = walk.plan.tile_bytes
    box.target = walk.context.worker.arrays.shared + task * kind.fields * walk.plan.tile_bytes


cdef void reduce_part(Walk* walk, Py_ssize_t task) noexcept nogil:
    cdef Tile part = walk.tile
    cdef Range* inputs = &part.inputs[walk.plan.parted_axis]
    cdef Py_ssize_t each = ceil_divide(length(inputs[0]), walk.plan.parts)
    cdef Box sink
    inputs.start = min(inputs.start + task % walk.plan.parts * each, inputs.stop)
    inputs.stop = min(inputs.start + each, inputs.stop)
    aim_at_part(walk, task, &sink)
    reduce_by_halves(walk, &part, &sink)


cdef void pool_tile(Walk* walk, Py_ssize_t number) noexcept nogil:
    cdef const Plan* plan = walk.plan
    cdef Context* context = &walk.context
    cdef Box lanes, parts
    cdef int axis
    if plan.parts == 1 and not plan.halves and not plan.stage & MERGE:
        reduce_cells(walk, &walk.tile, NULL)
        return
    shape_as_outputs(&walk.tile, &lanes)
    if not claim_lanes(context, &lanes):
        return
    if plan.stage & MERGE:
        parts, parts.reads_elements, parts.source_field = lanes, False, plan.source_field
        parts.source = context.worker.arrays.source.first + walk.place.source
        for axis in range(AXES):
            parts.dims[axis].source_step = plan.axes[axis].steps.source
            parts.source += walk.tile.outputs[axis].start * plan.axes[axis].steps.source
        fold_line(context, &parts, plan.given_parts, plan.part_step)
    elif plan.parts > 1:
        aim_at_part(walk, number * plan.parts, &parts)
        turn_around(&parts)
        take_target(&parts, &lanes)
        fold_line(context, &parts, plan.parts, plan.chain.lanes.kind.fields * plan.tile_bytes)
    else:
        reduce_by_halves(walk, &walk.tile, &lanes)
    turn_around(&lanes)
    context.tile = &walk.tile
    deliver(plan, context, &walk.place, &lanes)
    release(context.worker.arena, 0)


cdef inline void place_along(Walk* walk, int axis, Py_ssize_t start, Py_ssize_t tiles) noexcept nogil:
    cdef const Axis* a = &walk.plan.axes[axis]
    cdef Range outputs = Range(start, start + tiles * a.tile)
    if outputs.stop + (a.tile - 1) * (axis == CHANNEL) >= a.window.outputs:
        outputs.stop = a.window.outputs
    walk.tile.outputs[axis], walk.tile.inputs[axis] = outputs, cells_under(&a.window, outputs)
    if axis == WIDTH and outputs.stop == a.window.outputs and a.window.size - walk.tile.inputs[axis].stop < 8:
        walk.tile.inputs[axis].stop = a.window.size  # a few unused cells are worth reading, to keep rows contiguous


cdef void place_outer(Walk* walk, Py_ssize_t number) noexcept nogil:
    cdef const Outer* outer
    cdef Steps* place = &walk.place
    cdef Py_ssize_t at
    cdef int axis
    walk.outer, walk.place = number, Steps(0, 0, 0, 0, 0)
    for axis in range(walk.plan.outer_count - 1, -1, -1):
        outer = &walk.plan.outers[axis]
        at, number = number % outer.count, number // outer.count
        place.source, place.mask = place.source + at * outer.steps.source, place.mask + at * outer.steps.mask
        place.target, place.indices = place.target + at * outer.steps.target, place.indices + at * outer.steps.indices
        place.space += at * outer.steps.space


cdef void seek(Walk* walk, Py_ssize_t number) noexcept nogil:
    cdef Py_ssize_t count
    cdef int axis
    for axis in range(AXES - 1, -1, -1):
        count = tiles_along(walk.plan, axis) if number else 1
        place_along(walk, axis, number % count * walk.plan.axes[axis].tile if count > 1 else 0, 1)
        number = number // count if count > 1 else number
    place_outer(walk, number)


cdef void advance(Walk* walk) noexcept nogil:
    cdef int axis
    for axis in range(AXES - 1, SPARE, -1):
        if walk.tile.outputs[axis].stop < walk.plan.axes[axis].window.outputs:
            place_along(walk, axis, walk.tile.outputs[axis].stop, 1)
            return
        if walk.tile.outputs[axis].start or axis == walk.plan.joined_axis:
            place_along(walk, axis, 0, 1)
    place_outer(walk, walk.outer + 1)


cdef void start_walk(Walk* walk, const Plan* plan, Worker* worker) noexcept nogil:
    cdef Context* context = &walk.context
    cdef const Recipe* recipe = &plan.chain.elements
    walk.plan, context.worker, context.chain = plan, worker, &plan.chain
    context.axes = &plan.axes[0]
    context.resumed = 0
    context.elements = Reading(
        recipe, NULL, 0, 0, NULL, worker.arrays.source.high, NULL, worker.arrays.second.high, plan.ahead
    )
    if plan.masked:
        context.elements.mask = (
            worker.arrays.second.first - <size_t>worker.arrays.source.first // size_of(recipe.kind.source)
        )
    context.elements_start = worker.arrays.source.low
    context.finishing = FinishTask(
        recipe, &plan.finish, 1, NULL, 0, &worker.faults, worker.arrays.target.first, worker.arrays.second_target.first,
        NULL,
    )
    if plan.gives_mask:
        context.finishing.mask = worker.arrays.second_target.first


cdef void pool_tiles(const Plan* plan, Worker* worker, int phase, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    cdef Py_ssize_t parts = plan.parts if phase == 0 else 1, task = first
    cdef int axis = plan.joined_axis
    cdef Walk walk
    start_walk(&walk, plan, worker)
    seek(&walk, first // parts if parts > 1 else first)
    while task < last and goes_on(worker, 64) and not worker.arena.failed:
        if axis < AXES:
            place_along(&walk, axis, walk.tile.outputs[axis].start, min(last - task, plan.most_joined))
            task += length(walk.tile.outputs[axis]) - 1
        while True:
            if parts > 1:
                reduce_part(&walk, task)
            else:
                pool_tile(&walk, task)
            if not (walk.context.chain.elements.kind.quick and float_flags() & FLAG_INVALID):
                break
            walk.context.chain = &plan.exact  # for the tiles that follow too, as NaNs seldom come alone
        task += 1
        if task < last and (parts == 1 or task % parts == 0):
            advance(&walk)
    if plan.chain.elements.kind.operator == SUM and is_float(plan.chain.elements.kind.lane):
        worker.faults |= (
            OVERFLOW * (float_flags() & FLAG_OVERFLOW != 0) | UNDERFLOW * (float_flags() & FLAG_UNDERFLOW != 0)
        )
