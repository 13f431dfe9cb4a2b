from planewise._pool.nhwc.taps cimport *
from planewise._pool.passes cimport *


ctypedef void (*GroupRunner)(Context* context, const Pass* step, const Box* box, const Taps* taps) noexcept nogil


cdef void fold_taps(Context* context, const Pass* step, const Box* box, const Taps* taps) noexcept nogil
cdef void fold_line(Context* context, const Box* box, Py_ssize_t taps, Py_ssize_t step) noexcept nogil
cdef void fold_axis(Context* context, const Box* box, int axis) noexcept nogil
cdef void for_each_group(
    Context* context, const Pass* step, const Box* box, int stop_axis, GroupRunner runner
) noexcept nogil
cdef double fold_cost(const Kind* kind, double taps, double load) noexcept nogil
