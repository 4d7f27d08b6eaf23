"""debugd-gdbserver beside the stock gdbserver, both driven by the same gdb."""

import shlex
import statistics
import subprocess
from typing import Callable

from bench.harness import BUILD, Bench, gdb
from bench.loop import DEPTH, Loop

SERVERS = (str(BUILD / "debugd-gdbserver"), "gdbserver")
START = "python import time; start = time.monotonic()"
STOP = "python print(f'seconds={time.monotonic() - start}')"


def target(*words: object) -> str:
    return "target remote | exec " + shlex.join(map(str, words))


def compare(bench: Bench, job: str, unit: str, goal: float, cost: Callable[[str], float]) -> None:
    """By turns, so that both see the same machine."""
    runs = [[cost(server) for server in SERVERS] for _ in range(3)]
    ours, theirs = (statistics.median(run[i] for run in runs) for i in range(2))
    bench.faster(f"gdb server: {job}", ours, "gdbserver", theirs, unit, goal)


def measure(bench: Bench) -> None:
    loop = Loop(bench)
    program = bench.compile("remote.c", "-O0")

    def timed(server: str, function: str, command: str) -> float:
        """Over TCP: through a pipe, gdb makes a system call for each byte."""
        argv = [server, "--once", "127.0.0.1:0", str(program)]
        with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as process:
            assert process.stderr
            port = next(line for line in process.stderr if "Listening" in line).split()[-1]
            before = ("set sysroot /", f"target remote 127.0.0.1:{port}", f"tbreak {function}")
            commands = gdb(*before, "continue", START, command, STOP, "kill")
            return bench.run(*commands, program).number("seconds")

    def false_condition(server: str) -> float:
        writes = 10_000 if server == "gdbserver" else 200_000
        connect = target(server, "stdio", loop.program, writes, DEPTH)
        commands = gdb("set sysroot /", connect, "break store if value < 0", "continue")
        return bench.run(*commands, loop.program).number("microseconds")

    def attach(server: str) -> float:
        with bench.started([loop.program, 1, DEPTH, 100]) as process:
            connect = target(server, "--attach", "stdio", process.pid)
            commands = gdb("set sysroot /", "set debug-file-directory", START, connect, STOP)
            return bench.run(*commands, loop.program).number("seconds") * 1e3

    dump = f"dump binary memory {bench.scratch}/dump block block + sizeof block"
    compare(bench, "a false breakpoint condition", "µs", 10, false_condition)
    compare(bench, "`stepi`", "µs", 1, lambda server: timed(server, "spin", "stepi 5000") * 200)
    compare(bench, "`next` over a loop", "ms", 1, lambda s: timed(s, "spin", "next") * 1e3)
    compare(bench, "reading 64 MiB", "s", 1, lambda server: timed(server, "spin", dump))
    compare(bench, "attaching to 100 threads", "ms", 1, attach)

    watch = ("watch watched if watched < 0", "continue")
    plugin = (f"source {BUILD}/debugd-gdb.py", "tbreak main", "debugd run", f"debugd {watch[0]}")
    ours = loop.cost(*gdb(*plugin, "continue"), "--args", writes=200_000)
    theirs = loop.cost(*gdb("starti", *watch), "--args", writes=10_000)
    bench.faster("`debugd watch if` in gdb", ours, "gdb `watch if`", theirs, "µs", 20)
