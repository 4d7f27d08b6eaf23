"""Times RISC-V triggers and stepping in the emulated machine, against gdb, which has neither."""

import sys
from pathlib import Path

from bench.harness import ROOT, Bench, Run, gdb

sys.path.append(str(ROOT / "tests"))
from guests.guest import Guest  # noqa: E402

INSTRUCTIONS_A_ROUND = 4
GAP, GDB_GAP = 1_000_000, 1_000
WRITES, STEPS = 200, 500


def compare(bench: Bench, guest: Guest, program: Path) -> None:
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
        program = bench.scratch / "sparse"
        bench.run(*guest.tool("gcc"), "-g", "-O2", ROOT / "bench/programs/sparse.c", "-o", program)
        compare(bench, guest, program)
    finally:
        guest.close()
