"""Passes for wide windows at stride 1: a slide along long runs, and a cascade along small pixels."""

from planewise._kernels.codes cimport *
from planewise._kernels.machine cimport loops
from planewise._kernels.nest cimport Nest, build_nest, walk_loops
from planewise._kernels.pooling.geometry cimport *
from planewise._kernels.pooling.sweeping cimport fold_pass
from planewise._kernels.pooling.work cimport *
from planewise._kernels.tasks cimport *


cdef inline void slide(const Context* context, Pass plan, Work* work, char* free) noexcept nogil:
    """For windows one cell apart: take them in sets, the last of which overlaps the one before."""
    cdef int axis = plan.first_axis, count = plan.band
    cdef const Window* w = &context.windows[axis]
    cdef Range outputs = context.tile.outputs[axis], inputs = context.tile.inputs[axis], core
    cdef Py_ssize_t step = work.dims[axis].source_step, target_step = work.dims[axis].target_step
    cdef Py_ssize_t output = outputs.start, sets, start, stop
    cdef const char* source = work.source
    cdef char* target = work.target
    cdef SlideTask task
    cdef Nest inside
    build_nest(&inside, &work.dims[axis + 1], CHANNEL - axis, size_of(work.recipe.source), size_of(work.recipe.lane))
    if inside.run * size_of(work.recipe.lane) < loops.vector_bytes:
        count = min(count, MANY_WINDOWS)
    while count > max(length(outputs), FEW_WINDOWS):
        count //= 2
    start, stop = window_start(w, outputs.start), window_start(w, outputs.stop - 1)
    if length(outputs) < count or start + w.kernel <= inputs.start or stop >= inputs.stop:  # a window has no cell here
        fold_pass(context, Pass(FOLD, axis, axis + 1, 0, False), work, free)
        return
    task.windows, task.step, task.target_step = count, step, target_step
    while output < outputs.stop:
        output = min(output, outputs.stop - count)
        start = window_start(w, output)
        stop = start + w.kernel + count - 1
        core = Range(max(start + count - 1, inputs.start), min(start + w.kernel, inputs.stop))
        sets = 1
        if start >= inputs.start and stop <= inputs.stop:
            sets += min(inputs.stop - stop, outputs.stop - output - count) // count
        start, stop = max(start, inputs.start), min(stop, inputs.stop)
        task.before, task.core, task.after = core.start - start, length(core), stop - core.stop
        work.source = source + (start - inputs.start) * step
        work.target = target + (output - outputs.start) * target_step
        work.dims[axis] = Loop(sets, count * step, count * target_step)
        run_folds(context, work, &task.reading, loops.slide, step)
        output += sets * count
    work.dims[axis] = Loop(length(outputs), step, target_step)


cdef inline void cascade(const Context* context, const Work* work) noexcept nogil:
    cdef const Window* w = &context.windows[WIDTH]
    cdef Range outputs = context.tile.outputs[WIDTH], inputs = context.tile.inputs[WIDTH]
    cdef Py_ssize_t pixel = work.dims[WIDTH].source_step, covered = 1, more
    cdef CascadeTask task
    cdef Nest rows
    cdef int level
    start_reading(context, work.recipe, &task.reading)
    task.levels, task.cells = 0, length(inputs) * pixel
    task.lag = (window_start(w, outputs.start) + (w.kernel - 1) * w.dilation - inputs.start) * pixel
    task.stop = task.lag + length(outputs) * pixel
    for level in range(MOST_LOOKUPS):
        more = covered if work.recipe.operator == SUM else min(covered, w.kernel - covered)
        task.shifts[level] = min(more * w.dilation * pixel, loops.table_bytes)
        task.shares[level] = (w.kernel & (covered - 1)) * w.dilation * pixel if w.kernel & covered else -1
        task.levels += 0 < more <= w.kernel
        covered += more
    build_nest(&rows, work.dims, WIDTH, 0, 0)
    walk_loops(rows.loops, rows.depth, 1, loops.cascade, &task, work.source, work.target)
