"""The ways to reduce an axis of a tile. Windows are separable, so pooling is a chain of them."""

from planewise._kernels.codes cimport *
from planewise._kernels.pooling.collapse cimport collapse
from planewise._kernels.pooling.ladder cimport ladder
from planewise._kernels.pooling.rolling cimport roll
from planewise._kernels.pooling.sliding cimport cascade, slide
from planewise._kernels.pooling.sweeping cimport fold_pass
from planewise._kernels.pooling.work cimport Context, Pass, Work


cdef inline void run_pass(const Context* context, Pass step, Work* work, char* free) noexcept nogil:
    if step.method == FOLD or step.method == SWEEP:
        fold_pass(context, step, work, free)
    elif step.method == ROLL:
        roll(context, step.band, work)
    elif step.method == SLIDE:
        slide(context, step, work, free)
    elif step.method == CASCADE:
        cascade(context, work)
    elif step.method == LADDER:
        ladder(context, step.first_axis, work, free)
    else:
        collapse(context, step.by_fours, work, free)
