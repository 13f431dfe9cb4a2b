"""The narrowest lanes and the quickest finish that give the exact result for each reduction."""

from typing import NamedTuple

import numpy as np

from planewise._kernels.codes import Ending, Operator, Prepare, Type
from planewise._planning.quant import Coding
from planewise._planning.spec import DType, integer_range, is_float, type_of

_INTEGERS = {2: Type.I16, 4: Type.I32, 8: Type.I64}
_REALS = {4: Type.F32, 8: Type.F64}
SMALL_MEAN_CELLS = 9  # up to here a 16-bit multiplier divides exactly


def size_of(kind: Type) -> int:
    return 1 if kind is Type.BOOL else int(kind.name.lstrip("UIBF")) // 8


def dtype_of(lane: Type) -> DType:
    return np.dtype(f"{lane.name[0].lower()}{size_of(lane)}")


class Recipe(NamedTuple):
    """How to read and combine cells; see tasks.pxd."""

    source: Type
    lane: Type
    prepare: Prepare
    operator: Operator
    flip: int = 0
    bias: int = 0
    power: float = 0


class Finish(NamedTuple):
    """How lanes become results; see tasks.pxd."""

    ending: Ending
    result: Type
    work: Type = Type.F32
    center: float = 0
    root: float = 1
    square_root: bool = False
    scale: float = 1
    before: float = 0
    after: float = 0
    half_even: bool = False
    low: int = 0
    high: int = 0
    empty_is_nan: bool = True


class Reduction(NamedTuple):
    """What a pooling function computes from the cells of a window."""

    source: DType
    result: DType
    coding: Coding
    omit: bool
    extreme: Operator | None = None  # MAX or MIN; otherwise a sum
    power: float = 0  # of abs(x) in a norm
    divisor: str | None = None


def _real_finish(reduction: Reduction, work: Type) -> Finish:
    coding = reduction.coding
    finish = Finish(
        Ending.REAL,
        type_of("dtype", reduction.result),
        work,
        root=reduction.power or 1,
        square_root=reduction.power == 2,
    )
    if is_float(reduction.result):
        return finish
    low, high = integer_range(reduction.result)
    raw = coding.rounding == "litert"
    return finish._replace(
        # The cap saturates any result but 0, which infinity would make NaN.
        scale=min(coding.ratio, 1e30 if work is Type.F32 else 1e200),
        before=coding.result_zero * raw,
        after=coding.result_zero * (not raw),
        half_even=coding.rounding == "half_even",
        low=low,
        high=high,
    )


def extremum(reduction: Reduction, positions: int) -> tuple[Recipe, Finish]:
    """`positions` is how many a window's best cell must be told from, or 0 for no indices."""
    dtype, source = reduction.source, type_of("x", reduction.source)
    assert reduction.extreme is not None
    smallest = reduction.extreme is Operator.MIN
    finish = Finish(Ending.FROM_KEYS, source)
    if positions:
        size = 8 if dtype.itemsize == 8 or positions >= 2**30 else 4
        sign = -(2 ** (8 * size - 1))
        if is_float(dtype):
            prepare, flip, nan = Prepare.FLOAT_RANK, sign * smallest, sign + 1 if reduction.omit else -sign - 1
        else:
            unsigned = dtype.kind == "u" and dtype.itemsize == size
            prepare, flip, nan = Prepare.INTEGER_RANK, -smallest ^ (sign * unsigned), 0
        recipe = Recipe(source, _INTEGERS[size], prepare, Operator.BEST, flip, nan)
    elif is_float(dtype) and (dtype.itemsize == 2 or reduction.omit):
        # NaNs lie at both ends of the order. A shift by their number wraps them all to one.
        nans = 2 ** {Type.F16: 10, Type.BF16: 7, Type.F32: 23, Type.F64: 52}[source] - 1
        shift = nans if reduction.omit else -nans
        recipe = Recipe(source, _INTEGERS[dtype.itemsize], Prepare.ORDER_KEY, Operator.MAX, -smallest, shift)
    else:
        lane = Type.U8 if source is Type.BOOL else source
        recipe, finish = Recipe(lane, lane, Prepare.READY, reduction.extreme), Finish(Ending.AS_IS, lane)
    if reduction.coding.changes:
        finish = _real_finish(reduction, Type.F64 if recipe.lane is Type.I64 else Type.F32)
        finish = finish._replace(center=reduction.coding.source_zero)
        if recipe.flip:  # the keys are -1 - code
            finish = finish._replace(center=-1 - finish.center, scale=-finish.scale)
    return recipe, finish


def total(reduction: Reduction, cells: int, divisor: int) -> tuple[Recipe, Finish]:
    """For windows of at most so many `cells`, whose divisors are at most `divisor`."""
    dtype, power = reduction.source, reduction.power
    if not is_float(dtype):
        if power == 2 and dtype.itemsize == 1 and dtype.kind != "b":
            return _integer_total(reduction, Prepare.SQUARE, cells, divisor)
        plain = power == 0 or (power == 1 and dtype.kind == "u") or (power in (1, 2) and dtype.kind == "b")
        wraps = reduction.divisor is None and not is_float(reduction.result)
        if plain and (dtype.itemsize < 8 or wraps):
            return _integer_total(reduction, Prepare.WIDEN, cells, divisor)
    return _real_total(reduction, divisor if reduction.divisor else 1)


def _real_total(reduction: Reduction, divisor: int) -> tuple[Recipe, Finish]:
    dtype, result, power = reduction.source, reduction.result, reduction.power
    tallies = reduction.omit and is_float(dtype)
    if is_float(dtype):
        wide = dtype.itemsize == 8 or (result.itemsize >= 4 and result != np.float32)
    else:
        wide = dtype.itemsize > 2 or result != np.float32
    wide = wide or power not in (0, 1, 2) or (divisor > 2**24 and (tallies or divisor > 2**100))
    source, lane = type_of("x", dtype), _REALS[8 if wide else 4]
    if power not in (0, 1, 2):
        prepare = Prepare.POWER
    elif power or tallies:
        prepare = Prepare.NORM
    else:
        prepare = Prepare.READY if source is lane else Prepare.WIDEN
    finish = _real_finish(reduction, lane)._replace(empty_is_nan=bool(reduction.divisor or power))
    if finish.result is lane and not (reduction.divisor or tallies) and finish.root == 1:
        finish = finish._replace(ending=Ending.AS_IS)
    elif is_float(result) and (result.itemsize == 8) == wide and not tallies and prepare is not Prepare.POWER:
        finish = finish._replace(ending=Ending.MEAN)
    return Recipe(source, lane, prepare, Operator.TALLY if tallies else Operator.SUM, power=power), finish


def _integer_total(reduction: Reduction, prepare: Prepare, cells: int, divisor: int) -> tuple[Recipe, Finish]:
    dtype, result, coding = reduction.source, reduction.result, reduction.coding
    zero = coding.source_zero
    low, high = integer_range(dtype)
    peak = max(high, -low, high - zero, zero - low) ** (2 if prepare is Prepare.SQUARE else 1)
    size = 2 if peak * cells < 2**15 else 4 if peak * cells < 2**31 and dtype.itemsize < 4 else 8
    size = max(size, 4 if prepare is Prepare.SQUARE or dtype.itemsize > 1 else 2)
    is_sum = not (reduction.divisor or reduction.power)
    lane = Type.U64 if size == 8 and is_sum and dtype.kind == "u" else _INTEGERS[size]
    source = type_of("x", dtype)
    recipe = Recipe(source, lane, Prepare.READY if source is lane else prepare, Operator.SUM, bias=zero)

    # A float32 is enough if it holds the sum, and cannot mistake a near miss for a tie.
    if is_float(result):
        narrow = result == np.float32 and (peak * divisor <= 2**24 or (reduction.power == 2 and divisor < 2**24))
    else:
        narrow = result.itemsize <= 2 and peak * divisor < (2**20 if reduction.power else 2**22)
    finish = _real_finish(reduction, Type.F32 if narrow and size < 8 else Type.F64)
    if is_float(result) or reduction.power:
        return recipe, finish
    if is_sum:
        ending = Ending.AS_IS if finish.result is lane else Ending.REAL if finish.work is Type.F32 else Ending.INTEGER
        return recipe, finish._replace(ending=ending)
    if result == dtype and size == 2 and divisor <= SMALL_MEAN_CELLS and not coding.changes:
        if coding.rounding == "half_away":
            return recipe, finish._replace(ending=Ending.SMALL_MEAN)
        if coding.rounding == "litert" and reduction.divisor == "cells":
            return recipe._replace(bias=0), finish._replace(ending=Ending.SMALL_MEAN)
    if size == 8 and coding.source is None and peak * divisor >= 2**51 and divisor < 2**53:
        return recipe, finish._replace(ending=Ending.WIDE_MEAN)
    return recipe, finish
