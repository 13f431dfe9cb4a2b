"""A pooling operation."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from planewise._kernels.call import Kernel
from planewise._kernels.codes import Type
from planewise._planning.indices import IndexSpace
from planewise._planning.layout import Layout, Memory, is_dense, kernel_order
from planewise._planning.operation import lay_out
from planewise._planning.pooling import arithmetic
from planewise._planning.pooling.arithmetic import Finish, Recipe, Reduction
from planewise._planning.pooling.axes import Axis, fold_axes
from planewise._planning.pooling.divisors import counted_cells
from planewise._planning.pooling.job import Numbering, Placement, make_job
from planewise._planning.spec import Spec
from planewise._planning.window import Window


class Pooling(NamedTuple):
    name: str
    layout: Layout
    windows: tuple[Window, ...]  # one for each axis of x
    reduction: Reduction
    space: IndexSpace | None = None

    @property
    def inputs(self) -> tuple[Spec, ...]:
        return (Spec([window.size for window in self.windows], self.reduction.source),)

    @property
    def outputs(self) -> tuple[Spec, ...]:
        dtypes = [self.reduction.result] + ([self.space.dtype] if self.space else [])
        return tuple(Spec([window.outputs for window in self.windows], dtype) for dtype in dtypes)

    def kernel(self, inputs: Sequence[Memory], outputs: Sequence[Memory]) -> Kernel:
        (x,), (memory,), results = self.inputs, inputs, self.outputs
        # Of equal cells, the first in the layout's order wins, so indices need that order.
        order = kernel_order(self.layout, x.shape, memory.strides, keep_spatial=self.space is not None)
        strides, forms = lay_out(results, outputs, order)
        if 0 in x.shape:
            return Kernel(None, *forms)

        shares = [counted_cells(window, self.reduction.divisor) for window in self.windows]
        index_steps = (strides[1], self.space.steps) if self.space else ([0] * len(order),) * 2
        logical = zip(self.windows, memory.strides, strides[0], *index_steps, *zip(*shares, strict=True), strict=True)
        axes = fold_axes(self.layout, order, [Axis(*axis) for axis in logical])
        dense_results = all(is_dense(spec, steps, order) for spec, steps in zip(results, strides, strict=True))
        placement = Placement(is_dense(x, memory.strides, order), memory.swapped, dense_results)
        job = make_job(axes, *self._arithmetic(), self.reduction.divisor, placement, self._numbering(order))
        return Kernel(job, *forms)

    def _numbering(self, order: list[int]) -> Numbering:
        if self.space is None:
            return Numbering()
        pixel_step, by_item = self.space.steps[self.layout.spatial[-1]], self.space.name == "item"
        return Numbering(Type.U32 if by_item else Type.I64, pixel_step, by_item and order == sorted(order))

    def _arithmetic(self) -> tuple[Recipe, Finish]:
        if self.reduction.extreme is not None:
            item = [window.size for axis, window in enumerate(self.windows) if axis not in self.layout.batch]
            return arithmetic.extremum(self.reduction, math.prod(item) if self.space else 0)
        cells = math.prod(window.taps for window in self.windows)
        padded = self.reduction.divisor in ("padded", "kernel")
        return arithmetic.total(self.reduction, cells, math.prod(w.kernel for w in self.windows) if padded else cells)
