"""Runs the stress test in an emulated machine. The driver runs there too, since it shares memory
with its target."""

from pathlib import Path

from guests.guest import Guest
from stress.runner import compile_programs
from support.build import ROOT


def prepare_guest(guest: Guest, folder: Path) -> list[str]:
    """Builds the targets in a shared folder. Returns the command, to which options can be added."""
    compile_programs(guest.tool("gcc"), folder)
    settings = [f"PYTHONPATH={ROOT}/tests", f"BUILD={guest.program('')}", "SANITIZED="]
    # Compiling the standard library takes seconds there, so it is done once for each boot.
    settings.append("PYTHONPYCACHEPREFIX=/tmp/python")
    options = ["--machine", guest.name, "--programs", folder]
    return guest.command(["env", *settings, "python3", "-m", "stress", *options])
