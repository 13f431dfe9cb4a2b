"""The kernel of max-unpooling.

The first phase checks the indices and notes the range of the result that each piece of them
reaches. In the second, each thread owns a range of the result and takes the pieces that reach
it, in order, filling just ahead of them. So the last duplicate wins, for any number of threads.
"""

from libc.stdint cimport UINT64_MAX, uint64_t
from libc.string cimport memcpy

from planewise._kernels.job cimport Arrays, Job
from planewise._kernels.machine cimport loops
from planewise._kernels.tasks cimport Loop, ScatterTask
from planewise._kernels.transfer cimport Mover, fill


ctypedef struct Reach:
    uint64_t start
    uint64_t stop


# The input is a row of segments, whose indices point into matching segments of the result.
ctypedef struct UnpoolPlan:
    Py_ssize_t segments
    Py_ssize_t segment_size
    Py_ssize_t target_size  # of a segment
    uint64_t segment_step  # what each further segment adds to its indices
    uint64_t channel_step
    Py_ssize_t channels  # 1, unless an index stands for a pixel of this many interleaved channels
    Py_ssize_t piece  # a multiple of `channels`
    uint64_t largest_index
    int item_size
    int index_size


cdef Py_ssize_t TARGETS_PER_TASK = 1024


cdef class UnpoolJob(Job):
    cdef UnpoolPlan plan
    cdef Mover mover
    cdef bint recodes
    cdef unsigned char codes[256]

    def __init__(self, *, str name, UnpoolPlan plan, bytes zero, bytes codes):
        """`zero` has 64 bytes. `codes`, unless empty, gives the result for each byte of the input."""
        cdef Py_ssize_t size = plan.segments * plan.segment_size, targets = plan.segments * plan.target_size
        self.name, self.plan, self.phases = name, plan, 2
        self.tasks[0], self.tasks[1] = (size - 1) // plan.piece + 1, (targets - 1) // TARGETS_PER_TASK + 1
        self.nanoseconds[0] = 0.008 * size * plan.index_size
        self.nanoseconds[1] = 0.3 * size + 0.008 * targets * plan.item_size
        self.shared_bytes = self.tasks[0] * sizeof(Reach)
        self.mover.item_size = plan.item_size
        memcpy(self.mover.task.fill, <const char*>zero, 64)
        if codes:
            self.recodes, self.scratch_bytes = True, plan.piece
            memcpy(self.codes, <const char*>codes, 256)

    cdef Py_ssize_t next_run(
        self, const Arrays* arrays, Py_ssize_t piece, Py_ssize_t segment, ScatterTask* task
    ) noexcept nogil:
        """Aim the task at what a piece has of a segment, and return how much that is."""
        cdef const UnpoolPlan* plan = &self.plan
        cdef Py_ssize_t start = max(piece * plan.piece, segment * plan.segment_size)
        if segment == plan.segments:
            return 0
        task.count = min((piece + 1) * plan.piece, (segment + 1) * plan.segment_size) - start
        task.values, task.indices = arrays.source + start * plan.item_size, arrays.indices + start * plan.index_size
        task.item_size, task.index_size, task.channels = plan.item_size, plan.index_size, plan.channels
        task.base, task.channel_step = segment * plan.segment_step, plan.channel_step
        return task.count

    cdef bint check(self, const Arrays* arrays, Py_ssize_t piece) noexcept nogil:
        cdef const UnpoolPlan* plan = &self.plan
        cdef Py_ssize_t segment = piece * plan.piece // plan.segment_size
        cdef Reach reach = Reach(UINT64_MAX, 0)
        cdef ScatterTask task
        cdef uint64_t low, high
        while self.next_run(arrays, piece, segment, &task) > 0:
            loops.index_range(&task, &low, &high)
            if high > plan.largest_index:
                return False
            reach.start = min(reach.start, segment * plan.target_size + low * plan.channels)
            reach.stop = segment * plan.target_size + (high + 1) * plan.channels
            segment += 1
        (<Reach*>arrays.shared)[piece] = reach
        return True

    cdef void clear(self, char* target, uint64_t start, uint64_t stop) noexcept nogil:
        cdef Loop cells = Loop(stop - start, 0, self.plan.item_size)
        if start < stop:
            fill(&self.mover, &cells, 1, target + start * self.plan.item_size)

    cdef void scatter(self, const Arrays* arrays, uint64_t start, uint64_t stop, char* scratch) noexcept nogil:
        cdef const UnpoolPlan* plan = &self.plan
        cdef char* owned = arrays.target + start * plan.item_size
        cdef uint64_t cleared = start, offset
        cdef Py_ssize_t piece, segment, i
        cdef ScatterTask task
        cdef Reach reach
        task.fill, task.spread = self.mover.task.fill, plan.target_size * plan.item_size // plan.segment_size + 1
        if loops.vector_bytes < 32:  # the C library fills more quickly
            task.spread = 0
        for piece in range(self.tasks[0]):
            reach = (<Reach*>arrays.shared)[piece]
            if reach.stop <= start or reach.start >= stop:
                continue
            self.clear(arrays.target, cleared, min(reach.stop, stop))
            cleared = max(cleared, min(reach.stop, stop))
            task.unfilled = task.fill_stop = arrays.target + cleared * plan.item_size
            if piece + 1 < self.tasks[0]:
                task.fill_stop = arrays.target + min((<Reach*>arrays.shared)[piece + 1].stop, stop) * plan.item_size
            segment = piece * plan.piece // plan.segment_size
            while self.next_run(arrays, piece, segment, &task) > 0:
                if self.recodes:
                    for i in range(task.count):
                        scratch[i] = self.codes[<unsigned char>task.values[i]]
                    task.values = scratch
                offset = segment * plan.target_size
                loops.scatter(&task, owned, start - offset, stop - offset)
                segment += 1
            cleared = (task.unfilled - arrays.target) // plan.item_size
        self.clear(arrays.target, cleared, stop)

    cdef bint work(
        self, const Arrays* arrays, int phase, Py_ssize_t first, Py_ssize_t last, char* scratch
    ) noexcept nogil:
        cdef Py_ssize_t piece, targets = self.plan.segments * self.plan.target_size
        if phase == 1:
            self.scatter(arrays, first * TARGETS_PER_TASK, min(last * TARGETS_PER_TASK, targets), scratch)
            return True
        for piece in range(first, last):
            if not self.check(arrays, piece):
                return False
        return True
