"""A sentence encoder that is only a table of words, in which fruits are alike, and so are tools."""

import json

import numpy as np
from onnx import TensorProto, helper, numpy_helper

FRUITS = ["apple", "pear", "plum", "fig", "kiwi"]
TOOLS = ["hammer", "saw", "drill", "file", "vice"]
WORDS = ["[UNK]", *FRUITS, *TOOLS]
WIDTH = 8


def embeddings(seed=0):
    table = np.random.default_rng(seed).normal(0, 0.1, (len(WORDS), WIDTH)).astype(np.float32)
    table[1:, seed] += np.repeat([2, -2], len(FRUITS))
    table[:, -1] += 1
    return table


def write_encoder(folder, seed=0, output="last_hidden_state", busy_work=0, **configs):
    """`configs` maps more files to their JSON. Each unit of `busy_work` is a matrix product."""
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["step0"])]
    for step in range(busy_work):
        nodes.append(helper.make_node("MatMul", [f"step{step}", "same"], [f"step{step + 1}"]))
    nodes.append(helper.make_node("Identity", [f"step{busy_work}"], [output]))
    constants = {"table": embeddings(seed), "same": np.eye(WIDTH, dtype=np.float32)}
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "tokens"])],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, ["texts", "tokens", WIDTH])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    tokenizer = {
        "version": "1.0",
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    files = {name: json.dumps(config).encode() for name, config in configs.items()}
    files = {"tokenizer.json": json.dumps(tokenizer).encode(), **files}
    for name, data in {"onnx/model.onnx": model.SerializeToString(), **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def orders(numbers):
    """Rows that never name the last fruit or the last tool."""
    things = [(word, "grocer") for word in FRUITS[:-1]] + [(word, "smith") for word in TOOLS[:-1]]
    return [
        {"note": f"please send one {things[n % 8][0]} no{n}", "label": things[n % 8][1]}
        for n in numbers
    ]
