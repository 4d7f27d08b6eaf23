"""The file in which the target logs each write. tests/programs/stress/stress.h has its layout."""

import enum
import mmap
import struct
from pathlib import Path
from typing import NamedTuple

HEADER = struct.Struct("5q")
ENTRY = struct.Struct("8q")
CAPACITY = 1 << 22


class Kind(enum.IntEnum):
    DIRECT = 0
    RACING = 1
    VFORK = 2
    BYPASSING = 3
    DISCARD = 4


class Write(NamedTuple):
    position: int
    kind: Kind
    pid: int
    tid: int
    old: int
    new: int
    birth: int
    execs: int
    end: int


class Log:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.unlink(missing_ok=True)
        with path.open("w+b") as file:
            file.truncate(HEADER.size + CAPACITY * ENTRY.size)
            self.memory = mmap.mmap(file.fileno(), 0)
        path.chmod(0o666)
        # The first start counts as the end of an exec.
        HEADER.pack_into(self.memory, 0, 0, -1, 0, 0, 0)

    @property
    def length(self) -> int:
        return HEADER.unpack_from(self.memory)[0]

    @property
    def execs(self) -> int:
        """Twice the number of execs so far, and odd during one."""
        return HEADER.unpack_from(self.memory)[1]

    @property
    def patched_rounds(self) -> int:
        return HEADER.unpack_from(self.memory)[4]

    def ask_to_stop(self) -> None:
        self.memory[2 * 8] = 1

    def ask_for_patches(self, is_wanted: bool) -> None:
        self.memory[3 * 8] = is_wanted

    def writes(self) -> list[Write]:
        end = HEADER.size + self.length * ENTRY.size
        entries = ENTRY.iter_unpack(self.memory[HEADER.size : end])
        return [Write(at, Kind(kind), *rest) for at, (kind, *rest) in enumerate(entries)]
