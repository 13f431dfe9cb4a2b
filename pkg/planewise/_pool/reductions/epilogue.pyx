"""The loops that turn reduced lanes into results, masks and indices.

They read scratch memory, where a vector may safely run past the last lane.
"""

from libc.string cimport memcpy

from planewise._geometry.nest cimport *
from planewise._pool.reductions.finisher cimport *
from planewise._runtime.job cimport NAN_FOR_INTEGER


cdef extern from *:
    ctypedef long long wide "__int128"


cdef LoopTable loops


# Where a cell's other fields are.
ctypedef struct Fields:
    Py_ssize_t step
    int count_bit
    vec headroom


cdef inline Cells lanes_at(const Finisher* f, const char* p, const Fields* fields) noexcept nogil:
    cdef Type bits = <Type>(signed_type(size_of(f.lane)) - 1)
    cdef Cells cells = same(v_load(p))
    if f.fields == 2 and f.ending != FROM_KEYS and not is_float(f.lane) and fields.count_bit:
        cells.second = v_shift_right(v_add(cells.value, fields.headroom, bits), fields.count_bit, bits)
        cells.value = v_subtract(cells.value, v_shift_left(cells.second, fields.count_bit, bits), bits)
    elif f.fields > 1:
        cells.second = v_load(p + fields.step)
    if f.fields > 2:
        cells.third = v_load(p + 2 * fields.step)
    return cells


cdef inline void loop(Kind kind, const Block* block, const void* given) noexcept nogil:
    cdef FinishTask task = (<const FinishTask*>given)[0]
    cdef Finisher f = finisher(kind, &task)
    cdef Fields fields = Fields(task.field_step, task.recipe.count_bit, v_bits(task.recipe.headroom, f.lane))
    cdef bint is_simple = MEAN <= kind.ending <= CODE_MEAN
    cdef bint marks = kind.fields > 1 or kind.ending == FROM_KEYS or kind.lane == ANY_TYPE
    cdef int lanes = VECTOR_BYTES // size_of(f.work), size = size_of(f.result), count
    cdef Block b = block[0]
    cdef Cells cells
    cdef vec refused = v_zero(), v
    cdef Py_ssize_t i, j, k
    cdef const char* p
    cdef char* q
    cdef char* mask
    for k in range(b.outer.count):
        for j in range(b.inner.count):
            p, q, i = source_at(&b, k, j), target_at(&b, k, j), 0
            mask = NULL
            if marks and f.mask != NULL:
                mask = mask_at(&f, q)
            while is_simple and task.factors == NULL and i + lanes <= b.run:
                v_store_low(q, result_of(&f, lanes_at(&f, p, &fields), NULL, &task), lanes * size)
                if mask != NULL:
                    put_emptiness(f.empties, size_of(f.work), mask + i, lanes, True)
                p, q, i = p + lanes * size_of(f.lane), q + lanes * size, i + lanes
            while is_simple and f.fields == 1 and i + lanes <= b.run:
                if PREFETCHES:
                    v_prefetch(q + 2048)
                v_store_low(q, result_of(&f, same(v_load(p)), task.factors + i * size_of(f.work), &task), lanes * size)
                p, q, i = p + lanes * size_of(f.lane), q + lanes * size, i + lanes
            while i < b.run:
                cells, f.refused = lanes_at(&f, p, &fields), v_zero()
                v = result_of(
                    &f, cells, NULL if task.factors == NULL else <char*>task.factors + i * size_of(f.work), &task
                )
                if kind.result != ANY_TYPE and likely(i + lanes <= b.run):
                    v_store_low(q, v, lanes * size)
                elif kind.result == ANY_TYPE and (b.run - i) * size >= VECTOR_BYTES:  # the rest is written again
                    v_store(q, v)
                else:
                    count = min(b.run - i, lanes)
                    v_store_part(q, v, count * size, lanes * size, NULL)
                    f.refused = v_and_not(f.refused, v_mask_from(count * size_of(f.work)))
                if mask != NULL:
                    put_emptiness(f.empties, size_of(f.work), mask + i, min(b.run - i, lanes), i + lanes <= b.run)
                refused = v_or(refused, f.refused)
                p, q, i = p + lanes * size_of(f.lane), q + lanes * size, i + lanes
    if v_first_byte(refused) < VECTOR_BYTES:
        task.faults[0] |= NAN_FOR_INTEGER


include "epilogues.pxi"


cdef void finish_wide(const Block* block, const void* given) noexcept nogil:
    """Exact means and sums of totals too large for a double. Each covers a million cells, so there are few."""
    cdef const FinishTask* task = <const FinishTask*>given
    cdef const Finish* finish = task.finish
    cdef const Kind* kind = &task.recipe.kind
    cdef wide total, divisor, mean, rest, nodata = finish.empty_integer
    cdef const int64_t* lane
    cdef int64_t count
    cdef bint is_empty
    cdef Py_ssize_t field = task.field_step // 8, i, j, k
    if finish.low == 0:
        nodata = <uint64_t>finish.empty_integer
    for k in range(block.outer.count):
        for j in range(block.inner.count):
            for i in range(block.run):
                lane = <const int64_t*>source_at(block, k, j) + i
                total = lane[0] + (<wide>lane[2 * field] * 65536 if kind.fields == 3 else 0)
                count = lane[field] if kind.gaps else 0
                divisor = max(<wide>task.divisor + count, 1) if finish.divides else 1
                total += <wide>finish.before * divisor
                mean, rest = total // divisor, total % divisor  # towards zero, as in C
                if 2 * max(rest, -rest) + (not finish.half_even or mean % 2 != 0) > divisor:
                    mean += 1 if total > 0 else -1
                mean = max(finish.low, min(mean + <wide>finish.after, <wide>finish.high))
                if finish.avoids_empty and mean == nodata:
                    rest = total + (<wide>finish.after - nodata) * divisor
                    mean += -1 if mean == finish.high or (rest < 0 and mean != finish.low) else 1
                is_empty = kind.gaps and count < finish.least_count
                if is_empty:
                    mean = nodata
                    task.faults[0] |= NAN_FOR_INTEGER * (finish.empty != finish.empty)
                if task.mask != NULL:
                    task.mask[in_elements(target_at(block, k, j) - task.values, finish.result) + i] = is_empty
                memcpy(target_at(block, k, j) + i * size_of(finish.result), &mean, size_of(finish.result))


cdef BlockLoop finish_loop_for(const Recipe* recipe, const Finish* finish) noexcept:
    """One compiled for these very types, or else one that finds them out as it goes."""
    if finish.ending == WIDE_MEAN:
        return finish_wide
    cdef Kind kind = Kind(
        finish.work, recipe.kind.lane, READY, SUM, fields_to_finish(recipe), False, False, finish.ending,
        finish.result
    )
    cdef BlockLoop found = NULL
    if not is_float(kind.result) and not (kind.ending == REAL and size_of(kind.result) == 8):
        kind.result = <Type>(signed_type(size_of(kind.result)) - 1)  # within their bounds, integers differ only in size
    if kind.ending != REAL or (recipe.kind.prepare != RANK and recipe.kind.prepare != ORDER_KEY):
        found = loops.loops[slot_of(&loops, key_of(&kind))]
    if found != NULL or (kind.ending == CODE_MEAN and finish.work == F64):
        return found
    kind.result, kind.fields = ANY_TYPE, 1
    if kind.ending != FROM_KEYS:
        kind.lane, kind.ending = ANY_TYPE, max(kind.ending, REAL)
    return find_loop(&loops, kind)


cdef inline void number_cells(
    const Block* block, const IndexTask* task, Type lane, Type result, bint linear
) noexcept nogil:
    """Positions to indices. Doubles hold them exactly, and divide where integer lanes cannot."""
    cdef Type work = lane if linear and size_of(result) == 4 else I64
    cdef int lanes = VECTOR_BYTES // size_of(work), size = size_of(result)
    cdef vec positions = v_bits(missing_position(lane) - 1, lane), half = all_of(0.5), base, v, pixel
    cdef vec channels = all_of(task.channels), per_channel = all_of(1.0 / task.channels)
    cdef vec pixel_step = all_of(task.pixel_step), channel_step = all_of(task.channel_step)
    cdef Block b = block[0]
    cdef Py_ssize_t i, j, k
    cdef const char* p
    cdef char* q
    for k in range(b.outer.count):
        for j in range(b.inner.count):
            p, q, i = source_at(&b, k, j), target_at(&b, k, j), 0
            base = v_bits(task.base + j * task.drift, work)
            while i < b.run:
                v = widen(v_and(v_load(p + i * size_of(lane)), positions), lane, work)
                if not linear:
                    v = integer_to_double(v)
                    pixel = v_truncate(v_multiply(v_add(v, half, F64), per_channel, F64), F64)
                    v = v_multiply(v_subtract(v, v_multiply(pixel, channels, F64), F64), channel_step, F64)
                    v = double_to_integer(v_add(v, v_multiply(pixel, pixel_step, F64), F64))
                v = v_shorten(v_add(v, base, work), size_of(work), size)
                put(q + i * size, v, min(b.run - i, lanes) * size, lanes * size, i + lanes <= b.run, NULL)
                i += lanes


cdef inline void number_as(const Block* block, const void* given, Type lane, Type result) noexcept nogil:
    cdef const IndexTask* task = <const IndexTask*>given
    if task.pixel_step == task.channels and task.channel_step == 1:
        number_cells(block, task, lane, result, True)
    else:
        number_cells(block, task, lane, result, False)


cdef void number_32_as_32(const Block* block, const void* task) noexcept nogil:
    number_as(block, task, I32, U32)


cdef void number_32_as_64(const Block* block, const void* task) noexcept nogil:
    number_as(block, task, I32, I64)


cdef void number_64_as_32(const Block* block, const void* task) noexcept nogil:
    number_as(block, task, I64, U32)


cdef void number_64_as_64(const Block* block, const void* task) noexcept nogil:
    number_as(block, task, I64, I64)


cdef BlockLoop index_loop_for(Type lane, Type result) noexcept:
    if lane == I64:
        return number_64_as_32 if result == U32 else number_64_as_64
    return number_32_as_32 if result == U32 else number_32_as_64
