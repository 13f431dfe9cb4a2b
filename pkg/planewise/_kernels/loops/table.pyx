"""The table of vector loops. Meson builds this file once for each instruction set.

A loop gets code of its own for every call below whose arguments are constants. The other
types share the last branch of each list, which converts them as it goes.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport uint64_t

from planewise._kernels.codes cimport *
from planewise._kernels.loops.cells cimport Reducer, reducer
from planewise._kernels.loops.finish cimport finish, finish_wide_mean, number
from planewise._kernels.loops.fold cimport fold, fold_any
from planewise._kernels.loops.move cimport move, shuffle
from planewise._kernels.loops.scatter cimport index_range, scatter
from planewise._kernels.loops.sweep cimport sweep
from planewise._kernels.loops.vector cimport TABLE_BYTES, VECTOR_BYTES
from planewise._kernels.tasks cimport *


cdef inline void ready(const Block* b, const void* task, Method method, Type lane, Operator op) noexcept nogil:
    cdef Reducer r
    if method == SWEEP:
        r = reducer((<const SweepTask*>task).recipe, (<const SweepTask*>task).twin, lane, lane, READY, op)
        sweep(&r, b, <const SweepTask*>task)
    else:
        fresh(b, <const FoldTask*>task, lane, lane, READY, op)


cdef inline void fresh(
    const Block* b, const FoldTask* task, Type source, Type lane, Prepare prepare, Operator op
) noexcept nogil:
    cdef Reducer r = reducer(task.recipe, task.twin, source, lane, prepare, op)
    fold(&r, b, task)


cdef inline void rare(const Block* b, const FoldTask* task, Type lane, Prepare prepare, Operator op) noexcept nogil:
    cdef Reducer r = reducer(task.recipe, task.twin, task.recipe.source, lane, prepare, op)
    fold_any(&r, b, task)


cdef inline void extreme(const Block* b, const void* task, Method method, Type lane, Operator op) noexcept nogil:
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


cdef inline void any_ready(const Block* b, const void* task, Method method, const Recipe* recipe) noexcept nogil:
    cdef Type lane = recipe.lane
    if recipe.operator == MAX:
        extreme(b, task, method, lane, MAX)
    elif recipe.operator == MIN:
        extreme(b, task, method, lane, MIN)
    elif recipe.operator == BEST and lane == I32:
        ready(b, task, method, I32, BEST)
    elif recipe.operator == BEST:
        ready(b, task, method, I64, BEST)
    elif recipe.operator == TALLY and lane == F32:
        ready(b, task, method, F32, TALLY)
    elif recipe.operator == TALLY:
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


cdef void fold_ready(const Block* b, const FoldTask* task) noexcept nogil:
    any_ready(b, task, FOLD, task.recipe)


cdef void fold_order_keys(const Block* b, const FoldTask* task) noexcept nogil:
    if task.recipe.lane == I16:
        fresh(b, task, I16, I16, ORDER_KEY, MAX)
    elif task.recipe.lane == I32:
        fresh(b, task, I32, I32, ORDER_KEY, MAX)
    else:
        fresh(b, task, I64, I64, ORDER_KEY, MAX)


cdef void fold_ranks(const Block* b, const FoldTask* task) noexcept nogil:
    cdef Type source = task.recipe.source
    if source == F64:
        fresh(b, task, F64, I64, FLOAT_RANK, BEST)
    elif task.recipe.lane == I64 and is_float(source):
        rare(b, task, I64, FLOAT_RANK, BEST)
    elif task.recipe.lane == I64:
        rare(b, task, I64, INTEGER_RANK, BEST)
    elif source == F32:
        fresh(b, task, F32, I32, FLOAT_RANK, BEST)
    elif source == F16:
        fresh(b, task, F16, I32, FLOAT_RANK, BEST)
    elif source == BF16:
        fresh(b, task, BF16, I32, FLOAT_RANK, BEST)
    elif source == U8:
        fresh(b, task, U8, I32, INTEGER_RANK, BEST)
    elif source == I8:
        fresh(b, task, I8, I32, INTEGER_RANK, BEST)
    elif source == U16:
        fresh(b, task, U16, I32, INTEGER_RANK, BEST)
    elif source == I16:
        fresh(b, task, I16, I32, INTEGER_RANK, BEST)
    else:
        rare(b, task, I32, INTEGER_RANK, BEST)


cdef void fold_widened(const Block* b, const FoldTask* task) noexcept nogil:
    cdef Type source = task.recipe.source, lane = task.recipe.lane
    if lane == F64:
        rare(b, task, F64, WIDEN, SUM)
    elif size_of(lane) == 8:
        rare(b, task, I64, WIDEN, SUM)
    elif source == F16:
        fresh(b, task, F16, F32, WIDEN, SUM)
    elif source == BF16:
        fresh(b, task, BF16, F32, WIDEN, SUM)
    elif source == U8 and lane == I16:
        fresh(b, task, U8, I16, WIDEN, SUM)
    elif source == I8 and lane == I16:
        fresh(b, task, I8, I16, WIDEN, SUM)
    elif lane == I16:
        rare(b, task, I16, WIDEN, SUM)
    elif source == U8:
        fresh(b, task, U8, I32, WIDEN, SUM)
    elif source == I8:
        fresh(b, task, I8, I32, WIDEN, SUM)
    elif source == U16:
        fresh(b, task, U16, I32, WIDEN, SUM)
    elif source == I16:
        fresh(b, task, I16, I32, WIDEN, SUM)
    else:
        rare(b, task, I32, WIDEN, SUM)


cdef void fold_squares(const Block* b, const FoldTask* task) noexcept nogil:
    if task.recipe.lane == I64:
        rare(b, task, I64, SQUARE, SUM)
    elif task.recipe.source == U8:
        fresh(b, task, U8, I32, SQUARE, SUM)
    else:
        fresh(b, task, I8, I32, SQUARE, SUM)


cdef inline void norms(const Block* b, const FoldTask* task, Operator op) noexcept nogil:
    cdef Type source = task.recipe.source
    if task.recipe.prepare == POWER:
        rare(b, task, F64, POWER, op)
    elif source == F64:
        fresh(b, task, F64, F64, NORM, op)
    elif task.recipe.lane == F64:
        rare(b, task, F64, NORM, op)
    elif source == F32:
        fresh(b, task, F32, F32, NORM, op)
    elif source == F16:
        fresh(b, task, F16, F32, NORM, op)
    elif op == TALLY or source == BF16:
        fresh(b, task, BF16, F32, NORM, op)
    elif source == U16:
        fresh(b, task, U16, F32, NORM, op)
    elif source == I16:
        fresh(b, task, I16, F32, NORM, op)
    else:
        rare(b, task, F32, NORM, op)


cdef void fold_norms(const Block* b, const FoldTask* task) noexcept nogil:
    if task.recipe.operator == TALLY:
        norms(b, task, TALLY)
    else:
        norms(b, task, SUM)


ctypedef void (*Folder)(const Block* b, const FoldTask* task) noexcept nogil
cdef Folder[8] FOLDERS
FOLDERS[<int>READY], FOLDERS[<int>WIDEN], FOLDERS[<int>SQUARE] = fold_ready, fold_widened, fold_squares
FOLDERS[<int>NORM], FOLDERS[<int>POWER], FOLDERS[<int>ORDER_KEY] = fold_norms, fold_norms, fold_order_keys
FOLDERS[<int>FLOAT_RANK], FOLDERS[<int>INTEGER_RANK] = fold_ranks, fold_ranks


cdef void fold_loop(const Block* b, const void* task) noexcept nogil:
    FOLDERS[<int>(<const FoldTask*>task).recipe.prepare](b, <const FoldTask*>task)


cdef void sweep_loop(const Block* b, const void* task) noexcept nogil:
    any_ready(b, task, SWEEP, (<const SweepTask*>task).recipe)


cdef inline void finish_integer_lanes(const Block* b, const FinishTask* task, Type lane) noexcept nogil:
    # Integer results differ only in size once they are within their bounds.
    if task.finish.result == F32:
        finish(b, task, REAL, lane, F32, F32, True)
    elif size_of(task.finish.result) == 1:
        finish(b, task, REAL, lane, F32, U8, True)
    else:
        finish(b, task, REAL, lane, F32, U16, True)


cdef inline void finish_real(const Block* b, const FinishTask* task) noexcept nogil:
    cdef Type lane = task.recipe.lane, result = task.finish.result
    cdef bint small_integer = not is_float(result) and size_of(result) <= 2
    if task.finish.work == F64:
        if lane == F64 and result == F64:
            finish(b, task, REAL, F64, F64, F64, True)
        else:
            finish(b, task, REAL, lane, F64, result, False)
    elif lane == F32 and result == F32:
        finish(b, task, REAL, F32, F32, F32, True)
    elif lane == F32 and result == F16:
        finish(b, task, REAL, F32, F32, F16, True)
    elif lane == F32 and result == BF16:
        finish(b, task, REAL, F32, F32, BF16, True)
    elif lane == I16 and (small_integer or result == F32):
        finish_integer_lanes(b, task, I16)
    elif lane == I32 and (small_integer or result == F32):
        finish_integer_lanes(b, task, I32)
    else:
        finish(b, task, REAL, lane, F32, result, False)


cdef inline void finish_keys(const Block* b, const FinishTask* task) noexcept nogil:
    cdef Type lane = task.recipe.lane, result = task.finish.result
    if lane == I16:
        finish(b, task, FROM_KEYS, I16, I16, F16, True)
    elif lane == I64:
        finish(b, task, FROM_KEYS, I64, I64, result, False)
    elif result == F32:
        finish(b, task, FROM_KEYS, I32, I32, F32, True)
    elif size_of(result) == 1:
        finish(b, task, FROM_KEYS, I32, I32, U8, True)
    else:
        finish(b, task, FROM_KEYS, I32, I32, result, False)


cdef void finish_loop(const Block* b, const void* any_task) noexcept nogil:
    cdef const FinishTask* task = <const FinishTask*>any_task
    cdef Ending ending = task.finish.ending
    if ending == REAL:
        finish_real(b, task)
    elif ending == SMALL_MEAN:
        finish(b, task, SMALL_MEAN, I16, I16, U8, True)
    elif ending == FROM_KEYS:
        finish_keys(b, task)
    elif ending == WIDE_MEAN:
        finish_wide_mean(b, task)
    elif task.recipe.lane == I16 and size_of(task.finish.result) == 8:
        finish(b, task, INTEGER, I16, I64, I64, True)
    elif task.recipe.lane == I32 and size_of(task.finish.result) == 8:
        finish(b, task, INTEGER, I32, I64, I64, True)
    else:
        finish(b, task, INTEGER, task.recipe.lane, I64, task.finish.result, False)


cdef inline void number_as(const Block* b, const IndexTask* task, Type lane, Type result) noexcept nogil:
    if task.pixel_step == task.channels and task.channel_step == 1:
        number(b, task, lane, result, True)
    else:
        number(b, task, lane, result, False)


cdef void number_loop(const Block* b, const void* any_task) noexcept nogil:
    cdef const IndexTask* task = <const IndexTask*>any_task
    if task.lane == I32 and task.result == U32:
        number_as(b, task, I32, U32)
    elif task.lane == I32:
        number_as(b, task, I32, I64)
    elif task.result == U32:
        number_as(b, task, I64, U32)
    else:
        number_as(b, task, I64, I64)


cdef void copy_loop(const Block* b, const void* task) noexcept nogil:
    move(b, <const MoveTask*>task, False)


cdef void fill_loop(const Block* b, const void* task) noexcept nogil:
    move(b, <const MoveTask*>task, True)


cdef void shuffle_loop(const Block* b, const void* task) noexcept nogil:
    shuffle(b, <const MoveTask*>task)


cdef void index_range_loop(const ScatterTask* task, uint64_t* low, uint64_t* high) noexcept nogil:
    if task.index_size == 4:
        index_range(task, low, high, U32)
    else:
        index_range(task, low, high, U64)


cdef void scatter_loop(const ScatterTask* task, char* target, uint64_t start, uint64_t stop) noexcept nogil:
    if task.index_size == 4:
        scatter(task, target, start, stop, 4)
    else:
        scatter(task, target, start, stop, 8)


cdef Loops loops = Loops(
    VECTOR_BYTES, TABLE_BYTES, fold_loop, sweep_loop, finish_loop, number_loop,
    copy_loop, fill_loop, shuffle_loop, index_range_loop, scatter_loop,
)
capsule = PyCapsule_New(&loops, "planewise.loops", NULL)
