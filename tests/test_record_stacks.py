"""Whole stacks, whatever their shape and however the program was built."""

import os
import platform
import re
import subprocess
from pathlib import Path

import pytest

from support.cli import require
from support.recording import (
    SPIN_CHAIN,
    TRUNCATED,
    assert_nearly_all,
    assert_whole,
    build,
    kernel_walk_counts,
    let_run,
    running,
)


def assert_rooted(samples, *chain):
    assert_nearly_all(samples, lambda s: s.names[0] == "_start" and s.has_chain(*chain))


def record_shape(profiler, program, *arguments, options=()):
    """Attaches once the stack has its shape, so that even the first sample has it."""
    with running(program, arguments[0], 600, *arguments[1:]) as target:
        let_run(target.pid, 0.02)
        return profiler.watch(target.pid, 0.2, *options)


def test_frames_have_names_lines_and_inlined_calls(profiler, program):
    samples = profiler.record("--", program("spin"), 0.3).within("churn")
    assert_rooted(samples, *SPIN_CHAIN, "burn", "churn")
    frames = {frame["name"]: frame for frame in samples[0].frames}
    source = Path(frames["inner"]["file"]).read_text().splitlines()
    assert source[frames["inner"]["line"] - 1].strip() == "LEAF(seconds);"
    assert frames["burn"]["inlined"] and not frames["leaf"].get("inlined")


@pytest.mark.parametrize(
    "flags",
    [
        "-fuse-ld=bfd -Wl,-z,noseparate-code",
        "-fuse-ld=gold",
        "-fuse-ld=lld",
        "-fuse-ld=mold",
        "-no-pie",
        "-static",
        "-static-pie",
        "-O0",
        "-fno-asynchronous-unwind-tables",
        "-fno-asynchronous-unwind-tables -gz",
        "-fno-asynchronous-unwind-tables -g0",
        "-Wl,--build-id=none",
    ],
)
def test_ways_of_building(profiler, tmp_path, flags):
    recording = profiler.record("--", build(tmp_path, "spin.c", *flags.split()), 0.15)
    assert_rooted(recording.within("leaf"), *SPIN_CHAIN)


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_libraries_of_each_linker(profiler, program, tmp_path, linker):
    library = build(tmp_path, "plugin.c", "-shared", "-fPIC", f"-fuse-ld={linker}")
    recording = profiler.record("--", program("lives"), "plugins", 1, 0.15, library, input="")
    assert_rooted(recording.within("plugin_work"), "main", "plugins", "plugin_entry", "plugin_work")


def test_a_file_without_section_headers(profiler, tmp_path):
    path = build(tmp_path, "spin.c")
    image = bytearray(path.read_bytes())
    image[40:48], image[60:64] = bytes(8), bytes(4)
    path.write_bytes(image)
    assert_whole(profiler.record("--", path, 0.15).samples, 0.98)


@pytest.mark.parametrize("flags", [[], ["-static"]])
@pytest.mark.parametrize(("shape", "hot"), [("sorting", "compare"), ("signals", "leaf")])
def test_musl_which_has_no_unwind_data(profiler, tmp_path, flags, shape, hot):
    require("musl-gcc")
    path = build(tmp_path, "shapes.c", *flags, compiler="musl-gcc")
    samples = profiler.record("--", path, shape, 0.2).within(hot)
    assert_rooted(samples, "main", shape)


def test_a_callback_from_libc(profiler, program):
    samples = record_shape(profiler, program("shapes"), "sorting").samples
    assert_rooted(samples, "main", "sorting")
    assert sum(s.has_in_order("sorting", "compare") for s in samples) > 20


def test_kernel_frames_sit_on_user_frames(profiler, program):
    samples = [
        s for s in record_shape(profiler, program("shapes"), "reading").samples if s.in_kernel
    ]
    assert_rooted(samples, "main", "reading")
    assert_nearly_all(samples, lambda s: any("sys_read" in f["name"] for f in s.frames), 0.8)
    assert not any(f.get("address") for s in samples for f in s.frames if f["kind"] == "kernel")


def test_no_kernel_keeps_the_samples_and_drops_the_frames(profiler, program):
    samples = record_shape(profiler, program("shapes"), "reading", options=["--no-kernel"]).samples
    assert_rooted(samples, "main", "reading")
    assert len(samples) > 150 and not any(s.in_kernel for s in samples)


def test_the_vdso(profiler, program):
    samples = record_shape(profiler, program("shapes"), "clocks").samples
    assert_rooted([s for s in samples if s.user_frames[0]["module"] == "[vdso]"], "main", "clocks")


@pytest.mark.parametrize("flags", ["-Wl,-z,lazy", "-fuse-ld=lld", "-fuse-ld=mold", "-static"])
def test_the_plt(profiler, tmp_path, flags):
    samples = record_shape(profiler, build(tmp_path, "shapes.c", flags), "linkage").samples
    assert_rooted(samples, "main", "linkage")


def test_nested_signal_handlers(profiler, program):
    samples = record_shape(profiler, program("shapes"), "signals").samples
    assert_rooted(samples, "inner_handler", "leaf")
    assert_nearly_all(samples, lambda s: s.has_in_order("signals", "outer_handler", "leaf"))


def test_a_handler_on_its_own_stack(profiler, program):
    samples = record_shape(profiler, program("shapes"), "other_stack").samples
    assert_rooted(samples, "main", "other_stack")


def test_a_realigned_frame(profiler, program):
    samples = record_shape(profiler, program("shapes"), "realigned").samples
    assert_rooted(samples, "main", "realigned", "realign", "leaf")


@pytest.mark.parametrize("depth", [100, 150, 250, 495, 1000, 10000, 60000])
def test_deep_recursion_is_exact(profiler, program, depth):
    options = ["--max-depth", 65536, "-F", 199]
    samples = record_shape(profiler, program("shapes"), "recursion", depth, options=options).samples
    # The deepest stack all but fills a ring, so many of its samples may be counted as lost.
    least = 5 if depth == 60000 else 20
    assert_nearly_all(samples, lambda s: s.is_whole and s.names.count("recurse") == depth, 1, least)


def test_a_stack_past_the_limit_is_marked(profiler, program):
    recording = record_shape(profiler, program("shapes"), "recursion", 5000, options=["-F", 199])
    assert_nearly_all(recording.samples, lambda s: s.names[0] == TRUNCATED)
    assert {sum(not f.get("inlined") for f in s.user_frames) for s in recording.samples} == {4097}
    assert "raise --max-depth" in recording.stderr


def test_frames_of_100_kb(profiler, program):
    samples = record_shape(profiler, program("shapes"), "big_frames", 20).samples
    assert_rooted(samples, "big_frames", *["hoard"] * 20, "leaf")


def test_recursion_can_be_collapsed(profiler, program):
    options = ["--collapse-recursion"]
    samples = record_shape(profiler, program("shapes"), "recursion", 50, options=options).samples
    assert_nearly_all(samples, lambda s: s.names.count("recurse") <= 2)


def test_coroutines_end_at_their_own_roots(profiler, program):
    with running(program("coroutine")) as target:
        let_run(target.pid, 0.02)
        recording = profiler.watch(target.pid)
    assert_rooted(recording.within("main_work"), "main", "main_work")
    assert_nearly_all(recording.within("side_work"), lambda s: s.is_whole and s.names[1] == "side")


@pytest.mark.parametrize("kind", ["by_other_register", "undescribed"])
def test_hand_written_assembly(profiler, program, kind):
    samples = record_shape(profiler, program("assembly"), kind).samples
    assert_rooted(samples, "main", kind, "leaf")


@pytest.mark.parametrize("kind", ["leaf_by_register", "leaf_by_index"])
def test_a_leaf_that_needs_another_register_is_unwound_in_the_kernel(profiler, program, kind):
    samples = record_shape(profiler, program("assembly"), kind).samples
    assert_rooted(samples, "main", "under_large_frame", kind)


if platform.machine() == "x86_64":

    def test_a_stub_that_runs_on_through_padding(profiler, program):
        samples = record_shape(profiler, program("assembly"), "runs_into_padding").samples
        assert_rooted(samples, "main")

    @pytest.mark.parametrize(
        "kind", ["unaligned", "unaligned_later", "fp_moved_away", "sp_in_slot", "sp_in_register"]
    )
    @pytest.mark.parametrize("flags", [[], ["-DFAR_ON", "-fno-omit-frame-pointer"]])
    def test_assembly_as_video_codecs_write_it(profiler, tmp_path, kind, flags):
        """The first samples of a command are unwound in user space, and the rest in the kernel."""
        path = build(tmp_path, "assembly.c", *flags)
        samples = profiler.record("--", path, kind, 0.3).samples
        assert_rooted([s for s in samples if kind in s.names], "main", "repeat", kind)
        assert_whole(samples, 0.97)

    def test_a_copy_of_sp_that_is_overwritten_is_not_followed(profiler, program):
        samples = record_shape(profiler, program("assembly"), "sp_put_away").within("sp_put_away")
        assert_nearly_all(samples, lambda s: s.names[-2] in (TRUNCATED, "repeat"))


def test_code_that_cannot_be_unwound_is_marked_and_blamed(profiler, program):
    recording = record_shape(profiler, program("assembly"), "hopeless")
    assert_nearly_all(recording.samples, lambda s: s.names[:3] == [TRUNCATED, "hopeless", "leaf"])
    assert re.search(r"cut \(100.00%\) in \S+/assembly: no unwind data", recording.stderr)


def test_a_frame_too_large_for_a_rule_is_not_taken_for_a_root(profiler, program):
    samples = profiler.record("--", program("assembly"), "huge_frame").within("huge_frame")
    assert_nearly_all(samples, lambda s: s.names == [TRUNCATED, "huge_frame"])


@pytest.mark.parametrize("algorithm", ["sha256", "rsa2048", "aes-128-cbc"])
def test_openssl(profiler, algorithm):
    require("openssl")
    command = ["openssl", "speed", "-seconds", 30, algorithm]
    with running(*command, stderr=subprocess.DEVNULL) as target:
        let_run(target.pid, 0.05)
        assert_whole(profiler.watch(target.pid).samples, 0.99)


def test_kernel_stacks_are_those_of_the_kernels_own_unwinder(profiler):
    script = "for i in $(seq 300); do ls -lR /usr/include/linux | gzip >/dev/null; done"
    environment = {**os.environ, "STACKPROF_CHECK_KERNEL_WALK": "1"}
    recording = profiler.record("-F", 5000, "--", "sh", "-c", script, env=environment)
    same, different, left = kernel_walk_counts(recording.stderr)
    assert different == 0
    has_orc = re.search(r"ffff\w+ \w __start_orc_unwind_ip\n", Path("/proc/kallsyms").read_text())
    assert same > max(500, left) if has_orc else same == 0


def test_an_unnamed_function_stays_one_box(profiler, tmp_path):
    path = build(tmp_path, "spin.c")
    symbols = subprocess.check_output(["nm", path], text=True)
    start = {name: int(at, 16) for at, name in re.findall(r"(\w+) [tT] (\w+)", symbols)}
    subprocess.run(["strip", path], check=True)
    samples = profiler.record("--", path, 0.2).samples
    chain = [f"spin+{start[name]:#x}" for name in SPIN_CHAIN]
    assert_nearly_all(samples, lambda s: s.has_chain(*chain), 0.9)


def test_32_bit_programs_are_attributed_and_marked(profiler, tmp_path):
    if platform.machine() != "x86_64":
        assert subprocess.run(["gcc", "-m32", "-E", "-"], input=b"", check=False).returncode
        return
    path = build(tmp_path, "spin32.c", "-m32", "-nostdlib", "-static", "-Wl,-e,spin32")
    with running(path) as target:
        recording = profiler.watch(target.pid, 0.1)
    assert_nearly_all(recording.of("spin32"), lambda s: s.names == [TRUNCATED, "spin32"])
    assert "32-bit" in recording.stderr


def test_generated_code_without_a_frame_keeps_its_caller(profiler, tmp_path):
    path = build(tmp_path, "remapped.c", "-fno-omit-frame-pointer")
    samples = profiler.record("--", path, "generated", 0.2).within("[generated code]")
    assert_rooted(samples, "main", "calls_generated", "[generated code]")


@pytest.mark.parametrize(("before", "name"), [("", "whatever"), ("exec", "[generated code]")])
def test_a_perf_map_does_not_outlast_an_exec(profiler, program, before, name):
    """The map covers every address. The shell that is not replaced writes its child's."""
    script = """write() { echo "0 7fffffffffff whatever" >/tmp/perf-$1.map; }"""
    run = f"{program('remapped')} generated 0.3"
    script += (
        f"; write $$; sleep 0.2; exec {run}" if before else f"; {run} & sleep 0.1; write $!; wait"
    )
    recording = profiler.record("--", "sh", "-c", script)
    os.unlink(f"/tmp/perf-{recording.of('remapped')[0]['pid']}.map")
    assert_nearly_all(recording.of("remapped")[-100:], lambda s: s.names[-1:] == [name], 0.8)


def test_a_program_that_moves_its_code_to_anonymous_memory(profiler, program):
    launched = profiler.record("--", program("remapped"), "copy", 0.2)
    for recording in (launched, record_shape(profiler, program("remapped"), "copy")):
        assert_rooted(recording.within("copied"), "main", "calls_copy", "copied")
