"""The job of padding and upsampling.

A stretch from every axis makes a strided box, so in general the job is to visit the boxes that meet each tile.
The common cases go to sequential.pyx and borders.pyx.
"""

cimport cython
from cpython.mem cimport PyMem_Free

from planewise._geometry.nest cimport MAX_DEPTH, Loop, ceil_divide
from planewise._pad.borders cimport plan_borders, write_bordered_rows
from planewise._pad.sequential cimport write_sequentially
from planewise._pad.stretches cimport *
from planewise._runtime.job cimport Worker, goes_on
from planewise._runtime.transfer cimport Constant, Mover, constant_of, copy, fill

cdef Py_ssize_t tile_bytes, fresh_bytes


def set_sizes(Py_ssize_t tile=128 << 10, Py_ssize_t fresh=32 << 20):
    """The bytes of a tile, and those from which on the C library never reuses freed memory. Tests shrink both."""
    global tile_bytes, fresh_bytes
    tile_bytes, fresh_bytes = tile, fresh


set_sizes()


# The box being put together, axis by axis.
ctypedef struct Box:
    Mover mover
    Constant constant
    int loaded  # the number of that
    Py_ssize_t start[MAX_DEPTH]
    Py_ssize_t stop[MAX_DEPTH]
    Loop dims[3 * MAX_DEPTH]


cdef inline void load(PadJob job, Box* box, int constant) noexcept nogil:
    if box.loaded != constant:
        box.constant, box.loaded = constant_of(job.items + constant * job.item_size, job.item_size), constant


cdef void visit(
    PadJob job, Box* box, int axis, int depth, int constant, const char* source, char* target
) noexcept nogil:
    """`constant` is COPIED until some axis fills."""
    cdef int i
    if constant == job.last_constant or (axis == job.depth and constant != COPIED):
        for i in range(axis, job.depth):
            box.dims[depth] = Loop(box.stop[i] - box.start[i], 0, job.axes[i].target_step)
            target, depth = target + box.start[i] * job.axes[i].target_step, depth + 1
        load(job, box, constant)
        fill(&box.constant, job.item_size, box.dims, depth, target)
    elif axis == job.depth:
        copy(&box.mover, box.dims, depth, source, target)
    elif axis == job.bordered_axis:
        write_bordered_rows(&job.borders, box.dims, depth, source, box.mover.end, target)
    elif 0 < job.axes[axis].cycle <= (box.stop[axis] - box.start[axis]) // 8:
        visit_cycles(job, box, axis, depth, constant, source, target)
    else:
        for i in range(job.axes[axis].count):
            visit_stretch(job, box, axis, depth, constant, source, target, &job.axes[axis].stretches[i])


cdef void visit_cycles(
    PadJob job, Box* box, int axis, int depth, int constant, const char* source, char* target
) noexcept nogil:
    """Write one cycle of an axis that has many, and then double what there is."""
    cdef Py_ssize_t step = job.axes[axis].target_step, stop = box.stop[axis], total = stop - box.start[axis]
    cdef Py_ssize_t done = job.axes[axis].cycle
    cdef Mover mover = Mover(job.item_size, 1, NULL)
    cdef Loop dims[3 * MAX_DEPTH]
    cdef int count = depth + job.depth - axis, i
    box.stop[axis] = box.start[axis] + done
    visit(job, box, axis, depth, constant, source, target)
    box.stop[axis] = stop
    for i in range(depth):
        dims[i] = Loop(box.dims[i].count, box.dims[i].target_step, box.dims[i].target_step)
    for i in range(axis, job.depth):
        dims[depth + i - axis] = Loop(box.stop[i] - box.start[i], job.axes[i].target_step, job.axes[i].target_step)
        target += box.start[i] * job.axes[i].target_step
    while done < total:
        dims[depth].count = min(done, total - done)
        copy(&mover, dims, count, target, target + done * step)
        done *= 2


cdef void visit_stretch(
    PadJob job, Box* box, int axis, int depth, int constant, const char* source, char* target, const Stretch* stretch
) noexcept nogil:
    """The tile may cut the first repeat and the last; those between are whole."""
    cdef Py_ssize_t source_step = job.axes[axis].source_step, target_step = job.axes[axis].target_step
    cdef Py_ssize_t at = max(box.start[axis] - stretch.start, 0), repeat, within, repeats, width
    cdef Py_ssize_t stop = min(box.stop[axis] - stretch.start, (stretch.repeats - 1) * stretch.period + stretch.width)
    while at < stop:
        repeat = at // stretch.period
        within = at - repeat * stretch.period
        width = min(stretch.width - within, stop - at)
        repeats = (stop - at - width) // stretch.period + 1 if width == stretch.width else 1
        if width > 0:
            box.dims[depth] = Loop(repeats, stretch.source_period * source_step, stretch.period * target_step)
            box.dims[depth + 1] = Loop(width, stretch.direction * source_step, target_step)
            visit(
                job, box, axis + 1, depth + 2, max(constant, stretch.constant),
                source + (stretch.source + repeat * stretch.source_period + within * stretch.direction) * source_step,
                target + (stretch.start + at) * target_step,
            )
        if stop - repeat * stretch.period <= repeats * stretch.period:
            return
        at = (repeat + repeats) * stretch.period


cdef void write_in_order(PadJob job, Box* box, const char* source, char* target, bint zeroed) noexcept nogil:
    cdef char* start = target
    cdef const Axis* axis
    cdef const Stretch* data
    cdef Py_ssize_t first, stop, step
    cdef int i
    for i in range(job.depth):
        axis, data = &job.axes[i], job.axes[i].stretches
        step = data.period if data.repeats > 1 else 1
        first = ceil_divide(box.start[i] - data.start, step)
        stop = min(ceil_divide(box.stop[i] - data.start, step), data.repeats * data.width)
        box.dims[i] = Loop(stop - first, axis.source_step, step * axis.target_step)
        start, target = start + box.start[i] * axis.target_step, target + (data.start + first * step) * axis.target_step
        if source != NULL:
            source = (
                source + (data.source + first) * axis.source_step if data.constant == COPIED and first < stop else NULL
            )
    i = job.cut_axis
    load(job, box, 0)
    write_sequentially(
        &box.constant, job.item_size, box.dims, job.depth, source, box.mover.end, target, start,
        start + (box.stop[i] - box.start[i]) * job.axes[i].target_step, zeroed,
    )


@cython.final
cdef class PadJob(Job):
    def __dealloc__(self):
        PyMem_Free(self.axes)

    @property
    def name(self):
        method = "sequential" if self.sequential else "bordered rows" if self.bordered_axis < self.depth else "boxes"
        return f"{8 * self.item_size}-bit {method}"

    cdef void work(self, Worker* worker, int phase, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        cdef const char* source = worker.arrays.source.first + self.source_offset
        cdef Py_ssize_t task, rest, each, count
        cdef Box box
        cdef int axis
        box.mover, box.loaded = Mover(self.item_size, self.swap, worker.arrays.source.high), -1
        for axis in range(self.depth):
            box.start[axis], box.stop[axis] = 0, self.axes[axis].size
        for task in range(first, last):
            rest = task
            for axis in range(self.cut_axis, -1, -1):
                each = self.tile if axis == self.cut_axis else 1
                count = ceil_divide(self.axes[axis].size, each)
                box.start[axis], rest = rest % count * each, rest // count
                box.stop[axis] = min(box.start[axis] + each, self.axes[axis].size)
            if not goes_on(worker, tile_bytes):
                return
            if self.sequential:
                write_in_order(self, &box, source, worker.arrays.target.first, worker.arrays.zeroed)
            else:
                visit(self, &box, 0, 0, COPIED, source, worker.arrays.target.first)


cdef inline bint repeats_one_cell(const Axis* axis) noexcept:
    cdef const Stretch* data = &axis.stretches[0]
    return (
        axis.count == 1 == data.repeats and data.constant == COPIED and data.direction == 0
        and data.start <= 0 and data.start + data.width >= axis.size
    )


cdef void merge_axes(PadJob job) noexcept:
    """Join neighbours that are only copied, where memory allows."""
    cdef Axis* axis
    cdef Axis* outer
    cdef int kept = 0, i
    for i in range(job.depth):
        axis, outer = &job.axes[i], &job.axes[max(kept - 1, 0)]
        if repeats_one_cell(axis):  # which is to copy with a step of 0
            job.source_offset += axis.stretches.source * axis.source_step
            axis.stretches[0], axis.source_step = once(COPIED, 0, axis.size, 0, 1), 0
        if is_plain(axis):
            job.source_offset += axis.stretches.source * axis.source_step
            axis.stretches.source = 0
            if axis.size == 1 and (kept or i + 1 < job.depth):
                continue
            if (
                kept and is_plain(outer) and outer.source_step == axis.size * axis.source_step
                and outer.target_step == axis.size * axis.target_step
            ):
                axis.size = axis.stretches.width = axis.stretches.period = axis.size * outer.size
                kept -= 1
        job.axes[kept], kept = axis[0], kept + 1
    job.depth = kept


cdef bint goes_in_order(PadJob job) noexcept:
    """Whether each axis has at most one stretch of data, of single cells, and rows are contiguous in the source."""
    cdef const Axis* axis
    cdef int i
    for i in range(job.depth):
        axis = &job.axes[i]
        if axis.count > 1 and axis.stretches[1].constant == COPIED or axis.cycle:
            return False
        if (
            axis.stretches.constant == COPIED and axis.stretches.width > 1
            and (axis.stretches.repeats > 1 or axis.stretches.direction != 1)
        ):
            return False
    return (
        job.last_constant == 0 and constant_of(job.items, job.item_size).periodic
        and job.axes[job.depth - 1].source_step == job.item_size
    )


cdef bint only_copies(const Axis* axis) noexcept:
    cdef int i
    for i in range(axis.count):
        if axis.stretches[i].constant != COPIED:
            return False
    return True


cdef void complete(PadJob job, bint dense) noexcept:
    """Choose the method and the tiles, given the axes. `dense` is whether the result is."""
    cdef Py_ssize_t inner = job.item_size, pieces
    cdef int row, axis
    merge_axes(job)
    row, job.bordered_axis = job.depth - 1, job.depth
    row -= row and is_plain(&job.axes[row]) and job.axes[row].source_step == job.item_size  # that holds the channels
    if dense and job.swap == 1:
        job.sequential = goes_in_order(job)
        if (
            row and not job.sequential and job.axes[row].source_step == job.axes[row].target_step
            and only_copies(&job.axes[row])
        ):
            if (
                job.axes[job.depth - 1].source_step == job.item_size and job.last_constant == 0
                and plan_borders(&job.borders, &job.axes[row])
            ):
                job.bordered_axis = row
    axis = job.depth - 1
    while axis and (axis >= job.bordered_axis or inner * job.axes[axis].size <= tile_bytes):
        inner, axis = inner * job.axes[axis].size, axis - 1
    pieces = 1
    while pieces < min(256, ceil_divide(inner * job.axes[axis].size, tile_bytes)):  # a power of two shares out evenly
        pieces *= 2
    job.cut_axis = axis
    job.tile = ceil_divide(job.axes[axis].size, max(pieces, inner * job.axes[axis].size // tile_bytes))
    job.phases, job.tasks[0], inner = 1, ceil_divide(job.axes[axis].size, job.tile), inner * job.axes[axis].size
    for axis in range(job.cut_axis):
        job.tasks[0], inner = job.tasks[0] * job.axes[axis].size, inner * job.axes[axis].size
    job.nanoseconds[0] = inner / 75.0
    # The system gives a large result as zeros, so filling it with them would write it twice.
    job.wants_zeros = job.sequential and inner >= fresh_bytes and job.constants.count(0) == job.item_size
