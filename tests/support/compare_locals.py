"""Runs in gdb: steps a program, and compares each variable of each frame with tests/tools/locals.

Prints a line of JSON with counts, and with the places where the two differ.
"""

import json
import os
import random
import struct
import subprocess
from collections import Counter

import gdb

GENERAL = "rax rbx rcx rdx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip fs_base".split()
FRAMES = 4
WHOLE = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL)
counts: Counter[str] = Counter()
places: dict[str, dict[str, list]] = {}


def registers(frame):
    for name in GENERAL:
        yield f"{name}={struct.pack('<Q', int(frame.read_register(name)) % 2**64).hex()}"
    for i in range(16):
        halves = frame.read_register(f"xmm{i}")["v2_int64"]
        yield f"xmm{i}={struct.pack('<qq', int(halves[0]), int(halves[1])).hex()}"


def number(read):
    """What gdb makes of a scalar; None if it cannot tell, and "other" for anything else."""
    try:
        value = read()
        kind = value.type.strip_typedefs()
        if kind.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
            return number(value.referenced_value)
        if value.is_optimized_out or "synthetic" in value.format_string(max_depth=0):
            return None
        if kind.code == gdb.TYPE_CODE_FLT and kind.sizeof <= 8:
            return float(value)
        return int(value) if kind.code in (*WHOLE, gdb.TYPE_CODE_ENUM) else "other"
    except gdb.error:
        return None


def is_same(ours, theirs):
    word = ours.split()[0]
    if isinstance(theirs, float):
        return theirs != theirs or float(word) == theirs or abs(float(word) / theirs - 1) < 1e-7
    value = int(word, 0)
    return value == theirs or (theirs < 0 and (value - theirs).bit_count() == 1)


def child(read, name):
    def read_child():
        if name[0] == "*":
            return read().dereference()
        value = read()
        if value.type.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
            value = value.referenced_value()
        return (
            value[int(name[1:-1])] if name[0] == "[" else value if name[0] == "<" else value[name]
        )

    return read_child


def compare(ours, read, place):
    if isinstance(ours, dict):
        for name, part in ours.items():
            compare(part, child(read, name), f"{place}.{name}")
        return
    theirs = number(read)
    if theirs == "other" or (ours or "")[:1] in ("{", '"'):
        return
    if ours is None:
        verdict = "neither" if theirs is None else "only gdb"
    else:
        verdict = "only ours" if theirs is None else "same" if is_same(ours, theirs) else "differs"
    counts[verdict] += 1
    if verdict not in ("same", "neither"):
        places.setdefault(verdict, {}).setdefault(place, [hex(frame.pc()), ours, theirs])


def same_frames(stack):
    """Pairs them from the outermost of each pc: gdb hides inlined calls that have yet to start."""
    frame, group = gdb.newest_frame(), []
    while frame and stack:
        group += [frame] * (frame.type() != gdb.TAILCALL_FRAME)
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            count = next((i for i, f in enumerate(stack) if i and f["depth"] == 0), len(stack))
            if stack[0]["pc"] != frame.pc():
                places.setdefault("frames", {})[hex(frame.pc())] = [
                    frame.name(),
                    stack[0]["function"],
                ]
                return
            yield from zip(reversed(stack[:count]), reversed(group))
            stack, group = stack[count:], []
        frame = frame.older()


chance = random.Random(1)
argv = [os.environ["TOOL"], str(gdb.selected_inferior().pid)]
with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as tool:
    assert tool.stdout
    for stop in range(int(os.environ["STOPS"])):
        # Breakpoints, if there are any, lead on to other parts of the program.
        leaps = gdb.breakpoints() and stop % 5 == 0
        gdb.execute("continue" if leaps else f"stepi {chance.randint(1, 15)}", to_string=True)
        if not gdb.selected_inferior().pid:
            break
        print(FRAMES, *registers(gdb.newest_frame()), file=tool.stdin, flush=True)
        for ours, frame in same_frames(json.loads(tool.stdout.readline())):
            for name, value in ours["values"].items():
                if "@" not in name:
                    compare(value, lambda: frame.read_var(name), f"{ours['function']}:{name}")
print("RESULT", json.dumps({"counts": counts, "places": places, "status": tool.returncode}))
