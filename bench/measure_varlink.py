"""Times the Varlink interface as a third-party client uses it: a call, and hits as JSON."""

import json
import socket
import time
from pathlib import Path
from typing import Any

from bench.harness import Bench, median
from bench.loop import DEPTH, Loop
from bench.measure_sharing import daemon

CALLS = 5_000
HITS = 10_000
MEBIBYTE = 1 << 20


class Client(socket.socket):
    def __init__(self, path: Path) -> None:
        super().__init__(socket.AF_UNIX)
        self.connect(str(path))

    def ask(self, method: str, more: bool = False, **parameters: Any) -> None:
        call = {"method": f"io.debugd.{method}", "parameters": parameters, "more": more}
        self.sendall(json.dumps(call).encode() + b"\0")

    def read_through(self, mark: bytes) -> bytes:
        """Nothing is parsed, so that the time is the daemon's."""
        chunks = [b""]
        while True:
            chunks.append(self.recv(MEBIBYTE))
            assert chunks[-1], chunks[-2][-2000:]
            if mark in chunks[-2][-len(mark) :] + chunks[-1]:
                return b"".join(chunks)

    def call(self, method: str, **parameters: Any) -> bytes:
        self.ask(method, **parameters)
        reply = self.read_through(b"\0")
        assert not reply.startswith(b'{"error"'), reply
        return reply


def read_memory(bench: Bench, size: int, calls: int) -> float:
    """Microseconds for each call."""
    program = bench.compile("loop.c", "-no-pie")
    with bench.started([program, 1, DEPTH, 2]) as target, Client(
        bench.scratch / "socket"
    ) as client:
        lines = Path(f"/proc/{target.pid}/maps").read_text().splitlines()
        ranges = [[int(end, 16) for end in line.split()[0].split("-")] for line in lines]
        address = hex(next(start for start, end in ranges if end - start >= MEBIBYTE))
        client.call("Attach", pid=target.pid)
        start = time.monotonic()
        for _ in range(calls):
            reply = client.call("ReadMemory", pid=target.pid, address=address, size=size)
            assert len(reply) > 2 * size, reply
        return (time.monotonic() - start) * 1e6 / calls


def stream_hits(loop: Loop, hits: int, stack_bytes: int) -> float:
    """Microseconds for each hit, from the first write until the last hit has been read."""
    bench = loop.bench
    quietly = ["sh", "-c", 'exec "$@" 2>/dev/null', "sh"]
    with bench.started([*quietly, loop.program, hits, DEPTH, 1]) as target:
        with Client(bench.scratch / "socket") as client:
            add = {
                "pid": target.pid,
                "address": loop.address,
                "size": 8,
                "stackBytes": stack_bytes,
            }
            client.ask("Monitor", more=True, add=add)
            client.read_through(b'"mapping"')
            start = time.monotonic()
            print(file=target.stdin, flush=True)
            stream = client.read_through(b'"ended"')
            seconds = time.monotonic() - start
    assert stream.count(b'"hit"') == hits, stream[-2000:]
    return seconds * 1e6 / hits


def measure(bench: Bench) -> None:
    loop = Loop(bench)
    with daemon(bench.scratch / "socket"):
        word = median(lambda: read_memory(bench, 8, CALLS))
        block = median(lambda: read_memory(bench, MEBIBYTE, 20)) / 1e3
        bench.figure("Varlink: a call that reads 8 bytes", word, "µs")
        bench.figure("Varlink: a call that reads 1 MiB", block, "ms")

        few, many = (median(lambda: stream_hits(loop, hits, 0)) for hits in (HITS, 10 * HITS))
        with_stack = median(lambda: stream_hits(loop, HITS, 8192))
        bench.within("Varlink: a hit as JSON, of 100,000", many, "of 10,000", few, "µs", 1.2)
        bench.figure("Varlink: a hit as JSON, with its stack's bytes", with_stack, "µs")
