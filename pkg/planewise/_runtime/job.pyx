"""The way into every kernel: typed memoryviews in, the GIL out, and the one parallel loop."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.pyport cimport PY_SSIZE_T_MAX
from cython.parallel cimport parallel, prange
from libc.stdint cimport INT64_MAX
from libc.string cimport memcpy

from planewise._geometry.operand cimport as_tuple, fill_dense_strides
from planewise._runtime.arena cimport Scratch, claim, keep_scratch, put_away, release, take_scratch
from planewise._runtime.threads cimport now, record_team, team_for
from planewise._simd.cpu cimport *

cnp.import_array()

cdef extern from * nogil:
    int atomic_load "__atomic_load_n"(int* place, int order)
    void atomic_store "__atomic_store_n"(int* place, int value, int order)
    int RELAXED "__ATOMIC_RELAXED"
    void prefetch "__builtin_prefetch"(const void* p)

cdef enum:
    CELLS_PER_LOOK = 1 << 21
    BRIEF_MICROSECONDS = 50  # a share that took less did not wait for a core

cdef double SECONDS_PER_SIGNAL = 0.05  # taking the GIL more often would slow other Python threads' callers


# The addresses that an array spans, whatever its dtype and strides, and how far into them its first element is.
ctypedef struct Extent:
    Py_ssize_t low
    Py_ssize_t high
    Py_ssize_t first


ctypedef struct Report:
    int faults
    double seconds


# All that the threads need to know of one phase of a call.
ctypedef struct Phase:
    Arrays arrays
    Team team
    Arena* arenas  # one for what they share, and then one each
    Report* reports
    int number
    int size  # of the team
    Py_ssize_t tasks


@cython.final
@cython.no_gc
cdef class Addresses:
    """A buffer whose indices are addresses. A slice of it takes no allocation, unlike a view of an array."""

    cdef Py_ssize_t size
    cdef Py_ssize_t step

    def __getbuffer__(self, Py_buffer* view, int flags):
        self.size, self.step = PY_SSIZE_T_MAX, 1
        view.buf, view.obj, view.len, view.readonly = NULL, self, self.size, False
        view.format, view.itemsize, view.ndim = "B", 1, 1
        view.shape, view.strides, view.suboffsets = &self.size, &self.step, NULL


cdef unsigned char[::1] memory = Addresses()


cdef inline Extent extent_of(cnp.ndarray array) noexcept:
    cdef char* low
    cdef char* high
    if array is None:
        return Extent(0, 0, 0)
    bounds(array, &low, &high)
    return Extent(<Py_ssize_t>low, <Py_ssize_t>high, cnp.PyArray_BYTES(array) - low)


cdef inline Span span_of(const unsigned char[::1] view, Py_ssize_t first) noexcept:
    cdef char* low = <char*>&view[0]
    return Span(low + first, low, low + view.shape[0])


cdef inline Py_ssize_t share_start(Py_ssize_t tasks, int member, int team) noexcept nogil:
    return tasks // team * member + min(tasks % team, member)


cdef void look_for_signals(Team* team) noexcept with gil:
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        (<list>team.errors).append(error)
        atomic_store(&team.stopped, True, RELAXED)


cdef bint should_stop(Worker* worker) noexcept nogil:
    cdef Team* team = worker.team
    cdef FloatState state
    if worker.is_caller and now() > team.next_look:
        if team.next_look:
            state = use_default_floats()  # the flags are the kernel's, and a handler may raise some
            look_for_signals(team)
            write_float_state(state)
        team.next_look = now() + SECONDS_PER_SIGNAL
    if worker.arena.failed or atomic_load(&team.stopped, RELAXED):
        worker.budget = -1
        return True
    worker.budget = CELLS_PER_LOOK
    return False


cdef int run_share(Job job, Worker worker, int phase, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    cdef FloatState state = use_default_floats()
    job.work(&worker, phase, first, last)
    restore_floats(state)
    return worker.faults | NO_SCRATCH * (not put_away(worker.arena))


cdef inline void fetch(Job job, const Phase* phase) noexcept nogil:
    """What the caller has just written, while the threads gather."""
    cdef int line
    prefetch(<void*>job)
    for line in range(0, sizeof(Phase) + 63, 64):
        prefetch(<char*>phase + line)


cdef void run_member(Job job, Phase* phase, int member) noexcept nogil:
    """Each line that passes between cores costs as much as thousands of cells, so members seldom write to any."""
    cdef double seconds = now()
    cdef int faults = run_share(
        job, Worker(&phase.arrays, &phase.arenas[1 + member], &phase.team, member == 0, 0, CELLS_PER_LOOK),
        phase.number, share_start(phase.tasks, member, phase.size), share_start(phase.tasks, member + 1, phase.size),
    )
    seconds = now() - seconds
    if faults or member == 0 or seconds > BRIEF_MICROSECONDS * 1e-6:
        phase.reports[member] = Report(faults, seconds)


cdef int run_phase(Job job, Phase* phase) except -1:
    """Return the faults."""
    cdef int size = phase.size, depth = phase.arenas.depth, member, faults = 0
    if size == 1:
        with nogil:
            faults = run_share(
                job, Worker(&phase.arrays, &phase.arenas[1], &phase.team, True, 0, CELLS_PER_LOOK), phase.number, 0,
                phase.tasks,
            )
        return faults
    cdef double seconds, quickest
    phase.reports = <Report*>claim(phase.arenas, size * sizeof(Report))
    if phase.reports == NULL:
        return NO_SCRATCH
    for member in range(size):
        phase.reports[member] = Report(0, BRIEF_MICROSECONDS * 1e-6)
    with nogil:
        seconds = now()
        with parallel(num_threads=size):
            fetch(job, phase)
            # Fixed shares keep each thread on the same data, and so the same cache, from call to call.
            for member in prange(size, schedule="static"):
                run_member(job, phase, member)
        seconds = quickest = now() - seconds
    for member in range(size):
        faults, quickest = faults | phase.reports[member].faults, min(quickest, phase.reports[member].seconds)
    record_team(seconds, quickest, size)
    release(phase.arenas, depth)
    return faults


cdef inline int enter(
    Job job, const unsigned char[::1] source, const unsigned char[::1] second, unsigned char[::1] target,
    unsigned char[::1] second_target, const Extent* extents, bint fresh
) except -1:
    """Run a job on these bytes, and return its faults. Kernels have no other addresses or bounds."""
    cdef list errors = []
    cdef Phase phase
    cdef int sizes[2]
    cdef int first = fresh and job.only_guards, number, largest = 1, faults = 0
    phase.arrays = Arrays(
        span_of(source, extents[0].first), span_of(second, extents[1].first), span_of(target, extents[2].first),
        span_of(second_target, extents[3].first), fresh and job.wants_zeros, NULL,
    )
    for number in range(first, job.phases):
        sizes[number] = team_for(job.nanoseconds[number], job.tasks[number])
        largest = max(largest, sizes[number])
    cdef Scratch scratch = take_scratch(1 + largest)
    phase.team, phase.arenas = Team(False, 0, <PyObject*>errors), scratch.arenas
    if job.shared_bytes:
        phase.arrays.shared = claim(scratch.arenas, job.shared_bytes)
    for number in range(first, job.phases):
        if not (scratch.arenas.failed or phase.team.stopped or faults & (BAD_INDEX | NO_SCRATCH)):
            phase.number, phase.size, phase.tasks = number, sizes[number], job.tasks[number]
            faults |= run_phase(job, &phase)
    faults |= NO_SCRATCH * (not put_away(scratch.arenas))
    keep_scratch(scratch)
    if errors:
        raise errors.pop()
    if faults & NO_SCRATCH:
        raise MemoryError(f"planewise could not allocate, or overran, the scratch memory of {job.name}")
    return faults


cdef class Job:
    """A kernel made ready for arrays of given shapes and strides: tasks that may run in any order, in phases."""

    def shares(self, int team):
        """How many tasks of the first phase each of `team` threads would take."""
        return [
            share_start(self.tasks[0], member + 1, team) - share_start(self.tasks[0], member, team)
            for member in range(team)
        ]

    @property
    def result_shape(self):
        return as_tuple(self.shape, self.rank)

    cdef int lay_out(self, int result, const Operand* given, const int* order, cnp.dtype dtype) except -1:
        """Set a result's strides: those of the array that is given for it, or else dense ones in this order."""
        cdef Py_ssize_t item_size = max(dtype.itemsize, 1), room = INT64_MAX // item_size
        cdef int axis
        for axis in range(self.rank):
            room //= max(self.shape[axis], 1)
        if room == 0:
            raise ValueError(f"an array of shape {self.result_shape} and dtype {dtype} needs more than 2**63 bytes")
        if given.strides == NULL:
            fill_dense_strides(self.strides[result], self.shape, order, self.rank, item_size)
        else:
            memcpy(self.strides[result], given.strides, self.rank * sizeof(Py_ssize_t))
        return 0

    cdef int run(
        self, cnp.ndarray x, cnp.ndarray second, cnp.ndarray target, cnp.ndarray second_target, bint fresh
    ) except -1:
        cdef Extent[4] e = [extent_of(x), extent_of(second), extent_of(target), extent_of(second_target)]
        cdef int faults = enter(
            self, memory[e[0].low:e[0].high], memory[e[1].low:e[1].high], memory[e[2].low:e[2].high],
            memory[e[3].low:e[3].high], e, fresh,
        )
        return self.conclude(faults, x, second, target, second_target) if faults else 0

    cdef void work(self, Worker* worker, int phase, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        """Do some tasks of a phase."""

    cdef int conclude(self, int faults, x, second, target, second_target) except -1:
        """Mend or report the faults that `work` found."""
        return 0
