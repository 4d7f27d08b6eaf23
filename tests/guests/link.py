"""The host's end of the serial port: connects each relay.py to a job of agent.c."""

import contextlib
import itertools
import marshal
import os
import queue
import signal
import socket
import struct
import threading
from pathlib import Path
from typing import Callable

READY, START, STARTED, DATA, ACK, CLOSE, SIGNAL, EXITED = range(8)
NEW_SESSION, ERRORS_TO_OUTPUT = 1, 2
HEADER = struct.Struct("<IHHII")
CHUNK = 1 << 16


def in_background(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


def identity(pid: int) -> tuple[int, str]:
    """The start time is included, because the host reuses pids during a long run."""
    try:
        return pid, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19]
    except OSError:
        return pid, ""


class Job:
    def __init__(self, link: "Link", number: int, relay: socket.socket) -> None:
        self.link, self.number, self.relay = link, number, relay
        credentials = relay.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        self.relay_identity = identity(struct.unpack("3i", credentials)[0])
        self.outputs: dict[int, queue.Queue[bytes]] = {1: queue.Queue(), 2: queue.Queue()}
        self.input_taken = threading.Semaphore(0)

    def send(self, kind: int, value: int, payload: bytes = b"", flags: int = 0) -> None:
        self.link.send(HEADER.pack(self.number, kind, flags, value, len(payload)) + payload)

    def run(self) -> None:
        with self.relay:
            request, fds, _, _ = socket.recv_fds(self.relay, 1 << 20, 3, socket.MSG_CMSG_CLOEXEC)
            if not request:
                return
            directory, argv, environment, new_session = marshal.loads(request)
            environment[b"PATH"] = os.fsencode(self.link.path)
            strings = [directory, *map(os.fsencode, argv), *map(b"=".join, environment.items())]
            flags = NEW_SESSION * new_session | ERRORS_TO_OUTPUT * os.path.sameopenfile(*fds[1:])
            self.send(START, len(argv), b"\0".join(strings) + b"\0", flags)
            in_background(self.pass_input, fds[0])
            for stream in self.outputs:
                in_background(self.pass_output, stream, fds[stream])
            with contextlib.suppress(ConnectionError):
                while number := self.relay.recv(1):
                    self.send(SIGNAL, number[0])
            self.send(SIGNAL, signal.SIGKILL)

    def pass_input(self, fd: int) -> None:
        with open(fd, "rb", buffering=0) as source, contextlib.suppress(OSError):
            while data := source.read(CHUNK):
                self.send(DATA, 0, data)
                self.input_taken.acquire()
        self.send(DATA, 0)

    def pass_output(self, stream: int, fd: int) -> None:
        chunks = self.outputs[stream]
        while data := chunks.get():
            try:
                while data:
                    data = data[os.write(fd, data) :]
                self.send(ACK, stream)
            except OSError:
                self.send(CLOSE, stream)
            chunks.task_done()
        os.close(fd)
        chunks.task_done()

    def finish(self, status: int) -> None:
        for chunks in self.outputs.values():
            chunks.join()
        with contextlib.suppress(OSError):
            self.relay.send(b"%d" % status)

    def abandon(self) -> None:
        for chunks in self.outputs.values():
            chunks.put(b"")
        with contextlib.suppress(OSError):
            self.relay.shutdown(socket.SHUT_RDWR)


class Link:
    def __init__(self, port: socket.socket, address: Path, path: str) -> None:
        """Serves relays at `address`, and gives their commands `path` for PATH."""
        self.port, self.path = port, path
        self.sending = threading.Lock()
        self.changed = threading.Condition()
        self.ready = self.stopped = False
        self.jobs: dict[int, Job] = {}
        self.pids: dict[tuple[int, str], int] = {}  # by the relay's identity
        self.listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.listener.bind(str(address))
        self.listener.listen()
        in_background(self.receive)
        in_background(self.accept)

    def send(self, frame: bytes) -> None:
        # If the machine has stopped, `receive` tells every job.
        with self.sending, contextlib.suppress(OSError):
            self.port.sendall(frame)

    def wait_for(self, condition: Callable[[], bool], seconds: float) -> bool:
        with self.changed:
            self.changed.wait_for(lambda: self.stopped or condition(), seconds)
            return condition()

    def accept(self) -> None:
        with self.listener, contextlib.suppress(OSError):
            for number in itertools.count(1):
                job = self.jobs[number] = Job(self, number, self.listener.accept()[0])
                in_background(job.run)

    def receive(self) -> None:
        with self.port.makefile("rb") as frames, contextlib.suppress(ConnectionError):
            while len(header := frames.read(HEADER.size)) == HEADER.size:
                number, kind, _, value, size = HEADER.unpack(header)
                with self.changed:
                    self.dispatch(number, kind, value, frames.read(size))
                    self.changed.notify_all()
        self.listener.shutdown(socket.SHUT_RDWR)
        for job in list(self.jobs.values()):
            job.abandon()
        with self.changed:
            self.stopped = True
            self.changed.notify_all()

    def dispatch(self, number: int, kind: int, value: int, payload: bytes) -> None:
        if kind == READY:
            self.ready = True
            return
        job = self.jobs[number]
        if kind == STARTED:
            self.pids[job.relay_identity] = value
        elif kind == DATA:
            job.outputs[value].put(payload)
        elif kind == ACK:
            job.input_taken.release()
        elif kind == EXITED:
            in_background(job.finish, value)
