"""A LiteRT model of one pooling operator."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from benchmarks.case import Array

_CODES = {"max_pool": "MAX_POOL_2D", "avg_pool": "AVERAGE_POOL_2D", "l2_pool": "L2_POOL_2D"}


def _table(kind: str, **fields: Any) -> Any:
    table = getattr(schema, kind + "T")()
    vars(table).update(fields)
    return table


def interpreter_for(
    function: str,
    x: Array,
    shape: Sequence[int],
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: str,
    quant: tuple[float, int] | None,
    threads: int = 1,
) -> Any:
    """An interpreter that holds x, in NHWC. After `invoke`, the result is its tensor 1."""
    code = getattr(schema.BuiltinOperator, _CODES[function])
    common = {"type": getattr(schema.TensorType, x.dtype.name.upper())}
    if quant:
        common["quantization"] = _table("QuantizationParameters", scale=[quant[0]], zeroPoint=[quant[1]])
    window = dict(zip(("filterHeight", "filterWidth", "strideH", "strideW"), (*kernel_size, *stride), strict=True))
    options = _table("Pool2DOptions", padding=getattr(schema.Padding, padding.upper()), **window)
    operator = _table(
        "Operator",
        inputs=[0],
        outputs=[1],
        builtinOptionsType=schema.BuiltinOptions.Pool2DOptions,
        builtinOptions=options,
    )
    tensors = [
        _table("Tensor", name=name, shape=list(sizes), **common) for name, sizes in (("x", x.shape), ("y", shape))
    ]
    model = _table(
        "Model",
        version=3,
        buffers=[_table("Buffer")],
        operatorCodes=[_table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code)],
        subgraphs=[_table("SubGraph", tensors=tensors, inputs=[0], outputs=[1], operators=[operator])],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    interpreter = Interpreter(model_content=bytes(builder.Output()), num_threads=threads)
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, x)
    return interpreter
