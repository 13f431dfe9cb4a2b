"""What a plan holds: a checked operation, which can make a kernel for any strides."""

import math
from collections.abc import Sequence
from typing import Protocol

from planewise._kernels.call import Form, Kernel
from planewise._planning.layout import Memory, dense_strides
from planewise._planning.spec import Spec


class Operation(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def inputs(self) -> tuple[Spec, ...]: ...

    @property
    def outputs(self) -> tuple[Spec, ...]: ...

    def kernel(self, inputs: Sequence[Memory], outputs: Sequence[Memory]) -> Kernel:
        """With no `outputs`, the kernel makes its own, in the memory order of x."""


def lay_out(
    specs: Sequence[Spec], given: Sequence[Memory], order: Sequence[int]
) -> tuple[list[tuple[int, ...]], list[Form]]:
    """The strides of the results, given or dense in `order`, and the forms from which to make them."""
    strides = [memory.strides for memory in given] or [
        dense_strides(spec.shape, spec.dtype.itemsize, order) for spec in specs
    ]
    return strides, [Form(spec.shape, spec.dtype, steps) for spec, steps in zip(specs, strides, strict=True)]


def even_shares(pieces: float) -> int:
    """At least so many pieces. Where there are few, a power of two shares out evenly among threads."""
    return 1 << max(math.ceil(math.log2(pieces)), 0) if pieces < 256 else math.ceil(pieces)
