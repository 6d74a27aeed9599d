"""The embedded model: downloaded once, and run on the one thread that may touch it."""

import json
import os
import random
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from agent_eval.core.endings import Ending
from agent_eval.core.errors import FatalError, InfrastructureError, InputError, missing_extra
from agent_eval.core.model import digest
from agent_eval.core.outcomes import Usage
from agent_eval.core.text import clip
from agent_eval.models.endpoint import Endpoint
from agent_eval.models.faults import stopped
from agent_eval.models.reply import Message, Question, Reply, Shape
from agent_eval.models.wires.base import Answer

T = TypeVar("T")

_FILES = ["*.safetensors", "*.json", "*.jinja", "merges.txt", "tokenizer.model"]
_NO_DOWNLOAD = (
    "For an example that needs no download, run `make demo-scripted` (experiments/scripted.yaml). "
    "Its agent is scripted, not a model."
)
_TEMPERATURE, _TOP_K, _MAX_TOKENS = 0.7, 40, 1024


class LocalModel:
    def __init__(self, name: str, say: Callable[[str], None]) -> None:
        self._name = name
        self._say = say
        self._owner = ThreadPoolExecutor(1, "local-model")
        self._closed = threading.Event()
        self._loading = threading.Lock()
        self._runner: Any = None
        self._revision = ""

    def load(self) -> str:
        """Gives the revision: a commit on the hub, or a hash of a folder's file names, sizes and settings."""
        with self._loading:
            if self._runner is None:
                if not (find_spec("mistralrs") and find_spec("huggingface_hub")):
                    raise missing_extra("A local: model", "local")
                # The download stays on the caller's thread, where Ctrl-C can end it.
                folder, self._revision = _locate(self._name, self._say)
                self._runner = self._on_owner(lambda: _start(folder))
        return self._revision

    def ask(self, endpoint: Endpoint, question: Question) -> Reply:
        if question.tools:
            raise InputError(
                "a local: model cannot be offered tools", "Serve it with Ollama or vLLM, and give base_url."
            )
        asked = time.monotonic()
        self.load()
        return self._on_owner(lambda: self._generate(endpoint, question, time.monotonic() - asked))

    def close(self) -> None:
        self._closed.set()
        self._owner.shutdown(wait=False, cancel_futures=True)

    def _on_owner(self, work: Callable[[], T]) -> T:
        try:
            return self._owner.submit(work).result()
        except (CancelledError, RuntimeError):
            if self._closed.is_set():
                raise stopped() from None
            raise

    def _generate(self, endpoint: Endpoint, question: Question, waited: float) -> Reply:
        deadline = time.monotonic() + question.timeout
        answer, usage = Answer(), Usage(cost_usd=0)
        try:
            # Streaming is what lets a timeout or the end of the run stop the model.
            request = _request(endpoint, question.messages, question.shape)
            for chunk in self._runner.send_chat_completion_request(request):
                if self._closed.is_set():
                    raise stopped()
                choice = chunk.choices[0]
                answer.pieces.append(choice.delta.content or "")
                if counts := chunk.usage:
                    usage = Usage(input_tokens=counts.prompt_tokens, output_tokens=counts.completion_tokens, cost_usd=0)
                if choice.finish_reason == "length":
                    answer.ending = Ending.LIMIT
                elif not choice.finish_reason and time.monotonic() > deadline:
                    answer.ending = Ending.TIMEOUT
                    break
        except ValueError as error:
            if "sequence length is greater" in str(error):
                return Reply(usage=usage, ending=Ending.LIMIT, reason=_cause(error), waited=waited)
            raise InfrastructureError(f"the model {self._name} failed: {_cause(error)}") from error
        return Reply.of(answer, usage, waited)


def _request(endpoint: Endpoint, messages: Sequence[Message], shape: Shape) -> Any:
    import mistralrs

    return mistralrs.ChatCompletionRequest(
        model="default",
        messages=[{"role": message["role"], "content": message["content"]} for message in messages],
        temperature=_TEMPERATURE if endpoint.temperature is None else endpoint.temperature,
        top_k=_TOP_K,
        max_tokens=endpoint.max_tokens or _MAX_TOKENS,
        stream=True,
        grammar=shape if shape is None or isinstance(shape, str) else json.dumps(shape),
        grammar_type=None if shape is None else "regex" if isinstance(shape, str) else "json_schema",
    )


def _start(folder: Path) -> Any:
    # The runtime's notes on loading would break into the progress display.
    os.environ.setdefault("RUST_LOG", "error")
    import mistralrs

    try:
        which: Any = mistralrs.Which.Plain(model_id=str(folder))
        runner: Any = mistralrs.Runner(which=which, in_situ_quant="Q8_0", token_source="none")
        # Its sampler always starts from one seed, which cannot be set on a CPU. Drawing some tokens first keeps
        # shards and resumed runs from repeating each other's replies.
        skip = Endpoint(model="default", max_tokens=random.SystemRandom().randint(1, 24))
        list(runner.send_chat_completion_request(_request(skip, [{"role": "user", "content": "Tell a story."}], None)))
        return runner
    except ValueError as error:
        raise FatalError(f"the model in {folder} cannot be loaded: {_cause(error)}", _NO_DOWNLOAD) from error


def _locate(name: str, say: Callable[[str], None]) -> tuple[Path, str]:
    folder = Path(name).expanduser().absolute()
    if _is_whole(folder):
        files = sorted(path for path in folder.iterdir() if path.is_file())
        sizes = [(path.name, path.stat().st_size) for path in files]
        return folder, digest(sizes, (folder / "config.json").read_text("latin-1"))
    if folder.exists() or name.startswith((".", "/", "~")) or name.count("/") != 1:
        raise InputError(
            f"'{name}' is neither a model's folder nor a name on huggingface.co",
            "Give a folder with config.json, tokenizer.json and safetensors weights, or OWNER/MODEL.",
        )
    folder = _download(name, say)
    return folder, folder.name


def _download(name: str, say: Callable[[str], None]) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, "config.json")
        if isinstance(cached, str) and _is_whole(Path(cached).parent):
            return Path(cached).parent
        say(f"Downloading {name} from huggingface.co. This happens once.")
        folder = Path(snapshot_download(name, allow_patterns=_FILES, ignore_patterns=["*/*"]))
    # The hub's errors share no base: they come from its HTTP library, its storage library and the file system.
    except Exception as error:
        raise FatalError(f"the model {name} could not be downloaded: {_cause(error)}", _NO_DOWNLOAD) from error
    if not _is_whole(folder):
        raise FatalError(f"the download of {name} lacks safetensors weights or a tokenizer", _NO_DOWNLOAD)
    return folder


def _cause(error: Exception) -> str:
    return clip(str(error).strip().partition("\n")[0], 300)


def _is_whole(folder: Path) -> bool:
    """An interrupted download leaves some files out. Split weights are named PART-of-COUNT."""
    weights = [path.stem for path in folder.glob("*.safetensors")]
    expected = max((int(tail) for stem in weights if (tail := stem.partition("-of-")[2]).isdigit()), default=1)
    needed = ("config.json", "tokenizer.json", "tokenizer_config.json")
    return len(weights) >= expected and all((folder / name).is_file() for name in needed)
