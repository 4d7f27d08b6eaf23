"""Times a hit with its values and stack, against the bare trap, perf, bpftrace and gdb."""

import json
import re
import subprocess
import time

from bench.harness import BUILD, DEBUGDCTL, Bench, gdb, median, peak_megabytes
from bench.loop import DEPTH, Loop

WRITES = 1_000_000
WATCH = ("watch", "watched")


def measure_perf(bench: Bench, loop: Loop, ours: float) -> None:
    """A tenth of the hits: perf writes 8 KiB for each, and its time grows in proportion."""
    writes = WRITES // 10
    data = bench.scratch / "perf.data"
    record = ["perf", "record", "-o", data, "-m", "256M", "-c", "1", "--call-graph", "dwarf"]
    recording = bench.run(*record, "-e", f"mem:{loop.address}/8:wu", loop.program, writes, DEPTH)
    script = bench.run("perf", "script", "-i", data, stdout=bench.scratch / "perf.txt")
    data.unlink()
    theirs = (recording.seconds + script.seconds) * 1e6 / writes
    job, peer = "watch: start to last line, a hit", "perf record + script"
    bench.faster(job, ours, peer, theirs, "µs", 10)

    # New pages of tmpfs can cost a virtual machine more than all the rest.
    command = [DEBUGDCTL, *WATCH, "--json", "-o", "/dev/null", "--", loop.program, WRITES, DEPTH]
    unstored = bench.run(*command).seconds * 1e6 / WRITES
    bench.faster(f"{job}, not stored", unstored, peer, theirs, "µs", 10)
    zeros = bench.run("dd", "if=/dev/zero", f"of={data}", "bs=1M", f"count={loop.size >> 20}")
    data.unlink()
    bench.figure("watch: storing as many bytes with dd, a hit", zeros.seconds * 1e6 / WRITES, "µs")


def measure_bpftrace(bench: Bench, loop: Loop, ours: float) -> None:
    writes = WRITES // 5
    action = f'printf("hit %ld%s", *(int64 *){loop.address}, ustack)'
    theirs = loop.bpftrace_cost(f"watchpoint:{loop.address}:8:w {{ {action} }}", writes)
    seen = len(re.findall(r"^hit ", loop.report.read_text(), re.MULTILINE))
    peer = f"bpftrace, which lost {max(1 - seen / writes, 0):.0%}"
    bench.faster("watch: a hit, in the target", ours, peer, theirs, "µs")


def measure_gdb(bench: Bench, loop: Loop, ours: float) -> None:
    script = bench.scratch / "watch.gdb"
    script.write_text("break main\nrun\nwatch watched\ncommands\nbt\ncontinue\nend\ncontinue\n")
    theirs = loop.cost(*gdb(f"source {script}"), "--args", writes=1000)
    bench.faster("watch: a hit, in the target", ours, "gdb, with a backtrace", theirs, "µs")


def measure_lldb(bench: Bench, loop: Loop, ours: float) -> None:
    commands = ["b main", "run", "watchpoint set variable watched"]
    commands += ["watchpoint command add -o bt -o continue 1", "continue"]
    script = bench.scratch / "watch.lldb"
    script.write_text("\n".join([*commands, ""]))
    theirs = loop.cost("lldb-19", "-x", "-b", "-s", script, "--", writes=300)
    bench.faster("watch: a hit, in the target", ours, "lldb, with a backtrace", theirs, "µs")


def measure_variants(bench: Bench, cost: float) -> None:
    i386 = ["-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"]
    for name, flags in ("a second thread", ["-DIN_THREAD"]), ("an i386 program", i386):
        ours = Loop(bench, *flags).our_cost(*WATCH, writes=WRITES // 5)
        bench.within(f"watch: a hit in {name}", ours, "the usual hit", cost, "µs", 1.2)


def measure_faults(bench: Bench) -> None:
    target = [bench.compile("faults.c"), WRITES // 2]

    def cost(*tool: object) -> float:
        return median(lambda: bench.run(*tool, *target).number("microseconds"), 5)

    job, ours = "watch: a page fault elsewhere", cost(DEBUGDCTL, *WATCH, "--")
    idle_slot = cost("perf", "stat", "-e", "mem:0x1000/8:wu")
    bench.within(job, ours, "with a bare slot armed", idle_slot, "µs", 1.3)
    bench.within(job, ours, "unwatched", cost(), "µs", 2)


def measure_first_hit(bench: Bench, loop: Loop, job: str, *options: object) -> None:
    target = [loop.program, 1, DEPTH]
    theirs = [*gdb("starti", "watch watched", "continue", "bt"), "--args", *target]
    ours = [DEBUGDCTL, *WATCH, *options, "-n", 1, "--", *target]
    bench.faster(
        f"watch: command to first hit{job}",
        median(lambda: bench.run(*ours).seconds * 1e3, 5),
        "gdb",
        median(lambda: bench.run(*theirs).seconds * 1e3, 5),
        "ms",
        4,
    )


def measure_first_hits(bench: Bench, loop: Loop) -> None:
    measure_first_hit(bench, loop, "")
    measure_first_hit(bench, loop, ", on the ptrace engine", "--engine", "ptrace")
    socket = bench.scratch / "socket"
    with subprocess.Popen([BUILD / "debugd", "--socket", socket], stderr=subprocess.PIPE) as daemon:
        try:
            assert daemon.stderr and b"listening" in daemon.stderr.readline()
            measure_first_hit(bench, loop, ", with a running daemon", "--socket", socket)
        finally:
            daemon.terminate()


def seconds_to_arm(bench: Bench, loop: Loop, threads: int) -> float:
    with bench.started([loop.program, 1, DEPTH, threads]) as target:
        start = time.monotonic()
        command = [str(DEBUGDCTL), *WATCH, "--json", "-p", str(target.pid)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watcher:
            assert watcher.stdout and json.loads(watcher.stdout.readline())["event"] == "armed"
            seconds = time.monotonic() - start
            watcher.terminate()
        return seconds


def measure(bench: Bench) -> None:
    loop = Loop(bench)
    trap = median(loop.bare_trap)
    run = loop.ours(*WATCH, writes=WRITES)
    cost = run.number("microseconds")
    bench.within("watch: a hit, in the target", cost, "the bare trap", trap, "µs", 1.3)
    bench.figure("watch: lost of 1,000,000", loop.lost, "hits", 0)
    measure_perf(bench, loop, run.seconds * 1e6 / WRITES)
    command = [DEBUGDCTL, *WATCH, "--json", "--", loop.program]
    few, many = (peak_megabytes(*command, writes, DEPTH) for writes in (WRITES // 10, WRITES))
    bench.within("watch: memory for 1,000,000 hits", many, "100,000 hits", few, "MB", 1.2)
    deep = loop.our_cost(*WATCH, "--stack", 10 * DEPTH, writes=WRITES // 10, depth=10 * DEPTH)
    bench.within("watch: a hit 140 calls deep", deep, "14 calls deep", cost, "µs", 10)
    measure_bpftrace(bench, loop, cost)
    measure_gdb(bench, loop, cost)
    measure_lldb(bench, loop, cost)
    measure_variants(bench, cost)
    measure_faults(bench)
    measure_first_hits(bench, loop)
    bench.figure("watch: arming 1,000 threads", seconds_to_arm(bench, loop, 1000), "s", 0.3)
    bench.figure("watch: arming 10,000 threads", seconds_to_arm(bench, loop, 10_000), "s", 3)
