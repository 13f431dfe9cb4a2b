"""Which reductions get loops of their own: one for every call below.

Common ones also get loops for each small window. To keep the build quick, rare ones do not, and
the rarest source types share a loop that converts them as it goes.
"""

from planewise._kernels.codes cimport *
from planewise._kernels.loops.cells cimport Reducer, reducer
from planewise._kernels.loops.finish cimport Finisher, finisher
from planewise._kernels.loops.fold cimport fold
from planewise._kernels.loops.slide cimport slide
from planewise._kernels.loops.sweep cimport sweep
from planewise._kernels.tasks cimport Block, FoldTask, SlideTask, SweepTask


ctypedef fused any_task:
    FoldTask
    SlideTask
    SweepTask


cdef inline bint finishing(
    const Block* b, const any_task* task,
    Type source, Type lane, Prepare prepare, Operator op, Ending ending, Type result
) noexcept nogil:
    cdef Reducer r = reducer(&task.reading, source, lane, prepare, op)
    cdef Finisher f = finisher(task.reading.finishing, ending, lane, lane, result)
    f.may_root, f.key = prepare != WIDEN, prepare if op == BEST else ORDER_KEY
    if any_task is SweepTask:
        sweep(&r, &f, b, task, True)
    elif any_task is SlideTask:
        slide(&r, &f, b, task, True)
    else:
        fold(&r, &f, b, task, True)
    return True


cdef inline void common(
    const Block* b, const any_task* task, Type source, Type lane, Prepare prepare, Operator op
) noexcept nogil:
    finishing(b, task, source, lane, prepare, op, AS_IS, lane)


cdef inline void ready(const Block* b, const any_task* task, Type lane, Operator op) noexcept nogil:
    common(b, task, lane, lane, READY, op)


cdef inline void rare(
    const Block* b, const any_task* task, Type source, Type lane, Prepare prepare, Operator op
) noexcept nogil:
    cdef Reducer r = reducer(&task.reading, source, lane, prepare, op)
    cdef Finisher f = finisher(NULL, AS_IS, lane, lane, lane)
    if any_task is SweepTask:
        sweep(&r, &f, b, task, False)
    elif any_task is FoldTask:
        fold(&r, &f, b, task, False)
    else:
        slide(&r, &f, b, task, False)


cdef inline void extremes(const Block* b, const any_task* task, Operator op) noexcept nogil:
    cdef Type lane = task.reading.recipe.lane
    if lane == F32:
        ready(b, task, F32, op)
    elif lane == U8:
        ready(b, task, U8, op)
    elif lane == I8:
        ready(b, task, I8, op)
    elif lane == U16:
        ready(b, task, U16, op)
    elif lane == I16:
        ready(b, task, I16, op)
    elif lane == U32:
        rare(b, task, U32, U32, READY, op)
    elif lane == I32:
        rare(b, task, I32, I32, READY, op)
    elif lane == U64:
        rare(b, task, U64, U64, READY, op)
    elif lane == I64:
        rare(b, task, I64, I64, READY, op)
    else:
        ready(b, task, F64, op)


cdef inline void lanes(const Block* b, const any_task* task) noexcept nogil:
    cdef Type lane = task.reading.recipe.lane
    cdef Operator op = task.reading.recipe.operator
    if op == MAX:
        extremes(b, task, MAX)
    elif op == MIN:
        extremes(b, task, MIN)
    elif op == BEST and lane == I32:
        ready(b, task, I32, BEST)
    elif op == BEST:
        rare(b, task, I64, I64, READY, BEST)
    elif op == TALLY and lane == F32:
        ready(b, task, F32, TALLY)
    elif op == TALLY:
        rare(b, task, F64, F64, READY, TALLY)
    elif lane == F32:
        ready(b, task, F32, SUM)
    elif lane == F64:
        ready(b, task, F64, SUM)
    elif lane == I16:
        ready(b, task, I16, SUM)
    elif lane == I32:
        ready(b, task, I32, SUM)
    else:
        rare(b, task, I64, I64, READY, SUM)


cdef inline void keys(const Block* b, const any_task* task) noexcept nogil:
    cdef Type source = task.reading.recipe.source, lane = task.reading.recipe.lane
    if task.reading.recipe.prepare == ORDER_KEY:
        if lane == I16:
            common(b, task, I16, I16, ORDER_KEY, MAX)
        elif lane == I32:
            rare(b, task, I32, I32, ORDER_KEY, MAX)
        else:
            rare(b, task, I64, I64, ORDER_KEY, MAX)
    elif source == F64:
        rare(b, task, F64, I64, FLOAT_RANK, BEST)
    elif lane == I64 and is_float(source):
        rare(b, task, source, I64, FLOAT_RANK, BEST)
    elif lane == I64:
        rare(b, task, source, I64, INTEGER_RANK, BEST)
    elif source == F32:
        common(b, task, F32, I32, FLOAT_RANK, BEST)
    elif source == F16:
        rare(b, task, F16, I32, FLOAT_RANK, BEST)
    elif source == BF16:
        rare(b, task, BF16, I32, FLOAT_RANK, BEST)
    elif source == U8:
        common(b, task, U8, I32, INTEGER_RANK, BEST)
    elif source == I8:
        common(b, task, I8, I32, INTEGER_RANK, BEST)
    elif source == U16:
        rare(b, task, U16, I32, INTEGER_RANK, BEST)
    elif source == I16:
        rare(b, task, I16, I32, INTEGER_RANK, BEST)
    else:
        rare(b, task, source, I32, INTEGER_RANK, BEST)


cdef inline void sums(const Block* b, const any_task* task) noexcept nogil:
    cdef Type source = task.reading.recipe.source, lane = task.reading.recipe.lane
    if task.reading.recipe.prepare == SQUARE:
        if lane == I64:
            rare(b, task, source, I64, SQUARE, SUM)
        elif source == U8:
            rare(b, task, U8, I32, SQUARE, SUM)
        else:
            rare(b, task, I8, I32, SQUARE, SUM)
    elif lane == F64:
        rare(b, task, source, F64, WIDEN, SUM)
    elif size_of(lane) == 8:
        rare(b, task, source, I64, WIDEN, SUM)
    elif source == F16:
        common(b, task, F16, F32, WIDEN, SUM)
    elif source == BF16:
        common(b, task, BF16, F32, WIDEN, SUM)
    elif source == U8 and lane == I16:
        common(b, task, U8, I16, WIDEN, SUM)
    elif source == I8 and lane == I16:
        common(b, task, I8, I16, WIDEN, SUM)
    elif lane == I16:
        rare(b, task, source, I16, WIDEN, SUM)
    elif source == U8:
        rare(b, task, U8, I32, WIDEN, SUM)
    elif source == I8:
        rare(b, task, I8, I32, WIDEN, SUM)
    elif source == U16:
        common(b, task, U16, I32, WIDEN, SUM)
    elif source == I16:
        common(b, task, I16, I32, WIDEN, SUM)
    else:
        rare(b, task, source, I32, WIDEN, SUM)


cdef inline void norms_for(const Block* b, const any_task* task, Operator op) noexcept nogil:
    cdef Type source = task.reading.recipe.source
    if any_task is FoldTask and task.reading.recipe.prepare == POWER:  # always a pass of its own
        rare(b, task, source, F64, POWER, op)
    elif source == F64:
        rare(b, task, F64, F64, NORM, op)
    elif task.reading.recipe.lane == F64:
        rare(b, task, source, F64, NORM, op)
    elif source == F32:
        common(b, task, F32, F32, NORM, op)
    elif source == F16:
        rare(b, task, F16, F32, NORM, op)
    elif op == TALLY or source == BF16:
        rare(b, task, BF16, F32, NORM, op)
    elif source == U16:
        rare(b, task, U16, F32, NORM, op)
    elif source == I16:
        rare(b, task, I16, F32, NORM, op)
    else:
        rare(b, task, source, F32, NORM, op)


cdef inline void norms(const Block* b, const any_task* task) noexcept nogil:
    if task.reading.recipe.operator == TALLY:
        norms_for(b, task, TALLY)
    else:
        norms_for(b, task, SUM)


cdef inline bint finishing_lanes(const Block* b, const any_task* task) noexcept nogil:
    """Reduce and finish in one loop, or return False if there is none."""
    cdef Type lane = task.reading.recipe.lane, result = task.reading.finishing.finish.result
    cdef Ending ending = task.reading.finishing.finish.ending
    if ending == MEAN and lane == F32:
        if result == F32:
            return finishing(b, task, F32, F32, READY, SUM, MEAN, F32)
        if result == F16:
            return finishing(b, task, F32, F32, READY, SUM, MEAN, F16)
        return finishing(b, task, F32, F32, READY, SUM, MEAN, BF16)
    if ending == MEAN:
        return finishing(b, task, F64, F64, READY, SUM, MEAN, F64)
    if ending == SMALL_MEAN:
        return finishing(b, task, I16, I16, READY, SUM, SMALL_MEAN, U8)
    if ending == FROM_KEYS and lane == I16:
        return finishing(b, task, I16, I16, READY, MAX, FROM_KEYS, F16)
    return False


cdef inline bint finishing_elements(const Block* b, const any_task* task) noexcept nogil:
    """The same, straight from the input."""
    cdef Type source = task.reading.recipe.source, result = task.reading.finishing.finish.result
    cdef Ending ending = task.reading.finishing.finish.ending
    cdef Prepare prepare = task.reading.recipe.prepare
    if ending == SMALL_MEAN and source == U8:
        return finishing(b, task, U8, I16, WIDEN, SUM, SMALL_MEAN, U8)
    if ending == SMALL_MEAN and source == I8:
        return finishing(b, task, I8, I16, WIDEN, SUM, SMALL_MEAN, U8)
    if ending == FROM_KEYS and task.reading.recipe.lane == I16:
        return finishing(b, task, I16, I16, ORDER_KEY, MAX, FROM_KEYS, F16)
    if ending == FROM_KEYS and task.reading.recipe.operator == BEST and task.reading.recipe.lane == I32:
        if source == F32:
            return finishing(b, task, F32, I32, FLOAT_RANK, BEST, FROM_KEYS, F32)
        if source == U8:
            return finishing(b, task, U8, I32, INTEGER_RANK, BEST, FROM_KEYS, U8)
        if source == I8:
            return finishing(b, task, I8, I32, INTEGER_RANK, BEST, FROM_KEYS, U8)
    if ending != MEAN or source != result:
        return False
    if source == F32 and prepare == NORM:
        return finishing(b, task, F32, F32, NORM, SUM, MEAN, F32)
    if source == F16 and prepare == WIDEN:
        return finishing(b, task, F16, F32, WIDEN, SUM, MEAN, F16)
    if source == BF16 and prepare == WIDEN:
        return finishing(b, task, BF16, F32, WIDEN, SUM, MEAN, BF16)
    return False
