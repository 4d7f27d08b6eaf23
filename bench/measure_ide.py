"""debugd-dap beside lldb-dap, through the same requests."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from bench.harness import BUILD, Bench, median

OURS, THEIRS = str(BUILD / "debugd-dap"), "lldb-dap-19"
STEPS = 9


class Adapter:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self.requests, self.messages = process.stdin, process.stdout
        self.sequence = 0
        self.events: list[Any] = []

    def read(self) -> Any:
        size = int(self.messages.readline().split(b":")[1])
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
        adapter.ask("initialize", adapterID="bench", linesStartAt1=True, pathFormat="path")
        adapter.ask("launch", program=command[0], args=command[1:])
        adapter.event("initialized")
        adapter.ask("setFunctionBreakpoints", breakpoints=[{"name": function}])
        adapter.ask("configurationDone")
        yield adapter, adapter.look()
        adapter.ask("disconnect", terminateDebuggee=True)


def first_stop(path: str, command: list[str], function: str) -> float:
    start = time.monotonic()
    with stopped(path, command, function):
        return (time.monotonic() - start) * 1e3


def one_step(path: str, command: list[str], function: str) -> float:
    with stopped(path, command, function) as (adapter, thread):
        adapter.ask("setFunctionBreakpoints", breakpoints=[])

        def step() -> float:
            start = time.monotonic()
            adapter.ask("next", threadId=thread)
            adapter.look()
            return (time.monotonic() - start) * 1e3

        return median(step, STEPS)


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
    programs = {
        "a small program": ([small, "100", "3"], "descend"),
        "python3": (["/usr/bin/python3", "-c", "pass"], "Py_FinalizeEx"),
    }
    jobs = {"launch to first stop": first_stop, "step, stack and variables": one_step}
    for job, time_it in jobs.items():
        for name, (command, function) in programs.items():
            ours, theirs = (
                median(partial(time_it, path, command, function)) for path in (OURS, THEIRS)
            )
            bench.faster(f"IDE: {job}, {name}", ours, "lldb-dap", theirs, "ms")
    ours = median(partial(false_condition, OURS, small, 100_000))
    theirs = false_condition(THEIRS, small, 1000)
    bench.faster("IDE: conditional data breakpoint, per write", ours, "lldb-dap", theirs, "µs", 20)
