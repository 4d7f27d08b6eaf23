"""Times debugd-dap and lldb-dap on the same requests."""

import json
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from bench.harness import BUILD, Bench, median

OURS, THEIRS = str(BUILD / "debugd-dap"), "lldb-dap-19"
PATIENCE_SECONDS = 20


@dataclass
class Subject:
    name: str
    command: list[str]
    function: str
    steps: int = 40


class Adapter:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self.requests, self.messages = process.stdin, process.stdout
        self.sequence = 0
        self.events: list[Any] = []

    def read(self) -> Any:
        header = self.messages.readline()
        if not header:
            raise EOFError("the adapter has ended, or has hung and was killed")
        size = int(header.split(b":")[1])
        self.messages.readline()
        message = json.loads(self.messages.read(size))
        if message["type"] == "event":
            self.events.append(message)
        return message

    def ask(self, command: str, **arguments: object) -> Any:
        self.sequence += 1
        request = {"seq": self.sequence, "type": "request", "command": command}
        body = json.dumps({**request, "arguments": arguments}).encode()
        self.requests.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.requests.flush()
        while (response := self.read())["type"] != "response":
            pass
        if not response["success"]:
            raise RuntimeError(response)
        return response.get("body")

    def event(self, name: str) -> Any:
        while not (found := [event for event in self.events if event["event"] == name]):
            if self.read().get("event") == "exited":
                raise RuntimeError(f"the program ended before the {name} event")
        self.events.clear()
        return found[0].get("body")

    def look(self) -> int:
        """Waits for a stop, and asks what an editor does then. Returns the thread."""
        thread: int = self.event("stopped")["threadId"]
        self.ask("threads")
        frames = self.ask("stackTrace", threadId=thread, levels=20)["stackFrames"]
        self.frame = frames[0]["id"]
        for scope in self.ask("scopes", frameId=self.frame)["scopes"]:
            if scope["name"] in ("Locals", "Arguments"):
                self.ask("variables", variablesReference=scope["variablesReference"])
        return thread


@contextmanager
def stopped(adapter_path: str, command: list[str], function: str) -> Iterator[tuple[Adapter, int]]:
    pipe = subprocess.PIPE
    with subprocess.Popen([adapter_path], stdin=pipe, stdout=pipe) as process:
        adapter = Adapter(process)
        watchdog = threading.Timer(PATIENCE_SECONDS, process.kill)
        watchdog.daemon = True
        watchdog.start()
        adapter.ask("initialize", adapterID="bench", linesStartAt1=True, pathFormat="path")
        adapter.ask("launch", program=command[0], args=command[1:])
        adapter.event("initialized")
        adapter.ask("setFunctionBreakpoints", breakpoints=[{"name": function}])
        adapter.ask("configurationDone")
        yield adapter, adapter.look()
        adapter.ask("disconnect", terminateDebuggee=True)
        watchdog.cancel()


def session(path: str, subject: Subject) -> dict[str, float]:
    """The milliseconds that each job takes."""

    def step() -> None:
        adapter.ask("next", threadId=thread)
        adapter.look()

    def list_code() -> None:
        top = adapter.ask("stackTrace", threadId=thread, levels=1)["stackFrames"][0]
        pc = top["instructionPointerReference"]
        adapter.ask("disassemble", memoryReference=pc, instructionOffset=0, instructionCount=200)

    start = time.monotonic()
    with stopped(path, subject.command, subject.function) as (adapter, thread):
        costs = {"launch to first stop": (time.monotonic() - start) * 1e3}
        adapter.ask("setFunctionBreakpoints", breakpoints=[])
        costs["step, stack and variables"] = median(lambda: timed(step), subject.steps)
        if "deep" in subject.name:
            costs["the whole stack"] = timed(lambda: adapter.ask("stackTrace", threadId=thread))
        if subject.name == "python3":
            costs["200 instructions"] = timed(list_code)
    return costs


def their_session(subject: Subject) -> dict[str, float]:
    """Among many threads, lldb-dap 19 now and then never reports a step's end."""
    for _ in range(3):
        with suppress(EOFError):
            return session(THEIRS, subject)
    return session(THEIRS, subject)


def timed(job: Callable[[], object]) -> float:
    start = time.monotonic()
    job()
    return (time.monotonic() - start) * 1e3


def false_condition(path: str, program: str, writes: int) -> float:
    with stopped(path, [program, str(writes), "3"], "main") as (adapter, thread):
        name = "watched" if path == OURS else "&watched"  # lldb-dap takes an address
        info = adapter.ask("dataBreakpointInfo", name=name, frameId=adapter.frame)
        spec = {"dataId": info["dataId"], "accessType": "write"}
        adapter.ask(
            "setDataBreakpoints", breakpoints=[{**spec, "condition": f"watched == {writes}"}]
        )
        start = time.monotonic()
        adapter.ask("continue", threadId=thread)
        adapter.look()
        seconds = time.monotonic() - start
        value = adapter.ask(
            "evaluate", expression="watched", frameId=adapter.frame, context="watch"
        )
        assert value["result"] == str(writes)
        return seconds * 1e6 / writes


def measure(bench: Bench) -> None:
    small = str(bench.compile("loop.c", "-O0"))
    walker = str(bench.compile("remote.c", "-O0"))
    python = ["/usr/bin/python3", "-c", "pass"]
    for subject in (
        Subject("a small program", [walker, "1"], "walk"),
        Subject("100 threads", [walker, "100"], "walk", steps=15),
        Subject("5,000 calls deep", [walker, "1", "5000"], "walk", steps=9),
        Subject("python3", python, "Py_FinalizeEx", steps=20),
    ):
        # The two take turns, so that a change in the machine's load affects both.
        turns = [(session(OURS, subject), their_session(subject)) for _ in range(3)]
        for job in turns[0][0]:
            ours, theirs = (statistics.median(turn[i][job] for turn in turns) for i in range(2))
            bench.faster(f"IDE: {job}, {subject.name}", ours, "lldb-dap", theirs, "ms")
    ours = median(lambda: false_condition(OURS, small, 100_000))
    theirs = false_condition(THEIRS, small, 1000)
    bench.faster("IDE: conditional data breakpoint, per write", ours, "lldb-dap", theirs, "µs", 20)
