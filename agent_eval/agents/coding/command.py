"""Any program as an agent."""

import re
from collections.abc import Mapping

from agent_eval.agents.coding.driver import Placed, Reader, Setting, Task
from agent_eval.agents.coding.placing import place_text, refuse_keys, refuse_treatments
from agent_eval.core.endings import Ending
from agent_eval.core.evidence import OUTPUT
from agent_eval.core.outcomes import Attempt
from agent_eval.core.text import Capture, clip
from agent_eval.core.transcript import AgentInfo, Step, Transcript
from agent_eval.sandbox.protocol import Backend, Damaged, Exit, Image

TRY_AGAIN = 75
LONGEST_MESSAGE = 200_000

_SCRIPT = re.compile(r"\s*(?:\S*/)?(?:(?:ba|da)?sh|python[\d.]*|node|ruby|perl)\s+([^\s;&|<>-][^\s;&|<>]*)")
_MISSING = re.compile(r"No such file|can(?:not|'t) open|Cannot find module", re.IGNORECASE)
_NOT_RUNNABLE = re.compile(r"([^\s:]+): (?:(?:command )?not found|Permission denied|No such file or directory)$")


class CommandDriver:
    def __init__(self, setting: Setting) -> None:
        refuse_keys(setting, ("temperature", "max_tokens"))
        refuse_treatments(setting, ())
        self._setting = setting

    def ready(self) -> Mapping[str, str]:
        for arm in self._setting.arms:
            self._expanded(self._variables(arm))
        return {}

    def install(self, backend: Backend, image: Image) -> Image:
        return image

    def place(self, arm: str, image: Image, read: Reader) -> list[Placed]:
        return place_text(self._setting.arms[arm], self._setting.resources.store, read)

    def launch(self, arm: str, image: Image) -> tuple[str, Mapping[str, str]]:
        return self._setting.agent.command or "", self._variables(arm)

    def attempt(self, task: Task) -> Attempt:
        agent, (command, variables) = self._setting.agent, self.launch(task.arm, task.image)
        model = self._setting.arms[task.arm].model or agent.model
        stdout, stderr = Capture(), Capture()
        seconds = None
        try:
            with task.backend.start(task.image, task.limits, open_network=task.open_network) as sandbox:
                ended = sandbox.run(
                    command,
                    timeout=task.timeout,
                    stdin=task.prompt.encode(),
                    env=self._expanded(variables) | {"AGENT_EVAL_TRIAL": str(task.trial)},
                    stdout=stdout.write,
                    stderr=stderr.write,
                )
                seconds, (ending, reason) = ended.seconds, ending_of_exit(ended, command, stderr.text(), task)
                sandbox.save_changes(task.changes)
        except Damaged as damage:
            task.changes.truncate(0)
            ending, reason = Ending.CRASHED, str(damage)
        errors = stderr.text()
        task.evidence.write(OUTPUT, stdout.text() + (f"\n--- standard error ---\n{errors}" if errors else ""))
        steps = [
            Step(step_id=1, source="user", message=task.prompt),
            Step(step_id=2, source="agent", message=clip(stdout.text().strip(), LONGEST_MESSAGE)),
        ]
        task.evidence.write_transcript(Transcript(agent=AgentInfo(name=agent.name, model_name=model), steps=steps))
        return Attempt(ending=ending, reason=reason, seconds=seconds, model=model)

    def _variables(self, arm: str) -> dict[str, str]:
        agent, treatment = self._setting.agent, self._setting.arms[arm]
        facts = {"AGENT_EVAL_MODEL": treatment.model or agent.model, "AGENT_EVAL_EFFORT": agent.effort}
        secrets = {name: f"${{{name}}}" for name in agent.secrets}
        return {name: fact for name, fact in facts.items() if fact} | secrets | agent.env | treatment.env

    def _expanded(self, variables: Mapping[str, str]) -> dict[str, str]:
        return {name: self._setting.resources.secrets.expand(value) for name, value in variables.items()}


def ending_of_exit(ended: Exit, command: str, errors: str, task: Task) -> tuple[Ending, str]:
    last = errors.strip().rpartition("\n")[2]
    if ended.timed_out:
        return Ending.TIMEOUT, f"the agent timed out after {task.timeout:g} s"
    if ended.code == 0:
        return Ending.FINISHED, ""
    if ended.out_of_memory:
        return Ending.LIMIT, f"the agent ran out of memory: its limit is {task.limits.memory_mb:,} MB"
    if ended.code == TRY_AGAIN:
        return Ending.TRANSIENT, f"the agent asked to be tried again (exit {TRY_AGAIN}): {last}"
    if missing := _not_started(ended.code, command, errors):
        return Ending.BROKEN, f"the agent's command could not be started: the sandbox cannot run '{missing}'"
    return Ending.CRASHED, f"the agent exited with code {ended.code}" + (f": {last}" if last else "")


def _not_started(code: int, command: str, errors: str) -> str | None:
    """What the command itself names and the sandbox lacks. A program that the agent chose to call is its own fault."""
    if code in (126, 127) and (named := _NOT_RUNNABLE.search(errors.strip()[-1000:])) and named[1] in command:
        return named[1]
    if script := _SCRIPT.match(command):
        name = script[1].strip("'\"").removeprefix("./")
        absent = re.compile(rf"(?:open(?: file)?|module|^\S+:) '?\S*{re.escape(name)}'?(?::(?! line| \d)|$)")
        if any(_MISSING.search(line) and absent.search(line) for line in errors[:1000].splitlines()[:6]):
            return name
    return None
