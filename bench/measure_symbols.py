"""Times looking up names and lines, in a usual amount of debug info and in ten times that."""

import subprocess
from pathlib import Path

from bench.harness import BUILD, DEBUGDCTL, Bench, gdb, median, peak_megabytes

FUNCTIONS = 200  # to a unit
SMALL, LARGE = 40, 400  # units
# Every name holds this, so that changing its bytes in an object file makes another unit.
MARK = "u0000"

FUNCTION = """
struct record_{name} {{ long count; int flags[4]; struct record_{name} *next; }} state_{name};
void step_{name}(struct record_{name} *record, int by)
{{
    for (int i = 0; i < by; i++)
        record->flags[i & 3] += i;
    record->count += by;
}}"""
MAIN = """
extern struct record_{name} state_{name};
void step_{name}(struct record_{name} *record, int by);
int main(void) {{ step_{name}(&state_{name}, 1); return 0; }}"""


def build(bench: Bench, units: int) -> tuple[Path, str]:
    """The program, and the name of the function that it calls: the last of its last unit."""
    source, program = bench.scratch / f"{MARK}.c", BUILD / f"bench/symbols{units}"
    template, marks = source.with_suffix(".template"), [f"u{i:04}" for i in range(units)]
    if not template.exists():
        source.write_text("".join(FUNCTION.format(name=f"{MARK}_{i}") for i in range(FUNCTIONS)))
        subprocess.run(["gcc", "-g", "-O1", "-c", source, "-o", template], check=True)
    objects = [bench.scratch / f"{mark}.o" for mark in marks]
    for mark, path in zip(marks, objects):
        path.write_bytes(template.read_bytes().replace(MARK.encode(), mark.encode()))
    name, main = f"{marks[-1]}_{FUNCTIONS - 1}", bench.scratch / "main.c"
    main.write_text(MAIN.format(name=name))
    program.parent.mkdir(exist_ok=True)
    subprocess.run(["gcc", "-g", main, *objects, "-o", program], check=True)
    return program, name


def measure_size(bench: Bench, units: int) -> dict[str, tuple[float, str]]:
    program, name = build(bench, units)
    what, line = f"state_{name}.count", f"u{units - 1:04}.c:{7 * FUNCTIONS}"
    size = f"{units * FUNCTIONS:,} functions"
    costs: dict[str, tuple[float, str]] = {}
    for job, verb, argument, commands in [
        ("first hit", "watch", what, ["starti", f"watch {what}", "continue", "bt"]),
        ("break at a line", "break", line, [f"break {line}", "run", "bt"]),
    ]:
        ours: list[object] = [DEBUGDCTL, verb, argument, "-n", 1, "--", program]
        theirs: list[object] = [*gdb(*commands), program]
        assert all(f"step_{name}" in bench.run(*argv).output for argv in (ours, theirs))
        seconds = [median(lambda: bench.run(*argv).seconds) for argv in (ours, theirs)]
        megabytes = [peak_megabytes(*argv) for argv in (ours, theirs)]
        bench.faster(f"{size}: {job}", seconds[0], "gdb", seconds[1], "s")
        bench.faster(f"{size}: {job}, memory", megabytes[0], "gdb", megabytes[1], "MB")
        costs |= {job: (seconds[0], "s"), f"{job}, memory": (megabytes[0], "MB")}
    listing = bench.run(DEBUGDCTL, "annotate", "-o", "/dev/null", program)
    return costs | {"annotate": (listing.seconds, "s")}


def measure(bench: Bench) -> None:
    small, large = measure_size(bench, SMALL), measure_size(bench, LARGE)
    for job, (cost, unit) in large.items():
        bench.within(f"10x the debug info: {job}", cost, "1x", small[job][0], unit, goal=10)
