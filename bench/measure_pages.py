"""Times page protection: a large watch, the cost of a fault, and very many watches."""

import subprocess
import time

from bench.harness import DEBUGDCTL, Bench, gdb, last_event, median
from bench.loop import Loop

TURNS = 10_000_000
WRITES = 30_000


def measure_large_watch(bench: Bench, program: object) -> None:
    watch = [DEBUGDCTL, "watch", "big", "--at", "ready", "--", program, "work"]
    ours = median(lambda: bench.run(*watch, TURNS).seconds * 1e3)
    start_up = median(lambda: bench.run(*watch, 2).seconds * 1e3)
    alone = median(lambda: bench.run(program, "work", TURNS).seconds * 1e3)
    job = "4 KiB watched, 10 million turns"
    bench.within(job, ours, "twice unwatched, plus start-up", 2 * alone + start_up, "ms", 1)

    watching = ["break ready", "run", "watch big", "continue 9", *["continue"] * 3]
    by_gdb = bench.run(*gdb(*watching), "--args", program, "work", 600, status=None)
    bench.faster(job, ours, "gdb, scaled", by_gdb.number("microseconds") * TURNS / 1e3, "ms", 1000)

    def by_valgrind() -> float:
        command = ["valgrind", "-q", "--vgdb-error=0", str(program), "work", str(TURNS)]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as valgrind:
            target = f"target remote | vgdb --wait=30 --pid={valgrind.pid}"
            commands = [target, "break ready", "continue", "watch big", *["continue"] * 4]
            try:
                run = bench.run(*gdb(*commands), program)
            finally:
                valgrind.kill()
        assert run.output.count("New value") == 3, run.output
        return run.seconds * 1e3

    bench.faster(job, ours, "valgrind's gdbserver", by_valgrind(), "ms", 10)


def measure(bench: Bench) -> None:
    program = bench.compile("large.c")
    report = bench.scratch / "hits.json"

    def watch(array: str, count: int, mode: str, writes: int) -> float:
        words = [f"{array}[{index}].x" for index in range(count)]
        options = ["--engine", "pages", "--at", "ready", "--json", "-o", report]
        start = time.monotonic()
        run = bench.run(DEBUGDCTL, "watch", *words, *options, "--", program, mode, writes)
        summary = last_event(report)
        counted = summary["hits" if mode == "cells" else "neighbours"]
        assert mode == "work" or counted >= writes and not summary["lost"], summary
        return run.number("microseconds") if writes > 1 else run.number("armed") - start

    measure_large_watch(bench, program)
    slot = Loop(bench).our_cost("watch", "watched", writes=10 * WRITES)
    hit = median(lambda: watch("cells", 10, "cells", WRITES))
    neighbour = median(lambda: watch("cells", 10, "neighbour", WRITES))
    stepped = median(lambda: watch("cells", 10, "stepped", WRITES // 3))
    bench.within("pages: a hit", hit, "a hardware hit", slot, "µs", 8)
    bench.within("pages: a neighbour's write", neighbour, "a hardware hit", slot, "µs", 8)
    bench.figure("pages: a write that has to be stepped", stepped, "µs")

    crowded = median(lambda: watch("cells", 10_000, "cells", WRITES))
    bench.within("pages: a hit among 10,000 watches", crowded, "among 10", hit, "µs", 1.1)
    for array, layout in ("cells", "in one array"), ("scattered", "each on its own page"):
        seconds = median(lambda: watch(array, 10_000, "cells" if array == "cells" else "work", 1))
        bench.figure(f"pages: starting with 10,000 watches, {layout}", seconds, "s", 1)
