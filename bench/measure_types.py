"""Type tracking on Debian's python3: the share of samples named, and the time, beside perf's."""

import collections
import json
import os
import re

from bench.harness import DEBUGDCTL, ROOT, Bench, Row, last_event

PYTHON = os.path.realpath("/usr/bin/python3")
LOAD = [PYTHON, ROOT / "bench/programs/python_load.py"]
# Data types need perf 6.8 or later, and 6.12 crashes on them.
PERF = os.environ.get("PERF", "perf")
TYPELESS = ("register save", "stack canary")


def share(bench: Bench, job: str, counts: "collections.Counter[str]", perf: float = 0) -> None:
    whole = sum(counts.values())
    typed = whole - sum(counts[reason] for reason in TYPELESS)
    ours = 100 * counts["named"] / typed
    bench.add(Row(job, ours, "%", "perf" if perf else "", perf, goal="90 %", met=ours >= 90))
    bench.figure(f"{job}, counting register saves", 100 * counts["named"] / whole, "%")


def from_summary(summary: dict[str, object]) -> "collections.Counter[str]":
    assert isinstance(summary["reasons"], dict)
    return collections.Counter({"named": summary["named"], **summary["reasons"]})


def measure(bench: Bench) -> None:
    output, data = bench.scratch / "types.json", bench.scratch / "types.data"
    whole = bench.run(DEBUGDCTL, "annotate", "--json", "-o", output, PYTHON)
    bench.figure("annotate all of python3", whole.seconds, "s", most=10)
    share(bench, "accesses named in python3", from_summary(last_event(output)))

    bench.run(PERF, "record", "-e", "cpu-clock:u", "-F", "4000", "-o", data, *LOAD)
    script = bench.run(PERF, "script", "-i", data, "-F", "ip,dso").output
    samples = collections.Counter(re.findall(rf"(\w+) \({re.escape(PYTHON)}\)", script))
    ours = bench.run(
        DEBUGDCTL, "annotate", "--json", "-o", output, PYTHON, *(f"0x{pc}" for pc in samples)
    )
    counts: collections.Counter[str] = collections.Counter()
    for access in map(json.loads, output.read_text().splitlines()[:-1]):
        counts[access.get("reason", "named")] += samples[access["pc"][2:]]

    theirs = bench.run(
        PERF,
        "annotate",
        "-i",
        data,
        "--data-type",
        "--type-stat",
        "--stdio",
        "--dsos",
        os.path.basename(PYTHON),
        status=None,
    )
    share(bench, "sampled accesses named in python3", counts)
    # perf's own figure counts each distinct instruction once.
    stat = {key: int(count) for count, key in re.findall(r"^ +(\d+) : (\w+)$", theirs.output, re.M)}
    if totals := re.search(r"^total (\d+), ok (\d+)", theirs.output, re.M):
        perf = 100 * int(totals[2]) / (int(totals[1]) - stat.get("no_mem_ops", 0))
        share(bench, "sampled instructions named", from_summary(last_event(output)), perf)
        bench.faster("name those samples", ours.seconds, "perf annotate", theirs.seconds, "s")
