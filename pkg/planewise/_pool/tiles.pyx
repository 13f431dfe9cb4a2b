"""The cutting of a job into tiles that stay in cache.

It never depends on the number of threads, which is why no bit of a result does.
"""

from libc.math cimport ceil

from planewise._pool.plan cimport *

cdef Py_ssize_t tile_bytes, most_bytes, run_bytes


def set_sizes(Py_ssize_t tile=64 << 10, Py_ssize_t most=512 << 10, Py_ssize_t run=2 << 10):
    """The bytes of a tile between two passes, of the most that it should ever take, and of its shortest runs.

    Smaller tiles lose more to set-up than they gain in cache, and shorter runs defeat the prefetcher. Tests shrink
    all three, to take small arrays down the paths of huge ones.
    """
    global tile_bytes, most_bytes, run_bytes
    tile_bytes, most_bytes, run_bytes = tile, most, run


set_sizes()


cdef Py_ssize_t slab_bytes() noexcept nogil:
    return tile_bytes


ctypedef struct Extents:
    Py_ssize_t cells[AXES]
    Py_ssize_t outputs[AXES]
    double all_cells
    double all_outputs


cdef Extents extents_of(const Plan* plan) noexcept:
    cdef Extents e
    cdef int axis
    e.all_cells = e.all_outputs = 1
    for axis in range(AXES):
        e.outputs[axis], e.cells[axis] = plan.axes[axis].tile, reach(&plan.axes[axis].window, plan.axes[axis].tile)
        e.all_cells, e.all_outputs = e.all_cells * e.cells[axis], e.all_outputs * e.outputs[axis]
    return e


cdef double footprint(const Plan* plan) noexcept:
    """The source counts too, or a job that leaves little would not be shared among threads."""
    cdef Extents e = extents_of(plan)
    cdef double read = e.all_outputs
    cdef int axis
    for axis in range(DEPTH, CHANNEL):
        read *= min(most_taps(&plan.axes[axis].window), <double>e.cells[axis] / e.outputs[axis])
    return max(scratch_bytes(plan, e.cells, e.outputs), read * size_of(plan.chain.lanes.kind.lane) / 4)


cdef double fewest_outputs(const Plan* plan, int axis) noexcept:
    """Below which a cut costs more, in work done twice or in short runs, than it gains."""
    cdef const Window* w = &plan.axes[axis].window
    cdef const Pass* step = pass_along(plan, axis)
    cdef double halo = reach(w, 1) - pace(w), pixel = size_of(plan.chain.lanes.kind.lane), run = run_bytes
    cdef int other
    for other in range(axis + 1, AXES):
        pixel *= plan.axes[other].window.size
    if has_wide_windows(plan):
        run /= 4
    elif axis == CHANNEL:  # each cell is read once, so only memory's speed counts
        run *= 8
    if axis == CHANNEL:
        return w.size if w.size * pixel < 2 * run else run / pixel
    if step == &plan.chain.passes[0] and not plan.staged:
        halo = min(halo * step.least_span, max(halo, 1e5 / pixel)) if step.least_span else 0
    else:  # the passes before it do the halo twice; a wide one is worth more than its memory
        halo = min(4 * halo, max(2 * halo, 128))
    return max(halo, run / pixel if axis == WIDTH else 1, 1) / pace(w)


cdef bint has_wide_windows(const Plan* plan) noexcept:
    cdef int axis
    for axis in range(DEPTH, CHANNEL):
        if (
            most_taps(&plan.axes[axis].window) >= max(8, 2 * pace(&plan.axes[axis].window))
            and plan.axes[axis].window.outputs > 1
        ):
            return True
    return False


cdef void cut(Plan* plan, int axis, double outputs) noexcept:
    """Cut an axis into equal tiles of at least about so many outputs."""
    cdef const Pass* step = pass_along(plan, axis)
    cdef Py_ssize_t total = plan.axes[axis].window.outputs, grain = 64 if axis == CHANNEL else 1
    if step != NULL and step.grained_axis == axis:
        grain = step.grain
    cdef Py_ssize_t pieces = <Py_ssize_t>max(total / outputs + 0.5, 1)
    if axis == CHANNEL:
        plan.axes[axis].tile = min(max(total // pieces // grain, 1) * grain, total)
    else:
        plan.axes[axis].tile = min(ceil_divide(ceil_divide(total, pieces), grain) * grain, total)


cdef void fit_cache(Plan* plan) noexcept:
    # Wide windows read each cell many times, so they keep their rows and cut the channels first.
    cdef int[5] wide_order = [PLANE, CHANNEL, DEPTH, HEIGHT, WIDTH]
    cdef bint wide = has_wide_windows(plan)
    cdef double room = tile_bytes, pieces, wanted, fewest
    cdef int turn, axis
    for turn in range(5):
        axis = wide_order[turn] if wide else PLANE + turn
        if plan.axes[axis].tile == 1:
            continue
        pieces = footprint(plan) / room
        if pieces <= 1:
            return
        if pieces < 256:  # a power of two shares out evenly among threads
            pieces = 1 << ceil_log2(<Py_ssize_t>ceil(pieces))
        wanted, fewest = plan.axes[axis].tile / pieces, max(fewest_outputs(plan, axis), 1)
        cut(plan, axis, max(wanted, fewest))
        if wanted * 1.5 >= fewest:
            return
        if wide and pass_along(plan, axis) == &plan.chain.passes[0]:  # the passes after it go in slabs
            room = most_bytes


cdef void part_rows(Plan* plan) noexcept:
    """Threads that shared one image by its channels would prefetch each other's results, so cut its rows too."""
    cdef Axis* rows = &plan.axes[HEIGHT]
    cdef Py_ssize_t pieces = tiles_along(plan, CHANNEL), half = (rows.tile + 8) // 16 * 8  # whole sets of windows
    if 1 < pieces == count_tiles(plan) and rows.tile >= 16 and pass_along(plan, HEIGHT) == &plan.chain.passes[0]:
        rows.tile = max(half, rows.tile - half)


cdef Py_ssize_t count_tiles(const Plan* plan) noexcept:
    cdef Py_ssize_t tiles = 1
    cdef int axis
    for axis in range(plan.outer_count):
        tiles *= plan.outers[axis].count
    for axis in range(AXES):
        tiles *= tiles_along(plan, axis)
    return tiles


cdef void share_cells(Plan* plan, const Extents* e) noexcept:
    """A few huge windows would leave threads idle, so they share the cells instead."""
    cdef const Pass* step
    cdef double parts = min(256 // plan.tiles, e.all_cells * size_of(plan.chain.lanes.kind.lane) / (4 * tile_bytes))
    cdef int axis
    plan.parts = 1
    for axis in range(DEPTH, CHANNEL if plan.tiles < 64 and not plan.stage & MERGE else 0):
        step = pass_along(plan, axis)
        if e.cells[axis] > 1 and step != NULL:
            parts = min(parts, e.cells[axis] / e.outputs[axis], e.all_cells / (32 * e.all_outputs))
            if step.splits and parts >= 4 and e.cells[axis] <= 2 * e.outputs[axis] * most_taps(&plan.axes[axis].window):
                plan.parts, plan.parted_axis = 1 << ceil_log2(<Py_ssize_t>parts + 1) >> 1, axis
            return


cdef void cut_into_tiles(Plan* plan) noexcept:
    cdef int axis
    for axis in range(AXES):
        plan.axes[axis].tile = plan.axes[axis].window.outputs
    fit_cache(plan)
    part_rows(plan)
    cdef Extents e = extents_of(plan)
    plan.tiles, plan.joined_axis, plan.most_bytes = count_tiles(plan), AXES, most_bytes
    plan.halves = axis_to_halve(plan, e.cells, e.outputs) < AXES
    share_cells(plan, &e)
    if plan.parts > 1:  # the last tile of channels may be almost twice the others
        plan.tile_bytes = <Py_ssize_t>e.all_outputs * size_of(plan.chain.lanes.kind.lane)
        plan.tile_bytes = (
            (plan.tile_bytes * (1 + (plan.axes[CHANNEL].tile < plan.axes[CHANNEL].window.size)) + 127) & ~63
        )


cdef void cut_for_sharing(Plan* plan) noexcept:
    """Where size does not matter to the cache, tiles can be thin, to share out evenly, and be joined again."""
    cdef int axis = WIDTH, other
    cdef double rows = 1
    for other in range(WIDTH - 1, SPARE, -1):
        rows *= plan.axes[other].window.outputs
        if plan.axes[other].window.outputs > 1:
            axis = other
    for other in range(WIDTH, AXES if rows >= 16 else 0):  # enough to share, so keep them whole
        plan.axes[other].tile = plan.axes[other].window.outputs
    for other in range(PLANE, AXES):
        if plan.axes[other].tile < plan.axes[other].window.outputs:
            axis = other
    if axis < WIDTH:
        plan.joined_axis, plan.most_joined, plan.axes[axis].tile = axis, 8 * plan.axes[axis].tile, 1
        plan.tiles = count_tiles(plan)
