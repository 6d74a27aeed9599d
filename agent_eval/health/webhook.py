"""Posting a job's health. The address and the headers may be secrets, so no message quotes them."""

import html
import re
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field

from pydantic_core import to_json
from yarl import URL

from agent_eval.core.errors import AgentEvalError, InputError
from agent_eval.core.secrets import Secrets
from agent_eval.health.assessment import Health

SECONDS = 10
PAUSES = (0.5, 2)
MOST_CAUSES = 20

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


@dataclass(frozen=True)
class Webhook:
    url: URL = field(repr=False)
    headers: dict[str, str] = field(repr=False)

    @classmethod
    def of(cls, address: str, headers: Mapping[str, str], secrets: Secrets) -> "Webhook":
        """Fill in each `${NAME}`, and refuse what could not be sent."""
        address = secrets.expand(address).strip()
        values = {name: secrets.expand(value).strip() for name, value in headers.items()}
        try:
            url = URL(address)
        except ValueError:
            url = URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise InputError("the webhook's address is not an http or https URL", "Correct it.")
        if not all(_HEADER_NAME.fullmatch(name) and value.isprintable() for name, value in values.items()):
            raise InputError("a header of the webhook is not valid", "Write it on one line, as 'Name: value'.")
        return cls(url, values)

    def post(self, message: Mapping[str, object]) -> str:
        """Returns what went wrong, if anything did. A fault that may pass is tried twice more."""
        import aiohttp

        from agent_eval.models.network import Network

        async def send() -> int:
            headers, timeout = {"Content-Type": "application/json", **self.headers}, aiohttp.ClientTimeout(SECONDS)
            options = network.options(self.url)
            async with network.client.post(self.url, data=body, headers=headers, timeout=timeout, **options) as answer:
                return answer.status

        body = to_json(message)
        with closing(Network()) as network:
            for pause in (0, *PAUSES):
                time.sleep(pause)
                try:
                    status = network.run(send())
                except (aiohttp.ClientError, OSError, ValueError, AgentEvalError) as error:
                    problem = f"the webhook could not be reached ({type(error).__name__})"
                    continue
                problem = "" if 200 <= status < 300 else f"the webhook answered {status}"
                if status < 500 and status != 429:
                    break
        return problem


def about_job(health: Health) -> dict[str, object]:
    job = health.job
    drifted = ["Drift from the baseline."] if health.noise and health.noise.reading == "drift" else []
    return {
        "text": _text(f"{job.name}: {health.line}", *drifted, *health.advice, *health.escalate),
        **{name: getattr(job, name) for name in ("id", "set", "name", "created", "state", "score", "lost")},
        **{name: getattr(health, name) for name in ("line", "band", "change", "noise", "healthy", "escalate")},
        "scenarios": job.scenario_scores(),
        "causes": health.causes[:MOST_CAUSES],
    }


def about_failure(name: str) -> dict[str, object]:
    text = _text(f"{name}: Health unknown: the scheduled job could not be started. See `agent-eval schedule list`.")
    return {"text": text, "name": name, "state": "not run", "healthy": False}


def _text(*lines: str) -> str:
    """Chat services render it, so it gets no reply or error of an agent's, and can mention nobody."""
    return html.escape("\n".join(lines), quote=False).replace("@", "@\u200b")
