"""Processes that start, change and end while they are being recorded."""

import os
import shutil
import signal
import subprocess

import pytest

from support.cli import require, wait_until
from support.recording import (
    PROGRAMS,
    SPIN_CHAIN,
    assert_nearly_all,
    assert_whole,
    build,
    in_cgroup,
    let_run,
    own_cgroup,
    running,
)


def tell_story(profiler, program, *story):
    """Attaches first, and lets the story run to its end."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with running(program("lives"), *story, **pipes) as target:
        with profiler.attached("-p", target.pid, "-F", 999) as recording:
            recording.stdout = target.communicate()[0]
            recording.process.wait(60)
        recording.pid = target.pid
    return recording


def is_whole_and_placed(sample):
    return sample.is_whole and all(frame.get("module") for frame in sample.user_frames)


def test_threads_started_after_the_attach(profiler, program):
    recording = tell_story(profiler, program, "threads", 3, 0.1)
    samples = recording.within("thread_work")
    assert_nearly_all(samples, lambda s: s.is_whole and s["pid"] == recording.pid)
    assert_nearly_all(samples, lambda s: (s["comm"], s["process"]) == ("worker", "lives"), 0.98)
    assert len({s["tid"] for s in samples}) == 3


def test_children_forked_after_the_attach(profiler, program):
    recording = tell_story(profiler, program, "forks", 4, 0.05)
    samples = recording.within("child_work")
    assert_nearly_all(samples, lambda s: s.is_whole and s.has_chain("main", "forks", "child_work"))
    assert len({s["pid"] for s in samples} - {recording.pid}) == 4


def test_a_process_whose_first_thread_has_exited(profiler, program):
    with running(program("lives"), "orphan_thread", 0, 600, stdin=subprocess.DEVNULL) as target:
        let_run(target.pid, 0.05)
        samples = profiler.watch(target.pid, 0.1).samples
    assert_nearly_all(samples, lambda s: s.is_whole and "thread_work" in s.names)


@pytest.mark.parametrize("flags", [[], ["-no-pie"]])
def test_exec_changes_the_names_and_the_identity(profiler, tmp_path, flags):
    first = build(tmp_path, "lives.c", *flags)
    second = build(tmp_path, "spin.c", *flags)
    recording = tell_story(profiler, lambda _: first, "execs", second, 0.2)
    assert_nearly_all(recording.of("lives"), lambda s: s.has_chain("execs", "before_exec"), 0.9)
    assert_nearly_all(recording.of("spin"), lambda s: s.has_chain(*SPIN_CHAIN), 0.9)
    assert {s["process"] for s in recording.within("leaf")} == {"spin"}
    assert {s["process"] for s in recording.within("before_exec")} == {"lives"}
    times = [s["time_ns"] for s in recording.samples]
    assert times == sorted(times)


@pytest.mark.parametrize(("rounds", "seconds"), [(3, 0.1), (100, 0.003)])
def test_two_libraries_in_turn_at_one_address(profiler, program, tmp_path, rounds, seconds):
    libraries = [
        build(tmp_path, "plugin.c", "-shared", "-fPIC", f"-DWORK={name}", size, name=f"{name}.so")
        for name, size in [("red", "-DLOCALS=200"), ("tan", "-DLOCALS=2000")]
    ]
    recording = tell_story(profiler, program, "plugins", rounds, seconds, *libraries)
    assert len(set(recording.stdout.split())) == 1, "the address was not used again"
    counts = []
    for name in ("red", "tan"):
        samples = recording.within(name)
        assert_nearly_all(samples, lambda s: s.is_whole and "plugins" in s.names, 0.99)
        counts.append(len(samples))
    assert 0.7 < counts[0] / counts[1] < 1.4


@pytest.mark.parametrize("when", ["before", "during"])
@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_the_program_file_goes_away(profiler, tmp_path, fate, when):
    path = build(tmp_path, "spin.c")
    other = build(tmp_path, "spin.c", "-DLEAF=impostor", name="other")

    def remove():
        path.unlink() if fate == "deleted" else other.rename(path)

    with running(path) as target:
        let_run(target.pid, 0.01)
        if when == "before":
            remove()
        with profiler.attached("-p", target.pid, "-F", 999) as recording:
            if when == "during":
                remove()
            let_run(target.pid, 0.1)
    assert_nearly_all(recording.samples, lambda s: s.has_chain(*SPIN_CHAIN))
    assert {f["module"] for s in recording.samples for f in s.frames if f["name"] == "leaf"} == {
        str(path)
    }


def test_a_program_deleted_as_soon_as_it_has_run(profiler, program, tmp_path):
    script = f"for i in $(seq 20); do cp {program('spin')} x; ./x 0.03; rm x; done"
    samples = profiler.record("--", "sh", "-c", script, cwd=tmp_path).of("x")
    assert_nearly_all(samples, lambda s: s.has_chain(*SPIN_CHAIN), 0.8)


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_a_file_rewritten_in_place_never_lends_its_names(profiler, tmp_path, flags):
    for name in ("red", "tan"):
        build(tmp_path, "spin.c", f"-DLEAF={name}", *flags, name=name)
    script = (
        "for i in 1 2 3; do for n in red tan; do cp $n x; ln -sf x as-$n; ./as-$n 0.05; done; done"
    )
    recording = profiler.record("--", "sh", "-c", script, cwd=tmp_path)
    assert not any("tan" in s.names for s in recording.of("as-red"))
    assert not any("red" in s.names for s in recording.of("as-tan"))
    assert_nearly_all(recording.of("as-red"), lambda s: "red" in s.names, 0.8)


def test_many_processes_of_five_milliseconds(profiler, program):
    script = f"for i in $(seq 400); do {program('spin')} 0.005; done"
    samples = [s for s in profiler.record("--", "sh", "-c", script).samples if not s.in_kernel]
    assert_nearly_all(samples, is_whole_and_placed, 0.99, at_least=1500)
    assert_nearly_all(samples, lambda s: s.has_chain(*SPIN_CHAIN), 0.85)


def test_a_loop_of_ls(profiler):
    script = "for i in $(seq 600); do ls -l / >/dev/null; done"
    samples = profiler.record("-F", 3000, "--", "bash", "-c", script).samples
    assert_whole(samples, 0.99)
    assert_nearly_all([s for s in samples if not s.in_kernel], is_whole_and_placed, 0.99, 200)


def test_a_familiar_program_with_a_library_that_is_deleted_at_once(profiler, tmp_path):
    build(tmp_path, "plugin.c", "-shared", "-fPIC", "-DRUNS_ON_LOAD", name="x.so")
    # libdl has as much code as the plug-in.
    script = """for i in $(seq 9); do LD_PRELOAD=libdl.so.2 md5sum big; done; sleep 1
        LD_PRELOAD=./x.so md5sum /dev/null"""
    (tmp_path / "big").write_bytes(bytes(5 << 20))
    recording = profiler.record("--", "sh", "-c", script, cwd=tmp_path)
    assert "the file was gone" not in recording.stderr
    assert len(recording.within("plugin_work")) >= 4


def test_deep_stacks_that_come_while_a_large_table_is_built(profiler, tmp_path):
    require("clang++")
    (tmp_path / "big.cc").write_text('#include <regex>\nstd::regex r("a");')
    samples = profiler.record("--", "clang++", "-O2", "-c", "big.cc", cwd=tmp_path).samples
    assert_whole(samples, 0.995, 500)


def test_a_parallel_build(profiler, tmp_path):
    require("make")
    for source in PROGRAMS.glob("*.[ch]"):
        shutil.copy(source, tmp_path)
    command = ["make", "-j4", "CFLAGS=-O2 -g -D_GNU_SOURCE", "spin", "shapes", "lives", "coroutine"]
    environment = {key: value for key, value in os.environ.items() if key != "MAKEFLAGS"}
    samples = profiler.record("--", *command, cwd=tmp_path, env=environment).samples
    assert_nearly_all([s for s in samples if not s.in_kernel], is_whole_and_placed, 0.99, 200)
    assert {"cc1", "as"} <= {s["process"] for s in samples}


def test_processes_caught_in_clone_and_exec(profiler, tmp_path):
    require("make")
    (tmp_path / "Makefile").write_text("all: $(shell seq -f t%g 500)\nt%:\n\t@/bin/true\n")
    recording = profiler.record("-F", 4000, "--", "make", cwd=tmp_path)
    assert_whole(recording.samples, 0.99, 500)


def test_a_deleted_program_first_seen_in_a_child_that_is_gone(profiler, tmp_path):
    path = shutil.copy("/bin/bash", tmp_path / "shell")
    script = "read; (for ((i = 0; i < 20000; i++)); do :; done); echo; read; while :; do :; done"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with own_cgroup() as cgroup, running(*in_cgroup(cgroup), path, "-c", script, **pipes) as target:
        wait_until(lambda: os.readlink(f"/proc/{target.pid}/exe") == str(path))
        path.unlink()
        with profiler.attached("--cgroup", cgroup, "-F", 999) as recording:
            recording.process.send_signal(signal.SIGSTOP)
            target.stdin.write(b"\n")
            target.stdout.readline()
            recording.process.send_signal(signal.SIGCONT)
            target.stdin.write(b"\n")
            let_run(target.pid, 0.1)
    assert_whole(recording.samples, 0.98)


def test_earlier_children_are_said_to_be_left_out(profiler):
    with running("sh", "-c", "sleep 60 & echo; wait", stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        assert "already running" in profiler.record("-p", target.pid, "-d", "10ms").stderr
