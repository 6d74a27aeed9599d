"""What the formats that are graded by Vitest share."""

import json
import shlex
from collections.abc import Sequence

from agent_eval.importers.source import Table

IMAGE = "node:22-slim"
SECONDS = 600
OWN_CONFIG = "vitest.grader.config.mjs"

_WITH_VITEST = "[ -x node_modules/.bin/vitest ] || npm install --no-save --no-audit --no-fund vitest@3"


class Package(Table):
    scripts: dict[str, str] = {}
    packageManager: str = ""

    @property
    def manager(self) -> str:
        return next((f"corepack {name}" for name in ("pnpm", "yarn") if self.packageManager.startswith(name)), "npm")

    def install(self) -> list[str]:
        return [f"{self.manager} install", _WITH_VITEST]


def script(lines: Sequence[str]) -> str:
    return "".join(f"{line}\n" for line in ("set -e", *lines))


def vitest(config: str, tests: Sequence[str] = (), report: str = "junit.xml") -> str:
    options = ["--config", config, "--reporter=default", "--reporter=junit", f"--outputFile.junit={report}"]
    return shlex.join(["node_modules/.bin/vitest", "run", *options, *tests])


def config_for(tests: Sequence[str]) -> str:
    return f"export default {{ test: {{ include: {json.dumps(list(tests))}, fileParallelism: false }} }};\n"
