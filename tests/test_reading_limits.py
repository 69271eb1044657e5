"""Input at each limit of the readers, past it, and made to mislead them. Memory is capped."""

import json
import resource
import socket
import subprocess

import pytest

from support import eventlog as e
from support.cli import is_sanitized, require

DEEPEST_STACK = 1 << 22
LONGEST_NAME = 16 << 20


@pytest.fixture
def capped(stackprof):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))

    return {} if is_sanitized(stackprof) else {"preexec_fn": cap}


def deep_stack(depth):
    whole, rest = divmod(depth, 7000)
    part = e.chunk(1, [e.entry(1, 1)] * 7000, last=False)
    return e.log(part * whole, e.chunk(1, [e.entry(1, 1)] * rest))


def test_a_stack_may_reach_the_limit_and_not_pass_it(cli, capped):
    words = ["report", "-", "--dialect", "b"]
    assert " 1  0x1" in cli.output(*words, input=deep_stack(DEEPEST_STACK), **capped)
    for depth in (DEEPEST_STACK + 1, DEEPEST_STACK + 8000):
        assert "limit of 4194304 frames" in cli.error(*words, input=deep_stack(depth), **capped)


def test_unfinished_stacks_share_the_limit(cli, capped):
    log = e.log(*(e.chunk(1, [], thread=thread, last=False) for thread in range(132_000)))
    assert "unfinished ones" in cli.error("report", "-", "--dialect", "b", input=log, **capped)


def test_a_name_may_reach_the_limit_and_not_pass_it(cli, capped):
    def log(last_part):
        parts = e.carrier(0, "bytes", id=1, more=1, text="x" * 4096) * (LONGEST_NAME // 4096)
        last = e.carrier(0, "bytes", id=1, text=last_part)
        return e.log(e.Recording().take(), parts, last, e.chunk(1, [e.entry(2, 1)]))

    assert [len(name) for name in cli.folded("-", input=log(""), **capped)] == [LONGEST_NAME]
    assert "limit of 16 MB" in cli.error("report", "-", input=log("x"), **capped)


@pytest.mark.parametrize("form", ["jsonl", "folded", "speedscope"])
def test_the_text_of_one_stack_may_be_larger_than_memory(stackprof, capped, tmp_path, form):
    name, depth = "~" * 60_000, 5000
    frames = [e.Frame(name, module=f"/lib{number}.so") for number in range(depth)]
    log = e.Recording().add(frames).save(tmp_path / "in.eventlog")
    command = [stackprof, "convert", log, "--format", form]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **capped) as converter:
        pieces = iter(lambda: converter.stdout.read(1 << 20), b"")
        assert sum(piece.count(b"~") for piece in pieces) == len(name) * depth
    assert converter.returncode == 0


def test_a_window_of_compression_may_reach_the_limit_and_not_pass_it(cli, capped, service_log):
    def packed(bits):
        command = ["zstd", f"--long={bits}"]
        return subprocess.check_output(command, input=service_log.read_bytes())

    require("zstd")
    assert cli.folded("-", input=packed(27), **capped) == cli.folded(service_log)
    assert "zstd -dc --long=31" in cli.error("report", "-", input=packed(28), **capped)


def test_a_header_cannot_ask_for_memory(cli, capped):
    log = b"hdrbhetbetb\0" + bytes(4) + b"\xff" * 100
    assert "header is damaged" in cli.error("report", "-", input=log, **capped)


def test_source_past_the_limits_is_not_read(cli, capped, tmp_path):
    with (huge := tmp_path / "huge.c").open("wb") as file:
        file.truncate((64 << 20) + 1)
    for path, cause in ((str(huge), "at most 64 MB"), ("/a" * 30_000, "limit of 4095 bytes")):
        log = e.Recording().add([e.Frame("f", path, 1)]).to_bytes()
        words = ["report", "-", "--annotate", "f", "--source-dir", tmp_path]
        done = cli.run(*words, input=log, **capped)
        assert cause in done.stderr
        assert b"100.00%  100.00%       1" in done.stdout


def test_a_client_too_many_is_told_so_at_both_ends(cli, build_directory, service_log, tmp_path):
    command = [build_directory / "tests/tools/replay", service_log, "unix:socket"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as server:
        assert "listening" in server.stderr.readline()
        clients = [socket.socket(socket.AF_UNIX) for _ in range(32)]
        for client in clients:
            client.connect(str(tmp_path / "socket"))
        assert "too many clients" in cli.error("report", "unix:socket", cwd=tmp_path)
        assert "32 are the limit" in server.stderr.readline()
    for client in clients:
        with client, client.makefile("rb") as stream:
            assert cli.folded("-", input=stream.read()) == cli.folded(service_log)


def test_stacks_whose_bytes_hash_alike_stay_apart(cli):
    """These eight bytes cancel XXH3's default secret, so it ignores the end of the entry."""
    name = 0xDED46DE9839097DB
    events = [e.string(0, name, "f"), e.string(0, 1, "a.c")]
    events += [e.location(0, line, line, 0, 1) for line in (1, 2)]
    events += [e.chunk(line, [e.entry(3, name, line)]) for line in (1, 2)]
    samples = cli.samples("-", input=e.log(*events))
    assert [sample["frames"][0]["line"] for sample in samples] == [1, 2]


def test_what_a_stream_has_forgotten_takes_no_memory(stackprof, capped, tmp_path):
    rounds, names, length = 50, 100, 60_000
    command = [stackprof, "convert", "-", "--focus", "^last$", "-o", tmp_path / "out.jsonl"]
    recording = e.Recording()
    with subprocess.Popen(command, stdin=subprocess.PIPE, **capped) as converter:
        converter.stdin.write(e.header())
        for first in range(0, rounds * names, names):
            for number in range(first, first + names):
                recording.string_id(str(number).ljust(length))
            recording.add(f"round{first // names};last")
            converter.stdin.write(recording.take() + e.carrier(recording.time, "forget"))
            recording.ids.clear()
        converter.stdin.write(e.END_MARKER)
    assert converter.returncode == 0
    samples = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [each["frames"][1]["name"] for each in samples] == [f"round{n}" for n in range(rounds)]


def test_an_undefined_id_is_told_of_though_the_log_forgets_it(cli):
    events = [e.Recording().take(), e.chunk(1, [e.entry(2, 7)]), e.carrier(2, "forget")]
    done = cli.run("convert", "-", "--format", "jsonl", input=e.log(*events))
    assert "never defined (their frames stay): 1\n" in done.stderr
