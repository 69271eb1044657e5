"""Formats, merging and filters."""

import re
import subprocess
import time
from xml.etree import ElementTree

import pytest

from support import examples
from support.cli import HOSTILE_NAMES, require
from support.eventlog import PERIOD_NS, START_NS, Frame, Recording

SERVICE = {
    "main;parse": 40,
    "main;parse;next_token": 30,
    "main;write;ksys_write": 10,
    "walk;walk;walk": 20,
}
AS_UTF8 = [name.replace("\udcff", "\ufffd") for name in HOSTILE_NAMES]


def pprof(path, *arguments):
    require("go")
    command = ["go", "tool", "pprof", *arguments, path]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_folded_lines_are_root_first_and_merge_equal_names(cli, service_log):
    assert cli.folded(service_log) == SERVICE


def test_jsonl_holds_everything_about_a_sample(cli, service_log):
    samples = cli.samples(service_log)
    assert [sample["time_ns"] for sample in samples] == [
        START_NS + number * PERIOD_NS for number in range(100)
    ]
    leaf = samples[40]["frames"][0]
    assert leaf.pop("address") >= 0x1000
    assert leaf == {
        "name": "next_token",
        "file": "lex.h",
        "line": 5,
        "kind": "native",
        "module": "/usr/bin/app",
        "build_id": "b1d0",
        "inlined": True,
    }
    origin = [samples[70][key] for key in ("pid", "tid", "comm", "process", "weight_ns")]
    assert origin == [10, 11, "writer", "app", PERIOD_NS]
    assert samples[99]["container"] == examples.CONTAINER


def test_losses_are_told_and_survive_conversion(cli, tmp_path):
    log = Recording().add("a").lose(3).add("b").lose(4).save(tmp_path / "in.eventlog")
    assert [sample.get("lost_before") for sample in cli.samples(log)] == [None, 3]
    assert "7 lost" in cli.run("convert", log, "-o", tmp_path / "out.eventlog").stderr
    assert "7 lost" in cli.output("report", tmp_path / "out.eventlog")


@pytest.mark.parametrize("name", ["copy.eventlog", "copy.eventlog.zst"])
def test_an_eventlog_converts_without_loss(cli, service_log, hostile_log, tmp_path, name):
    for log in (service_log, hostile_log):
        cli.output("convert", log, "-o", tmp_path / name)
        assert cli.samples(tmp_path / name) == cli.samples(log)


def test_zstd_agrees_with_the_zstd_program(cli, service_log, tmp_path):
    require("zstd")
    cli.output("convert", service_log, "-o", tmp_path / "ours.eventlog.zst")
    unpacked = subprocess.check_output(["zstd", "-dc", tmp_path / "ours.eventlog.zst"])
    packed = subprocess.check_output(["zstd", "-c", service_log])
    assert cli.folded("-", input=unpacked) == cli.folded("-", input=packed) == SERVICE


def test_recordings_merge_by_time_and_keep_their_weight(cli, tmp_path):
    fast = Recording(period_ns=PERIOD_NS).add("fast", 4).save(tmp_path / "fast.eventlog")
    slow = Recording(period_ns=2 * PERIOD_NS, start_ns=START_NS + 1).add("slow", 2)
    logs = [slow.save(tmp_path / "slow.eventlog"), fast]
    assert sum(cli.stacks(*logs), []) == ["fast", "slow", "fast", "fast", "slow", "fast"]
    assert cli.folded(*logs) == {"fast": 4, "slow": 4}


def test_waits_fold_to_microseconds_and_do_not_mix_with_cpu_samples(cli, service_log, tmp_path):
    waits = Recording(kind="offcpu", period_ns=0).add("a", 2, weight=1500_000).add("b", weight=1)
    log = waits.save(tmp_path / "waits.eventlog")
    assert cli.folded(log) == {"a": 3000, "b": 1}
    assert "cannot merge" in cli.error("report", log, service_log)


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ("--pid 20", 20),
        ("-p 10,20 -t 11", 10),
        ("--comm d?", 20),
        ("--thread reader", 70),
        ("--container 0123", 20),
        ("--from 0.25 --to 500ms", 25),
        ("--from @1750000000.9", 10),
        ("--from 2025-06-15T15:06:40Z --to 2025-06-15T17:06:41+02:00", 100),
        ("--focus ^pars", 70),
        ("--focus main --ignore token|ksys", 40),
    ],
)
def test_filters_choose_samples(cli, service_log, options, count):
    assert sum(cli.folded(service_log, *options.split()).values()) == count
    assert f": {count} samples" in cli.output("report", service_log, *options.split())


def test_a_time_of_day_is_the_latest_also_in_a_zone_that_is_a_day_ahead(cli):
    an_hour_ago = int(time.time()) // 60 * 60 - 3600
    recording = Recording(start_ns=(an_hour_ago - 30) * 10**9, period_ns=60 * 10**9)
    log = recording.add("before").add("after").to_bytes()
    clock = time.strftime("%H:%M+1400", time.gmtime(an_hour_ago + 14 * 3600))
    assert cli.folded("-", "--from", clock, input=log, env={"TZ": "<-12>12"}) == {"after": 1}


def test_filters_reshape_stacks(cli, service_log):
    shaped = cli.folded(service_log, "--no-inline", "--no-kernel", "--collapse-recursion")
    assert shaped == {"main;parse": 70, "main;write": 10, "walk": 20}
    rooted = cli.folded(service_log, "--root", "thread", "--tid", "11")
    assert rooted == {"app [10];writer [11];main;write;ksys_write": 10}


def test_one_stack_in_two_processes_gets_two_roots(cli, tmp_path):
    log = Recording().add("f", 2, pid=1).add("f", 3, pid=2).save(tmp_path / "in.eventlog")
    assert cli.folded(log, "--root", "process") == {"app [1];f": 2, "app [2];f": 3}


def test_only_equal_neighbours_collapse(cli, tmp_path):
    here, there = Frame("f", "a.c", 1), Frame("f", "a.c", 2)
    log = Recording().add([here, here, there, "g", there]).save(tmp_path / "in.eventlog")
    assert cli.folded(log, "--collapse-recursion") == {"f;f;g;f": 1}


def test_a_function_inlined_into_itself_collapses_to_its_physical_frame(cli):
    physical, inlined = Frame("fib", "a.c", 2), Frame("fib", "a.c", 2, inline=True)
    log = Recording().add(["main", physical, inlined, physical, inlined, inlined]).to_bytes()
    (sample,) = cli.samples("-", "--collapse-recursion", input=log)
    frames = [(frame["name"], "inlined" in frame) for frame in sample["frames"]]
    assert frames == [("fib", False), ("main", False)]


def test_pprof_reads_values_inlining_mappings_and_labels(cli, service_log, tmp_path):
    cli.output("convert", service_log, "-o", path := tmp_path / "out.pb.gz")
    top = pprof(path, "-top")
    assert re.search(r"400ms +40.00% .* 700ms +70.00% +parse\n", top)
    assert re.search(r"300ms .* next_token \(inline\)", top)
    assert re.search(r"0x1000/0x900000/0x1000 /usr/bin/app b1d0 \[FN\]", pprof(path, "-raw"))
    assert "parse app.c:14" in pprof(path, "-top", "-lines")
    assert "accounting for 100ms" in pprof(path, "-top", "-tagfocus=thread=writer")
    assert "accounting for 200ms" in pprof(path, "-top", "-tagfocus=pid=20")


def test_an_svg_box_names_its_own_file(cli):
    recording = Recording().add(["a", Frame("init", "a.c")]).add(["b", Frame("init", "b.c")])
    picture = cli.output("convert", "-", "--format", "svg", input=recording.to_bytes())
    assert "init (50.00%) a.c" in picture
    assert "init (50.00%) b.c" in picture


def test_svg_boxes_are_as_wide_as_their_share(cli, service_log):
    picture = ElementTree.fromstring(cli.output("convert", service_log, "--format", "svg"))
    widths = {box[0].text: float(box[1].get("width")) for box in picture.findall("{*}g")}
    whole = widths["all (100.00%)"]
    assert widths["parse (70.00%) app.c"] / whole == pytest.approx(0.7, abs=0.002)
    assert widths["ksys_write (10.00%)"] / whole == pytest.approx(0.1, abs=0.002)


def test_hostile_names_stay_text(cli, hostile_log, tmp_path):
    assert [stack[0] for stack in cli.stacks(hostile_log)] == AS_UTF8
    folded = cli.folded(hostile_log)
    assert [stack.count(";") for stack in folded] == [1] * len(HOSTILE_NAMES)
    assert {"main;semi:colon 7", "main;new\\x0aline"} <= set(folded)

    picture = ElementTree.fromstring(cli.output("convert", hostile_log, "--format", "svg"))
    tags = {element.tag.split("}")[1] for element in picture.iter()}
    assert tags == {"svg", "g", "rect", "text", "title"}
    assert HOSTILE_NAMES[0] in "".join(picture.itertext())

    cli.output("convert", hostile_log, "-o", tmp_path / "out.pb.gz")
    assert "bad\ufffdbyte" in pprof(tmp_path / "out.pb.gz", "-raw")
