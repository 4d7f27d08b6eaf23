"""A Varlink client of our own daemon that shares no code with it."""

import array
import json
import os
import socket
import subprocess

from support.build import UNDER_TEST


class Refusal(Exception):
    def __init__(self, reply):
        super().__init__(reply["error"], reply["parameters"].get("message"))
        self.name = reply["error"].rsplit(".", 1)[1]
        self.message = reply["parameters"].get("message")


class Client:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.unread = b""

    def send(self, method, fds=(), more=False, **parameters):
        name = method if "." in method else f"io.debugd.{method}"
        text = json.dumps({"method": name, "parameters": parameters, "more": more})
        rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", fds))] if fds else []
        self.socket.sendmsg([text.encode() + b"\0"], rights)

    def receive(self):
        """The next whole reply, or None once the daemon has hung up."""
        while b"\0" not in self.unread:
            more = self.socket.recv(1 << 16)
            if not more:
                return None
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        reply = json.loads(text)
        if "error" in reply:
            raise Refusal(reply)
        return reply

    def call(self, method, **parameters):
        self.send(method, **parameters)
        return self.receive()["parameters"]

    def monitor(self, **parameters):
        self.send("Monitor", more=True, **parameters)
        while reply := self.receive():
            yield reply["parameters"]["event"]
            if not reply["continues"]:
                return

    def close(self):
        self.socket.close()


def open_proof(pid):
    directory = os.open(f"/proc/{pid}", os.O_RDONLY)
    return [os.pidfd_open(pid), directory, os.open("mem", os.O_RDWR, dir_fd=directory)]


def start_daemon(path):
    daemon = subprocess.Popen([UNDER_TEST / "debugd", "--socket", path], stderr=subprocess.PIPE)
    assert b"listening" in daemon.stderr.readline()
    return daemon
