from planewise._pool.nhwc.strips cimport *


cdef LoopTable loops

cdef bint offer_stencil(const Request* request, Pass* step, double vectors, double masked, double load) noexcept nogil
cdef void run_strips(Context* context, const Pass* step, const Box* box, const Strips* strips) noexcept nogil
