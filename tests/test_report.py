"""report and diff."""

import os
import pty
import random
import re

import pytest

from support.cli import HOSTILE_NAMES
from support.eventlog import Frame, Recording


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines() if re.match(r" *\d+\.\d+%", line)]


def test_self_and_total_count_recursion_once(cli, service_log):
    text = cli.output("report", service_log)
    assert text.startswith("app --serve: 100 samples in 990 ms, 1.0 s of CPU time\n")
    assert rows(text) == [
        "40.00% 70.00% 40 parse app",
        "30.00% 30.00% 30 next_token app",
        "20.00% 20.00% 20 walk db",
        "10.00% 10.00% 10 ksys_write [kernel]",
        "0.00% 80.00% 0 main app",
        "0.00% 10.00% 0 write libc.so.6",
    ]


@pytest.mark.parametrize(
    ("options", "first"),
    [
        ("--by line", ["40.00% 40.00% 40 app.c:12 parse", "30.00% 30.00% 30 lex.h:5 next_token"]),
        ("--by file", ["40.00% 80.00% 40 app.c", "30.00% 30.00% 30 lex.h"]),
        ("--by module", ["70.00% 80.00% 70 /usr/bin/app", "20.00% 20.00% 20 /usr/bin/db"]),
        ("--by thread", ["70.00% 70 reader [10] app", "20.00% 20 db [20] db"]),
        ("--by process", ["80.00% 80 app [10]", "20.00% 20 db [20] 0123456789abcdef"]),
        ("--by container", ["80.00% 80 [host]", "20.00% 20 0123456789abcdef"]),
        ("--sort total", ["0.00% 80.00% 0 main app", "40.00% 70.00% 40 parse app"]),
    ],
)
def test_groupings_and_orders(cli, service_log, options, first):
    assert rows(cli.output("report", service_log, "-n", 2, *options.split())) == first


def test_truncated_stacks_are_counted(cli):
    recording = Recording().add([Frame("[truncated]", kind="marker"), "f"], 3).add("main;f")
    assert "3 truncated" in cli.output("report", "-", input=recording.to_bytes())


def test_trees(cli, service_log):
    assert cli.output("report", service_log, "--callees", "main").splitlines()[3:] == [
        " 80.00%           main",
        " 70.00%   40.00%  ├─ parse",
        " 30.00%   30.00%  │  next_token",
        " 10.00%           └─ write",
        " 10.00%   10.00%     ksys_write",
    ]
    callers = rows(cli.output("report", service_log, "--callers", "token"))
    assert callers == ["30.00% next_token", "30.00% parse", "30.00% main"]
    pruned = cli.output("report", service_log, "--tree", "--min-percent", "50")
    assert rows(pruned) == ["80.00% main", "70.00% 40.00% parse"]
    assert rows(cli.output("report", service_log, "--inverted"))[0] == "40.00% ├─ parse"


def test_a_function_must_be_named_plainly(cli, service_log):
    assert "'ksys_write', 'write'" in cli.error("report", service_log, "--callers", "rit")
    assert "no sampled function" in cli.error("report", service_log, "--callers", "nothing")


def test_a_function_is_found_though_its_scope_contains_its_name(cli):
    log = Recording().add("main;parse_all;parser::parse(int)").to_bytes()
    callers = rows(cli.output("report", "-", "--callers", "parse", input=log))
    assert callers[0] == "100.00% parser::parse(int)"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_annotate_puts_shares_beside_the_source(cli, service_log, tmp_path, newline):
    source = "".join(f"\tstatement({line});{newline}" for line in range(1, 41))
    (tmp_path / "app.c").write_bytes(source.encode())
    text = cli.output("report", service_log, "--annotate", "parse", "--source-dir", tmp_path)
    assert rows(text)[1:] == ["40.00% 40.00% 12 statement(12);", "30.00% 14 statement(14);"]
    assert "13      statement(13);\n" in text
    assert "statement(30)" not in text


def test_annotate_without_source_still_gives_the_lines(cli, service_log, tmp_path):
    os.mkfifo(tmp_path / "app.c")
    done = cli.run("report", service_log, "--annotate", "parse", cwd=tmp_path)
    assert "40.00% 40.00% 12" in rows(done.stdout.decode())
    assert "--source-dir" in done.stderr
    assert "build with -g" in cli.error("report", service_log, "--annotate", "write")


VIEWS = [["--tree"], ["--inverted"], ["--annotate", "script>window"]] + [
    ["--by", key] for key in ("function", "line", "file", "module", "thread", "process")
]


@pytest.mark.parametrize("view", VIEWS, ids=" ".join)
def test_text_fits_and_holds_no_controls(cli, hostile_log, view):
    text = cli.output("report", hostile_log, *view, env={"COLUMNS": "50"})
    assert rows(text)
    assert max(map(len, text.splitlines())) <= 50
    assert not re.search(r"[\x00-\x09\x0b-\x1f]", text)


def test_names_are_whole_in_a_pipe(cli, hostile_log):
    assert HOSTILE_NAMES[0] in cli.output("report", hostile_log)


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_on_a_terminal_unless_refused(cli, service_log, no_colour):
    ours, theirs = pty.openpty()
    cli.run("report", service_log, stdout=theirs, env={"NO_COLOR": no_colour, "TERM": "xterm"})
    assert (b"\x1b[" in os.read(ours, 4096)) == (not no_colour)
    os.close(ours)
    os.close(theirs)


def recording_of(path, counts, module="/usr/bin/app"):
    recording = Recording()
    for name, count in counts.items():
        recording.add([Frame("main", module=module), Frame(name, module=module)], count)
    return recording.save(path)


def test_diff_sets_real_changes_apart_from_noise(cli, tmp_path):
    old = recording_of(tmp_path / "old", {"steady": 500, "slower": 100, "gone": 400})
    new = recording_of(tmp_path / "new", {"steady": 1020, "slower": 980}, module="/opt/v2/app2")
    _, slower, faster, noise = cli.output("diff", old, new).split("\n\n")
    assert slower.startswith("Slower")
    assert rows(slower) == ["10.00% 49.00% +39.00 +39.00 slower"]
    assert rows(faster) == ["40.00% 0.00% -40.00 -40.00 gone"]
    assert noise.startswith("Within sampling noise")
    assert rows(noise) == ["50.00% 51.00% +1.00 +1.00 steady"]


def test_diff_finds_nothing_between_two_draws_of_one_program(cli, tmp_path):
    chance = random.Random(1)
    names = [f"f{number}" for number in range(300)]
    draws = [chance.choices(names, range(1, 301), k=5000) for _ in range(2)]
    logs = [
        recording_of(tmp_path / str(number), {name: draw.count(name) for name in names})
        for number, draw in enumerate(draws)
    ]
    assert "No share moved beyond sampling noise" in cli.output("diff", *logs)


def test_diff_draws_growth_red_and_shrinkage_blue(cli, tmp_path):
    old = recording_of(tmp_path / "old", {"a": 10, "b": 30})
    new = recording_of(tmp_path / "new", {"a": 30, "b": 10})
    picture = cli.output("diff", old, new, "--format", "svg")
    assert re.search(r'a \(75.00%, was 25.00%\)</title><rect [^>]*fill="#f2655c"', picture)
    assert re.search(r'b \(25.00%, was 75.00%\)</title><rect [^>]*fill="#5b9cf0"', picture)
    assert ".html or .svg" in cli.error("diff", old, new, "-o", tmp_path / "x.folded")
