"""The pooling functions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from planewise._kernels.call import call
from planewise._planning.pooling.functions import plan_extremum, plan_mean, plan_norm, plan_sum

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

    from planewise._planning.quant import Quant
    from planewise._types import Array, Divisor, IndexSpace, KernelSize, NanPolicy, OutputSize, Padding, Rounding, Sizes


def max_pool(
    x: ArrayLike,
    kernel_size: KernelSize,
    stride: Sizes | None = None,
    padding: Padding = 0,
    *,
    layout: str | None = None,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    nan_policy: NanPolicy = "propagate",
    return_indices: bool = False,
    index_space: IndexSpace = "item",
    quant: Quant | None = None,
    out_quant: Quant | None = None,
    rounding: Rounding = "half_away",
    out: Array | tuple[Array, Array] | None = None,
) -> Any:
    """Take the largest real cell of each window. Padding never wins.

    Parameters
    ----------
    x : array_like
        Bool, integers or floats, with 1 to 3 spatial axes. A dask array gives a lazy result.
    kernel_size : int, one int per spatial axis, or "global"
    stride : int or one int per spatial axis, optional
        By default, `kernel_size`.
    padding : int, one int or (before, after) pair per spatial axis, "valid", "same" or "same_lower"
        "same" gives ``ceil(n / stride)`` outputs and puts an odd cell last; "same_lower" puts it first.
    layout : str, optional
        The axes of `x`, such as "NCHW", "NHWC" or "HWC". By default "W", "HW", "NCHW" or "NCDHW",
        by rank; rank 3 has no default.
    dilation : int or one int per spatial axis
        The distance between the cells of a window.
    ceil_mode : bool
        Keep a last window that overhangs the padding, if it starts before the end of the data.
    nan_policy : {"propagate", "omit"}
        "omit" treats NaN as a missing cell.
    return_indices : bool
        Also return where each result came from: the first such cell, in row-major order.
    index_space : {"item", "plane", "tensor"}
        Count indices within a batch item (uint32), a channel's plane, or the whole array (int64).
    quant, out_quant : Quant, optional
        What the uint8 or int8 codes of `x` and of the result stand for. By default they are equal.
    rounding : {"half_away", "half_even", "litert"}
        Where ties go when a result is rounded to an integer.
    out : ndarray, or a pair with indices, optional
        Where to write. It must have the result's shape and dtype, and not overlap `x`.

    Returns
    -------
    ndarray, or a pair of values and indices

    Examples
    --------
    >>> pw.max_pool([[1, 5, 2, 0], [3, 4, 8, 6]], 2, return_indices=True)
    (array([[5, 8]]), array([[1, 6]], dtype=uint32))
    """
    arguments = (
        "max_pool",
        layout,
        return_indices,
        index_space,
        nan_policy,
        quant,
        out_quant,
        rounding,
        kernel_size,
        stride,
        padding,
        dilation,
        ceil_mode,
    )
    return call(plan_extremum, x, None, out, arguments)


def min_pool(
    x: ArrayLike,
    kernel_size: KernelSize,
    stride: Sizes | None = None,
    padding: Padding = 0,
    *,
    layout: str | None = None,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    nan_policy: NanPolicy = "propagate",
    return_indices: bool = False,
    index_space: IndexSpace = "item",
    quant: Quant | None = None,
    out_quant: Quant | None = None,
    rounding: Rounding = "half_away",
    out: Array | tuple[Array, Array] | None = None,
) -> Any:
    """Take the smallest real cell of each window. The arguments are those of `max_pool`.

    Examples
    --------
    >>> pw.min_pool([4, 2, 7, 9], 3, 1, "same")
    array([2, 2, 2, 7])
    """
    arguments = (
        "min_pool",
        layout,
        return_indices,
        index_space,
        nan_policy,
        quant,
        out_quant,
        rounding,
        kernel_size,
        stride,
        padding,
        dilation,
        ceil_mode,
    )
    return call(plan_extremum, x, None, out, arguments)


def avg_pool(
    x: ArrayLike,
    kernel_size: KernelSize,
    stride: Sizes | None = None,
    padding: Padding = 0,
    *,
    layout: str | None = None,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    nan_policy: NanPolicy = "propagate",
    divisor: Divisor = "cells",
    dtype: DTypeLike | None = None,
    quant: Quant | None = None,
    out_quant: Quant | None = None,
    rounding: Rounding = "half_away",
    out: Array | None = None,
) -> Any:
    """Take the mean of each window. Other arguments are those of `max_pool`.

    Parameters
    ----------
    divisor : {"cells", "padded", "kernel"}
        Divide by the real cells, by those and the declared padding, or by the whole kernel.
    dtype : dtype-like, optional
        The result's. By default floats and quantized codes keep theirs, integers of up to 16 bits
        give float32, and wider ones float64. An integer result is rounded once and saturated.

    Examples
    --------
    >>> pw.avg_pool([1.0, 2.0, 3.0, 4.0, 5.0], 2, ceil_mode=True)
    array([1.5, 3.5, 5. ])
    >>> pw.avg_pool(np.uint8([10, 11, 250, 255]), 2, dtype="uint8")
    array([ 11, 253], dtype=uint8)
    """
    arguments = (
        "avg_pool",
        layout,
        divisor,
        dtype,
        nan_policy,
        quant,
        out_quant,
        rounding,
        kernel_size,
        stride,
        padding,
        dilation,
        ceil_mode,
    )
    return call(plan_mean, x, None, out, arguments)


def l2_pool(
    x: ArrayLike,
    kernel_size: KernelSize,
    stride: Sizes | None = None,
    padding: Padding = 0,
    *,
    layout: str | None = None,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    nan_policy: NanPolicy = "propagate",
    divisor: Divisor = "cells",
    dtype: DTypeLike | None = None,
    quant: Quant | None = None,
    out_quant: Quant | None = None,
    rounding: Rounding = "half_away",
    out: Array | None = None,
) -> Any:
    """Take the root of the mean square of each window. The arguments are those of `avg_pool`.

    This is the L2 pooling of Arm Compute Library and LiteRT. For the root of the sum, see `lp_pool`.

    Examples
    --------
    >>> pw.l2_pool([1.0, -7.0], 2)
    array([5.])
    """
    arguments = (
        "l2_pool",
        layout,
        divisor,
        dtype,
        nan_policy,
        quant,
        out_quant,
        rounding,
        kernel_size,
        stride,
        padding,
        dilation,
        ceil_mode,
    )
    return call(plan_mean, x, None, out, arguments)


def sum_pool(
    x: ArrayLike,
    kernel_size: KernelSize,
    stride: Sizes | None = None,
    padding: Padding = 0,
    *,
    layout: str | None = None,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    nan_policy: NanPolicy = "propagate",
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Any:
    """Take the sum of each window. Other arguments are those of `max_pool`.

    Parameters
    ----------
    dtype : dtype-like, optional
        The result's; by default that of `numpy.sum`. An integer result is rounded half away from
        zero and saturated.

    Examples
    --------
    >>> pw.sum_pool(np.uint8([200, 100, 1, 2]), 2)
    array([300,   3], dtype=uint64)
    """
    arguments = (layout, dtype, nan_policy, kernel_size, stride, padding, dilation, ceil_mode)
    return call(plan_sum, x, None, out, arguments)


def lp_pool(
    x: ArrayLike,
    kernel_size: KernelSize,
    stride: Sizes | None = None,
    padding: Padding = 0,
    *,
    p: float = 2,
    layout: str | None = None,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    nan_policy: NanPolicy = "propagate",
    out: Array | None = None,
) -> Any:
    """Take ``sum(abs(x) ** p) ** (1 / p)`` of each window. Other arguments are those of `max_pool`.

    Parameters
    ----------
    p : float
        Finite and above 0. 1 and 2 are the fastest.

    Examples
    --------
    >>> pw.lp_pool([-3.0, 4.0], 2)
    array([5.])
    """
    arguments = (layout, p, nan_policy, kernel_size, stride, padding, dilation, ceil_mode)
    return call(plan_norm, x, None, out, arguments)


def adaptive_max_pool(
    x: ArrayLike,
    output_size: OutputSize,
    *,
    layout: str | None = None,
    nan_policy: NanPolicy = "propagate",
    return_indices: bool = False,
    index_space: IndexSpace = "item",
    quant: Quant | None = None,
    out_quant: Quant | None = None,
    rounding: Rounding = "half_away",
    out: Array | tuple[Array, Array] | None = None,
) -> Any:
    """Take the largest cell of each of a given number of bins. Other arguments are those of `max_pool`.

    Parameters
    ----------
    output_size : int, or one int or None per spatial axis
        Bin ``i`` of ``m`` covers ``floor(i * n / m)`` up to ``ceil((i + 1) * n / m)``. None keeps
        the length of an axis.

    Examples
    --------
    >>> pw.adaptive_max_pool([1, 2, 9, 4, 5], 2)
    array([9, 9])
    """
    arguments = (
        "adaptive_max_pool",
        layout,
        return_indices,
        index_space,
        nan_policy,
        quant,
        out_quant,
        rounding,
        output_size,
    )
    return call(plan_extremum, x, None, out, arguments)


def adaptive_avg_pool(
    x: ArrayLike,
    output_size: OutputSize,
    *,
    layout: str | None = None,
    nan_policy: NanPolicy = "propagate",
    dtype: DTypeLike | None = None,
    quant: Quant | None = None,
    out_quant: Quant | None = None,
    rounding: Rounding = "half_away",
    out: Array | None = None,
) -> Any:
    """Take the mean of each of a given number of bins. See `adaptive_max_pool` and `avg_pool`.

    Examples
    --------
    >>> pw.adaptive_avg_pool([1.0, 2.0, 9.0, 4.0, 5.0], 2)
    array([4., 6.])
    """
    arguments = ("adaptive_avg_pool", layout, "cells", dtype, nan_policy, quant, out_quant, rounding, output_size)
    return call(plan_mean, x, None, out, arguments)
