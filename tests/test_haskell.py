"""Sampling Haskell programs. GHC_ROOT may name a root directory that holds GHC 9.6 or later."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.cli import wait_until
from support.ghc_root import GHC_ROOT, has_provenance_maps, in_ghc_root
from support.names import run
from support.recording import (
    IN_PID_NAMESPACE,
    PROGRAMS,
    TRUNCATED,
    announced,
    assert_nearly_all,
    assert_whole,
    build,
    let_run,
)

SOURCES = ["Lambda.hs", "call_back.c"]
FLAGS = ["-O", "-rtsopts", "-optc-O2", "-optc-fomit-frame-pointer"]
WAYS = {
    "plain": [],
    "threaded": ["-threaded"],
    "dynamic": ["-dynamic", "-threaded"],
    "static": ["-optl-static", "-optl-pthread"],
    "dwarf": ["-g"],
    "profiling": ["-prof"],
}
COLLECTION, SCHEDULER = "[garbage collection]", "[scheduler]"
REPOSITORY = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The workloads, built in the way that is asked for."""
    programs = {}

    def get(way):
        if way not in programs:
            folder = tmp_path_factory.mktemp(way)
            sources = [shutil.copy(PROGRAMS / source, folder) for source in SOURCES]
            programs[way] = folder / "lambda"
            run("ghc", *FLAGS, *WAYS[way], *sources, "-o", programs[way])
        return programs[way]

    return get


def watch(profiler, *command, options=(), seconds=0.15):
    with announced(*command) as process:
        recording = profiler.watch(process.pid, seconds, *options)
    recording.thread_id = int(process.first_line.split()[1])
    return recording


def in_haskell(recording):
    return [s for s in recording.samples if any(f["kind"] == "haskell" for f in s.frames)]


def rally(sample):
    """The calls of ping and pong, root first, as a string such as "ioio"."""
    return "".join(re.findall(r"Main:(?:\$w)?p([io])ng\b", " ".join(sample.names)))


def has_known_stack(sample):
    return sample.is_whole and rally(sample) == "ioioio"


@pytest.mark.parametrize("way", ["plain", "threaded", "dynamic", "static", "dwarf"])
def test_a_known_stack_and_its_thread(profiler, built, way):
    recording = watch(profiler, built(way), "shallow")
    samples = in_haskell(recording)
    assert_nearly_all(samples, has_known_stack, 0.98)
    assert_nearly_all(samples, lambda sample: "count" in "".join(sample.names[-3:]), 0.9)
    assert_nearly_all(samples, lambda s: s.get("green_thread") == recording.thread_id, 0.98)


def test_ten_thousand_frames_are_exact(profiler, built):
    recording = watch(profiler, built("plain"), "deep", options=("--max-depth", 20000, "-F", 199))
    assert_nearly_all(
        in_haskell(recording), lambda s: s.is_whole and rally(s) == "io" * 5000, at_least=10
    )


def test_a_stack_beyond_the_limit_is_cut(profiler, built):
    recording = watch(profiler, built("plain"), "deep", options=("--max-depth", 100))
    assert_nearly_all(in_haskell(recording), lambda s: len(s.names) == 101 and not s.is_whole)
    assert "too deep" in recording.stderr


@pytest.mark.parametrize("way", ["plain", "threaded", "dynamic"])
@pytest.mark.parametrize("call", ["safe", "unsafe"])
def test_foreign_calls_sit_on_their_callers(profiler, built, way, call):
    recording = watch(profiler, built(way), call)
    samples = recording.within("churn")
    assert_nearly_all(samples, lambda s: has_known_stack(s) and s.has_chain("compute", "churn"))
    assert {sample["green_thread"] for sample in samples} == {recording.thread_id}


@pytest.mark.parametrize("call", ["safe-kernel", "unsafe-kernel"])
def test_kernel_frames_sit_on_foreign_calls(profiler, built, call):
    samples = watch(profiler, built("threaded"), call).within("enter_kernel")
    assert_nearly_all([sample for sample in samples if sample.in_kernel], has_known_stack)


def test_a_thread_that_never_returns_from_c(profiler, built):
    assert_nearly_all(watch(profiler, built("threaded"), "stuck").within("churn"), has_known_stack)


def test_where_a_hung_thread_waits(profiler, built):
    with announced(built("threaded"), "asleep", "+RTS", "-V0") as process:
        wait_until(lambda: "nanosleep" in Path(f"/proc/{process.pid}/wchan").read_text())
        samples = profiler.record("--off-cpu", "-p", process.pid, "-d", 0.05).samples
    (sample,) = (sample for sample in samples if sample["tid"] == process.pid)
    assert has_known_stack(sample) and "sleep" in sample.names


def test_a_runtime_that_a_command_starts_later(profiler, built):
    """The walkers are not in the kernel until then."""
    recording = profiler.record("--", "timeout", 1, built("plain"), "shallow", status=124)
    assert_nearly_all(in_haskell(recording)[-50:], has_known_stack, 0.9)
    assert_nearly_all(in_haskell(recording), lambda s: has_known_stack(s) or not s.is_whole, 0.95)


@pytest.mark.parametrize("way", ["plain", "static"])
def test_assembly_without_unwind_data(profiler, built, way):
    samples = watch(profiler, built(way), "bignum").samples
    in_gmp = [sample for sample in samples if any("gmpn_" in name for name in sample.names)]
    assert_nearly_all(in_gmp, lambda sample: has_known_stack(sample) or not sample.is_whole, 0.99)
    assert_whole(in_gmp, 0.97)


def test_a_callback_is_a_thread_of_its_own(profiler, built):
    recording = watch(profiler, built("threaded"), "callback", seconds=0.3)
    inside = [sample for sample in in_haskell(recording) if "count" in sample.names[-1]]
    assert_nearly_all(
        inside, lambda s: rally(s) == "io" and s["green_thread"] > recording.thread_id
    )
    assert_nearly_all(recording.within("churn"), has_known_stack)


@pytest.mark.parametrize("way", ["plain", "threaded", "dynamic"])
def test_garbage_collection_has_its_own_root(profiler, built, way, tmp_path):
    stripped = tmp_path / "stripped"
    run("strip", built(way), "-o", stripped)
    named = watch(profiler, built(way), "garbage")
    roots = [s.names[0] for s in watch(profiler, stripped, "garbage").samples if s.names]
    assert roots.count(COLLECTION) > len(roots) / 5
    if way != "dynamic":
        assert_nearly_all(named.within("GarbageCollect"), lambda s: s.names[0] == COLLECTION)
        assert_nearly_all(named.within(COLLECTION), lambda s: "GarbageCollect" in s.names, 0.98)


def test_the_scheduler_has_its_own_root(profiler, built):
    recording = watch(profiler, built("plain"), "switches", seconds=0.3)
    assert_nearly_all(
        recording.within("scheduleWaitThread"), lambda s: s.names[0] == SCHEDULER, 0.9
    )


def watch_two_threads(profiler, *command):
    """Their samples, for capability 0 and 1."""
    with announced(*command, "threads", "+RTS", "-N2", "-qg", "-A128m") as process:
        ids = [int(line.split()[1]) for line in (process.first_line, process.stdout.readline())]
        samples = in_haskell(profiler.watch(process.pid, 0.4))
    threads = [[s for s in samples if s.get("green_thread") == id] for id in sorted(ids)]
    for capability, own in enumerate(threads):
        expected = (capability, "io" * (capability + 1))
        assert_nearly_all(own, lambda s, expected=expected: (s["capability"], rally(s)) == expected)
    return threads


def test_threads_and_capabilities(profiler, built):
    watch_two_threads(profiler, built("threaded"))


def test_info_tables_that_are_not_in_memory(profiler, built, tmp_path):
    """A forked child, or one whose pages were reclaimed, has code that it has not touched."""
    evict = tmp_path / "evict.so"
    run("gcc", "-shared", "-fPIC", "-D_GNU_SOURCE", PROGRAMS / "drop_code.c", "-o", evict)
    with (
        announced("env", f"LD_PRELOAD={evict}", built("plain"), "shallow") as process,
        profiler.attached("-p", process.pid, "-F", 999) as recording,
    ):
        let_run(process.pid, 0.3)
    assert_nearly_all(in_haskell(recording), has_known_stack, 0.8, 100)
    assert_nearly_all(in_haskell(recording), lambda s: has_known_stack(s) or not s.is_whole, 0.99)


def test_a_frame_whose_code_is_in_no_file(profiler, built, tmp_path):
    """The stack is cut there, also where the kernel's walk needed no help."""
    copy = build(tmp_path, "copy_code.c", "-shared", "-fPIC")
    with (
        announced("env", f"LD_PRELOAD={copy}", built("dynamic"), "shallow") as process,
        profiler.attached("-p", process.pid, "-F", 999) as recording,
    ):
        let_run(process.pid, 0.5)
    assert_nearly_all([s for s in recording.samples if rally(s)], lambda s: not s.is_whole)


def test_a_profiling_build_is_cut_with_the_reason(profiler, built):
    recording = watch(profiler, built("profiling"), "shallow")
    assert_nearly_all(in_haskell(recording), lambda s: s.names[0] == TRUNCATED and not rally(s))
    assert "profiling builds of Haskell are not walked" in recording.stderr


@pytest.mark.parametrize("program", ["shellcheck", "pandoc"])
def test_stripped_programs_from_their_first_instruction(profiler, program, tmp_path):
    inputs = {
        "shellcheck": ["-S", "error", *sorted((REPOSITORY / "scripts/lib").glob("*.sh")) * 6],
        "pandoc": ["-o", tmp_path / "out.html", *sorted((REPOSITORY / "docs").glob("*.md")) * 4],
    }
    recording = profiler.record("--max-depth", 65536, "--", program, *inputs[program])
    samples = in_haskell(recording)
    assert_whole(samples, 0.97, 100)
    # Every thread's stack ends in the same stop frame, bar the scheduler's steps into Haskell.
    roots = [sample.names[0] for sample in samples if sample.is_whole]
    assert max(map(roots.count, set(roots))) > 0.98 * len(roots)
    assert recording.within(COLLECTION)
    assert "-finfo-table-map" in recording.stderr


def test_every_process_in_a_namespace(profiler, built):
    script = f'{built("threaded")} shallow > /dev/null & exec "$@"'
    under = (*IN_PID_NAMESPACE, "sh", "-c", script, "sh")
    samples = in_haskell(profiler.record("-a", "-F", 999, "-d", 1, under=under))
    assert_nearly_all([s for s in samples if "count" in s.names[-1]][-50:], has_known_stack, 0.96)


if has_provenance_maps():

    def test_provenance_names_and_labels_in_a_stripped_program(profiler):
        inside = in_ghc_root("mktemp -d").strip()
        outside = GHC_ROOT / inside.lstrip("/")
        try:
            for source in SOURCES:
                shutil.copy(PROGRAMS / source, outside)
            words = ["ghc", *FLAGS, "-threaded", "-finfo-table-map", *SOURCES, "-o", "lambda"]
            in_ghc_root(f"cd {inside}; {subprocess.list2cmdline(words)}; strip lambda")
            threads = watch_two_threads(profiler, "chroot", GHC_ROOT, f"{inside}/lambda")
        finally:
            shutil.rmtree(outside)
        assert [{s["green_label"] for s in own} for own in threads] == [{"worker 0"}, {"worker 1"}]
        frame = next(frame for frame in threads[0][0].frames if frame["name"] == "Main:pong")
        source = (PROGRAMS / frame["file"]).read_text().splitlines()
        assert source[frame["line"] - 1].startswith("pong n") and frame["column"]
