"""Sorting networks: each lane sorts a window of its own, by Batcher's merge exchange.

Each tap of a chunk of windows is first gathered into a row. A comparator is then a minimum and a maximum of two
rows. The median is read off the middle rows, and the mode is the longest run.
"""

from libc.math cimport log2

from planewise._pool.rank.boxes cimport *
from planewise._runtime.transfer cimport Mover, copy
from planewise._simd.vector cimport *


cdef enum:
    WIDTH_BYTES = 128  # of each row, that go through the network at once
    CHUNK_BYTES = 96 << 10
    MOST_CELLS = 2048


# A block's run is the bytes of a row.
ctypedef struct Task:
    Reading reading
    Py_ssize_t cells
    Py_ssize_t pitch  # from one tap's row to the next


cdef LoopTable loops


cdef inline void sort(char* rows, Py_ssize_t cells, Py_ssize_t pitch, Type lane) noexcept nogil:
    """Algorithm 5.2.2M of Knuth's The Art of Computer Programming, volume 3."""
    cdef Py_ssize_t top = 1 << ceil_log2(cells) >> 1, p = top, q, d, start, i
    cdef char* low
    cdef vec a, b
    cdef int _
    while p:
        q, d, start = top, p, 0
        while d:
            i = start
            while i < cells - d:
                low = rows + i * pitch
                for _ in range(WIDTH_BYTES // VECTOR_BYTES):
                    a, b = v_keep(v_load(low)), v_keep(v_load(low + d * pitch))
                    v_store(low, v_min(a, b, lane))
                    v_store(low + d * pitch, v_max(a, b, lane))
                    low += VECTOR_BYTES
                i += 1
                i += p if i & p != start else 0
            d, q, start = q - p, q >> 1, p
        p >>= 1


cdef inline void conclude(const Task* task, const char* rows, char* q, Type lane) noexcept nogil:
    """For one vector of sorted windows. Missing cells are last, and the NaNs just before them."""
    cdef const Recipe* recipe = task.reading.recipe
    cdef Py_ssize_t cells = task.cells, pitch = task.pitch, i
    cdef vec one = v_bits(1, lane), count = v_bits(cells, lane), place = v_zero(), nan = v_bits(recipe.bias, lane)
    cdef vec low = v_load(rows + (cells - 1) // 2 * pitch), high = v_load(rows + cells // 2 * pitch)
    cdef vec key, before, run = one, longest = one, has_nan = v_zero()
    cdef bint gaps = recipe.kind.gaps
    if gaps:
        count = v_zero()
        for i in range(cells):
            count = v_add(count, v_load(rows + (cells + i) * pitch), lane)
        v_store(q + task.reading.target_field, count)
    if recipe.kind.operator == MODE:
        low = before = v_load(rows)
        for i in range(1, cells):
            key, place = v_load(rows + i * pitch), v_add(place, one, lane)
            run = v_add(v_and(run, v_equal(key, before, lane)), one, lane)
            if gaps:
                run = v_and(run, v_greater(count, place, lane))
            low, longest, before = v_if_greater(run, longest, key, low, lane), v_max(run, longest, lane), key
    elif gaps:
        for i in range(cells // 2 + 1):  # `place` is twice the row's
            key = v_load(rows + i * pitch)
            low, high = v_if_greater(count, place, key, low, lane), v_if_greater(place, count, high, key, lane)
            place = v_add(place, v_bits(2, lane), lane)
    if is_float(recipe.kind.source):
        for i in range(0 if gaps else cells - 1, cells):
            has_nan = v_or(has_nan, v_equal(v_load(rows + i * pitch), nan, lane))
    v_store(q, v_blend(has_nan, nan, low, lane))
    if recipe.kind.operator == MEDIAN:
        v_store(q + 2 * task.reading.target_field, high)


cdef inline void loop(Kind kind, const Block* block, const void* given) noexcept nogil:
    cdef const Task* task = <const Task*>given
    cdef Py_ssize_t at = 0
    while at < block.run:
        if at % WIDTH_BYTES == 0:
            sort(<char*>block.source + at, task.cells, task.pitch, kind.lane)
        conclude(task, block.source + at, block.target + at, kind.lane)
        at += VECTOR_BYTES


include "keys.pxi"


cdef void sort_chunk(
    Context* context, const Pass* step, const Box* box, const Loop* taps, Py_ssize_t cells
) noexcept nogil:
    cdef const Kind* kind = &context.chain.elements.kind
    cdef Mover mover = Mover(size_of(kind.lane), 1, <const char*>(1ULL << 62))
    cdef Box dense = box[0]
    cdef Py_ssize_t size = ceil_divide(pack_target(dense.dims, mover.item_size), WIDTH_BYTES) * WIDTH_BYTES, d, h, w
    cdef int depth = context.worker.arena.depth, field
    cdef Task task
    task.reading.recipe, task.reading.target_field = &context.chain.elements, size
    task.cells, task.pitch = cells, size | 64
    cdef char* rows = claim(context.worker.arena, cells * kind.fields * task.pitch)
    cdef char* results = claim(context.worker.arena, 3 * size)
    cdef char* row = rows
    cdef const char* source
    if rows == NULL or results == NULL or not goes_on(context.worker, 4 * cells * size):
        return
    for field in range(kind.fields):
        for d in range(taps[0].count):
            for h in range(taps[1].count):
                source = box.source + field * box.source_field + d * taps[0].source_step + h * taps[1].source_step
                for w in range(taps[2].count):
                    copy(&mover, dense.dims, AXES, source + w * taps[2].source_step, row)
                    row += task.pitch
    walk_loops(dense.dims, 0, size, step.loop, &task, rows, results)
    turn_around(&dense)
    take_target(&dense, box)
    for field in range(fields_after(kind)):
        if field != 1 or kind.gaps:
            copy(&mover, dense.dims, AXES, results + field * size, box.target + field * box.target_field)
    release(context.worker.arena, depth)


cdef void sort_windows(Context* context, const Pass* step, const Box* box, const Loop* taps) noexcept nogil:
    """Cut the box along its outermost axis, until the rows of a chunk fit the cache."""
    cdef Py_ssize_t cells = taps[0].count * taps[1].count * taps[2].count
    cdef Py_ssize_t most = max(CHUNK_BYTES // cells, 4 * WIDTH_BYTES)
    cdef Box part = box[0]
    cdef Py_ssize_t size = pack_target(part.dims, size_of(context.chain.lanes.kind.lane)), each, done = 0
    cdef int axis = PLANE
    if size <= most:
        sort_chunk(context, step, box, taps, cells)
        return
    while box.dims[axis].count == 1:
        axis += 1
    cdef Loop dim = box.dims[axis]
    each, part = max(most // WIDTH_BYTES * WIDTH_BYTES // (size // dim.count), 1), box[0]
    while done < dim.count:
        part.source, part.target = box.source + done * dim.source_step, box.target + done * dim.target_step
        part.dims[axis].count = min(each, dim.count - done)
        sort_windows(context, step, &part, taps)
        done += each


cdef void run(Context* context, const Pass* step, const Box* box) noexcept nogil:
    for_each_box(context, step, box, CHANNEL, sort_windows)


cdef bint offer(const Request* request, Pass* step) noexcept nogil:
    cdef double cells = cells_of(request), groups = 1, levels = log2(cells + 1)
    cdef int size = size_of(request.kind.lane), axis
    if not takes_whole_windows(request) or cells > (127 if size == 1 and request.kind.operator == MODE else MOST_CELLS):
        return False
    for axis in range(request.first_axis, CHANNEL):
        groups *= count_groups(&request.axes[axis].window)
    cdef double each = cells * (levels * levels / 4 * (1.4 + (size == 8 and not MASKS_ACCESSES)) + 4)
    step.cost = outputs_of(request) * request.pixel / VECTOR_BYTES * each
    step.cost += calls_cost(request, groups * (cells + each * WIDTH_BYTES / VECTOR_BYTES / CYCLES_PER_CALL / 2))
    return True


cdef Algorithm algorithm = Algorithm("sorting network", &loops, offer, NULL, run)
ADDRESS = <size_t>&algorithm
