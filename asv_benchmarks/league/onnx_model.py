"""A case as an ONNX model."""

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from benchmarks.case import SCALE, Array, Case

Step = tuple[str, list[str], dict[str, Any]]  # an operator, its constant inputs, and its attributes
_MICROSOFT = {"domain": "com.microsoft"}


def _steps(case: Case, extensions: bool) -> tuple[list[Step], bool]:
    """The operators in a row, and whether they take the case's own layout."""
    if case.function == "pad":
        return [("Pad", ["pads"], {"mode": case.options["mode"]})], True
    kernel = case.each("kernel_size", None)
    window = {"kernel_shape": kernel, "strides": case.each("stride", 1), "pads": case.each("padding", 0) * 2}
    if "dilation" in case.options:
        window["dilations"] = case.each("dilation", 1)
    whole = kernel == list(case.sizes[2:]) and not any(window["pads"])
    mean: Step = ("GlobalAveragePool", [], {}) if whole else ("AveragePool", [], window)
    bytewide = case.dtype in ("uint8", "int8") and not case.requantized and "return_indices" not in case.options
    if extensions and bytewide and case.function == "max_pool" and case.channels_last:
        return [("NhwcMaxPool", [], window | _MICROSOFT)], True
    if extensions and case.quantized and case.function == "avg_pool":
        last = {"channels_last": int(case.channels_last)}
        return [("QLinear" + mean[0], ["scale", "zero", "out_scale", "zero"], mean[2] | last | _MICROSOFT)], True
    choices: dict[str, list[Step]] = {
        "max_pool": [("MaxPool", [], window)],
        "avg_pool": [mean],
        "l2_pool": [("Mul", ["itself"], {}), mean, ("Sqrt", [], {})],
        "lp_pool": [("LpPool", [], window | {"p": case.options.get("p")})],
    }
    steps = choices[case.function]
    if case.quantized:
        steps = [("DequantizeLinear", ["scale", "zero"], {}), *steps, ("QuantizeLinear", ["out_scale", "zero"], {})]
    return steps, False


def model_for(case: Case, x: Array, *, extensions: bool) -> bytes:
    """`extensions` allows ONNX Runtime's own operators."""
    steps, any_layout = _steps(case, extensions)
    if case.channels_last and not any_layout:
        last = case.arranged(list(range(x.ndim)))
        steps = [("Transpose", [], {"perm": np.argsort(last).tolist()}), *steps, ("Transpose", [], {"perm": last})]
    constants = {
        "pads": np.array(case.arranged([0, 0, *case.each("padding", 0)]) * 2),
        "scale": np.float32(SCALE),
        "out_scale": np.float32(SCALE * (0.7 if case.requantized else 1)),
        "zero": np.array(case.zero_point).astype(x.dtype),
    }
    nodes, outputs = [], [f"t{len(steps)}"]
    for number, (operator, inputs, attributes) in enumerate(steps):
        indices = ["indices"] * (operator == "MaxPool" and "return_indices" in case.options)
        outputs += indices
        names = [f"t{number}" if name == "itself" else name for name in ["itself", *inputs]]
        nodes.append(helper.make_node(operator, names, [f"t{number + 1}", *indices], **attributes))
    graph = helper.make_graph(
        nodes,
        case.job,
        [helper.make_tensor_value_info("t0", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [
            numpy_helper.from_array(np.asarray(constants[name]), name)
            for name in constants
            if any(name in step[1] for step in steps)
        ],
    )
    opsets = [helper.make_opsetid("", 19 if "dilation" in case.options else 18)] + [
        helper.make_opsetid("com.microsoft", 1)
    ] * extensions
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString())
