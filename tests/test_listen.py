"""--listen: the eventlog served to clients, and their commands."""

import json
import os
import re
import socket
import stat
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import pytest

from support.cli import wait_until
from support.recording import let_run, running

START, STOP = (b"\xf0\x9e\x97\x8c\x00\x12ghc-stack-profiler" + bytes([code]) for code in (1, 2))
NOBODY = 65534


class Client:
    """Reads on a thread of its own, once it is told to."""

    def __init__(self, path, reads=True):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.bytes = bytearray()
        self.thread = threading.Thread(target=self.read, daemon=True)
        if reads:
            self.thread.start()

    def read(self):
        while piece := self.socket.recv(1 << 16):
            self.bytes += piece

    def finish(self):
        self.thread.join(60)
        self.socket.close()
        return bytes(self.bytes)


def stacks(samples):
    return [(sample["time_ns"], sample["frames"]) for sample in samples]


@pytest.fixture
def spin(program):
    with running(program("spin")) as process:
        yield process.pid


def test_late_clients_get_logs_that_stand_alone(cli, profiler, spin, tmp_path):
    path = tmp_path / "live.sock"
    with profiler.attached("-p", spin, "--listen", f"unix:{path}") as recording:
        first = Client(path)
        wait_until(lambda: b"leaf" in first.bytes)
        Client(path, reads=False).socket.close()
        late = Client(path)
        late.socket.shutdown(socket.SHUT_WR)
        wait_until(lambda: b"leaf" in late.bytes)
        let_run(spin, 0.3)
    logs = [first.finish(), late.finish()]
    for log in logs:
        done = cli.run("convert", "-", "--format", "jsonl", input=log)
        got = stacks(map(json.loads, done.stdout.splitlines()))
        assert not done.stderr
        assert len(got) > 10
        assert got == stacks(recording.samples)[-len(got) :]
    assert logs[1].index(b"leaf") < logs[1].index(b"sample pid="), "definitions come first"
    assert not path.exists()


def test_a_slow_client_loses_whole_samples_and_is_told(cli, profiler, tmp_path):
    path = tmp_path / "live.sock"
    source = "def down(n):\n while not n: pass\n down(n - 1)\ndown(900)"
    options = ["-F", 99, "--max-memory", "128M", "--listen", f"unix:{path}"]
    with (
        running(sys.executable, "-c", source) as deep,
        profiler.attached("-p", deep.pid, *options) as recording,
    ):
        slow, fast = Client(path, reads=False), Client(path)
        wait_until(lambda: len(fast.bytes) > 5 << 20, seconds=120)
        slow.thread.start()
        wait_until(lambda: b"why=client-slow" in slow.bytes)

    def counts(log):
        summary = cli.run("report", "-", input=log)
        assert (summary.returncode, summary.stderr) == (0, "")
        return [int(count) for count in re.search(rb"end samples=(\d+) lost=(\d+)", log).groups()]

    (slow_kept, slow_lost), (fast_kept, fast_lost) = counts(slow.finish()), counts(fast.finish())
    assert slow_lost > fast_lost
    assert fast_kept + fast_lost <= slow_kept + slow_lost <= len(recording.samples) + recording.lost
    assert b"client-slow" not in fast.bytes


def test_stop_and_start_commands(profiler, spin, tmp_path):
    path = tmp_path / "live.sock"
    with profiler.attached("-p", spin, "-F", 999, "--listen", f"unix:{path}") as recording:

        def command(message, word):
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(str(path))
                connection.sendall(message)
            while word not in recording.process.stderr.readline():
                assert recording.process.poll() is None
            return time.time_ns()

        let_run(spin, 0.1)
        foreign = b"\xf0\x9e\x97\x8c\x00\x0feventlog-socket\x01"
        stopped = command(b"noise\xf0\x9e" + foreign + STOP, "stopped sampling")
        let_run(spin, 0.3)
        starting = time.time_ns()
        command(START, "started sampling")
        let_run(spin, 0.1)
    times = [sample["time_ns"] for sample in recording.samples]
    assert not [each for each in times if stopped + 10**6 < each < starting - 10**6]
    assert min(times) < stopped < starting < max(times)
    assert recording.lost == 0


def test_a_port_alone_is_on_loopback_and_no_file_is_written(cli, profiler, spin, tmp_path):
    command = [profiler.program, "-p", spin, "--listen", "tcp:0"]
    with running(*command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as recorder:
        address = recorder.stderr.readline().split()[-1]
        assert address.startswith("tcp:127.0.0.1:")
        assert "Address already in use" in cli.error("-p", spin, "--listen", address)
        reader = [profiler.program, "convert", address, "--format", "jsonl"]
        with running(*reader, stdout=subprocess.PIPE) as converter:
            assert json.loads(converter.stdout.readline())["pid"] == spin
    assert not list(tmp_path.iterdir())


def test_only_the_invoking_user_may_connect(profiler, spin):
    def first_bytes(user):
        source = "import socket,sys; s=socket.socket(1); s.connect(sys.argv[1]); print(s.recv(4))"
        command = [sys.executable, "-c", source, path]
        return subprocess.run(command, user=user, capture_output=True, cwd="/", check=False).stdout

    sudo = os.environ | {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        path = Path(folder) / "live.sock"
        with profiler.attached("-p", spin, "--listen", f"unix:{path}", env=sudo, umask=0):
            assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_uid) == (0o600, NOBODY)
            assert first_bytes(NOBODY) == b"b'hdrb'\n"
            assert first_bytes(NOBODY - 1) == b""
            path.chmod(0o666)
            assert first_bytes(NOBODY - 1) == b"b''\n"


def test_only_a_dead_socket_is_replaced(cli, profiler, spin, tmp_path):
    options = ["-p", spin, "-d", "0.1", "--listen", f"unix:{tmp_path}/taken"]
    (tmp_path / "taken").write_text("mine")
    assert "is not a socket" in cli.error(*options)
    (tmp_path / "taken").unlink()
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(f"{tmp_path}/taken")
        other.listen()
        assert "another program listens there" in cli.error(*options)
    cli.output(*options)
