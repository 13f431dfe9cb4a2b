"""What all the passes share: a box of memory to reduce, and what is known of its tile."""

from planewise._kernels.codes cimport *
from planewise._kernels.machine cimport loops
from planewise._kernels.nest cimport Nest, build_nest, walk_loops
from planewise._kernels.pooling.geometry cimport *
from planewise._kernels.pooling.sweeps cimport Sweep
from planewise._kernels.tasks cimport *


ctypedef struct Pass:
    Method method
    int first_axis
    int stop_axis
    Py_ssize_t band  # the most windows along its first axis that a roll or a slide takes at once
    bint by_fours  # whether a collapse may take four windows at once


# One box of memory to reduce into another. Along an axis that is being reduced, the count is
# of outputs, and the source step is from one cell to the next.
ctypedef struct Work:
    const char* source
    char* target
    Loop dims[AXES]
    const Recipe* recipe


ctypedef struct Context:
    const Window* windows
    const Tile* tile
    const Recipe* ready  # for cells that are in lanes already
    const Sweep* sweep
    const char* origin
    const char* source_end
    const char* scratch_end
    bint in_source  # whether a pass reads the caller's array, and must mind its end
    bint piles  # whether a long fold reads one tap at a time
    Py_ssize_t twin
    Py_ssize_t ahead  # how far ahead to prefetch the caller's array
    FinishTask* finishing  # for a last pass that also finishes, or NULL
    double divisor_per_tap  # 0 unless that pass's taps count in the divisor


cdef inline Py_ssize_t start_reading(const Context* context, const Recipe* recipe, Reading* reading) noexcept nogil:
    """Fill in a task, and return the size of what it writes."""
    reading.recipe, reading.finishing, reading.twin = recipe, context.finishing, context.twin
    reading.origin, reading.ahead = context.origin, context.ahead if recipe != context.ready else 0
    reading.end = context.source_end if context.in_source and recipe != context.ready else context.scratch_end
    return size_of(recipe.lane if context.finishing == NULL else context.finishing.finish.result)


cdef inline void run_folds(
    const Context* context, const Work* work, Reading* task, BlockLoop loop, Py_ssize_t misfit
) noexcept nogil:
    """`misfit` has the bits of all the distances between taps."""
    cdef const Recipe* recipe = work.recipe
    cdef Py_ssize_t size = size_of(recipe.source), lanes = <unsigned>loops.vector_bytes // size_of(recipe.lane)
    cdef Nest nest
    cdef int level
    build_nest(&nest, work.dims, AXES, size, start_reading(context, recipe, task))
    task.second_lane = lanes
    if nest.run >= 6 * lanes:
        # A load that straddles two cache lines counts double, so align those of long runs if all can be.
        for level in range(nest.depth):
            misfit |= nest.loops[level].source_step
        if misfit & (lanes * size - 1) == 0:
            task.second_lane -= <size_t>(<Py_ssize_t>work.source & (lanes * size - 1)) // size
    walk_loops(nest.loops, nest.depth, nest.run, loop, task, work.source, work.target)


cdef inline Group aim(
    const Context* context, int axis, Py_ssize_t output, const char* source, char* target, Loop dim, Work* work
) noexcept nogil:
    """Point the work at the group that starts at `output`, given where the tile starts."""
    cdef const Window* w = &context.windows[axis]
    cdef Range outputs = context.tile.outputs[axis], inputs = context.tile.inputs[axis]
    cdef Group group = group_at(w, output, outputs.stop, inputs)
    work.source = source + (group.first - inputs.start) * dim.source_step
    work.target = target + (output - outputs.start) * dim.target_step
    work.dims[axis] = Loop(group.outputs, w.stride * dim.source_step if group.outputs > 1 else 0, dim.target_step)
    return group
