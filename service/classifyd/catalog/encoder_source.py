"""Reads a sentence encoder from a folder, or from the model hub. None of its code is run."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from classifyd.errors import ClassifydError, Invalid
from classifyd.extras import needing_extra
from classifyd.model.inputs.text_encoder import EncoderFiles, Pooling, Session

MOST_TOKENS = 512

# Quantised weights come first: they are about three times as fast, and as accurate.
_GRAPHS = [
    folder + name
    for name in ("model_quantized.onnx", "model_quint8_avx2.onnx", "model.onnx")
    for folder in ("onnx/", "")
]
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_LENGTHS: dict[str, Callable[[Any], Any]] = {
    "sentence_bert_config.json": lambda config: config.get("max_seq_length"),
    _TOKENIZER: lambda config: (config.get("truncation") or {}).get("max_length"),
    "tokenizer_config.json": lambda config: config.get("model_max_length"),
    "config.json": lambda config: config.get("max_position_embeddings"),
}
"""Where a model may state its length. The first that does so counts."""
_POOLING_FLAGS: dict[str, Pooling] = {
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_lasttoken": "lasttoken",
}


def download(name: str) -> Path:
    """`name` may end in @ and a revision. The folder that is returned is named for the commit."""
    with needing_extra("text", "A text encoder"):
        import huggingface_hub as hub
    repository, _, wanted = name.partition("@")
    revision = wanted or None
    try:
        listed = hub.list_repo_files(repository, revision=revision)
        files = [*[graph for graph in _GRAPHS if graph in listed][:1], _POOLING, *_LENGTHS]
        return Path(hub.snapshot_download(repository, revision=revision, allow_patterns=files))
    except Exception as error:  # Its errors and those of its HTTP client have no common base.
        cause = f"it is no folder here, and the model hub did not give it ({_first_line(error)})"
        raise _unusable(name, cause) from error


def read_folder(folder: Path, name: str) -> tuple[EncoderFiles, int]:
    """The encoder, once it has been seen to work, and the width of its vectors."""
    graph = next((folder / path for path in _GRAPHS if (folder / path).is_file()), None)
    if graph is None:
        raise _unusable(name, "it has no ONNX weights, such as onnx/model.onnx")
    try:
        stated = (length(_json(folder / path)) for path, length in _LENGTHS.items())
        files = EncoderFiles(
            pooling=_pooling(_json(folder / _POOLING), name),
            max_tokens=int(min(next(filter(None, stated), MOST_TOKENS), MOST_TOKENS)),
            tokenizer=(folder / _TOKENIZER).read_text("utf-8"),
            graph=graph.read_bytes(),
        )
        session = Session(files)
        short, long = session.encode("a"), session.encode("a b " * MOST_TOKENS)
    except ClassifydError:
        raise
    except Exception as error:  # onnxruntime's errors have no common base.
        raise _unusable(name, _first_line(error)) from error
    if session.output == "logits" or short.ndim != 1 or short.shape != long.shape:
        raise _unusable(name, f"its output {session.output!r} is no sentence's vector")
    if not np.isfinite([short, long]).all():
        raise _unusable(name, "its vectors are not finite")
    return files, len(short)


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else {}


def _pooling(config: dict[str, Any], name: str) -> Pooling:
    """The mean unless the model says otherwise, as in sentence-transformers."""
    flags = [key for key, value in config.items() if key.startswith("pooling_mode_") and value]
    modes = [_POOLING_FLAGS.get(flag, flag) for flag in flags]
    modes = modes or [config.get("pooling_mode", "mean")]
    for pooling in _POOLING_FLAGS.values():
        if modes == [pooling]:
            return pooling
    raise _unusable(name, f"its pooling is {modes}, and not one of mean, cls, max and lasttoken")


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")[:300] or type(error).__name__


def _unusable(name: str, cause: str) -> Invalid:
    return Invalid("bad_text_encoder", f"The text encoder {name!r} cannot be used: {cause}.")
