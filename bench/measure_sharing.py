"""Times several clients of one daemon that watch the same address."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench.harness import BUILD, DEBUGDCTL, Bench, last_event, median
from bench.loop import DEPTH, Loop

WRITES = 100_000


@contextmanager
def daemon(socket: Path) -> Iterator[None]:
    with subprocess.Popen(
        [BUILD / "debugd", "--socket", socket], stderr=subprocess.PIPE
    ) as process:
        try:
            assert process.stderr and process.stderr.readline()
            yield
        finally:
            process.terminate()


def watched_by(loop: Loop, clients: int, stalled: int = 0) -> tuple[float, float]:
    """Microseconds for each write: of the target's CPU time, and until the last client has it.
    On few CPUs the target's own clock would mostly show the clients competing for them."""
    scratch = loop.bench.scratch
    argv = [str(word) for word in (loop.program, WRITES, DEPTH, 1)]
    pipe = subprocess.PIPE
    with ExitStack() as stack:
        target = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, text=True)
        stack.enter_context(target)
        assert target.stdout and target.stdout.readline()
        reports = [scratch / f"client{index}.json" for index in range(clients)]
        watchers = []
        for report in reports:
            report.write_text("")
            command = [DEBUGDCTL, "--socket", scratch / "socket", "watch", "watched", "--json"]
            command += ["--summary", "-o", report, "-p", str(target.pid)]
            watchers.append(stack.enter_context(subprocess.Popen(command)))  # type: ignore
            while not report.stat().st_size:
                time.sleep(0.001)
        for watcher in watchers[:stalled]:
            watcher.send_signal(signal.SIGSTOP)
            stack.callback(watcher.send_signal, signal.SIGCONT)
        start = time.monotonic()
        assert target.stdin
        target.stdin.close()
        usage = os.wait4(target.pid, 0)[2]
        watchers[-1].wait()
        seconds = time.monotonic() - start
    for report in reports:
        summary = last_event(report)
        assert summary["hits"] + summary["lost"] == WRITES, summary
        loop.lost += summary["lost"]
        report.unlink()
    return (usage.ru_utime + usage.ru_stime) * 1e6 / WRITES, seconds * 1e6 / WRITES


def measure(bench: Bench) -> None:
    loop = Loop(bench)
    loop.lost = 0
    with daemon(bench.scratch / "socket"):
        one, eight = (median(lambda: watched_by(loop, n)[0]) for n in (1, 8))
        bench.within("Eight clients on one address: CPU time", eight, "one client", one, "µs", 1.5)
        brisk, held = (median(lambda: watched_by(loop, 2, n)[1]) for n in (0, 1))
        job = "A client's time for a hit, while another is stalled"
        bench.within(job, held, "while it reads", brisk, "µs", 1.1)
        bench.figure("Lost in those runs", loop.lost, "hits", 0)
