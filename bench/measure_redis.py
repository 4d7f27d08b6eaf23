"""Times redis under load while a counter that each request writes is watched."""

import json
import re
import struct
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from bench.harness import DEBUGDCTL, Bench, gdb

REQUESTS = 100_000


class Redis:
    def __init__(self, bench: Bench, server: "subprocess.Popen[str]") -> None:
        self.bench = bench
        self.pid = server.pid
        assert server.stdout
        next(line for line in server.stdout if "ready to accept" in line.lower())

    def microseconds(self, requests: int = REQUESTS) -> float:
        load = ["-s", self.bench.scratch / "redis", "-n", requests, "-q", "-t", "incr"]
        output = self.bench.run("redis-benchmark", *load).output
        return 1e6 / float(re.findall(r"([0-9.]+) requests per second", output)[-1])

    def find_counter(self) -> int:
        """Debian's redis has no debug info: this is the word of `server` that counts requests."""
        armed = self.bench.run(*gdb("output/x &server"), "-p", self.pid).output
        start = int(re.findall(r"0x[0-9a-f]+", armed)[-1], 16)

        def words() -> tuple[int, ...]:
            with open(f"/proc/{self.pid}/mem", "rb") as memory:
                memory.seek(start)
                return struct.unpack("512q", memory.read(4096))

        before = words()
        self.microseconds(1000)
        gains = [new - old for old, new in zip(before, words())]
        return start + 8 * gains.index(1000)

    @contextmanager
    def under(self, ready: str, *tool: object) -> Iterator["subprocess.Popen[str]"]:
        command = [*map(str, tool), "-p", str(self.pid)]
        pipe, merge = subprocess.PIPE, subprocess.STDOUT
        with subprocess.Popen(command, stdout=pipe, stderr=merge, text=True) as watcher:
            assert watcher.stdout
            next(line for line in watcher.stdout if ready in line)
            yield watcher
            watcher.terminate()


def measure(bench: Bench) -> None:
    command = ["redis-server", "--port", "0", "--save", "", "--unixsocket", bench.scratch / "redis"]
    with bench.started(command) as server:
        redis = Redis(bench, server)
        counter = f"{redis.find_counter():#x}"
        alone = redis.microseconds()
        with redis.under("armed", DEBUGDCTL, "watch", counter, "--summary", "--json") as watcher:
            ours = redis.microseconds()
            watcher.terminate()
            summary = json.loads(watcher.communicate()[0].splitlines()[-1])
        assert summary["hits"] >= REQUESTS and not summary["lost"], summary
        action = f'printf("%ld%s", *(int64 *){counter}, ustack)'
        tracing = ["bpftrace", "-e", f"watchpoint:{counter}:8:w {{ {action} }}"]
        with redis.under("Attaching", *tracing) as watcher:
            threading.Thread(target=watcher.communicate).start()
            by_bpftrace = redis.microseconds()
        record = ["perf", "record", "-v", "-o", bench.scratch / "perf.data", "-c", "1"]
        record += ["--call-graph", "dwarf", "-e", f"mem:{counter}/8:wu"]
        with redis.under("mmap size", *record):
            by_perf = redis.microseconds()
        # gdb comes last, because redis dies when gdb is ended.
        watch = f"watch *(long *){counter} if *(long *){counter} < 0"
        with redis.under("watchpoint 1", *gdb(watch, "continue")):
            theirs = redis.microseconds(REQUESTS // 10)
    job = "redis: a request, with its stack"
    bench.within(job, ours, "unwatched", alone, "µs", 2)
    bench.faster(job, ours, "gdb `watch if`, no stack", theirs, "µs")
    bench.faster(job, ours, "bpftrace, with a one-frame stack", by_bpftrace, "µs")
    bench.faster(job, ours, "perf record, before any unwinding", by_perf, "µs")
