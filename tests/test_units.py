"""Runs each cmocka program in tests/unit."""

import subprocess

import pytest

from support.build import BUILD, ROOT


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "tests/unit").glob("*.c")))
def test_unit(name):
    subprocess.run([BUILD / "checked/tests/unit" / name], check=True)
