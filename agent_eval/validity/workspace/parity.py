"""Arm parity: what is really inside a treatment's sandbox, against the control's."""

import json
import re
from collections.abc import Iterator, Mapping

from agent_eval.agents.coding.program import SETTINGS
from agent_eval.core.errors import InfrastructureError
from agent_eval.core.findings import Finding
from agent_eval.core.model import digest
from agent_eval.core.once import Once
from agent_eval.core.settings import remembered
from agent_eval.core.text import Capture
from agent_eval.kinds.workspace.bench import WorkspaceBench, WorkspaceCell, WorkspaceExperiment
from agent_eval.sandbox.protocol import Image, Limits
from agent_eval.spec.design import CONTROL
from agent_eval.validity.review import Review
from agent_eval.validity.rules import finding

MOST_LISTED = 40

# Each line is a value, a tab, and what it is the value of. Outside the workspace, the home and the agent's
# settings, a treatment only adds files, and names are enough to show them. A later line outranks an earlier one.
_SURVEY = r"""
find "$PWD" "$HOME" -xdev -type f -perm -100 | sed 's/^/yes	executable /'
find "$PWD" "$HOME" -xdev -type l | sed 's/^/yes	link /'
find / -xdev \( -path /proc -o -path /sys -o -path /dev -o -path "$PWD" -o -path "$HOME" \) -prune -o ! -type d -print |
    sed 's/^/yes	file /'
find "$PWD" "$HOME" $SETTINGS -xdev -type f -exec cksum {} + | sed 's/^\([0-9]*\) [0-9]* /\1	file /'
env | sed -n 's/^\([A-Za-z_][A-Za-z0-9_]*\)=.*/yes	variable \1/p'
echo "$(id -u):$(id -g)	user"; echo "$(uname -n)	host name"; echo "$(ulimit -a | cksum)	limits"
""".replace("$SETTINGS", SETTINGS)


def review_parity(experiment: WorkspaceExperiment, bench: WorkspaceBench) -> Review:
    review = Review()
    cells = [cell for cell in experiment.cells() if cell.arm != CONTROL]
    if not cells:
        return review
    surveyor = _Surveyor(bench)
    with bench.preparing() as pool:
        compared = list(zip(cells, pool.map(surveyor.differences, cells), strict=True))
    for arm, treatment in experiment.arms.items():
        own = [(cell, differences) for cell, differences in compared if cell.arm == arm]
        listed = list(dict.fromkeys(f"{what} {how}" for _, differences in own for what, how in differences.items()))
        listed += [f"model is {treatment.model}"] if treatment.model else []
        if own and not listed and not treatment.setup:
            raise treatment.error("this treatment changes nothing in any sandbox", "The fixture already has it all.")
        if own:
            more = [f"and {len(listed) - MOST_LISTED:,} more"] if len(listed) > MOST_LISTED else []
            review.parity[arm] = (*listed[:MOST_LISTED], *more)
        review.findings += [finding for cell, differences in own for finding in _unaccounted(cell, differences, bench)]
    return review


class _Surveyor:
    def __init__(self, bench: WorkspaceBench) -> None:
        self._bench = bench
        self._surveys: Once[str, dict[str, str]] = Once()

    def differences(self, cell: WorkspaceCell) -> dict[str, str]:
        driver = self._bench.drivers[cell.agent.key]
        images = {arm: self._bench.stages.get(cell.scenario, cell.agent.key, arm).image for arm in (CONTROL, cell.arm)}
        launches = [
            {"command": command} | {f"variable {name}": value for name, value in variables.items()}
            for command, variables in (driver.launch(arm, image) for arm, image in images.items())
        ]
        control, treated = images.values()

        def compare() -> bytes:
            return json.dumps(_compared(self._survey(control), self._survey(treated))).encode()

        key = digest(_SURVEY, control.id, treated.id)
        inside: dict[str, str] = {} if control.id == treated.id else json.loads(remembered("parity", key, compare))
        return inside | _compared(*launches)

    def _survey(self, image: Image) -> dict[str, str]:
        def look() -> dict[str, str]:
            output = Capture(512 << 20)
            with self._bench.backend.start(image, Limits()) as sandbox:
                if sandbox.run(_SURVEY, timeout=600, stdout=output.write).timed_out:
                    raise InfrastructureError("listing a sandbox's files took over 10 minutes", "Use a smaller image.")
            return {what: value for value, what in re.findall(r"^(\S[^\t\n]*)\t(.*)$", output.text(), re.MULTILINE)}

        return self._surveys.get(image.id, look)


def _compared(control: Mapping[str, str], treated: Mapping[str, str]) -> dict[str, str]:
    return {
        what: "added" if what not in control else "removed" if what not in treated else "changed"
        for what in sorted(control.keys() | treated.keys())
        if control.get(what) != treated.get(what)
    }


def _unaccounted(cell: WorkspaceCell, differences: Mapping[str, str], bench: WorkspaceBench) -> Iterator[Finding]:
    treatment = cell.treatment
    paths = bench.placed_paths(bench.stages.get(cell.scenario, cell.agent.key, cell.arm))

    def accounted(what: str) -> bool:
        sort, _, name = what.partition(" ")
        if sort in ("file", "executable", "link"):
            return bool(treatment.setup) or name in paths
        # Another model may have another provider, for which the agent needs other variables.
        return name in treatment.env or (bool(treatment.model) and sort in ("command", "variable"))

    if stray := [f"{what} {how}" for what, how in differences.items() if not accounted(what)]:
        message = f"in {cell.scenario.name}, '{cell.arm}' differs from the control by more than its treatment"
        remedy = "Look for a link or a file in the fixture where the treatment needs a folder."
        yield finding("arm-parity", f"{message}: {', '.join(stray[:10])}", remedy, treatment.place(), cell.arm)
