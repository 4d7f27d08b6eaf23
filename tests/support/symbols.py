"""Asks tests/tools/symbols about a waiting program or a core file."""

import json
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from support import build

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


class Probe:
    tool = "symbols"

    def __init__(self, process):
        self.process = process
        self.opened = json.loads(process.stdout.readline())

    def ask(self, verb, argument=""):
        print(verb, argument, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    __call__ = ask

    def functions(self, method="auto"):
        return functions(self("stack", method))


def functions(stack):
    return [frame["function"] for frame in stack["frames"]]


def holds_run(names, run):
    """Whether `run` is in `names`, with nothing between."""
    return any(names[i:][: len(run)] == run for i in range(len(names)))


@contextmanager
def probe(target, env=None, kind=Probe):
    with subprocess.Popen([build.TOOLS / kind.tool, str(target)], env=env, **PIPES) as process:
        yield kind(process)
    assert process.returncode == 0


@contextmanager
def waiting(*argv):
    """Runs a program that prints one line of NAME=ADDRESS words and then reads its input."""
    with subprocess.Popen(argv, **PIPES) as process:
        words = (word.split("=") for word in process.stdout.readline().split())
        process.addresses = {name: int(value, 0) for name, value in words}
        assert process.addresses, "the program did not start"
        await_sleep(process.addresses.get("pid", process.pid))
        try:
            yield process
        finally:
            process.kill()


def await_sleep(pid):
    """Polls, because /proc sends no event when it changes."""
    while Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] in "RD":
        time.sleep(0.002)


@contextmanager
def probed(*argv, env=None):
    with waiting(*argv) as process, probe(process.pid, env) as ask:
        ask.addresses = process.addresses
        yield ask
