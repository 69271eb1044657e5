"""Under load, samples kept plus samples reported lost match CPU time, and no name is wrong."""

import signal
import subprocess

import pytest

from support.recording import assert_nearly_all, cpu_seconds, let_run, running

# Timers and the scheduler's accounts part ways when a virtual CPU is held up or is switched
# between tasks often. scripts/bench checks the 2% that holds on a quiet machine.
TOLERANCE = 0.1


def assert_accounted(recording, seconds, rate):
    assert len(recording.samples) + recording.lost == pytest.approx(seconds * rate, rel=TOLERANCE)


def seconds_of_times(recording):
    """The sum of what the shell's `times` printed."""
    times = [part[:-1].split("m") for part in recording.stdout.split()]
    return sum(int(minutes) * 60 + float(seconds) for minutes, seconds in times)


def is_branching(depth):
    def check(sample):
        branches = sum(name.startswith("branch_") for name in sample.names)
        return sample.is_whole and sample.has_chain("main", "branching") and branches <= depth

    return check


def record_for(profiler, program, depth, seconds, rate, meanwhile=lambda recording, pid: None):
    """The target is stopped at both ends, so that its CPU time is all inside the recording."""
    with running(program("shapes"), "branching", 600, depth) as target:
        let_run(target.pid, 0.02)
        target.send_signal(signal.SIGSTOP)
        with profiler.attached("-p", target.pid, "-F", rate, "--no-kernel") as recording:
            before = cpu_seconds(target.pid)
            target.send_signal(signal.SIGCONT)
            meanwhile(recording, target.pid)
            let_run(target.pid, seconds)
            target.send_signal(signal.SIGSTOP)
        assert_accounted(recording, cpu_seconds(target.pid) - before, rate)
    assert_nearly_all(recording.samples, is_branching(depth))
    return recording


def test_ten_kilohertz_loses_nothing(profiler, program):
    assert record_for(profiler, program, 20, 0.7, 10000).lost == 0


def test_ten_kilohertz_with_a_thousand_frames(profiler, program):
    assert record_for(profiler, program, 1000, 0.1, 10000).samples


def test_a_stopped_profiler_counts_what_it_loses(profiler, program):
    def pause(recording, pid):
        recording.process.send_signal(signal.SIGSTOP)
        let_run(pid, 2.5)
        recording.process.send_signal(signal.SIGCONT)

    recording = record_for(profiler, program, 1000, 0.1, 347, pause)
    assert recording.lost > 0 and "fell behind or was stopped" in recording.stderr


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
    assert lost and kept + lost == pytest.approx(seconds * 2000, rel=TOLERANCE)
    assert f"{lost} lost" in cli.output("report", path)


@pytest.mark.parametrize(
    ("story", "count", "seconds", "function"),
    [
        ("threads", 2000, 0.001, "thread_work"),
        ("forks", 5000, 0.0005, "child_work"),
        ("mappings", 10000, 1, "child_work"),
    ],
)
def test_crowds(profiler, program, story, count, seconds, function):
    script = f'{program("lives")} {story} {count} {seconds} </dev/null; times'
    recording = profiler.record("--", "sh", "-c", script)
    assert_accounted(recording, seconds_of_times(recording), 999)
    in_user = [s for s in recording.of("lives") if not s.in_kernel]
    assert_nearly_all(in_user, lambda s: s.is_whole, 0.99, 500)
    assert_nearly_all(in_user, lambda s: function in s.names, 0.85)


def test_a_fork_storm(profiler):
    loop = "(for ((i = 0; i < 1500; i++)); do (:); done) &"
    recording = profiler.record("-F", 2000, "--", "bash", "-c", f"{loop * 4} wait; times")
    assert_accounted(recording, seconds_of_times(recording), 2000)
    assert_nearly_all(recording.samples, lambda s: s.is_whole and s["process"] == "bash", 0.99)


def test_two_profilers_on_one_target(profiler, program):
    with (
        running(program("shapes"), "branching", 600, 20) as target,
        profiler.attached("-p", target.pid, "-F", 997) as first,
    ):
        let_run(target.pid, 0.02)
        second = profiler.watch(target.pid)
    assert_nearly_all(first.samples[20:], is_branching(20), at_least=200)
    assert_nearly_all(second.samples, is_branching(20), at_least=200)
