"""Which reductions get loops of their own: one for every call below whose types are constants.

Rare source types share a loop that converts them as it goes.
"""

from planewise._kernels.codes cimport *
from planewise._kernels.loops.cells cimport Reducer, reducer
from planewise._kernels.loops.finish cimport Finisher, finisher
from planewise._kernels.loops.fold cimport fold
from planewise._kernels.loops.slide cimport slide
from planewise._kernels.loops.sweep cimport sweep
from planewise._kernels.tasks cimport Block, FoldTask, Reading, SweepTask


cdef inline bint finishing(
    const Block* b, const Reading* task, Method method,
    Type source, Type lane, Prepare prepare, Operator op, Ending ending, Type result
) noexcept nogil:
    cdef Reducer r = reducer(task, source, lane, prepare, op)
    cdef Finisher f = finisher(task.finishing, ending, lane, lane, result)
    if method == SWEEP:
        sweep(&r, &f, b, <const SweepTask*>task)
    elif method == SLIDE:
        slide(&r, &f, b, <const FoldTask*>task)
    else:
        fold(&r, &f, b, <const FoldTask*>task, True)
    return True


cdef inline void common(
    const Block* b, const Reading* task, Method method, Type source, Type lane, Prepare prepare, Operator op
) noexcept nogil:
    finishing(b, task, method, source, lane, prepare, op, AS_IS, lane)


cdef inline void ready(const Block* b, const Reading* task, Method method, Type lane, Operator op) noexcept nogil:
    common(b, task, method, lane, lane, READY, op)


cdef inline void rare(
    const Block* b, const Reading* task, Method method, Type lane, Prepare prepare, Operator op
) noexcept nogil:
    cdef Reducer r = reducer(task, task.recipe.source, lane, prepare, op)
    cdef Finisher f = finisher(NULL, AS_IS, lane, lane, lane)
    if method == SLIDE:
        slide(&r, &f, b, <const FoldTask*>task)
    else:
        fold(&r, &f, b, <const FoldTask*>task, False)


cdef inline void extremes(const Block* b, const Reading* task, Method method, Operator op) noexcept nogil:
    cdef Type lane = task.recipe.lane
    if lane == F32:
        ready(b, task, method, F32, op)
    elif lane == U8:
        ready(b, task, method, U8, op)
    elif lane == I8:
        ready(b, task, method, I8, op)
    elif lane == U16:
        ready(b, task, method, U16, op)
    elif lane == I16:
        ready(b, task, method, I16, op)
    elif lane == U32:
        ready(b, task, method, U32, op)
    elif lane == I32:
        ready(b, task, method, I32, op)
    elif lane == U64:
        ready(b, task, method, U64, op)
    elif lane == I64:
        ready(b, task, method, I64, op)
    else:
        ready(b, task, method, F64, op)


cdef inline void lanes(const Block* b, const Reading* task, Method method) noexcept nogil:
    cdef Type lane = task.recipe.lane
    cdef Operator op = task.recipe.operator
    if op == MAX:
        extremes(b, task, method, MAX)
    elif op == MIN:
        extremes(b, task, method, MIN)
    elif op == BEST and lane == I32:
        ready(b, task, method, I32, BEST)
    elif op == BEST:
        ready(b, task, method, I64, BEST)
    elif op == TALLY and lane == F32:
        ready(b, task, method, F32, TALLY)
    elif op == TALLY:
        ready(b, task, method, F64, TALLY)
    elif lane == F32:
        ready(b, task, method, F32, SUM)
    elif lane == F64:
        ready(b, task, method, F64, SUM)
    elif lane == I16:
        ready(b, task, method, I16, SUM)
    elif lane == I32:
        ready(b, task, method, I32, SUM)
    else:
        ready(b, task, method, I64, SUM)


cdef inline void keys(const Block* b, const Reading* task, Method method) noexcept nogil:
    cdef Type source = task.recipe.source, lane = task.recipe.lane
    if task.recipe.prepare == ORDER_KEY:
        if lane == I16:
            common(b, task, method, I16, I16, ORDER_KEY, MAX)
        elif lane == I32:
            common(b, task, method, I32, I32, ORDER_KEY, MAX)
        else:
            common(b, task, method, I64, I64, ORDER_KEY, MAX)
    elif source == F64:
        common(b, task, method, F64, I64, FLOAT_RANK, BEST)
    elif lane == I64 and is_float(source):
        rare(b, task, method, I64, FLOAT_RANK, BEST)
    elif lane == I64:
        rare(b, task, method, I64, INTEGER_RANK, BEST)
    elif source == F32:
        common(b, task, method, F32, I32, FLOAT_RANK, BEST)
    elif source == F16:
        common(b, task, method, F16, I32, FLOAT_RANK, BEST)
    elif source == BF16:
        common(b, task, method, BF16, I32, FLOAT_RANK, BEST)
    elif source == U8:
        common(b, task, method, U8, I32, INTEGER_RANK, BEST)
    elif source == I8:
        common(b, task, method, I8, I32, INTEGER_RANK, BEST)
    elif source == U16:
        common(b, task, method, U16, I32, INTEGER_RANK, BEST)
    elif source == I16:
        common(b, task, method, I16, I32, INTEGER_RANK, BEST)
    else:
        rare(b, task, method, I32, INTEGER_RANK, BEST)


cdef inline void sums(const Block* b, const Reading* task, Method method) noexcept nogil:
    cdef Type source = task.recipe.source, lane = task.recipe.lane
    if task.recipe.prepare == SQUARE:
        if lane == I64:
            rare(b, task, method, I64, SQUARE, SUM)
        elif source == U8:
            common(b, task, method, U8, I32, SQUARE, SUM)
        else:
            common(b, task, method, I8, I32, SQUARE, SUM)
    elif lane == F64:
        rare(b, task, method, F64, WIDEN, SUM)
    elif size_of(lane) == 8:
        rare(b, task, method, I64, WIDEN, SUM)
    elif source == F16:
        common(b, task, method, F16, F32, WIDEN, SUM)
    elif source == BF16:
        common(b, task, method, BF16, F32, WIDEN, SUM)
    elif source == U8 and lane == I16:
        common(b, task, method, U8, I16, WIDEN, SUM)
    elif source == I8 and lane == I16:
        common(b, task, method, I8, I16, WIDEN, SUM)
    elif lane == I16:
        rare(b, task, method, I16, WIDEN, SUM)
    elif source == U8:
        common(b, task, method, U8, I32, WIDEN, SUM)
    elif source == I8:
        common(b, task, method, I8, I32, WIDEN, SUM)
    elif source == U16:
        common(b, task, method, U16, I32, WIDEN, SUM)
    elif source == I16:
        common(b, task, method, I16, I32, WIDEN, SUM)
    else:
        rare(b, task, method, I32, WIDEN, SUM)


cdef inline void norms_for(const Block* b, const Reading* task, Method method, Operator op) noexcept nogil:
    cdef Type source = task.recipe.source
    if method == FOLD and task.recipe.prepare == POWER:  # always a pass of its own
        rare(b, task, method, F64, POWER, op)
    elif source == F64:
        common(b, task, method, F64, F64, NORM, op)
    elif task.recipe.lane == F64:
        rare(b, task, method, F64, NORM, op)
    elif source == F32:
        common(b, task, method, F32, F32, NORM, op)
    elif source == F16:
        common(b, task, method, F16, F32, NORM, op)
    elif op == TALLY or source == BF16:
        common(b, task, method, BF16, F32, NORM, op)
    elif source == U16:
        common(b, task, method, U16, F32, NORM, op)
    elif source == I16:
        common(b, task, method, I16, F32, NORM, op)
    else:
        rare(b, task, method, F32, NORM, op)


cdef inline void norms(const Block* b, const Reading* task, Method method) noexcept nogil:
    if task.recipe.operator == TALLY:
        norms_for(b, task, method, TALLY)
    else:
        norms_for(b, task, method, SUM)


cdef inline bint finishing_lanes(const Block* b, const Reading* task, Method method) noexcept nogil:
    """Reduce and finish in one loop, or return False if there is none."""
    cdef Type lane = task.recipe.lane, result = task.finishing.finish.result
    cdef Ending ending = task.finishing.finish.ending
    if ending == MEAN and lane == F32:
        if result == F32:
            return finishing(b, task, method, F32, F32, READY, SUM, MEAN, F32)
        if result == F16:
            return finishing(b, task, method, F32, F32, READY, SUM, MEAN, F16)
        return finishing(b, task, method, F32, F32, READY, SUM, MEAN, BF16)
    if ending == MEAN:
        return finishing(b, task, method, F64, F64, READY, SUM, MEAN, F64)
    if ending == SMALL_MEAN:
        return finishing(b, task, method, I16, I16, READY, SUM, SMALL_MEAN, U8)
    if ending == FROM_KEYS and lane == I16:
        return finishing(b, task, method, I16, I16, READY, MAX, FROM_KEYS, F16)
    return False


cdef inline bint finishing_elements(const Block* b, const Reading* task) noexcept nogil:
    """The same, straight from the input."""
    cdef Type source = task.recipe.source, result = task.finishing.finish.result
    cdef Ending ending = task.finishing.finish.ending
    cdef Prepare prepare = task.recipe.prepare
    if ending == SMALL_MEAN and source == U8:
        return finishing(b, task, FOLD, U8, I16, WIDEN, SUM, SMALL_MEAN, U8)
    if ending == SMALL_MEAN and source == I8:
        return finishing(b, task, FOLD, I8, I16, WIDEN, SUM, SMALL_MEAN, U8)
    if ending == FROM_KEYS and task.recipe.lane == I16:
        return finishing(b, task, FOLD, I16, I16, ORDER_KEY, MAX, FROM_KEYS, F16)
    if ending != MEAN or source != result:
        return False
    if source == F32 and prepare == NORM:
        return finishing(b, task, FOLD, F32, F32, NORM, SUM, MEAN, F32)
    if source == F16 and prepare == WIDEN:
        return finishing(b, task, FOLD, F16, F32, WIDEN, SUM, MEAN, F16)
    if source == BF16 and prepare == WIDEN:
        return finishing(b, task, FOLD, BF16, F32, WIDEN, SUM, MEAN, BF16)
    return False
