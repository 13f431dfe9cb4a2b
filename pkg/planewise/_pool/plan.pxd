"""All that a pooling job knows, as plain data."""

from planewise._geometry.operand cimport MAX_RANK
from planewise._pool.passes cimport *


# An untouched axis that the passes do not see.
ctypedef struct Outer:
    Py_ssize_t count
    Steps steps


# The windows of a chunked array may be reduced in parts. These are bits: a job may both merge and be partial.
cdef enum:
    WHOLE = 0
    PARTIAL = 1  # it writes lanes, and not results
    MERGE = 2  # it reads the lanes of several parts, and not elements


ctypedef struct Plan:
    Axis axes[AXES]
    int outer_count
    Outer outers[MAX_RANK]
    int stage
    Py_ssize_t source_field, target_field, part_step, given_parts  # of the arrays of lanes

    Chain chain
    Chain exact  # for a tile in which a quick chain met a NaN
    Finish finish
    BlockLoop finish_loop
    double divisor  # the factor common to all windows
    bint counts_cells  # whether the lanes do, so that geometry adds only padding to a divisor
    bint counts_padding
    const char* factors  # the divisor's shares of the axes from `factors_axis` on, for each output
    int factors_axis
    bint repairs  # whether to keep the results that the target has, unless they are suspect
    unsigned long long least_trusted  # the bits of the smallest magnitude that is not

    bint gives_mask  # as its second result, with the steps of indices
    Type index_type  # or BOOL for no indices
    BlockLoop index_loop
    Py_ssize_t first_index
    bint writes_indices  # whether a pass that finishes can, as they are its positions

    bint masked
    bint staged  # whether to copy each tile of the source before its passes
    int swap
    bint detours  # whether results go through scratch memory
    Py_ssize_t ahead

    Py_ssize_t tiles
    Py_ssize_t most_bytes  # of scratch memory for a tile; a tile that needs more is reduced by halves
    bint halves  # whether any does
    Py_ssize_t parts  # into which threads share the cells of each tile
    int parted_axis
    Py_ssize_t tile_bytes  # of one field of a tile's results, as lanes
    int joined_axis  # along which a thread takes several tiles as one; or AXES
    Py_ssize_t most_joined


cdef inline Py_ssize_t tiles_along(const Plan* plan, int axis) noexcept nogil:
    """The last tile of channels takes any that are left over, as they might not fill a vector."""
    cdef const Axis* a = &plan.axes[axis]
    return max(a.window.outputs // a.tile, 1) if axis == CHANNEL else ceil_divide(a.window.outputs, a.tile)


cdef inline const Pass* pass_along(const Plan* plan, int axis) noexcept nogil:
    cdef int i
    for i in range(plan.chain.count):
        if plan.chain.passes[i].first_axis <= axis < plan.chain.passes[i].stop_axis:
            return &plan.chain.passes[i]
    return NULL


cdef inline double scratch_bytes(const Plan* plan, const Py_ssize_t* cells, const Py_ssize_t* outputs) noexcept nogil:
    """Roughly the largest buffer that a tile of these extents needs."""
    cdef const Pass* step
    cdef double lanes = 1, most, taps
    cdef int axis, i
    for axis in range(AXES):
        lanes *= cells[axis]
    most = lanes * plan.staged
    for i in range(plan.chain.count):
        step = &plan.chain.passes[i]
        taps = 1
        most = max(most, lanes * step.scratch_per_cell)
        for axis in range(step.first_axis, step.stop_axis):
            lanes = lanes / cells[axis] * outputs[axis]
            taps = taps * min(most_taps(&plan.axes[axis].window), cells[axis])
        most = max(most, lanes * max(1, taps * step.scratch_per_tap, step.scratch_per_output))
    return most * size_of(plan.chain.lanes.kind.lane) * fields_after(&plan.chain.lanes.kind)


cdef inline int axis_to_halve(const Plan* plan, const Py_ssize_t* cells, const Py_ssize_t* outputs) noexcept nogil:
    """The outermost along which a tile has far more cells than outputs, and fewer would save memory; or AXES."""
    cdef double needed = scratch_bytes(plan, cells, outputs)
    cdef Py_ssize_t fewer[AXES]
    cdef const Pass* step
    cdef int axis, other
    for axis in range(DEPTH, CHANNEL if needed > plan.most_bytes else 0):
        step = pass_along(plan, axis)
        if step != NULL and step.splits and cells[axis] > 4 * outputs[axis] - 3:
            for other in range(AXES):
                fewer[other] = cells[other] if other != axis else min(cells[axis] // 2, 2 * outputs[axis])
            if scratch_bytes(plan, fewer, outputs) < 0.8 * needed:
                return axis
    return AXES


cdef inline bint writes_lanes_as_results(const Plan* plan) noexcept nogil:
    return plan.finish.ending == AS_IS and not plan.detours and not plan.stage & PARTIAL
