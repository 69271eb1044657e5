"""Our unwind tables against libdw's reading of the same files."""

import re
import shutil
import subprocess

import pytest

from support.cli import require
from support.recording import build


def library(user, name):
    """The path of a library that an installed program uses."""
    require(user)
    listing = subprocess.check_output(["ldd", shutil.which(user)], text=True)
    return re.search(rf"(/\S*{re.escape(name)}\S*)", listing).group(1)


@pytest.fixture
def check_rules(build_directory):
    def check(mode, path):
        command = [build_directory / "tests/tools/check_rules", mode, path]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        return (*map(int, result.stdout.split()), result.stderr)

    return check


@pytest.mark.parametrize(
    ("user", "name"),
    [("xz", "libc.so"), ("xz", "ld-linux"), ("openssl", "libcrypto"), ("clang", "libstdc++")],
)
def test_system_libraries(check_rules, user, name):
    same, general, different, details = check_rules("table", library(user, name))
    assert different == 0, details
    assert same > 1000 and general < same / 1000


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-O0", "-O3", "-static", "-fuse-ld=lld", "-fuse-ld=mold"])
def test_fresh_builds(check_rules, tmp_path, compiler, flags):
    path = build(tmp_path, "shapes.c", flags, compiler=compiler)
    same, _, different, details = check_rules("table", path)
    assert same > 50 and different == 0, details


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("source", ["shapes.c", "lives.c"])
@pytest.mark.parametrize("level", ["-O0", "-Os", "-O2"])
def test_rules_from_instructions_agree_with_the_compilers(
    check_rules, tmp_path, compiler, source, level
):
    path = build(tmp_path, source, level, compiler=compiler)
    same, without_rule, different, details = check_rules("scan", path)
    assert different <= 2, details
    assert without_rule < same / 5


@pytest.mark.parametrize("name", ["liblzma", "libc.so"])
def test_rules_from_instructions_on_a_real_library(check_rules, name):
    same, without_rule, different, details = check_rules("scan", library("xz", name))
    assert different < same / 200, details
    assert without_rule < same / 5
