"""The shipped network in 8-bit integers, which read 1.6 times as fast."""

import logging
import tempfile
from pathlib import Path

import onnx

# isort: split  (crfocr must turn off the telemetry first)
from onnxruntime import quantization

from crfocr.image.picture import side_by_side
from crfocr.model.export import traced
from crfocr.model.torch_scorer import model_of

# Weights get 7 bits: with 8, sums overflow on processors without VNNI, which then read otherwise.
SETTINGS = {"per_channel": True, "reduce_range": True}


class Pictures(quantization.CalibrationDataReader):
    def __init__(self, strings):
        self.inputs = ({"picture": side_by_side(x, gap=0).astype("float32")} for x in strings)

    def get_next(self):
        return next(self.inputs, None)


def quantised(checkpoint, strings):
    """The frames of `strings` give the ranges of the convolutions' outputs."""
    logging.disable(logging.WARNING)  # advice to run passes that this graph does not need
    graph = traced(model_of(checkpoint), with_weights=True)
    convolutions = [x for x in graph.graph.node if x.op_type == "Conv" and "near" not in x.name]
    # The first has one channel to read, and gains nothing. The last ends the picture's part.
    nodes = list(graph.graph.node)
    body = nodes[nodes.index(convolutions[1]) : nodes.index(convolutions[-1]) + 1]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graph.onnx")
        onnx.save(graph, path)
        quantization.quantize_static(
            path,
            path,
            Pictures(strings),
            nodes_to_quantize=[node.name for node in body],
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"CalibMovingAverage": True},
            **SETTINGS,
        )
        # The mixers find their ranges in each line.
        quantization.quantize_dynamic(path, path, ["MatMul"], **SETTINGS)
        return path.read_bytes()
