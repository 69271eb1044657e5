"""Where recordings come from, where outputs go, and what happens when either goes wrong."""

import contextlib
import os
import pty
import resource
import signal
import socket
import stat
import subprocess
import threading

import pytest

from support import examples
from support.eventlog import END_MARKER, START_NS, Recording, carrier, header, log, wall_clock

NOBODY = 65534
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@contextlib.contextmanager
def serving(family, address, content):
    def serve():
        with server.accept()[0] as client:
            client.sendall(content)

    with socket.create_server(address, family=family) as server:
        server.settimeout(60)
        thread = threading.Thread(target=serve)
        thread.start()
        yield server.getsockname()
        thread.join()


def test_sockets_are_read_like_files(cli, service_log, tmp_path, monkeypatch):
    expected = cli.folded(service_log)
    monkeypatch.chdir(tmp_path)
    with serving(socket.AF_UNIX, "socket", service_log.read_bytes()):
        assert cli.folded("unix:socket") == expected
    with serving(socket.AF_INET, ("127.0.0.1", 0), service_log.read_bytes()) as (host, port):
        assert cli.folded(f"tcp:{host}:{port}") == expected
    assert "is the program running" in cli.error("report", "unix:socket")
    assert "tcp:HOST:PORT" in cli.error("report", "tcp:localhost")


def test_an_interrupt_ends_a_stream_and_keeps_what_came(stackprof, tmp_path):
    command = [stackprof, "convert", "unix:socket", "--format", "jsonl"]
    with (
        contextlib.chdir(tmp_path),
        socket.create_server("socket", family=socket.AF_UNIX) as server,
    ):
        reader = subprocess.Popen(command, stdout=subprocess.PIPE)
        with reader, server.accept()[0] as client:
            client.sendall(header() + Recording().add("main;f").take())
            assert b'"name":"f"' in reader.stdout.readline()
            reader.send_signal(signal.SIGINT)
            assert reader.wait(60) == 0


def test_progress_is_shown_on_a_terminal(stackprof):
    ours, theirs = pty.openpty()
    command = [stackprof, "convert", "-", "-o", "/dev/null"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=theirs, bufsize=0) as converter:
        os.close(theirs)
        converter.stdin.write(header() + Recording().add("f", 3).take())
        shown = b""
        while b"3 samples" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert shown.startswith(b"\rReading")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"PERFILE2" + bytes(100), "perf.data"),
        (b"\x1f\x8b\x08" + bytes(20), "gzip"),
        (b"main;f 1\n", "not an eventlog"),
        (header()[:30], "cut off inside its header"),
        (b"hdrbhetb" + bytes(40), "header is damaged"),
        (b"\x28\xb5\x2f\xfd" + b"\xff" * 40, "cannot decompress"),
        (Recording().to_bytes(), "no samples: the target was idle"),
        (Recording().add("f", 2, weight=2**63).to_bytes(), "584 years"),
        (log(wall_clock()), "+RTS -p -l"),
        (log(wall_clock(), carrier(0, "stream", v=2)), "upgrade"),
        (header() + Recording().add("f", 9000).take() + b"\x00\x07" + bytes(50), "damaged at byte"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause_and_spares_the_output(cli, tmp_path, content, cause):
    (tmp_path / "in").write_bytes(content)
    (tmp_path / "out.jsonl").write_text("precious")
    assert cause in cli.error("convert", tmp_path / "in", "-o", tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == "precious"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out.jsonl"]


def test_a_cut_recording_gives_its_whole_samples_and_says_so(cli):
    done = cli.run("report", "-", input=(header() + Recording().add("f", 5).take())[:-3])
    assert done.returncode == 0
    assert b": 4 samples" in done.stdout
    assert "cut off" in done.stderr


def test_a_directory_of_more_files_than_may_be_open_is_read_in_time_order(cli, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))

    assert "no .eventlog" in cli.error("report", tmp_path)
    for number in range(60):
        recording = Recording(start_ns=START_NS + number * 10**9).add(str(number), 2)
        recording.save(tmp_path / f"{number * 7 % 60}.eventlog")
    stacks = cli.stacks(tmp_path, "--from", "10", preexec_fn=limit)
    assert stacks == [[str(number // 2)] for number in range(20, 120)]


def test_joined_files_are_not_silently_half_read(cli, service_log):
    assert service_log.read_bytes().endswith(END_MARKER)
    assert "was not read" in cli.run("report", "-", input=service_log.read_bytes() * 2).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "out.png"], ".folded"),
        (["--format", "png"], "speedscope"),
        (["-o", "missing/out.svg"], "No such file"),
        (["-o", ".", "--format", "svg"], "Is a directory"),
        (["-o", "/dev/full", "--format", "svg"], "free some space"),
        (["-o", "out.svg", "--focus", "("], "not a regular expression"),
        (["-o", "out.svg", "--pid", "7"], "pass the filters"),
        (["-o", "out.svg", "--from", "2", "--to", "1"], "range is empty"),
    ],
)
def test_a_bad_request_names_its_cause(cli, service_log, arguments, cause):
    assert cause in cli.error("convert", service_log, *arguments, cwd=service_log.parent)
    assert list(service_log.parent.iterdir()) == [service_log]


def test_a_full_pipe_that_does_not_block_is_waited_for(cli, service_log):
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    filling = os.write(writing, bytes(1 << 20))
    command = [cli.program, "convert", service_log, "--format", "jsonl"]
    with open(reading, "rb") as output, subprocess.Popen(command, stdout=writing) as converter:
        os.close(writing)
        with pytest.raises(subprocess.TimeoutExpired):
            converter.wait(0.5)
        assert output.read()[filling:].decode() == cli.output(*command[1:])
    assert converter.returncode == 0


def test_a_closed_pipe_is_one_clear_failure(cli, service_log):
    reading, writing = os.pipe()
    os.close(reading)
    for command in (["convert", "--format", "jsonl"], ["report"]):
        assert "Broken pipe" in cli.error(*command, service_log, stdout=writing)
    os.close(writing)


def test_a_full_disk_spares_the_old_output(cli, service_log, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    (output := tmp_path / "out.html").write_text("precious")
    assert "too large" in cli.error("convert", service_log, "-o", output, preexec_fn=limit)
    assert output.read_text() == "precious"


def test_a_recording_can_be_converted_onto_itself(cli, service_log):
    cli.output("convert", service_log, "--pid", "20", "-o", service_log)
    assert cli.folded(service_log) == {"walk;walk;walk": 20}


def test_devices_and_fifos_are_written_to_not_replaced(cli, service_log, tmp_path):
    expected = cli.output("convert", service_log, "--format", "folded")
    assert cli.output("convert", service_log, "--format", "folded", "-o", "/dev/stdout") == expected
    assert cli.output("convert", service_log, "-o", "/dev/null") == ""
    os.mkfifo(fifo := tmp_path / "fifo.folded")
    with subprocess.Popen(["cat", fifo], stdout=subprocess.PIPE, text=True) as cat:
        cli.output("convert", service_log, "-o", fifo)
        assert cat.stdout.read() == expected


def test_output_is_private_and_goes_through_our_own_links(cli, service_log, tmp_path):
    (target := tmp_path / "target").touch(0o644)
    (link := tmp_path / "link.folded").symlink_to("target")
    cli.output("convert", service_log, "-o", link)
    assert link.is_symlink()
    assert "main;parse 40" in target.read_text()
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


@needs_root
def test_output_belongs_to_the_user_of_sudo(cli, service_log, tmp_path):
    sudo = {"SUDO_UID": "1234", "SUDO_GID": "5678"}
    cli.output("convert", service_log, "-o", output := tmp_path / "out.svg", env=sudo)
    assert (output.stat().st_uid, output.stat().st_gid) == (1234, 5678)


@needs_root
def test_what_another_user_planted_is_never_written_through(cli, tmp_path):
    recording = examples.service().save(tmp_path / "in.eventlog")
    (tmp_path / "secrets").mkdir()
    (victim := tmp_path / "secrets/out.svg").write_text("precious")
    (tmp_path / "link.svg").symlink_to(victim)
    (tmp_path / "folder").symlink_to("secrets")
    os.mkfifo(tmp_path / "fifo.svg")
    for planted in ("link.svg", "folder", "fifo.svg"):
        os.lchown(tmp_path / planted, NOBODY, NOBODY)
    for output in ("link.svg", "folder/out.svg", "fifo.svg"):
        assert f"user {NOBODY}" in cli.error("convert", recording, "-o", tmp_path / output)
    os.link(victim, tmp_path / "hard.svg")
    cli.output("convert", recording, "-o", tmp_path / "hard.svg")
    assert victim.read_text() == "precious"
