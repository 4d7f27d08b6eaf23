"""Times a watch on a vector's size, and finding and paging through the entries of large maps."""

import subprocess
import time

from bench.harness import DEBUGDCTL, Bench, gdb
from bench.measure_ide import OURS, Adapter

ENTRIES = 1_000_000
PUSHES = 20_000


def measure_size(bench: Bench, program: object) -> None:
    def ours(count: int) -> float:
        watch = [
            "watch",
            "numbers.size()",
            "--at",
            "ready",
            "--json",
            "-o",
            "/dev/null",
        ]
        return bench.run(DEBUGDCTL, *watch, "--", program, 0, count).seconds

    # gdb single-steps for size() itself, so it gets the pointer that size() is computed from.
    def theirs(count: int) -> float:
        watch = ["watch numbers._M_impl._M_finish", "ignore 2 1000000", "continue"]
        return bench.run(*gdb("break ready", "run", *watch), "--args", program, 0, count).seconds

    costs = [(run(PUSHES) - run(0)) * 1e6 / PUSHES for run in (ours, theirs)]
    bench.faster("a change of a vector's size", costs[0], "gdb, on its end", costs[1], "µs")


def measure_maps(bench: Bench, program: object) -> None:
    with subprocess.Popen([OURS], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        adapter = Adapter(process)

        def milliseconds(command: str, **arguments: object) -> float:
            start = time.monotonic()
            adapter.ask(command, **arguments)
            return (time.monotonic() - start) * 1e3

        adapter.ask("initialize", adapterID="debugd")
        adapter.ask("launch", program=str(program), args=[str(ENTRIES), "0"])
        adapter.ask("setFunctionBreakpoints", breakpoints=[{"name": "ready"}])
        adapter.ask("configurationDone")
        adapter.event("stopped")
        for name in ("tree", "table"):
            reference = adapter.ask("evaluate", expression=name)["variablesReference"]
            cost = milliseconds("evaluate", expression=f"{name}[{ENTRIES // 3}]")
            bench.figure(f"a key in a {name} of {ENTRIES:,} entries", cost, "ms", 100)
            for page, start in (
                ("first", 0),
                ("middle", ENTRIES // 2),
                ("next", ENTRIES // 2 + 100),
            ):
                cost = milliseconds(
                    "variables",
                    variablesReference=reference,
                    filter="indexed",
                    start=start,
                    count=100,
                )
                bench.figure(f"the {page} page of that {name}", cost, "ms")
        adapter.ask("disconnect")


def measure(bench: Bench) -> None:
    program = bench.compile("containers.cc", "-lstdc++")
    measure_size(bench, program)
    measure_maps(bench, program)
