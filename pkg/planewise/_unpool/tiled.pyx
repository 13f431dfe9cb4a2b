"""Max-unpooling without a scatter, for windows that tile the result, as they mostly do.

The windows are guessed from the shapes. Each cell of a window takes the window's value if the index is its own, so
the result is written once, in vectors. At the first index that leaves its window, dense.pyx starts afresh.
"""

cimport cython

from planewise._geometry.nest cimport Loop
from planewise._geometry.operand cimport elements
from planewise._runtime.job cimport BAD_INDEX, Worker, goes_on
from planewise._runtime.transfer cimport Constant, constant_of, fill
from planewise._simd.vector cimport *


cdef enum:
    CHECKING, WRITING  # the phases
    VALUES_PER_CALL = 4096


# Some runs that follow one another.
ctypedef struct Runs:
    const char* values
    const char* indices
    char* target
    Py_ssize_t first_index
    Py_ssize_t count
    Py_ssize_t length
    Move between
    Py_ssize_t index_step  # from one window of a run to the next
    int rows
    const Move* moves
    const char* zero
    bint writes


# The constants of a loop.
ctypedef struct Shape:
    int size  # of a value
    Type adds
    int index_size
    int kernel  # along a run


cdef inline Type lane_for(int size) noexcept nogil:
    return U64 if size == 8 else U32


cdef inline vec widened(const char* p, int size, int lane_size) noexcept nogil:
    cdef Type unsigned_type = U8 if size == 1 else U16 if size == 2 else lane_for(size)
    return v_extend(v_load_low(p, VECTOR_BYTES // lane_size * size), unsigned_type, lane_size)


cdef inline vec indices_at(Shape shape, const char* p, vec* strays) noexcept nogil:
    cdef int lane_size = size_of(lane_for(shape.size))
    if shape.index_size <= lane_size:
        return widened(p, shape.index_size, lane_size)
    cdef vec low = v_keep(v_load(p)), high = v_keep(v_load(p + VECTOR_BYTES))
    strays[0] = v_or(strays[0], v_shift_right(v_or(low, high), 32, U64))
    return v_evens(low, high, 4)


cdef inline void put_cells(Shape shape, char* q, const vec* cells) noexcept nogil:
    cdef int lane_size = size_of(lane_for(shape.size)), width = VECTOR_BYTES // lane_size * shape.size
    cdef vec first = v_zip_low(cells[0], cells[1], lane_size) if shape.kernel == 2 else cells[0]
    v_store_low(q, v_shorten(first, lane_size, shape.size), width)
    if shape.kernel == 2:
        v_store_low(q + width, v_shorten(v_zip_high(cells[0], cells[1], lane_size), lane_size, shape.size), width)


cdef inline bint spread(const Runs* given, Shape shape) noexcept nogil:
    """Whether all indices were in their windows. The last vector of a run overlaps the one before it."""
    cdef Runs runs = given[0]
    cdef Type lane = lane_for(shape.size)
    cdef int lanes = VECTOR_BYTES // size_of(lane), row, t
    cdef vec zero = widened(runs.zero, shape.size, size_of(lane)), strays = v_zero()
    cdef vec starts = v_multiply(v_lane_numbers(lane), v_bits(runs.index_step, lane), lane)
    cdef vec values, places, found, lands
    cdef vec own[MOST_CELLS][2]
    cdef vec cells[2]
    cdef Py_ssize_t targets[MOST_CELLS]
    cdef Py_ssize_t i, _
    for row in range(runs.rows):
        targets[row] = runs.moves[row].target
        for t in range(shape.kernel):
            own[row][t] = v_add(starts, v_bits(runs.moves[row].index + t * runs.index_step // 2, lane), lane)
    for _ in range(runs.count):
        i = 0
        while i < runs.length:
            i = min(i, runs.length - lanes)
            places, found = indices_at(shape, runs.indices + i * shape.index_size, &strays), v_zero()
            places = v_subtract(places, v_bits(runs.first_index + i * runs.index_step, lane), lane)
            values = widened(runs.values + i * shape.size, shape.size, size_of(lane))
            if shape.adds != ANY_TYPE:
                values = v_add(zero, values, shape.adds)
            for row in range(runs.rows):
                for t in range(shape.kernel):
                    lands = v_equal(places, own[row][t], lane)
                    found, cells[t] = v_or(found, lands), v_blend(lands, values, zero, lane)
                if likely(runs.writes):
                    put_cells(shape, runs.target + targets[row] + i * shape.kernel * shape.size, cells)
            strays, i = v_or(strays, v_and_not(v_bits(-1, U32), found)), i + lanes
        runs.values += runs.length * shape.size
        runs.indices += runs.length * shape.index_size
        runs.target, runs.first_index = runs.target + runs.between.target, runs.first_index + runs.between.index
    return v_first_byte(v_greater(v_min(strays, v_bits(1, U8), U8), v_zero(), I8)) == VECTOR_BYTES


cdef inline bint spread_by_window(const Runs* runs, int kernel, int size, Type adds, int index_size) noexcept nogil:
    if kernel == 2:
        return spread(runs, Shape(size, adds, index_size, 2))
    return spread(runs, Shape(size, adds, index_size, 1))


cdef inline bint spread_by_value(const Runs* runs, int kernel, const Scatter* scatter, int index_size) noexcept nogil:
    if scatter.values.adds == F32:
        return spread_by_window(runs, kernel, 4, F32, index_size)
    if scatter.values.adds == F64:
        return spread_by_window(runs, kernel, 8, F64, index_size)
    if scatter.values.size == 1:
        return spread_by_window(runs, kernel, 1, ANY_TYPE, index_size)
    if scatter.values.size == 2:
        return spread_by_window(runs, kernel, 2, ANY_TYPE, index_size)
    if scatter.values.size == 4:
        return spread_by_window(runs, kernel, 4, ANY_TYPE, index_size)
    return spread_by_window(runs, kernel, 8, ANY_TYPE, index_size)


cdef void fill_margins(TiledJob job, const Constant* zero, char* target) noexcept nogil:
    """The cells after the last window of each axis."""
    cdef Loop box[MAX_RANK]
    cdef Py_ssize_t covered
    cdef int axis
    for axis in range(job.depth):
        box[axis] = Loop(job.axes[axis].size, 0, job.axes[axis].cell.target)
    for axis in range(job.depth):
        covered = job.axes[axis].windows * job.axes[axis].kernel
        box[axis].count -= covered
        if box[axis].count:
            fill(zero, job.scatter.values.size, box, job.depth, target + covered * box[axis].target_step)
        box[axis].count = covered


cdef void aim(TiledJob job, const Worker* worker, Py_ssize_t number, Runs* runs) noexcept nogil:
    """At the run of this number, and those after it along the innermost of the other axes."""
    cdef const Axis* a
    cdef Py_ssize_t window
    cdef int axis
    runs.values = worker.arrays.source.first + number * runs.length * job.scatter.values.size
    runs.indices = worker.arrays.second.first + number * runs.length * job.scatter.index_size
    runs.target, runs.first_index = worker.arrays.target.first, 0
    for axis in range(job.depth - 2, -1, -1):
        a = &job.axes[axis]
        window, number = number % a.windows, number // a.windows
        runs.target += window * a.kernel * a.cell.target
        runs.first_index += window * a.kernel * a.cell.index
        if axis == job.depth - 2:
            runs.count = min(a.windows - window, VALUES_PER_CALL // runs.length + 1)
            runs.between = Move(a.kernel * a.cell.target, a.kernel * a.cell.index)


@cython.final
cdef class TiledJob(Job):
    @property
    def name(self):
        return f"tiled windows, or else {self.fallback.name}"

    cdef void work(self, Worker* worker, int phase, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        cdef Constant zero = constant_of(self.scatter.zero, self.scatter.values.size)
        cdef const Axis* along = &self.axes[self.depth - 1]
        cdef bint tiles = True
        cdef Runs runs
        runs.length, runs.index_step, runs.count = along.windows, along.kernel * along.cell.index, 1
        runs.rows, runs.moves = self.rows, &self.moves[0]
        runs.zero, runs.writes = <const char*>zero.bytes, phase == WRITING
        cdef bint fills = runs.writes and first == 0 < last
        while first < last and tiles and goes_on(worker, runs.count * runs.length * runs.rows):
            aim(self, worker, first, &runs)
            runs.count = min(runs.count, last - first)
            if self.scatter.index_size == 4:
                tiles = spread_by_value(&runs, along.kernel, &self.scatter, 4)
            else:
                tiles = spread_by_value(&runs, along.kernel, &self.scatter, 8)
            first += runs.count
        if not tiles:
            worker.faults |= BAD_INDEX
        elif fills:
            fill_margins(self, &zero, worker.arrays.target.first)

    cdef int conclude(self, int faults, x, second, target, second_target) except -1:
        return self.fallback.run(x, second, target, None, False) if faults & BAD_INDEX else 0


cdef bint guess_windows(TiledJob job, const Py_ssize_t* sizes, const int* order) noexcept:
    cdef Py_ssize_t steps[MAX_RANK]
    cdef Py_ssize_t space = 1
    cdef int place, axis
    for axis in range(job.rank - 1, -1, -1):
        steps[axis] = 0 if job.scatter.outside >> axis & 1 else space
        space *= job.shape[axis] if steps[axis] else 1
    for place in range(job.rank):
        axis = order[place]
        if job.shape[axis] < sizes[axis]:
            return False
        if job.shape[axis] > 1:
            job.axes[job.depth] = Axis(
                sizes[axis], job.shape[axis] // sizes[axis], job.shape[axis], Move(job.strides[0][axis], steps[axis])
            )
            job.depth += 1
    return job.depth > 1 and space < 1LL << 31


cdef bint list_moves(TiledJob job) noexcept:
    cdef const Axis* a
    cdef int axis, row
    job.rows = 1
    for axis in range(job.depth - 2, -1, -1):
        a = &job.axes[axis]
        if a.kernel > MOST_CELLS // job.axes[job.depth - 1].kernel // job.rows:
            return False
        for row in range(job.rows, job.rows * a.kernel):
            job.moves[row].target = job.moves[row - job.rows].target + a.cell.target
            job.moves[row].index = job.moves[row - job.rows].index + a.cell.index
        job.rows *= a.kernel
    return True


cdef bint plan_tiled(TiledJob job, DenseJob dense, const Operands* given, const int* order) noexcept:
    """Whether it may apply, to arrays that a dense job takes."""
    cdef Py_ssize_t size = dense.scatter.values.size, values = elements(given.x.shape, job.rank)
    cdef Type adds = dense.scatter.values.adds
    job.scatter, job.fallback = dense.scatter, dense
    if size > 8 or job.scatter.values.codes != NULL or not (adds == ANY_TYPE or adds == F32 or adds == F64):
        return False
    if not guess_windows(job, given.x.shape, order):
        return False
    cdef const Axis* along = &job.axes[job.depth - 1]
    if along.kernel > 2 or along.windows < VECTOR_BYTES // size_of(lane_for(size)) or not list_moves(job):
        return False
    job.phases, job.only_guards = 2, True
    job.tasks[CHECKING] = job.tasks[WRITING] = values // along.windows
    job.nanoseconds[CHECKING] = 0.008 * values * job.scatter.index_size
    job.nanoseconds[WRITING] = job.nanoseconds[CHECKING] + 0.008 * (values + elements(job.shape, job.rank)) * size
    return job.rows * along.kernel > 1
