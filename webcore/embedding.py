"""The text embedding model: finding its files, and turning a text into an int8 vector.

The libraries of the extra `semantic` are imported on first use.
"""

import hashlib
import json
import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from webcore.arrays import Array
from webcore.errors import ModelError

MAX_TOKENS = 256  # of a passage or a query

_LIBRARIES = ("onnxruntime", "tokenizers", "huggingface_hub")
# The first that a model has is used. A quantised one is faster, and a quarter of the size.
_NETWORKS = (
    "onnx/model_quantized.onnx",
    "onnx/model_quint8_avx2.onnx",
    "onnx/model.onnx",
    "model_quantized.onnx",
    "model.onnx",
)
_TOKENIZER, _POOLING, _LENGTH, _PROMPTS = _CONFIGS = (
    "tokenizer.json",
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
)
_INPUT_TYPES = {"tensor(int64)": np.int64, "tensor(int32)": np.int32}
_EXACT_FLOAT32 = 1 << 24  # every integer up to this is a float32


def require_extra() -> None:
    if not all(map(find_spec, _LIBRARIES)):
        raise ModelError(
            'search by meaning needs an extra; in the source folder, run: pip install ".[semantic]"'
        )


class ModelFiles:
    """A model in the layout of sentence-transformers. `name` is a folder or a Hugging Face id."""

    def __init__(self, name: str) -> None:
        self.name = name
        require_extra()
        with _loading(name):
            self.folder = folder = Path(name) if Path(name).is_absolute() else _downloaded(name)
            if not folder.is_dir():
                raise ModelError(f"the model's folder {folder} does not exist")
            network, self.tokenizer = _network_in(folder), folder / _TOKENIZER
            if network is None or not self.tokenizer.is_file():
                raise ModelError(f"the model {name} needs a model.onnx and a {_TOKENIZER}")
            self.network = network
            pooling, prompts = self._config(_POOLING), self._config(_PROMPTS).get("prompts") or {}
            self.pooled_tokens = slice(None)
            if pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls":
                self.pooled_tokens = slice(1)
            if pooling.get("pooling_mode_lasttoken") or pooling.get("pooling_mode") == "lasttoken":
                self.pooled_tokens = slice(-1, None)
            self.query_prefix: str = prompts.get("query", "")
            self.passage_prefix: str = prompts.get("document") or prompts.get("passage", "")
            self.max_tokens = min(self._config(_LENGTH).get("max_seq_length") or 512, MAX_TOKENS)
            self.identity = self._digest()

    def _config(self, name: str) -> Any:
        path = self.folder / name
        return json.loads(path.read_bytes()) if path.is_file() else {}

    def _digest(self) -> str:
        """Covers all that a passage's vector depends on, and not where the model is kept."""
        options = self.pooled_tokens, self.passage_prefix, self.max_tokens
        digest = hashlib.sha256(repr(options).encode())
        weights = sorted(self.network.parent.glob(self.network.name + "*"))  # `model.onnx_data` too
        for path in (self.tokenizer, *weights):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:32]


def _network_in(folder: Path) -> Path | None:
    return next((folder / each for each in _NETWORKS if (folder / each).is_file()), None)


def _downloaded(name: str) -> Path:
    """A model that is in Hugging Face's cache is used as it is, with no request."""
    import huggingface_hub as hub
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    for each in _NETWORKS:
        if isinstance(cached := hub.try_to_load_from_cache(name, each), str):
            return Path(cached).parents[each.count("/")]
    files = hub.list_repo_files(name)
    network = next((each for each in _NETWORKS if each in files), None)
    if network is None or _TOKENIZER not in files:
        raise ModelError(f"the model {name} has no ONNX file or no {_TOKENIZER}; choose another")
    others = [f for f in files if f != network and (f in _CONFIGS or f.startswith(network))]
    for each in others:
        hub.hf_hub_download(name, each)
    # The network comes last, so that its presence means that the download is whole.
    return Path(hub.hf_hub_download(name, network)).parents[network.count("/")]


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except Exception as error:  # the errors of onnxruntime and the hub have no other common base
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise ModelError(f"the model {name} cannot be loaded ({cause})") from error


class Encoder:
    """Embeds one text at a time, so that a vector depends on nothing else. Threads may share it."""

    def __init__(self, files: ModelFiles) -> None:
        self.files = files
        with _loading(files.name):
            import onnxruntime
            import tokenizers

            tokenizer = tokenizers.Tokenizer.from_file(files.tokenizer)
            tokenizer.padding = None
            tokenizer.truncation = tokenizers.Truncation(files.max_tokens)
            self._tokenizer = tokenizer.compile()
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = options.inter_op_num_threads = 1
            options.log_severity_level = 4
            self._session = onnxruntime.InferenceSession(
                str(files.network), options, providers=["CPUExecutionProvider"]
            )
            self._inputs = {e.name: _INPUT_TYPES[e.type] for e in self._session.get_inputs()}
            outputs = [each.name for each in self._session.get_outputs()]
            self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
            self.dimensions = len(self.passage("a"))

    def query(self, text: str) -> Array:
        return self._embed(self.files.query_prefix + text)

    def passage(self, text: str) -> Array:
        return self._embed(self.files.passage_prefix + text)

    def _embed(self, text: str) -> Array:
        with _loading(self.files.name):
            ids = np.array([self._tokenizer.encode(text.encode(errors="replace").decode()).ids])
            given = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
                "position_ids": np.arange(ids.size)[None],
            }
            inputs = {name: given[name].astype(kind) for name, kind in self._inputs.items()}
            ((output,),) = self._session.run([self._output], inputs)
        return quantised(output[self.files.pooled_tokens].mean(0) if output.ndim == 2 else output)


def quantised(vector: Array) -> Array:
    """The vector's direction, in integers so small that a dot product is exact in float32."""
    largest = min(127, math.isqrt(_EXACT_FLOAT32 // len(vector)))
    scaled: Array = vector.astype(np.float64) * (largest / (float(np.abs(vector).max()) or 1.0))
    return scaled.round().astype(np.int8)


def cosines(vectors: Array, norms: Array, query: Array) -> Array:
    """Of each row with `query`. The sums are exact, so a row's result depends on no other row."""
    rows, factor = 512, query.astype(np.float32)  # a block of rows fits the processor's cache
    products = np.empty(len(vectors), np.float64)
    for first in range(0, len(vectors), rows):
        products[first : first + rows] = vectors[first : first + rows].astype(np.float32) @ factor
    quotients: Array = products / (norms * norms_of(query[None]))
    return quotients


def norms_of(vectors: Array) -> Array:
    """1 for a row of zeros, whose cosines are then 0."""
    norms: Array = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64).clip(1))
    return norms
