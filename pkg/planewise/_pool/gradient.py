"""The transpose of an average pool: divide, space the quotients out, and add up those whose windows hold each cell."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from planewise._geometry.window import Rule, Windows
from planewise._pad.description import AxisRule, Padding
from planewise._pad.operation import PadOperation
from planewise._pool.description import Pooling, Reduction
from planewise._pool.operation import PoolOperation
from planewise._runtime.operation import Operation
from planewise._runtime.outputs import check_out
from planewise._simd.cpu import DefaultFloats
from planewise._types import Array


class _Steps(NamedTuple):
    """Stands in for a job."""

    result_shape: tuple[int, ...]
    name: str


def _spacing(windows: Windows, *, repeats: bool) -> AxisRule:
    """Put each quotient on all the cells of its window, or else where a window that ends there starts."""
    w = windows.fields
    stride = w["stride"] if w["outputs"] > 1 or not repeats else w["kernel"]
    span = (w["kernel"] - 1) * w["dilation"] + 1
    before = -w["before"] if repeats else span - 1 - w["before"]
    spread = (w["outputs"] - 1) * stride + (w["kernel"] if repeats else 1)
    return AxisRule(
        before, w["size"] + (span - 1) * (not repeats) - before - spread, stride, w["kernel"] if repeats else 1
    )


class AvgUnpooling(Operation):
    def __init__(self, pooling: Pooling, shape: tuple[int, ...]) -> None:
        dtype = pooling.reduction.source
        super().__init__("avg_unpool", (dtype,))
        self.description, self.shape = pooling, shape
        self._windows = pooling.windows(shape)
        self._pooled = PoolOperation(pooling).job(np.broadcast_to(np.zeros((), dtype), shape)).result_shape
        self._work = dtype if dtype.itemsize > 2 else np.dtype(np.float32)
        fields = [each.fields for each in self._windows]
        apart = all(w["dilation"] == 1 and (w["kernel"] <= w["stride"] or w["outputs"] == 1) for w in fields)
        spacings = tuple(_spacing(each, repeats=apart) for each in self._windows)
        self._steps: list[Operation] = []
        if apart:
            self._work = dtype
        # At stride 1, the sum's own padding does the spacing, unless it would have to reach cells of no window.
        padded = not apart and all(
            w["stride"] == w["dilation"] == 1 and 0 <= s.after < w["kernel"]
            for w, s in zip(fields, spacings, strict=True)
        )
        if not padded:
            self._steps.append(
                PadOperation(Padding("avg_unpool", self._work, spacings, "constant", (bytes(self._work.itemsize),)))
            )
        if not apart:
            rules = tuple(
                rule and Rule(w["kernel"], 1, w["dilation"], (s.before, s.after) if padded else (0, 0), False)
                for rule, w, s in zip(pooling.rules, fields, spacings, strict=True)
            )
            total = Reduction("sum", self._work, dtype, self._work.name, dtype.name)
            self._steps.append(PoolOperation(pooling._replace(rules=rules, reduction=total)))

    def __reduce__(self) -> tuple[Any, ...]:
        return AvgUnpooling, (self.description, self.shape)

    def _check(self, shape: tuple[int, ...]) -> None:
        if shape != self._pooled:
            raise ValueError(
                f"x must have the shape of the pool of an array of shape {self.shape}, {self._pooled}, not {shape}"
            )

    def job(self, *specs: Any) -> Any:
        self._check(specs[0].shape)
        return _Steps(
            self.shape,
            "divide, " + ", ".join("sum" if isinstance(step, PoolOperation) else "spread" for step in self._steps),
        )

    @functools.cached_property
    def _shares(self) -> list[Array]:
        """Each axis's factor of the divisors."""
        mode, dtype = self.description.reduction.divisor, np.result_type(self._work, np.float32)
        shares, common = [], 1.0
        for axis, each in enumerate(self._windows):
            if not each.untouched:
                counts = np.array([each.fields["kernel"]]) if mode == "kernel" else each.real_cells(mode == "padded")[1]
                if (counts == counts[0]).all():
                    common *= float(counts[0])
                else:
                    shares.append(counts.astype(dtype).reshape([-1] + [1] * (len(self.shape) - 1 - axis)))
        return [np.array(common, dtype), *shares]

    def _divided(self, x: Array) -> Any:
        common, *varying = self._shares
        if not varying and math.frexp(common)[0] == 0.5:  # a power of two has an exact reciprocal
            return np.multiply(x, 1 / common)
        return np.divide(x, functools.reduce(np.multiply, varying, common))

    def apply(self, x: Array, second: Array | None = None, out: Any = None) -> Any:
        self._check(x.shape)
        if out is not None:
            check_out(out, self.shape, self.dtypes, [x])
        with DefaultFloats(), np.errstate(all="ignore"):
            x = self._divided(x).astype(self._work, copy=False)
        for step in self._steps[:-1]:
            x = step.apply(x)
        return self._steps[-1].apply(x, None, out)
