"""The vector loops of direct.pyx."""

from planewise._pool.nhwc.taps cimport *
from planewise._pool.passes cimport *
from planewise._pool.reductions.emit cimport *


cdef enum:
    WIDEST = 4  # vectors at once, where the taps are not constants


ctypedef struct Task:
    Reading reading
    const Taps* taps
    Py_ssize_t skew  # lanes to start from, so that loads are aligned
    # For short runs, a further loop over windows that each have their own first cell and number of taps.
    int windows
    const Group* groups
    Py_ssize_t target_step


cdef inline Cells pair_at(
    const Reducer* r, const char* p, const Py_ssize_t* taps, int lanes, bint whole
) noexcept nogil:
    return combine(r, read(r, p, taps[0], lanes, whole), read(r, p, taps[1], lanes, whole))


cdef inline Cells four_at(
    const Reducer* r, const char* p, const Py_ssize_t* taps, int lanes, bint whole
) noexcept nogil:
    return combine(r, pair_at(r, p, taps, lanes, whole), pair_at(r, p, taps + 2, lanes, whole))


cdef inline void fold(
    const Reducer* r, Cells* totals, int width, const char* p, const Py_ssize_t* taps, int count, bint constant,
    int lanes, bint whole
) noexcept nogil:
    """Reduce `width` vectors, side by side. Taps go in fours, which shortens the chains of latency and rounding."""
    cdef int t = 0, u
    if constant and count <= 1:
        for u in range(width):
            totals[u] = read(r, p + u * r.width, taps[0], lanes, whole) if count else nothing(r)
    elif constant:
        for u in range(width):
            totals[u] = pair_at(r, p + u * r.width, taps, lanes, whole)
            if count == 3:
                totals[u] = combine(r, totals[u], read(r, p + u * r.width, taps[2], lanes, whole))
            elif count >= 4:
                totals[u] = combine(r, totals[u], pair_at(r, p + u * r.width, taps + 2, lanes, whole))
        for u in range(width if count == 8 else 0):
            totals[u] = combine(r, totals[u], four_at(r, p + u * r.width, taps + 4, lanes, whole))
    else:
        for u in range(width):
            totals[u] = nothing(r)
        if count & 1 or (r.kind.operator == ARGMAX and count):  # a real cell must not tie with nothing
            for u in range(width):
                totals[u] = read(r, p + u * r.width, taps[0], lanes, whole)
            t = count & 1
        if count & 2:
            for u in range(width):
                totals[u] = combine(r, totals[u], pair_at(r, p + u * r.width, taps + t, lanes, whole))
            t += 2
        while t < count:
            for u in range(width):
                totals[u] = combine(r, totals[u], four_at(r, p + u * r.width, taps + t, lanes, whole))
            t += 4
    for u in range(width):
        totals[u] = placed(r, centred(r, totals[u], count), p, u * r.lanes)


cdef inline void fold_runs(
    const Reducer* r, const Emitter* e, const Block* block, const Task* task, const Py_ssize_t* taps, int count,
    bint constant, int width
) noexcept nogil:
    """For runs of a vector or more. The last vector overlaps the one before it, and the first may too."""
    cdef Block b = block[0]
    cdef Py_ssize_t result_width = r.lanes * size_of(r.kind.result), skew = task.skew if VECTOR_BYTES > 16 else 0
    cdef Py_ssize_t turns = (b.run - skew) // (width * r.lanes), done = skew + turns * width * r.lanes, i, _, _j, k
    cdef vec divisor = ready_divisor(r, e, 1)
    cdef Cells totals[WIDEST]
    cdef const char* row
    cdef const char* p
    cdef char* target
    cdef char* q
    for k in range(b.outer.count):
        row, target = source_at(&b, k, 0), target_at(&b, k, 0)
        for _j in range(b.inner.count):
            p, q = row + skew * size_of(r.kind.source), target + skew * size_of(r.kind.result)
            for _ in range(turns):
                prefetch_taps(r, p, taps, count, width)
                fold(r, totals, width, p, taps, count, constant, r.lanes, True)
                emit_vectors(r, e, q, totals, width, divisor)
                p, q = p + width * r.width, q + width * result_width
            i = done if done < b.run else -1 if skew else b.run
            while i < b.run:  # the vectors that are left over, and then the first
                p = row + max(min(i, b.run - r.lanes), 0) * size_of(r.kind.source)
                q = target + max(min(i, b.run - r.lanes), 0) * size_of(r.kind.result)
                fold(r, totals, 1, p, taps, count, constant, r.lanes, True)
                emit_vectors(r, e, q, totals, 1, divisor)
                i = b.run if i < 0 else -1 if skew and i + r.lanes >= b.run else i + r.lanes
            row, target = row + b.inner.source_step, target + b.inner.target_step


cdef inline void fold_short(
    const Reducer* r, const Emitter* e, const Block* block, const Py_ssize_t* taps, int count
) noexcept nogil:
    """For a constant number of taps, and a run of at most one vector."""
    cdef Block b = block[0]
    cdef vec divisor = ready_divisor(r, e, 1)
    cdef Cells total
    cdef Py_ssize_t _, k
    cdef const char* p
    cdef char* q
    for k in range(b.outer.count):
        p, q = source_at(&b, k, 0), target_at(&b, k, 0)
        for _ in range(b.inner.count):
            fold(r, &total, 1, p, taps, count, True, b.run, False)
            emit(r, e, q, total, divisor, b.run, False, NULL)
            p, q = p + b.inner.source_step, q + b.inner.target_step


cdef inline void fold_short_windows(
    const Reducer* r, const Emitter* e, const Block* block, const Task* task
) noexcept nogil:
    cdef Block b = block[0]
    cdef vec divisor = ready_divisor(r, e, 1)
    cdef Cells total
    cdef Py_ssize_t j, k
    cdef Group group
    cdef int w
    for k in range(b.outer.count):
        for w in range(task.windows):
            group = task.groups[w]
            for j in range(b.inner.count):
                fold(
                    r, &total, 1, source_at(&b, k, j) + group.first, task.taps.offsets, group.taps, False, b.run, False
                )
                emit(r, e, target_at(&b, k, j) + w * task.target_step, total, divisor, b.run, False, NULL)


cdef inline void fold_few(
    const Reducer* r, const Emitter* e, const Block* block, const Task* task, int count
) noexcept nogil:
    """The taps stay in registers."""
    cdef Py_ssize_t taps[8]
    cdef int t
    for t in range(count):
        taps[t] = task.taps.offsets[t]
    if count != 8 and block.run < r.lanes + MASKS_ACCESSES:
        fold_short(r, e, block, taps, count)
    else:
        fold_runs(r, e, block, task, taps, count, True, WIDEST if count == 8 else UNROLL)


cdef inline void loop(Reducer r, bint common, const Block* block, const void* given) noexcept nogil:
    cdef const Task* task = <const Task*>given
    cdef Emitter e = emitter(&r, (r.kind.ending == MEAN or r.kind.ending == ROOT_MEAN) and divides(&task.reading))
    cdef int count = task.taps.count
    cdef bint plain = common and r.kind.fields == 1 and r.kind.ending == AS_IS
    cdef bint often = (common and r.kind.fields == 1) or counts_often(&r.kind)
    r.defers_bias = True
    if common and count == 4:
        fold_few(&r, &e, block, task, 4)
    elif often and count == 2:
        fold_few(&r, &e, block, task, 2)
    elif (plain or counts_often(&r.kind)) and count == 3:
        fold_few(&r, &e, block, task, 3)
    elif plain and count == 1:
        fold_few(&r, &e, block, task, 1)
    elif plain and count == 8 and block.run >= r.lanes and has_eights(&r.kind):
        fold_few(&r, &e, block, task, 8)
    elif plain and count == 0 and r.kind.prepare == READY:
        fold_few(&r, &e, block, task, 0)
    elif block.run < r.lanes or task.windows > 1:
        fold_short_windows(&r, &e, block, task)
    else:
        fold_runs(&r, &e, block, task, task.taps.offsets, count, False, WIDEST if often else 1)


cdef inline bint has_eights(const Kind* kind) noexcept nogil:
    """Wide vectors wait for the cache, and not for instructions."""
    return is_popular(kind) and VECTOR_BYTES == 16


cdef inline bint divides(const Reading* reading) noexcept nogil:
    return not has_exact_reciprocal(reading.finishing.divisor)
