"""Scores from ONNX Runtime, without torch.

A checkpoint never brings a graph. The one for the line network ships with crfocr, without
weights, and `export.py` makes it from the torch module. The shipped model has one more, in int8.
"""

import base64
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from crfocr.crf.scores import Scores
from crfocr.errors import CrfocrError, UsageError
from crfocr.image.framer import FramePixels
from crfocr.image.picture import side_by_side
from crfocr.language.automaton import Weights
from crfocr.model.architecture import Architecture
from crfocr.model.checkpoint import Checkpoint
from crfocr.model.layers import line_network
from crfocr.model.tensor_file import Arrays, TensorFile, known_version
from crfocr.model.workers import Workers

# Unless this is set before its import, ONNX Runtime reports each use to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

GRAPH = Path(__file__).with_name("line.onnx")
INT8_GRAPH = Path(__file__).with_name("base.onnx")
GRAPH_FRAME = 32, 4
HEAD = ("conv.head.weight", "conv.head.bias")
"""Inputs of the shipped graph, since their size is the alphabet's. Other weights are constants."""


class OnnxScorer:
    """Each string is run alone, on one thread. That is as fast as batches, and cannot leak."""

    uses_torch = False
    batch_values = 6 << 20  # some hundreds of words, which share the search's cost for each frame

    def __init__(
        self, session: Any, architecture: Architecture, threads: int | None, inputs: Arrays
    ) -> None:
        self.session, self.framer, self.inputs = session, architecture.framer, inputs
        self.names = [output.name for output in session.get_outputs()]
        self.workers = Workers(threads)
        trial = self._run(np.zeros((2, self.framer.height, self.framer.width), np.uint8))
        if trial.emissions.shape != (2, architecture.labels):
            raise ValueError("the network does not give a score for each frame and label")
        self.stacked = trial.transitions is not None and trial.transitions.ndim == 3
        self.values_a_frame = architecture.labels ** (2 if self.stacked else 1)

    def start(self, strings: Iterable[FramePixels]) -> Callable[[], Scores[Weights]]:
        running = self.workers.start(self._run, strings)

        def joined() -> Scores[Weights]:
            each = running()
            _, transitions, start, stop = each[0].tables()
            if self.stacked:
                tables: list[Any] = [scores.transitions for scores in each]
                transitions = np.concatenate(tables)
            return Scores(np.concatenate([x.emissions for x in each]), transitions, start, stop)

        return joined

    def _run(self, frames: FramePixels) -> Scores[Any]:
        picture = self.framer.values(side_by_side(frames, gap=0))
        outputs = self.session.run(self.names, {"picture": picture, **self.inputs})
        return Scores(**dict(zip(self.names, outputs, strict=True)))


def has_graph(architecture: Architecture) -> bool:
    return (
        architecture.features == ("conv",)
        and architecture.network == line_network()
        and (architecture.framer.height, architecture.framer.width) == GRAPH_FRAME
        and not architecture.pool
    )


def with_shipped_graph(checkpoint: Checkpoint, threads: int | None) -> OnnxScorer:
    import onnxruntime

    weights = {
        name: np.ascontiguousarray(array, np.float32)
        for name, array in checkpoint.weights.items()
        if not name.endswith("num_batches_tracked")
    }
    constants = [name for name in weights if name not in HEAD]
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(weights[name]) for name in constants]
    options = session_options()
    try:
        options.add_external_initializers(constants, values)
        session = onnxruntime.InferenceSession(GRAPH, options, ["CPUExecutionProvider"])
        head = {name: weights[name] for name in HEAD}
        return OnnxScorer(session, checkpoint.architecture, threads, head)
    except Exception:  # ONNX Runtime's errors have no base class of their own
        raise CrfocrError(
            f"{checkpoint.path}: damaged checkpoint: tensors and header differ"
        ) from None


def with_int8_graph(shipped: Checkpoint, threads: int | None) -> OnnxScorer:
    import onnxruntime

    session = onnxruntime.InferenceSession(INT8_GRAPH, session_options(), ["CPUExecutionProvider"])
    return OnnxScorer(session, shipped.architecture, threads, {})


def is_exported(path: Path) -> bool:
    """Whether it is an ONNX file of ours. Parsing it would need a package that reading lacks."""
    return (
        path.suffix.lower() == ".onnx" and path.is_file() and b"crfocr_format" in path.read_bytes()
    )


def open_exported(path: Path, device: str, threads: int | None) -> tuple[Checkpoint, OnnxScorer]:
    import onnxruntime

    if device not in ("auto", "cpu"):
        raise UsageError(f"{path}: an ONNX file is read on the CPU; for a GPU, name its checkpoint")
    try:  # from bytes, so that the graph can name no other file
        session = onnxruntime.InferenceSession(
            path.read_bytes(), session_options(), ["CPUExecutionProvider"]
        )
    except Exception:
        raise CrfocrError(f"{path}: not an ONNX file, or cut short or damaged") from None
    metadata = session.get_modelmeta().custom_metadata_map
    version = known_version(path, metadata, "an ONNX file")
    try:
        context = safetensors.numpy.load(base64.b64decode(metadata["context"]))
        checkpoint = Checkpoint.from_file(TensorFile(context, metadata["header"], version), path)
        return checkpoint, OnnxScorer(session, checkpoint.architecture, threads, {})
    except CrfocrError:
        raise
    except Exception:
        raise CrfocrError(f"{path}: damaged checkpoint: graph and metadata differ") from None


def session_options() -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # faults come as exceptions
    return options
