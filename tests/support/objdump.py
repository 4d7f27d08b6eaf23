"""What objdump's text says about an instruction, as a second opinion on the decoders."""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

LINE = re.compile(r"^ *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)$", re.M)


@dataclass
class Meaning:
    """`memory` has the keys of an operand that the text settles. An invalid form has no Meaning."""

    flow: str = "next"
    target: int | None = None
    memory: dict | None = None
    writes: list = field(default_factory=list)


def number(text):
    return int(text.lstrip("#"), 0)


def last_address(operands):
    return int(re.split(r"[, ]", operands)[-1], 16)


def access(kind, size, base, displacement=0, index="", **rest):
    found = {"access": kind, "base": base, "displacement": displacement, "index": index, **rest}
    return {**found, "size": size} if size else found


X86_SIZES = dict(BYTE=1, WORD=2, DWORD=4, QWORD=8, TBYTE=10, XMMWORD=16, YMMWORD=32, ZMMWORD=64)
X86_PREFIXES = r"^((lock|rep\w*|notrack|bnd|data16|addr32|[c-gs]s|rex\S*|xacquire|xrelease) +)*"
X86_FLOWS = {"ret": "return", "syscall": "syscall", "sysenter": "syscall", "int": "syscall"}
X86_FLOWS |= {"jmp": "jump", "call": "call", "ud2": "trap", "hlt": "trap", "int3": "trap"}


def x86_operand(text, end):
    found = re.search(r"(?:(\w+) (?:PTR|BCST) )?(?:(\ws):)?(?:\[(.*)\]|(?<=:)(0x\w+))", text)
    if not found:
        return None
    operand = {"base": "", "index": "", "displacement": 0}
    for term in re.findall(r"[-+]?[^-+]+", found[3] or found[4]):
        name, _, scale = term.lstrip("+").partition("*")
        if "0x" in term:
            operand["displacement"] += (number(term) + 2**31) % 2**32 - 2**31
        elif name == "rip":
            operand["displacement"] += end
        elif not scale:
            operand["base"] = name
        elif "mm" in name:
            operand["scattered"] = 1
        elif not name.endswith("iz"):
            operand |= {"index": name, "scale": int(scale)}
    if found[1] in X86_SIZES:
        operand["size"] = X86_SIZES[found[1]]
    return operand


def x86(name, operands, end):
    flow = X86_FLOWS.get(name, "branch" if re.match("j|loop|xbegin", name) else "next")
    if flow in ("jump", "call", "branch") and re.fullmatch("(0x)?[0-9a-f]+", operands):
        return Meaning(flow, int(operands, 16), {} if flow == "call" else None)
    if re.match("lea$|nop|prefetch", name):
        return Meaning()
    for position, text in enumerate(operands.split(",")):
        if operand := x86_operand(text, end):
            if re.match("v?mov|set|fi?st|stos", name) and position == 0:
                operand["access"] = "w"
            elif re.match("(add|sub|and|x?or|inc|dec|xchg|xadd|cmpxchg)$", name) and position == 0:
                operand["access"] = "rw"
            elif position > 0 or re.match("cmp|test|push|call|jmp|fi?ld", name):
                operand["access"] = "r"
            if name == "xlat":
                operand["index"] = "rax"  # objdump leaves out al
            return Meaning(flow, memory=operand)
    return Meaning(flow, memory={} if re.match("push|pop[fa]?$|call|ret|leave", name) else None)


def riscv(name, operands, end):
    parts = operands.split(",")
    if re.match(r"b(eq|ne|[gl][te])[uz]?$", name):
        return Meaning("branch", last_address(operands))
    if name in ("j", "jal"):
        return Meaning("jump" if name == "j" else "call", last_address(operands))
    flows = {"jr": "jump", "jalr": "call", "ret": "return", "ecall": "syscall"}
    if flow := (flows | {"ebreak": "trap", "unimp": "trap"}).get(name):
        return Meaning(flow)
    found = re.search(r"(-?\d*)\((\w+)\)", operands)
    stores = re.match(r"f?s[bhwdq]$|vs(?!et)|cbo", name)
    writes = [] if stores or re.match("fs[a-z]+$|fence|csr[wsc]", name) else parts[:1]
    if not found or re.match("prefetch|cbo.(?!zero)", name):
        return Meaning(writes=writes)
    kind = "rw" if name.startswith("amo") else "w" if stores or name.startswith("sc.") else "r"
    width = re.match(r"(?:f?[ls]|\w+\.)([bhwdq])(?:u?$|\.)", name)
    size = width and 1 << "bhwdq".index(width[1])
    base = found[2].replace("zero", "")
    return Meaning(memory=access(kind, size, base, int(found[1] or 0)), writes=writes)


ARM64_SIZES = dict(b=1, h=2, s=4, w=4, d=8, x=8, q=16)
ARM64_ATOMIC = r"(rcw|cas|swp|(ld|st)(add|clr|eor|set|[su]max|[su]min))"
ARM64_PAIR = r"(rcws?)?(ld)?(cas|swp|clr|set)p|(ld|st)(n|[al]?x|g|iap|il)?p"


def arm64_register(name):
    return "" if name.endswith("zr") else re.sub(r"^w(?=\d)", "x", name.replace("wsp", "sp"))


def arm64_size(name, data):
    if vectors := re.match(r"{v(\d+)\.(\d*)(\w)(?:-v(\d+))?", data):
        count = (int(vectors[4]) - int(vectors[1])) % 32 + 1 if vectors[4] else data.count("v")
        lanes = 1 if name.endswith("r") else int(vectors[2] or 1)
        return count * lanes * ARM64_SIZES[vectors[3]]
    if data[0] not in ARM64_SIZES or name.endswith("g"):
        return None
    by_name = re.search(r"(?<!ldra)[bh]$|(?<=s)w$", name)
    size = ARM64_SIZES[by_name[0] if by_name else data[0]]
    if name.startswith("stx") or name.startswith("stlx"):
        size = size if by_name else ARM64_SIZES[data.split(", ")[1][0]]
    return 2 * size if re.match(ARM64_PAIR, name) else size


def arm64_memory(name, operands):
    data, address, after = re.match(r"(.*), \[(.*)\](.*)", operands).groups()
    base, *rest = address.split(", ")
    kind = "rw" if re.match(ARM64_ATOMIC, name) else "w" if name.startswith("st") else "r"
    if re.search(r"\bz\d", address) or data.startswith(("{za", "za")):
        return Meaning(memory={"access": kind, "scattered": 1})
    memory = access(kind, arm64_size(name, data), base)
    if rest and rest[0].startswith("#"):
        memory["displacement"] = 0 if "mul vl" in address else number(rest[0])
    elif rest:
        extension, _, shift = "".join(rest[1:]).partition(" #")
        memory |= {"index": arm64_register(rest[0]), "scale": 1 << int(shift or 0)}
        memory["form"] = {"uxtw": 2, "sxtw": 3}.get(extension, 0)
    writes = [base] if after else []
    if kind == "r":
        writes += map(arm64_register, data.split(", "))
    return Meaning(memory=memory, writes=writes)


# Only kernels run these; and what SME2 and SVE2.1 access does not follow from general registers.
ARM64_LEFT_OUT = re.compile(r"mrrs|msrr|sysp|tlbip|gcsst|.*\bpn\d|.*{z\d+\.q")


def arm64(name, operands, end):
    if ARM64_LEFT_OUT.match(f"{name} {operands}"):
        return None
    first = arm64_register(operands.split(",")[0])
    if name in ("b", "bl"):
        return Meaning("jump" if name == "b" else "call", last_address(operands))
    if re.match(r"bc?\.|[ct]bn?z", name):
        return Meaning("branch", last_address(operands))
    flows = {
        "br($|a)": "jump",
        "blr": "call",
        "ret": "return",
        "svc": "syscall",
        "brk$|udf": "trap",
    }
    for pattern, flow in flows.items():
        if re.match(pattern, name):
            return Meaning(flow)
    if name == "dc" and "zva" in first:
        return Meaning(memory=access("w", 64, operands.split(", ")[1]))
    if re.match(
        "prf|(ld|st2?|stz(?=gm))gm?$|cm[pn]$|ccm|tst|msr|sys$|rmif|setf|cterm|gcsss1|gcspush", name
    ):
        return Meaning()
    if re.match("cpy[fpme]|set[gpme]", name):
        return Meaning(memory={"scattered": 1})
    if re.match("ld|st|cas|swp|rcw", name) and ", [" in operands:
        return arm64_memory(name, operands)
    if name.startswith("ldr"):
        size, address = arm64_size(name, operands), (last_address(operands) ^ 2**63) - 2**63
        return Meaning(memory=access("r", size, "", address), writes=[first])
    return Meaning(writes=[first])


PPC64_SIZES = {
    r"xvp": 32,
    r"q|vx|xv(x|d2x|w4x|h8x|b16x|ll?)?$|fdp": 16,
    r"d|fd|xsd|xvdsx|xvrdx": 8,
    r"w|fs|fiw|xsiw|xssp|xvwsx|vew|xvrwx": 4,
    r"h|xsih|veh|xvrhx": 2,
    r"b|xsib|veb|xvrbx": 1,
}


def ppc64_branch(name, operands):
    name = name.rstrip("+-")
    plain = {"b": "jump", "bl": "call", "blr": "return", "blrl": "call"}
    flow = (plain | {"bctr": "jump", "bctrl": "call"}).get(name, "branch")
    if re.fullmatch("bc(lr|ctr)?l?", name) and int(operands.split(",")[0]) & 20 == 20:
        flow = "call" if name.endswith("l") else "jump"
    return Meaning(flow, None if re.search("(lr|ctr)l?$", name) else last_address(operands))


def ppc64(name, operands, end):
    parts = operands.split(",")
    if name.startswith("b") and not re.match("bperm|bcd|br[dwh]", name):
        return ppc64_branch(name, operands)
    if flow := {"sc": "syscall", "scv": "syscall", "trap": "trap", "attn": "trap"}.get(name):
        return Meaning(flow)
    if name == "dcbz":
        return Meaning(memory={"access": "w", "size": 128, "index": parts[1]})
    found = re.match(r"p?(l|st)(?!is?$|a$|vs[lr]|wsync|np|xvkq|op)(.*)", name)
    if not found:
        only_reads = re.match(r"cmp(?!b)|mt|t[wd]|dcb|icb|tabort|treclaim|tsr", name)
        return Meaning(writes=[] if only_reads else parts[:1])
    size = next((size for key, size in PPC64_SIZES.items() if re.match(key, found[2])), None)
    kind = "r" if found[1] == "l" else "w"
    if offset := re.fullmatch(r"(-?\d+)(?:\((\w+)\))?", parts[1]) if len(parts) == 2 else None:
        memory = access(kind, size, offset[2] or "0", int(offset[1]))
        memory["displacement"] += 0 if offset[2] else end - 8
    else:
        has_index = not re.search("xvll?$|swi$", name)
        memory = access(kind, size, parts[1], index=parts[2] if has_index else "")
    if memory["base"] == "0" and re.search("ux?$", name):
        return None
    memory["base"] = memory["base"].lstrip("0")
    writes = parts[:1] if kind == "r" else []
    return Meaning(memory=memory, writes=writes + [memory["base"]] * bool(re.search("ux?$", name)))


ALPHA_NAMES = (
    "v0 t0 t1 t2 t3 t4 t5 t6 t7 s0 s1 s2 s3 s4 s5 fp a0 a1 a2 a3 a4 a5 t8 t9 t10 t11 ra t12 at"
)
ALPHA_REGISTERS = {name: f"r{i}" for i, name in enumerate(ALPHA_NAMES.split())} | {"zero": ""}
ALPHA_FLOWS = {"jmp": "jump", "jsr": "call", "ret": "return", "callsys": "syscall"}
ALPHA_FLOWS |= {name: "trap" for name in ("halt", "call_pal", "gentrap", "bpt", "bugchk")}


def alpha(name, operands, end):
    parts = [ALPHA_REGISTERS.get(part, part) for part in re.findall(r"[^,()]+", operands)]
    if name in ALPHA_FLOWS:
        if "(zero)" in operands:
            return None
        return Meaning(ALPHA_FLOWS[name])
    if re.match("bs?r$|f?b(eq|ne|[lg][te]|lb[cs])", name):
        return Meaning({"br": "jump", "bsr": "call"}.get(name, "branch"), last_address(operands))
    if name.startswith("lda"):
        return Meaning(writes=parts[:1])
    if not re.match("ld|st", name):
        return Meaning(writes=[] if name == "wh64" else parts[-1:])
    if name in ("ldl", "ldq", "ldq_u") and not parts[0]:
        return Meaning()
    size = dict(b=1, w=2, l=4, f=4, s=4).get(name[2], 8)
    memory = access("r" if name[0] == "l" else "w", size, (*parts, "")[2], int(parts[1]))
    return Meaning(memory=memory, writes=parts[:1] if name[0] == "l" or "_c" in name else [])


@dataclass(frozen=True)
class Port:
    triplet: str
    meaning: object
    qemu: str = ""
    big_endian: bool = False

    @property
    def libc(self):
        """Debian's, whether it is the host's own or for cross-compiling."""
        folders = [Path("/usr", self.triplet, "lib"), Path("/usr/lib", self.triplet)]
        return next(path for folder in folders for path in folder.glob("libc.so.6*"))

    def disassemble(self, path, objdump=None):
        """Yields address, bytes in hex, mnemonic and operands: once for each distinct encoding."""
        syntax = {x86: ["-Mintel"], ppc64: ["-Mpower10"]}.get(self.meaning, [])
        command = [objdump or f"{self.triplet}-objdump", "-d", "--insn-width=16", *syntax, path]
        listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        for address, code, text in {line[1]: line for line in LINE.findall(listing)}.values():
            order = "big" if self.big_endian else "little"
            code = b"".join(int(word, 16).to_bytes(len(word) // 2, order) for word in code.split())
            text = re.sub(r"\s*(<.*|# .*|//.*)", "", text.replace("\t", " "))
            name, _, operands = re.sub(X86_PREFIXES, "", text).partition(" ")
            yield int(address, 16), code, name, operands.strip()


PORTS = {
    "x86_64": Port("x86_64-linux-gnu", x86),
    "i386": Port("i686-linux-gnu", x86),
    "riscv64": Port("riscv64-linux-gnu", riscv, "qemu-riscv64"),
    "arm64": Port("aarch64-linux-gnu", arm64, "qemu-aarch64"),
    "ppc64le": Port("powerpc64le-linux-gnu", ppc64, "qemu-ppc64le"),
    "ppc64": Port("powerpc64-linux-gnu", ppc64, "qemu-ppc64", big_endian=True),
    "alpha": Port("alpha-linux-gnu", alpha, "qemu-alpha"),
}
