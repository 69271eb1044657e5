"""When things go wrong: one clear message, a status that says so, and nothing lost unsaid."""

import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from support.cli import require, wait_until
from support.recording import SPIN_CHAIN, assert_nearly_all, let_run, running


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("record", "choose one target"),
        ("-a -p 1", "choose one target"),
        ("-p 1 stray", "put -- before it"),
        ("-p one", "--pid"),
        ("-p 1 -F 0", "--freq"),
        ("-p 1 -F 100001", "100000"),
        ("-p 1 -d soon", "--duration"),
        ("-p 1 --max-depth 65537", "65536"),
        ("-p 1 --max-memory 1M", "32M"),
        ("-p 1 --debug-dir /nonexistent", "not a directory"),
        ("-p 1 --frobnicate", "--frobnicate"),
    ],
)
def test_a_bad_command_line(cli, arguments, expected):
    assert expected in cli.error(*arguments.split(), status=2)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("-p 4194303", "there is no process 4194303"),
        ("--cgroup /nonexistent", "cgroup"),
        ("-o /nonexistent/x.eventlog -- touch ran", "/nonexistent"),
        ("-o x.unknown -- touch ran", "--format"),
    ],
)
def test_a_bad_target_or_output_starts_nothing(profiler, cli, tmp_path, arguments, expected):
    assert expected in cli.error(*arguments.split(), cwd=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["plain.eventlog", "it's $HOME.eventlog"])
def test_the_suggested_command_can_be_pasted(profiler, tmp_path, name):
    command = profiler.command(name, ["--", "true"])
    summary = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    suggestion = re.search("next: (.*)", summary.stderr)[1]
    assert shlex.split(suggestion) == ["stackprof-bpf", "report", name]


def test_a_command_that_cannot_run_leaves_an_old_recording_alone(profiler, cli, tmp_path):
    old = tmp_path / "old.eventlog"
    old.write_text("precious")
    assert "cannot run nonesuch" in cli.error("-o", old, "--", "nonesuch", status=127)
    assert old.read_text() == "precious"


def test_without_privilege(profiler, tmp_path):
    require("setpriv")
    under = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    command = profiler.command(tmp_path / "x.eventlog", ["--", "true"], under)
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1 and re.fullmatch(r".*sudo\n", result.stderr)


def test_with_the_proc_of_another_namespace(profiler, tmp_path):
    command = profiler.command(tmp_path / "x.eventlog", ["--", "true"], ["unshare", "-pf"])
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    result = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    assert result.returncode == 1 and "--mount-proc" in result.stderr


def test_a_full_disk_leaves_what_was_written_readable(profiler, program, tmp_path):
    (tmp_path / "small").mkdir()
    script = 'mount -t tmpfs -o size=64k none small; "$@"; status=$?; cp small/* .; exit $status'
    with running(program("spin")) as target:
        arguments = ["-p", target.pid, "-F", 999]
        under = ["unshare", "-m", "sh", "-c", script, "sh"]
        command = profiler.command("small/x.eventlog", arguments, under)
        result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
    assert result.returncode == 1 and re.fullmatch(r".*No space.*free some.*\n", result.stderr)
    assert_nearly_all(profiler.read(tmp_path / "x.eventlog"), lambda s: "leaf" in s.names, 0.9)


def test_a_closed_pipe(profiler, program):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with (
        running(program("spin")) as target,
        running(*profiler.command("-", ["-p", target.pid]), **pipes) as process,
    ):
        assert process.stdout.read(4) == b"hdrb"
        process.stdout.close()
        assert re.fullmatch(rb".*closed its end\n", process.stderr.read())
        assert process.wait(60) == 1


def bpf_program_ids(pid):
    texts = [
        Path(f"/proc/{pid}/fdinfo/{fd}").read_text() for fd in os.listdir(f"/proc/{pid}/fdinfo")
    ]
    return set(re.findall(r"prog_id:\s+(\d+)", "".join(texts)))


def test_kill_9_leaves_a_readable_file_and_no_bpf_program(profiler, cli, program, tmp_path):
    require("bpftool")
    path = tmp_path / "x.eventlog"
    with (
        running(program("spin")) as target,
        running(*profiler.command(path, ["-p", target.pid, "-F", 999])) as process,
    ):
        wait_until(lambda: path.exists() and path.stat().st_size > 50000)
        programs = bpf_program_ids(process.pid)
        process.kill()
    assert_nearly_all(profiler.read(path), lambda s: s.has_chain(*SPIN_CHAIN), 0.9)
    assert "cut" in cli.run("report", path).stderr
    assert programs
    for number in programs:
        command = ["bpftool", "prog", "show", "id", number]
        wait_until(lambda c=command: subprocess.run(c, capture_output=True, check=False).returncode)


def test_a_command_outlives_a_timed_recording(profiler, tmp_path):
    command = profiler.command(tmp_path / "x.eventlog", ["-d", "100ms", "--", "sleep", 60])
    with open(tmp_path / "log", "w+") as log, running(*command, stderr=log) as process:
        assert process.wait(30) == 0
        pid = int(
            re.search(r"still running, as process (\d+)", Path(log.name).read_text()).group(1)
        )
        let_run(pid, 0)


def test_a_commands_output_stays_out_of_a_recording_on_stdout(profiler, program, cli, tmp_path):
    result = cli.run("-o", "-", "--", "sh", "-c", f"echo hello; {program('spin')} 0.1")
    (tmp_path / "x.eventlog").write_bytes(result.stdout)
    assert "hello" in result.stderr
    assert_nearly_all(profiler.read(tmp_path / "x.eventlog"), lambda s: "leaf" in s.names, 0.8)


def test_a_fifo_without_a_reader_can_be_given_up(profiler, tmp_path):
    os.mkfifo(tmp_path / "x.eventlog")
    command = profiler.command(tmp_path / "x.eventlog", ["--", "true"])
    with running(*command, stderr=subprocess.PIPE) as process:
        assert b"waiting for a program to read" in process.stderr.readline()
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM
