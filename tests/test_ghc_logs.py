"""Eventlogs as GHC's runtime writes them, and ours as GHC's tools read them."""

import random
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support import eventlog as e
from support.cli import require

HASKELL = Path(__file__).parent / "haskell"
NAMES = [e.string(0, number, text) for number, text in enumerate(["leaf", "root", "A.hs"])]


def ipes(*ids):
    return [e.entry(1, number) for number in ids]


def build(folder, source, *flags):
    require("ghc")
    command = ["ghc", "-v0", "-outputdir", folder, "-o", folder / "program", HASKELL / source]
    subprocess.run([*command, *flags], check=True)
    return folder / "program"


def test_a_location_proves_the_dialect(cli):
    a = e.log(*NAMES, e.location(1, 0, 7, 3, 0, 2), e.chunk(2, [e.entry(3, 0), e.entry(2, 1)]))
    b = e.log(*NAMES, e.location(1, 0, 7, 3, 2), e.chunk(2, [e.entry(2, 1), e.entry(3, 0, 0)]))
    for log in (a, b):
        assert cli.samples("-", "--dialect", "a", input=log)[0]["frames"] == [
            {"name": "leaf", "file": "A.hs", "line": 7, "column": 3, "kind": "haskell"},
            {"name": "root", "kind": "haskell"},
        ]
    assert "was ignored" in cli.run("report", "-", "--dialect", "a", input=b).stderr


def test_weak_evidence_asks_for_the_dialect(cli):
    log = e.log(*(e.chunk(time, ipes(1, 2 + time)) for time in range(50)))
    assert "--dialect" in cli.error("report", "-", input=log)
    assert cli.stacks("-", "--dialect", "a", input=log)[0] == ["0x1", "0x2"]
    assert cli.stacks("-", "--dialect", "b", input=log)[0] == ["0x2", "0x1"]


def test_hints_decide_only_when_they_agree(cli):
    def log(*stacks):
        chunks = (e.chunk(1, [e.entry(2, number) for number in stack]) for stack in stacks)
        return e.log(*NAMES, *chunks)

    assert cli.stacks("-", input=log([0, 1], [2, 1]))[0] == ["leaf", "root"]
    assert cli.stacks("-", input=log([1, 0], [1, 2]))[0] == ["leaf", "root"]
    assert "--dialect" in cli.error("report", "-", input=log([0, 1], [0, 2]))


def test_a_stop_frame_marks_the_root(cli):
    for ids in ((1, 2), (2, 1)):
        log = e.log(e.chunk(1, ipes(*ids)), e.ipe(1, "stop", closure_type="36"), e.ipe(2, "f"))
        assert cli.stacks("-", input=log) == [["Mod:f", "Mod:stop"]]


@pytest.mark.parametrize("excess", [0, 1])
def test_ipe_entries_and_the_clock_may_come_last(cli, excess):
    log = e.log(
        e.chunk(5, ipes(1, 2, 0xAB)),
        e.ipe(1, "main", "C:/A.hs:(3,5)-(4,9)", excess=excess),
        e.ipe(2, "", "<no location>", excess=excess),
        e.wall_clock(time=1000),
    )
    [sample] = cli.samples("-", "--dialect", "b", input=log)
    assert sample["time_ns"] == e.START_NS - 995
    assert sample["frames"] == [
        {"name": "0xab", "kind": "haskell"},
        {"name": "Mod:table_info", "kind": "haskell"},
        {"name": "Mod:main", "file": "C:/A.hs", "line": 3, "column": 5, "kind": "haskell"},
    ]


def test_definitions_may_be_late_missing_or_replaced(cli):
    stack = [e.entry(3, 1, 9), e.entry(2, 5), e.entry(2, 2**64 - 1)]
    late = [e.string(2, 1, "root"), e.string(2, 2**64 - 1, "first"), e.string(3, 2**64 - 1, "new")]
    log = e.log(e.chunk(4, stack), e.chunk(1, stack), *late)
    assert cli.stacks("-", input=log) == [
        ["first", "[undefined string 5]", "root"],
        ["new", "[undefined string 5]", "root"],
    ]
    assert "never defined (their frames stay): 2" in cli.run("report", "-", input=log).stderr


def test_strangers_are_passed_over_and_broken_stacks_dropped_whole(cli):
    log = e.log(
        e.event(900, 1, b"abc"),
        e.event(901, 1, b"\xff" * 9),
        e.event(181, 1, b"another program's message"),
        e.chunk(2, ipes(1), thread=1, last=False),
        e.chunk(3, [e.entry(9, 0)], thread=2, last=False),
        e.chunk(4, ipes(2), thread=1),
        e.chunk(5, ipes(3), thread=2),
    )
    assert cli.stacks("-", "--dialect", "b", input=log) == [["0x2", "0x1"]]
    assert "skipped: 1" in cli.run("report", "-", "--dialect", "b", input=log).stderr


def test_overlapping_blocks_come_out_in_time_order(cli, tmp_path):
    """Through a pipe, this is too much for memory and goes by way of a temporary file."""
    chance = random.Random(1)
    times = chance.sample(range(10**6), 1200)
    blocks = [sorted(times[first::37]) for first in range(37)]
    padding = ipes(7) * 500
    log = e.log(*(e.chunk(time, ipes(time) + padding) for block in blocks for time in block))
    (tmp_path / "log").write_bytes(log)
    expected = [["0x7", hex(time)] for time in sorted(times)]
    options = ["--dialect", "b", "--collapse-recursion"]
    assert cli.stacks(tmp_path / "log", *options) == expected
    assert cli.stacks("-", *options, input=log) == expected


def test_cost_centres_are_a_second_kind_of_profile(cli):
    ticks = [e.cost_centre_sample(1, 2, 1), e.cost_centre_sample(2)]
    ticks += [e.cost_centre_sample(3, *[1] * 255), e.cost_centre(1, "main"), e.cost_centre(2, "f")]
    expected = {"Mod:main;Mod:f": 1, "MAIN:MAIN": 1, "[truncated];Mod:main": 1}
    both = e.log(*ticks, e.chunk(1, ipes(9)))
    assert cli.folded("-", "--collapse-recursion", input=e.log(*ticks)) == expected
    assert cli.folded("-", "--collapse-recursion", "--samples=cost-centre", input=both) == expected
    assert cli.folded("-", input=both) == {"0x9": 1}
    assert "--samples cost-centre" in cli.run("report", "-", input=both).stderr


def test_cost_centres_agree_with_the_prof_file_of_the_same_run(cli, tmp_path):
    program = build(tmp_path, "CostCentres.hs", "-O", "-prof", "-eventlog", "-rtsopts")
    subprocess.run([program, "+RTS", "-P", "-l-au"], cwd=tmp_path, check=True, capture_output=True)
    tree = (tmp_path / "program.prof").read_text().split("individual")[1]
    ticks = Counter()
    for label, count in re.findall(r"^ *(\w+) +Main .* (\d+) +\d+$", tree, re.MULTILINE):
        ticks[f"Main:{label}"] += int(count)
    leaves = Counter(stack[0] for stack in cli.stacks(tmp_path / "program.eventlog") if stack)
    for name in ("Main:light", "Main:heavy"):
        assert leaves[name] == ticks[name] > 0


def test_binary_must_hold_a_map(cli, stackprof, service_log):
    assert "-finfo-table-map" in cli.error("report", service_log, "--binary", stackprof)
    assert "not an ELF file" in cli.error("report", service_log, "--binary", service_log)


def test_ghc_events_reads_what_we_write(cli, tmp_path):
    deep = [e.Frame(f"f{number % 7}", "a.c", number % 5) for number in range(9000)]
    recording = e.Recording().add([e.Frame("関数🔥", "ü.c", 3), "cut\udcc3"], thread="caf\udcc3")
    source = recording.lose(1).add(deep, tid=77).save(tmp_path / "source")
    cli.output("convert", source, "-o", ours := tmp_path / "ours.eventlog")
    printed = subprocess.check_output([build(tmp_path, "ReadStacks.hs"), "print", ours])
    assert [line.split("\t") for line in printed.decode().splitlines()] == [
        ["clock", str(e.START_NS // 10**9)],
        ["10", "cut\ufffd||0|0", "関数🔥|ü.c|3|0"],
        ["77", *(f"{frame.name}|a.c|{frame.line}|0" for frame in reversed(deep))],
        ["total", "2", "9002"],
    ]


def expected_frames(fields):
    """The name, file, line and column of each frame of a line of an .expected file."""
    for field in fields:
        kind, *parts = (
            re.sub(r"\\x(..)", lambda code: chr(int(code[1], 16)), part)
            for part in field.split("|")
        )
        yield (parts[0], parts[1], int(parts[2]), int(parts[3])) if kind == "loc" else (*parts,)


def test_reference_logs_decode_to_their_stacks(cli, shared):
    """Further logs, each with a line of frames for each sample, are checked if they are there."""
    ipe_names = {"Mod:root": "0x1", "Mod:t_info": "0x2", "Mod:point": "0x3", "Mod:nospan": "0x4"}
    for listing in sorted(shared.glob("eventlogs/**/*.expected")) if shared else []:
        log, decoded = listing.with_suffix(".eventlog"), listing.with_suffix(".decoded")
        has_no_evidence = listing.name.startswith(("ipe", "lostchunk"))
        samples = cli.samples(log, *(["--dialect", "b"] if has_no_evidence else []))
        lines = (decoded if decoded.exists() else listing).read_text().split("\n")[:-1]
        for sample, line in zip(samples, lines, strict=True):
            head, *fields = line.split("\t")
            assert head == f"cap={sample['cpu']} tid={sample['tid']} n={len(sample['frames'])}"
            for frame, wanted in zip(sample["frames"], expected_frames(fields), strict=True):
                name = ipe_names.get(frame["name"], frame["name"])
                found = (name, frame.get("file", ""), frame.get("line", 0), frame.get("column", 0))
                assert found[: len(wanted)] == wanted, log
