"""The name of every rule, by which users waive its findings."""

from agent_eval.core.errors import Place
from agent_eval.core.findings import Finding

BLOCKING = ("arm-parity", "grader-broken", "grader-exposed", "no-work-needed", "solution-fails")
"""What these find would make a run's result meaningless, whatever the reason, so they cannot be waived."""
WAIVABLE = """accepts-broken always-passes bad-pattern condition-not-yielded duplicate-arm duplicate-name every-key
    exact-prose example-is-task expectation-on-stub field-not-yielded fixture-clue fixture-holds-solution
    fixture-holds-treatment fixture-previews-task guard-fails input-breaks-schema internal-field less-protected
    missing-expected-output missing-mock no-hypothesis no-scorer no-solution no-tags only-truthy passes-untouched
    placeholder-input prompt-checklist prompt-lists-grader prompt-names-treatment prompt-restates-treatment
    prompt-uses-terms same-everywhere several-changes stale-output startup-error stub-breaks-schema too-specific
    tools-untested treatment-holds-solution unknown-action unknown-guard unknown-node unknown-tool unreachable-agent
    unread-expectation unrealistic-timeout unstable-grader yields-added""".split()  # noqa: SIM905
_WARNING = ("fixture-previews-task", "less-protected", "no-solution", "prompt-uses-terms")


def finding(rule: str, message: str, remedy: str, place: Place | None, arm: str | None = None) -> Finding:
    """For the rules on arms and on workspace scenarios. Those of other kinds choose a severity for each finding."""
    effect = "blocks" if rule in BLOCKING else "warns" if rule in _WARNING else "fails"
    return Finding(rule=rule, message=message, remedy=remedy, place=place, severity=effect, arm=arm)
