"""The driver of every agent that runs inside the sandbox."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from agent_eval.agents.coding import mcp
from agent_eval.agents.coding.arm import PORT, Arm
from agent_eval.agents.coding.documents import Subagent
from agent_eval.agents.coding.driver import Placed, Reader, Setting, Task
from agent_eval.agents.coding.exits import ending_of_exit, is_quota_notice, told_by
from agent_eval.agents.coding.installing import Installer
from agent_eval.agents.coding.placing import merged, place_files, place_text
from agent_eval.agents.coding.program import Program, Told
from agent_eval.agents.coding.refusals import is_relayed, refuse_misfits, refuse_network, refuse_unseen_spending
from agent_eval.agents.coding.uptake import Lookout, Uptake
from agent_eval.core.endings import Ending, ending_of
from agent_eval.core.evidence import OUTPUT
from agent_eval.core.outcomes import Attempt, Usage
from agent_eval.core.text import Capture, clip
from agent_eval.core.transcript import AgentInfo, Step, Transcript
from agent_eval.models.hosts import Service
from agent_eval.sandbox.changes import read_changes
from agent_eval.sandbox.protocol import Backend, Damaged, Image, Sandbox
from agent_eval.spec.design import CONTROL

if TYPE_CHECKING:
    from agent_eval.models.gateway.session import Session

LONGEST_MESSAGE = 200_000
LARGEST_SETTINGS = 16 << 20


@dataclass
class _Run:
    stdout: Capture = field(default_factory=Capture)
    stderr: Capture = field(default_factory=Capture)
    told: Told = field(default_factory=Told)
    seconds: float | None = None
    outcome: tuple[Ending, str] = (Ending.FINISHED, "")


class SandboxedDriver:
    def __init__(self, setting: Setting, program: Program) -> None:
        relayed = is_relayed(setting, program)
        refuse_misfits(setting, program, relayed=relayed)
        self._setting = setting
        self._program = program
        self._secrets = setting.resources.secrets
        self._arms = {name: Arm(setting.agent, program, arm, relayed=relayed) for name, arm in setting.arms.items()}
        self._installer = Installer(setting, program)
        self._lookout = Lookout(setting, program)

    def ready(self) -> Mapping[str, str]:
        agent, providers = self._setting.agent, self._setting.providers
        for arm in self._arms.values():
            arm.start("", expand=self._secrets.expand)
            self._services(arm)
            if arm.endpoint:
                providers.ready(arm.endpoint, wire=arm.wire, subscription=arm.token, max_cost=agent.max_cost)
        control = self._arms[CONTROL]
        if not control.endpoint:
            refuse_unseen_spending(self._setting)
        if not self._program.package:
            return {}
        if control.endpoint and not control.token:
            # A bad key should not have to wait for an installation.
            providers.try_key(control.endpoint, control.wire)
        return {f"version of {agent.key}": self._installer.version}

    def install(self, backend: Backend, image: Image) -> Image:
        return self._installer.install(backend, image)

    def place(self, arm: str, image: Image, read: Reader) -> list[Placed]:
        program, store, treatment = self._program, self._setting.resources.store, self._setting.arms[arm]
        files = self._arms[arm].start(image.home).files
        if arm != CONTROL:
            files = dict(sorted(files.items() - self._arms[CONTROL].start(image.home).files.items()))
        files = merged(files, image.home, read)
        for subagent in (Subagent.read(store, file) for file in treatment.subagents):
            files[f"{image.home}/{program.subagent_file}".replace("{}", subagent.name)] = program.subagent(subagent)
        servers = [Placed(one.files, f"{mcp.FOLDER}/{name}") for name, one in treatment.mcp.items() if one.files]
        text = place_text(treatment, store, read, program.instruction_files, program.skills_folder)
        return [*text, *servers, *place_files(files, store)]

    def launch(self, arm: str, image: Image) -> tuple[str, Mapping[str, str]]:
        return self._arms[arm].start(image.home)[:2]

    def attempt(self, task: Task) -> Attempt:
        arm, run, started = self._arms[task.arm], _Run(), Future[Sandbox]()
        refuse_network(self._setting, task, relayed=bool(arm.endpoint))
        with self._gateway(arm, task, started) as session:
            ports = {PORT: session.accept} if session else None
            try:
                with task.backend.start(task.image, task.limits, open_network=task.open_network, ports=ports) as box:
                    started.set_result(box)
                    self._run(box, arm, task, session, run)
            except Damaged as damage:
                task.changes.truncate(0)
                run.outcome = Ending.CRASHED, str(damage)
            finally:
                started.cancel()
        if session and session.denied_hosts:
            run.stderr.write(f"\nThe gateway refused: {', '.join(sorted(session.denied_hosts))}\n".encode())
        return self._concluded(run, task, session if arm.endpoint else None)

    @contextmanager
    def _gateway(self, arm: Arm, task: Task, started: Future[Sandbox]) -> Iterator["Session | None"]:
        """A trial that needs no way out gets none, which saves a container."""
        if not (arm.endpoint or task.allowed_hosts or arm.remote):
            yield None
            return

        def stop() -> None:
            if started.done() and not started.cancelled():
                started.result().interrupt()

        with self._setting.providers.gateway(
            arm.endpoint,
            wire=arm.wire,
            subscription=arm.token,
            max_turns=self._setting.agent.max_turns,
            max_cost=self._setting.agent.max_cost,
            open_network=task.open_network,
            allowed_hosts=task.allowed_hosts,
            services=self._services(arm),
            watch=self._lookout.watch(task) if arm.endpoint else None,
            on_stop=stop,
        ) as session:
            yield session

    def _services(self, arm: Arm) -> dict[str, Service]:
        expand = self._secrets.expand
        return {
            path: Service(expand(one.url or ""), {k: expand(v) for k, v in one.headers.items()}, self._secrets.scrub)
            for path, one in arm.remote.items()
        }

    def _run(self, sandbox: Sandbox, arm: Arm, task: Task, session: "Session | None", run: _Run) -> None:
        proxy = bool(task.allowed_hosts) and not task.open_network
        start = arm.start(task.image.home, sandbox.ports.get(PORT, PORT), proxy=proxy, expand=self._secrets.expand)
        # The image has the files as they usually are. It cannot have a secret, or know that the port was taken.
        if unusual := start.files.items() - arm.start(task.image.home).files.items():
            files = merged(dict(unusual), task.image.home, partial(_text_in, sandbox))
            sandbox.write({path: text.encode() for path, text in files.items()})
        ended = sandbox.run(
            start.command,
            timeout=task.timeout,
            stdin=self._program.prompt(task.prompt).encode(),
            env=start.variables | {"AGENT_EVAL_TRIAL": str(task.trial)},
            stdout=run.stdout.write,
            stderr=run.stderr.write,
            paused=session.waited if session else None,
        )
        run.seconds, run.told = ended.seconds, told_by(run.stdout.text(), self._program.read)
        run.outcome = ending_of_exit(ended, start.command, run.stderr.text(), run.told, task)
        sandbox.save_changes(task.changes)

    def _concluded(self, run: _Run, task: Task, session: "Session | None") -> Attempt:
        """`session` is None if the model's traffic was not seen."""
        agent, model = self._setting.agent, self._arms[task.arm].model or None
        output, errors = run.stdout.text(), run.stderr.text()
        task.evidence.write(OUTPUT, output + (f"\n--- standard error ---\n{errors}" if errors else ""))
        about = AgentInfo(name=agent.name, version=self._installer.version, model_name=model)
        seen = session.transcript(about) if session else Transcript(agent=about, steps=[])
        message = output.strip() if agent.command else run.told.message
        task.evidence.write_transcript(_completed(seen, task.prompt, clip(message, LONGEST_MESSAGE)))
        ending, reason = self._ending(run, task, session, (run.told.error or message or errors).strip())
        uptake = Uptake()
        if session and session.requests:
            whole = ending is Ending.FINISHED and not (seen.extra or {}).get("cut_short")
            uptake = self._lookout.uptake(task, session.seen, session.tools, seen, whole=whole)
        usage = session.usage if session else Usage()
        return Attempt(ending=ending, reason=reason, seconds=run.seconds, model=model, usage=usage, **uptake._asdict())

    def _ending(self, run: _Run, task: Task, session: "Session | None", last_words: str) -> tuple[Ending, str]:
        # An error is returned rather than raised, so that what the attempt cost stays on record.
        if session and (error := session.error):
            return ending_of(error), ". ".join(filter(None, (error.cause, error.remedy)))
        if session and session.ending:
            return session.ending, session.reason
        ending, reason = run.outcome
        answered = session.requests if session else run.told.message
        if answered or ending not in (Ending.FINISHED, Ending.CRASHED):
            return run.outcome
        if is_quota_notice(last_words) and not _changed_anything(task):
            return Ending.BROKEN, f"the agent did nothing, and says that its quota is spent: {last_words}"
        # In another arm, a treatment may be why it crashed.
        if not self._setting.agent.command and (task.arm == CONTROL or ending is Ending.FINISHED):
            return Ending.BROKEN, f"the agent ended with no answer from its model: {reason or last_words}"
        return run.outcome


def _text_in(sandbox: Sandbox, path: str) -> str:
    return b"".join(sandbox.read([path], LARGEST_SETTINGS).values()).decode(errors="replace")


def _completed(seen: Transcript, prompt: str, message: str) -> Transcript:
    """With the prompt and the final message, where the model's traffic did not show them."""
    steps = seen.steps or [Step(step_id=1, source="user", message=prompt)]
    if message and message.strip() != seen.final_message.strip():
        steps = [
            *steps,
            Step(step_id=len(steps) + 1, source="agent", message=message.encode(errors="replace").decode()),
        ]
    return seen.model_copy(update={"steps": steps})


def _changed_anything(task: Task) -> bool:
    task.changes.seek(0)
    with suppress(Damaged):
        return any(read_changes(task.changes))
    return True
