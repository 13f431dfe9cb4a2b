"""The kernel of padding and zero-insertion upsampling.

Each axis of the result is a list of stretches, which either copy or fill. A stretch from every
axis makes a strided box, so the job is to visit the boxes that meet each tile.
"""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.string cimport memcpy

from planewise._kernels.codes cimport COPY, SPREAD, StretchKind
from planewise._kernels.job cimport Arrays, Job
from planewise._kernels.machine cimport loops
from planewise._kernels.nest cimport MAX_DEPTH, Nest, build_nest, walk_loops
from planewise._kernels.tasks cimport Frame, FrameTask, Loop
from planewise._kernels.transfer cimport Mover, copy, fill, spread


# Cell start + i * period + j, for i < repeats and j < width, comes from
# source + i * source_period + j * direction. A SPREAD copies where j is 0 and fills the rest.
ctypedef struct Stretch:
    StretchKind kind
    Py_ssize_t start
    Py_ssize_t width
    Py_ssize_t repeats
    Py_ssize_t period
    Py_ssize_t source
    Py_ssize_t source_period
    int direction
    int constant  # where fills meet, the higher number wins


ctypedef struct Axis:
    Py_ssize_t size
    Py_ssize_t source_step
    Py_ssize_t target_step
    int first_stretch
    int stretches


# The box being put together, axis by axis.
ctypedef struct Box:
    Mover mover
    int loaded  # the constant that the mover holds
    Py_ssize_t start[MAX_DEPTH]
    Py_ssize_t stop[MAX_DEPTH]
    Loop dims[2 * MAX_DEPTH]


cdef class PadJob(Job):
    cdef Axis axes[MAX_DEPTH]
    cdef Stretch* stretches
    cdef bytes constants_owner
    cdef const char* constants  # 64 bytes of each
    cdef int rank, item_size, swap, cut_axis, last_constant
    cdef Py_ssize_t tile
    cdef bint fills_first
    cdef Frame frame
    cdef int framed_axis  # from which on the frame writes all that is not filled; or the rank

    def __init__(
        self, *, str name, list axes, list stretches, bytes constants, int item_size, int swap,
        int cut_axis, Py_ssize_t tile, Py_ssize_t tasks, bint fills_first, double nanoseconds,
        dict frame, int framed_axis,
    ):
        """A task takes one cell of each axis before `cut_axis`, `tile` of that one, and all of the rest."""
        self.name, self.phases, self.tasks[0], self.nanoseconds[0] = name, 1, tasks, nanoseconds
        self.rank, self.item_size, self.swap = len(axes), item_size, swap
        self.cut_axis, self.tile, self.fills_first = cut_axis, tile, fills_first
        self.constants_owner, self.last_constant = constants, len(constants) // 64 - 1
        self.constants, self.framed_axis = constants, framed_axis
        if frame is not None:
            self.frame = frame
        self.stretches = <Stretch*>PyMem_Malloc(len(stretches) * sizeof(Stretch))
        if self.stretches == NULL:
            raise MemoryError
        for i, stretch in enumerate(stretches):
            self.stretches[i] = stretch
        for i, axis in enumerate(axes):
            self.axes[i] = axis

    def __dealloc__(self):
        PyMem_Free(self.stretches)

    cdef bint work(
        self, const Arrays* arrays, int phase, Py_ssize_t first, Py_ssize_t last, char* scratch
    ) noexcept nogil:
        cdef Box box
        cdef Py_ssize_t task, rest, each, count
        cdef int axis
        box.mover.item_size, box.mover.swap, box.loaded = self.item_size, self.swap, -1
        box.mover.task.end = arrays.source_end
        for axis in range(self.rank):
            box.start[axis], box.stop[axis] = 0, self.axes[axis].size
        for task in range(first, last):
            rest = task
            for axis in range(self.cut_axis, -1, -1):
                each = self.tile if axis == self.cut_axis else 1
                count = (self.axes[axis].size - 1) // each + 1
                box.start[axis] = rest % count * each
                box.stop[axis] = min(box.start[axis] + each, self.axes[axis].size)
                rest //= count
            if self.fills_first:
                self.visit(&box, 0, 0, self.last_constant, arrays.source, arrays.target)
            self.visit(&box, 0, 0, -1, arrays.source, arrays.target)
        return True

    cdef void load(self, Box* box, int constant) noexcept nogil:
        if box.loaded != constant:
            memcpy(box.mover.task.fill, self.constants + 64 * constant, 64)
            box.loaded = constant

    cdef void visit(
        self, Box* box, int axis, int depth, int constant, const char* source, char* target
    ) noexcept nogil:
        """`constant` is -1 until some axis fills."""
        cdef const Stretch* stretch
        cdef Py_ssize_t start, stop, first, last
        cdef int i
        if constant == self.last_constant or (axis == self.rank and constant >= 0):
            for i in range(axis, self.rank):
                box.dims[depth] = Loop(box.stop[i] - box.start[i], 0, self.axes[i].target_step)
                target += box.start[i] * self.axes[i].target_step
                depth += 1
            self.load(box, constant)
            fill(&box.mover, box.dims, depth, target)
            return
        if axis == self.rank:
            copy(&box.mover, box.dims, depth, source, target)
            return
        if axis == self.framed_axis:
            self.write_rows(box, depth, source, target)
            return
        for i in range(self.axes[axis].stretches):
            stretch = &self.stretches[self.axes[axis].first_stretch + i]
            start = max(box.start[axis] - stretch.start, 0)
            stop = min(box.stop[axis] - stretch.start, (stretch.repeats - 1) * stretch.period + stretch.width)
            if start >= stop:
                continue
            if stretch.repeats == 1:
                self.descend(box, axis, depth, constant, source, target, stretch, 0, 1, start, stop)
                continue
            # The tile may cut the first repeat and the last; those between are whole.
            first, last = start // stretch.period, (stop - 1) // stretch.period
            start, stop = start - first * stretch.period, min(stop - last * stretch.period, stretch.width)
            if first == last:
                self.descend(box, axis, depth, constant, source, target, stretch, first, 1, start, stop)
                continue
            if start:
                self.descend(box, axis, depth, constant, source, target, stretch, first, 1, start, stretch.width)
                first += 1
            last += stop == stretch.width
            self.descend(box, axis, depth, constant, source, target, stretch, first, last - first, 0, stretch.width)
            if stop < stretch.width:
                self.descend(box, axis, depth, constant, source, target, stretch, last, 1, 0, stop)

    cdef void write_rows(self, Box* box, int depth, const char* source, char* target) noexcept nogil:
        cdef FrameTask task = FrameTask(&self.frame, <const unsigned char*>self.constants, box.mover.task.end)
        cdef Nest rows
        build_nest(&rows, box.dims, depth, 0, 0)
        walk_loops(rows.loops, rows.depth, 1, loops.frame, &task, source, target)

    cdef void descend(
        self, Box* box, int axis, int depth, int constant, const char* source, char* target,
        const Stretch* stretch, Py_ssize_t first, Py_ssize_t repeats, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        """Add cells `start` to `stop` of some repeats of a stretch to the box."""
        cdef Py_ssize_t source_step = self.axes[axis].source_step, target_step = self.axes[axis].target_step
        if repeats <= 0 or start >= stop:
            return
        cdef Loop periods = Loop(repeats, stretch.source_period * source_step, stretch.period * target_step)
        source += (stretch.source + first * stretch.source_period + start * stretch.direction) * source_step
        target += (stretch.start + first * stretch.period + start) * target_step
        if stretch.kind == SPREAD and start == 0:
            periods.target_step = stop * target_step
            self.load(box, stretch.constant)
            spread(&box.mover, box.dims, depth, periods, target_step, source, target)
            return
        if stretch.kind != COPY:
            constant = max(constant, stretch.constant)
        box.dims[depth] = periods
        box.dims[depth + 1] = Loop(stop - start, stretch.direction * source_step, target_step)
        self.visit(box, axis + 1, depth + 2, constant, source, target)
