"""A tiny ONNX embedding model, in which each word of one topic has the same vector."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

TOPICS = (
    ("dorms", "residence", "halls", "rooms"),
    ("car", "parking", "permits", "garage"),
    ("food", "dining", "meals", "cafeteria"),
    ("cost", "tuition", "fees"),
    ("volcano",),
)


def vector_of(text, topics=TOPICS):
    words = "".join(c if c.isalnum() else " " for c in text.lower()).split()
    return np.array([sum(word in topic for word in words) for topic in topics], float)


def write_model(folder, topics=TOPICS, shared=0.0, configs=None):
    """`shared` is added to every token's vector, so that any two texts have a high cosine."""
    words = ["[UNK]", *(word for topic in topics for word in topic)]
    table = np.array([[*vector_of(word, topics), shared] for word in words], np.float32)
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])],
        "topics",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "tokens"])],
        [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(table, "table")],
    )
    folder.mkdir(parents=True, exist_ok=True)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), folder / "model.onnx")
    vocabulary = {word: number for number, word in enumerate(words)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    for name, content in {"tokenizer.json": tokenizer, **(configs or {})}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    return str(folder)
