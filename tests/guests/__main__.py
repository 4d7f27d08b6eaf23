"""Runs COMMAND as root in an emulated machine, with that machine's build of the programs on PATH
and the current directory visible. Passes on its input, output and exit status."""

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path

from guests.debian import SetupError
from guests.guest import Guest
from guests.machines import MACHINES

SYSTEM_FOLDERS = {"/", "/usr", "/usr/bin", "/usr/sbin", "/usr/lib", "/etc", "/dev", "/proc", "/sys"}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/guests/run", description=__doc__)
    parser.add_argument("--append", default="", metavar="WORDS", help="add kernel arguments")
    parser.add_argument("--systemd", action="store_true", help="boot with systemd as process 1")
    parser.add_argument("--no-module", action="store_true", help="do not load our kernel module")
    parser.add_argument("--cpus", type=int, default=2, metavar="N", help="give it N CPUs, not 2")
    parser.add_argument("arch", metavar="ARCH", choices=MACHINES, help=", ".join(MACHINES))
    parser.add_argument("command", metavar="COMMAND...", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.command:
        parser.error("COMMAND is missing")
    if os.getcwd() in SYSTEM_FOLDERS:
        parser.error(f"the machine needs its own {os.getcwd()}: run from another directory")
    return options


def run(guest: Guest, command: list[str]) -> int:
    os.environ.pop("TMPDIR", None)
    relay = subprocess.Popen(guest.command(command), process_group=0)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: relay.send_signal(received))
    status = relay.wait()
    if guest.link.stopped:
        print(guest.console(), file=sys.stderr)
    return status if status >= 0 else 128 - status


def main() -> int:
    options = parse()
    try:
        guest = Guest(
            options.arch,
            [Path.cwd()],
            options.append,
            options.systemd,
            not options.no_module,
            options.cpus,
        )
    except SetupError as error:
        print(f"tests/guests/run: {error}", file=sys.stderr)
        return 125
    try:
        return run(guest, options.command)
    finally:
        guest.close()


sys.exit(main())
