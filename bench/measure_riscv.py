"""Times RISC-V triggers and stepping in the emulated machine: the sdtrig engine against the ptrace
engine, and both triggers and stepping against gdb, which has neither."""

import statistics
import sys
from pathlib import Path

from bench.harness import ROOT, Bench, Run, gdb

sys.path.append(str(ROOT / "tests"))
from guests.guest import Guest  # noqa: E402

INSTRUCTIONS_A_ROUND = 4
GAP, GDB_GAP = 1_000_000, 1_000
WRITES, STEPS = 200, 500
HITS, CALLS, DEPTH, RUNS = 2_000, 200_000, 10, 5


def cross_compile(bench: Bench, guest: Guest, name: str) -> Path:
    program = bench.scratch / name
    flags = ["-g", "-O2", "-D_GNU_SOURCE", ROOT / f"bench/programs/{name}.c"]
    bench.run(*guest.tool("gcc"), *flags, "-o", program)
    return program


def compare_engines(bench: Bench, guest: Guest) -> None:
    """The times are the target's own. With one hart they include the daemon's and the client's."""
    loop, calls = cross_compile(bench, guest, "loop"), cross_compile(bench, guest, "calls")

    def cost(*argv: object) -> float:
        return bench.run(*guest.command(argv)).number("microseconds")

    def watched(engine: str, summary: str, *words: object) -> float:
        options = ["--engine", engine, "--json", "-o", "/tmp/report"]
        result = cost("debugdctl", "watch", "watched", *options, *words)
        assert summary in bench.run(*guest.command(["tail", "-1", "/tmp/report"])).output
        return result

    def medians(pairs: list[tuple[float, float]]) -> tuple[float, float]:
        return statistics.median(a for a, _ in pairs), statistics.median(b for _, b in pairs)

    jobs: list[tuple[str, list[str], int, int]] = [
        ("a hit", [], HITS, 5),
        ("a false condition", ["--if", "new < 0"], 0, 10),
    ]
    for job, options, hits, goal in jobs:
        summary = f'"hits":{hits},"filtered":{HITS - hits},"lost":0,'
        words: list[object] = [*options, "--", loop, HITS, DEPTH]
        ours, theirs = medians(
            [
                (watched("sdtrig", summary, *words), watched("ptrace", summary, *words))
                for _ in range(3)
            ]
        )
        bench.faster(f"RISC-V under QEMU: {job}", ours, "the `ptrace` engine", theirs, "µs", goal)

    ours, plain = medians(
        [
            (watched("sdtrig", '"hits":1,', "--", calls, CALLS), cost(calls, CALLS))
            for _ in range(RUNS)
        ]
    )
    bench.within("RISC-V under QEMU: a system call", ours, "unwatched", plain, "µs", goal=1.5)


def compare_with_gdb(bench: Bench, guest: Guest, program: Path) -> None:
    def run(*argv: object) -> Run:
        return bench.run(*guest.command(argv))

    report = ["--json", "-o", "/tmp/report"]
    watch = ["debugdctl", "watch", "watched", *report, "--"]
    ours = run(*watch, program, WRITES, GAP // INSTRUCTIONS_A_ROUND).number("seconds") / WRITES
    assert f'"hits":{WRITES},' in guest.read("/tmp/report")

    def timed(preparation: str, command: str) -> float:
        """gdb's own clock leaves out its start."""
        start = "python import time; start = time.monotonic()"
        end = 'python print(f"took={time.monotonic() - start}")'
        script = gdb("break work", "run", preparation, start, command, end)
        return run(*script, "--args", program, 1, GDB_GAP // INSTRUCTIONS_A_ROUND).number("took")

    theirs = timed("watch watched", "continue") * GAP / GDB_GAP
    job = "RISC-V under QEMU: a write every 1,000,000 instructions"
    bench.faster(job, ours * 1e3, "gdb `watch`, scaled up", theirs * 1e3, "ms", goal=1000)

    def stepping(count: int) -> float:
        step = ["debugdctl", "step", "-n", count, "--at", "work", *report, "--"]
        return run(*step, program, 1, 10 * STEPS).number("seconds")

    ours = (stepping(1 + 5 * STEPS) - stepping(1)) / (5 * STEPS)
    theirs = timed("delete", f"stepi {STEPS}") / STEPS
    bench.faster("RISC-V under QEMU: one step", ours * 1e6, "gdb `stepi`", theirs * 1e6, "µs")


def measure(bench: Bench) -> None:
    bench.run(ROOT / "scripts/packages.sh", "install", "guests")
    guest = Guest("riscv64", [bench.scratch], cpus=1)
    try:
        compare_engines(bench, guest)
        compare_with_gdb(bench, guest, cross_compile(bench, guest, "sparse"))
    finally:
        guest.close()
