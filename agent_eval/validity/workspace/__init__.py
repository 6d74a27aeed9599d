"""Checks on workspace scenarios and their experiments."""

from agent_eval.kinds.workspace.bench import WorkspaceBench, WorkspaceExperiment
from agent_eval.validity.review import Review
from agent_eval.validity.workspace.graders import review_graders
from agent_eval.validity.workspace.lint import review_texts
from agent_eval.validity.workspace.parity import review_parity


def review(experiment: WorkspaceExperiment, bench: WorkspaceBench, thorough: bool) -> Review:
    total = review_texts(experiment)
    total.add(review_parity(experiment, bench))
    total.add(review_graders(experiment, bench, thorough))
    return total
