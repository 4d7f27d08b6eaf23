"""Unwinding through hand-written call frame information."""

from support.ctl import functions


def test_every_operation_is_understood(on_x86_host, ctl, compile_program):
    program = compile_program("cfi_expression.c", "-O0")
    [hit] = ctl.json("break", "inner", "--", program).hits
    assert functions(hit)[:3] == ["inner", "relay", "main"]
