"""Several clients of one daemon on the same address."""

import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench.harness import BUILD, DEBUGDCTL, Bench, Run, last_event, median
from bench.loop import DEPTH, Loop

# Few enough for the rings to hold, so that the target can have the CPUs to itself.
BURST = 6_000
WRITES = 150_000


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


def watched_by(loop: Loop, clients: int, writes: int, stalled: int = 0) -> tuple[float, float]:
    """The target's microseconds for a write, and the hits a second that the last client wrote."""
    scratch = loop.bench.scratch
    argv = [str(word) for word in (loop.program, writes, DEPTH, 1)]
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
            command += ["-o", report, "-p", str(target.pid)]
            watchers.append(stack.enter_context(subprocess.Popen(command)))  # type: ignore
            while not report.stat().st_size:
                time.sleep(0.001)
        for watcher in watchers[:stalled]:
            watcher.send_signal(signal.SIGSTOP)
            stack.callback(watcher.send_signal, signal.SIGCONT)
        start = time.monotonic()
        cost = Run(0, 0, target.communicate("\n")[1]).number("microseconds")
        watchers[-1].wait()
        rate = writes / (time.monotonic() - start)
    for report in reports:
        assert last_event(report)["hits"] == writes, last_event(report)
        report.unlink()
    return cost, rate


def measure(bench: Bench) -> None:
    loop = Loop(bench)
    with daemon(bench.scratch / "socket"):
        one, eight = (median(lambda: watched_by(loop, n, BURST)[0], 5) for n in (1, 8))
        bench.within("Eight clients on one address", eight, "one client", one, "µs", 1.5)
        brisk, held = (median(lambda: 1e6 / watched_by(loop, 2, WRITES, n)[1]) for n in (0, 1))
        job = "A client's time for a hit, while another is stalled"
        bench.within(job, held, "while it reads", brisk, "µs", 1.1)
