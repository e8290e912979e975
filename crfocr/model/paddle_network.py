"""PaddleOCR's recognition network, frozen in ONNX Runtime and cut before its last matrix.

Its parts are found by the graph's structure, since each export names them anew:

    picture -> body -> pooling -> neck -> matrix product -> plus bias -> softmax
                               ^       ^
                             pooled  hidden
"""

import hashlib
import os
import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from crfocr.data.splits import digest
from crfocr.errors import CrfocrError
from crfocr.files import PADDLE
from crfocr.image.framer import FramePixels
from crfocr.image.paddle_framer import new_paddle_framer
from crfocr.image.picture import side_by_side
from crfocr.language.automaton import Weights
from crfocr.model.architecture import Frozen
from crfocr.model.onnx_scorer import session_options
from crfocr.model.paddle_files import VARIABLE, characters_beside, graph_path, variable_blamed

_TRIED_FRAMES = 5
_REMEMBERED = 600_000_000  # bytes: about 30,000 words


class _Parts(NamedTuple):
    pooled: str
    hidden: str
    head: Weights
    """(labels, hidden values + 1): the last matrix, with the bias as its last column."""


class PaddleNetwork:
    def __init__(self, path: Path, file_digest: str) -> None:
        self.file_digest = file_digest
        try:  # from bytes, so that the graph can name no other file
            model = onnx.load_from_string(path.read_bytes())
            if not model.graph.node:
                raise DecodeError
        except DecodeError:
            raise CrfocrError(f"{path}: not an ONNX file, or cut short or damaged") from None
        metadata = {x.key: x.value for x in model.metadata_props}
        if "crfocr_format" in metadata:
            raise CrfocrError(
                f"{path}: exported by crfocr, and no PaddleOCR model; to read with it, name the "
                "file itself"
            )
        try:
            constants = dict(_constants(model.graph))
            pooled, hidden, self._head = _parts(model.graph, constants)
            self.hidden = self._head.shape[1] - 1
            self._session = _session(model, [pooled, hidden])
            framer = new_paddle_framer()
            trial = self.columns(np.zeros((_TRIED_FRAMES, framer.height, framer.width)))
        except Exception:  # ONNX Runtime's errors have no base class of their own
            raise CrfocrError(
                f"{path}: an ONNX file from another program than crfocr, and no PaddleOCR "
                "recognition model: those take lines 48 pixels high, pool them into columns 8 "
                "wide, and end in a matrix product and a softmax"
            ) from None
        self.pooled = trial.shape[1] - self.hidden
        listed = metadata.get("character")
        characters = listed.splitlines() if listed else characters_beside(path)
        if len(self._head) - len(characters) not in (1, 2):
            raise CrfocrError(
                f"{path}: has {len(self._head):,} labels, but {len(characters):,} characters"
            )
        # The blank is first, and the space is last if there is one. A letter is one code point.
        labelled = zip([*characters, " "], range(1, len(self._head)), strict=False)
        self._labels = {letter: label for letter, label in labelled if len(letter) == 1}
        self.letters = "".join(self._labels)
        # Of the learnt weights, not of the file: copies of one model differ in names and metadata.
        learnt = (x for x in constants.values() if x.dtype.kind == "f" and x.size > 1)
        digests = sorted(hashlib.sha256(x.tobytes()).digest() for x in learnt)
        self.digest = hashlib.sha256(b"".join([self.letters.encode(), *digests])).hexdigest()
        self._memory: OrderedDict[int, Weights] = OrderedDict()  # the last used is last
        self._bytes, self._lock = 0, threading.Lock()

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def columns(self, frames: FramePixels) -> Weights:
        """(frames, values): the pooled values of each column, then the hidden ones."""
        picture = np.tile(side_by_side(frames, gap=0).astype(np.float32), (1, 3, 1, 1))
        pooled, hidden = self._session.run(None, {self._session.get_inputs()[0].name: picture})
        hidden = hidden.reshape(len(frames), self.hidden)
        return np.hstack([pooled.reshape(pooled.shape[1], len(frames)).T, hidden])

    def remembered(self, frames: FramePixels) -> Weights:
        """The same in half precision, for training, which asks for each picture many times."""
        key = digest(frames.astype(np.float16).tobytes())
        if (columns := self._memory.get(key)) is None:
            columns = self.columns(frames).astype(np.float16)
        with self._lock:
            if self._memory.pop(key, None) is None:
                self._bytes += columns.nbytes
            self._memory[key] = columns
            while self._bytes > _REMEMBERED:  # rendered pictures, which never recur, go first
                self._bytes -= self._memory.popitem(last=False)[1].nbytes
        return columns

    def head(self, letters: str) -> Weights:
        """The rows of these letters, then the blank's. An unknown letter gets the average row."""
        labels = np.array([*(self._labels.get(letter, -1) for letter in letters), 0])
        rows: Weights = self._head[labels]
        rows[labels < 0] = self._head.mean(0)
        return rows


def open_network(name: str | os.PathLike[str], wanted: Frozen | None = None) -> PaddleNetwork:
    """A file other than the `wanted` one is refused before anything in it is run."""
    with variable_blamed(name):
        path = graph_path(name).absolute()
        changed = path.stat().st_mtime_ns
        if wanted and _file_digest(path, changed) != wanted.file_digest:
            raise CrfocrError(f"{path}: another model, or another export of it")
        network = _opened(path, changed)
        if wanted and network.digest != wanted.digest:
            raise CrfocrError(f"{path}: has another list of characters")
        return network


def network_of(frozen: Frozen) -> PaddleNetwork:
    return locate(frozen)[1]


def locate(frozen: Frozen) -> tuple[str, PaddleNetwork]:
    """The one that a model was tuned on, and its source: the old one, or else the user's copy."""
    for source in [frozen.source, PADDLE] if os.environ.get(VARIABLE) else [frozen.source]:
        try:
            return source, open_network(os.path.expanduser(source), frozen)
        except CrfocrError as error:
            fault = str(error)
    raise CrfocrError(
        f"this checkpoint needs the PaddleOCR file whose SHA-256 begins {frozen.file_digest[:12]}, "
        f"which was at {frozen.source}. Put it back, or set {VARIABLE} to a copy of it.",
        fault,
    )


@lru_cache(maxsize=2)
def _opened(path: Path, changed: int) -> PaddleNetwork:
    return PaddleNetwork(path, _file_digest(path, changed))


@lru_cache(maxsize=8)
def _file_digest(path: Path, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _constants(graph: onnx.GraphProto) -> Iterator[tuple[str, Any]]:
    tensors = [(tensor.name, tensor) for tensor in graph.initializer]
    tensors += [(x.output[0], x.attribute[0].t) for x in graph.node if x.op_type == "Constant"]
    for name, tensor in tensors:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            raise ValueError("a weight is in another file")
        if tensor.data_type:  # else it is a bare number
            yield name, onnx.numpy_helper.to_array(tensor)


def _parts(graph: onnx.GraphProto, constants: Mapping[str, Any]) -> _Parts:
    """Raises LookupError or ValueError if the graph has another shape."""
    makers = {name: node for node in graph.node for name in node.output}

    def origin(name: str) -> str:
        while name in makers and makers[name].op_type == "Identity":
            name = makers[name].input[0]
        return name

    def inputs(name: str, operation: str) -> list[str]:
        if (node := makers[origin(name)]).op_type != operation:
            raise ValueError(f"{operation} was expected")
        return list(map(origin, node.input))

    (output,) = graph.output
    (logits,) = inputs(output.name, "Softmax")
    product, bias = inputs(logits, "Add")
    hidden, matrix = inputs(product, "MatMul")
    pooling = [node for node in graph.node if node.op_type in ("AveragePool", "MaxPool")][-1]
    head = np.column_stack([constants[matrix].T, constants[bias].ravel()])
    return _Parts(pooling.output[0], hidden, np.ascontiguousarray(head, np.float32))


def _session(model: onnx.ModelProto, outputs: list[str]) -> Any:
    """Of the nodes that lead to these outputs."""
    import onnxruntime

    graph, needed = model.graph, set(outputs)
    for index in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[index].output):
            del graph.node[index]
        else:
            needed.update(graph.node[index].input)
    del graph.output[:]
    graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, outputs))
    content = model.SerializeToString()
    return onnxruntime.InferenceSession(content, session_options(), ["CPUExecutionProvider"])
