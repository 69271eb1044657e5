"""Where threads wait, and for how long."""

import contextlib
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from support.cli import wait_until
from support.recording import (
    IN_PID_NAMESPACE,
    assert_whole,
    in_cgroup,
    let_run,
    own_cgroup,
    running,
)

RUNNABLE = "[waiting for a CPU]"
ONE_CPU = ["taskset", "-c", min(os.sched_getaffinity(0))]


def total_ns(samples):
    return sum(sample["weight_ns"] for sample in samples)


def timings(recording):
    """For each function: its samples, the time that passed in it, and that less its CPU time."""
    lines = [line.split() for line in recording.stdout.splitlines()]
    assert lines and recording.lost == 0
    return [(recording.within(name), int(passed), int(waited)) for name, passed, waited in lines]


@pytest.mark.parametrize("kind", ["naps", "locks"])
def test_totals_match_known_waits(profiler, program, kind):
    """The kernel counts the way out of an idle CPU as CPU time, before the thread runs."""
    recording = profiler.record("--off-cpu", "--", program("waits"), kind, 30)
    for samples, passed_ns, waited_ns in timings(recording):
        asleep = [sample for sample in samples if sample.frames[0]["name"] != RUNNABLE]
        assert total_ns(asleep) <= 1.03 * waited_ns
        assert 0.97 * waited_ns <= total_ns(samples) <= 1.01 * passed_ns
    assert_whole(recording.samples, 0.98)


def test_short_waits_are_sampled_without_bias(profiler, program):
    rounds = 300000
    recording = profiler.record("--off-cpu", "--", *ONE_CPU, program("waits"), "pipes", rounds)
    [(samples, _, waited_ns)] = timings(recording)
    assert total_ns(samples) == pytest.approx(waited_ns, rel=0.15)
    assert len(recording.samples) < rounds / 10


@contextlib.contextmanager
def hung(program, under=()):
    with running(*under, program("waits"), "hang") as target:
        tasks = Path(f"/proc/{target.pid}/task")
        wait_until(
            lambda: [") S " in (t / "stat").read_text() for t in tasks.iterdir()] == [True] * 2
        )
        yield target


def assert_hung_throughout(recording):
    length_ns = float(re.search(r"([\d.]+) s off-CPU", recording.stderr).group(1)) * 1e9
    for chain in [("main", "hang"), ("stuck", "take_lock")]:
        parts = [sample for sample in recording.samples if sample.has_chain(*chain)]
        assert all(s.is_whole and any("futex" in f["name"] for f in s.frames) for s in parts)
        assert (
            0.49e9 <= total_ns(parts) <= length_ns + 0.2e9 and len({s["tid"] for s in parts}) == 1
        )


def test_a_process_that_is_hung_from_start_to_end(profiler, program):
    with hung(program) as target:
        assert_hung_throughout(profiler.record("--off-cpu", "-p", target.pid, "-d", 0.5))


def test_a_hung_process_in_a_cgroup(profiler, program):
    with own_cgroup() as cgroup, hung(program, in_cgroup(cgroup)), hung(program):
        assert_hung_throughout(profiler.record("--off-cpu", "--cgroup", cgroup, "-d", 0.5))


def test_a_hung_process_among_all(profiler, program):
    inside = ["sh", "-c", f'{program("waits")} hang & sleep 0.5; exec "$@"', "sh"]
    with hung(program):
        under = IN_PID_NAMESPACE + inside
        assert_hung_throughout(profiler.record("--off-cpu", "-a", "-d", 0.5, under=under))


def test_a_wait_that_began_earlier_counts_from_the_start(profiler):
    with running("head", "-c1", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as target:
        time.sleep(0.5)
        before_ns = time.monotonic_ns()
        with profiler.attached("--off-cpu", "-p", target.pid) as recording:
            time.sleep(0.3)
            target.communicate(b"x")
            most_ns = time.monotonic_ns() - before_ns
    assert 0.3e9 <= total_ns(s for s in recording.samples if s.is_whole) <= most_ns


def test_waiting_for_a_cpu_is_told_apart_from_sleep(profiler, program):
    with running(*ONE_CPU, program("spin")) as target, running(*ONE_CPU, program("spin")):
        let_run(target.pid, 0.05)
        samples = profiler.watch(target.pid, 0.3, "--off-cpu").samples
    # Its code may have to be read back from disk, which is a true sleep.
    samples = [s for s in samples if not any("fault" in frame["name"] for frame in s.frames)]
    runnable = [sample for sample in samples if sample.frames[0]["name"] == RUNNABLE]
    assert total_ns(runnable) > 0.2e9 and total_ns(runnable) > 0.95 * total_ns(samples)
    assert total_ns(s for s in runnable if s.has_chain("inner", "leaf")) > 0.9 * total_ns(runnable)


def test_waiting_is_never_added_to_cpu_time(profiler, program, cli):
    profiler.record("--off-cpu", "--", program("waits"), "naps", 3)
    profiler.record("--", program("spin"), 0.05)
    waiting, working = sorted(profiler.directory.glob("*.eventlog"))
    assert re.search(r"\d ms off CPU", cli.output("report", waiting))
    assert "cannot merge" in cli.error("report", waiting, working)


def test_a_hang_is_in_the_file_while_it_lasts_and_keeps_its_stack_when_killed(profiler, program):
    with (
        own_cgroup() as cgroup,
        hung(program, in_cgroup(cgroup)) as target,
        profiler.attached("--off-cpu", "--cgroup", cgroup) as recording,
    ):
        wait_until(lambda: b"take_lock" in recording.path.read_bytes())
        target.kill()
        target.wait()
    assert total_ns(s for s in recording.samples if s.is_whole) > 0.95 * total_ns(recording.samples)
