"""Asking the debug info layer about a waiting program or a core file, through its probe."""

import json
import subprocess
from contextlib import contextmanager

from support import build


class Probe:
    def __init__(self, process):
        self.process = process
        self.opened = json.loads(process.stdout.readline())

    def __call__(self, verb, argument=""):
        print(verb, argument, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def functions(self, method="auto"):
        return functions(self("stack", method))


def functions(stack):
    return [frame["function"] for frame in stack["frames"]]


def holds_run(names, run):
    """Whether `run` is in `names`, with nothing between."""
    return any(names[i:][: len(run)] == run for i in range(len(names)))


@contextmanager
def probe(target, env=None):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([build.TOOLS / "symbols", str(target)], env=env, **pipes) as process:
        yield Probe(process)
    assert process.returncode == 0


@contextmanager
def waiting(*argv):
    """Runs a program that prints one line of NAME=ADDRESS words and then reads its input."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(argv, **pipes) as process:
        words = (word.split("=") for word in process.stdout.readline().split())
        process.addresses = {name: int(value, 0) for name, value in words}
        assert process.addresses, "the program did not start"
        while not is_reading(process.addresses.get("pid", process.pid)):
            pass
        try:
            yield process
        finally:
            process.kill()


def is_reading(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return stat.read().rpartition(")")[2].split()[0] == "S"


@contextmanager
def probed(*argv, env=None):
    with waiting(*argv) as process, probe(process.pid, env) as ask:
        ask.addresses = process.addresses
        yield ask
