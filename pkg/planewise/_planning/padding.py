"""The arguments of `pad` and `zero_upsample`, checked and made into stretches."""

import cmath
import numbers
from typing import Any

import numpy as np

from planewise._kernels.codes import StretchKind
from planewise._planning.arguments import LARGEST_SIZE, choice, complaint, integer, padding_per_axis, sizes_per_axis
from planewise._planning.layout import parse_layout
from planewise._planning.quant import Quant, check_quant, encode
from planewise._planning.spec import DType, Spec, check_movable, integer_range
from planewise._planning.stretches import Stretch, Stretching, whole_axis
from planewise._planning.window import ceil_divide

COPY, FILL = StretchKind.COPY, StretchKind.FILL


def _pairs(name: str, value: object, rank: int) -> list[list[Any]]:
    """One (before, after) for each axis, from any of NumPy's forms."""
    try:
        given = np.array(value, dtype=object)
        pairs: list[list[Any]] = np.broadcast_to(given, (rank, 2) if rank else (1, 2)).tolist()
    except ValueError:
        raise ValueError(
            complaint(name, value, f"a number, a (before, after) pair, or a pair for each of {rank} axes")
        ) from None
    return pairs[:rank]


def _widths(pad_width: object, rank: int) -> list[tuple[int, int]]:
    if isinstance(pad_width, dict):
        pairs: list[list[Any]] = [[0, 0]] * rank
        for axis, pair in pad_width.items():
            if integer("an axis of pad_width", axis, -rank) >= rank:
                raise ValueError(complaint("an axis of pad_width", axis, f"below {rank}"))
            pairs[axis] = _pairs("pad_width", pair, 1)[0]
    else:
        pairs = _pairs("pad_width", pad_width, rank)
    return [(integer("pad_width", a, -LARGEST_SIZE), integer("pad_width", b, -LARGEST_SIZE)) for a, b in pairs]


def element(value: Any, dtype: DType, quant: Quant | None) -> bytes:
    """The bytes of a constant, which must keep its value in the dtype, rounding of floats aside."""
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, numbers.Number):
        raise TypeError(complaint("constant_values", value, "numbers"))
    number: Any = value
    refusal = ValueError(complaint("constant_values", value, "real numbers" if quant else f"values that fit {dtype}"))
    try:
        approximate = complex(number)
    except OverflowError:
        raise refusal from None
    if dtype.kind != "c":
        if approximate.imag != 0:
            raise refusal
        number = number.real
    if quant:
        if cmath.isnan(approximate):
            raise refusal
        return bytes(encode(approximate.real / quant.scale, quant.zero_point, dtype).tobytes())
    if dtype.kind in "biu":
        low, high = integer_range(dtype)
        if not cmath.isfinite(approximate) or not low <= number <= high or number != int(number):
            raise refusal
        return np.array(int(number), dtype).tobytes()
    with np.errstate(over="ignore", invalid="ignore"):
        stored = np.array(approximate if dtype.kind == "c" else approximate.real).astype(dtype)
    if cmath.isfinite(approximate) and not cmath.isfinite(stored.item()):
        raise refusal
    return stored.tobytes()


def _periodic(mode: str, before: int, size: int, first: int, length: int) -> list[Stretch]:
    """The data, and its mirror image if any, repeated from before the axis to beyond it."""
    mirrored = {"wrap": 0, "symmetric": size, "reflect": size - 2}[mode]
    period = size + mirrored
    start = before - ceil_divide(before, period) * period
    repeats = ceil_divide(length - start, period)
    return [
        Stretch(COPY, start, size, first, 1, repeats, period),
        Stretch(COPY, start + size, mirrored, first + size - 1 - (mode == "reflect"), -1, repeats, period),
    ]


def _padded_axis(
    axis: int, size: int, before: int, after: int, mode: str, constants: tuple[int, int]
) -> tuple[int, tuple[Stretch, ...]]:
    length = size + before + after
    if length < 0:
        raise ValueError(f"pad_width {(before, after)} crops more than axis {axis} has: its length is {size}")
    first = max(-before, 0)
    kept = max(size - first - max(-after, 0), 0)
    before = min(max(before, 0), length)
    after = length - before - kept
    data = Stretch(COPY, before, kept, first, 1)
    if mode == "constant" or length == kept:
        stretches = [
            data,
            Stretch(FILL, 0, before, constant=constants[0]),
            Stretch(FILL, before + kept, after, constant=constants[1]),
        ]
    elif kept == 0:
        raise ValueError(
            f"mode={mode!r} needs data to extend, but axis {axis} has none left: only 'constant' can pad it"
        )
    elif mode == "edge" or kept == 1:
        stretches = [data, Stretch(COPY, 0, before, first), Stretch(COPY, before + kept, after, first + kept - 1)]
    else:
        stretches = _periodic(mode, before, kept, first, length)
    return length, tuple(stretch for stretch in stretches if stretch.width > 0)


def plan_pad(x: Spec, pad_width: object, mode: object, constant_values: object, quant: object) -> Stretching:
    check_movable(x.dtype)
    rank = len(x.shape)
    mode = choice("mode", mode, ("constant", "edge", "reflect", "symmetric", "wrap"))
    checked = check_quant("quant", quant, x.dtype)
    widths = _widths(pad_width, rank)
    values = [value for pair in _pairs("constant_values", constant_values, max(rank, 1)) for value in pair]
    constants = [element(value, x.dtype, checked) for value in values]
    if mode != "constant" and any(value != 0 for value in values):
        raise ValueError(f"constant_values={constant_values!r} is for mode='constant', not {mode!r}")
    # Corners take the later axis's constant, as in NumPy, so the constants are numbered in order.
    varied = len(set(constants)) > 1
    axes = [
        _padded_axis(axis, size, *widths[axis], mode, (2 * axis * varied, (2 * axis + 1) * varied))
        for axis, size in enumerate(x.shape)
    ]
    result = Spec([length for length, _ in axes], x.dtype)
    return Stretching(
        "pad", x, result, tuple(stretches for _, stretches in axes), tuple(constants if varied else constants[:1])
    )


def plan_upsample(x: Spec, stride: object, padding: object, layout: object, quant: object) -> Stretching:
    check_movable(x.dtype)
    spatial = parse_layout(layout, x.shape).spatial
    zero = element(0, x.dtype, check_quant("quant", quant, x.dtype))
    shape, stretches = list(x.shape), [whole_axis(size) for size in x.shape]
    strides, paddings = sizes_per_axis("stride", stride, len(spatial)), padding_per_axis(padding, len(spatial))
    for axis, step, (before, after) in zip(spatial, strides, paddings, strict=True):
        size = x.shape[axis]
        if size == 0:
            raise ValueError(f"x of shape {x.shape} has nothing to upsample along axis {axis}")
        span = (size - 1) * step + 1
        shape[axis], stretches[axis] = _padded_axis(axis, span, before, after, "constant", (0, 0))
        if span > size:
            data = Stretch(COPY, before, 1, repeats=size, period=step, source_period=1)
            gaps = Stretch(FILL, before + 1, step - 1, repeats=size - 1, period=step)
            stretches[axis] = (data, gaps, *stretches[axis][1:])
    return Stretching("zero_upsample", x, Spec(shape, x.dtype), tuple(stretches), (zero,))
