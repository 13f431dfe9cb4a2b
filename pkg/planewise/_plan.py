"""Plans: arguments checked once, to run many times."""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from planewise._arrays import as_array, check_matches, check_out, is_lazy, refuse_masks, unpack_out
from planewise._kernels.call import Form, Kernel, Runner, connect, plan_for
from planewise._kernels.machine import ISA_NAME
from planewise._planning.layout import Memory, dense_strides
from planewise._planning.operation import Operation
from planewise._planning.quant import Quant
from planewise._planning.spec import Spec
from planewise._planning.unpooling import Unpooling
from planewise._scatter import scatter
from planewise._types import Array

_NAMES = ("x", "indices")


class Plan(Runner):
    """A function with its arguments checked and its kernel chosen; see `plan`.

    Call it as ``plan(x, out=None)``, or ``plan(x, indices, out=None)`` for `max_unpool`. The arrays
    must have the planned shapes and dtypes, and may have any strides. A plan is immutable and
    picklable, and threads may share it.
    """

    __slots__ = ("_kernel", "_operation")
    __module__ = "planewise"
    _kernel: Kernel
    _operation: Operation

    def __init__(self, operation: Operation) -> None:
        inputs = operation.inputs
        kernel = operation.kernel([Memory(dense_strides(spec.shape, spec.dtype.itemsize)) for spec in inputs], [])
        object.__setattr__(self, "_operation", operation)
        object.__setattr__(self, "_kernel", kernel)
        super().__init__(kernel, *(Form(spec.shape, spec.dtype) for spec in inputs))

    @property
    def output(self) -> Spec | tuple[Spec, ...]:
        """The `Spec` of the result, or a pair of them with indices."""
        outputs = self._operation.outputs
        return outputs if len(outputs) > 1 else outputs[0]

    def __repr__(self) -> str:
        job, inputs = self._kernel.job, ", ".join(map(repr, self._operation.inputs))
        kernel = f"{ISA_NAME} {job.name}" if job else "NumPy"
        return f"<Plan {self._operation.name}: {inputs} -> {self.output}, kernel {kernel!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (self._operation,)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a Plan is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("a Plan is immutable")

    # Runner leaves whatever is unusual to the methods below.

    def _admit(self, x: object, indices: object) -> tuple[Any, Any]:
        specs = self._operation.inputs
        if (indices is not None) != (len(specs) == 2):
            raise TypeError(
                f"a plan of {self._operation.name} takes {' and '.join(_NAMES[: len(specs)])}, and out by keyword"
            )
        arrays = [_as_operand(name, value) for name, value, _ in zip(_NAMES, (x, indices), specs, strict=False)]
        for name, array, spec in zip(_NAMES, arrays, specs, strict=False):
            check_matches(name, array, spec)
        return arrays[0], arrays[1] if indices is not None else None

    def _admit_out(self, out: object, x: Array, indices: Array | None) -> tuple[Array, Array | None]:
        targets = check_out(out, self._operation.outputs, [x] if indices is None else [x, indices])
        return targets[0], targets[1] if len(targets) > 1 else None

    def _kernel_for(self, *arrays: Array | None) -> Kernel:
        inputs, outputs = (
            [Memory(array.strides, not array.dtype.isnative) for array in pair if array is not None]
            for pair in (arrays[:2], arrays[2:])
        )
        return self._operation.kernel(inputs, outputs)

    def _run_without_job(self, x: Array, indices: Array, target: Array) -> None:
        # For the other operations, having no job means that the result is empty.
        if isinstance(self._operation, Unpooling):
            scatter(self._operation, x, indices, target)

    def _run_lazily(self, x: object, indices: object, out: object) -> object:
        if out is not None:
            raise TypeError("out must be None for a dask array, whose result is lazy: store it with dask.array.store")
        from planewise._dask import run_lazily

        return run_lazily(self._operation, x, indices)


def _as_operand(name: str, value: object) -> Any:
    if is_lazy(value):
        refuse_masks(name, value)
        if any(size != size for size in value.shape):  # type: ignore[attr-defined]
            raise ValueError(f"{name} has chunks of unknown size: call {name}.compute_chunk_sizes() first")
        return value
    return as_array(name, value)


class _Planned(NamedTuple):
    """In place of x, this asks a function for its plan instead of its result."""

    x: object


def _make_plan(planner: Callable[..., Operation], x: Any, indices: Any, arguments: tuple[object, ...]) -> Plan:
    specs = [Spec(array.shape, array.dtype) for array in (x, indices) if array is not None]
    return Plan(planner(*specs, *arguments))


def _call_on_anything(
    planner: Callable[..., Operation], x: object, indices: object, out: object, arguments: tuple[object, ...]
) -> object:
    if not isinstance(x, _Planned):
        x, indices = _as_operand("x", x), None if indices is None else _as_operand("indices", indices)
        return plan_for(planner, x, indices, arguments)(x, indices, out=out)

    def described(name: str, value: object) -> Any:
        return value if isinstance(value, Spec) else _as_operand(name, value)

    made = plan_for(planner, described("x", x.x), None if indices is None else described("indices", indices), arguments)
    specs = made._operation.outputs
    for target, spec in zip(() if out is None else unpack_out(out, specs), specs, strict=False):
        if isinstance(target, Spec):
            check_matches("out", target, spec)
        else:
            check_out(target, [spec], [])
    return made


connect(Quant, _make_plan, _call_on_anything)


def plan(function: Callable[..., object], x: object, *args: object, **kwargs: object) -> Plan:
    """Check a call and choose its kernel, without touching any data.

    Parameters
    ----------
    function : callable
        One of planewise's operators, such as `max_pool`.
    x, *args, **kwargs
        The function's own arguments, with a `Spec` allowed for each array. An ``out`` is checked
        and not kept.

    Returns
    -------
    Plan

    Raises
    ------
    TypeError, ValueError
        Whatever the function would raise for these arguments.

    Examples
    --------
    >>> halve = pw.plan(pw.max_pool, pw.Spec((2, 4), "int32"), 2)
    >>> halve.output
    Spec((1, 2), 'int32')
    >>> halve(np.arange(8, dtype="int32").reshape(2, 4))
    array([[5, 7]], dtype=int32)
    """
    if getattr(function, "__module__", None) not in ("planewise._pooling", "planewise._moving"):
        raise TypeError(f"function must be one of planewise's operators, such as planewise.max_pool, not {function!r}")
    made = function(_Planned(x), *args, **kwargs)
    assert isinstance(made, Plan)
    return made
