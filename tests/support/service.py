"""A daemon that runs as root and serves several users: the installed service in a machine that has
systemd, and elsewhere one on a socket of the test's own."""

import json
import os
import subprocess

import pytest

from support.build import ROOT
from support.ctl import Ctl, Outcome

ALICE, BOB, OUTSIDER = 61001, 61002, 61003
SYSTEM_SOCKET = "/run/debugd/io.debugd"
HELPERS = ("puppet", "caller", "landlocked")


class Service:
    def __init__(self, machine, compile_program, staging):
        has_sdtrig = machine.arch == "riscv64" and machine.module
        has_bpf = machine.arch in ("x86_64", "aarch64")
        if not (has_bpf or has_sdtrig) or (machine.is_host and os.geteuid() != 0):
            pytest.skip("a shared daemon needs root, and BPF or the Sdtrig module")
        self.engine = "sdtrig" if has_sdtrig else "bpf"  # the one that does not trace
        self.machine = machine
        self.runner = Ctl(machine)
        self.daemons = Ctl(machine)
        # Other users can reach neither the checkout nor pytest's folders.
        self.folder = self.sh("d=$(mktemp -d -p /var/tmp) && chmod 755 $d && echo $d").strip()
        helpers = [compile_program(f"service/{name}.c", "-no-pie") for name in HELPERS]
        ours = [machine.program(name) for name in ("debugd", "debugdctl")]
        self.sh(f'cp "$@" {self.folder}', *ours, *helpers)
        if machine.has_systemd:
            self.install(staging)
        else:
            self.socket, self.daemon = self.start_daemon()

    def install(self, staging):
        build = self.machine.program("").relative_to(ROOT)
        make = ["make", "-s", "-o", "all", "install-programs", f"BUILD={build}"]
        built = ["debugd", "debugdctl", "debugd-gdbserver", "debugd-gdb.py"]
        make.append("PROGRAMS=" + " ".join(f"{build}/{name}" for name in built))
        subprocess.run([*make, f"DESTDIR={staging}"], cwd=ROOT, check=True)
        users = [f"u alice {ALICE}", f"u bob {BOB}", f"u outsider {OUTSIDER}"]
        members = ["m alice debugd", "m bob debugd"]
        self.sh(
            f"cp -r {staging}/usr / && systemd-sysusers debugd.conf"
            ' && systemd-sysusers --inline "$@"'
            " && systemctl daemon-reload && systemctl start debugd.socket",
            *users,
            *members,
        )
        self.socket = SYSTEM_SOCKET

    def start_daemon(self, *options):
        socket = f"{self.folder}/socket{len(self.daemons.started)}"
        daemon = self.daemons.spawn(f"{self.folder}/debugd", "--socket", socket, *options)
        assert "listening" in daemon.process.stderr.readline()
        return socket, daemon

    def close(self):
        self.runner.close()
        self.daemons.close()
        self.sh(f"rm -r {self.folder}")

    def sh(self, script, *arguments):
        return self.run("sh", "-c", script, "sh", *arguments).succeeded().output

    def as_user(self, user):
        groups = "--init-groups" if self.machine.has_systemd else "--clear-groups"
        return ["setpriv", f"--reuid={user}", f"--regid={user}", groups] if user else []

    def run(self, *argv, user=0):
        command = self.machine.command([*self.as_user(user), *argv])
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, cwd="/"
        )
        return Outcome(done.returncode, done.stdout, done.stderr)

    def spawn(self, *argv, user=0):
        return self.runner.spawn("env", "-C", "/", *self.as_user(user), *argv)

    def ctl(self, *words, socket=None):
        return [f"{self.folder}/debugdctl", "--socket", socket or self.socket, "--json", *words]

    def watch(self, *words, user=0, inside=(), socket=None, command="watch"):
        """A debugdctl that has armed its first watch."""
        watcher = self.spawn(*inside, *self.ctl(command, *words, socket=socket), user=user)
        watcher.armed = watcher.await_event("armed")
        return watcher

    def watches(self, user=0):
        return self.run(*self.ctl("list"), user=user).succeeded().all("watch")

    def puppet(self, user=0, inside=()):
        return Puppet(self.spawn(*inside, f"{self.folder}/puppet", user=user))

    def caller(self, user=0, inside=(), socket=None):
        argv = [*inside, f"{self.folder}/caller", socket or self.socket]
        return Caller(self.spawn(*argv, user=user))


class Scripted:
    def __init__(self, running):
        self.running, self.pid = running, running.pid

    def ask(self, line):
        self.running.process.stdin.write(line + "\n")
        self.running.process.stdin.flush()
        return self.running.read_until("\n")

    def end(self):
        self.running.process.stdin.close()
        return self.running.finish().status


class Puppet(Scripted):
    def __init__(self, running):
        super().__init__(running)
        _, self.address, inner_pid, _ = running.read_until("ready").split()
        self.inner_pid = int(inner_pid)

    def do(self, *orders):
        for order in orders:
            assert self.ask(order) == "done\n"


class Caller(Scripted):
    def open(self, flags, path):
        return json.loads(self.ask(f"open {flags} {path}"))

    def prove(self, pid, directory=None, flags="rw", mem=None):
        """Opens the three descriptors that show the right to trace, for the next call to send."""
        directory = directory or f"/proc/{pid}"
        assert json.loads(self.ask(f"pidfd {pid}")) and self.open("r", directory)
        assert self.open(flags, mem or f"{directory}/mem")

    def call(self, method, **parameters):
        """The reply's parameters; and for an error, its short name under `error`."""
        call = {"method": f"io.debugd.{method}", "parameters": parameters}
        reply = json.loads(self.ask(json.dumps(call)))
        error = {"error": reply["error"].rsplit(".", 1)[1]} if "error" in reply else {}
        return reply["parameters"] | error
