"""The ways to reduce an axis of a tile. Windows are separable, so pooling is a chain of them."""

from libc.string cimport memcpy

from planewise._kernels.codes cimport *
from planewise._kernels.machine cimport loops
from planewise._kernels.nest cimport Nest, build_nest, walk_loops
from planewise._kernels.pooling.geometry cimport *
from planewise._kernels.pooling.sweeps cimport run_sweep
from planewise._kernels.tasks cimport *


cdef unsigned char RAMP[128]
cdef char STEP[128]
RAMP, STEP = list(range(128)), [0] * 64 + [-1] * 64
cdef Py_ssize_t LADDER_BYTES = 18 << 10  # so that two such buffers stay in the first cache


cdef inline Py_ssize_t start_reading(const Context* context, const Recipe* recipe, Reading* reading) noexcept nogil:
    """Fill in a task, and return the size of what it writes."""
    reading.recipe, reading.finishing, reading.twin = recipe, context.finishing, context.twin
    reading.origin, reading.ahead = context.origin, context.ahead if recipe != context.ready else 0
    reading.end = context.source_end if context.in_source and recipe != context.ready else context.scratch_end
    return size_of(recipe.lane if context.finishing == NULL else context.finishing.finish.result)


cdef inline void run_folds(
    const Context* context, const Work* work, Reading* task, BlockLoop loop, Py_ssize_t misfit
) noexcept nogil:
    """`misfit` has the bits of all the distances between taps."""
    cdef const Recipe* recipe = work.recipe
    cdef Py_ssize_t size = size_of(recipe.source), lanes = <unsigned>loops.vector_bytes // size_of(recipe.lane)
    cdef Nest nest
    cdef int level
    build_nest(&nest, work.dims, AXES, size, start_reading(context, recipe, task))
    task.second_lane = lanes
    if nest.run >= 6 * lanes:
        # A load that straddles two cache lines counts double, so align those of long runs if all can be.
        for level in range(nest.depth):
            misfit |= nest.loops[level].source_step
        if misfit & (lanes * size - 1) == 0:
            task.second_lane -= <size_t>(<Py_ssize_t>work.source & (lanes * size - 1)) // size
    walk_loops(nest.loops, nest.depth, nest.run, loop, task, work.source, work.target)


cdef void fold(const Context* context, const Work* work, FoldTask* task) noexcept nogil:
    cdef Py_ssize_t misfit = 0 if task.count > 1 else 1
    cdef Nest nest
    cdef int t
    for t in range(task.count):
        misfit |= task.taps[t]
    if context.finishing != NULL and context.divisor_per_tap:
        context.finishing.divisor = context.divisor_per_tap * task.count
    if not task.repeated:
        run_folds(context, work, &task.reading, loops.fold, misfit)
        return
    # The lanes to leave out are those of one vector, so runs must not merge.
    start_reading(context, work.recipe, &task.reading)
    task.reading.second_lane = 0
    build_nest(&nest, work.dims, CHANNEL, 0, 0)
    walk_loops(nest.loops, nest.depth, work.dims[CHANNEL].count, loops.fold, task, work.source, work.target)


cdef inline void set_taps(FoldTask* task, int count, Py_ssize_t step) noexcept nogil:
    cdef int t
    task.count, task.repeated, task.piles, task.halving = count, 0, False, NULL
    for t in range(count):
        task.taps[t] = t * step


cdef void pile(const Context* context, const Work* work, Py_ssize_t taps, Py_ssize_t step) noexcept nogil:
    """Fold one run into scratch memory a tap at a time: a single stream is the quickest to read."""
    cdef Block block = Block(work.source, work.target, Loop(1, 0, 0), Loop(1, step, 0), work.dims[CHANNEL].count)
    cdef FoldTask task
    set_taps(&task, 1, 0)
    start_reading(context, work.recipe, &task.reading)
    task.reading.second_lane = <unsigned>loops.vector_bytes // size_of(work.recipe.lane)
    loops.fold(&block, &task)
    block.source, block.inner.count, task.piles = work.source + step, taps - 1, True
    loops.fold(&block, &task)


cdef void fold_line(
    const Context* context, const Work* work, Py_ssize_t taps, Py_ssize_t step, int repeated, char* free
) noexcept nogil:
    """Fold evenly spaced taps. The last is drawn back by `repeated` lanes, which it leaves out.

    Many taps go up a tree, which keeps sums accurate and reads few streams at a time.
    """
    cdef FoldTask task
    cdef Work level
    cdef Py_ssize_t each, parts, size, part
    cdef char* partial
    cdef int axis
    if taps <= MAX_TAPS:
        set_taps(&task, taps, step)
        if repeated:
            task.repeated = repeated
            task.taps[taps - 1] -= repeated * size_of(work.recipe.source)
        fold(context, work, &task)
        return
    level = work[0]
    size = pack_target(level.dims, size_of(work.recipe.lane))
    cdef bint piles = context.piles
    cdef Context below = context[0]  # the top of the tree, where nothing finishes
    below.finishing, below.piles = NULL, False
    each, size = MAX_TAPS + 1 if piles else 8, (size + 63) & ~63 if piles else size
    parts = steps_within(taps - (not piles), each)
    if piles:  # in step with the source, or its loads would seem to depend on the last few stores
        free += (work.source - free) & 4032
    level.target = partial = take(&free, parts * size)
    # A tile has one batch item, which frees that loop for the parts.
    if piles:
        for part in range(parts):
            pile(&below, &level, min(each, taps - part * each), step)
            level.source += each * step
            level.target += size
    else:
        level.dims[BATCH] = Loop(parts - 1, each * step, size)
        fold_line(&below, &level, each, step, 0, free)
        level.source += (parts - 1) * each * step
        level.target += (parts - 1) * size
        level.dims[BATCH].count = 1
        fold_line(&below, &level, taps - (parts - 1) * each, step, repeated, free)

    level.source, level.target, level.recipe = partial, work.target, context.ready
    turn_around(level.dims)
    for axis in range(AXES):
        level.dims[axis].target_step = work.dims[axis].target_step
    below.finishing = context.finishing
    fold_line(&below, &level, parts, size, 0, free)


cdef inline Group aim(
    const Context* context, int axis, Py_ssize_t output, const char* source, char* target, Loop dim, Work* work
) noexcept nogil:
    """Point the work at the group that starts at `output`, given where the tile starts."""
    cdef const Window* w = &context.windows[axis]
    cdef Range outputs = context.tile.outputs[axis], inputs = context.tile.inputs[axis]
    cdef Group group = group_at(w, output, outputs.stop, inputs)
    work.source = source + (group.first - inputs.start) * dim.source_step
    work.target = target + (output - outputs.start) * dim.target_step
    work.dims[axis] = Loop(group.outputs, w.stride * dim.source_step if group.outputs > 1 else 0, dim.target_step)
    return group


cdef inline void sweep_rows(
    const Context* context, const Work* work, SweepTask* task, const RollTask* roll, Py_ssize_t result_size
) noexcept nogil:
    cdef Py_ssize_t channels = context.sweep.channels
    cdef Nest nest
    build_nest(&nest, work.dims, WIDTH, 0, 0)
    run_sweep(
        context.sweep, task, roll, context.tile.outputs[WIDTH], &nest,
        work.source - context.tile.inputs[WIDTH].start * channels * size_of(work.recipe.source),
        work.target - context.tile.outputs[WIDTH].start * channels * result_size,
    )


cdef void sweep(const Context* context, const Work* work, const FoldTask* rows) noexcept nogil:
    cdef SweepTask task
    if context.finishing != NULL and context.divisor_per_tap:
        context.finishing.divisor = context.divisor_per_tap * rows.count
    task.count = rows.count
    task.taps = &rows.taps[0]
    sweep_rows(context, work, &task, NULL, start_reading(context, work.recipe, &task.reading))


cdef inline double common_divisor(const Context* context) noexcept nogil:
    return 1 if context.finishing == NULL else max(context.finishing.divisor, 1)


cdef void cascade(const Context* context, const Work* work) noexcept nogil:
    cdef const Window* w = &context.windows[WIDTH]
    cdef Range outputs = context.tile.outputs[WIDTH], inputs = context.tile.inputs[WIDTH]
    cdef Py_ssize_t pixel = work.dims[WIDTH].source_step, covered = 1, shift, level
    cdef unsigned char tables[64 * (MOST_LOOKUPS + 1)]
    cdef CascadeTask task
    cdef Nest rows
    start_reading(context, work.recipe, &task.reading)
    task.tables, task.levels, task.cells = tables, 0, length(inputs) * pixel
    task.lag = (window_start(w, outputs.start) + (w.kernel - 1) * w.dilation - inputs.start) * pixel
    task.stop = task.lag + length(outputs) * pixel
    task.head = min(loops.table_bytes, task.stop - task.lag)
    task.beyond = &STEP[64 - (task.cells & (loops.table_bytes - 1))]
    for level in range(MOST_LOOKUPS):
        shift = min(covered, w.kernel - covered)
        memcpy(&tables[level * loops.table_bytes], &RAMP[loops.table_bytes - shift * w.dilation * pixel], 64)
        covered, task.levels = covered + shift, task.levels + (shift > 0)
    memcpy(&tables[MOST_LOOKUPS * loops.table_bytes], &RAMP[task.lag & (loops.table_bytes - 1)], 64)
    build_nest(&rows, work.dims, WIDTH, 0, 0)
    walk_loops(rows.loops, rows.depth, 1, loops.cascade, &task, work.source, work.target)


cdef void roll(const Context* context, Pass step, Work* work) noexcept nogil:
    """Reduce H and W."""
    cdef const Window* w = &context.windows[HEIGHT]
    cdef Range outputs = context.tile.outputs[HEIGHT], inputs = context.tile.inputs[HEIGHT]
    cdef Loop rows = work.dims[HEIGHT], pixels = work.dims[WIDTH]
    cdef Py_ssize_t start = window_start(w, outputs.start), stop = window_start(w, outputs.stop - 1) + w.kernel
    cdef Band whole = Band(length(outputs), inputs.start - start, max(stop - inputs.stop, 0))
    cdef const char* source = work.source - whole.before * rows.source_step
    cdef char* target = work.target
    cdef Py_ssize_t band = steps_within(whole.windows, steps_within(whole.windows, step.band)), first = 0, output
    cdef RollTask task
    cdef SweepTask segments
    cdef Group group
    task.kernel, task.stride, task.whole, task.band, task.sweep = w.kernel, w.stride, whole, band, NULL
    task.source_step, task.target_step = rows.source_step, rows.target_step
    task.counts_rows = context.finishing != NULL and context.divisor_per_tap != 0
    task.divisor = context.divisor_per_tap if task.counts_rows else common_divisor(context)
    work.dims[HEIGHT].count = 1
    if context.sweep != NULL:
        work.source, task.sweep, segments.reading.recipe = source, &segments, work.recipe
        sweep_rows(context, work, &segments, &task, start_reading(context, work.recipe, &task.reading))
    else:
        task.tap_step = context.windows[WIDTH].dilation * pixels.source_step
        while first < whole.windows:
            task.whole, output = band_at(&whole, first, band), context.tile.outputs[WIDTH].start
            while output < context.tile.outputs[WIDTH].stop:
                group = aim(context, WIDTH, output, source, target, pixels, work)
                task.taps = group.taps
                if task.counts_rows:
                    task.divisor = context.divisor_per_tap * group.taps
                run_folds(context, work, &task.reading, loops.roll, task.tap_step | rows.source_step)
                output += group.outputs
            source += band * w.stride * rows.source_step
            target += band * rows.target_step
            first += band
    work.dims[HEIGHT], work.dims[WIDTH] = rows, pixels


cdef void fold_axes(
    const Context* context, int axis, Pass rest, Work* work, FoldTask* before, char* free
) noexcept nogil:
    """Reduce adjacent axes at once, with each tap `before` them repeated along each."""
    if axis == rest.stop_axis or before.count == 0:
        fold(context, work, before)
        return
    if axis == WIDTH and rest.method == SWEEP:
        sweep(context, work, before)
        return
    cdef const char* source = work.source
    cdef char* target = work.target
    cdef Loop dim = Loop(work.dims[axis].count, work.dims[axis].source_step, work.dims[axis].target_step)
    cdef Py_ssize_t output = context.tile.outputs[axis].start, step
    cdef FoldTask task
    cdef Group group
    cdef int i, t
    while output < context.tile.outputs[axis].stop:
        group = aim(context, axis, output, source, target, dim, work)
        step = context.windows[axis].dilation * dim.source_step if group.taps > 1 else 0
        if group.taps > MAX_TAPS:
            fold_line(context, work, group.taps, step, 0, free)
        else:
            set_taps(&task, 0, 0)
            task.count = before.count * group.taps
            for i in range(before.count):
                for t in range(group.taps):
                    task.taps[i * group.taps + t] = before.taps[i] + t * step
            fold_axes(context, axis + 1, rest, work, &task, free)
        output += group.outputs
    work.dims[axis] = dim


cdef void slide(const Context* context, int axis, Work* work, char* free) noexcept nogil:
    """For windows one cell apart: take them in sets, the last of which overlaps the one before."""
    cdef const Window* w = &context.windows[axis]
    cdef Range outputs = context.tile.outputs[axis], inputs = context.tile.inputs[axis], core
    cdef Py_ssize_t step = work.dims[axis].source_step, target_step = work.dims[axis].target_step
    cdef Py_ssize_t output = outputs.start, sets, start, stop
    cdef const char* source = work.source
    cdef char* target = work.target
    cdef int count = MANY_WINDOWS if min(w.kernel, length(outputs)) >= MANY_WINDOWS else FEW_WINDOWS
    cdef SlideTask task
    cdef Nest inside
    start, stop = window_start(w, outputs.start), window_start(w, outputs.stop - 1)
    build_nest(&inside, &work.dims[axis + 1], CHANNEL - axis, size_of(work.recipe.source), size_of(work.recipe.lane))
    if (
        length(outputs) < count or inside.run * size_of(work.recipe.lane) < loops.vector_bytes
        or start + w.kernel <= inputs.start or stop >= inputs.stop  # some window has no cell here
    ):
        run_pass(context, Pass(FOLD, axis, axis + 1, 0), work, free)
        return
    task.windows, task.step, task.target_step = count, step, target_step
    while output < outputs.stop:
        output = min(output, outputs.stop - count)
        start = window_start(w, output)
        stop = start + w.kernel + count - 1
        core = Range(max(start + count - 1, inputs.start), min(start + w.kernel, inputs.stop))
        sets = 1
        if start >= inputs.start and stop <= inputs.stop:
            sets += min(inputs.stop - stop, outputs.stop - output - count) // count
        start, stop = max(start, inputs.start), min(stop, inputs.stop)
        task.before, task.core, task.after = core.start - start, length(core), stop - core.stop
        work.source = source + (start - inputs.start) * step
        work.target = target + (output - outputs.start) * target_step
        work.dims[axis] = Loop(sets, count * step, count * target_step)
        run_folds(context, work, &task.reading, loops.slide, step)
        output += sets * count
    work.dims[axis] = Loop(length(outputs), step, target_step)


cdef int radix_for(Py_ssize_t taps) noexcept nogil:
    """With the remainder it makes at most five taps, for which folds have loops of their own."""
    return 5 if taps % 5 == 0 else 4 if taps % 4 <= 1 else 3


cdef void climb(
    const Context* context, const Work* work, Py_ssize_t taps, Py_ssize_t step,
    const char* cells, char* rungs, Py_ssize_t size
) noexcept nogil:
    """Do the work, a fold of `taps` of the `size` bytes of cells, as a fold of a few sparser folds."""
    cdef int radix = radix_for(taps), t
    cdef Py_ssize_t sparser = taps // radix
    cdef FoldTask task
    if taps <= 5:
        set_taps(&task, taps, step)
    else:
        climb_flat(context, sparser, radix * step, cells, rungs, size)
        set_taps(&task, radix + taps % radix, step)
        for t in range(task.count):
            task.taps[t] += rungs - cells if t < radix else (sparser - 1) * radix * step
    fold(context, work, &task)


cdef void climb_flat(
    const Context* context, Py_ssize_t taps, Py_ssize_t step, const char* cells, char* rungs, Py_ssize_t size
) noexcept nogil:
    """Reduce the window at every cell into the rungs, taking all rows as one."""
    cdef int lane_size = size_of(context.ready.lane), axis
    cdef Work flat
    flat.source, flat.target, flat.recipe = cells, rungs, context.ready
    for axis in range(CHANNEL):
        flat.dims[axis].count = 1
    # Whole vectors, as the rungs are folded in place and no vector may be done twice.
    flat.dims[CHANNEL] = Loop(((size - (taps - 1) * step + 63) & ~63) // lane_size, lane_size, lane_size)
    climb(context, &flat, taps, step, cells, rungs, size)


cdef void ladder(const Context* context, int axis, const Work* work, char* free) noexcept nogil:
    """For wide windows that overlap: the cost grows with the logarithm of the kernel."""
    cdef const Window* w = &context.windows[axis]
    cdef Range outputs = context.tile.outputs[axis], inputs = context.tile.inputs[axis]
    # Leave out the taps that are padding for every output.
    cdef Py_ssize_t start = window_start(w, outputs.start), reach = (length(outputs) - 1) * w.stride
    cdef Py_ssize_t skipped = steps_within(inputs.start - start - reach, w.dilation)
    cdef Py_ssize_t taps = min(w.kernel, steps_within(inputs.stop - start, w.dilation)) - skipped
    if taps <= 0:
        fold_line(context, work, 0, 0, 0, free)
        return
    start += skipped * w.dilation
    cdef Py_ssize_t extent = reach + (taps - 1) * w.dilation + 1
    cdef Range real = Range(min(max(inputs.start - start, 0), extent), min(inputs.stop - start, extent))
    cdef Work part = work[0]
    part.dims[axis].count = extent
    cdef Py_ssize_t size = pack_target(part.dims, size_of(work.recipe.lane))
    cdef Py_ssize_t step = part.dims[axis].target_step, each, done
    cdef int outer

    for outer in range(axis if size > LADDER_BYTES else 0):
        if work.dims[outer].count > 1:
            each = max(LADDER_BYTES // part.dims[outer].target_step, 1)
            part, done = work[0], 0
            while done < work.dims[outer].count:
                part.source = work.source + done * work.dims[outer].source_step
                part.target = work.target + done * work.dims[outer].target_step
                part.dims[outer].count = min(each, work.dims[outer].count - done)
                ladder(context, axis, &part, free)
                done += each
            return

    cdef char* cells = take(&free, size)
    if length(real) < extent:
        part.recipe, part.target = context.ready, cells
        pad_cells(context, axis, &part, real, extent)
    if length(real) > 0:
        part.source = work.source + (start + real.start - inputs.start) * work.dims[axis].source_step
        part.recipe, part.target, part.dims[axis].count = work.recipe, cells + real.start * step, length(real)
        fold_line(context, &part, 1, 0, 0, free)

    turn_around(part.dims)
    for outer in range(AXES):
        part.dims[outer].target_step = work.dims[outer].target_step
    part.source, part.target, part.recipe = cells, work.target, context.ready
    cdef char* rungs = take(&free, size)
    cdef Py_ssize_t tap_step = w.dilation * step if taps > 1 else 0
    if axis != WIDTH or context.sweep == NULL:
        part.dims[axis].count, part.dims[axis].source_step = length(outputs), w.stride * step
        climb(context, &part, taps, tap_step, cells, rungs, size)
        return
    # Small pixels that are a stride apart: reduce every window, then pick those that are wanted.
    climb_flat(context, taps, tap_step, cells, rungs, size)
    pick(context, &part, length(outputs), rungs)


cdef void pick(const Context* context, const Work* work, Py_ssize_t pixels, const char* lanes) noexcept nogil:
    """Sweep the first pixels of the rows of some scratch memory."""
    cdef SweepTask task
    cdef Py_ssize_t tap = 0
    cdef Nest rows
    start_reading(context, context.ready, &task.reading)
    task.count, task.taps = 1, &tap
    build_nest(&rows, work.dims, WIDTH, 0, 0)
    run_sweep(context.sweep, &task, NULL, Range(0, pixels), &rows, lanes, work.target)


cdef void pad_cells(const Context* context, int axis, const Work* work, Range real, Py_ssize_t extent) noexcept nogil:
    cdef Work padding = work[0]
    turn_around(padding.dims)
    if real.start > 0:
        padding.dims[axis].count = real.start
        fold_line(context, &padding, 0, 0, 0, NULL)
    if real.stop < extent:
        padding.target += real.stop * padding.dims[axis].target_step
        padding.dims[axis].count = extent - real.stop
        fold_line(context, &padding, 0, 0, 0, NULL)


cdef void collapse(const Context* context, Pass step, Work* work, char* free) noexcept nogil:
    """For windows of many small pixels: fold each into one vector, then halve those together."""
    cdef Range outputs = context.tile.outputs[WIDTH]
    cdef Py_ssize_t channels = work.dims[CHANNEL].count, pixel_size = channels * size_of(work.recipe.lane)
    cdef Py_ssize_t pixels = 1, fewest = loops.vector_bytes // pixel_size, output = outputs.start, size
    cdef Group group
    while output < outputs.stop:
        group = group_at(&context.windows[WIDTH], output, outputs.stop, context.tile.inputs[WIDTH])
        fewest = min(fewest, group.taps) if group.taps else fewest
        output += group.outputs
    while 2 * pixels <= fewest:
        pixels *= 2

    cdef Work part = work[0]
    cdef Py_ssize_t item_size = size_of(work.recipe.source), lane_size = size_of(work.recipe.lane)
    part.dims[CHANNEL] = Loop(pixels * channels, item_size, 0)
    cdef Nest nest
    cdef FoldTask task
    cdef bint by_fours = False
    if step.band and pixels >= 4 and pixels * pixel_size == loops.vector_bytes:
        part.dims[CHANNEL].count //= 4
        size = pack_target(part.dims, lane_size)
        group = aim(context, WIDTH, outputs.start, work.source, free, part.dims[WIDTH], &part)
        build_nest(&nest, part.dims, CHANNEL, 0, 0)
        by_fours = (
            group.outputs == length(outputs) and 0 < group.taps <= 8 * pixels and nest.depth and nest.loops[0].count >= 4
        )
        if not by_fours:
            part = work[0]
            part.dims[CHANNEL] = Loop(pixels * channels, item_size, 0)
    if not by_fours:
        size = pack_target(part.dims, lane_size)
    cdef char* folded = take(&free, size)
    cdef char* halved = take(&free, size // 2)
    cdef Loop dim = part.dims[WIDTH]
    output = outputs.start
    if by_fours:
        set_taps(&task, steps_within(group.taps, pixels), pixels * channels * item_size)
        task.repeated, task.halving = (-group.taps & (pixels - 1)) * channels, context.sweep.segments[0].tables
        task.taps[task.count - 1] -= task.repeated * item_size
        start_reading(context, work.recipe, &task.reading)
        walk_loops(nest.loops, nest.depth, 1, loops.fold, &task, part.source, folded)
        output, pixels = outputs.stop, pixels // 4
    while output < outputs.stop:
        group = aim(context, WIDTH, output, work.source, folded, dim, &part)
        fold_line(
            context, &part, steps_within(group.taps, pixels), pixels * channels * item_size,
            (-group.taps & (pixels - 1)) * channels, free,
        )
        output += group.outputs

    for output in range(WIDTH):
        part.dims[output].count = 1
    while pixels > 1:
        pixels, size, part.target = pixels // 2, size // 2, halved
        pick(context, &part, size // pixel_size, folded)
        folded, halved = halved, folded
    part = work[0]
    pack_target(part.dims, lane_size)
    turn_around(part.dims)
    for output in range(AXES):
        part.dims[output].target_step = work.dims[output].target_step
    part.source, part.recipe = folded, context.ready
    fold_line(context, &part, 1, 0, 0, free)


cdef void run_pass(const Context* context, Pass step, Work* work, char* free) noexcept nogil:
    cdef FoldTask itself
    if step.method == ROLL:
        roll(context, step, work)
    elif step.method == CASCADE:
        cascade(context, work)
    elif step.method == FOLD or step.method == SWEEP:
        set_taps(&itself, 1, 0)
        fold_axes(context, step.first_axis, step, work, &itself, free)
    elif step.method == SLIDE:
        slide(context, step.first_axis, work, free)
    elif step.method == LADDER:
        ladder(context, step.first_axis, work, free)
    else:
        collapse(context, step, work, free)
