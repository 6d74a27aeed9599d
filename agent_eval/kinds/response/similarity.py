"""How alike two texts are in meaning, by a sentence embedding model that runs on this machine."""

import importlib.util
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agent_eval.core.errors import FatalError, missing_extra
from agent_eval.core.once import Once

MODEL = "Xenova/all-MiniLM-L6-v2"
VARIABLE = "AGENT_EVAL_EMBEDDINGS"
"""Names another model on huggingface.co, or a folder, with the same files."""

_FILES = ("tokenizer.json", "onnx/model.onnx")
_MOST_TOKENS = 256


class Embeddings:
    def __init__(self, say: Callable[[str], None]) -> None:
        self.name = os.environ.get(VARIABLE) or MODEL
        self._say = say
        self._loaded: Once[None, tuple[Any, Any]] = Once()

    def load(self) -> tuple[Any, Any]:
        return self._loaded.get(None, self._load)

    def similarity(self, one: str, other: str) -> float:
        """The cosine, from 0 to 1. Rounding lets equal texts meet a threshold of 1."""
        return min(max(round(float(self._embed(one) @ self._embed(other)), 5), 0), 1)

    def _embed(self, text: str) -> Any:
        import numpy

        tokenizer, session = self.load()
        ids = numpy.array([tokenizer.encode(text[: 100 * _MOST_TOKENS]).ids], dtype="int64")
        feed = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        mean = session.run(None, {each.name: feed[each.name] for each in session.get_inputs()})[0][0].mean(axis=0)
        return mean / numpy.linalg.norm(mean)

    def _load(self) -> tuple[Any, Any]:
        if not all(map(importlib.util.find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
            raise missing_extra("the similarity scorer", "similarity")
        import onnxruntime
        import tokenizers

        try:
            words, weights = map(self._file, _FILES)
            tokenizer = tokenizers.Tokenizer.from_file(words)
            tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(_MOST_TOKENS)
            return tokenizer.compile(), onnxruntime.InferenceSession(weights, providers=["CPUExecutionProvider"])
        # The errors of the hub, the tokenizer and the runtime share no base.
        except Exception as error:
            raise FatalError(
                f"the embedding model {self.name} could not be loaded: {str(error).strip().partition(chr(10))[0]}",
                f"Check the connection, or set {VARIABLE} to a folder with {' and '.join(_FILES)}.",
            ) from error

    def _file(self, name: str) -> str:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        if Path(self.name).is_dir():
            return str(Path(self.name, name))
        if isinstance(cached := try_to_load_from_cache(self.name, name), str):
            return cached
        self._say(f"Downloading {name} of {self.name} from huggingface.co. This happens once.")
        return hf_hub_download(self.name, name)
