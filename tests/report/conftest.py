import pytest

from agent_eval.core.evidence import DIFF, OUTPUT
from agent_eval.core.findings import Finding
from agent_eval.core.outcomes import Capability, Grade
from agent_eval.report.files import write_reports
from tests.support.browser import browser, page  # noqa: F401
from tests.support.example_run import transcript, write_example
from tests.support.runs import make_manifest, make_record, write_run


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return write_reports(write_example(tmp_path_factory.mktemp("example"), hypothesis="The guide helps."))


@pytest.fixture
def saying(tmp_path):
    """A reported run in which everything that a user or an agent can write is one text, followed by its place."""

    def build(text):
        name, arm, agent = f"{text} scenario", f"{text} arm", f"{text} agent"
        manifest = make_manifest(
            [name],
            ["control", arm],
            [agent],
            trials=1,
            name=f"{text} experiment",
            hypothesis=f"{text} hypothesis",
            labels={"note": f"{text} label"},
            parity={arm: [f"{text} parity"]},
            findings=[Finding(rule="leak", message=f"{text} finding", remedy="Fix it.")],
        )
        written = {"prompt": f"{text} prompt", "tags": (f"{text} tag",), "metadata": {"owner": f"{text} metadata"}}
        manifest = manifest.model_copy(update={"scenarios": (manifest.scenarios[0].model_copy(update=written),)})
        missed = Capability(name=f"{text} capability", status="failed", message=f"{text} message", quotes=[text])
        grade = Grade(capabilities=[missed], details={"rows": [{f"{text} key": f"{text} cell"}]})
        records = [
            make_record(name, agent, side, 1, "failed", grade=grade, reason=text, seconds=1, evidence=f"evidence/{at}")
            for at, side in enumerate(("control", arm))
        ]
        run = write_run(tmp_path / "run", manifest, records)
        evidence = run.evidence(records[0])
        evidence.write(DIFF, f"+++ b/{text} path\n+{text} diff\n")
        evidence.write(OUTPUT, f"{text} output")
        evidence.write(f"{text.replace('/', '')[:100]} file", "more")
        evidence.write_transcript(transcript(f"{text} reply"))
        return write_reports(run)

    return build
