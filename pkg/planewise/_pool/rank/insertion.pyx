"""A moving median along W, where each lane keeps its window sorted as one cell leaves and another enters.

Each lane takes a line of its own, or a stretch of one. Padding has the greatest key, as missing cells do.
"""

from planewise._pool.rank.boxes cimport *
from planewise._simd.vector cimport *


# The outputs of one lane.
ctypedef struct Stretch:
    const char* source  # the tile's first cell in its line
    char* target
    Py_ssize_t first  # the cell that starts its first window, counting from that
    Py_ssize_t outputs


ctypedef struct Task:
    Context* context
    const Box* box
    BlockLoop loop
    Py_ssize_t each  # outputs, in the longest stretch
    int count
    Stretch stretches[VECTOR_BYTES]
    # In scratch memory, with a vector for each:
    char* sorted  # place in a window
    char* keys  # step, after a window of padding
    char* valid  # the same
    char* results  # field of an output


cdef LoopTable loops


cdef inline void gather(const Task* task, int lane, int size) noexcept nogil:
    cdef const Stretch* stretch = &task.stretches[lane]
    cdef const Window* w = &task.context.axes[WIDTH].window
    cdef Py_ssize_t step = task.box.dims[WIDTH].source_step, field = task.box.source_field, cell
    cdef Py_ssize_t stop = stretch.first + (stretch.outputs - 1) * w.stride + w.kernel
    cdef Py_ssize_t at = (w.kernel + max(-stretch.first, 0)) * VECTOR_BYTES + lane * size
    cdef bint gaps = task.context.chain.elements.kind.gaps
    cdef const char* source = stretch.source
    cdef char* keys = task.keys
    cdef char* valid = task.valid
    for cell in range(max(stretch.first, 0), min(stop, length(task.context.tile.inputs[WIDTH]))):
        put_key(keys + at, key_at(source + cell * step, size), size)
        put_key(valid + at, key_at(source + cell * step + field, size) if gaps else 1, size)
        at += VECTOR_BYTES


cdef inline void scatter(const Task* task, int lane, int size) noexcept nogil:
    cdef Py_ssize_t step = task.box.dims[WIDTH].target_step, apart = task.box.target_field, _
    cdef const char* p = task.results + lane * size
    cdef char* q = task.stretches[lane].target
    cdef int field
    for _ in range(task.stretches[lane].outputs):
        for field in range(3):
            put_key(q + field * apart, key_at(p + field * VECTOR_BYTES, size), size)
        p, q = p + 3 * VECTOR_BYTES, q + step


cdef inline void replace(char* sorted, Py_ssize_t cells, vec leaving, vec entering, Type lane) noexcept nogil:
    """The keys from the one that leaves move down a place, and then those above the one that enters move up."""
    cdef vec below = v_bits(sign_bit(lane), lane), key = v_load(sorted), above, kept
    cdef Py_ssize_t i
    for i in range(cells):
        above = v_keep(v_load(sorted + (i + 1) * VECTOR_BYTES))
        kept = v_if_greater(leaving, key, key, above, lane)
        v_store(sorted + i * VECTOR_BYTES, v_max(below, v_min(kept, entering, lane), lane))
        below, key = kept, above


cdef inline void take_middles(const Task* task, Py_ssize_t cells, vec counts, char* q, Type lane) noexcept nogil:
    """A NaN is the last of its window's valid keys."""
    cdef const Recipe* recipe = &task.context.chain.elements
    cdef int size = size_of(lane), _
    cdef const char* sorted = task.sorted
    cdef vec low = v_load(sorted + (cells - 1) // 2 * VECTOR_BYTES), nan = v_bits(recipe.bias, lane)
    cdef bint real = is_float(recipe.kind.source)
    cdef size_t count
    v_store(q, v_if_equal(v_load(sorted + (cells - 1) * VECTOR_BYTES), nan, nan, low, lane) if real else low)
    v_store(q + VECTOR_BYTES, counts)
    v_store(q + 2 * VECTOR_BYTES, v_load(sorted + cells // 2 * VECTOR_BYTES))
    if v_first_byte(v_greater(v_bits(cells, lane), counts, lane)) >= task.count * size:
        return
    for _ in range(task.count):
        count = max(key_at(q + VECTOR_BYTES, size), 1)
        if real and key_at(sorted + (count - 1) * VECTOR_BYTES, size) == recipe.bias:
            put_key(q, recipe.bias, size)
        else:
            put_key(q, key_at(sorted + (count - 1) // 2 * VECTOR_BYTES, size), size)
        put_key(q + 2 * VECTOR_BYTES, key_at(sorted + count // 2 * VECTOR_BYTES, size), size)
        q, sorted = q + size, sorted + size


cdef inline void loop(Kind kind, const Block* block, const void* given) noexcept nogil:
    cdef const Task* task = <const Task*>given
    cdef const Window* w = &task.context.axes[WIDTH].window
    cdef Py_ssize_t cells = w.kernel, steps = (task.each - 1) * w.stride + cells, due = cells - 1, step
    cdef Type lane = kind.lane
    cdef vec greatest = v_bits(magnitude_bits(lane), lane), counts = v_zero()
    cdef char* result = task.results
    cdef int i
    for step in range(cells + 1):
        v_store(task.sorted + step * VECTOR_BYTES, greatest)
    for step in range(cells + steps):
        v_store(task.keys + step * VECTOR_BYTES, greatest)
        v_store(task.valid + step * VECTOR_BYTES, v_zero())
    for i in range(task.count):
        gather(task, i, size_of(lane))
    for step in range(steps):
        counts = v_add(counts, v_load(task.valid + (step + cells) * VECTOR_BYTES), lane)
        counts = v_subtract(counts, v_load(task.valid + step * VECTOR_BYTES), lane)
        replace(
            task.sorted, min(step + 1, cells), v_load(task.keys + step * VECTOR_BYTES),
            v_load(task.keys + (step + cells) * VECTOR_BYTES), lane,
        )
        if step == due:
            take_middles(task, cells, counts, result, lane)
            due, result = due + w.stride, result + 3 * VECTOR_BYTES
    for i in range(task.count):
        scatter(task, i, size_of(lane))


include "median_keys.pxi"


cdef void run_stretches(Task* task) noexcept nogil:
    cdef const Window* w = &task.context.axes[WIDTH].window
    if task.count and goes_on(task.context.worker, 8 * (task.each * w.stride + w.kernel) * w.kernel):
        task.loop(NULL, task)
    task.count = 0


cdef void add_lines(const Block* block, const void* given) noexcept nogil:
    cdef Task* task = <Task*>given
    cdef const Tile* tile = task.context.tile
    cdef Py_ssize_t outputs = length(tile.outputs[WIDTH]), first, i, j, k
    for k in range(block.outer.count):
        for j in range(block.inner.count):
            for i in range(ceil_divide(outputs, task.each)):
                first = window_start(&task.context.axes[WIDTH].window, tile.outputs[WIDTH].start + i * task.each)
                task.stretches[task.count] = Stretch(
                    source_at(block, k, j), target_at(block, k, j) + i * task.each * task.box.dims[WIDTH].target_step,
                    first - tile.inputs[WIDTH].start, min(task.each, outputs - i * task.each),
                )
                task.count += 1
                if task.count * source_size(task.context, task.box) == VECTOR_BYTES:
                    run_stretches(task)


cdef void run(Context* context, const Pass* step, const Box* box) noexcept nogil:
    cdef const Window* w = &context.axes[WIDTH].window
    cdef Py_ssize_t lanes = VECTOR_BYTES // source_size(context, box), lines = 1
    cdef int depth = context.worker.arena.depth, axis
    cdef Box rows = box[0]
    cdef Task task
    cdef Nest nest
    rows.dims[WIDTH].count = 1
    for axis in range(AXES):
        lines *= rows.dims[axis].count
    task.context, task.box, task.loop, task.count = context, box, step.loop, 0
    task.each = ceil_divide(box.dims[WIDTH].count, max(lanes // lines, 1))
    task.sorted = claim(context.worker.arena, (w.kernel + 1) * VECTOR_BYTES)
    task.keys = claim(context.worker.arena, (task.each * w.stride + 2 * w.kernel) * VECTOR_BYTES)
    task.valid = claim(context.worker.arena, (task.each * w.stride + 2 * w.kernel) * VECTOR_BYTES)
    task.results = claim(context.worker.arena, 3 * task.each * VECTOR_BYTES)
    if not context.worker.arena.failed:
        build_nest(&nest, rows.dims, AXES, 0, 0)
        walk(&nest, add_lines, &task, box.source, box.target)
        run_stretches(&task)
    release(context.worker.arena, depth)


cdef bint offer(const Request* request, Pass* step) noexcept nogil:
    cdef const Window* w = &request.axes[WIDTH].window
    cdef int size = size_of(request.kind.lane)
    if not takes_whole_windows(request) or request.first_axis != WIDTH or w.bins or w.dilation > 1:
        return False
    if w.kernel > (127 if size == 1 else 4096) or w.stride >= w.kernel:
        return False
    cdef double outputs = outputs_of(request) * request.pixel / size
    cdef double stretch = min(min(outputs, 20000.0 / size) * size / VECTOR_BYTES, w.outputs)  # in a tile
    cdef double each = w.kernel * (1.2 + (size == 8 and not MASKS_ACCESSES)) + 8 + 2.0 * VECTOR_BYTES / size
    step.cost = outputs * (size * each / VECTOR_BYTES * (w.stride + w.kernel / 2.0 / stretch) + 3)
    step.cost += calls_cost(request, 3)
    return True


cdef Algorithm algorithm = Algorithm("insertion", &loops, offer, NULL, run)
ADDRESS = <size_t>&algorithm
