"""Layouts, which say what the axes mean, and strides, which say where they lie in memory."""

from collections.abc import Sequence
from typing import NamedTuple

from planewise._planning.arguments import complaint
from planewise._planning.spec import Spec

_LAYOUTS = [
    batch + axes
    for spatial in ("W", "HW", "DHW")
    for batch in ("", "N")
    for axes in (spatial, "C" + spatial, spatial + "C")
]
_DEFAULTS = {1: "W", 2: "HW", 4: "NCHW", 5: "NCDHW"}


class Layout(NamedTuple):
    name: str
    batch: tuple[int, ...]  # no axis or one
    channel: tuple[int, ...]
    spatial: tuple[int, ...]


def parse_layout(layout: object, shape: tuple[int, ...]) -> Layout:
    rank = len(shape)
    choices = ", ".join(repr(name) for name in _LAYOUTS if len(name) == rank)
    if not choices:
        raise ValueError(f"x must have 1 to 5 axes, not shape {shape}")
    if layout is None:
        if rank not in _DEFAULTS:
            raise ValueError(f"x of shape {shape} is ambiguous: give a layout, one of {choices}")
        layout = _DEFAULTS[rank]
    if not isinstance(layout, str) or layout.upper() not in _LAYOUTS or len(layout) != rank:
        error = ValueError if isinstance(layout, str) else TypeError
        raise error(complaint("layout", layout, f"one of {choices} for x of shape {shape}"))
    name = layout.upper()
    batch, channel, spatial = (
        tuple(axis for axis, letter in enumerate(name) if letter in letters) for letters in ("N", "C", "DHW")
    )
    return Layout(name, batch, channel, spatial)


class Memory(NamedTuple):
    """How an array lies in memory."""

    strides: tuple[int, ...]
    swapped: bool = False


def dense_strides(shape: Sequence[int], item_size: int, order: Sequence[int] | None = None) -> tuple[int, ...]:
    """The strides of an array with no gaps, whose axes lie in `order`, outermost first."""
    strides = [0] * len(shape)
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = item_size
        item_size *= shape[axis] or 1
    return tuple(strides)


def is_dense(spec: Spec, strides: Sequence[int], order: Sequence[int]) -> bool:
    dense = dense_strides(spec.shape, spec.dtype.itemsize, order)
    return all(size == 1 or a == b for size, a, b in zip(spec.shape, strides, dense, strict=True))


def memory_order(shape: Sequence[int], strides: Sequence[int]) -> list[int]:
    """The axes from outermost in memory to innermost. Those with no say keep their places."""
    order = list(range(len(shape)))
    placed = [axis for axis in order if shape[axis] > 1 and strides[axis]]
    for place, axis in zip(placed, sorted(placed, key=lambda axis: -abs(strides[axis])), strict=True):
        order[place] = axis
    return order


def kernel_order(layout: Layout, shape: Sequence[int], strides: Sequence[int], *, keep_spatial: bool) -> list[int]:
    """The order nearest to memory's that has the batch first, and channels before or after the rest."""
    order = memory_order(shape, strides)
    spatial = list(layout.spatial) if keep_spatial else [axis for axis in order if axis in layout.spatial]
    inner = [axis for axis in order if shape[axis] > 1 and axis not in layout.batch]
    if len(inner) > 1 and layout.channel and layout.channel[0] in inner:
        interleaved = inner[-1] in layout.channel
    else:
        interleaved = layout.name.endswith("C")
    return [*layout.batch, *spatial, *layout.channel] if interleaved else [*layout.batch, *layout.channel, *spatial]
