"""Running debugdctl, and the programs that it watches, on the machine under test."""

import contextlib
import json
import subprocess
import time

from support.build import PROGRAMS

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

# These notices come or not by the machine's speed, and say nothing about the hits.
SPEED_ADVICE = ("stops at system calls take most", "traps take over half")


def is_speed_advice(event):
    return event["event"] == "notice" and event["message"].startswith(SPEED_ADVICE)


class Outcome:
    """A finished debugdctl."""

    def __init__(self, status, output, messages):
        self.status, self.output, self.messages = status, output, messages

    @property
    def events(self):
        return [json.loads(line) for line in self.output.splitlines()]

    def all(self, kind):
        return [each for each in self.events if each["event"] == kind and not is_speed_advice(each)]

    @property
    def speed_advice(self):
        return [event["message"] for event in self.events if is_speed_advice(event)]

    @property
    def hits(self):
        return self.all("hit")

    @property
    def counts(self):
        summary = self.events[-1]
        assert summary["event"] == "summary"
        return summary["hits"], summary["filtered"], summary["lost"]

    @property
    def story(self):
        """Each arming and change of state by its name, and each hit by its new value."""
        told = {"armed": "event", "state": "state", "hit": "new"}
        return [event[told[event["event"]]] for event in self.events if event["event"] in told]

    def succeeded(self):
        assert self.status == 0, self.messages
        return self


class Running:
    """A program in the background."""

    def __init__(self, machine, argv):
        self.machine = machine
        self.process = subprocess.Popen(machine.command(argv), text=True, **PIPES)
        self.pid = machine.pid(self.process)
        self.seen = ""

    def read_until(self, text):
        while line := self.process.stdout.readline():
            self.seen += line
            if text in line:
                return line
        raise AssertionError(f"no {text} in {self.seen}{self.process.stderr.read()}")

    def await_event(self, kind):
        return json.loads(self.read_until(f'"event":"{kind}"'))

    def go(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    def signal(self, number):
        self.machine.kill(self.pid, number)

    def finish(self):
        output = self.seen + ("" if self.process.stdout.closed else self.process.stdout.read())
        messages = self.process.stderr.read()
        return Outcome(self.process.wait(), output, messages)


class Ctl:
    def __init__(self, machine):
        self.machine = machine
        self.program = machine.program("debugdctl")
        self.started = []

    def spawn(self, *argv):
        self.started.append(Running(self.machine, argv))
        return self.started[-1]

    def start(self, *words):
        return self.spawn(self.program, *words)

    def waiting(self, *argv):
        """Starts a program of tests/programs/cases, which waits in ready() until `go`."""
        target = self.spawn(*argv, "wait")
        target.read_until("ready")
        return target

    def run(self, *words):
        argv = self.machine.command([self.program, *words])
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        return Outcome(done.returncode, done.stdout, done.stderr)

    def json(self, *words):
        return self.run("--json", *words).succeeded()

    def status(self, pid, key):
        lines = self.machine.read(f"/proc/{pid}/status").splitlines()
        return next(line.split()[1] for line in lines if line.startswith(f"{key}:"))

    def await_status(self, pid, key, value):
        """Polls, because /proc sends no event when it changes."""
        while self.status(pid, key) != value:
            time.sleep(0.01)

    def close(self):
        for running in self.started:
            if running.process.poll() is None:
                with contextlib.suppress(ProcessLookupError):
                    running.signal(9)
            with contextlib.suppress(BrokenPipeError), running.process:
                pass


def functions(event):
    return [frame["function"] for frame in event["stack"]]


def changes(hits):
    return [(hit["old"], hit["new"]) for hit in hits]


def line_of(source, mark):
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if mark in line)
