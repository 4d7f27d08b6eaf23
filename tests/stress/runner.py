"""Runs the target of one plan, watched and then unwatched, and compares the two."""

import contextlib
import fcntl
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from stress.check import FUNCTION, LOCKED, RACING, Event, Failure, Window, check_events, require
from stress.log import CAPACITY, Log
from stress.plan import Plan, Setup
from support.build import PROGRAMS, UNDER_TEST

USER = 61001
ATTACHES = 3
# libc's start-up reads the whole environment, which takes long to single-step.
PASSED_ON = ("PATH", "SANITIZER_REPORTS")
# Single-stepping a child through libc's start-up can take a minute on a busy machine.
HANG_SECONDS = int(os.environ.get("STRESS_HANG_SECONDS", 200))
# Breakpoints on these use up the debug registers.
UNCALLED = [f"never_called_{number}" for number in range(1, 5)]


def describe_threads(pid: int) -> Iterator[str]:
    """Where each thread of a process and of its descendants is, to explain a hang."""
    for task in Path(f"/proc/{pid}/task").glob("*"):
        with contextlib.suppress(OSError):
            status = (task / "status").read_text().splitlines()
            keys = ("Name", "State", "TracerPid", "SigPnd", "ShdPnd")
            words = [line.split()[1] for line in status if line.startswith(keys)]
            yield f"{pid}/{task.name} {' '.join(words)} {(task / 'syscall').read_text()[:50]!r}"
            for child in (task / "children").read_text().split():
                yield from describe_threads(int(child))


def is_traced(pid: int) -> bool:
    with contextlib.suppress(OSError):
        for task in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError):
                if "TracerPid:\t0\n" not in Path(f"/proc/{pid}/task/{task}/status").read_text():
                    return True
    return False


def compile_programs(compiler: list[str], folder: Path) -> None:
    sources = sorted((PROGRAMS / "stress").glob("*.c"))
    recipes: dict[str, list[Path | str]] = {
        "dynamic": [*sources],
        "static": [*sources, "-static"],
        "without_perf": [PROGRAMS / "harm/without_perf.c"],
    }
    for name, words in recipes.items():
        flags = ["-g", "-O2", "-pthread", "-D_GNU_SOURCE"]
        subprocess.run([*compiler, *flags, *words, "-o", folder / name], check=True)


class Runner:
    """Owns a folder that other users can reach, with the programs and the last run's files."""

    def __init__(self, programs: Path | None = None) -> None:
        """`programs` has what compile_programs makes, for a machine with no compiler."""
        self.folder = Path(tempfile.mkdtemp(prefix="debugd-stress-", dir="/var/tmp"))
        self.folder.chmod(0o755)
        self.files = self.folder / "run"
        self.started: list[subprocess.Popen[bytes]] = []
        # A shell's background job ignores SIGINT, and debugdctl would inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for name in "debugd", "debugdctl":
            shutil.copy(UNDER_TEST / name, self.folder)
        if programs:
            for program in programs.iterdir():
                shutil.copy(program, self.folder)
        else:
            compile_programs(["gcc"], self.folder)
        self.actions = subprocess.check_output([self.folder / "static"], text=True).split()

    def close(self) -> None:
        shutil.rmtree(self.folder)

    def run(self, plan: Plan) -> int:
        """Raises Failure, or returns the number of hits that it has checked."""
        shutil.rmtree(self.files, ignore_errors=True)
        self.files.mkdir()
        self.files.chmod(0o777)
        try:
            if plan.setup.role == "user-of-daemon":
                self.start("daemon", [self.folder / "debugd", "--socket", self.files / "socket"])
                self.wait_until(lambda: "listening" in self.read("daemon.err"), "the daemon")
            return self.attach_repeatedly(plan) if plan.setup.attaches else self.launch(plan)
        finally:
            for process in self.started:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
            self.started.clear()

    def start(self, name: str, argv: list, setup: Setup | None = None) -> subprocess.Popen[bytes]:
        """Its output goes to the files NAME.out and NAME.err."""
        if setup and setup.role != "root" and os.geteuid() == 0:
            argv = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups", *argv]
        with open(self.files / f"{name}.out", "ab") as output:
            with open(self.files / f"{name}.err", "ab") as errors:
                fcntl.flock(errors, fcntl.LOCK_SH)  # for all_have_ended
                process = subprocess.Popen(
                    [str(word) for word in argv],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=errors,
                    cwd=self.files,
                    env={key: os.environ[key] for key in PASSED_ON if key in os.environ},
                    start_new_session=True,
                )
        self.started.append(process)
        return process

    def all_have_ended(self, name: str) -> bool:
        """Whether a program has ended, and all the processes that share its standard error."""
        with open(self.files / f"{name}.err") as errors, contextlib.suppress(BlockingIOError):
            fcntl.flock(errors, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False

    def read(self, name: str) -> str:
        path = self.files / name
        return path.read_text(errors="replace") if path.exists() else ""

    def events(self, name: str) -> list[Event]:
        return [json.loads(line) for line in self.read(name).splitlines()]

    def wait_until(self, condition: Callable[[], object], what: str) -> None:
        """Polls, since nothing tells of a change in the log or in /proc."""
        deadline = time.monotonic() + HANG_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                alive = [process.pid for process in self.started if process.poll() is None]
                threads = [line for pid in alive for line in describe_threads(pid)]
                raise Failure("\n".join([f"a hang while waiting for {what}", *threads]))
            time.sleep(0.002)

    def finish(self, process: subprocess.Popen[bytes], what: str) -> int:
        """The exit status, as a shell gives it."""
        self.wait_until(lambda: process.poll() is not None, what)
        return process.returncode if process.returncode >= 0 else 128 - process.returncode

    def target(self, plan: Plan, log: Log, rounds: int) -> list:
        program = self.folder / ("static" if plan.is_static else "dynamic")
        return [program, log.path, ",".join(plan.actions), plan.seed, rounds, 0]

    def watched_names(self, plan: Plan) -> list[str]:
        if plan.setup.command == "watch":
            return [LOCKED, RACING]
        return [*(UNCALLED if plan.fills_slots else []), FUNCTION]

    def debugdctl(self, plan: Plan, events: str) -> list:
        setup = plan.setup
        words: list = [self.folder / "without_perf"] if setup.role == "user-without-perf" else []
        words += [self.folder / "debugdctl", setup.command, *self.watched_names(plan)]
        words += ["--engine", setup.engine, "--json", "-o", self.files / events, "--stack", 3]
        words += ["--forks"] if plan.follows_forks else []
        words += ["--socket", self.files / "socket"] if setup.role == "user-of-daemon" else []
        return words

    def compare_with_unwatched(self, plan: Plan, status: int, rounds: int) -> None:
        output = self.read("target.out")
        told = [line for line in output.splitlines() if "FAILED" in line]
        ending = "\n".join([f"status {status}", *told, self.read("target.err")[-600:]]).strip()
        require(rounds and "FAILED" not in output, f"the target failed, with {ending}")
        argv = self.target(plan, Log(self.files / "unwatched.log"), rounds)
        expected = self.finish(self.start("unwatched", argv, plan.setup), "the unwatched target")
        unwatched = self.read("unwatched.out")
        require("FAILED" not in unwatched, f"the target fails even unwatched: {unwatched[-300:]}")
        require(status == expected, f"status {expected} unwatched, but {ending}")
        require(output == unwatched, f"the output differs from the unwatched one, with {ending}")

    def launch(self, plan: Plan) -> int:
        log = Log(self.files / "log")
        log.ask_for_patches(plan.setup.engine == "inline")
        argv = [*self.debugdctl(plan, "events"), "--", *self.target(plan, log, plan.rounds)]
        status = self.finish(self.start("target", argv, plan.setup), "debugdctl and the target")
        self.compare_with_unwatched(plan, status, plan.rounds)
        require(log.patched_rounds or plan.setup.engine != "inline", "no store was patched")
        window = Window(0, CAPACITY, 0, plan.follows_forks)
        return check_events(plan.setup.command, self.events("events"), log.writes(), window)

    def attach_repeatedly(self, plan: Plan) -> int:
        log = Log(self.files / "log")
        target = self.start("target", self.target(plan, log, 0), plan.setup)
        self.wait_until(lambda: log.length or target.poll() is not None, "the first write")
        windows = {}
        try:
            for name in (f"attach{number}" for number in range(ATTACHES)):
                self.read_stacks(plan, target)
                # After a detach, the worker stays until a write that it interrupted has returned.
                self.wait_until(lambda: not is_traced(target.pid), "the last worker to detach")
                time.sleep(plan.chance.uniform(0, 0.01))  # the random moment
                if target.poll() is None:
                    windows[name] = self.attach(plan, name, target, log)
            # Nothing tells when the worker of a shared daemon has finished.
            if plan.setup.role != "user-of-daemon" and target.poll() is None:
                self.attach_and_abort(plan, target)
        except Failure:
            if target.poll() is None:
                raise
        log.ask_to_stop()
        status = self.finish(target, "the target, after the last detach")
        self.compare_with_unwatched(plan, status, self.read("target.out").count("round"))
        writes, hits = log.writes(), 0
        for name, window in windows.items():
            try:
                if window:
                    hits += check_events(plan.setup.command, self.events(name), writes, window)
            except Failure as failure:
                raise Failure(f"{name}, {window}: {failure}") from None
        return hits

    def read_stacks(self, plan: Plan, target: subprocess.Popen[bytes]) -> None:
        """Only the target is checked. An exec, or the last worker, may get this refused."""
        argv = [self.folder / "debugdctl", "stack", "--stack", 3, "-p", target.pid]
        status = self.finish(self.start("stack", argv, plan.setup), "debugdctl stack")
        require(status in (0, 1), f"the status of debugdctl stack is {status}")

    def attach_and_abort(self, plan: Plan, target: subprocess.Popen[bytes]) -> None:
        """Ends debugdctl at any moment, even during the attach. Only the target is checked."""
        argv = [*self.debugdctl(plan, "aborted"), "-p", target.pid]
        watcher = self.start("aborted", argv, plan.setup)
        time.sleep(plan.chance.uniform(0, plan.chance.choice([0.03, 0.2])))  # the random moment
        watcher.send_signal(plan.chance.choice([signal.SIGINT, signal.SIGKILL]))
        self.wait_until(lambda: self.all_have_ended("aborted"), "the daemon to follow its client")

    def attach(
        self, plan: Plan, name: str, target: subprocess.Popen[bytes], log: Log
    ) -> Window | None:
        """Watches for a while. Returns what must have been reported, if that is known."""
        execs = log.execs
        watcher = self.start(name, [*self.debugdctl(plan, name), "-p", target.pid], plan.setup)

        def has_ended() -> bool:
            return watcher.poll() is not None or target.poll() is not None

        def is_armed() -> bool:
            armed = [line for line in self.read(name).splitlines() if '"event":"armed"' in line]
            ours = [line for line in armed if f'"pid":{target.pid},' in line]
            return len(ours) >= len(self.watched_names(plan))

        self.wait_until(lambda: has_ended() or is_armed(), "the watch to be armed")
        start, met_exec = log.length, execs % 2 or log.execs != execs
        if plan.setup.engine == "inline":
            rounds = log.patched_rounds + plan.chance.randint(1, 3)
            log.ask_for_patches(True)
            self.wait_until(lambda: has_ended() or log.patched_rounds >= rounds, "the patches")
            log.ask_for_patches(False)
        goal = log.length + plan.chance.randint(1, 25 if plan.setup.engine == "step" else 250)
        self.wait_until(lambda: has_ended() or log.length >= goal, "the watched target's writes")
        end = log.length
        watcher.send_signal(plan.chance.choice([signal.SIGINT, signal.SIGTERM]))
        status = self.finish(watcher, "debugdctl to detach")
        if met_exec:
            # Either program may have been watched, or the attach refused.
            require(status in (0, 1), f"debugdctl's status is {status}")
            return None
        require(status == 0, f"debugdctl's status is {status}: {self.read(f'{name}.err')}")
        return Window(start, end, execs, plan.follows_forks)
