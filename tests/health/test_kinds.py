"""Sets that are not chains."""

from agent_eval.health.wording import summary
from tests.support import workspace
from tests.support.watched import check, edit

SUITE = {
    "desk.py": """
        class Desk:
            def run(self, message, context=None):
                return "We open at nine and close at five."
    """,
    "scenarios/hours.yaml": """
        suite: {name: hours, agent: desk.Desk, config: {fail_fast: true}}
        scenarios:
          - {name: opens, input: When do you open, expected_output: nine}
          - {name: closes, input: When do you close, expected_output: five}
    """,
}


def test_a_response_suite_is_scored_to_its_end_and_triaged(project):
    project.write(SUITE)
    assert check().health.job.score == 100
    edit(project, "desk.py", "We open at nine and close at five.", "Ask someone else.")
    health = check().health
    assert (health.job.state, health.band, health.causes[0].symptom) == ("completed", "REGRESSED", "everything-at-once")
    assert "last healthy: We open at nine and close at five.\n    this job: Ask someone else." in summary(health)
    assert health.changes.setup


def test_a_coding_agent_is_watched_under_its_treatment(project, local_sandbox):
    workspace.lay_out(project, baseline="guide")
    assert check(workspace.EXPERIMENT, sandbox="local").health.job.score == 100
    edit(project, "treatments/guide.md", "tangerine", "plum")
    health = check(workspace.EXPERIMENT, sandbox="local").health
    assert (health.band, health.causes[0].symptom) == ("REGRESSED", "one-agent")
    assert "the treatment: the content of instructions" in health.changes.setup[0]
