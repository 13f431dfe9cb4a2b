"""Fills and copies of strided boxes.

Small cells that are reversed, repeated, skipped or byte-swapped move a vector at a time, through a shuffle
table made on the spot. The loops' runs count bytes.
"""

from libc.string cimport memcmp, memcpy, memset

from planewise._geometry.nest cimport *
from planewise._simd.vector cimport *


cdef enum:
    CELLS_PER_TABLE = 96  # fewer do not repay its making
    LIBRARY_BYTES = 2048  # from here on, the C library moves a run more quickly
    # Besides a constant number of bytes, a run may be:
    SHORT = -1  # under a vector
    LONG = -2
    HUGE = -3


# Each turn writes `target_step` bytes from `source_size` bytes.
ctypedef struct Shuffle:
    const char* end
    unsigned char table[64]
    Py_ssize_t source_step
    int source_size
    int target_step


# Where each byte of a cell comes from: `offsets` count from `low`, and stay below `span`.
ctypedef struct Cell:
    int size
    int low
    int span
    unsigned char offsets[64]


cdef inline void move_runs(const Block* block, const char* task, bint filling, int size) noexcept nogil:
    """The task is the bytes to fill with, or else the end of the source."""
    cdef Block b = block[0]
    cdef vec pattern = v_load(task) if filling else v_zero()
    cdef const char* p
    cdef char* q
    cdef Py_ssize_t last = b.run - VECTOR_BYTES, i, _, k
    cdef Py_ssize_t paired = b.outer.count & -2 if size > 0 and not filling else 0
    for k in range(0, paired, 2):  # in a transposition, two turns of the outer loop share their cache lines
        p, q = source_at(&b, k, 0), target_at(&b, k, 0)
        for _ in range(b.inner.count):
            memcpy(q, p, size)
            memcpy(q + b.outer.target_step, p + b.outer.source_step, size)
            p, q = p + b.inner.source_step, q + b.inner.target_step
    for k in range(paired, b.outer.count):
        p, q = source_at(&b, k, 0), target_at(&b, k, 0)
        for _ in range(b.inner.count):
            if size > 0:
                memcpy(q, <const char*>&pattern if filling else p, size)
            elif size == SHORT:
                v_store_part(
                    q, pattern if filling else v_load_part(p, b.run, VECTOR_BYTES, task), b.run, VECTOR_BYTES, NULL
                )
            elif size == HUGE and filling:
                memset(q, task[0], b.run)
            elif size == HUGE:
                memcpy(q, p, b.run)
            else:
                i = 0
                while i < last:
                    v_store(q + i, pattern if filling else v_load(p + i))
                    i += VECTOR_BYTES
                v_store(q + last, pattern if filling else v_load(p + last))
            p += b.inner.source_step
            q += b.inner.target_step


cdef inline void move(const Block* block, const char* task, bint filling) noexcept nogil:
    if block.run >= LIBRARY_BYTES and not (filling and memcmp(task, task + 1, 63)):
        move_runs(block, task, filling, HUGE)
    elif block.run >= VECTOR_BYTES:
        move_runs(block, task, filling, LONG)
    elif block.run == 1:
        move_runs(block, task, filling, 1)
    elif block.run == 2:
        move_runs(block, task, filling, 2)
    elif block.run == 4:
        move_runs(block, task, filling, 4)
    elif block.run == 8:
        move_runs(block, task, filling, 8)
    else:
        move_runs(block, task, filling, SHORT)


cdef void copy_loop(const Block* block, const void* end) noexcept nogil:
    move(block, <const char*>end, False)


cdef void fill_loop(const Block* block, const void* pattern) noexcept nogil:
    move(block, <const char*>pattern, True)


cdef void repeat_loop(const Block* block, const void* cell_size) noexcept nogil:
    """Each run, of a vector or more, repeats the one cell at its source."""
    cdef int size = (<const int*>cell_size)[0]
    cdef Block b = block[0]
    cdef Py_ssize_t j, k
    cdef const char* p
    cdef char* q
    cdef char* last
    cdef vec v
    for k in range(b.outer.count):
        for j in range(b.inner.count):
            p, q = source_at(&b, k, j), target_at(&b, k, j)
            if size >= 4:
                v = v_load_everywhere(p, 4) if size == 4 else v_load_everywhere(p, 8)
            else:
                v = v_load_everywhere(p, 1) if size == 1 else v_load_everywhere(p, 2)
            last = q + b.run - VECTOR_BYTES
            while q < last:
                v_store(q, v)
                q += VECTOR_BYTES
            v_store(last, v)


cdef void shuffle_loop(const Block* block, const void* given) noexcept nogil:
    cdef const Shuffle* task = <const Shuffle*>given
    cdef Block b = block[0]
    cdef vec table = v_load(task.table), v
    cdef int size = task.source_size, width = task.target_step
    cdef Py_ssize_t step = task.source_step, j, k
    cdef const char* end = task.end
    cdef const char* p
    cdef char* q
    cdef char* stop
    for k in range(b.outer.count):
        for j in range(b.inner.count):
            p, q = source_at(&b, k, j), target_at(&b, k, j)
            stop = q + b.run
            while q + SECTION_BYTES <= stop and end - p >= SECTION_BYTES:
                v_store_low(q, v_lookup(v_load_low(p, SECTION_BYTES), table, False), SECTION_BYTES)
                p, q = p + step, q + width
            while q < stop:
                v = v_lookup(v_load_part(p, size, SECTION_BYTES, end), table, False)
                v_store_part(q, v, width, SECTION_BYTES, stop)
                p, q = p + step, q + width


cdef Constant constant_of(const char* item, Py_ssize_t item_size) noexcept nogil:
    cdef Constant constant
    cdef Py_ssize_t size = 1 if memcmp(item, item + 1, item_size - 1) == 0 else item_size
    constant.item, constant.periodic = item, 16 % size == 0
    if constant.periodic:
        memcpy(constant.bytes, item, size)
        while size < 64:
            memcpy(constant.bytes + size, constant.bytes, size)
            size *= 2
    return constant


cdef void fill(
    const Constant* constant, Py_ssize_t item_size, const Loop* dims, int count, char* target
) noexcept nogil:
    cdef Loop box[2 * MAX_DEPTH]
    cdef Nest nest
    cdef int axis
    for axis in range(count):
        box[axis] = Loop(dims[axis].count, dims[axis].target_step * constant.periodic, dims[axis].target_step)
    build_nest(&nest, box, count, item_size, item_size)
    nest.run *= item_size
    if constant.periodic:
        walk(&nest, fill_loop, constant.bytes, target, target)
    else:
        walk(&nest, copy_loop, constant.item + item_size, constant.item, target)


cdef void plain_cell(Cell* cell, int size, int swap) noexcept nogil:
    cdef int i
    cell.size, cell.low, cell.span = size, 0, size
    for i in range(size):
        cell.offsets[i] = i ^ (swap - 1)


cdef void repeat_cell(const Cell* cell, int count, Py_ssize_t step, unsigned char* offsets) noexcept nogil:
    cdef int first = 0 if step >= 0 else -step * (count - 1), i, j
    for j in range(count):
        for i in range(cell.size):
            offsets[j * cell.size + i] = cell.offsets[i] + first + j * step


cdef Py_ssize_t cells_per_table(int span, Loop cells) noexcept nogil:
    cdef Py_ssize_t most = min(cells.count, SECTION_BYTES // cells.target_step)
    if cells.source_step:
        most = min(most, (SECTION_BYTES - span) // max(cells.source_step, -cells.source_step) + 1)
    return most


cdef void shuffle(
    const Mover* mover, const Loop* around, int depth, const Cell* cell, Loop cells, const char* source, char* target
) noexcept nogil:
    cdef Shuffle task
    cdef Py_ssize_t each, turns, reach
    task.end = mover.end
    while cells.count:
        each = cells_per_table(cell.span, cells)
        turns, reach = cells.count // each, (each - 1) * cells.source_step
        memset(task.table, 0, sizeof(task.table))
        repeat_cell(cell, each, cells.source_step, task.table)
        task.source_size = cell.span + max(reach, -reach)
        task.source_step, task.target_step = each * cells.source_step, each * cells.target_step
        walk_loops(
            around, depth, turns * task.target_step, shuffle_loop, &task, source + cell.low + min(reach, 0), target
        )
        source += turns * task.source_step
        target += turns * task.target_step
        cells.count -= turns * each


cdef bint shuffled(const Mover* mover, const Nest* nest, const char* source, char* target) noexcept nogil:
    """Copy a nest whose runs are small, if a table can take several at once."""
    cdef Py_ssize_t size = nest.run * mover.item_size, total = 1, reach
    cdef Loop cells = nest.loops[0]
    cdef Cell cell, pixel
    cdef int level
    if cells.target_step != size or 2 * size > SECTION_BYTES:
        return False
    if cells.source_step == 0 and 8 % size == 0 and mover.swap == 1 and cells.count * size >= VECTOR_BYTES:
        cell.size = size
        walk_loops(&nest.loops[1], nest.depth - 1, cells.count * size, repeat_loop, &cell.size, source, target)
        return True
    for level in range(nest.depth):
        total *= nest.loops[level].count
    if total < CELLS_PER_TABLE or cells_per_table(size, cells) < 2:
        return False
    plain_cell(&cell, size, mover.swap)
    reach = (cells.count - 1) * cells.source_step
    pixel.size, pixel.span = min(size * cells.count, 64), min(size + max(reach, -reach), 64)
    if nest.depth > 1 and nest.loops[1].target_step == pixel.size and 2 * max(pixel.size, pixel.span) <= SECTION_BYTES:
        # The whole inner loop is one cell: a pixel with its channels reversed, say.
        pixel.low = min(reach, 0)
        repeat_cell(&cell, cells.count, cells.source_step, pixel.offsets)
        shuffle(mover, &nest.loops[2], nest.depth - 2, &pixel, nest.loops[1], source, target)
    else:
        shuffle(mover, &nest.loops[1], nest.depth - 1, &cell, cells, source, target)
    return True


cdef void copy(const Mover* mover, const Loop* dims, int count, const char* source, char* target) noexcept nogil:
    cdef Py_ssize_t size = mover.item_size
    cdef Nest nest
    cdef Cell cell
    build_nest(&nest, dims, count, size, size)
    if nest.depth and shuffled(mover, &nest, source, target):
        return
    if mover.swap > 1:
        plain_cell(&cell, size, mover.swap)
        shuffle(mover, nest.loops, nest.depth, &cell, Loop(nest.run, size, size), source, target)
    else:
        walk_loops(nest.loops, nest.depth, nest.run * size, copy_loop, mover.end, source, target)
