"""Our own small agent: it shows a model the task and the files, once, and writes the files that come back."""

import posixpath
import re
import time
from collections.abc import Mapping

from agent_eval.agents.coding.driver import Placed, Reader, Setting, Task
from agent_eval.agents.coding.placing import INSTRUCTION_FILE, place_text, refuse_keys, refuse_treatments
from agent_eval.agents.coding.treatment import SKILL_FILE
from agent_eval.core.endings import Ending
from agent_eval.core.evidence import OUTPUT
from agent_eval.core.outcomes import Attempt
from agent_eval.core.transcript import AgentInfo, Step, ToolCall, Transcript
from agent_eval.sandbox.protocol import Backend, Damaged, Image, Sandbox

LARGEST_SOURCE = 20_000
MOST_SOURCE = 60_000
LARGEST_INSTRUCTIONS = 1 << 20

_NOT_SOURCE = re.compile(r"(^|/)(\.|node_modules/|__pycache__/|[^/]*\.egg-info/)|(\.lock|-lock\.json)$")
_BLOCK = re.compile(r"^(?P<fence>`{3,})(?P<info>[^`\n]*)\n(?P<body>.*?)^(?P=fence)[ \t]*$", re.MULTILINE | re.DOTALL)
_PATH = re.compile(r"[\w./-]{0,200}\w\.[A-Za-z]\w{0,9}\b")
# The embedded model is held to the form of the reply, which small models otherwise forget.
_ONE_BLOCK = r"```[a-z]{1,12}\n([^`\n][^\n]*\n|\n)+```"


class BasicDriver:
    def __init__(self, setting: Setting) -> None:
        refuse_keys(setting, ("version", "max_turns", "max_cost", "env", "secrets"))
        refuse_treatments(setting, ("env", "mcp", "subagents"), setting.agent.model)
        self._setting = setting
        self._endpoints = {name: setting.agent.endpoint(arm.model) for name, arm in setting.arms.items()}

    def ready(self) -> Mapping[str, str]:
        revisions = {endpoint.model: self._setting.providers.ready(endpoint) for endpoint in self._endpoints.values()}
        return {f"model {model}": revision for model, revision in revisions.items() if revision}

    def install(self, backend: Backend, image: Image) -> Image:
        return image

    def place(self, arm: str, image: Image, read: Reader) -> list[Placed]:
        return place_text(self._setting.arms[arm], self._setting.resources.store, read)

    def launch(self, arm: str, image: Image) -> tuple[str, Mapping[str, str]]:
        return "", {}

    def attempt(self, task: Task) -> Attempt:
        endpoint = self._endpoints[task.arm]
        with task.backend.start(task.image, task.limits) as sandbox:
            sources, instructions = _look(sandbox)
            target = only_target(task.prompt, sources)
            request = _request(task.prompt, sources, instructions, target)
            began = time.monotonic()
            reply = self._setting.providers.chat(
                endpoint,
                [{"role": "user", "content": request}],
                timeout=task.timeout,
                seed=task.seed,
                shape=_ONE_BLOCK if target else rf"([\w./-]+\n{_ONE_BLOCK}\n?)+",
            )
            seconds, files = time.monotonic() - began - reply.waited, files_in(reply.text, target)
            ending, reason = reply.ending, reply.reason
            try:
                sandbox.write({path: text.encode(errors="replace") for path, text in files.items()})
                sandbox.save_changes(task.changes)
            except Damaged as damage:
                ending, reason = Ending.CRASHED, str(damage)
        task.evidence.write(OUTPUT, reply.text)
        task.evidence.write_transcript(_transcript(endpoint.model, request, reply.text, files))
        texts = self._setting.arms[task.arm].texts(self._setting.resources.store)
        delivered = all(text.strip() in request for text in texts.values()) if texts else None
        return Attempt(
            ending=ending, reason=reason, seconds=seconds, model=endpoint.model, usage=reply.usage, delivered=delivered
        )


def _look(sandbox: Sandbox) -> tuple[dict[str, str], list[str]]:
    """The small source files, nearest the top first, and the text of the instruction files."""
    sizes = sandbox.listing()
    guides = sorted(
        (
            path
            for path in sizes
            if path == INSTRUCTION_FILE or re.fullmatch(rf"\.agents/skills/[^/]+/{SKILL_FILE}", path)
        ),
        reverse=True,
    )
    shown, room = [], MOST_SOURCE
    for path in sorted(sizes, key=lambda path: (path.count("/"), path)):
        if path not in guides and not _NOT_SOURCE.search(path) and sizes[path] <= min(LARGEST_SOURCE, room):
            shown.append(path)
            room -= sizes[path] + len(path)
    found = sandbox.read([*shown, *guides], LARGEST_INSTRUCTIONS)
    texts = {path: data.decode("utf-8-sig", "replace") for path, data in found.items() if b"\0" not in data}
    return {path: texts[path] for path in shown if path in texts}, [texts[path] for path in guides if path in texts]


def only_target(prompt: str, sources: Mapping[str, str]) -> str | None:
    """The file that a code block without a name must be meant for, if there can be no doubt."""
    named = {path for path in _PATH.findall(prompt) if path in sources}
    candidates = named or set(_PATH.findall(prompt)) or set(sources)
    return next(iter(candidates)) if len(candidates) == 1 else None


def _request(prompt: str, sources: Mapping[str, str], instructions: list[str], target: str | None) -> str:
    def fenced(path: str, text: str) -> str:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
        return f"{path}\n{fence}\n{text.rstrip()}\n{fence}"

    form = "Reply with each file that you change or add: its path on one line, then all of it in a code block."
    if target:
        form = f"Reply with all of the new {target} in a code block. Put the path above the block of any other file."
    files = [fenced(path, text) for path, text in sources.items()]
    return "\n\n".join([*files, form, prompt.strip(), *(text.strip() for text in instructions)])


def files_in(reply: str, target: str | None) -> dict[str, str]:
    """The files that a reply holds. A path that leaves the workspace is passed over."""
    named: dict[str, str] = {}
    unnamed: list[str] = []
    end = 0
    for block in _BLOCK.finditer(reply := reply.replace("\r\n", "\n")):
        above = reply[end : block.start()].rstrip().rpartition("\n")[2].strip("#*`: ")
        label = re.sub(r"(?i)^(file|path)\W+", "", above)
        paths = _PATH.findall(block["info"]) or ([label] if re.fullmatch(r"[\w./-]*[./][\w./-]*\w", label) else [])
        if paths:
            named[posixpath.normpath(paths[0])] = block["body"]
        else:
            unnamed.append(block["body"])
        end = block.end()
    files = ({target: unnamed[0]} if target and unnamed else {}) | named
    return {path: text for path, text in files.items() if posixpath.normpath(path).split("/")[0] not in ("", "..")}


def _transcript(model: str, request: str, reply: str, files: Mapping[str, str]) -> Transcript:
    calls = [
        ToolCall(tool_call_id=f"write-{number}", function_name="write_file", arguments={"path": path})
        for number, path in enumerate(files, 1)
    ]
    steps = [
        Step(step_id=1, source="user", message=request),
        Step(step_id=2, source="agent", message=reply, tool_calls=calls or None),
    ]
    return Transcript(agent=AgentInfo(name="basic", model_name=model), steps=steps)
