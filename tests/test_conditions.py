"""Random expressions mean to us what they mean to a C compiler."""

import random
import subprocess

import pytest

from support.expressions import probed

TYPES = ["char", "signed char", "unsigned char", "short", "unsigned short", "int", "unsigned"]
TYPES += ["long", "unsigned long", "long long", "_Bool"]
CONSTANTS = ["0", "1", "2", "7u", "255", "0x80", "65535", "2147483647", "0x80000000", "2147483648"]
CONSTANTS += ["4294967295U", "5L", "0xffffffffffffffff", "9223372036854775807", "017", "'a'"]
REALS = ["0.0", "0.5", "-2.5", "1e10", "0.1f", "3.0", "-1e300", "255.0f", "16777217.0"]
OPERATORS = "+ - * & | ^ < <= > >= == != && ||".split()
COMPARISONS = "< <= > >= == !=".split()
PRELUDE = """
#include <stdio.h>
#include <unistd.h>
struct { int a : 3; unsigned b : 7; unsigned c : 32; int d : 17; } bits = {-2, 100, -1u, -65000};
short list[4] = {-1, 2, -300, 32767}, *middle = &list[2];
float single = 0.1f;
double real = -2.5, missing = __builtin_nan("");
"""


class Generator:
    def __init__(self, seed, computes_reals):
        self.random = random.Random(seed)
        self.computes_reals = computes_reals
        self.names = [f"v{i}" for i in range(2 * len(TYPES))]
        self.names += ["bits.a", "bits.b", "bits.c", "bits.d", "middle[-1]", "*middle"]

    def declarations(self):
        pick = self.random.choice
        return [
            f"{kind} v{i} = {pick(['', '-', '~'])}{pick(CONSTANTS)};"
            for i, kind in enumerate(2 * TYPES)
        ]

    def real(self, depth):
        pick = self.random.choice
        if self.computes_reals and depth > 0:
            return f"({self.real(depth - 1)} {pick('+-*/')} ({self.integer(depth - 1)}))"
        return pick(["single", "real", "missing", "-single", pick(REALS)])

    def integer(self, depth):
        pick = self.random.choice
        if depth <= 0:
            return pick(pick([self.names, self.names, CONSTANTS]))
        a, b, c = (self.integer(depth - self.random.randint(1, 2)) for _ in range(3))
        return pick(
            [
                f"{a} {pick(OPERATORS)} {b}",
                f"({a} {pick(OPERATORS)} {b})",
                f"{pick('-~!+')} {a}",
                f"({pick(TYPES)}) {a}",
                f"({a} ? {b} : {c})",
                f"(({a}) {pick('/%')} ((({b}) & 63) + 2))",
                f"(({a}) {pick(['<<', '>>'])} (({b}) & 15))",
                f"list[({a}) & 3]",
                f"(&list[({a}) & 3] - middle)",
                f"sizeof(0 + {a})",
                f"({self.real(depth)} {pick(COMPARISONS)} {self.real(0)})",
                f"(({a}) % 1000 / 2 {pick(COMPARISONS)} {pick(['0.5', '2.0', '7.25f'])})",
            ]
        )


@pytest.mark.parametrize("compiler, seed", [("gcc", 1), ("clang", 2)])
def test_random_expressions(tmp_path, compiler, seed):
    compiled, immediate = Generator(seed, False), Generator(seed + 10, True)
    texts = [compiled.integer(3) for _ in range(700)] + [immediate.integer(4) for _ in range(300)]
    prints = [f'fprintf(out, "%llu\\n", (unsigned long long)({text}));' for text in texts]
    main = ['int main(int argc, char **argv) { FILE *out = fopen(argv[1], "w");', *prints]
    main += ['fclose(out); write(1, "\\n", 1); return getchar(); }']
    source, program, answers = tmp_path / "random.c", tmp_path / "random", tmp_path / "answers"
    source.write_text("\n".join([PRELUDE, *compiled.declarations(), *main]))
    subprocess.run([compiler, "-g", "-w", "-fwrapv", source, "-o", program], check=True)

    with probed(program, answers) as probe:
        probe.get("watch", "v0")
        for index, (text, answer) in enumerate(
            zip(texts, answers.read_text().split(), strict=True)
        ):
            assert probe.get("print", f"(unsigned long long)({text})")["value"] == answer, text
            if index < 700:
                assert probe.holds(f"(unsigned long long)({text}) == {answer}ull"), text
                assert probe.holds(text) == (answer != "0"), text
