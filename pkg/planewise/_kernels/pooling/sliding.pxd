"""Passes for wide windows at stride 1: a slide along long runs, and a cascade along small pixels."""

from planewise._kernels.codes cimport *
from planewise._kernels.machine cimport loops
from planewise._kernels.nest cimport Nest, build_nest, walk_loops
from planewise._kernels.pooling.geometry cimport *
from planewise._kernels.pooling.sweeping cimport fold_pass
from planewise._kernels.pooling.work cimport *
from planewise._kernels.tasks cimport *


cdef inline void slide(const Context* context, int axis, Work* work, char* free) noexcept nogil:
    """For windows one cell apart: take them in sets, the last of which overlaps the one before."""
    cdef const Window* w = &context.windows[axis]
    cdef Range outputs = context.tile.outputs[axis], inputs = context.tile.inputs[axis], core
    cdef Py_ssize_t step = work.dims[axis].source_step, target_step = work.dims[axis].target_step
    cdef Py_ssize_t output = outputs.start, sets, start, stop
    cdef const char* source = work.source
    cdef char* target = work.target
    cdef int count = MANY_WINDOWS if min(w.kernel, length(outputs)) >= MANY_WINDOWS else FEW_WINDOWS
    cdef SlideTask task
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
        more = min(covered, w.kernel - covered)
        task.shifts[level], task.levels, covered = more * w.dilation * pixel, task.levels + (more > 0), covered + more
    build_nest(&rows, work.dims, WIDTH, 0, 0)
    walk_loops(rows.loops, rows.depth, 1, loops.cascade, &task, work.source, work.target)
