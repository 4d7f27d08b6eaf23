"""A mix of what an interpreter does: parsing, dictionaries, strings, floats and method calls."""

import argparse
import ast
import collections
import difflib
import inspect
import json
import re


class Point:
    def __init__(self, x: float) -> None:
        self.x = x

    def moved(self, by: float) -> "Point":
        return Point(self.x + by * by / (1 + by))


source = inspect.getsource(argparse)
for _ in range(4):
    tree = ast.parse(source)
    compile(tree, "argparse", "exec")
    words = re.findall(r"\w+", ast.dump(tree))
    json.loads(json.dumps([collections.Counter(sorted(words))] * 40, indent=1))
    point = Point(0)
    for i in range(300_000):
        point = point.moved(i)
    difflib.SequenceMatcher(None, source[:8000], source[500:8500]).ratio()
