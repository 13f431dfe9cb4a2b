"""What a pooling function's arguments come to, whatever the shape of the array."""

from typing import NamedTuple

import numpy as np

from planewise._geometry.indices import IndexSpace
from planewise._geometry.window import Rule, Windows
from planewise._quant import NO_CODING, Coding
from planewise._types import DType, is_float


class Nodata(NamedTuple):
    value: float
    integer: int  # the same, exactly, if it is whole
    below: float  # its neighbours in the result's dtype, if that is a float
    above: float


class Reduction(NamedTuple):
    """What to compute from the cells of a window."""

    statistic: str  # max, min, sum, variance, median, mode, or too_few: whether the window is empty
    source: DType
    result: DType
    source_name: str  # NumPy is slow to give these
    result_name: str
    coding: Coding = NO_CODING
    power: float = 0  # of abs(x) in a norm, and of the root that ends it or a variance
    divisor: str | None = None
    ddof: int = 0
    omits_nan: bool = False
    masked: bool = False
    nodata: Nodata | None = None
    min_count: int = 0  # 0 if none was asked for

    def giving(self, dtype: DType) -> "Reduction":
        return self._replace(result=dtype, result_name=dtype.name)


class Block(NamedTuple):
    """Some of the outputs of a chunked array, over some of its cells."""

    whole: tuple[Windows, ...]  # for each axis of the whole array
    windows: tuple[Windows, ...]
    starts: tuple[int, ...]  # of its cells
    partial: bool = False  # whether the result is lanes, as its windows have further cells elsewhere
    parts: int = 0  # if not 0, the input is the lanes of so many such results
    scaled: bool = False  # whether the lanes of float sums have a scale


class Pooling(NamedTuple):
    name: str
    rules: tuple[Rule | None, ...]  # for each axis of x
    labels: tuple[str, ...]  # what errors call those
    reduction: Reduction
    space: IndexSpace | None = None
    block: Block | None = None

    def windows(self, shape: tuple[int, ...]) -> tuple[Windows, ...]:
        """Along every axis, pooled or not."""
        if self.block:
            return self.block.windows
        axes = zip(self.rules, shape, self.labels, strict=True)
        return tuple(rule.windows(size, label) if rule else Windows.untouched_axis(size) for rule, size, label in axes)

    def gives_mask(self) -> bool:
        """Whether its job gives the mask of its result too."""
        return self.reduction.masked and self.reduction.statistic != "too_few" and not self.emptiness()

    def emptiness(self) -> "Pooling | None":
        """The pool that tells which windows are empty, where this one cannot, or cannot give them a mask."""
        own, is_extremum = self.reduction, self.reduction.statistic in ("max", "min")
        counts = not (is_extremum or own.statistic == "mode") or own.min_count < 2
        has_spare_key = own.nodata or is_float(own.source)
        if counts and not (own.masked and (self.space or (is_extremum and not has_spare_key))):
            return None
        too_few = own.giving(np.dtype(bool))._replace(
            statistic="too_few",
            coding=NO_CODING,
            power=0,
            divisor=None,
            ddof=0,
            min_count=max(own.min_count, own.ddof + 1),
        )
        return self._replace(reduction=too_few, space=None)
