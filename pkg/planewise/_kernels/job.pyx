"""What all kernels share: the way in from arrays, scratch memory, and the one parallel loop."""

cimport cython
cimport numpy as cnp
from cython.parallel cimport prange
from libc.string cimport memcmp

from planewise._kernels.machine cimport team_for

cnp.import_array()

cdef extern from *:
    """
    /* prange would copy its counter in and out, at the cost of a barrier. Nothing reads it outside. */
    #define firstprivate(counter)
    #define lastprivate(counter) private(counter)
    """

# A thread must have this much to do to repay the cost of starting it.
cdef double NANOSECONDS_PER_THREAD = 2500

# Scratch memory is kept between calls: fresh pages would cost more than a small job.
cdef list spare_scratch = [None] * 8
SPARE_SCRATCH = spare_scratch


cdef inline object swap_scratch(given):
    """Give None for a spare buffer, or a buffer to keep. The list keeps its size, and so its memory."""
    cdef Py_ssize_t i
    for i in range(len(spare_scratch)):
        kept = spare_scratch[i]
        if (kept is None) != (given is None):
            spare_scratch[i] = given
            return kept


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Memory:
    """The bytes that an array spans, whatever its dtype and strides."""

    cdef char* low
    cdef Py_ssize_t size
    cdef Py_ssize_t step

    def __getbuffer__(self, Py_buffer* view, int flags):
        view.buf, view.obj, view.len, view.readonly = self.low, self, self.size, False
        view.format, view.itemsize, view.ndim = "B", 1, 1
        view.shape, view.strides, view.suboffsets = &self.size, &self.step, NULL


cdef inline Memory memory_between(char* low, char* high):
    cdef Memory memory = Memory.__new__(Memory)
    memory.low, memory.size, memory.step = low, high - low, 1
    return memory


cdef inline Py_ssize_t share_start(Py_ssize_t tasks, int member, int team) noexcept nogil:
    return tasks // team * member + min(tasks % team, member)


cdef inline Py_ssize_t whole_lines(Py_ssize_t size) noexcept nogil:
    return (size + 127) & ~127


cdef class Job:
    """A kernel with its plan: tasks that may run in any order, in one phase or two."""

    def shares(self, int team):
        """How many tasks of the first phase each of `team` threads would take."""
        return [
            share_start(self.tasks[0], member + 1, team) - share_start(self.tasks[0], member, team)
            for member in range(team)
        ]

    cdef bint run(
        self, cnp.ndarray source, cnp.ndarray indices, cnp.ndarray target, cnp.ndarray target_indices
    ) except -1:
        """False if the first phase refused the data, which leaves the targets untouched."""
        cdef Arrays arrays
        arrays.source, arrays.target = cnp.PyArray_BYTES(source), cnp.PyArray_BYTES(target)
        arrays.indices = NULL if indices is None else cnp.PyArray_BYTES(indices)
        arrays.target_indices = NULL if target_indices is None else cnp.PyArray_BYTES(target_indices)
        # Making two views takes a quarter of a small call, and buffers tend to come back to the same job.
        cdef char* ends[4]
        bounds(source, &ends[0], &ends[1])
        bounds(target, &ends[2], &ends[3])
        if memcmp(ends, self.viewed, sizeof(ends)):
            self.source, self.target = memory_between(ends[0], ends[1]), memory_between(ends[2], ends[3])
            self.viewed = ends
        return self.enter(&arrays, self.source, self.target)

    cdef bint enter(
        self, Arrays* arrays, const unsigned char[::1] source, unsigned char[::1] target
    ) except -1:
        cdef int teams[2]
        cdef int phase, largest = 1
        for phase in range(self.phases):
            teams[phase] = team_for(min(self.nanoseconds[phase] / NANOSECONDS_PER_THREAD, self.tasks[phase]))
            largest = max(largest, teams[phase])

        cdef Py_ssize_t shared = whole_lines(self.shared_bytes), each = whole_lines(self.scratch_bytes)
        # A twin lies half a page out of step, or loads would seem to depend on stores to its mate.
        arrays.twin = ((shared + largest * each + 4095) & ~4095) + 2048
        cdef cnp.npy_intp size = arrays.twin * (1 + self.twins) + 256
        cdef cnp.ndarray scratch = swap_scratch(None)
        if scratch is None or cnp.PyArray_DIM(scratch, 0) < size:
            scratch = cnp.PyArray_ZEROS(1, &size, cnp.NPY_UINT8, False)
        arrays.shared = <char*>whole_lines(<Py_ssize_t>cnp.PyArray_BYTES(scratch))
        arrays.scratch_end = cnp.PyArray_BYTES(scratch) + size
        arrays.source_end = <const char*>&source[0] + source.shape[0]

        cdef bint accepted = True
        with nogil:
            for phase in range(self.phases):
                accepted = accepted and self.run_phase(arrays, phase, teams[phase], arrays.shared + shared, each)
        swap_scratch(scratch)
        return accepted

    cdef bint run_phase(
        self, const Arrays* arrays, int phase, int team, char* scratch, Py_ssize_t each
    ) noexcept nogil:
        cdef Py_ssize_t tasks = self.tasks[phase]
        cdef bint accepted = True
        cdef bint* verdict = &accepted  # a reduction would pass its cache line from thread to thread
        cdef int member
        if team == 1:
            return self.work(arrays, phase, 0, tasks, scratch)
        # Fixed shares keep each thread on the same data, and so the same cache, from call to call.
        for member in prange(team, num_threads=team, schedule="static"):
            if not self.work(
                arrays, phase, share_start(tasks, member, team), share_start(tasks, member + 1, team),
                scratch + member * each,
            ):
                verdict[0] = False
        return accepted

    cdef bint work(
        self, const Arrays* arrays, int phase, Py_ssize_t first, Py_ssize_t last, char* scratch
    ) noexcept nogil:
        return False
