"""ONNX graphs, traced from the torch module. `python -m crfocr.model.export` remakes line.onnx."""

import base64
import io
import json
import warnings
from dataclasses import replace

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from crfocr.crf.packing import Packing
from crfocr.errors import CrfocrError, UsageError
from crfocr.files import BASE, write_atomically
from crfocr.model.checkpoint import SHIPPED, Checkpoint
from crfocr.model.feature import Batch
from crfocr.model.model import Model
from crfocr.model.onnx_scorer import GRAPH, HEAD, INT8_GRAPH, OnnxScorer, session_options
from crfocr.model.tensor_file import as_bytes
from crfocr.model.torch_scorer import TorchScorer, model_of

_OPSET = 17
_TABLES = ("emissions", "transitions", "start", "stop")
_TRACED_FRAMES, _CHECKED_FRAMES = 6, 22


class _OnPicture(nn.Module):
    """The frames of one string side by side, (height, width), to the tables of its scores."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, picture: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.tables(picture).values())

    def tables(self, picture: Tensor) -> dict[str, Tensor]:
        framer = self.model.architecture.framer
        frames = picture.reshape(framer.height, -1, framer.width).transpose(0, 1)
        packing = Packing(np.array([_TRACED_FRAMES]), picture.device)
        tables = zip(_TABLES, self.model(Batch(frames, packing, alone=True)).tables(), strict=True)
        # A copy, since a weight itself cannot be an output.
        return {name: table + 0 for name, table in tables if table is not None}


def exported(checkpoint: Checkpoint) -> bytes:
    """A graph with its weights, and with all else that reading needs in its metadata."""
    if checkpoint.architecture.frozen:
        raise UsageError(
            "a PaddleOCR model, tuned or not, cannot be exported; it reads without torch as it is"
        )
    if checkpoint.path == SHIPPED:
        graph = onnx.load(INT8_GRAPH)
    else:
        model = model_of(checkpoint)
        graph = traced(model, with_weights=True)
        _check(graph.SerializeToString(), model)
    file = replace(checkpoint, weights={}, history=()).to_file()
    metadata = {
        "alphabet": checkpoint.architecture.alphabet,
        "input": json.dumps(checkpoint.architecture.framer.model_dump()),
        "crfocr_format": str(file.version),
        "header": file.header,
        "context": base64.b64encode(as_bytes(file.arrays)).decode(),
    }
    onnx.helper.set_model_props(graph, metadata)
    content: bytes = graph.SerializeToString()
    return content


def shipped_graph() -> bytes:
    """That of the line network, with a named hole for each weight."""
    model = model_of(Checkpoint.load(BASE))
    graph = traced(model, with_weights=False)
    weights = model.state_dict()
    for given in list(graph.graph.input)[1:]:
        if given.name in HEAD:
            given.type.tensor_type.shape.dim[0].dim_param = "labels"
            continue
        graph.graph.input.remove(given)
        hole = graph.graph.initializer.add(
            name=given.name,
            data_type=onnx.TensorProto.FLOAT,
            dims=weights[given.name].shape,
            data_location=onnx.TensorProto.EXTERNAL,
        )
        hole.external_data.add(key="location", value="checkpoint")
    graph.graph.output[0].type.tensor_type.shape.dim[1].dim_param = "labels"
    content: bytes = graph.SerializeToString()
    return content


def traced(model: Model, with_weights: bool) -> onnx.ModelProto:
    module, framer, buffer = _OnPicture(model).eval(), model.architecture.framer, io.BytesIO()
    picture = torch.zeros(framer.height, _TRACED_FRAMES * framer.width)
    tables = module.tables(picture)
    axes = {name: {0: "frames"} for name, x in tables.items() if name == "emissions" or x.ndim == 3}
    # The exporter that traces is deprecated, but needs no further package and takes a second.
    with warnings.catch_warnings(action="ignore"):
        try:
            torch.onnx.export(
                module,
                (picture,),
                buffer,  # type: ignore[arg-type]
                dynamo=False,
                export_params=with_weights,
                do_constant_folding=with_weights,
                opset_version=_OPSET,
                input_names=["picture"],
                output_names=list(tables),
                dynamic_axes={"picture": {1: "width"}, **axes},
            )
        except RuntimeError as error:
            raise CrfocrError(
                f"a feature has no ONNX form: {str(error)[:120].splitlines()[0]}"
            ) from None
    graph = onnx.load_from_string(buffer.getvalue())
    for output, name in zip(graph.graph.output, tables, strict=True):
        if output.name != name:  # a table that is constant has lost its name
            graph.graph.node.append(onnx.helper.make_node("Identity", [output.name], [name]))
            output.name = name
    for holder in (*graph.graph.input, *graph.graph.initializer):
        holder.name = holder.name.removeprefix("model.")
    for node in graph.graph.node:
        node.input[:] = [name.removeprefix("model.") for name in node.input]
        node.ClearField("doc_string")  # it may name files of this machine
    return graph


def _check(content: bytes, model: Model) -> None:
    """Tracing can freeze a length or a branch into the graph, so try it on another string."""
    import onnxruntime

    framer = model.architecture.framer
    shape = _CHECKED_FRAMES, framer.height, framer.width
    frames = np.random.default_rng(0).random(shape, np.float32) * framer.unit
    expected = TorchScorer(model).start([frames])()
    try:
        session = onnxruntime.InferenceSession(content, session_options())
        found = OnnxScorer(session, model.architecture, 1, {}).start([frames])()
        pairs = zip(expected.tables(), found.tables(), strict=True)
        same = all(a is b or np.allclose(a, b, 1e-3, 1e-3) for a, b in pairs)  # type: ignore[arg-type]
    except Exception:
        same = False
    if not same:
        raise CrfocrError("a feature has no ONNX form: its graph gives other scores than it does")


if __name__ == "__main__":
    write_atomically(GRAPH, shipped_graph())
