"""The loops that only move bytes: copy, fill, shuffle and frame. Their runs count bytes."""

from libc.string cimport memcmp, memcpy, memset

from planewise._kernels.loops.vector cimport *
from planewise._kernels.tasks cimport BODY, Block, Frame, FrameTask, MoveTask, source_at, target_at


cdef enum:
    # Besides a constant number of bytes, a run may be:
    SHORT = -1  # under a vector
    LONG = -2
    HUGE = -3  # long enough for the C library to win


cdef inline void move_runs(const Block* block, const MoveTask* task, bint filling, int size) noexcept nogil:
    cdef Block b = block[0]
    cdef vec fill = v_load(task.fill)
    cdef const char* end = task.end
    cdef const char* p
    cdef char* q
    cdef Py_ssize_t last = b.run - VECTOR_BYTES, i, _, k
    for k in range(b.outer.count):
        p, q = b.source + k * b.outer.source_step, b.target + k * b.outer.target_step
        for _ in range(b.inner.count):
            if size > 0:
                memcpy(q, <const char*>&fill if filling else p, size)
            elif size == SHORT:
                v_store_part(q, fill if filling else v_load_part(p, b.run, end), b.run)
            elif size == HUGE and filling:
                memset(q, task.fill[0], b.run)
            elif size == HUGE:
                memcpy(q, p, b.run)
            else:
                i = 0
                while i < last:
                    v_store(q + i, fill if filling else v_load(p + i))
                    i += VECTOR_BYTES
                v_store(q + last, fill if filling else v_load(p + last))
            p += b.inner.source_step
            q += b.inner.target_step


cdef inline void move(const Block* block, const MoveTask* task, bint filling) noexcept nogil:
    if block.run >= 2048 and not (filling and memcmp(task.fill, &task.fill[1], 16)):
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


cdef inline void shuffle(const Block* block, const MoveTask* task) noexcept nogil:
    """Each run of the target is made of lookups through one table, in whole steps."""
    cdef Block b = block[0]
    cdef vec fill = v_load(task.fill), table = v_load(task.table), v
    cdef int size = task.source_size, width = task.target_step
    cdef Py_ssize_t step = task.source_step, left, j, k
    cdef const char* end = task.end
    cdef const char* p
    cdef char* q
    for k in range(b.outer.count):
        for j in range(b.inner.count):
            p, q = source_at(&b, k, j), target_at(&b, k, j)
            left = b.run
            while left > 0:
                v = v_lookup(v_load_part(p, size, end), table, fill, True)
                if left >= TABLE_BYTES:
                    v_store_low(q, v, TABLE_BYTES)
                else:
                    v_store_part(q, v, width)
                p += step
                q += width
                left -= width


cdef inline void put_piece(
    const Frame* frame, const char* p, char* q, vec table, vec fill, const char* end
) noexcept nogil:
    cdef vec v = v_lookup(v_load_part(p, frame.loaded, end), table, fill, True)
    if frame.stored == TABLE_BYTES:
        v_store_low(q, v, TABLE_BYTES)
    else:
        v_store_part(q, v, frame.stored)


cdef inline void frame_rows(const Block* block, const FrameTask* task, int ends) noexcept nogil:
    cdef Block b = block[0]
    cdef Frame frame = task.frame[0]
    cdef vec fill = v_load(task.fill)
    cdef vec tables[4]
    cdef const char* end = task.end
    cdef const char* p
    cdef char* q
    cdef Py_ssize_t i, j, k
    for i in range(4):
        tables[i] = v_keep(v_load(&task.frame.tables[64 * i]))
    for k in range(b.outer.count):
        for j in range(b.inner.count):
            p, q = source_at(&b, k, j), target_at(&b, k, j)
            put_piece(&frame, p + frame.sources[0], q, tables[0], fill, end)
            for i in range(frame.count if ends > 1 else 0):
                put_piece(
                    &frame, p + frame.sources[BODY] + i * frame.source_step,
                    q + frame.targets[BODY] + i * frame.target_step, tables[BODY], fill, end,
                )
            for i in range(1, ends):
                put_piece(&frame, p + frame.sources[i], q + frame.targets[i], tables[i], fill, end)


cdef inline void frame(const Block* block, const FrameTask* task) noexcept nogil:
    """The block's loops go over rows."""
    if task.frame.ends == 1:
        frame_rows(block, task, 1)
    elif task.frame.ends == 2:
        frame_rows(block, task, 2)
    else:
        frame_rows(block, task, 3)
