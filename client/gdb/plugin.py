"""The `debugd` commands for gdb. They start debugd-gdbserver and send it monitor commands.

Load this file with `source`, and then see `help debugd`.
"""

import re
import shlex
import shutil
from pathlib import Path
from typing import Callable

import gdb

SERVER = "debugd-gdbserver"
HERE = Path(__file__).resolve().parent
WATCH = re.compile(r"((?:--at\s+\S+\s+|--\S+\s+)*)(.*?)(\s+if\b.*)?", re.S)


def find_server() -> str:
    """Looks beside this file (in a build), in the installed bin directory, and then in PATH."""
    found = shutil.which(SERVER, path=f"{HERE}:{HERE / '../../bin'}") or shutil.which(SERVER)
    if not found:
        raise gdb.GdbError(f"{SERVER} is neither beside {HERE} nor in PATH.")
    return found


def ask(command: str) -> str:
    answer: str = gdb.execute(f"monitor {command}", to_string=True)
    return answer


def is_connected() -> bool:
    connection = gdb.selected_inferior().connection
    return isinstance(connection, gdb.RemoteTargetConnection) and "slots" in ask("help")


def start_server() -> None:
    """Starts the server, and connects gdb to it.

    It uses a socket, because gdb reads a pipe one byte at a time. The server gets a session of its
    own, so that the program can read the terminal while Ctrl-C goes only to gdb.
    """
    # These imports are slow, and the Debian package makes every gdb load this file.
    import socket
    import subprocess
    import tempfile

    # TMPDIR may be too long for a socket's address.
    with tempfile.TemporaryDirectory(prefix="debugd-", dir="/tmp") as folder:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"{folder}/socket")
            listener.listen()
            argv = [find_server(), "--multi", "--once", "--quiet", f"fd:{listener.fileno()}"]
            server = subprocess.Popen(argv, pass_fds=[listener.fileno()], start_new_session=True)
        try:
            gdb.execute(f"target extended-remote {folder}/socket", to_string=True)
        except BaseException:
            server.terminate()
            raise


def connect() -> None:
    if not is_connected():
        if gdb.selected_inferior().pid:
            raise gdb.GdbError(
                "gdb is debugging a process without debugd: detach from it or kill it first."
            )
        # The server runs on this machine, so gdb can read its files directly.
        if gdb.parameter("sysroot") == "target:":
            gdb.execute("set sysroot /")
        # With the default, a reply that takes two seconds would confuse gdb.
        if gdb.parameter("remotetimeout") == 2:
            gdb.execute("set remotetimeout 120")
        start_server()
        name_program()


def name_program() -> None:
    program = gdb.current_progspace().filename
    if program:
        gdb.execute(f"set remote exec-file {program}")


def monitor(command: str) -> str:
    """Runs a monitor command. The server reports a failure in a line of text."""
    if not is_connected():
        raise gdb.GdbError("Use `debugd run` or `debugd attach PID` first.")
    answer = ask(command)
    before, mark, problem = ("\n" + answer).partition("\nerror: ")
    if mark:
        gdb.write(before[1:] and before[1:] + "\n")
        raise gdb.GdbError(problem.rstrip())
    return answer


def selected_level() -> int:
    """The selected frame's number for the server, which does not count tail-call frames."""
    level, frame = 0, gdb.selected_frame().newer()
    while frame:
        level += frame.type() != gdb.TAILCALL_FRAME
        frame = frame.newer()
    return level


def as_bytes(expression: str) -> str | None:
    """Has gdb evaluate the expression, and returns its place as ADDRESS/SIZE."""
    try:
        value = gdb.parse_and_eval(expression)
        return f"{int(value.address):#x}/{value.type.sizeof}"
    except (gdb.error, TypeError):
        return None


def add_watch(verb: str, argument: str) -> None:
    if not gdb.selected_inferior().pid:
        connect()
    thread = gdb.selected_thread()
    if not thread or thread.is_running():
        gdb.write(monitor(f"{verb} {argument}"))
        return
    choose_frame = f"frame {selected_level()} {thread.ptid[1]}"
    monitor(choose_frame)
    try:
        gdb.write(monitor(f"{verb} {argument}"))
    except gdb.GdbError as refusal:
        # Try again by address. gdb may understand the expression, if it uses gdb's own variables
        # or debug info that the server's machine lacks.
        parts = WATCH.fullmatch(argument)
        place = parts and as_bytes(parts[2])
        if not parts or not place:
            raise
        monitor(choose_frame)
        try:
            gdb.write(monitor(f"{verb} {parts[1]}{place}{parts[3] or ''}"))
        except gdb.GdbError:
            raise refusal from None


def for_shell(arguments: str) -> str:
    """The arguments for the server's shell, or "" if they are so plain that none is needed."""
    terminal = gdb.parameter("inferior-tty")
    if terminal:
        return f"0<>{shlex.quote(terminal)} 1>&0 2>&0 {arguments}"
    return "" if re.fullmatch(r"[-\w\s./=:,+@%]*", arguments) else arguments


def run(argument: str) -> None:
    """Start the program under debugd, as `run` does.
    Usage: debugd run [ARG...]"""
    if not gdb.current_progspace().filename:
        raise gdb.GdbError("There is no program: use `file PROGRAM` first.")
    connect()
    name_program()
    typed = re.sub(r"\s*(?<!\\)&$", "", argument) or gdb.parameter("args")
    gdb.write(monitor(f"args {for_shell(typed)}"))
    gdb.execute(f"run {argument}")


def attach(argument: str) -> None:
    """Attach to a running process through debugd.
    Usage: debugd attach PID"""
    if not argument:
        raise gdb.GdbError("Usage: debugd attach PID")
    connect()
    gdb.execute(f"attach {argument}")


def watch(argument: str) -> None:
    """Stop when EXPR is written and COND is true. debugd evaluates COND itself.
    Usage: debugd watch [OPTION...] EXPR [if COND]
    OPTION is --read, --any, --changes, --follow, --user-only, --inline or --at LOCATION.
    COND is C, and may also use `old`, `new`, `tid` and $REGISTER."""
    add_watch("watch", argument)


def log(argument: str) -> None:
    """Report each write of EXPR with its stack, without stopping.
    Usage: debugd log [OPTION...] EXPR [if COND]
    It takes the options of `debugd watch`."""
    add_watch("log", argument)


def delete(argument: str) -> None:
    """End a `debugd watch` or `debugd log`, or all of them.
    Usage: debugd delete [NUMBER]"""
    monitor(f"delete {argument}")


def slots(_argument: str) -> None:
    """List debugd's watches, and gdb's hardware breakpoints and watchpoints.
    Usage: debugd slots"""
    gdb.write(monitor("slots"))


class Prefix(gdb.Command):
    """Debug with debugd's watchpoints."""

    def __init__(self) -> None:
        super().__init__("debugd", gdb.COMMAND_BREAKPOINTS, gdb.COMPLETE_COMMAND, True)


class Subcommand(gdb.Command):
    def __init__(self, action: Callable[[str], None]) -> None:
        self.action = action
        self.__doc__ = re.sub(r"\n +", "\n", action.__doc__ or "")
        name = f"debugd {action.__name__}"
        super().__init__(name, gdb.COMMAND_BREAKPOINTS, gdb.COMPLETE_EXPRESSION)

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        try:
            self.action(argument.strip())
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from None


Prefix()
for each in (run, attach, watch, log, delete, slots):
    Subcommand(each)
