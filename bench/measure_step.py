"""Times stepping, stopping at system calls, and the pause that `debugdctl stack` causes."""

import subprocess
import time

from bench.harness import DEBUGDCTL, Bench, gdb, median
from bench.loop import DEPTH, Loop

STEPS = 100_000
CALLS = 30_000


def measure_steps(bench: Bench) -> None:
    target = [Loop(bench).program, STEPS, DEPTH]

    def stepi(count: int) -> float:
        return bench.run(*gdb("break main", "run", f"stepi {count}"), "--args", *target).seconds

    theirs = (stepi(STEPS // 5) - stepi(1)) * 1e6 / (STEPS // 5)
    for method in ("hardware", "software"):
        options = ["-n", STEPS, "--at", "main", "--method", method, "--json", "-o", "/dev/null"]
        ours = bench.run(DEBUGDCTL, "step", *options, "--", *target).seconds * 1e6 / STEPS
        bench.faster(f"step, by {method}", ours, "gdb `stepi`", theirs, "µs", 3)


def measure_calls(bench: Bench) -> None:
    program = bench.compile("calls.c")
    watch = [DEBUGDCTL, "watch", "watched", "--engine", "ptrace"]
    cost = median(lambda: bench.run(*watch, "--", program, CALLS).number("microseconds"))
    bench.figure("a system call, under a watch on the ptrace engine", cost, "µs")

    target = [program, 100_000]
    ours = median(lambda: bench.run(*watch, "--user-only", "--", *target).seconds * 1e3)
    peer = [*gdb("starti", "watch watched", "continue", "bt"), "--args", *target]
    theirs = median(lambda: bench.run(*peer).seconds * 1e3)
    bench.faster("--user-only: a run of 100,000 system calls", ours, "gdb", theirs, "ms")


def pause_under(bench: Bench, target: "subprocess.Popen[str]", *tool: object) -> float:
    def longest_pause() -> float:
        assert target.stdin and target.stdout
        time.sleep(0.05)
        print(file=target.stdin, flush=True)
        return int(target.stdout.readline()) / 1e3

    longest_pause()
    bench.run(*tool, "-p", target.pid)
    return longest_pause()


def measure_stacks(bench: Bench, threads: int) -> None:
    with bench.started([bench.compile("pauses.c"), threads]) as target:
        ours = median(lambda: pause_under(bench, target, DEBUGDCTL, "stack"), 5)
        for peer, tool in (("eu-stack", ["eu-stack"]), ("gdb", gdb("thread apply all bt"))):
            theirs = median(lambda: pause_under(bench, target, *tool))
            bench.faster(f"stack: the pause of {threads:,} threads", ours, peer, theirs, "ms")


def measure(bench: Bench) -> None:
    measure_steps(bench)
    measure_calls(bench)
    measure_stacks(bench, 100)
    measure_stacks(bench, 1000)
