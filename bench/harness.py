"""What every benchmark uses: building targets, timing commands, and recording comparisons."""

import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("BUILD", "build")
DEBUGDCTL = BUILD / "debugdctl"
GDB = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off"]


@dataclass
class Run:
    seconds: float
    output: str  # standard output and error

    def number(self, name: str) -> float:
        """From a NAME=VALUE that the target printed."""
        found = re.search(rf"\b{name}=([-+.e0-9]+)", self.output)
        if not found:
            raise RuntimeError(f"no {name} in:\n{self.output[-2000:]}")
        return float(found[1])


@dataclass
class Row:
    job: str
    ours: float
    unit: str
    peer: str = ""
    theirs: float = 0
    ratio: str = ""
    goal: str = ""
    met: bool = True


def gdb(*commands: str) -> list[str]:
    return [*GDB, *(word for command in commands for word in ("-ex", command))]


def last_event(path: Path) -> Any:
    """The summary of a JSON Lines file."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 4096, 0))
        return json.loads(file.read().splitlines()[-1])


def peak_megabytes(*argv: object) -> float:
    """The peak memory of the command and all its descendants, counting shared pages once."""

    def kilobytes(pid: str) -> int:
        try:
            own = re.search(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)
            lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
        except OSError:
            return 0
        return (int(own[1]) if own else 0) + sum(map(kilobytes, "".join(lists).split()))

    quiet = subprocess.DEVNULL
    process = subprocess.Popen([*map(str, argv)], stdin=quiet, stdout=quiet, stderr=quiet)
    peak = 0
    while process.poll() is None:
        peak = max(peak, kilobytes(str(process.pid)))
        time.sleep(0.005)
    return peak / 1024


def median(measure: Callable[[], float], times: int = 3) -> float:
    return statistics.median(measure() for _ in range(times))


class Bench:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch  # on tmpfs
        self.rows: list[Row] = []

    def compile(self, source: str, *flags: str) -> Path:
        """Builds a file of bench/programs. The tmpfs may not allow running it."""
        program = BUILD / "bench" / "".join([Path(source).stem, *flags]).replace("/", "_")
        program.parent.mkdir(exist_ok=True)
        command = ["gcc", "-g", "-O2", "-pthread", "-D_GNU_SOURCE", "-o", str(program)]
        subprocess.run([*command, ROOT / "bench/programs" / source, *flags], check=True)
        return program

    def run(self, *argv: object, status: int | None = 0, stdout: Path | None = None) -> Run:
        with tempfile.TemporaryFile("w+", errors="replace", dir=self.scratch) as output:
            sink = stdout.open("w") if stdout else output
            start = time.monotonic()
            process = subprocess.Popen(
                [str(word) for word in argv], stdin=subprocess.DEVNULL, stdout=sink, stderr=output
            )
            process.wait()
            seconds = time.monotonic() - start
            output.seek(0)
            run = Run(seconds, output.read())
        if status is not None and process.returncode != status:
            raise RuntimeError(f"{argv} ended with {process.returncode}:\n{run.output[-2000:]}")
        return run

    @contextmanager
    def started(self, argv: Sequence[object]) -> Iterator["subprocess.Popen[str]"]:
        """A target that has printed its first line. It is killed afterwards."""
        pipe = subprocess.PIPE
        with subprocess.Popen([*map(str, argv)], stdin=pipe, stdout=pipe, text=True) as process:
            try:
                assert process.stdout and process.stdout.readline()
                yield process
            finally:
                process.kill()

    def faster(
        self, job: str, ours: float, peer: str, theirs: float, unit: str, goal: float = 2
    ) -> None:
        """Records our cost and another tool's, which should be `goal` times ours."""
        ratio = theirs / ours
        text = f"{short(ratio)}x better" if ratio >= 1 else f"{short(1 / ratio)}x worse"
        self.add(Row(job, ours, unit, peer, theirs, text, f"{goal:g}x better", ratio >= goal))

    def within(self, job: str, ours: float, base: str, cost: float, unit: str, goal: float) -> None:
        """Records our cost and a lower bound. Ours should be at most `goal` times that."""
        ratio = ours / cost
        self.add(Row(job, ours, unit, base, cost, f"{short(ratio)}x", f"{goal:g}x", ratio <= goal))

    def figure(self, job: str, ours: float, unit: str, most: float | None = None) -> None:
        goal = "" if most is None else f"{most:g} {unit}"
        self.add(Row(job, ours, unit, goal=goal, met=most is None or ours <= most))

    def add(self, row: Row) -> None:
        self.rows.append(row)
        theirs = f"{short(row.theirs)} {row.unit}" if row.peer else ""
        goal = row.goal + ("" if row.met else " (missed)")
        cells = [row.job, f"{short(row.ours)} {row.unit}", row.peer, theirs, row.ratio, goal]
        print("|", " | ".join(cells), "|", flush=True)


def short(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
