"""The arguments of each pooling function, checked and made into an operation."""

from collections.abc import Callable, Sequence

import numpy as np

from planewise._kernels.codes import Operator
from planewise._planning.arguments import choice, flag, positive_real
from planewise._planning.indices import check_fits_dtype, index_space
from planewise._planning.layout import parse_layout
from planewise._planning.pooling.arithmetic import Reduction
from planewise._planning.pooling.operation import Pooling
from planewise._planning.quant import coding
from planewise._planning.spec import DType, Spec, as_dtype, is_float, type_of
from planewise._planning.window import Window, adaptive_windows, sliding_windows


def _pooling(name: str, x: Spec, layout: object, geometry: Sequence[object], reduction: Reduction) -> Pooling:
    parsed = parse_layout(layout, x.shape)
    make: Callable[..., tuple[Window, ...]] = adaptive_windows if name.startswith("adaptive") else sliding_windows
    pooled = dict(zip(parsed.spatial, make([x.shape[axis] for axis in parsed.spatial], *geometry), strict=True))
    windows = tuple(pooled.get(axis, Window(size, size)) for axis, size in enumerate(x.shape))
    return Pooling(name, parsed, windows, reduction)


def _reduction(
    x: Spec, nan_policy: object, quant: object = None, out_quant: object = None, rounding: object = "half_away"
) -> Reduction:
    type_of("the dtype of x", x.dtype)
    omit = choice("nan_policy", nan_policy, ("propagate", "omit")) == "omit"
    return Reduction(x.dtype, x.dtype, coding(x.dtype, quant, out_quant, rounding), omit)


def _result(reduction: Reduction, dtype: object, for_integers: DType) -> DType:
    if dtype is None:
        return reduction.source if reduction.coding.source or is_float(reduction.source) else for_integers
    if reduction.coding.source:
        raise ValueError(f"dtype={dtype!r} cannot go with quant: a quantized result keeps the dtype of x")
    result = as_dtype("dtype", dtype)
    type_of("dtype", result)
    return result


def _real_dtype(x: Spec) -> DType:
    return np.dtype(np.float32 if x.dtype.itemsize <= 2 else np.float64)


def plan_extremum(
    x: Spec,
    name: str,
    layout: object,
    return_indices: object,
    space: object,
    nan_policy: object,
    quant: object,
    out_quant: object,
    rounding: object,
    *geometry: object,
) -> Pooling:
    extreme = Operator.MIN if name == "min_pool" else Operator.MAX
    reduction = _reduction(x, nan_policy, quant, out_quant, rounding)._replace(extreme=extreme)
    pooling = _pooling(name, x, layout, geometry, reduction)
    checked = index_space(space, pooling.layout, x.shape)
    if not flag("return_indices", return_indices):
        return pooling
    check_fits_dtype(checked)
    return pooling._replace(space=checked)


def plan_mean(
    x: Spec,
    name: str,
    layout: object,
    divisor: object,
    dtype: object,
    nan_policy: object,
    quant: object,
    out_quant: object,
    rounding: object,
    *geometry: object,
) -> Pooling:
    reduction = _reduction(x, nan_policy, quant, out_quant, rounding)
    reduction = reduction._replace(
        result=_result(reduction, dtype, _real_dtype(x)),
        power=2 if name == "l2_pool" else 0,
        divisor=choice("divisor", divisor, ("cells", "padded", "kernel")),
    )
    return _pooling(name, x, layout, geometry, reduction)


def plan_sum(x: Spec, layout: object, dtype: object, nan_policy: object, *geometry: object) -> Pooling:
    reduction = _reduction(x, nan_policy)
    result = _result(reduction, dtype, np.dtype(np.uint64 if x.dtype.kind == "u" else np.int64))
    return _pooling("sum_pool", x, layout, geometry, reduction._replace(result=result))


def plan_norm(x: Spec, layout: object, p: object, nan_policy: object, *geometry: object) -> Pooling:
    reduction = _reduction(x, nan_policy)
    reduction = reduction._replace(result=_result(reduction, None, _real_dtype(x)), power=positive_real("p", p))
    return _pooling("lp_pool", x, layout, geometry, reduction)
