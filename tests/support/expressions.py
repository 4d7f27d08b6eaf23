"""Starts a program that waits, and asks tests/tools/expr about it."""

import contextlib
import json
import subprocess
from pathlib import Path

from support.build import TOOLS

INVALID, NOT_FOUND, UNSUPPORTED, UNAVAILABLE = 1, 2, 5, 6


class Probe:
    def __init__(self, process):
        self.process = process
        assert json.loads(process.stdout.readline()) == {}

    def ask(self, verb, argument=""):
        self.process.stdin.write(f"{verb} {argument}\n")
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline())

    def get(self, verb, argument=""):
        reply = self.ask(verb, argument)
        assert "error" not in reply, f"{verb} {argument}: {reply['error']}"
        return reply

    def value(self, text):
        return self.get("watch", text)["value"]

    def holds(self, condition, verb="if"):
        return {0: False, 1: True, 2: None}[self.get(verb, condition)["result"]]


@contextlib.contextmanager
def probed(*command, env=None, before=lambda pid: None):
    """The program writes a line when it is ready, and then reads. `before` gets to it first."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=env, **pipes) as target:
        target.stdout.readline()
        while Path(f"/proc/{target.pid}/stat").read_text().rpartition(")")[2].split()[0] == "R":
            pass
        before(target.pid)
        with subprocess.Popen([TOOLS / "expr", str(target.pid)], **pipes) as process:
            yield Probe(process)
        assert process.returncode == 0
