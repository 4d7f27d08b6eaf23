"""What a bug is, and whether a tool's answer names its guilty line."""

import json
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WRITES = ("bad write", "overflow")
BUILDS = [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O0"), ("clang", "-O2")]

Frame = tuple[str, int]  # a file's name without its folder, and a line


@dataclass
class Case:
    """One bug in one build, ready to run."""

    name: str
    kind: str  # the verdict that `why` should give
    command: list[str]
    guilty: set[Frame]  # empty if nobody is to blame
    own_files: set[str]  # of the program, as opposed to libc's and the compiler's
    options: Sequence[str] = ()  # of `why`
    input: str = ""

    def run(self, *tool: object, timeout: float = 280) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            [*map(str, tool), *self.command],
            input=self.input,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
            cwd=Path(self.command[0]).parent,
        )

    def fails(self) -> bool:
        """Whether the bug shows in this build. One that needs --at has no failure to show."""
        return "--at" in self.options or self.run("setarch", "-R").returncode != 0

    def is_named_by(self, stack: list[Frame]) -> bool:
        """A write must be the innermost of the program's frames. An allocation or a free may be
        further out, since programs call those through wrappers and destructors."""
        own = [frame for frame in stack if frame[0] in self.own_files]
        return bool(self.guilty.intersection(own[:1] if self.kind in WRITES else own))

    def ask_why(self, debugdctl: Path) -> "Answer":
        done = self.run(debugdctl, "why", "--json", *self.options, "--")
        events = [json.loads(line) for line in done.stdout.splitlines()]
        verdicts = [event for event in events if event["event"] == "verdict"]
        if not verdicts:
            raise RuntimeError(f"no verdict on {self.name}:\n{done.stderr[-2000:]}")
        return Answer(self, verdicts[-1])

    def is_named_in_report(self, report: str) -> bool:
        """For the text of ASan or valgrind. Any of its stacks counts, in any of its errors."""
        stacks: list[list[Frame]] = [[]]
        for line in report.splitlines():
            if re.match(r" *#0 |==\d+== +at ", line):
                stacks.append([])
            if place := re.match(r"(?: *#\d+|==\d+== +(?:at|by)) .*?([\w.+-]+):(\d+)\b\S*$", line):
                stacks[-1].append((place[1], int(place[2])))
        return any(self.is_named_by(stack) for stack in stacks)


@dataclass
class Answer:
    case: Case
    verdict: dict[str, Any]

    @property
    def stack(self) -> list[Frame]:
        frames = self.verdict["stack"] or []
        return [(Path(frame["file"]).name, frame["line"]) for frame in frames if frame["file"]]

    @property
    def is_right(self) -> bool:
        if not self.case.guilty:
            return bool(self.verdict["kind"] == self.case.kind and self.verdict["stack"] is None)
        return self.case.is_named_by(self.stack)

    @property
    def is_certain_and_wrong(self) -> bool:
        blames = self.verdict["stack"] is not None and self.verdict.get("certain", True)
        return bool(blames and not self.is_right)

    def __str__(self) -> str:
        wanted = ", ".join(f"{name}:{line}" for name, line in sorted(self.case.guilty)[:2])
        return (
            f"{self.case.name}: expected {self.case.kind} {wanted}; "
            f"got {self.verdict['kind']}: {self.verdict['message']}"
        )


def marked_lines(source: Path) -> set[Frame]:
    """The lines with a GUILTY comment. GUILTY FRAME stands for the whole function that follows."""
    found = set()
    is_in_frame = False
    for number, line in enumerate(source.read_text(errors="replace").splitlines(), 1):
        if is_in_frame or "/* GUILTY" in line:
            found.add((source.name, number))
        is_in_frame = "GUILTY FRAME" in line or (is_in_frame and line != "}")
    return found


def build_name(compiler: str, flags: Sequence[str]) -> str:
    """For file names. `env` would take a path with an = in it for a variable."""
    return "".join([compiler, *flags]).replace("=", "-")
