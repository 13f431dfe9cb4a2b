"""The fold loop: each lane of the target reduces the same lane of a few shifted source runs."""

from planewise._kernels.codes cimport *
from planewise._kernels.loops.cells cimport *
from planewise._kernels.loops.vector cimport *
from planewise._kernels.tasks cimport MAX_TAPS, Block, FoldTask, Loop


cdef inline Cells fold_vector(
    const Reducer* r, const char* p, const Py_ssize_t* taps, int count,
    int lanes, const char* end, bint whole
) noexcept nogil:
    # Taps go in pairs, which halves both the chain of latencies and the rounding error.
    cdef Cells total = read(r, p, taps[0], lanes, end, whole), a, b
    cdef int t = 1
    while t + 1 < count:
        a = read(r, p, taps[t], lanes, end, whole)
        b = read(r, p, taps[t + 1], lanes, end, whole)
        total = combine(r, total, combine(r, a, b))
        t += 2
    if t < count:
        total = combine(r, total, read(r, p, taps[t], lanes, end, whole))
    return total


cdef inline void fold_whole(
    const Reducer* r, const Block* block, const FoldTask* task, int count, bint few
) noexcept nogil:
    """For runs of a vector or more: the last vector overlaps the one before it."""
    cdef int lanes = VECTOR_BYTES // size_of(r.lane), t
    cdef Py_ssize_t in_registers[MAX_TAPS]
    cdef const Py_ssize_t* taps = task.taps
    cdef Loop outer = block.outer, inner = block.inner
    cdef Py_ssize_t last = block.run - lanes, i, _
    cdef const char* origin = task.origin
    cdef const char* source = block.source
    cdef char* target = block.target
    cdef const char* p
    cdef Cells cells
    if few:
        for t in range(count):
            in_registers[t] = taps[t]
        taps = in_registers
    while outer.count:
        for _ in range(inner.count):
            i = 0
            while True:
                p = source + i * size_of(r.source)
                cells = fold_vector(r, p, taps, count, lanes, NULL, True)
                write(r, target + i * size_of(r.lane), placed(r, cells, p - origin))
                if i == last:
                    break
                i = min(i + lanes, last)
            source += inner.source_step
            target += inner.target_step
        source += outer.source_step - inner.count * inner.source_step
        target += outer.target_step - inner.count * inner.target_step
        outer.count -= 1


cdef inline void fold_any(const Reducer* r, const Block* block, const FoldTask* task) noexcept nogil:
    """For any run, any number of taps, and a source type that need not be a constant."""
    cdef int full = VECTOR_BYTES // size_of(r.lane), lanes
    cdef int count = task.count - (task.repeated > 0), repeated = task.repeated
    cdef vec fresh = v_mask_from(repeated * size_of(r.lane))
    cdef Loop outer = block.outer, inner = block.inner
    cdef Py_ssize_t run = block.run, i, j, k
    cdef const char* origin = task.origin
    cdef const char* end = task.end
    cdef const char* source = block.source
    cdef char* target = block.target
    cdef const char* p
    cdef char* q
    cdef Cells cells, last
    for k in range(outer.count):
        for j in range(inner.count):
            p = source + k * outer.source_step + j * inner.source_step
            q = target + k * outer.target_step + j * inner.target_step
            i = run
            while i > 0:
                lanes = min(i, full)
                if count:
                    cells = fold_vector(r, p, task.taps, count, lanes, end, False)
                else:
                    cells = nothing(r)
                if repeated:
                    last = read(r, p, task.taps[count], lanes, end, False)
                    last.value = v_select(fresh, last.value, nothing(r).value)
                    last.twin = v_select(fresh, last.twin, nothing(r).twin)
                    cells = combine(r, cells, last)
                write_part(r, q, placed(r, cells, p - origin), lanes)
                p += full * size_of(r.source)
                q += VECTOR_BYTES
                i -= full


cdef inline void fold(const Reducer* r, const Block* block, const FoldTask* task) noexcept nogil:
    if block.run * size_of(r.lane) < VECTOR_BYTES or task.repeated or task.count == 0:
        fold_any(r, block, task)
    elif task.count == 2:
        fold_whole(r, block, task, 2, True)
    elif task.count == 3:
        fold_whole(r, block, task, 3, True)
    elif task.count == 4:
        fold_whole(r, block, task, 4, True)
    elif task.count == 9:
        fold_whole(r, block, task, 9, True)
    else:
        fold_whole(r, block, task, task.count, False)
