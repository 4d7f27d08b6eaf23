"""The target that most benchmarks share, and the bare trap that hits are compared with."""

import re

from bench.harness import DEBUGDCTL, Bench, Run, last_event, median

DEPTH = 14


class Loop:
    def __init__(self, bench: Bench, *flags: str) -> None:
        self.bench = bench
        # perf and bpftrace need the address beforehand.
        self.program = bench.compile("loop.c", "-no-pie", *flags)
        found = re.search(r"(\w+) B watched", bench.run("nm", self.program).output)
        assert found
        self.address = f"{int(found[1], 16):#x}"
        self.report = bench.scratch / "hits.json"

    def cost(self, *tool: object, writes: int, depth: int = DEPTH) -> float:
        """Microseconds for each write, as the target measures them."""
        return self.bench.run(*tool, self.program, writes, depth).number("microseconds")

    def bare_trap(self, writes: int = 300_000) -> float:
        return self.cost("perf", "stat", "-e", f"mem:{self.address}/8:wu", writes=writes)

    def bpftrace_cost(self, script: str, writes: int) -> float:
        """Its output is left in `report`."""
        command = ["bpftrace", "-e", script, "-c", f"{self.program} {writes} {DEPTH}"]
        return self.bench.run(*command, stdout=self.report, status=None).number("microseconds")

    def ours(self, *words: object, writes: int, depth: int = DEPTH) -> Run:
        """Runs debugdctl with full JSON, and checks that it has accounted for every write."""
        command = [DEBUGDCTL, *words, "--json", "-o", self.report, "--"]
        run = self.bench.run(*command, self.program, writes, depth)
        summary = last_event(self.report)
        assert summary["hits"] + summary["filtered"] + summary["lost"] == writes, summary
        self.lost = summary["lost"]
        self.size = self.report.stat().st_size
        self.report.unlink()
        return run

    def our_cost(self, *words: object, writes: int, depth: int = DEPTH) -> float:
        return median(lambda: self.ours(*words, writes=writes, depth=depth).number("microseconds"))
