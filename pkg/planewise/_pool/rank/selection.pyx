"""Medians of 3x3 and 5x5 windows at stride 1, by a separable selection network.

Going down a column of vectors, each row's cells are sorted once. Two windows, one below the other, merge the rows
that they share, and each picks its median from those and its own last row.
"""

from libc.math cimport ceil

from planewise._pool.rank.boxes cimport *
from planewise._pool.rank.edges cimport Task, run_edges
from planewise._simd.convert cimport *


cdef enum:
    SLAB_BYTES = 192 << 10  # of rows, after which their ends are done while the cache has them
    AHEAD = 384  # bytes along each row
    SHORT_BAND = 6  # rows of 3x3 windows, to go down before the next column
    TALL_BAND = 16  # of 5x5 ones
    WHOLE_BANDS = 48  # of either
    BAND_BYTES = 10 << 10  # of several short bands, if their rows are short too


cdef LoopTable loops


cdef inline vec lesser(Kind kind, vec a, vec b) noexcept nogil:
    return v_min_quick(a, b, kind.source) if kind.quick else v_min(a, b, kind.source)


cdef inline vec greater(Kind kind, vec a, vec b) noexcept nogil:
    return v_max_quick(a, b, kind.source) if kind.quick else v_max(a, b, kind.source)


cdef inline void order_with(Kind kind, vec* v, int i, int j, bint spare) noexcept nogil:
    """x86 has more ports for an exclusive or than for comparing floats. That pays where registers are `spare`."""
    cdef vec low = lesser(kind, v[i], v[j])
    spare |= VECTOR_REGISTERS > 16
    v[i], v[j] = low, v_xor(v_xor(v[i], v[j]), low) if kind.quick and spare else greater(kind, v[i], v[j])


cdef inline void order(Kind kind, vec* v, int i, int j) noexcept nogil:
    order_with(kind, v, i, j, False)


cdef inline void sort_row(Kind kind, int kernel, const char* p, Py_ssize_t tap, vec* v) noexcept nogil:
    cdef int t
    for t in range(kernel):
        v[t] = v_keep(v_load(p + t * tap))
    cdef vec low, high
    if kernel == 3 and kind.quick:
        low, high = lesser(kind, lesser(kind, v[0], v[1]), v[2]), greater(kind, greater(kind, v[0], v[1]), v[2])
        v[0], v[1], v[2] = low, v_xor(v_xor(v_xor(v[0], v[1]), v[2]), v_xor(low, high)), high
        return
    if kernel == 5:
        order(kind, v, 0, 3)
        order(kind, v, 1, 4)
        order(kind, v, 0, 2)
        order(kind, v, 1, 3)
        order(kind, v, 2, 4)
    order(kind, v, 0, 1)
    order(kind, v, 1, 2)
    if kernel == 5:
        order(kind, v, 3, 4)
        order(kind, v, 2, 3)
    else:
        order(kind, v, 0, 1)


cdef inline void merge_step(Kind kind, vec* v, int count, int half, int apart) noexcept nogil:
    cdef int number, i
    for number in range(half if apart else 0):
        i = number + (number & -apart) + apart * (apart < half) - (half - count)
        if 0 <= i < 2 * count - apart:
            order(kind, v, i, i + apart)


cdef inline void merge(Kind kind, const vec* a, const vec* b, int count, int half, vec* v) noexcept nogil:
    """Batcher's odd-even merge. Each list of `count` stands in one of `half`, a power of two."""
    cdef int i
    for i in range(count):
        v[i], v[count + i] = a[i], b[i]
    merge_step(kind, v, count, half, half)  # compilers would not unroll a loop of these
    merge_step(kind, v, count, half, half // 2)
    merge_step(kind, v, count, half, half // 4)
    merge_step(kind, v, count, half, half // 8)
    merge_step(kind, v, count, half, half // 16)


cdef inline vec pick(Kind kind, int kernel, const vec* shared, const vec* row) noexcept nogil:
    cdef vec ends[2]
    cdef vec middle
    cdef int t
    if kernel == 3:  # Paeth's: the median of the greatest low, the middle middle and the least high
        ends[0], ends[1] = greater(kind, shared[0], row[0]), lesser(kind, shared[3], row[2])
        middle = greater(kind, shared[1], lesser(kind, shared[2], row[1]))
        order_with(kind, ends, 0, 1, True)
        return greater(kind, ends[0], lesser(kind, ends[1], middle))
    middle = shared[12]
    for t in range(5):
        middle = lesser(kind, middle, greater(kind, shared[11 - t], row[t]))
    return middle


cdef inline void put_median(Kind kind, int kernel, const vec* shared, const vec* row, char* q) noexcept nogil:
    cdef int growth = size_of(kind.result) // size_of(kind.source), t
    cdef vec median = pick(kind, kernel, shared, row)
    if is_float(kind.source):  # or which zero it is would depend on how the rows pair up
        median = v_add(median, v_zero(), kind.source)
    cdef char cells[VECTOR_BYTES]
    v_store(&cells[0] if growth > 1 else q, median)
    for t in range(growth if growth > 1 else 0):
        median = v_load_low(cells + t * VECTOR_BYTES // growth, VECTOR_BYTES // growth)
        v_store(q + t * VECTOR_BYTES, widen(median, kind.source, kind.result))


cdef inline void go_down(
    Kind kind, int kernel, const char* p, char* q, Py_ssize_t tap, Loop rows, bint held_back
) noexcept nogil:
    cdef vec held[6][5]  # the sorted rows of two windows
    cdef vec upper[10]
    cdef vec lower[10]
    cdef vec shared[20]
    cdef bint prefetches = kernel == 5 or held_back or rows.source_step > 2 * AHEAD
    cdef bint goes_further = True  # which would cost a short band its registers, if there are few
    cdef int y, t, _
    for y in range(kernel - 1):
        sort_row(kind, kernel, p, tap, held[y])
        p += rows.source_step
    if kernel == 5:
        merge(kind, held[1], held[2], 5, 8, upper)
    while goes_further:
        goes_further = kernel == 5 or VECTOR_REGISTERS > 16
        for _ in range(SHORT_BAND // 2 if kernel == 3 else 1):  # unrolled, so that no row moves between registers
            sort_row(kind, kernel, p, tap, held[kernel - 1])
            if kernel == 5:
                merge(kind, held[3], held[4], 5, 8, lower)
                merge(kind, upper, lower, 10, 16, shared)
            else:  # as much of a merge as the picks need
                shared[0], shared[3] = greater(kind, held[1][0], held[2][0]), lesser(kind, held[1][2], held[2][2])
                shared[1], shared[2] = held[1][1], held[2][1]
                order_with(kind, shared, 1, 2, True)
            put_median(kind, kernel, shared, held[0], q)
            if unlikely(rows.count == 1):
                return
            sort_row(kind, kernel, p + rows.source_step, tap, held[kernel])
            put_median(kind, kernel, shared, held[kernel], q + rows.target_step)
            if PREFETCHES and prefetches:
                for y in range(2):
                    v_prefetch(p + y * rows.source_step + AHEAD)
                    if not held_back:
                        v_prefetch(q + y * rows.target_step + AHEAD)
            p, q, rows.count = v_opaque(p + 2 * rows.source_step), q + 2 * rows.target_step, rows.count - 2
            if not held_back:
                q = v_opaque(q)
            if unlikely(rows.count == 0):
                return
            for y in range(kernel - 1):
                for t in range(kernel):
                    held[y][t] = held[y + 2][t]
            for t in range(10 if kernel == 5 else 0):
                upper[t] = lower[t]


cdef inline bint stores_alias_loads(const char* p, const char* q, Loop rows) noexcept nogil:
    """A load waits for any recent store to the same place in a page (4K aliasing). Here, each row's would."""
    return PREFETCHES and (rows.source_step | rows.target_step) % 1024 == 0 and <size_t>(q - p) % 1024 < 48


cdef inline void put_column(char* q, const vec* column, Loop rows) noexcept nogil:
    cdef int y
    for y in range(SHORT_BAND):
        v_store(q + y * rows.target_step, column[y])
        v_prefetch(q + y * rows.target_step + AHEAD)


cdef inline void go_along_late(
    Kind kind, const char* p, char* q, Py_ssize_t run, Py_ssize_t skew, Py_ssize_t tap, Loop rows
) noexcept nogil:
    """A whole band of 3x3 windows, whose every column is stored only after the next is loaded."""
    cdef vec columns[2][SHORT_BAND]
    cdef Py_ssize_t at = 0, last = 0
    cdef int y
    while at < run:
        at = min(at, run - VECTOR_BYTES)
        go_down(kind, 3, p + at, <char*>columns[0], tap, Loop(SHORT_BAND, rows.source_step, VECTOR_BYTES), True)
        if at:
            put_column(q + last, columns[1], rows)
        for y in range(SHORT_BAND):
            columns[1][y] = columns[0][y]
        last, at = at, at + (VECTOR_BYTES if at else VECTOR_BYTES - skew)
    put_column(q + last, columns[1], rows)


cdef inline void select(Kind kind, int kernel, const Block* block, const Task* task) noexcept nogil:
    """The last vector of a run overlaps the one before it, and so may the second, so that stores are aligned."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // size_of(kind.source), most = SHORT_BAND if kernel == 3 else TALL_BAND
    cdef Py_ssize_t run = block.run, tap = task.tap, skew = 0, first, i, j, k
    cdef Loop band = task.rows
    cdef bint may_wait = SPECIALIZES and kernel == 3 and kind.result == kind.source
    may_wait &= kind.quick or not is_float(kind.source)
    cdef const char* p
    cdef char* q
    if kernel == 3 and VECTOR_REGISTERS > 16:  # each band sorts two rows of the last again, so short rows go further
        most *= max(BAND_BYTES // SHORT_BAND // max(band.source_step, -band.source_step, 256), 1)
    if block.run >= 8 * lanes and band.target_step % VECTOR_BYTES == 0:
        skew = <size_t>block.target % VECTOR_BYTES // size_of(kind.result)
    for k in range(block.outer.count):
        for j in range(block.inner.count):
            first = 0
            while first < task.rows.count:
                band.count, i = min(most, task.rows.count - first), 0
                p = source_at(block, k, j) + first * band.source_step
                q = target_at(block, k, j) + first * band.target_step
                if may_wait and band.count == SHORT_BAND and stores_alias_loads(p, q, band):
                    go_along_late(kind, p, q, run * size_of(kind.source), skew * size_of(kind.source), tap, band)
                    i = run
                while i < run:
                    i = min(i, run - lanes)
                    go_down(kind, kernel, p + i * size_of(kind.source), q + i * size_of(kind.result), tap, band, False)
                    i += lanes if i else lanes - skew
                first += most


cdef inline void loop(Kind kind, const Block* block, const void* task) noexcept nogil:
    if (<const Task*>task).kernel == 3:
        select(kind, 3, block, <const Task*>task)
    else:
        select(kind, 5, block, <const Task*>task)


include "medians.pxi"


cdef void run_sides(
    Context* context, const Pass* step, const Box* box, int along, Range stretch, Range done
) noexcept nogil:
    """One copy of the code, for all callers."""
    run_edges(context, step, box, along, stretch, done)


cdef void run(Context* context, const Pass* step, const Box* box) noexcept nogil:
    cdef const Range* outputs = &context.tile.outputs[0]
    cdef Range whole[AXES]  # the windows that have all their cells
    cdef const Window* w
    cdef Box part = box[0]
    cdef Nest nest
    cdef int axis
    for axis in range(HEIGHT, CHANNEL):
        w = &context.axes[axis].window
        whole[axis].start = max(outputs[axis].start, w.before)
        whole[axis].stop = min(outputs[axis].stop, w.before + w.size - w.kernel + 1)
        part.source += (whole[axis].start - w.before - context.tile.inputs[axis].start) * box.dims[axis].source_step
        part.target += (whole[axis].start - outputs[axis].start) * box.dims[axis].target_step
        part.dims[axis].count = length(whole[axis])
    cdef Task task = Task(step.option, box.dims[WIDTH].source_step, part.dims[HEIGHT])
    cdef Py_ssize_t size = source_size(context, box), stop
    part.dims[HEIGHT].count = 1
    build_nest(&nest, part.dims, AXES, size, target_size(context, box))
    if task.rows.count <= 0 or length(whole[WIDTH]) <= 0 or nest.run * size < VECTOR_BYTES:
        axis = WIDTH if length(outputs[WIDTH]) >= length(outputs[HEIGHT]) else HEIGHT
        stop = outputs[HEIGHT + WIDTH - axis].stop
        run_sides(context, step, box, axis, outputs[axis], Range(stop, stop))
        return
    cdef Py_ssize_t each = max(SLAB_BYTES // (nest.run * size) // WHOLE_BANDS, 1) * WHOLE_BANDS
    cdef Range rows = Range(whole[HEIGHT].start, whole[HEIGHT].start)
    while rows.stop < whole[HEIGHT].stop:
        rows = Range(rows.stop, min(rows.stop + each, whole[HEIGHT].stop))
        task.rows.count = length(rows)
        run_loop(context, &nest, step.loop, &task, &part, task.rows.count * task.kernel)
        run_sides(context, step, box, HEIGHT, rows, whole[WIDTH])
        part.source += task.rows.count * task.rows.source_step
        part.target += task.rows.count * task.rows.target_step
    run_sides(context, step, box, WIDTH, outputs[WIDTH], whole[HEIGHT])


cdef bint offer(const Request* request, Pass* step) noexcept nogil:
    cdef Py_ssize_t kernel = request.axes[WIDTH].window.kernel
    cdef const Window* w
    cdef int axis
    if not takes_whole_windows(request) or request.first_axis != HEIGHT or not (kernel == 3 or kernel == 5):
        return False
    for axis in range(HEIGHT, CHANNEL):  # a chessboard serves only a window that one side clips, by under half
        w = &request.axes[axis].window
        if w.kernel != kernel or w.stride > 1 or w.dilation > 1 or w.bins or w.size < kernel:
            return False
        if max(w.before, window_stop(w, w.outputs - 1) - w.size) > kernel // 2:
            return False
    step.cost = ceil(outputs_of(request) * request.pixel / VECTOR_BYTES) * kernel ** 3 * 0.7 * COST_OPERATION
    step.cost += calls_cost(request, 20)
    step.option, step.streams = kernel, True
    return True


cdef Algorithm algorithm = Algorithm("selection network", &loops, offer, NULL, run)
ADDRESS = <size_t>&algorithm
