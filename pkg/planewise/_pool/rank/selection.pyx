"""Medians of 3x3 and 5x5 windows at stride 1, by a separable selection network.

Going down a column of vectors, each row's cells are sorted once. Two windows, one below the other, merge the rows
that they share, and each picks its median from those and its own last row.

At an edge, padding becomes a chessboard of the least and greatest values. That gives one middle cell, and the
opposite chessboard gives the other.
"""

from libc.math cimport ceil

from planewise._pool.rank.boxes cimport *
from planewise._pool.reductions.quantized cimport *
from planewise._runtime.transfer cimport Mover, copy
from planewise._simd.cpu cimport FloatState, restore_floats, use_default_floats


cdef enum:
    LONGEST_EDGE = 1024  # outputs, to stage at once
    AHEAD = 384  # bytes along each row
    SHORT_BAND = 6  # rows of 3x3 windows, to go down before the next column
    TALL_BAND = 16  # of 5x5 ones


# A block's source is the first cell of its first window, and its run a vector or more.
ctypedef struct Task:
    int kernel
    Py_ssize_t tap  # from a cell to the next along a row
    Loop rows


cdef LoopTable loops


cdef inline vec lesser(Kind kind, vec a, vec b) noexcept nogil:
    return v_min_quick(a, b, kind.source) if kind.quick else v_min(a, b, kind.source)


cdef inline vec greater(Kind kind, vec a, vec b) noexcept nogil:
    return v_max_quick(a, b, kind.source) if kind.quick else v_max(a, b, kind.source)


cdef inline void order(Kind kind, vec* v, int i, int j) noexcept nogil:
    v[i], v[j] = lesser(kind, v[i], v[j]), greater(kind, v[i], v[j])


cdef inline void sort_row(Kind kind, int kernel, const char* p, Py_ssize_t tap, vec* v) noexcept nogil:
    cdef int t
    for t in range(kernel):
        v[t] = v_keep(v_load(p + t * tap))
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
    cdef vec low, middle, high
    cdef int t
    if kernel == 3:  # Paeth's: the median of the greatest low, the middle middle and the least high
        low, high = greater(kind, shared[0], row[0]), lesser(kind, shared[3], row[2])
        middle = greater(kind, shared[1], lesser(kind, shared[2], row[1]))
        return greater(kind, lesser(kind, low, high), lesser(kind, greater(kind, low, high), middle))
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


cdef inline void go_down(Kind kind, int kernel, const char* p, char* q, Py_ssize_t tap, Loop rows) noexcept nogil:
    cdef vec held[6][5]  # the sorted rows of two windows
    cdef vec upper[10]
    cdef vec lower[10]
    cdef vec shared[20]
    cdef int y, t, _
    for y in range(kernel - 1):
        sort_row(kind, kernel, p, tap, held[y])
        p += rows.source_step
    if kernel == 5:
        merge(kind, held[1], held[2], 5, 8, upper)
    for _ in range((SHORT_BAND if kernel == 3 else TALL_BAND) // 2):  # which compilers unroll if it is short
        sort_row(kind, kernel, p, tap, held[kernel - 1])
        if kernel == 5:
            merge(kind, held[3], held[4], 5, 8, lower)
            merge(kind, upper, lower, 10, 16, shared)
        else:  # as much of a merge as the picks need
            shared[0], shared[3] = greater(kind, held[1][0], held[2][0]), lesser(kind, held[1][2], held[2][2])
            shared[1], shared[2] = lesser(kind, held[1][1], held[2][1]), greater(kind, held[1][1], held[2][1])
        put_median(kind, kernel, shared, held[0], q)
        if unlikely(rows.count == 1):
            return
        sort_row(kind, kernel, p + rows.source_step, tap, held[kernel])
        put_median(kind, kernel, shared, held[kernel], q + rows.target_step)
        if PREFETCHES:
            for y in range(2):
                v_prefetch(p + y * rows.source_step + AHEAD)
                v_prefetch(q + y * rows.target_step + AHEAD)
        p, q, rows.count = v_opaque(p + 2 * rows.source_step), v_opaque(q + 2 * rows.target_step), rows.count - 2
        if unlikely(rows.count == 0):
            return
        for y in range(kernel - 1):
            for t in range(kernel):
                held[y][t] = held[y + 2][t]
        for t in range(10 if kernel == 5 else 0):
            upper[t] = lower[t]


cdef inline void select(Kind kind, int kernel, const Block* block, const Task* task) noexcept nogil:
    """The last vector of a run overlaps the one before it, and so may the second, so that stores are aligned."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // size_of(kind.source), most = SHORT_BAND if kernel == 3 else TALL_BAND
    cdef Py_ssize_t run = block.run, tap = task.tap, skew = 0, first, i, j, k
    cdef Loop band = task.rows
    cdef const char* p
    cdef char* q
    if block.run >= 8 * lanes and band.target_step % VECTOR_BYTES == 0:
        skew = <size_t>block.target % VECTOR_BYTES // size_of(kind.result)
    for k in range(block.outer.count):
        for j in range(block.inner.count):
            first = 0
            while first < task.rows.count:
                band.count, i = min(most, task.rows.count - first), 0
                p = source_at(block, k, j) + first * band.source_step
                q = target_at(block, k, j) + first * band.target_step
                while i < run:
                    i = min(i, run - lanes)
                    go_down(kind, kernel, p + i * size_of(kind.source), q + i * size_of(kind.result), tap, band)
                    i += lanes if i else lanes - skew
                first += most


cdef inline void loop(Kind kind, const Block* block, const void* task) noexcept nogil:
    if (<const Task*>task).kernel == 3:
        select(kind, 3, block, <const Task*>task)
    else:
        select(kind, 5, block, <const Task*>task)


include "medians.pxi"


cdef void fill_alternately(char* cells, Py_ssize_t size, Type type) noexcept nogil:
    cdef int64_t greatest = infinity_bits(type) if is_float(type) else magnitude_bits(type) if is_signed(type) else -1
    cdef int64_t least = greatest | sign_bit(type) if is_float(type) else ~greatest
    cdef vec pattern = v_zip_low(v_bits(least, type), v_bits(greatest, type), size_of(type))
    cdef Py_ssize_t i
    for i in range(size // VECTOR_BYTES):
        v_store(cells + i * VECTOR_BYTES, pattern)


cdef void take_midpoints(char* medians, Py_ssize_t count, Type type) noexcept nogil:
    """Of each of some medians and the one that is `count` further on."""
    cdef Type work = F64 if type == F64 else F32
    cdef int lanes = VECTOR_BYTES // size_of(work), size = size_of(type)
    cdef vec half = code_multiplier(1, v_real(2, F32), F32), a, b
    cdef char* stop = medians + count * size
    while medians < stop:
        a, b = widen(v_load(medians), type, work), widen(v_load(medians + count * size), type, work)
        if is_float(type):
            v_store(medians, midpoint(a, b, work))
        elif size == 1:
            v_store_low(medians, v_shorten(code_mean(v_add(a, b, F32), half, v_zero(), F32), 4, 1), VECTOR_BYTES // 4)
        else:
            v_store_low(medians, v_shorten(code_mean(v_add(a, b, F32), half, v_zero(), F32), 4, 2), VECTOR_BYTES // 2)
        medians += lanes * size


cdef void run_staged(
    Context* context, const Pass* step, const Box* box, const Range* outputs, int along
) noexcept nogil:
    """Some outputs along H and W. Their cells are staged twice, with all planes and channels side by side."""
    cdef Type source = context.chain.elements.kind.source, result = context.finishing.finish.result
    cdef int across = HEIGHT + WIDTH - along, kernel = step.option, depth = context.worker.arena.depth, place, axis
    cdef Py_ssize_t size = size_of(source), lanes = VECTOR_BYTES // size, rows = length(outputs[across])
    cdef Py_ssize_t once = length(outputs[along]) + kernel - 1
    cdef Loop copies_in[AXES]
    cdef Loop copies_out[AXES]
    for place in range(3, 0, -1):
        axis = CHANNEL if place == 3 else place
        copies_in[place] = Loop(box.dims[axis].count, box.dims[axis].source_step, once * size)
        copies_out[place] = Loop(box.dims[axis].count, once * size_of(result), box.dims[axis].target_step)
        once *= box.dims[axis].count
    once = max(once, lanes) | 1  # odd steps make the chessboards
    cdef Py_ssize_t run = ceil_divide(2 * once, lanes) * lanes, pitch = run + kernel
    cdef Task task = Task(kernel, size, Loop(rows, pitch * size, run * size_of(result)))
    cdef Py_ssize_t staged_bytes = ceil_divide((rows + kernel - 1) * pitch, lanes) * VECTOR_BYTES
    cdef char* staged = claim(context.worker.arena, staged_bytes)
    cdef char* medians = claim(context.worker.arena, rows * task.rows.target_step)
    if staged == NULL or medians == NULL or not goes_on(context.worker, 8 * rows * run):
        return
    cdef const char* p = box.source
    cdef char* q = box.target
    cdef char* first = staged
    cdef const Window* w
    cdef Range real
    cdef Py_ssize_t apart
    copies_in[0], copies_out[0] = Loop(2, 0, once * size), Loop(1, 0, 0)
    for place in range(4, AXES):
        axis = across if place == 4 else along
        w, apart = &context.axes[axis].window, size if axis == along else pitch * size
        real = cells_under(w, outputs[axis])
        copies_in[place] = Loop(length(real), box.dims[axis].source_step, apart)
        copies_out[place] = Loop(
            length(outputs[axis]), size_of(result) * (1 if axis == along else run), box.dims[axis].target_step
        )
        p += (real.start - context.tile.inputs[axis].start) * box.dims[axis].source_step
        q += (outputs[axis].start - context.tile.outputs[axis].start) * box.dims[axis].target_step
        first += (real.start - window_start(w, outputs[axis].start)) * apart
    cdef Mover mover = Mover(size, 1, context.elements.end)
    fill_alternately(staged, staged_bytes, source)
    copy(&mover, copies_in, AXES, p, first)
    walk_loops(copies_in, 0, run, step.loop, &task, staged, medians)
    cdef FloatState state = use_default_floats()  # the unused lanes may make a NaN, which is no news
    for apart in range(rows):
        take_midpoints(medians + apart * task.rows.target_step, once, result)
    restore_floats(state)
    mover = Mover(size_of(result), 1, <const char*>(1ULL << 62))
    copy(&mover, copies_out, AXES, medians, q)
    release(context.worker.arena, depth)


cdef void run_edge(Context* context, const Pass* step, const Box* box, Range rows, Range columns) noexcept nogil:
    cdef int along = WIDTH if length(columns) >= length(rows) else HEIGHT
    cdef Range outputs[AXES]
    outputs[HEIGHT], outputs[WIDTH] = rows, columns
    cdef Py_ssize_t stop = outputs[along].stop
    while outputs[along].start < stop and length(outputs[HEIGHT + WIDTH - along]):
        outputs[along].stop = min(outputs[along].start + LONGEST_EDGE, stop)
        run_staged(context, step, box, outputs, along)
        outputs[along].start = outputs[along].stop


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
    cdef Py_ssize_t size = source_size(context, box)
    part.dims[HEIGHT].count = 1
    build_nest(&nest, part.dims, AXES, size, target_size(context, box))
    if task.rows.count <= 0 or length(whole[WIDTH]) <= 0 or nest.run * size < VECTOR_BYTES:
        run_edge(context, step, box, outputs[HEIGHT], outputs[WIDTH])
        return
    run_loop(context, &nest, step.loop, &task, &part, task.rows.count * task.kernel)
    run_edge(context, step, box, Range(outputs[HEIGHT].start, whole[HEIGHT].start), outputs[WIDTH])
    run_edge(context, step, box, Range(whole[HEIGHT].stop, outputs[HEIGHT].stop), outputs[WIDTH])
    run_edge(context, step, box, whole[HEIGHT], Range(outputs[WIDTH].start, whole[WIDTH].start))
    run_edge(context, step, box, whole[HEIGHT], Range(whole[WIDTH].stop, outputs[WIDTH].stop))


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
