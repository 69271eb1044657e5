"""Running the profiler on real processes, and reading what it recorded."""

import contextlib
import fcntl
import json
import os
import re
import signal
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.cli import wait_until

PROGRAMS = Path(__file__).resolve().parent.parent / "programs"
TRUNCATED = "[truncated]"


@dataclass
class Sample:
    fields: dict

    def __getitem__(self, key):
        return self.fields[key]

    def get(self, key):
        return self.fields.get(key)

    @property
    def frames(self):
        """Leaf first."""
        return self.fields["frames"]

    @property
    def user_frames(self):
        return [frame for frame in self.frames if frame.get("kind") != "kernel"]

    @property
    def names(self):
        """The user frames' names, root first."""
        return [frame["name"] for frame in reversed(self.user_frames)]

    @property
    def is_whole(self):
        return not self.frames or self.frames[-1]["name"] != TRUNCATED

    @property
    def in_kernel(self):
        return bool(self.frames) and self.frames[0].get("kind") == "kernel"

    def has_chain(self, *chain):
        """Whether these names follow one another directly, root first."""
        names = self.names
        return any(tuple(names[i : i + len(chain)]) == chain for i in range(len(names)))

    def has_in_order(self, *wanted):
        rest = iter(self.names)
        return all(name in rest for name in wanted)


@dataclass
class Recording:
    samples: list
    stdout: str
    stderr: str
    status: int

    @property
    def lost(self):
        return int(re.search(r"(\d+) lost\n", self.stderr).group(1))

    @property
    def taken(self):
        return len(self.samples) + self.lost

    def within(self, function):
        return [sample for sample in self.samples if function in sample.names]

    def of(self, process):
        return [sample for sample in self.samples if sample.get("process") == process]


def assert_nearly_all(samples, holds, share=1.0, at_least=20):
    """`holds` is true for that share of the samples; a failure shows the others."""
    assert len(samples) >= at_least, f"only {len(samples)} samples"
    others = Counter(";".join(sample.names[-40:]) for sample in samples if not holds(sample))
    assert sum(others.values()) <= (1 - share) * len(samples), (len(samples), others.most_common(5))


def assert_whole(samples, share=1.0, at_least=20):
    assert_nearly_all(samples, lambda sample: sample.is_whole, share, at_least)


def kernel_walk_counts(log):
    """What STACKPROF_CHECK_KERNEL_WALK prints: the same, different, and left to the kernel."""
    return [int(count) for count in re.findall(r"\d+", re.search("kernel stacks:.*", log)[0])]


def cpu_seconds(pid):
    """Of all its live threads, by the scheduler's own count."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def let_run(pid, seconds):
    """Waits until the process has used that much more CPU time."""
    goal = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) >= goal, lambda: f"process {pid} does not run", 60)


@contextlib.contextmanager
def running(*command, **options):
    """A process in a group of its own, all of which is ended afterwards."""
    words = [str(word) for word in command]
    with subprocess.Popen(words, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def build(directory, source, *flags, compiler="gcc", name=None):
    """Compiles one of tests/programs, optimised and without frame pointers."""
    output = Path(directory) / (name or Path(source).stem)
    command = [compiler, "-O2", "-g", "-fomit-frame-pointer", "-pthread", "-D_GNU_SOURCE"]
    subprocess.run([*command, PROGRAMS / source, "-o", output, *flags], check=True)
    return output


class Profiler:
    """Records to an eventlog in a folder of its own, and reads that back as JSON lines."""

    def __init__(self, program, directory):
        self.program = program
        self.directory = directory
        self.count = 0

    def new_path(self):
        self.count += 1
        return self.directory / f"recording-{self.count}.eventlog"

    def command(self, path, arguments, under=()):
        return [str(word) for word in (*under, self.program, "-o", path, *arguments)]

    def read(self, path):
        command = [self.program, "convert", path, "--format", "jsonl"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0 or "no samples" in result.stderr, result.stderr
        return [Sample(json.loads(line)) for line in result.stdout.splitlines()]

    def record(self, *arguments, under=(), status=0, **options):
        """Runs to the end. `under` is a command that the profiler is started by."""
        path = self.new_path()
        result = subprocess.run(
            self.command(path, arguments, under),
            capture_output=True,
            text=True,
            errors="replace",
            timeout=180,
            check=False,
            **options,
        )
        assert result.returncode == status, result.stderr
        return Recording(self.read(path), result.stdout, result.stderr, result.returncode)

    @contextlib.contextmanager
    def attached(self, *arguments, under=(), **options):
        """Samples for the length of the block; the Recording is filled in after it."""
        path = self.new_path()
        recording = Recording([], "", "", 0)
        command = self.command(path, arguments, under)
        with running(*command, stderr=subprocess.PIPE, text=True, **options) as process:
            recording.process, recording.path = process, path
            wait_until(
                lambda: process.poll() is not None or (path.exists() and path.stat().st_size),
                lambda: "sampling does not start",
            )
            assert not process.poll(), process.stderr.read()
            yield recording
            process.send_signal(signal.SIGINT)
            recording.stderr = process.communicate(timeout=120)[1]
            recording.status = process.returncode
        assert recording.status == 0, recording.stderr
        recording.samples = self.read(path)

    @contextlib.contextmanager
    def held_up(self, *arguments, **options):
        """Like `attached`, but the output is a full pipe, so its first write outlasts the block."""
        recording = Recording([], "", "", 0)
        reading, writing = os.pipe()
        filling = os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
        pipes = {"stdout": writing, "stderr": subprocess.PIPE}
        with (
            open(reading, "rb") as output,
            running(*self.command("-", arguments), **pipes, text=True, **options) as process,
        ):
            os.close(writing)
            wait_until(lambda: "pipe_write" in Path(f"/proc/{process.pid}/wchan").read_text())
            yield recording
            process.send_signal(signal.SIGINT)
            path = self.new_path()
            path.write_bytes(output.read()[filling:])
            recording.stderr = process.communicate(timeout=120)[1]
        recording.samples = self.read(path)

    def watch(self, pid, seconds=0.3, *arguments):
        """Attaches to a process until it has used that much CPU time."""
        with self.attached("-p", pid, "-F", 999, *arguments) as recording:
            let_run(pid, seconds)
        return recording


@contextlib.contextmanager
def own_cgroup(*names):
    """A new version 2 cgroup, with these nested below it. Yields the innermost's directory."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    mount = next((Path(fields[1]) for fields in mounts if fields[2] == "cgroup2"), None)
    if not mount:
        pytest.skip("no cgroup2 file system is mounted")
    top = mount / f"stackprof-test-{os.getpid()}"
    top.joinpath(*names).mkdir(parents=True)
    try:
        yield top.joinpath(*names)
    finally:
        (top / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in (top / "cgroup.events").read_text())
        for directory, _, _ in os.walk(top, topdown=False):
            os.rmdir(directory)


def in_cgroup(directory):
    """Goes before a command to run it there."""
    return ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', directory]


IN_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
SPIN_CHAIN = ("main", "outer", "inner", "leaf")


@contextlib.contextmanager
def announced(*command, **options):
    """A running process that has printed a line, which is left in its `first_line`."""
    with running(*command, stdout=subprocess.PIPE, text=True, **options) as process:
        process.first_line = process.stdout.readline().strip()
        assert process.first_line, f"{command} ended with {process.wait()}"
        yield process
