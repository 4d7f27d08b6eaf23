"""Running gdb against our server on the host."""

import subprocess


def gdb_argv(machine, program, server_words, commands, wrapper=()):
    server = " ".join(map(str, [*wrapper, machine.program("debugd-gdbserver"), *server_words]))
    commands = ["set sysroot /", "set debug-file-directory", f"target remote | {server}", *commands]
    return ["gdb", "-batch", "-nx", *(f"-ex={each}" for each in commands), program]


def run_gdb(*arguments):
    """What gdb, the server and the program print. Takes the arguments of gdb_argv."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(gdb_argv(*arguments), text=True, **pipes).stdout
