"""What an importer needs to know of a Dockerfile, and what it adds to one."""

import posixpath
import re

_SKILLS = re.compile(r"(\./)?skill(s|\[s\])/?\.?")
# Sandboxes have no capabilities, so apt could neither change to its own user nor write in that user's folders.
_PREPARE = """\
RUN mkdir -p /tests /solution /logs/verifier /logs/agent /logs/artifacts && chmod -R a+rwx /tests /solution /logs
RUN if [ -d /etc/apt/apt.conf.d ]; then echo 'APT::Sandbox::User "root";' >/etc/apt/apt.conf.d/99-as-root \\
    && rm -rf /var/cache/apt/archives/partial /var/lib/apt/lists/partial /var/lib/apt/lists/auxfiles; fi"""


class Dockerfile:
    """Only its last stage counts."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.workdir: str | None = None
        self.skill_folders: list[str] = []
        """Where it copies the folder of skills to."""
        self._user: str | None = None
        self._steps: list[str] = []
        joined = re.sub(r"\\[ \t]*\n", " ", re.sub(r"(?m)^[ \t]*#.*\n", "", text))
        for keyword, rest in re.findall(r"(?m)^[ \t]*(\w+)[ \t]+(.*)", joined):
            self._read(keyword.upper(), rest.strip())

    def _read(self, keyword: str, rest: str) -> None:
        if keyword == "FROM" and " import " not in rest:
            self.workdir, self._user, self.skill_folders = None, None, []
        elif keyword == "WORKDIR":
            self.workdir = None if "$" in rest else self._absolute(rest.strip("\"'"))
        elif keyword == "USER":
            self._user = rest
        elif keyword in ("COPY", "ADD", "RUN"):
            self._steps.append(rest)
            paths = [word for word in re.findall(r"[^\s\",]+", rest.strip("[]")) if not word.startswith("--")]
            if keyword != "RUN" and len(paths) == 2 and _SKILLS.fullmatch(paths[0]):
                self.skill_folders.append(self._absolute(paths[1]))

    def _absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.workdir or "/", path))

    def reaches_into(self, skills: list[str]) -> bool:
        return any(f"skills/{skill}" in step for step in self._steps for skill in skills)

    def extended(self, lines: list[str], user: str | None) -> str:
        """With the folders that Harbor's tasks expect, some more lines, and perhaps another user."""
        user = user or self._user
        added = [*["USER root"] * bool(user), _PREPARE, *lines, *[f"USER {user}"] * bool(user)]
        return "\n".join([self._text.rstrip(), "", "# Added on import.", *added, ""])
