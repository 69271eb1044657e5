"""Names of JIT code from /tmp/perf-PID.map."""

import os

import pytest

from support.names import ask_running


@pytest.fixture
def path(tmp_path):
    (tmp_path / "root/tmp").mkdir(parents=True)
    return tmp_path / "root/tmp/perf-7.map"


@pytest.fixture
def name_at(symbolizer, path):
    with symbolizer.start("-r", path.parent.parent, "-p", "7") as process:
        yield lambda address: ask_running(process, address)
        process.communicate()
    assert process.returncode == 0


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_the_spellings_of_real_runtimes(path, name_at):
    path.write_text(
        "100 10 JS:*hot /app/a b.js:1:2\n"
        "0x0000000000000200 0x0000000000000010 long Main.spin(int, int)\r\n"
        "\nnonsense\n400 0 empty\n500 10\nffffffffffffffff 800 wraps\n10000000000000600 10 long\n"
        "3A0\t1F\t größe \n"
    )
    assert name_at(0x10F) == "JS:*hot /app/a b.js:1:2"
    assert name_at(0x200) == "long Main.spin(int, int)"
    assert name_at(0x3BE) == "größe"
    assert {name_at(address) for address in (0xFF, 0x110, 0x400, 0x500, 0x600)} == {""}


def test_a_map_that_appears_and_grows(path, name_at):
    assert name_at(0x100) == ""
    append(path, "100 100 old\n140 10 ha")
    assert name_at(0x140) == "old"
    append(path, "lf\n")
    assert [name_at(address) for address in (0x13F, 0x140, 0x150)] == ["old", "half", "old"]
    path.unlink()
    assert name_at(0x140) == "half"


@pytest.mark.parametrize("replace", [False, True])
def test_a_map_that_is_written_afresh(path, name_at, replace):
    path.write_text("100 10 gone\n")
    assert name_at(0x100) == "gone"
    if replace:
        path.unlink()
    path.write_text("200 10 first\n300 10 second\n")
    assert [name_at(address) for address in (0x100, 0x200, 0x300)] == ["", "first", "second"]


def test_a_giant_map_keeps_its_newest_lines(path, name_at):
    path.write_text("100 10 forgotten\n")
    os.truncate(path, 1 << 40)
    append(path, "\n200 10 " + "x" * 100_000 + "\n300 10 newest\n")
    assert name_at(0x300) == "newest"
    assert name_at(0x200) == "x" * (4096 - len("200 10 "))
    assert name_at(0x100) == ""


def test_too_many_ranges(path, name_at):
    count = 1_300_000
    path.write_text("".join(f"{i:x}0 8 f{i}\n" for i in range(1, count + 1)))
    assert name_at(count * 16) == f"f{count}"
    assert name_at(count * 8) == f"f{count // 2}"
    assert name_at(16) == ""


@pytest.mark.parametrize("kind", ["fifo", "absolute", "relative", "foreign"])
def test_a_map_that_is_not_the_target_s(tmp_path, path, name_at, kind):
    outside = tmp_path / "outside"
    outside.write_text("100 10 secret\n")
    if kind == "fifo":
        os.mkfifo(path)
    elif kind == "foreign":
        os.chown(outside.rename(path), 12345, 12345)
    else:
        path.symlink_to(outside if kind == "absolute" else "../../outside")
    assert name_at(0x100) == ""
