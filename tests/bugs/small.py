"""The bugs that are small programs of their own, in tests/programs/bugs."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bugs.bug import Case, build_name, marked_lines

SOURCES = Path(__file__).resolve().parents[1] / "programs/bugs"
CANARY = ["-fstack-protector-strong"]


@dataclass
class SmallBug:
    name: str
    source: str
    kind: str
    flags: Sequence[str] = ()
    options: Sequence[str] = ()
    input: str = ""

    def build(self, folder: Path, compiler: str, *flags: str) -> Case:
        name = f"{self.name}-{build_name(compiler, flags)}"
        if self.source.endswith(".cc"):
            compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
        # ASan cannot be linked statically.
        own = [
            flag for flag in self.flags if flag != "-static" or "-fsanitize=address" not in flags
        ]
        command = [compiler, "-g", "-w", "-pthread", "-fno-stack-protector", *flags, *own]
        subprocess.run([*command, SOURCES / self.source, "-o", folder / name], check=True)
        guilty = marked_lines(SOURCES / self.source)
        return Case(
            name, self.kind, [str(folder / name)], guilty, {self.source}, self.options, self.input
        )


def bug(source: str, kind: str, flags: Sequence[str] = ()) -> SmallBug:
    return SmallBug(Path(source).stem, source, kind, flags)


SMALL_BUGS = [
    bug("path_overrun.c", "overflow"),
    bug("histogram.c", "overflow"),
    bug("cleared_early.c", "bad write"),
    bug("moved_by_realloc.c", "bad write"),
    bug("zero_divisor.c", "bad write"),
    bug("hex_decode.c", "overflow"),
    SmallBug("hex_decode_canary", "hex_decode.c", "overflow", CANARY),
    bug("late_canary.c", "overflow", CANARY),
    bug("fortified_copy.c", "overflow", ["-D_FORTIFY_SOURCE=2", *CANARY]),
    bug("released_twice.c", "bad write"),
    bug("magic_wiped.c", "overflow"),
    bug("missing_nul.c", "overflow"),
    bug("wrong_element_size.c", "overflow"),
    bug("underflow.c", "overflow"),
    bug("into_neighbour.c", "overflow"),
    bug("freed_link.c", "use after free"),
    bug("stale_cache.c", "use after free"),
    SmallBug("stale_cache_static", "stale_cache.c", "use after free", ["-static"]),
    bug("stale_timer.c", "use after free"),
    bug("free_in_loop.c", "use after free"),
    bug("freed_on_error.c", "double free"),
    bug("shared_payload.c", "double free"),
    bug("unset_member.c", "uninitialised"),
    bug("unset_local.c", "uninitialised"),
    SmallBug("long_read", "long_read.c", "overflow", input="a line that is longer than 16 bytes\n"),
    bug("other_thread.c", "overflow"),
    bug("in_child.c", "bad write"),
    SmallBug(
        "own_pool", "own_pool.c", "use after free", options=["--allocator", "pool_get,pool_put"]
    ),
    SmallBug(
        "negative_stock",
        "negative_stock.c",
        "bad write",
        options=["item->stock", "--at", "audit if item->stock < 0"],
    ),
    bug("endless.c", "stack overflow"),
    bug("gives_up.c", "abort"),
    bug("uncaught.cc", "abort"),
    bug("deleted_observer.cc", "use after free"),
    bug("grown_vector.cc", "use after free"),
    bug("wiped_vtable.cc", "bad write"),
    bug("copied_owner.cc", "double free"),
]
