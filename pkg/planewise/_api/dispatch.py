"""The path of a call on any other array: find the operation, and the adapter that applies it."""

import functools
from collections.abc import Callable, Hashable
from importlib import import_module
from typing import Any, NamedTuple

from planewise._adapters.arrays import Stored, as_operand, is_dask, is_data_array, is_masked
from planewise._adapters.masked import apply_masked, plain_indices
from planewise._api.cache import operation_for
from planewise._api.spec import Spec
from planewise._runtime.operation import Operation

Check = Callable[..., Operation]
Dims = tuple[Hashable, ...] | None


class Planned(NamedTuple):
    """In place of x, this asks a function to check its arguments and do no more."""

    x: object
    dims: Dims = None  # the names of its axes, if it is a Spec that had some


class Checked(NamedTuple):
    """The answer to that."""

    check: Check
    arguments: tuple[object, ...]
    operation: Operation
    specs: tuple[Spec, ...]
    dims: Dims  # if the call names some


class Inputs(NamedTuple):
    arrays: list[Any]  # x, and perhaps the indices
    labelled: Any  # the DataArray that x came from, if the call names its dimensions


@functools.cache
def _adapter(name: str) -> Any:
    """Each is imported when it is first needed, so that none slows the import of planewise."""
    return import_module(f"planewise._adapters.{name}")


def admit(x: Any, indices: Any, dims: Dims, *, planning: bool = False) -> Inputs:
    labelled = x if dims is not None and is_data_array(x) else None
    if labelled is not None and x.dims != dims:
        raise ValueError(f"x must have the dimensions {dims}, not {x.dims}")
    arrays = []
    for name, value in [("x", x), ("indices", indices)][: 1 + (indices is not None)]:
        if isinstance(value, Spec) and not planning:
            raise TypeError(f"{name} must be an array, not {value}: a Spec is for planewise.plan")
        if labelled is not None and is_data_array(value):
            value = value.transpose(*x.dims) if set(value.dims) == set(x.dims) else value
            value = value.data if value.chunks else value
        arrays.append(value if isinstance(value, Spec) else as_operand(name, value))
    return Inputs(arrays, labelled)


def _operation(check: Check, arguments: tuple[object, ...], arrays: list[Any], masked: bool) -> Operation:
    x, *indices = arrays
    return operation_for(check, len(x.shape), x.dtype, indices[0].dtype if indices else None, masked, arguments)


def run(check: Check, arguments: tuple[object, ...], inputs: Inputs, out: object) -> Any:
    x, indices = inputs.arrays[0], (*inputs.arrays, None)[1]
    operation = _operation(check, arguments, inputs.arrays, is_masked(x))
    lazy, stored = any(map(is_dask, inputs.arrays)), any(isinstance(array, Stored) for array in inputs.arrays)
    if lazy and out is not None:
        raise TypeError("out must be None for a dask array, whose result is lazy: store it with dask.array.store")
    if lazy:
        results = _adapter("dask").apply_lazily(operation, operation.job(*inputs.arrays).result_shape, *inputs.arrays)
    elif stored:
        shape = operation.job(*inputs.arrays).result_shape
        results = _adapter("stored").apply_in_slabs(operation, shape, out, *inputs.arrays)
    else:
        indices = plain_indices(indices) if is_masked(indices) else indices
        results = apply_masked(operation, x, indices, out) if is_masked(x) else operation.apply(x, indices, out)
    return results if inputs.labelled is None else _adapter("xarray").labelled(results, inputs.labelled, operation)


def call_on_anything(check: Check, x: Any, indices: Any, out: object, arguments: tuple[object, ...]) -> Any:
    """The first of the arguments is the function's `axis`."""
    planning = isinstance(x, Planned)
    x, dims = x if planning else (x, None)
    if is_data_array(x) and _adapter("xarray").names_dimensions(arguments[0]):
        dims = x.dims
    if dims is not None:
        arguments = (_adapter("xarray").axis_numbers(arguments[0], dims), *arguments[1:])
    inputs = admit(x, indices, dims, planning=planning)
    if not planning:
        return run(check, arguments, inputs, out)
    specs = tuple(Spec(array.shape, array.dtype) for array in inputs.arrays)
    return Checked(check, arguments, _operation(check, arguments, inputs.arrays, False), specs, dims)
