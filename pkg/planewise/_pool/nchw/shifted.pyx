"""Shifted loads: the stencil of nhwc/stencil.pyx at stride 1, on pixels smaller than a vector.

A row is taken as one run, in which each tap is an unaligned load. The vectors at its ends mask the lanes that
would come from the rows before and after.
"""

from libc.math cimport ceil

from planewise._pool.nhwc.stencil cimport *
from planewise._simd.vector cimport *


cdef void run(Context* context, const Pass* step, const Box* box) noexcept nogil:
    cdef const Axis* axis = &context.axes[WIDTH]
    cdef Range outputs = context.tile.outputs[WIDTH], inputs = context.tile.inputs[WIDTH]
    cdef Py_ssize_t channels = box.dims[CHANNEL].count, size = source_size(context, box)
    cdef Py_ssize_t lanes = VECTOR_BYTES // size_of(context.chain.lanes.kind.lane)
    cdef int kernel = axis.window.kernel, t, i
    # In elements: where the first window starts, the lengths of the rows, and the outputs that have all their cells.
    cdef Py_ssize_t start = (window_start(&axis.window, outputs.start) - inputs.start) * channels
    cdef Py_ssize_t cells = length(inputs) * channels, row = length(outputs) * channels, done = 0, first, middle
    cdef Range whole = Range(-start, min(cells - start - (kernel - 1) * channels, row))
    cdef Py_ssize_t halo = kernel // 2 * channels
    cdef bint left, right
    cdef Strips strips
    cdef Strip* strip
    strips.count, strips.are_flat = 0, True
    while done < row:
        strip, first = &strips.each[strips.count], done if MASKS_ACCESSES else min(done, max(row - lanes, 0))
        left, right = first < whole.start, first + lanes > whole.stop
        strip.masked = ANY_MASKS if left or right else NO_MASKS
        strip.run = min(lanes, row - first) if strip.masked else (whole.stop - first) // lanes * lanes
        middle = start + first + halo
        if MASKS_ACCESSES and strip.masked and 4 * halo <= lanes:
            strip.masked, strip.cells.start = BY_LOOKUPS, max(-halo, -middle)
            strip.cells.stop = min(strip.cells.start + lanes, cells - middle)
            if strip.cells.stop < cells - middle:
                strip.run = min(strip.run, strip.cells.stop - halo)
        elif left != right and channels == 1 and row >= first + lanes:
            strip.masked = LEFT_MASKS if left else RIGHT_MASKS
        elif strip.masked and channels == 1 and row <= lanes:
            strip.masked = BOTH_MASKS
        strip.source, strip.target = middle * size, first * target_size(context, box)
        strip.pixels, strip.paired = Loop(1, 0, 0), False
        for t in range(kernel):
            strip.taps[t] = (t - kernel // 2) * channels * size
            strip.real[t].start = min(max(-(start + first + t * channels), 0), lanes)
            strip.real[t].stop = min(max(cells - (start + first + t * channels), 0), lanes)
        for i in range(lanes if box.finishes else 0):
            strip.shares[i] = <int>axis.share if axis.share else 0
            for t in range(0 if axis.share else kernel):
                strip.shares[i] += strip.real[t].start <= i < strip.real[t].stop
            strip.shares[i] = max(strip.shares[i], 1)
        strips.count, done = strips.count + 1, first + strip.run
    run_strips(context, step, box, &strips)


cdef bint offer(const Request* request, Pass* step) noexcept nogil:
    cdef const Window* w = &request.axes[WIDTH].window
    if request.first_axis != HEIGHT or request.stop_axis != CHANNEL or request.pixel >= VECTOR_BYTES:
        return False
    if w.stride != 1 or request.axes[HEIGHT].window.stride != 1:
        return False
    cdef double vectors = ceil(w.outputs * request.pixel / VECTOR_BYTES)
    return offer_stencil(request, step, vectors, min(vectors, 2), COST_SHIFTED_LOAD)


cdef Algorithm algorithm = Algorithm("shifted", &loops, offer, NULL, run)
ADDRESS = <size_t>&algorithm
