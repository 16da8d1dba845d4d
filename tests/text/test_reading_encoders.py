"""An encoder's own files say how it pools and how much it reads; a wrong one is refused."""

import numpy as np
import pytest

from classifyd.catalog.encoder_source import read_folder
from classifyd.errors import Invalid
from classifyd.model.inputs.text_encoder import EncoderFiles, Session
from tests.text.tiny_encoder import WIDTH, WORDS, embeddings, write_encoder

POOLING = "1_Pooling/config.json"
TEXT = "apple saw drill"
TOKENS = embeddings()[[WORDS.index(word) for word in TEXT.split()]]


@pytest.mark.parametrize(
    ("configs", "expected"),
    [
        ({}, TOKENS.mean(axis=0)),
        ({POOLING: {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}}, TOKENS[0]),
        ({POOLING: {"pooling_mode_max_tokens": True}}, TOKENS.max(axis=0)),
        ({POOLING: {"pooling_mode": "lasttoken"}}, TOKENS[-1]),
        ({"tokenizer_config.json": {"model_max_length": 1e30}}, TOKENS.mean(axis=0)),
        (
            {
                "sentence_bert_config.json": {"max_seq_length": 2},
                "config.json": {"max_position_embeddings": 512},
            },
            TOKENS[:2].mean(axis=0),
        ),
    ],
)
def test_pooling_and_length_are_the_models_own(tmp_path, configs, expected):
    files, width = read_folder(write_encoder(tmp_path, **configs), "tiny")
    vector = Session(EncoderFiles.from_bytes(files.to_bytes())).encode(TEXT)
    assert width == WIDTH
    np.testing.assert_allclose(vector, expected / np.linalg.norm(expected), atol=1e-3)


@pytest.mark.parametrize(
    ("options", "damage", "cause"),
    [
        ({}, lambda folder: (folder / "onnx/model.onnx").unlink(), "no ONNX weights"),
        ({}, lambda folder: (folder / "onnx/model.onnx").write_text("version 1"), "protobuf"),
        ({}, lambda folder: (folder / "tokenizer.json").unlink(), "tokenizer.json"),
        ({POOLING: {"pooling_mode_weightedmean_tokens": True}}, None, "weightedmean"),
        ({"output": "logits"}, None, "no sentence's vector"),
    ],
)
def test_what_is_no_sentence_encoder_is_refused_with_the_cause(tmp_path, options, damage, cause):
    write_encoder(tmp_path, **options)
    if damage:
        damage(tmp_path)
    with pytest.raises(Invalid, match=f"'tiny' cannot be used.*{cause}"):
        read_folder(tmp_path, "tiny")
