"""Response suites beside AgenticAssure: the same file, the same adapter, and each whole command timed.

Run `python -m benchmarks.suites`, which takes about two minutes. It exits 1 if a target is missed.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPEATS = 5

ADAPTERS = """
import time
from agenticassure.results import AgentResult, ToolCall

class Instant:
    def run(self, input, context=None):
        order = input.split()[-1]
        call = ToolCall(name="find", arguments={"id": order})
        return AgentResult(output=f"Order {order} has shipped", tool_calls=[call])

class Slow(Instant):
    def run(self, input, context=None):
        time.sleep(0.05)
        return super().run(input, context)
"""


def write_suite(root: Path, count: int) -> None:
    scenario = """\
  - name: order_{0}
    input: Where is order A{0}
    expected_output: A{0}
    expected_tools: [find]
    scorers: [passfail, regex]
    metadata: {{regex_pattern: 'A\\d+ has (shipped|arrived)'}}
    tags: [orders]
"""
    (root / f"{count}.yaml").write_text("scenarios:\n" + "".join(map(scenario.format, range(count))))
    (root / "adapters.py").write_text(ADAPTERS)


def seconds(root: Path, tool: str, count: int, adapter: str) -> float:
    """Both tools exit with 0 only if every scenario passed."""
    command = [str(Path(sys.executable).with_name(tool)), "run", f"{count}.yaml", "--adapter", f"adapters.{adapter}"]
    command += ["--output", "json"] if tool == "agenticassure" else []
    environment = {**os.environ, "PYTHONPATH": str(root), "AGENT_EVAL_CACHE": str(root / "cache")}
    # Both run from bytecode, as an installed package does.
    environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(root / "bytecode")}
    start = time.perf_counter()
    subprocess.run(command, cwd=root, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def medians(root: Path, *runs: tuple[str, int, str], repeats: int = REPEATS) -> list[float]:
    """The runs take turns, so that a busy moment weighs on all of them."""
    rounds = [[seconds(root, *run) for run in runs] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        write_suite(root, 1000)
        write_suite(root, 10_000)
        instant = [("agenticassure", 1000, "Instant"), ("agent-eval", 1000, "Instant")]
        theirs, ours, large = medians(root, *instant, ("agent-eval", 10_000, "Instant"))
        theirs_slow, ours_slow = medians(root, ("agenticassure", 1000, "Slow"), ("agent-eval", 1000, "Slow"), repeats=1)
    rows = [
        ("1,000 scenarios, 50 ms agent, against agenticassure", ours_slow, theirs_slow, 0.1),
        ("1,000 scenarios, instant agent, against agenticassure", ours, theirs, 2),
        ("10,000 scenarios against 1,000", large, ours, 11),
    ]
    for title, taken, other, most in rows:
        print(f"{title}: {taken:.2f} s / {other:.2f} s = {taken / other:.3g} (target: at most {most:g})")
    sys.exit(any(taken / other > most for _, taken, other, most in rows))


if __name__ == "__main__":
    main()
