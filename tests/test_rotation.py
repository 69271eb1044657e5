"""--rotate and --keep, and reading the directory."""

import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.cli import wait_until
from support.recording import running


@pytest.fixture
def rotating(profiler, program):
    """Records a spinning process for the length of a block. The summary is there after it."""

    @contextlib.contextmanager
    def rotating(*options, under=()):
        with running(program("spin")) as spin:
            command = [*under, profiler.program, "-p", spin.pid, "-F", 999, *options]
            with running(*command, stderr=subprocess.PIPE, text=True) as recorder:
                yield recorder
                recorder.terminate()
                recorder.summary = recorder.communicate(timeout=120)[1]
        assert recorder.returncode == 0, recorder.summary
        recorder.samples = int(re.search(r"Hz: (\d+) samples", recorder.summary).group(1))

    return rotating


def files_in(folder):
    return sorted(folder.glob("*.eventlog*"))


@pytest.mark.parametrize(("every", "output"), [("250ms", "new"), ("16K", "new/app.eventlog")])
def test_each_file_stands_alone_and_no_sample_falls_between(cli, rotating, tmp_path, every, output):
    folder = tmp_path / "new"
    with rotating("--rotate", every, "-o", tmp_path / output) as recorder:
        wait_until(lambda: len(files_in(folder)) >= 4)
    counts = []
    for path in files_in(folder):
        done = cli.run("convert", path, "--format", "folded")
        assert not done.stderr or "the target was idle" in done.stderr
        counts += [int(line.split()[-1]) for line in done.stdout.splitlines()]
        assert path.stat().st_mode & 0o777 == 0o600
        if every == "16K":
            assert path.name.startswith("app-") and path.stat().st_size < 24 << 10
        elif not done.stderr:
            assert len({sample["time_ns"] // 250_000_000 for sample in cli.samples(path)}) == 1
    times = [sample["time_ns"] for sample in cli.samples(folder)]
    assert sum(counts) == len(times) == recorder.samples

    start, end = (times[len(times) * third // 3] // 10**6 for third in (1, 2))
    chosen = cli.samples(folder, "--from", f"@{start}ms", "--to", f"@{end}ms")
    assert [each["time_ns"] for each in chosen] == [t for t in times if start <= t // 10**6 < end]
    assert "covers that time" in cli.error("report", folder, "--to", "2001-01-01")


def test_only_files_that_rotation_wrote_are_deleted(rotating, tmp_path):
    with rotating("--rotate", "4K", "-o", tmp_path / "stackprof.eventlog"):
        wait_until(lambda: len(files_in(tmp_path)) >= 5)
    earlier = files_in(tmp_path)
    renamed = earlier[0].rename(tmp_path / "stackprof-20200101T000000Z-0123abcd.eventlog")
    copied = Path(shutil.copy(earlier[1], tmp_path / "copy")).rename(earlier[1])
    by_hand = Path(shutil.copy(copied, tmp_path / "stackprof-20200101-000000.eventlog"))
    with rotating("--rotate", "4K", "--keep", 3, "-o", tmp_path) as recorder:
        wait_until(lambda: not any(path.exists() for path in earlier[2:]))
    kept = set(files_in(tmp_path))
    assert {renamed, copied, by_hand} < kept
    assert len(kept) == 6, recorder.summary


def test_keep_by_size_and_by_age(rotating, tmp_path):
    output = ["--rotate", "8K", "-o", tmp_path / "a.eventlog"]
    seen = set()
    with rotating(*output, "--keep", "40K"):
        wait_until(lambda: seen.update(files_in(tmp_path)) or not all(map(Path.exists, seen)))
    *old, recent = files_in(tmp_path)
    assert 16 << 10 < sum(path.stat().st_size for path in files_in(tmp_path)) <= 40 << 10
    for path in old:
        os.utime(path, (0, path.stat().st_mtime - 2 * 86400))
    with rotating(*output, "--keep", "1d"):
        wait_until(lambda: not any(map(Path.exists, old)))
    assert recent.exists()


@pytest.mark.parametrize("doomed", ["a", "b"])
def test_a_file_that_is_deleted_after_its_directory_was_listed(cli, service_log, tmp_path, doomed):
    """The reader has made its list by the time that it opens the FIFO."""
    folder, fifo = tmp_path / "folder", tmp_path / "fifo"
    folder.mkdir()
    os.mkfifo(fifo)
    for name in "ab":
        shutil.copy(service_log, folder / f"{name}.eventlog")
    command = [cli.program, "convert", fifo, folder, "--format", "jsonl"]
    with running(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as reader:
        with fifo.open("wb") as writer:
            (folder / f"{doomed}.eventlog").unlink()
            writer.write(service_log.read_bytes())
        output, told = reader.communicate(timeout=60)
    assert reader.returncode == 0 and f"{doomed}.eventlog: it was deleted" in told.decode()
    assert len(output.splitlines()) == 2 * len(cli.samples(service_log))
    assert "No such file" in cli.error("report", service_log, folder / f"{doomed}.eventlog")


def test_a_full_disk_loses_only_what_cannot_be_written(cli, rotating, tmp_path):
    disk, saved = tmp_path / "disk", tmp_path / "saved"
    disk.mkdir()
    mount = f"mount -t tmpfs -o size=16M none {disk} && echo && exec sleep infinity"
    with running("unshare", "--mount", "sh", "-c", mount, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        inside = Path(f"/proc/{holder.pid}/root{disk}")
        enter = ["nsenter", "--mount", "--target", holder.pid]
        with rotating("--rotate", "1d", "-o", disk / "a.eventlog", under=enter) as recorder:
            wait_until(lambda: any(b"leaf" in path.read_bytes() for path in files_in(inside)))
            with pytest.raises(OSError, match="No space"):
                (inside / "filler").write_bytes(bytes(16 << 20))
            assert "No space left" in recorder.stderr.readline()
            (inside / "filler").unlink()
            assert "writing works again" in recorder.stderr.readline()
        shutil.copytree(inside, saved)
    unwritten = int(re.search(r"(\d+) of the samples could not be", recorder.summary).group(1))
    assert sorted(saved.iterdir()) == files_in(saved)
    assert len(cli.samples(saved)) + unwritten == recorder.samples
    logs = b"".join(path.read_bytes() for path in files_in(saved))
    assert sum(map(int, re.findall(rb"lost n=(\d+) cpu=0 why=write-failed", logs))) == unwritten > 0


@pytest.mark.parametrize(
    ("options", "status", "complaint"),
    [
        ("--keep 3", 2, "--keep needs --rotate"),
        ("--rotate often", 2, "neither a duration"),
        ("--rotate 1K", 2, "give 4K or more"),
        ("--rotate 1h --keep 0", 2, "not a whole number from 1"),
        ("--rotate 1h -o x.html", 1, "--rotate writes eventlogs"),
        ("--rotate 1h -o -", 1, "--rotate writes eventlogs"),
        ("--rotate 1h -o no/such/place", 1, "No such file"),
        ("--listen 8080", 2, "is not unix:PATH, tcp:PORT"),
        ("--otlp-interval 5", 2, "need --otlp URL"),
    ],
)
def test_a_mistake_is_named(cli, profiler, tmp_path, options, status, complaint):
    assert complaint in cli.error(*options.split(), "--", "true", status=status, cwd=tmp_path)
    assert not list(tmp_path.iterdir())
