"""Writes model.onnx: a classifier of two layers, whose weights are inputs."""

from pathlib import Path

import onnx
from onnx import TensorProto, helper

SHAPES = {"features": [49, 960], "hidden_weights": [960, 320], "output_weights": [320, 16]}

graph = helper.make_graph(
    [
        helper.make_node("MatMul", ["features", "hidden_weights"], ["sums"]),
        helper.make_node("Relu", ["sums"], ["hidden"]),
        helper.make_node("MatMul", ["hidden", "output_weights"], ["scores"]),
        helper.make_node("Softmax", ["scores"], ["classes"], axis=1),
    ],
    "classify",
    [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in SHAPES.items()],
    [helper.make_tensor_value_info("classes", TensorProto.FLOAT, [49, 16])],
)
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
onnx.save(model, Path(__file__).with_name("model.onnx"))
