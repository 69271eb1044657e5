"""Under load, samples kept plus samples reported lost match CPU time, and no name is wrong."""

import contextlib
import functools
import os
import resource
import signal
import subprocess
import time
from collections import Counter

import pytest

from support.recording import SPIN_CHAIN, assert_nearly_all, cpu_seconds, let_run, running


class Miscounted(AssertionError):
    pass


def assert_accounted(count, seconds, rate, draining_seconds=0):
    """The profiler wakes just after a tick, so the ticks see its time as the target's."""
    if not 0.98 * seconds * rate - 2 <= count <= (1.02 * seconds + draining_seconds) * rate + 2:
        raise Miscounted(f"{count} samples for {seconds} s at {rate} Hz")


def despite_stalls(test):
    """A virtual CPU that is held up misses ticks. A fault in the counting fails every try."""

    @functools.wraps(test)
    def tried(*arguments, **fixtures):
        for _ in range(3):
            with contextlib.suppress(Miscounted):
                return test(*arguments, **fixtures)
        return test(*arguments, **fixtures)

    return tried


def seconds_of(times):
    """The sum of what the shell's `times` printed."""
    parts = [text[:-1].split("m") for text in times]
    return sum(int(minutes) * 60 + float(seconds) for minutes, seconds in parts)


def is_branching(depth):
    def check(sample):
        branches = sum(name.startswith("branch_") for name in sample.names)
        return sample.is_whole and sample.has_chain("main", "branching") and branches <= depth

    return check


def record_for(profiler, program, depth, seconds, rate, meanwhile=None, cpus=(None,), profilers=1):
    """The targets are stopped at both ends, so that their CPU time is all inside the recording."""
    with contextlib.ExitStack() as targets:
        pids = []
        for cpu in cpus:
            pinning = [] if cpu is None else ["taskset", "-c", cpu]
            command = [*pinning, program("shapes"), "branching", 600, depth]
            pids.append(targets.enter_context(running(*command)).pid)
            let_run(pids[-1], 0.02)
            os.kill(pids[-1], signal.SIGSTOP)
        arguments = ["-p", ",".join(map(str, pids)), "-F", rate, "--no-kernel"]
        with contextlib.ExitStack() as attached:
            recordings = [
                attached.enter_context(profiler.attached(*arguments)) for _ in range(profilers)
            ]
            before = sum(map(cpu_seconds, pids))
            for pid in pids:
                os.kill(pid, signal.SIGCONT)
            if meanwhile:
                meanwhile(recordings[0], pids[0])
            let_run(pids[0], seconds)
            for pid in pids:
                os.kill(pid, signal.SIGSTOP)
        used = sum(map(cpu_seconds, pids)) - before
    for recording in recordings:
        assert_nearly_all(recording.samples, is_branching(depth))
        assert_accounted(recording.taken, used, rate)
    return recordings[0]


def record_script(profiler, script, rate, **options):
    show_draining = "read ns rest </proc/$PPID/schedstat; echo $ns"
    script = f"{show_draining}; {script}; {show_draining}; times"
    recording = profiler.record("-F", rate, "--", "bash", "-c", script, **options)
    before, after, *times = recording.stdout.split()
    draining_seconds = (int(after) - int(before)) / 1e9
    assert_accounted(recording.taken, seconds_of(times), rate, draining_seconds)
    return recording


@despite_stalls
def test_ten_kilohertz_loses_nothing(profiler, program):
    assert record_for(profiler, program, 20, 0.7, 10000).lost == 0


@despite_stalls
def test_ten_kilohertz_on_every_cpu_with_a_thousand_frames(profiler, program):
    cpus = os.sched_getaffinity(0)
    recording = record_for(profiler, program, 1000, 0.2 / len(cpus), 10000, cpus=cpus)
    assert {sample["cpu"] for sample in recording.samples} == cpus


@despite_stalls
def test_the_cpus_do_not_tick_in_step(profiler, program):
    """In step, two threads that wake each other would mostly be caught waiting."""
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("there is only one CPU")
    samples = record_for(profiler, program, 5, 0.8, 2000, cpus=cpus).samples
    period, last_on_first, quarters = 500_000, 0, Counter()
    for sample in samples:
        if sample["cpu"] == cpus[0]:
            last_on_first = sample["time_ns"]
        else:
            quarters[(sample["time_ns"] - last_on_first) % period * 4 // period] += 1
    assert min(quarters[quarter] for quarter in range(4)) > quarters.total() / 20


@despite_stalls
def test_two_profilers_on_one_target(profiler, program):
    assert record_for(profiler, program, 20, 0.7, 997, profilers=2).lost == 0


def stop_profiler(while_waiting):
    def pause(recording, pid):
        recording.process.send_signal(signal.SIGSTOP)
        while_waiting(pid)
        recording.process.send_signal(signal.SIGCONT)

    return pause


@despite_stalls
def test_a_pause_of_two_seconds_loses_nothing(profiler, program):
    pause = stop_profiler(lambda pid: time.sleep(2))
    assert record_for(profiler, program, 100, 1, 99, pause).lost == 0


@despite_stalls
def test_a_stopped_profiler_counts_what_it_loses(profiler, program):
    pause = stop_profiler(lambda pid: let_run(pid, 2.5))
    recording = record_for(profiler, program, 1000, 0.1, 347, pause)
    assert recording.lost > 0 and "fell behind or was stopped" in recording.stderr


@despite_stalls
def test_a_reader_that_stalls(profiler, program, cli, tmp_path):
    path = tmp_path / "x.eventlog"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with running(program("shapes"), "branching", 600, 200) as target:
        command = profiler.command("-", ["-p", target.pid, "-F", 2000, "--max-memory", "32M"])
        with running(*command, **pipes) as process:
            head = process.stdout.read1(4)
            before = cpu_seconds(target.pid)
            let_run(target.pid, 1.5)
            target.send_signal(signal.SIGSTOP)
            process.send_signal(signal.SIGINT)
            path.write_bytes(head + process.stdout.read())
            summary = process.stderr.read().decode()
        seconds = cpu_seconds(target.pid) - before
    kept = len(profiler.read(path))
    lost = int(summary.split(" lost\n")[0].split()[-1])
    assert lost and f"{lost} lost" in cli.output("report", path)
    assert_accounted(kept + lost, seconds, 2000)


@pytest.mark.parametrize(
    ("story", "count", "seconds", "function"),
    [
        ("threads", 2000, 0.001, "thread_work"),
        ("forks", 5000, 0.0005, "child_work"),
        ("mappings", 10000, 1, "child_work"),
    ],
)
@despite_stalls
def test_crowds(profiler, program, story, count, seconds, function):
    script = f'{program("lives")} {story} {count} {seconds} </dev/null'
    in_user = [s for s in record_script(profiler, script, 999).of("lives") if not s.in_kernel]
    assert_nearly_all(in_user, lambda s: s.is_whole, 0.99, 500)
    assert_nearly_all(in_user, lambda s: function in s.names, 0.85)


@despite_stalls
def test_a_fork_storm(profiler):
    loop = "(for ((i = 0; i < 1500; i++)); do (:); done) &"
    recording = record_script(profiler, f"{loop * 4} wait", 2000)
    assert_nearly_all(recording.samples, lambda s: s.is_whole and s["process"] == "bash", 0.99)


@despite_stalls
def test_a_small_descriptor_limit(profiler, program, tmp_path):
    script = f"rm -f x*; for i in $(seq 300); do cp {program('spin')} x$i; ./x$i 0.004; done"
    recording = record_script(
        profiler,
        script,
        2000,
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
    )
    samples = [s for s in recording.samples if s["process"][0] == "x" and not s.in_kernel]
    assert_nearly_all(samples, lambda s: s.is_whole, 0.99, 500)
    assert_nearly_all(samples, lambda s: s.has_chain(*SPIN_CHAIN), 0.8)
