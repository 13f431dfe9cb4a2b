"""Arrays as users bring them, and the checks on `out`."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from planewise._planning.spec import Spec
from planewise._types import Array


def _is_instance(value: object, module: str, name: str) -> bool:
    """Whoever has such a value has imported its module, so there is no need to."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_lazy(value: object) -> bool:
    return _is_instance(value, "dask.array", "Array")


def refuse_masks(name: str, value: Any) -> None:
    if _is_instance(getattr(value, "_meta", value), "numpy.ma", "MaskedArray"):
        raise TypeError(
            f"{name} is a masked array, whose mask would be lost: fill it with NaN, "
            f"as in {name}.astype(float).filled(numpy.nan), and pool with nan_policy='omit'"
        )


def as_array(name: str, value: Any) -> Array:
    refuse_masks(name, value)
    if isinstance(value, list | tuple):
        for item in value[:1]:
            refuse_masks(name, item)
    if isinstance(value, Spec):
        raise TypeError(f"{name} must be an array, not {value}: a Spec is for planewise.plan")
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    return np.asarray(value)


def check_matches(name: str, array: Array | Spec, spec: Spec) -> None:
    if array.shape != spec.shape:
        raise ValueError(f"{name} must have shape {spec.shape}, not {array.shape}")
    # Inputs may be in either byte order, but results are native.
    if (array.dtype if name == "out" else Spec((), array.dtype).dtype) != spec.dtype:
        raise TypeError(f"{name} must have dtype {spec.dtype}, not {array.dtype}")


def unpack_out(out: Any, specs: Sequence[Spec]) -> Sequence[Any]:
    if len(specs) == 1:
        return (out,)
    if not isinstance(out, tuple | list) or len(out) != 2:
        raise TypeError(f"out must be a pair of arrays, for values and indices, not {type(out).__name__}")
    return out


def _overlaps_itself(array: Array) -> bool:
    """Two elements share memory if and only if the first slab along some axis meets the later ones."""
    reach = array.itemsize
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and stride < reach:
            break
        reach += stride * (size - 1)
    else:
        return False
    slabs = (array[(0,) * axis] for axis in range(array.ndim))
    return any(_share(slab[:1], slab[1:]) for slab in slabs)


def _share(a: Array, b: Array) -> bool:
    try:
        return bool(np.shares_memory(a, b, max_work=10**6))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def check_out(out: object, specs: Sequence[Spec], inputs: Sequence[Array]) -> list[Array]:
    targets: list[Array] = []
    for target, spec in zip(unpack_out(out, specs), specs, strict=True):
        refuse_masks("out", target)
        if not isinstance(target, np.ndarray):
            raise TypeError(f"out must be a NumPy array like {spec}, not {type(target).__name__}")
        check_matches("out", target, spec)
        if not target.flags.writeable:
            raise ValueError("out must be writable, but is read-only")
        if any(_share(target, other) for other in (*inputs, *targets)):
            raise ValueError("out must not share memory with an input or with the other out")
        if target.size and _overlaps_itself(np.asarray(target)):
            raise ValueError(f"out must not overlap itself, as strides {target.strides} make it")
        targets.append(target)
    return targets
