"""Divisors: a constant, times a count along each axis where that varies."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from planewise._kernels.codes import MAX_TAPS, Ending, Method, Type
from planewise._planning.pooling.arithmetic import Finish, dtype_of
from planewise._planning.pooling.axes import AXES, CHANNEL, WIDTH, Axis
from planewise._planning.pooling.methods import Pass
from planewise._planning.window import Window

_MOST_TABLE_BYTES = 64 << 10
_OVERRUN = 64  # bytes that a vector may read past a table
_LONG_PIXEL_BYTES = 256  # enough to be worth a loop of its own


def counted_cells(window: Window, divisor: str | None) -> tuple[int, range]:
    """An axis's share of the divisor: a constant, or 1 and the cells to count for each window."""
    if divisor is None:
        return 1, range(0)
    if divisor == "kernel":
        return window.kernel, range(0)
    low, high = (-window.before, window.size + window.after) if divisor == "padded" else (0, window.size)
    first, last = window.cells_within(0, low, high), window.cells_within(window.outputs - 1, low, high)
    if window.outputs == 1 or (first == last == window.kernel and not window.bins):
        return first, range(0)
    return 1, range(low, high)


class Division(NamedTuple):
    divisor: int  # the constant factor; 0 for no division
    counted: list[range]  # for each axis, the cells that the kernel must count
    fused: bool = False  # whether the last pass also finishes
    divides_by_taps: bool = False  # and counts its own share
    varies: bool = False  # whether a table has a further factor for each element
    table_axis: int = AXES
    table_step: int = 0
    table: bytes = b""  # the varying factors of the axes from `table_axis` on


def divide(axes: Sequence[Axis], tile: Sequence[int], finish: Finish, mode: str | None, last: Pass | None) -> Division:
    """`last` is the last pass, if it has a loop that finishes too."""
    counted = [axis.counted for axis in axes]
    division = Division(math.prod(axis.factor for axis in axes) if mode else 0, counted)
    if last is None:
        return _tabulated(division, axes, tile, finish)
    if last.method is Method.CASCADE:  # which can use a table along its rows, but cannot count
        along_rows = _tabulated(division, axes, tile, finish, WIDTH)
        if along_rows.varies or not counted[WIDTH]:
            return along_rows._replace(fused=True)
        return _tabulated(division, axes, tile, finish)
    folded = slice(last.first_axis, last.stop_axis - last.sweeps)
    by_taps = any(counted[folded])
    if by_taps and (mode != "cells" or math.prod(axis.window.taps for axis in axes[folded]) > MAX_TAPS):
        return _tabulated(division, axes, tile, finish)
    divisor = division.divisor // math.prod(axis.factor for axis in axes[folded] if by_taps)
    swept = last.sweeps and bool(counted[WIDTH])
    counted[last.first_axis :] = [range(0)] * (AXES - last.first_axis)
    return Division(divisor, counted, fused=True, divides_by_taps=by_taps, varies=swept)


def _tabulated(
    division: Division, axes: Sequence[Axis], tile: Sequence[int], finish: Finish, outermost: int = 0
) -> Division:
    """Where edges come often, a table of divisors is quicker than a loop for each edge."""
    varying = [number for number, axis in enumerate(axes) if axis.counted and number >= outermost]
    dtype = dtype_of(Type.I16 if finish.ending is Ending.SMALL_MEAN else finish.work)
    shape = [axis.window.outputs for axis in axes]
    if finish.ending is Ending.WIDE_MEAN or shape[CHANNEL] * dtype.itemsize >= _LONG_PIXEL_BYTES:
        return division
    for first in varying:
        if (
            list(tile[first + 1 :]) == shape[first + 1 :]
            and math.prod(shape[first:]) * dtype.itemsize <= _MOST_TABLE_BYTES
        ):
            table = functools.reduce(np.multiply.outer, map(_counts, axes[first:])).astype(dtype)
            return division._replace(
                varies=True, table_axis=first, table_step=table.strides[0], table=table.tobytes() + bytes(_OVERRUN)
            )
    return division


def _counts(axis: Axis) -> "np.typing.NDArray[np.float64]":
    window, counted = axis.window, axis.counted
    if not counted:
        return np.ones(window.outputs)
    outputs = np.arange(window.outputs)
    if window.bins:
        bins = window.first_bin + outputs
        counts = -(-(bins + 1) * window.kernel // window.bins) - bins * window.kernel // window.bins
    else:
        starts = outputs * window.stride - window.before
        skipped = np.maximum(-((starts - counted.start) // window.dilation), 0)
        counts = np.minimum(-((starts - counted.stop) // window.dilation), window.kernel) - skipped
    return np.asarray(counts, np.float64)
