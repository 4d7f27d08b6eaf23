"""Times conditions, summaries, and the first hit in a large program."""

from bench.harness import DEBUGDCTL, Bench, gdb, median, peak_megabytes
from bench.loop import Loop

WRITES = 300_000
PYTHON = ["/usr/bin/python3", "-S", "-c", "pass"]


def measure_python(bench: Bench) -> None:
    what = "_PyRuntime.interpreters.next_id"
    ours: list[object] = [DEBUGDCTL, "watch", what, "--changes", "-n", 1, "--", *PYTHON]
    theirs: list[object] = [*gdb("starti", f"watch {what}", "continue", "bt"), "--args", *PYTHON]
    job = "python3 with debug info: first hit"
    times = [median(lambda: bench.run(*command).seconds * 1e3) for command in (ours, theirs)]
    bench.faster(job, times[0], "gdb", times[1], "ms")
    bench.faster(f"{job}, memory", peak_megabytes(*ours), "gdb", peak_megabytes(*theirs), "MB")


def measure(bench: Bench) -> None:
    loop = Loop(bench)
    trap = median(loop.bare_trap)
    condition = ("watch", "watched", "--if", "new < 0")
    in_kernel = loop.our_cost(*condition, writes=WRITES)
    by_ptrace = loop.our_cost(*condition, "--engine", "ptrace", writes=WRITES // 10)
    summary = loop.our_cost("watch", "watched", "--summary", writes=WRITES)
    watch_if = gdb("starti", "watch watched if watched < 0", "continue")
    theirs = loop.cost(*watch_if, "--args", writes=10_000)
    bench.within("--if: a false condition", in_kernel, "the bare trap", trap, "µs", 1.1)
    bench.faster("--if: a false condition", in_kernel, "gdb `watch if`", theirs, "µs", 20)
    bench.faster("--if, on the ptrace engine", by_ptrace, "gdb `watch if`", theirs, "µs", 3)
    bench.within("--summary: a hit", summary, "the bare trap", trap, "µs", 1.3)

    slot = f"watchpoint:{loop.address}:8:w"
    theirs = loop.bpftrace_cost(
        f"{slot} / *uptr((int64 *){loop.address}) < 0/ {{ @bad = count() }}", WRITES
    )
    bench.faster("--if: a false condition", in_kernel, "bpftrace", theirs, "µs")
    theirs = loop.bpftrace_cost(f"{slot} {{ @[ustack] = count() }}", WRITES)
    bench.faster("--summary: a hit", summary, "bpftrace, with a one-frame stack", theirs, "µs")

    ours = loop.our_cost("break", "store", "--if", "value < 0", writes=WRITES)
    theirs = loop.cost(*gdb("break store if value < 0", "run"), "--args", writes=10_000)
    bench.faster("break --if: a false condition", ours, "gdb `break if`", theirs, "µs", 20)
    uprobe = f"uprobe:{loop.program}:store /(int64)arg0 < 0/ {{ @bad = count() }}"
    theirs = loop.bpftrace_cost(uprobe, WRITES)
    bench.faster("break --if: a false condition", ours, "bpftrace's uprobe", theirs, "µs")
    measure_python(bench)
