"""Times the inline engine from the command's start to its end, beside the trap that it avoids."""

from bench.harness import DEBUGDCTL, Bench, last_event, median
from bench.loop import Loop

WRITES = 20_000_000
TRAPPED_WRITES = 300_000
PYTHON_LOOP = """
def nothing(value):
    pass
def run(turns):
    for turn in range(turns):
        nothing(None)
run({})
"""


def nanoseconds(loop: Loop, *words: object, writes: int = WRITES) -> float:
    """The whole command's time for each write. None may be lost."""

    def once() -> float:
        run = loop.ours("watch", "watched", "--engine", "inline", *words, writes=writes)
        assert not loop.lost
        return run.seconds * 1e9 / writes

    return median(once)


def measure_python(bench: Bench) -> None:
    report = bench.scratch / "python.json"

    def seconds(engine: str) -> float:
        watch = ["watch", "_Py_NoneStruct/8", "--if", "new == 0", "--engine", engine]
        script = ["/usr/bin/python3", "-S", "-c", PYTHON_LOOP.format(1_000_000)]
        run = bench.run(DEBUGDCTL, *watch, "--json", "-o", report, "--", *script)
        assert last_event(report)["filtered"] > 1_000_000
        return run.seconds

    job = "inline: --if on the reference count of Python's None"
    bench.faster(job, median(lambda: seconds("inline")), "the bpf engine", seconds("bpf"), "s", 10)


def measure(bench: Bench) -> None:
    loop = Loop(bench)
    trap = 1e3 * median(loop.bare_trap)
    slot = f"watchpoint:{loop.address}:8:w"

    job, ours = "inline: a false condition", nanoseconds(loop, "--if", "new < 0")
    script = f"{slot} / *uptr((int64 *){loop.address}) < 0/ {{ @bad = count() }}"
    bench.faster(job, ours, "the bare trap", trap, "ns", 100)
    bench.faster(job, ours, "bpftrace", 1e3 * loop.bpftrace_cost(script, TRAPPED_WRITES), "ns", 100)

    job, ours = "inline: a hit under --summary", nanoseconds(loop, "--summary")
    theirs = 1e3 * loop.bpftrace_cost(f"{slot} {{ @[ustack] = count() }}", TRAPPED_WRITES)
    bench.faster(job, ours, "the bare trap", trap, "ns", 20)
    bench.faster(job, ours, "bpftrace, with a one-frame stack", theirs, "ns", 20)

    ours = nanoseconds(loop, "--last", 10)
    bench.faster("inline: a hit under --last", ours, "the bare trap", trap, "ns", 20)
    ours = nanoseconds(loop, writes=TRAPPED_WRITES)
    bench.faster("inline: a hit as JSON", ours, "the bare trap", trap, "ns", 1)
    measure_python(bench)
