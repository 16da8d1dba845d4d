"""A pretrained sentence encoder, whose vectors are inputs to the network. It is never trained."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from threading import Lock
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from classifyd.extras import needing_extra
from classifyd.tables.typed import Dataset

Vector = NDArray[np.float16]
Pooling = Literal["mean", "cls", "max", "lasttoken"]

_POOLED = "sentence_embedding"
_CHARACTERS_PER_TOKEN = 16
"""More than any language needs. Cutting there spares tokenising what would be dropped."""


@dataclass(frozen=True)
class EncoderFiles:
    """All that decides an encoder's vectors."""

    pooling: Pooling
    max_tokens: int
    tokenizer: str
    graph: bytes

    def to_bytes(self) -> bytes:
        """A line of JSON, and then the ONNX file."""
        header = asdict(self)
        graph = header.pop("graph")
        return b"\n".join([json.dumps(header).encode(), graph])

    @staticmethod
    def from_bytes(data: bytes) -> "EncoderFiles":
        header, graph = data.split(b"\n", 1)
        return EncoderFiles(**json.loads(header), graph=graph)


class Session:
    """The files, loaded. Threads may share it, but it must not be made before a fork."""

    def __init__(self, files: EncoderFiles) -> None:
        with needing_extra("text", "A text encoder"):
            import onnxruntime
            import tokenizers
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        # Otherwise quantised sums overflow on processors without VNNI, and the answers differ.
        options.add_session_config_entry("session.x64quantprecision", "1")
        self._graph = onnxruntime.InferenceSession(files.graph, options, ["CPUExecutionProvider"])
        self._input_names = [each.name for each in self._graph.get_inputs()]
        outputs = [each.name for each in self._graph.get_outputs()]
        self.output = _POOLED if _POOLED in outputs else outputs[0]
        tokenizers.set_max_threads(1)
        tokenizer = tokenizers.Tokenizer.from_str(files.tokenizer)
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(files.max_tokens)
        self._tokenizer = tokenizer.compile()
        self._most_characters = files.max_tokens * _CHARACTERS_PER_TOKEN
        self._pooling = files.pooling

    def encode(self, text: str) -> Vector:
        """Of length 1.

        Texts are never batched: a quantised graph scales its numbers by the largest among them,
        so a text's vector would depend on its neighbours.
        """
        ids = np.array([self._tokenizer.encode(text[: self._most_characters]).ids or [0]], np.int64)
        offered = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        feed = {name: offered[name] for name in self._input_names if name in offered}
        tokens = np.atleast_2d(self._graph.run([self.output], feed)[0][0])
        pooled = _POOLINGS[self._pooling](tokens.astype(np.float32))
        return (pooled / (np.linalg.norm(pooled) or 1)).astype(np.float16)


_POOLINGS: dict[Pooling, Callable[[NDArray[np.float32]], NDArray[np.float32]]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "lasttoken": lambda tokens: tokens[-1],
}


class TextEncoder:
    """Its files are read when the first text needs them."""

    def __init__(self, name: str, sha256: str, width: int, read: Callable[[], bytes]) -> None:
        self.name, self.sha256, self.width = name, sha256, width
        self.known: dict[str, Vector] = {}
        """Vectors that need not be worked out again. A job puts those of its texts here."""
        self._read = read
        self._lock = Lock()
        self._session: Session | None = None

    def to_json(self) -> dict[str, str]:
        return {"name": self.name, "sha256": self.sha256}

    def encode(self, text: str) -> Vector:
        if (vector := self.known.get(text)) is not None:
            return vector
        with self._lock:
            self._session = self._session or Session(EncoderFiles.from_bytes(self._read()))
        return self._session.encode(text)

    def encode_all(self, texts: Iterable[str], out: NDArray[np.float64]) -> None:
        """Writes a row for each text. That of a missing one is NaN."""
        vectors = {"": np.full(self.width, np.nan, np.float16)}
        for row, text in enumerate(texts):
            if text not in vectors:
                vectors[text] = self.encode(text)
            out[row] = vectors[text]


@dataclass(frozen=True, kw_only=True)
class EncodedDataset(Dataset):
    """A job's rows, with an encoder that knows their texts."""

    text_encoder: TextEncoder


def encoder_of(dataset: Dataset) -> TextEncoder | None:
    return dataset.text_encoder if isinstance(dataset, EncodedDataset) else None
