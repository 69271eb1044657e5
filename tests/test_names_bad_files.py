"""A bad file costs its own names and nothing more."""

import os
import random
import shutil
import struct

import pytest

from support.names import (
    INLINED_CHAIN,
    addresses_of,
    ask_running,
    build,
    detach_debug_file,
    parse_stack,
    run,
    section,
)


def overwrite(program, where, data):
    contents = bytearray(program.read_bytes())
    contents[where.start : where.start + len(data)] = data
    program.write_bytes(contents)


def with_debuglink(program):
    return detach_debug_file(program, program.with_name("work.dbg"))


def with_dwz(program):
    shutil.copy(program, program.with_name("twin"))
    run("dwz", "-m", "common.debug", "work", "twin", cwd=program.parent)
    return program.with_name("common.debug")


def with_split_dwarf(program):
    return next(build(program, "-g", "-gsplit-dwarf").parent.glob("*.dwo"))


@pytest.mark.parametrize("prepare", [with_debuglink, with_dwz, with_split_dwarf])
@pytest.mark.parametrize("stand_in", ["fifo", "device", "loop", "absolute", "relative", "text"])
def test_something_else_in_place_of_a_debug_file(symbolizer, tmp_path, prepare, stand_in):
    root = tmp_path / "root"
    program = build(root / "work", "-g")
    leaf = addresses_of(program, "^leaf")
    companion = prepare(program)
    assert INLINED_CHAIN in symbolizer.chains("/work", leaf, "-r", root)

    outside = companion.rename(tmp_path / "outside")
    links = {"loop": companion.name, "absolute": outside, "relative": "../outside"}
    if stand_in == "fifo":
        os.mkfifo(companion)
    elif stand_in == "device":
        companion.symlink_to("/dev/zero")
        root = "/"
    elif stand_in == "text":
        companion.write_text("no ELF")
    else:
        companion.symlink_to(links[stand_in])
    path = program if root == "/" else "/work"
    assert symbolizer.chains(path, leaf, "-r", root) <= {(), ("leaf",)}
    assert symbolizer.notes.count("\n") == 1


@pytest.mark.parametrize("name", [".debug_info", ".debug_abbrev", ".debug_line"])
def test_corrupt_dwarf_falls_back_to_symbols(symbolizer, tmp_path, name):
    program = build(tmp_path / "work", "-g")
    leaf = addresses_of(program, "^leaf")
    overwrite(program, section(program, name)[1], b"\xff" * 64)
    assert {chain[-1] for chain in symbolizer.chains(program, leaf)} == {"leaf"}
    assert symbolizer.notes.startswith(f"{program}: some ")


def test_a_string_that_is_not_in_its_table_is_no_name(symbolizer, tmp_path):
    program = build(tmp_path / "work", "-gdwarf-5", compiler="clang")
    leaf = addresses_of(program, "^leaf")
    assert INLINED_CHAIN in symbolizer.chains(program, leaf)
    run("llvm-objcopy", "--remove-section=.debug_str_offsets", program)
    assert symbolizer.chains(program, leaf) == {("leaf",)}


@pytest.mark.parametrize(
    ("header", "reason"),
    [((1, 1 << 40), "more than 200 times"), ((1, 99), "corrupt"), ((77, 99), "unknown method")],
)
def test_bad_compressed_section(symbolizer, tmp_path, header, reason):
    program = build(tmp_path / "work", "-g", "-gz")
    leaf = addresses_of(program, "^leaf")
    overwrite(program, section(program, ".debug_info")[1], struct.pack("<QQ", *header))
    assert symbolizer.chains(program, leaf) == {("leaf",)}
    assert ".debug_info is unusable" in symbolizer.notes
    assert reason in symbolizer.notes


def test_cut_and_scrambled_files(symbolizer, tmp_path):
    program = build(tmp_path / "work", "-g")
    leaf = addresses_of(program, "^leaf")
    original = program.read_bytes()
    chance = random.Random(1)
    for size in range(64, len(original), len(original) // 20):
        program.write_bytes(original[:size])
        assert symbolizer.chains(program, leaf) == {()}
        assert "cut off" in symbolizer.notes
    for _ in range(40):
        data = bytearray(original)
        for _ in range(30):
            data[chance.randrange(64, len(data))] = chance.randrange(256)
        program.write_bytes(data)
        assert len(symbolizer.stacks(program, leaf)) == len(leaf)


@pytest.mark.parametrize("victim", ["work", "work.dbg"])
def test_a_file_that_shrinks_while_mapped(symbolizer, tmp_path, victim):
    program = build(tmp_path / "work", "-g" if victim == "work.dbg" else "-g0")
    leaf, outer = addresses_of(program, "^leaf"), addresses_of(program, "^outer")
    if victim == "work.dbg":
        with_debuglink(program)
    with symbolizer.start(program) as process:
        assert parse_stack(ask_running(process, leaf[0]))[-1].name == "leaf"
        os.truncate(tmp_path / victim, 0)
        assert [ask_running(process, address) for address in (outer[0], leaf[0])] == ["", ""]
        _, notes = process.communicate()
    assert process.returncode == 0
    assert ("overwritten" if victim == "work" else "cut short") in notes
