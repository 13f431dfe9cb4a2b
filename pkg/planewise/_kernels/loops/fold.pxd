"""The fold loop: each lane of the target reduces the same lane of a few shifted source runs."""

from planewise._kernels.codes cimport *
from planewise._kernels.loops.cells cimport *
from planewise._kernels.loops.convert cimport widen
from planewise._kernels.loops.finish cimport Finisher, emit
from planewise._kernels.loops.power cimport Exponent, power, split_exponent
from planewise._kernels.loops.sections cimport Row, looked_up, table_at
from planewise._kernels.loops.vector cimport *
from planewise._kernels.tasks cimport Block, FoldTask, source_at, target_at


cdef inline Cells fold_vector(
    const Reducer* r, const char* p, const Py_ssize_t* taps, int count, bint few, int lanes, bint whole
) noexcept nogil:
    """Taps go in pairs, which halves both the chain of latencies and the rounding error."""
    cdef Cells total = nothing(r), a = total, b
    cdef int t
    if few:  # the same order, in a form that is quicker to compile where the loop will be unrolled
        for t in range(count):
            b = read(r, p, taps[t], lanes, whole)
            if t and t % 2 == 0:
                b = combine(r, a, b)
            if t % 2 and t + 1 < count:
                a = b
            elif t:
                total = combine(r, total, b)
            else:
                total = b
        return placed(r, total, p)
    total, t = read(r, p, taps[0], lanes, whole), 1
    while t + 1 < count:
        a = read(r, p, taps[t], lanes, whole)
        total = combine(r, total, combine(r, a, read(r, p, taps[t + 1], lanes, whole)))
        t += 2
    if t < count:
        total = combine(r, total, read(r, p, taps[t], lanes, whole))
    return placed(r, total, p)


cdef inline void prefetch(const char* p, const Py_ssize_t* taps, int count, Py_ssize_t ahead) noexcept nogil:
    cdef int t
    if unlikely(ahead):
        p = v_opaque(p + ahead)
        for t in range(count):
            v_prefetch(p + taps[t])


cdef inline void fold_long(
    const Reducer* r, const Finisher* f, const Block* block, const FoldTask* task, const Py_ssize_t* taps, int count,
    bint few
) noexcept nogil:
    """The last vector of a run overlaps the one before it, and the first may too, to align the rest."""
    cdef int lanes = VECTOR_BYTES // size_of(r.lane), size = size_of(r.source)
    cdef Py_ssize_t second = task.reading.second_lane, ahead = task.reading.ahead, j, k
    cdef Block b = block[0]
    cdef const char* p
    cdef const char* last
    cdef char* q
    cdef char* row
    for k in range(b.outer.count):
        for j in range(b.inner.count):
            p = source_at(&b, k, j)
            q = row = target_at(&b, k, j)
            last = p + (b.run - lanes) * size
            while True:
                prefetch(p, taps, count, ahead)
                emit(r, f, q, fold_vector(r, p, taps, count, few, lanes, True), f.uniform, lanes, True)
                if p == last:
                    break
                p, q = p + second * size, q + second * size_of(f.result)
                while p < last:
                    prefetch(p, taps, count, ahead)
                    emit(r, f, q, fold_vector(r, p, taps, count, few, lanes, True), f.uniform, lanes, True)
                    p, q = p + lanes * size, q + lanes * size_of(f.result)
                p, q = last, row + (b.run - lanes) * size_of(f.result)


cdef inline void fold_short(
    const Reducer* r, const Finisher* f, const Block* block, const FoldTask* task, const Py_ssize_t* taps, int count,
    bint few, bint masks
) noexcept nogil:
    """For a run of at most one vector. If it `masks`, one more tap adds only the lanes that are fresh."""
    cdef Block b = block[0]
    cdef vec fresh = v_mask_from(task.repeated * size_of(r.lane) if masks else 0)
    cdef Py_ssize_t k, _, extra = task.taps[count] if masks else 0
    cdef const char* p
    cdef char* q
    cdef Cells cells, last
    for k in range(b.outer.count):
        p, q = b.source + k * b.outer.source_step, b.target + k * b.outer.target_step
        for _ in range(b.inner.count):
            cells = nothing(r)
            if count:
                cells = fold_vector(r, p, taps, count, few, b.run, False)
            if masks:
                last = read(r, p, extra, b.run, False)
                last.value = v_select(fresh, last.value, nothing(r).value)
                last.twin = v_select(fresh, last.twin, nothing(r).twin)
                cells = combine(r, cells, last)
            emit(r, f, q, cells, f.uniform, b.run, False)
            p += b.inner.source_step
            q += b.inner.target_step


cdef inline void fold_any(const Reducer* r, const Finisher* f, const Block* block, const FoldTask* task) noexcept nogil:
    """For any run and any taps. The source type need not be a constant."""
    cdef int full = VECTOR_BYTES // size_of(r.lane), count = task.count
    cdef Block b = block[0]
    cdef Py_ssize_t left, j, k
    cdef const char* p
    cdef char* q
    cdef Cells cells = nothing(r)
    cdef Exponent exponent = Exponent(0, 0)
    if r.prepare == POWER:
        exponent = split_exponent(task.reading.recipe.power, False)
    for k in range(b.outer.count):
        for j in range(b.inner.count):
            p, q = source_at(&b, k, j), target_at(&b, k, j)
            left = b.run
            while left > 0:
                if r.prepare == POWER:  # always a pass of its own, with one tap
                    cells.value = widen(v_load_part(p, min(left, full) * size_of(r.source), r.end), r.source, F64)
                    cells.value = power(cells.value, exponent)
                    if r.operator == TALLY:
                        cells = tallied(r, cells.value)
                elif count:
                    cells = fold_vector(r, p, task.taps, count, False, min(left, full), False)
                emit(r, f, q, cells, f.uniform, min(left, full), False)
                p += full * size_of(r.source)
                q += full * size_of(f.result)
                left -= full


cdef inline void pile_part(const Reducer* r, const char* p, char* q, int size) noexcept nogil:
    cdef int lanes = size // size_of(r.lane)
    if size:
        v_store_part(q, combine(r, read(r, q, 0, lanes, False), read(r, p, 0, lanes, False)).value, size)


cdef inline void pile(const Reducer* r, const Block* block) noexcept nogil:
    """Add each run of the inner loop to the same target."""
    cdef int lanes = VECTOR_BYTES // size_of(r.lane)
    cdef Py_ssize_t size = block.run * size_of(r.lane), i, j
    cdef char* q = block.target
    cdef const char* p
    for j in range(block.inner.count):
        p = source_at(block, 0, j)
        i = min(-<Py_ssize_t>p & (VECTOR_BYTES - size_of(r.lane)), size)  # which aligns the loads
        pile_part(r, p, q, i)
        while i <= size - VECTOR_BYTES:
            v_store(q + i, combine(r, read(r, q, i, lanes, True), read(r, p, i, lanes, True)).value)
            v_prefetch(p + i + 256)
            i += VECTOR_BYTES
        pile_part(r, p + i, q + i, size - i)


cdef inline Cells halved(const Reducer* r, Cells a, Cells b, const vec* tables) noexcept nogil:
    """Each pair of pixels of a, then of b, as one."""
    cdef Cells total = looked_up(r, Row(a, b), tables, 2, 2, False)
    return Cells(v_interleave_sections(total.value), total.twin)


cdef inline void fold_fours(const Reducer* r, const Block* block, const FoldTask* task) noexcept nogil:
    """For four or more runs of one vector, which each leave a quarter of one. The last four overlap."""
    cdef int lanes = VECTOR_BYTES // size_of(r.lane), count = task.count, t, i
    cdef Block b = block[0]
    cdef vec fresh = v_mask_from(task.repeated * size_of(r.lane))
    cdef Py_ssize_t step = b.inner.source_step, last_tap = task.taps[count - 1], j, k
    cdef const char* p
    cdef vec tables[2]
    cdef Cells totals[4]
    for t in range(2):
        tables[t] = v_keep(table_at(task.halving, t))
    for k in range(b.outer.count):
        j = 0
        while j < b.inner.count:
            j = min(j, b.inner.count - 4)
            p = source_at(&b, k, j)
            for i in range(4):
                totals[i] = read(r, p + i * step, last_tap, lanes, True)
                if adds(r):
                    totals[i].value = v_and(totals[i].value, fresh)
            for t in range(count - 1):
                for i in range(4):
                    totals[i] = combine(r, totals[i], read(r, p + i * step, t * lanes * size_of(r.source), lanes, True))
            for i in range(2):
                totals[i] = halved(r, totals[2 * i], totals[2 * i + 1], tables)
            v_store(target_at(&b, k, j), halved(r, totals[0], totals[1], tables).value)
            j += 4


cdef inline void fold_few(
    const Reducer* r, const Finisher* f, const Block* block, const FoldTask* task, int count
) noexcept nogil:
    """For a constant number of taps, which then stay in registers."""
    cdef Py_ssize_t taps[MAX_TAPS]
    cdef int t
    for t in range(count):
        taps[t] = task.taps[t]
    if block.run * size_of(r.lane) <= VECTOR_BYTES:
        fold_short(r, f, block, task, taps, count, True, False)
    else:
        fold_long(r, f, block, task, taps, count, True)


cdef inline void fold(
    const Reducer* r, const Finisher* f, const Block* block, const FoldTask* task, bint common
) noexcept nogil:
    """Only a `common` reduction gets loops for small windows."""
    if VECTOR_BYTES == 64 and f.ending == AS_IS and r.prepare == READY and not has_twin(r) and task.piles:
        pile(r, block)
    elif f.ending == AS_IS and common and not has_twin(r) and task.halving != NULL:
        fold_fours(r, block, task)
    elif task.repeated and adds(r):
        if f.ending == AS_IS:
            fold_short(r, f, block, task, task.taps, task.count - 1, False, True)
    elif not common:
        fold_any(r, f, block, task)
    elif task.count == 1 and f.ending == AS_IS:
        fold_few(r, f, block, task, 1)
    elif task.count == 2:
        fold_few(r, f, block, task, 2)
    elif task.count == 3:
        fold_few(r, f, block, task, 3)
    elif task.count == 4:
        fold_few(r, f, block, task, 4)
    elif task.count == 5 and r.prepare == READY:
        fold_few(r, f, block, task, 5)
    elif task.count == 8 and f.ending == AS_IS and not has_twin(r):
        fold_few(r, f, block, task, 8)
    elif task.count == 9:
        fold_few(r, f, block, task, 9)
    elif task.count and block.run * size_of(r.lane) >= VECTOR_BYTES:
        fold_long(r, f, block, task, task.taps, task.count, False)
    else:
        fold_any(r, f, block, task)
