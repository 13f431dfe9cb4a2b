from planewise._pool.plan cimport *


cdef char* aim_at_result(
    const Plan* plan, const Context* context, const Steps* place, bint indices, Loop* dims
) noexcept nogil
cdef void finish_in_boxes(
    const Plan* plan, Context* context, const Pass* fused, const Box* box, int axis, double real
) noexcept nogil
cdef void deliver(const Plan* plan, Context* context, const Steps* place, Box* lanes) noexcept nogil
cdef void number(const Plan* plan, Context* context, const Steps* place, const Box* positions) noexcept nogil
cdef bint claim_results(const Plan* plan, Context* context, Box* box, bint positions) noexcept nogil
cdef void deliver_finished(const Plan* plan, Context* context, const Steps* place, const Box* results) noexcept nogil
