"""Padding and upsampling as one operation: each axis of the result is a list of stretches."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from planewise._kernels.call import Kernel
from planewise._kernels.codes import StretchKind
from planewise._kernels.machine import TABLE_BYTES
from planewise._kernels.pad import PadJob
from planewise._planning.frames import plan_frame
from planewise._planning.layout import Memory, is_dense, memory_order
from planewise._planning.operation import even_shares, lay_out
from planewise._planning.spec import Spec
from planewise._planning.window import ceil_divide

_TILE_BYTES = 128 << 10
_FRESH_BYTES = 32 << 20  # from here on, the C library never reuses freed memory


class Stretch(NamedTuple):
    """Cell ``start + i * period + j``, for i below `repeats` and j below `width`, is a constant or
    comes from ``source + i * source_period + j * direction``. It may overhang either end of the axis."""

    kind: StretchKind
    start: int
    width: int
    source: int = 0
    direction: int = 0
    repeats: int = 1
    period: int = 0
    source_period: int = 0
    constant: int = 0  # its number; where two meet, the higher wins


def whole_axis(size: int) -> tuple[Stretch, ...]:
    return (Stretch(StretchKind.COPY, 0, size, direction=1),)


def part_of_axis(stretches: tuple[Stretch, ...], start: int, stop: int) -> tuple[slice, tuple[Stretch, ...]]:
    """The input cells that some of a result needs, and the stretches that make it from those."""
    sources: list[int] = []
    for stretch in stretches:
        period = stretch.period or stretch.width
        first = max((start - stretch.start) // period, 0)
        last = min((stop - 1 - stretch.start) // period, stretch.repeats - 1)
        # The repeats between these reach no further than they do.
        for repeat in {first, first + 1, last - 1, last} if stretch.kind is StretchKind.COPY else ():
            begin = stretch.start + repeat * period
            cells = range(max(start - begin, 0), min(stop - begin, stretch.width))
            if first <= repeat <= last and cells:
                base = stretch.source + repeat * stretch.source_period
                sources += [base + cells[end] * stretch.direction for end in (0, -1)]
    low, high = min(sources, default=0), max(sources, default=0)
    if len(stretches) == stretches[0].repeats == stretches[0].direction == 1:
        return slice(low, high + 1), whole_axis(stop - start)
    return slice(low, high + 1), tuple(s._replace(start=s.start - start, source=s.source - low) for s in stretches)


class _Axis(NamedTuple):
    size: int
    source_step: int
    target_step: int
    stretches: tuple[Stretch, ...]

    @property
    def is_plain(self) -> bool:
        return self.stretches == whole_axis(self.size)


class Stretching(NamedTuple):
    name: str
    x: Spec
    result: Spec
    stretches: tuple[tuple[Stretch, ...], ...]  # for each axis
    constants: tuple[bytes, ...]

    @property
    def inputs(self) -> tuple[Spec, ...]:
        return (self.x,)

    @property
    def outputs(self) -> tuple[Spec, ...]:
        return (self.result,)

    def kernel(self, inputs: Sequence[Memory], outputs: Sequence[Memory]) -> Kernel:
        (memory,) = inputs
        order = memory_order(self.x.shape, memory.strides)
        (strides,), forms = lay_out(self.outputs, outputs, order)
        if 0 in self.result.shape:
            return Kernel(None, *forms)
        rank, size = len(strides), math.prod(self.result.shape) * self.x.dtype.itemsize
        job_on_zeros = None
        # The system gives a large result as zeros, so filling it with them would write it twice.
        if size >= _FRESH_BYTES and not any(b"".join(self.constants)) and is_dense(self.result, strides, range(rank)):
            job_on_zeros = self._job(memory, strides, filled=True)
        return Kernel(self._job(memory, strides, filled=False), forms[0], job_on_zeros=job_on_zeros)

    def _job(self, memory: Memory, strides: tuple[int, ...], *, filled: bool) -> PadJob:
        dtype, order = self.x.dtype, memory_order(self.result.shape, strides)
        axes = _merge([_Axis(self.result.shape[a], memory.strides[a], strides[a], self.stretches[a]) for a in order])
        frame = None
        if is_dense(self.result, strides, order):
            frame = _frame(axes, dtype.itemsize) if len(self.constants) == 1 and not memory.swapped else None
            axes = axes if frame else _fuse_gaps(axes, dtype.itemsize)
        row = _row_axis(axes, dtype.itemsize) if frame else len(axes)

        # Where most of the result is one constant, a single long fill beats many short ones.
        sparseness = 9 if frame and axes[row].size * axes[row].target_step >= 256 else 3
        fills_first = len(self.constants) == 1 and sparseness * math.prod(self.x.shape) <= math.prod(self.result.shape)
        fills_first &= any(stretch.kind is not StretchKind.COPY for axis in axes for stretch in axis.stretches)
        if fills_first or filled:
            axes = [
                axis._replace(stretches=tuple(s for s in axis.stretches if s.kind is not StretchKind.FILL))
                for axis in axes
            ]
        inner, cut = dtype.itemsize, len(axes) - 1
        while cut and (cut >= row or inner * axes[cut].size <= _TILE_BYTES):
            inner *= axes[cut].size
            cut -= 1
        tile = ceil_divide(axes[cut].size, even_shares(inner * axes[cut].size / _TILE_BYTES))
        firsts = [sum(len(axis.stretches) for axis in axes[:number]) for number in range(len(axes))]
        return PadJob(
            name=f"{8 * dtype.itemsize}-bit copy and fill{' of framed rows' if frame else ''}",
            axes=[
                {**axis._asdict(), "first_stretch": first, "stretches": len(axis.stretches)}
                for axis, first in zip(axes, firsts, strict=True)
            ],
            stretches=[stretch._asdict() for axis in axes for stretch in axis.stretches],
            constants=b"".join(constant * (64 // dtype.itemsize) for constant in self.constants),
            item_size=dtype.itemsize,
            swap=dtype.itemsize // (1 + (dtype.kind == "c")) if memory.swapped else 1,
            cut_axis=cut,
            tile=tile,
            tasks=math.prod(axis.size for axis in axes[:cut]) * ceil_divide(axes[cut].size, tile),
            fills_first=fills_first and not filled,
            frame=frame,
            framed_axis=row,
            nanoseconds=math.prod(self.result.shape) * dtype.itemsize / 75,
        )


def _merge(axes: Sequence[_Axis]) -> list[_Axis]:
    """Join neighbours that are only copied, where memory allows."""
    merged: list[_Axis] = []
    for axis in axes:
        if axis.size == 1 and axis.is_plain:
            continue
        steps = (axis.size * axis.source_step, axis.size * axis.target_step)
        if merged and merged[-1].is_plain and axis.is_plain and merged[-1][1:3] == steps:
            size = merged.pop().size * axis.size
            merged.append(axis._replace(size=size, stretches=whole_axis(size)))
        else:
            merged.append(axis)
    return merged or [_Axis(1, 0, 0, whole_axis(1))]


def _row_axis(axes: Sequence[_Axis], item_size: int) -> int:
    """The last axis, unless that only holds interleaved channels."""
    return len(axes) - 1 - (len(axes) > 1 and axes[-1].is_plain and axes[-1].source_step == item_size)


def _frame(axes: Sequence[_Axis], item_size: int) -> dict[str, Any] | None:
    """The frame of the rows, if they are several, short and contiguous."""
    number = _row_axis(axes, item_size)
    row, cell = axes[number], axes[number].target_step
    stride = max((stretch.period for stretch in row.stretches if stretch.source_period), default=0)
    # Longer rows gain nothing over a copy and its borders, the sooner if lookups are narrower than that copy.
    if not number or row.source_step != cell or row.size * cell > (4 << 10 if stride or TABLE_BYTES == 64 else 128):
        return None
    cells = np.full(row.size, -1)
    for stretch in (stretch for stretch in row.stretches if stretch.kind is StretchKind.COPY):
        repeat, within = np.divmod(np.arange(row.size) - stretch.start, stretch.period or stretch.width)
        inside = (repeat >= 0) & (repeat < stretch.repeats) & (within < stretch.width)
        cells[inside] = (stretch.source + repeat * stretch.source_period + within * stretch.direction)[inside]
    sources = np.where(cells[:, None] < 0, -1, cells[:, None] * cell + np.arange(cell)).ravel()
    return plan_frame(sources, cell, stride * cell) if stride else plan_frame(sources, item_size, item_size)


def _fuse_gaps(axes: list[_Axis], item_size: int) -> list[_Axis]:
    """Where small cells alternate with gaps along the last axis, write both in one go."""
    number = _row_axis(axes, item_size)
    axis = axes[number]
    data = next((s for s in axis.stretches if s.kind is StretchKind.COPY and s.source_period), None)
    if data is None or data.period * axis.target_step > TABLE_BYTES:
        return axes
    stop = data.start + data.repeats * data.period
    stretches = (
        data._replace(kind=StretchKind.SPREAD, width=data.period),
        Stretch(StretchKind.FILL, 0, data.start),
        Stretch(StretchKind.FILL, stop, axis.size - stop),
    )
    return [*axes[:number], axis._replace(stretches=tuple(s for s in stretches if s.width > 0)), *axes[number + 1 :]]
