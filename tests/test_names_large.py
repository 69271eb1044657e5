"""DWARF that is larger than the memory for it, and DWARF that is crafted to pass each limit."""

import random
import re
import struct
import subprocess
import time
from pathlib import Path

import pytest

from support.cli import is_sanitized
from support.names import (
    INLINED_CHAIN,
    SOURCES,
    addresses_of,
    as_lines,
    build,
    chains,
    parse_stack,
    run,
    section,
)
from support.recording import running

ZSTD = 2
MIB = 1 << 20
UNIT, FUNCTION, BLOCK = 0x11, 0x2E, 0x0B
LOW_PC, HIGH_PC, RANGES, LINES, EXTERNAL = 0x11, 0x12, 0x55, 0x10, 0x3F
ADDRESS, OFFSET, PRESENT = 0x01, 0x17, 0x19


def contents(program, name):
    return program.read_bytes()[section(program, name)[1]]


def replace_sections(program, **sections):
    for name, data in sections.items():
        path = program.with_name(name)
        path.write_bytes(data)
        exists = f" .{name} " in run("llvm-readelf", "-SW", program).stdout
        run("llvm-objcopy", f"--{'update' if exists else 'add'}-section=.{name}={path}", program)


def with_length(data):
    return struct.pack("<I", len(data)) + data


def unit(entries, abbreviations_at=0):
    return with_length(struct.pack("<HIB", 4, abbreviations_at, 8) + entries)


def in_zstd_frames(data):
    """As linkers that compress in parallel write it. Frames do not end where pages do."""
    pieces = (data[at : at + 300_001] for at in range(0, len(data), 300_001))
    frames = (subprocess.check_output(["zstd", "-c"], input=piece) for piece in pieces)
    return struct.pack("<QQQ", ZSTD, len(data), 1) + b"".join(frames)


@pytest.fixture(scope="module")
def rust_program(tmp_path_factory):
    """With the standard library, it has megabytes of DWARF in many units."""
    program = tmp_path_factory.mktemp("large") / "shapes"
    run("rustc", "-O", "-g", SOURCES / "shapes.rs", "-o", program)
    return program


@pytest.mark.parametrize("method", ["zlib", "zstd", "zstd frames"])
def test_sections_read_in_pages_give_the_same_frames(symbolizer, rust_program, tmp_path, method):
    addresses = random.Random(1).sample(section(rust_program, ".text")[0], 300)
    expected = symbolizer.stacks(rust_program, addresses)
    assert sum(len(stack) > 2 for stack in expected) > 50

    program = tmp_path / "packed"
    filler = unit(b"\0" + random.Random(2).randbytes(MIB // 2)) * 8
    program.write_bytes(rust_program.read_bytes())
    plain = {"debug_info": contents(program, ".debug_info") + filler}
    plain["debug_str"] = contents(program, ".debug_str") + filler
    replace_sections(program, **plain)
    run("objcopy", f"--compress-debug-sections={method.split()[0]}", program)
    if method == "zstd frames":
        data = bytearray(program.read_bytes())
        for name, whole in plain.items():
            place, frames = section(program, f".{name}")[1], in_zstd_frames(whole)
            header = data.rindex(struct.pack("<QQ", place.start, place.stop - place.start))
            data[header : header + 16] = struct.pack("<QQ", len(data), len(frames))
            data += frames
        program.write_bytes(data)
    assert symbolizer.stacks(program, addresses, "-M", 8 * MIB) == expected
    assert symbolizer.notes == ""


def test_seeking_in_one_zstd_frame_does_not_use_up_the_work(symbolizer, tmp_path):
    filler = "".join(f"struct s{i} {{ int a, b, c, d, e, f; }};" for i in range(50))
    (tmp_path / "one.c").write_text(
        f"{filler}\nstatic volatile int sink;\n"
        "static inline __attribute__((always_inline)) void add(void) { sink++; }\n"
        "__attribute__((used)) static void work(void) { add(); }\n"
    )
    (tmp_path / "main.c").write_text("int main(void) {}")
    flags = ["-g", "-O1", "-fno-eliminate-unused-debug-types"]
    run("gcc", *flags, "-c", tmp_path / "one.c", "-o", tmp_path / "one.o")
    program = tmp_path / "many"
    run("gcc", tmp_path / "main.c", *[tmp_path / "one.o"] * 2000, "-o", program)
    starts = re.findall(r"(\w+) t work", run("nm", "-n", program).stdout)
    addresses = random.Random(1).sample([int(start, 16) for start in starts], len(starts))
    expected = symbolizer.stacks(program, addresses)
    assert {len(stack) for stack in expected} == {2}
    run("objcopy", "--compress-debug-sections=zstd", program)
    assert symbolizer.stacks(program, addresses, "-M", 8 * MIB) == expected


@pytest.mark.parametrize("flags", [[], ["-ffunction-sections"]])
def test_a_unit_too_large_to_index_whole_loses_nothing(symbolizer, tmp_path, flags):
    calls = "".join(f"add({i});\n" for i in range(100))
    (tmp_path / "many.c").write_text(
        "volatile int sink; int main(void) {}\n"
        "static inline __attribute__((always_inline)) void add(int n) { sink += n; }\n"
        + "".join(f"void f{i}(void) {{ {calls} }}\n" for i in range(100))
    )
    program = build(tmp_path / "many", "-g", "-O0", *flags, sources=["many.c"])
    addresses = random.Random(1).sample(addresses_of(program, r"^f\d"), 200)
    addresses += [at + i for at in section(program, ".text")[0] if at % 4096 == 0 for i in (-1, 0)]
    expected = symbolizer.stacks(program, addresses)
    assert sum(len(stack) == 2 for stack in expected) > 150
    assert symbolizer.stacks(program, addresses, "-M", 200_000) == expected
    assert symbolizer.notes == ""


def record_in_32_mib(profiler, *target):
    """The samples, and the profiler's peak of anonymous memory."""
    path, peak = profiler.new_path(), 0
    command = profiler.command(path, ["--max-memory", "32M", "--", *target])
    with running(*command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"RssAnon:\s+(\d+)", status))])
            time.sleep(0.002)
        assert " 0 lost" in process.stderr.read()
    assert peak
    return profiler.read(path), peak * 1024


def test_a_recording_stays_within_max_memory(profiler, tmp_path):
    program = build(tmp_path / "work", "-g")
    filler = unit(b"\0" + random.Random(1).randbytes(MIB // 16).ljust(MIB, b"\0")) * 150
    replace_sections(program, debug_info=filler + contents(program, ".debug_info"))
    run("objcopy", "--compress-debug-sections=zlib", program)
    samples, peak = record_in_32_mib(profiler, program, 200_000_000)
    assert peak < (100 if is_sanitized(profiler.program) else 24) * MIB
    assert any(sample.has_chain(*reversed(INLINED_CHAIN)) for sample in samples)


def test_perf_maps_stay_within_max_memory(profiler, tmp_path):
    """Their indexes would take 58 MB."""
    program = build(tmp_path / "generate", sources=[SOURCES / "generate.c"])
    listing = tmp_path / "maps"
    try:
        samples, peak = record_in_32_mib(profiler, "sh", "-c", 'exec "$0" >"$1"', program, listing)
    finally:
        for path in listing.read_text().split():
            Path(path).unlink()
    names = {
        (sample["pid"], frame["name"])
        for sample in samples
        for frame in sample.frames
        if frame.get("kind") == "jit"
    }
    assert names == {(pid, f"code of {pid}") for pid, _ in names}
    assert len(names) == 3
    assert is_sanitized(profiler.program) or peak < 24 * MIB


def abbreviation(code, tag, has_children, *attributes):
    return bytes([code, tag, has_children, *attributes, 0, 0])


ROOT = abbreviation(1, UNIT, 1, LOW_PC, ADDRESS, HIGH_PC, ADDRESS, LINES, OFFSET)


def root(code):
    return struct.pack("<BQQI", 1, code.start, code.stop, 0)


def too_many_units(code):
    return {"debug_info": unit(b"\0") * 300_000}


def nested_too_deep(code):
    return {
        "debug_abbrev": ROOT + abbreviation(2, BLOCK, 1),
        "debug_info": unit(root(code) + b"\2" * 513),
    }


def too_many_abbreviations(code):
    return {
        "debug_abbrev": abbreviation(2, BLOCK, 0) * 140_000 + ROOT,
        "debug_info": unit(root(code)),
    }


def too_many_declarations(code):
    return {
        "debug_abbrev": ROOT + abbreviation(2, FUNCTION, 0),
        "debug_info": unit(root(code) + b"\2" * (20 * MIB)),
    }


def too_many_rows(code):
    header = bytes([1, 1, 1, 0, 2, 1, 0, 0])
    start = bytes([0, 9, 2]) + struct.pack("<Q", code.start)
    table = struct.pack("<H", 4) + with_length(header) + start + b"\4" * (20 * MIB)
    return {"debug_abbrev": ROOT, "debug_info": unit(root(code)), "debug_line": with_length(table)}


def entries_share_one_long_list(code):
    return {
        "debug_abbrev": ROOT + abbreviation(2, FUNCTION, 0, RANGES, OFFSET),
        "debug_info": unit(root(code) + struct.pack("<BI", 2, 0) * 200_000),
        "debug_ranges": struct.pack("<QQ", 1, 1) * 200_000,
    }


def entries_have_many_empty_attributes(code):
    return {
        "debug_abbrev": ROOT + abbreviation(2, BLOCK, 0, *[EXTERNAL, PRESENT] * 100_000),
        "debug_info": unit(root(code) + b"\2" * MIB),
    }


def units_overlap_in_one_long_table(code):
    other = abbreviation(2, BLOCK, 0)
    return {
        "debug_abbrev": other * 100_000 + ROOT,
        "debug_info": b"".join(unit(root(code), i * len(other)) for i in range(100_000)),
    }


@pytest.mark.parametrize(
    ("craft", "reason"),
    [
        (too_many_units, "more than 262144 units"),
        (nested_too_deep, "more than 512 deep"),
        (too_many_abbreviations, "more than 131072 abbreviations"),
        (too_many_declarations, "too large for --max-memory"),
        (too_many_rows, "too large for --max-memory"),
        (entries_share_one_long_list, "more work"),
        (entries_have_many_empty_attributes, "more work"),
        (units_overlap_in_one_long_table, "more work"),
    ],
)
def test_crafted_dwarf_is_refused(symbolizer, tmp_path, craft, reason):
    """Read in full, these would take hours or gigabytes."""
    program = build(tmp_path / "work", "-g")
    leaf = addresses_of(program, "^leaf")
    replace_sections(program, **craft(range(min(leaf), max(leaf) + 1)))
    cap = [] if is_sanitized(symbolizer.tool) else [f"--as={256 * MIB}"]
    result = run("prlimit", "--cpu=60", *cap, symbolizer.tool, program, input=as_lines(leaf))
    assert chains(map(parse_stack, result.stdout.splitlines())) == {("leaf",)}
    assert reason in result.stderr
