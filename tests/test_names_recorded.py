"""Names in real recordings: the sources of names, reached through the whole program."""

import json
import os
import shutil
import socket

import pytest

from support.names import (
    INLINED_CHAIN,
    SOURCES,
    WORK,
    build,
    build_id_path,
    detach_debug_file,
    run,
    section,
)

ROUNDS = "60000000"
CALLERS = ("outer", "main")


def record(stackprof, program, *options, **variables):
    output = program.with_name("samples.jsonl")
    environment = {**os.environ, "DEBUGINFOD_URLS": "", **variables}
    result = run(stackprof, *options, "-o", output, "--", program, ROUNDS, env=environment)
    return [json.loads(line)["frames"] for line in output.read_text().splitlines()], result.stderr


def stacks_with(stacks, *names):
    """Each stack that has these frames in a row, from the first of them on."""
    return [
        stack[i:]
        for stack in stacks
        for i in range(len(stack))
        if tuple(frame["name"] for frame in stack[i : i + len(names)]) == names
    ]


def line_of(text):
    return 1 + next(i for i, line in enumerate(WORK.read_text().splitlines()) if text in line)


def plain(program):
    build(program, "-g")


def from_clang(program):
    build(program, "-g", compiler="clang")


def by_debuglink(program):
    detach_debug_file(build(program, "-g"), program.with_name("work.dbg"))


def by_debug_dir(program):
    folder = program.with_name("debug")
    detach_debug_file(build(program, "-g"), folder / build_id_path(program), link=False)
    return "--debug-dir", folder


def with_zstd(program):
    run("objcopy", "--compress-debug-sections=zstd", build(program, "-g"))


def with_dwz(program):
    shutil.copy(build(program, "-g"), program.with_name("twin"))
    run("dwz", "-m", "common.debug", "work", "twin", cwd=program.parent)


def split(program):
    build(program, "-g", "-gsplit-dwarf")


@pytest.mark.parametrize(
    "prepare", [plain, from_clang, by_debuglink, by_debug_dir, with_zstd, with_dwz, split]
)
def test_inlined_calls_and_call_lines(stackprof, tmp_path, prepare):
    options = prepare(tmp_path / "work") or ()
    stacks, _ = record(stackprof, tmp_path / "work", *options)
    found = stacks_with(stacks, *INLINED_CHAIN, *CALLERS)
    assert found
    assert {(f["file"], f["line"]) for stack in found for f in stack[2:5]} == {
        (str(WORK), line_of(call)) for call in ("+= step(", "return leaf(", "return outer(")
    }
    assert {stack[5]["name"] for stack in found} == {"__libc_start_call_main"}


def test_cpp(stackprof, tmp_path):
    program = build(tmp_path / "shapes", "-g", compiler="g++", sources=[SOURCES / "shapes.cc"])
    stacks, _ = record(stackprof, program)
    names = ["internal", "Box<int>::grow", "Box<int>::fill", "run"]
    assert stacks_with(stacks, *(f"geometry::{name}" for name in names), "main")


def test_a_stub(stackprof, tmp_path):
    (tmp_path / "empty.c").write_text("void empty(void) {}")
    (tmp_path / "main.c").write_text(
        "void empty(void); int main(void) { for (int i = 0; i < 200000000; i++) empty(); }"
    )
    library = build(tmp_path / "empty.so", "-shared", sources=["empty.c"])
    stacks, _ = record(stackprof, build(tmp_path / "main", sources=["main.c", library]))
    assert stacks_with(stacks, "empty@plt", "main")


def test_corrupt_dwarf_is_reported_and_symbols_are_used(stackprof, tmp_path):
    program = build(tmp_path / "work", "-g")
    data = bytearray(program.read_bytes())
    place = section(program, ".debug_info")[1]
    data[place] = b"\xff" * len(data[place])
    program.write_bytes(data)
    stacks, summary = record(stackprof, program)
    assert stacks_with(stacks, "leaf", *CALLERS)
    assert str(program) in summary
    assert "DWARF cannot be read" in summary


def test_a_fifo_for_a_debug_file_does_not_stop_the_recording(stackprof, tmp_path):
    by_debuglink(tmp_path / "work")
    (tmp_path / "work.dbg").unlink()
    os.mkfifo(tmp_path / "work.dbg")
    stacks, summary = record(stackprof, tmp_path / "work")
    assert any(stack[0]["name"].startswith("work+0x") for stack in stacks)
    assert "not a regular file" in summary


def test_a_silent_debuginfod_costs_no_samples(stackprof, tmp_path):
    program = build(tmp_path / "work")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        stacks, summary = record(
            stackprof,
            program,
            DEBUGINFOD_URLS=f"http://127.0.0.1:{silent.getsockname()[1]}",
            DEBUGINFOD_CACHE_PATH=str(tmp_path / "cache"),
            DEBUGINFOD_TIMEOUT="1",
            DEBUGINFOD_RETRY_LIMIT="0",
            no_proxy="*",
        )
    assert len(stacks_with(stacks, "leaf", *CALLERS)) > 20
    assert "debuginfod" in summary
