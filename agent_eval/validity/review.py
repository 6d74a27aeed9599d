"""What checking an experiment gives back."""

from dataclasses import dataclass, field

from agent_eval.core.findings import Finding


@dataclass(frozen=True)
class Matrix:
    """How a scenario's grader judged each known state of the workspace."""

    scenario: str
    guards: tuple[str, ...]
    columns: dict[str, dict[str, str]]
    """For each state, the status of each capability."""


@dataclass
class Review:
    findings: list[Finding] = field(default_factory=list)
    matrices: list[Matrix] = field(default_factory=list)
    parity: dict[str, tuple[str, ...]] = field(default_factory=dict)
    judgment: list[str] = field(default_factory=list)
    """Questions that no program can answer."""

    def add(self, other: "Review") -> None:
        """The same scenario may be in several experiments, and is reported once."""
        self.findings = list(dict.fromkeys(self.findings + other.findings))
        self.matrices += [matrix for matrix in other.matrices if matrix not in self.matrices]
        self.parity |= {arm: tuple(dict.fromkeys(self.parity.get(arm, ()) + new)) for arm, new in other.parity.items()}
        self.judgment = list(dict.fromkeys(self.judgment + other.judgment))

    @property
    def open(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.waived]

    @property
    def passed(self) -> bool:
        return all(finding.severity == "warns" for finding in self.open)
