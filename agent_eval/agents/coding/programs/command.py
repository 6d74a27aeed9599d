"""Any program of the user's."""

from collections.abc import Mapping

from agent_eval.agents.coding.program import PLACEHOLDER_KEY, Launch, Program


class Command(Program):
    wires = ("chat", "responses", "messages", "gemini")

    def __init__(self, line: str) -> None:
        self._line = line

    def command(self, launch: Launch) -> str:
        return self._line

    def variables(self, launch: Launch) -> Mapping[str, str]:
        variables = {"AGENT_EVAL_MODEL": launch.model, "AGENT_EVAL_EFFORT": launch.effort}
        if launch.gateway:
            variables |= dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{launch.gateway}/v1")
            variables |= dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), launch.gateway)
            variables |= dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), PLACEHOLDER_KEY)
        return {name: value for name, value in variables.items() if value}

    def prompt(self, text: str) -> str:
        return text
