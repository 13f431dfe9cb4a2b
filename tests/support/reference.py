"""Every operator the slow, obvious way. It shares no code with planewise, and does not import it."""

import math
from dataclasses import dataclass

import numpy as np


class NoSuchWindowError(Exception):
    """The geometry has no output, or a window with no real cell."""


def is_float(dtype):
    return dtype.kind not in "biu"


def limits(dtype):
    return (0, 1) if dtype.kind == "b" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def each_axis(value, rank):
    return list(value) if isinstance(value, tuple | list) else [value] * rank


def sliding(n, k, s, padding, d, ceil_mode):
    """For each window along an axis: its real cells, and how many lie within the padding."""
    span = d * (k - 1) + 1
    if padding in ("same", "same_lower"):
        count = math.ceil(n / s)
        total = max((count - 1) * s + span - n, 0)
        before = total // 2 if padding == "same" else (total + 1) // 2
        after = total - before
    else:
        before, after = (0, 0) if padding == "valid" else each_axis(padding, 2)
        count = (math.ceil if ceil_mode else math.floor)((n + before + after - span) / s) + 1
        if ceil_mode and (count - 1) * s - before >= n:
            count -= 1
    windows = [range(i * s - before, i * s - before + span, d) for i in range(count)]
    real = [[cell for cell in window if 0 <= cell < n] for window in windows]
    if not real or not all(real):
        raise NoSuchWindowError
    return real, [sum(cell < n + after for cell in window) for window in windows], k


def adaptive(n, m):
    real = [list(range(i * n // m, -(-(i + 1) * n // m))) for i in range(m)]
    return real, [len(cells) for cells in real], None


def axis_windows(sizes, kernel_size=None, stride=None, padding=0, dilation=1, ceil_mode=False, output_size=None, **_):
    rank = len(sizes)
    if output_size is not None:
        return [adaptive(n, m) for n, m in zip(sizes, each_axis(output_size, rank), strict=True)]
    kernels = sizes if kernel_size == "global" else each_axis(kernel_size, rank)
    strides = kernels if stride is None else each_axis(stride, rank)
    settings = zip(sizes, kernels, strides, each_axis(padding, rank), each_axis(dilation, rank), strict=True)
    return [sliding(*setting, ceil_mode) for setting in settings]


def spatial_axes(layout):
    return [axis for axis, letter in enumerate(layout) if letter in "DHW"]


def gather(x, layout, windows):
    """The cells of every window along a new last axis, in row-major order, and which are real."""
    real = np.ones((1,) * x.ndim, bool)
    for axis, (cells, _, _) in zip(spatial_axes(layout), windows, strict=True):
        width = max(map(len, cells))
        table = np.array([window + [-1] * (width - len(window)) for window in cells])
        x = np.moveaxis(np.take(x, table, axis), axis + 1, -1)
        shape = [1] * x.ndim
        shape[axis], shape[-1] = table.shape
        real = real[..., None] & (table >= 0).reshape(shape)
    flat = (*x.shape[: len(layout)], -1)
    return x.reshape(flat), np.broadcast_to(real, x.shape).reshape(flat)


def numbering(shape, layout, index_space):
    """The index of every element."""
    outside = {"item": "N", "plane": "NC", "tensor": ""}[index_space]
    inside = [1 if letter in outside else size for size, letter in zip(shape, layout, strict=True)]
    return np.broadcast_to(np.arange(math.prod(inside)).reshape(inside), shape)


@dataclass
class Expected:
    """Results from `low` to `high` are right. They are equal where the answer is exact."""

    low: np.ndarray
    high: np.ndarray
    dtype: np.dtype
    indices: np.ndarray | None = None


def rounded(real, rounding, dtype, zero_point=0):
    real = np.nan_to_num(np.asarray(real, np.longdouble), nan=0.0, posinf=1e30, neginf=-1e30)
    if rounding == "litert":
        real, zero_point = real + zero_point, 0
    whole = np.rint(real) if rounding == "half_even" else np.sign(real) * np.floor(np.abs(real) + 0.5)
    low, high = limits(dtype)
    exact = [min(max(int(value) + zero_point, low), high) for value in whole.ravel()]
    return np.array(exact, dtype).reshape(whole.shape)


def requantized(steps, dtype, quant, out_quant=None, rounding="half_away", **_):
    """Values given in steps of the input's scale, as codes of the result."""
    out_quant = out_quant or quant
    slack = 0 if out_quant[0] == quant[0] else 2**-10
    real = steps * (quant[0] / out_quant[0])
    return Expected(*(rounded(real + side, rounding, dtype, out_quant[1]) for side in (-slack, slack)), dtype)


def extreme(x, layout, largest, options):
    windows = axis_windows([x.shape[axis] for axis in spatial_axes(layout)], **options)
    values = x.astype(np.float64) if is_float(x.dtype) else x
    cells, real = gather(values, layout, windows)
    places, _ = gather(numbering(x.shape, layout, options.get("index_space", "item")), layout, windows)
    best, where = cells[..., 0], places[..., 0]
    for tap in range(1, cells.shape[-1]):
        cell = cells[..., tap]
        better = cell > best if largest else cell < best
        if options.get("nan_policy") == "omit":
            better |= (best != best) & (cell == cell)
        else:
            better |= (best == best) & (cell != cell)
        better &= real[..., tap]
        best, where = np.where(better, cell, best), np.where(better, places[..., tap], where)
    expected = Expected(best, best, x.dtype)
    if options.get("quant"):
        expected = requantized(best.astype(float) - options["quant"][1], x.dtype, **options)
    if options.get("return_indices"):
        expected.indices = where.astype(np.uint32 if options.get("index_space", "item") == "item" else np.int64)
    return expected


def result_dtype(function, x, options):
    if options.get("dtype") is not None:
        return np.dtype(options["dtype"])
    if is_float(x.dtype) or options.get("quant"):
        return x.dtype
    return np.sum(x[..., :0]).dtype if function == "sum_pool" else np.result_type(x.dtype, np.float32)


def divisors(real, layout, windows, mode):
    if mode == "cells":
        return real.sum(-1)
    product = np.ones((1,) * len(layout), np.int64)
    for axis, (_, padded, kernel) in zip(spatial_axes(layout), windows, strict=True):
        counts = padded if mode == "padded" else [kernel] * len(padded)
        product = product * np.reshape(counts, [-1 if other == axis else 1 for other in range(len(layout))])
    return product


def summed(function, x, layout, options):
    windows = axis_windows([x.shape[axis] for axis in spatial_axes(layout)], **options)
    dtype, quant = result_dtype(function, x, options), options.get("quant")
    power = {"l2_pool": 2, "lp_pool": options.get("p", 2)}.get(function)
    cells, real = gather(x, layout, windows)
    if function == "sum_pool" and not is_float(x.dtype) and not is_float(dtype):
        total = np.sum(cells, -1, where=real).astype(object)  # wraps at 64 bits
        total = np.clip(total, *limits(dtype)).astype(dtype)
        return Expected(total, total, dtype)

    wide = np.longdouble if x.dtype.itemsize > 2 and x.dtype != np.float32 else np.float64
    cells = cells.astype(np.float32 if is_float(x.dtype) and x.dtype.itemsize == 2 else cells.dtype).astype(wide)
    cells = cells - (quant[1] if quant else 0)
    missing = real & np.isnan(cells) & (options.get("nan_policy") == "omit")
    terms = np.where(real & ~missing, np.abs(cells) ** power if power else cells, 0)
    total, size = terms.sum(-1).astype(np.longdouble), np.abs(terms).sum(-1)
    divisor = 1
    if function not in ("sum_pool", "lp_pool"):
        divisor = divisors(real, layout, windows, options.get("divisor", "cells")) - missing.sum(-1)
    if function != "sum_pool":
        total[(real == missing).all(-1)] = np.nan

    # The promised bound: 16 units in the last place of the accumulator, then one rounding.
    exact = not is_float(x.dtype) and x.dtype.itemsize <= (1 if power else 4) and (not power or not is_float(dtype))
    double = dtype == np.float64 or x.dtype.itemsize > (4 if is_float(x.dtype) else 2)
    unit = np.spacing(np.where(np.isfinite(size), size, 0).astype(np.float64 if double else np.float32))
    slack = 0 if exact else 16 * np.where(size > 0, unit, 0).astype(np.longdouble)
    ends = [(total + side) / divisor for side in (-slack, slack)]
    if power:
        ends = [
            np.sqrt(np.maximum(end, 0)) if power == 2 else np.maximum(end, 0) ** (1 / np.longdouble(power))
            for end in ends
        ]
    if quant:
        return requantized(ends[0], dtype, **options)
    if not is_float(dtype):
        return Expected(*(rounded(end, options.get("rounding", "half_away"), dtype) for end in ends), dtype)
    return Expected(*(nearest(end, dtype) for end in ends), dtype)


def nearest(real, dtype):
    """Round once to a float type, ties to even, and give that as a float64."""
    digits, tiniest = {"float16": (11, -24), "bfloat16": (8, -133), "float32": (24, -149), "float64": (53, -1074)}[
        dtype.name
    ]
    unit = np.ldexp(np.longdouble(1), np.maximum(np.frexp(real)[1] - digits, tiniest))
    return (np.rint(real / unit) * unit).astype(np.float64).astype(dtype).astype(np.float64)


def pool(function, x, layout, **options):
    with np.errstate(all="ignore"):
        if "max" in function or "min" in function:
            return extreme(x, layout, "max" in function, options)
        return summed(function, x, layout, options)


def unpool(x, indices, shape, layout, index_space="item", zero=0):
    result = np.full(shape, zero, x.dtype)
    outside = {"item": "N", "plane": "NC", "tensor": ""}[index_space]
    inside = [1 if letter in outside else size for size, letter in zip(shape, layout, strict=True)]
    for own in np.ndindex(x.shape):
        pointed = np.unravel_index(int(indices[own]), inside)
        result[tuple(a if letter in outside else b for a, b, letter in zip(own, pointed, layout, strict=True))] = x[own]
    return result


def upsample(x, stride, padding, layout, zero=0):
    axes = spatial_axes(layout)
    shape, places = list(x.shape), [slice(None)] * x.ndim
    for axis, step, pair in zip(axes, each_axis(stride, len(axes)), each_axis(padding, len(axes)), strict=True):
        before, after = each_axis(pair, 2)
        shape[axis] = (x.shape[axis] - 1) * step + 1 + before + after
        places[axis] = slice(before, shape[axis] - after, step)
    result = np.full(shape, zero, x.dtype)
    result[tuple(places)] = x
    return result


def pad(x, pad_width, mode="constant", constant_values=0):
    """Cell by cell along each axis in turn, after cropping."""
    constants = np.broadcast_to(np.array(constant_values, object), (x.ndim, 2))
    for axis, (before, after) in enumerate(pad_width):
        n = x.shape[axis]
        kept = list(range(n))[max(-before, 0) : max(n + min(after, 0), 0)]
        cycle = {"wrap": kept, "symmetric": kept + kept[::-1], "reflect": kept + kept[-2:0:-1]}.get(mode)
        sources = []
        for place in range(-max(before, 0), n + before + after - max(before, 0)):
            if 0 <= place < len(kept):
                sources.append(kept[place])
            elif mode == "constant":
                sources.append(n + (place >= 0))
            else:
                sources.append(cycle[place % len(cycle)] if cycle else kept[0 if place < 0 else -1])
        slab = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        extended = np.concatenate([x, *(np.full(slab, value, x.dtype) for value in constants[axis])], axis)
        x = np.take(extended, np.array(sources, int), axis)
    return x
