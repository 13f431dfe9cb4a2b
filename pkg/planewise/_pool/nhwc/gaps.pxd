"""The vector loop of direct.pyx for cells that may be missing. Each takes many steps, so taps go one by one."""

from planewise._pool.nhwc.folds cimport *


cdef inline void fold_gaps(
    const Reducer* r, int width, const char* p, char* q, const Py_ssize_t* taps, int count, int lanes, bint whole
) noexcept nogil:
    """`width` vectors, side by side. Reals still add in fours."""
    cdef Cells totals[WIDEST]
    cdef vec earlier[WIDEST]
    cdef Emitter e
    cdef int t = 0, stop, u
    for u in range(width):
        totals[u] = nothing(r)
    while t < count:
        stop = min(t + 4, count) if adds_reals(r) else count
        for u in range(width if adds_reals(r) else 0):
            earlier[u], totals[u].value = totals[u].value, v_zero()
        while t < stop:
            for u in range(width):
                totals[u] = combine(r, totals[u], read(r, p + taps[t], u * r.width, lanes, whole))
            t += 1
        for u in range(width if adds_reals(r) else 0):
            totals[u].value = v_add(totals[u].value, earlier[u], r.kind.lane)
    for u in range(width):
        emit(r, &e, q + u * VECTOR_BYTES, totals[u], v_zero(), lanes, whole, NULL)


cdef inline void fold_wide(
    const Reducer* r, const char* p, char* q, const Py_ssize_t* taps, int count, Py_ssize_t turns
) noexcept nogil:
    cdef Py_ssize_t _
    for _ in range(turns):
        prefetch_taps(r, p, taps, count, WIDEST)
        fold_gaps(r, WIDEST, p, q, taps, count, r.lanes, True)
        p, q = p + WIDEST * r.width, q + WIDEST * VECTOR_BYTES


cdef inline void gaps_loop(Reducer r, bint common, const Block* block, const void* given) noexcept nogil:
    cdef const Task* task = <const Task*>given
    cdef const Py_ssize_t* taps = &task.taps.offsets[0]
    cdef Py_ssize_t run = block.run, turns = run // (WIDEST * r.lanes) * common, i, j, k
    cdef const char* p
    cdef char* q
    cdef int count, w
    for k in range(block.outer.count):
        for w in range(task.windows):
            for j in range(block.inner.count):
                p, q = source_at(block, k, j) + task.groups[w].first, target_at(block, k, j) + w * task.target_step
                count, i = task.groups[w].taps, turns * WIDEST * r.lanes
                if marked_only(&r, BY_NODATA):  # copies that need not ask
                    fold_wide(&r, p, q, taps, count, turns)
                elif marked_only(&r, BY_MASK):
                    fold_wide(&r, p, q, taps, count, turns)
                else:
                    fold_wide(&r, p, q, taps, count, turns)
                if run < r.lanes:
                    fold_gaps(&r, 1, p, q, taps, count, run, False)
                while r.lanes <= run > i:  # the last vector overlaps the one before it
                    i = min(i, run - r.lanes)
                    fold_gaps(
                        &r, 1, p + i * size_of(r.kind.source), q + i * size_of(r.kind.lane), taps, count, r.lanes, True
                    )
                    i += r.lanes
