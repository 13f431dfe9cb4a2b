"""Fills and copies of strided boxes. Small cells that are reversed, repeated, spaced out or
byte-swapped move a vector at a time, through a shuffle table made on the spot."""

from libc.string cimport memset

from planewise._kernels.codes cimport UNUSED
from planewise._kernels.machine cimport loops
from planewise._kernels.nest cimport MAX_DEPTH, Nest, build_nest, walk_loops


# Fewer cells than this do not repay the making of a table.
cdef Py_ssize_t CELLS_PER_TABLE = 96


# Where each byte of a cell comes from: `offsets` count from `low`, and stay below `span`.
ctypedef struct Cell:
    int size
    int low
    int span
    unsigned char offsets[64]


cdef void fill(const Mover* mover, const Loop* dims, int count, char* target) noexcept nogil:
    cdef Loop target_only[2 * MAX_DEPTH]
    cdef Nest nest
    cdef int axis
    for axis in range(count):
        target_only[axis] = Loop(dims[axis].count, dims[axis].target_step, dims[axis].target_step)
    build_nest(&nest, target_only, count, mover.item_size, mover.item_size)
    walk_loops(nest.loops, nest.depth, nest.run * mover.item_size, loops.fill, &mover.task, target, target)


cdef void plain_cell(Cell* cell, int size, int swap) noexcept nogil:
    cdef int i
    cell.size, cell.low, cell.span = size, 0, size
    for i in range(size):
        cell.offsets[i] = i ^ (swap - 1)


cdef void repeat_cell(const Cell* cell, int count, Py_ssize_t step, int pitch, unsigned char* offsets) noexcept nogil:
    cdef int first = 0 if step >= 0 else -step * (count - 1), i, j
    for j in range(count):
        for i in range(cell.size):
            offsets[j * pitch + i] = cell.offsets[i] + first + j * step


cdef Py_ssize_t cells_per_table(int span, Loop cells) noexcept nogil:
    cdef Py_ssize_t most = min(cells.count, loops.table_bytes // cells.target_step)
    if cells.source_step:
        most = min(most, (loops.table_bytes - span) // max(cells.source_step, -cells.source_step) + 1)
    return most


cdef void shuffle(
    Mover* mover, const Loop* around, int depth, const Cell* cell, Loop cells, const char* source, char* target
) noexcept nogil:
    """The target's bytes between one cell and the next take the fill."""
    cdef MoveTask* task = &mover.task
    cdef Py_ssize_t each, turns, reach
    while cells.count:
        each = cells_per_table(cell.span, cells)
        turns, reach = cells.count // each, (each - 1) * cells.source_step
        memset(task.table, UNUSED, sizeof(task.table))
        repeat_cell(cell, each, cells.source_step, cells.target_step, task.table)
        task.source_size = cell.span + max(reach, -reach)
        task.source_step, task.target_step = each * cells.source_step, each * cells.target_step
        walk_loops(
            around, depth, turns * task.target_step, loops.shuffle, task, source + cell.low + min(reach, 0), target
        )
        source += turns * task.source_step
        target += turns * task.target_step
        cells.count -= turns * each


cdef bint shuffled(Mover* mover, const Nest* nest, const char* source, char* target) noexcept nogil:
    """Copy a nest whose runs are small, if a table can take several at once."""
    cdef Py_ssize_t size = nest.run * mover.item_size, total = 1, reach
    cdef Loop cells = nest.loops[0]
    cdef Cell cell, pixel
    cdef int level
    if cells.target_step != size or 2 * size > loops.table_bytes:
        return False
    for level in range(nest.depth):
        total *= nest.loops[level].count
    if total < CELLS_PER_TABLE or cells_per_table(size, cells) < 2:
        return False
    plain_cell(&cell, size, mover.swap)
    reach = (cells.count - 1) * cells.source_step
    pixel.size, pixel.span = min(size * cells.count, 64), min(size + max(reach, -reach), 64)
    if (
        nest.depth > 1 and nest.loops[1].target_step == pixel.size
        and 2 * max(pixel.size, pixel.span) <= loops.table_bytes
    ):  # the whole inner loop is one cell: a pixel with its channels reversed, say
        pixel.low = min(reach, 0)
        repeat_cell(&cell, cells.count, cells.source_step, size, pixel.offsets)
        shuffle(mover, &nest.loops[2], nest.depth - 2, &pixel, nest.loops[1], source, target)
    else:
        shuffle(mover, &nest.loops[1], nest.depth - 1, &cell, cells, source, target)
    return True


cdef void copy(Mover* mover, const Loop* dims, int count, const char* source, char* target) noexcept nogil:
    cdef int size = mover.item_size
    cdef Nest nest
    cdef Cell cell
    build_nest(&nest, dims, count, size, size)
    if nest.depth and shuffled(mover, &nest, source, target):
        return
    if mover.swap > 1:
        plain_cell(&cell, size, mover.swap)
        shuffle(mover, nest.loops, nest.depth, &cell, Loop(nest.run, size, size), source, target)
    else:
        walk_loops(nest.loops, nest.depth, nest.run * size, loops.copy, &mover.task, source, target)


cdef void spread(
    Mover* mover, const Loop* dims, int count, Loop cells, int cell_size, const char* source, char* target
) noexcept nogil:
    """Copy contiguous cells to a target whose step, at most a table, leaves gaps to fill."""
    cdef Nest nest
    cdef Cell cell
    build_nest(&nest, dims, count, 0, 0)
    plain_cell(&cell, cell_size, mover.swap)
    shuffle(mover, nest.loops, nest.depth, &cell, cells, source, target)
