"""debugd-gdbserver beside gdbserver under the same gdb, and beside lldb-server under the same lldb.
Much of each job is the debugger's own work, so the time that it waits is given too."""

import re
import statistics
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.harness import BUILD, Bench, gdb
from bench.loop import DEPTH, Loop

OURS = str(BUILD / "debugd-gdbserver")
PYTHON3 = Path("/usr/bin/python3")
START = "import time; start = time.monotonic(), time.thread_time()"
STOP = "print('lap', time.monotonic() - start[0], time.thread_time() - start[1])"
SCALES = {"s": 1, "ms": 1e3, "µs": 1e6}
TURNS = 3


@dataclass
class Job:
    name: str
    unit: str
    command: str
    count: int = 1  # of the things that the command does
    before: Sequence[str] = ()
    shows_wait: bool = False


@dataclass
class Lap:
    seconds: float
    busy: float  # the debugger's own CPU time


def read_laps(output: str) -> list[Lap]:
    return [Lap(*map(float, lap)) for lap in re.findall(r"^lap (\S+) (\S+)$", output, re.M)]


@contextmanager
def serving(server: str, program: Sequence[object] = (), pid: int = 0) -> Iterator[str]:
    """Gives the address. Over TCP: through a pipe, gdb makes a system call for each byte."""
    address, words = "127.0.0.1:0", [*map(str, program)]
    if server == "lldb-server":
        aim = ["--attach", str(pid)] if pid else ["--", *words]
        argv = ["lldb-server-19", "gdbserver", "--pipe", "1", address, *aim]
    else:
        argv = [server, "--once", *(["--attach", address, str(pid)] if pid else [address, *words])]
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT) as process:
        assert process.stdout
        said = b""
        while not (port := re.search(rb"Listening on port (\d+)\n|(\d+)\0", said)):
            said += process.stdout.read(1) or b"Listening on port 0\n"
        try:
            yield f"127.0.0.1:{int(port[1] or port[2])}"
        finally:
            process.terminate()


def compare(bench: Bench, peer: str, jobs: Sequence[Job], run: Callable[[str], list[Lap]]) -> None:
    """The two take turns, so that a change in the machine's load affects both."""
    turns = [[run(server) for server in (OURS, peer)] for _ in range(TURNS)]
    for index, job in enumerate(jobs):
        name = f"{'lldb' if peer == 'lldb-server' else 'gdb'}: {job.name}"
        costs: dict[str, Callable[[Lap], float]] = {name: lambda lap: lap.seconds}
        if job.shows_wait:
            costs[f"{name}, less gdb's own time"] = lambda lap: lap.seconds - lap.busy
        for row, cost in costs.items():
            ours, theirs = (
                statistics.median(cost(turn[side][index]) for turn in turns)
                * (SCALES[job.unit] / job.count)
                for side in range(2)
            )
            bench.faster(row, ours, peer, theirs, job.unit)


def run_gdb(bench: Bench, program: object, first: Sequence[str], jobs: Sequence[Job]) -> list[Lap]:
    commands = ["set sysroot /", "set confirm off", "set print thread-events off", *first]
    for job in jobs:
        commands += [*job.before, f"python {START}", job.command, f"python {STOP}"]
    return read_laps(bench.run(*gdb(*commands, "kill"), program).output)


def under_gdb(bench: Bench, command: Sequence[object], function: str, *jobs: Job) -> None:
    def run(server: str) -> list[Lap]:
        with serving(server, command) as address:
            first = ["set debug-file-directory", f"target remote {address}", f"tbreak {function}"]
            return run_gdb(bench, command[0], [*first, "continue"], jobs)

    compare(bench, "gdbserver", jobs, run)


def under_lldb(bench: Bench, command: Sequence[object], function: str, *jobs: Job) -> None:
    def run(server: str) -> list[Lap]:
        with serving(server, command) as address:
            commands = ["settings set symbols.enable-external-lookup false"]
            commands += [f"gdb-remote {address}", f"tbreak {function}", "continue"]
            for job in jobs:
                commands += [*job.before, f"script {START}", job.command, f"script {STOP}"]
            words = [word for each in (*commands, "kill") for word in ("-o", each)]
            return read_laps(bench.run("lldb-19", "-x", "-b", command[0], *words).output)

    compare(bench, "lldb-server", jobs, run)


def attach(bench: Bench, program: Path, threads: int) -> None:
    def run(server: str) -> list[Lap]:
        with bench.started([program, threads, 1, "wait"]) as process:
            connect = f"target extended-remote | exec {server} --multi stdio 2>/dev/null"
            job.command = f"attach {process.pid}"
            return run_gdb(bench, program, ["set debug-file-directory", connect], [job])

    job = Job(f"attaching to {threads:,} threads", "ms", "", shows_wait=threads > 100)
    compare(bench, "gdbserver", [job], run)


def conditions(bench: Bench) -> None:
    loop = Loop(bench)

    def false_condition(server: str, writes: int) -> float:
        connect = f"target remote | exec {server} stdio {loop.program} {writes} {DEPTH}"
        commands = gdb("set sysroot /", connect, "break store if value < 0", "continue")
        return bench.run(*commands, loop.program).number("microseconds")

    ours, theirs = false_condition(OURS, 200_000), false_condition("gdbserver", 10_000)
    bench.faster("gdb: a false breakpoint condition", ours, "gdbserver", theirs, "µs", 10)
    watch = "watch watched if watched < 0"
    plugin = (f"source {BUILD}/debugd-gdb.py", f"debugd {watch}", "debugd run")
    ours = loop.cost(*gdb(*plugin), "--args", writes=200_000)
    theirs = loop.cost(*gdb("starti", watch, "continue"), "--args", writes=10_000)
    bench.faster("gdb: `debugd watch if`", ours, "gdb `watch if`", theirs, "µs", 20)


def measure(bench: Bench) -> None:
    program = bench.compile("remote.c", "-O0")
    dump = f"{bench.scratch}/dump"
    walk, visits = ("tbreak walk", "continue"), ("break visit", "ignore $bpnum 99")
    conditions(bench)
    under_gdb(
        bench,
        [program],
        "spin",
        Job("`next` over a loop", "ms", "next"),
        Job("`stepi`", "µs", "stepi 2000", 2000, walk, shows_wait=True),
        Job("`next`", "µs", "next 300", 300),
        Job("reading 64 MiB", "s", f"dump binary memory {dump} block block+(64<<20)", 1, (), True),
        Job("`find` in 64 MiB", "ms", "find /g block, +sizeof block, 0x1122334455667788"),
    )
    under_gdb(
        bench,
        [program, 100, 5000],
        "walk",
        Job("`stepi` among 100 threads", "µs", "stepi 100", 100),
        Job("a breakpoint's hit among 100 threads", "µs", "continue", 100, visits),
        Job("a backtrace of 5,000 frames", "ms", "backtrace -1"),
    )
    under_gdb(
        bench,
        [PYTHON3, "-c", "0"],
        "Py_BytesMain",
        Job("`stepi` in python3", "µs", "stepi 1000", 1000),
    )
    attach(bench, program, 100)
    attach(bench, program, 1000)
    steps = "script for _ in range(100): lldb.thread.StepInstruction(False)"
    read = f"memory read --force --binary --outfile {dump} --count {16 << 20} &block"
    under_lldb(
        bench, [program], "walk", Job("a step", "µs", steps, 100), Job("reading 16 MiB", "ms", read)
    )
    under_lldb(bench, [program, 100], "walk", Job("a step among 100 threads", "µs", steps, 100))
