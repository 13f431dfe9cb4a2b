"""`planewise.onnx` on ONNX's own node cases, and against ONNX Runtime."""

import warnings

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator

from planewise.onnx import OPS
from support import cases

NAMES = {op.__name__ for op in OPS}
with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    NODE_CASES = [
        case
        for case in collect_testcases()
        if case.model and [n.op_type in NAMES for n in case.model.graph.node] == [True]
    ]


def test_all_node_cases_are_here():
    assert len(NODE_CASES) >= 74


@pytest.mark.parametrize("case", NODE_CASES, ids=lambda case: case.name)
def test_node_case(case):
    evaluator = ReferenceEvaluator(case.model, new_ops=OPS)
    assert type(evaluator.rt_nodes_[0]) in OPS
    for inputs, outputs in case.data_sets:
        results = evaluator.run(None, dict(zip(evaluator.input_names, inputs, strict=True)))
        for result, expected in zip(results, outputs, strict=True):
            np.testing.assert_allclose(result, expected, rtol=case.rtol, atol=case.atol, strict=True)


def both(op, x, outputs=1, opset=22, **attributes):
    names = ["y", "i"][:outputs]
    graph = helper.make_graph(
        [helper.make_node(op, ["x"], names, **attributes)],
        "g",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, x.shape)],
        [helper.make_empty_tensor_value_info(name) for name in names],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    theirs = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"]).run(
        None, {"x": x}
    )
    return zip(ReferenceEvaluator(model, new_ops=OPS).run(None, {"x": x}), theirs, strict=True)


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
def test_each_attribute_against_onnx_runtime(op):
    for seed in cases.seeds(40):
        rng = np.random.default_rng(seed)
        rank = rng.integers(1, 4)
        x = rng.standard_normal((2, 3, *rng.integers(8, 12, rank)), np.float32)
        kernel = rng.integers(2, 5, rank)
        attributes = {"kernel_shape": kernel.tolist(), "strides": rng.integers(1, 3, rank).tolist()}
        if rng.integers(2):
            attributes["auto_pad"] = cases.pick(rng, ["VALID", "SAME_UPPER", "SAME_LOWER"])
        else:
            attributes |= {"pads": rng.integers(0, np.tile(kernel, 2)).tolist(), "ceil_mode": int(rng.integers(2))}
            attributes["dilations"] = rng.integers(1, 3, rank).tolist()
        extra = {"MaxPool": "storage_order", "AveragePool": "count_include_pad", "LpPool": "p"}[op]
        attributes[extra] = int(rng.integers(1, 4) if op == "LpPool" else rng.integers(2))
        if op == "AveragePool" and attributes.get("ceil_mode"):
            attributes[extra] = 0  # ONNX Runtime leaves the overhang out of the count; ONNX's cases do not
        for ours, theirs in both(op, x, 1 + (op == "MaxPool"), **attributes):
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6, strict=True, err_msg=str(attributes))


@pytest.mark.parametrize(
    ("op", "attributes"),
    [("GlobalLpPool", {"p": 3, "opset": 17}), ("Pad", {"pads": [0, 0, 1, -1, 0, 1, 2, 3], "value": 1.5, "opset": 10})],
)
def test_what_the_node_cases_leave_out(op, attributes):
    for ours, theirs in both(op, np.random.default_rng(0).standard_normal((2, 3, 4, 5), np.float32), **attributes):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, strict=True)
