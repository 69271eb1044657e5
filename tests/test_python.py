"""Sampling CPython. PYTHONS may list further interpreters, as PATH lists folders."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.cli import wait_until
from support.names import run
from support.recording import (
    IN_PID_NAMESPACE,
    PROGRAMS,
    announced,
    assert_nearly_all,
    assert_whole,
    build,
)

SNAKE = PROGRAMS / "snake.py"
SYSTEM = "/usr/bin/python3"
OTHERS = [path for path in os.environ.get("PYTHONS", "").split(":") if path]
LINES = {
    text.split("# line: ")[1]: number
    for number, text in enumerate(SNAKE.read_text().splitlines(), 1)
    if "# line: " in text
}
NESTED = ["<module>", "nested", "Shape.__init__", "Shape.measure", "Shape.measure.<locals>.größe"]


def ask(python, expression):
    return run(python, "-c", f"import sys, sysconfig; print({expression})").stdout.strip()


@pytest.fixture(scope="module", params=[SYSTEM, "shared", *OTHERS])
def python(request, tmp_path_factory):
    if request.param != "shared":
        return request.param
    library = ask(SYSTEM, "sysconfig.get_config_var('INSTSONAME')")
    return build(tmp_path_factory.mktemp("python"), "embed_python.c", f"-l:{library}")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build(tmp_path_factory.mktemp("library"), "call_back.c", "-shared", "-fPIC")


def python_frames(sample):
    """Root first."""
    return [frame for frame in reversed(sample.frames) if frame["kind"] == "python"]


def functions(sample):
    return [frame["name"] for frame in python_frames(sample)]


def watch(profiler, python, *workload, options=(), seconds=0.12):
    with announced(python, SNAKE, *workload) as process:
        return profiler.watch(process.pid, seconds, *options)


def test_names_files_and_lines(profiler, python):
    recording = watch(profiler, python, "nested")
    assert_whole(recording.samples, 0.99)
    samples = recording.within("sum_squares")
    assert_nearly_all(samples, lambda sample: functions(sample) == [*NESTED, "sum_squares"])
    assert {frame["file"] for s in samples for frame in python_frames(s)} == {str(SNAKE)}
    lines = [[frame.get("line") for frame in python_frames(sample)] for sample in samples]
    assert {(each[0], each[2], each[4]) for each in lines} == {
        (LINES["start"], LINES["measure"], LINES["call"])
    }
    leaves = [each[-1] for each in lines]
    assert leaves.count(LINES["body"]) > len(leaves) / 2
    assert leaves.count(LINES["body"]) + leaves.count(LINES["loop"]) > len(leaves) * 0.9
    assert not any("_PyEval_EvalFrame" in name for sample in samples for name in sample.names)


def test_frames_lie_between_those_of_c(profiler, python, library):
    recording = watch(profiler, python, "through_c", library, seconds=0.2)
    order = ("Py_BytesMain", "<module>", "through_c", "ffi_call", "call_forever")
    assert_nearly_all(
        recording.within("sum_squares"),
        lambda s: s.has_in_order(*order, "called_back")
        and s.has_chain("called_back", "sum_squares"),
    )
    assert_nearly_all(
        recording.within("churn"),
        lambda s: s.has_in_order(*order, "churn") and functions(s) == ["<module>", "through_c"],
        at_least=5,
    )


def test_generated_code_never_reorders_frames(profiler, python):
    """Builds of 3.13 and later may have a compiler, whose code keeps no frame pointer."""
    with announced("env", "PYTHON_JIT=1", python, SNAKE, "nested") as process:
        samples = profiler.watch(process.pid, 0.1).within("sum_squares")
    assert_nearly_all(samples, lambda sample: functions(sample) == [*NESTED, "sum_squares"])
    assert_nearly_all(samples, lambda s: not s.has_in_order("sum_squares", "slot_tp_init"))


def test_generators(profiler, python):
    samples = watch(profiler, python, "generators").within("sum_squares")
    chain = ["<module>", "generators", "relay", "numbers", "sum_squares"]
    assert_nearly_all(samples, lambda sample: sample.is_whole and functions(sample) == chain)


def test_coroutines(profiler, python):
    samples = watch(profiler, python, "coroutines").within("sum_squares")
    assert_nearly_all(samples, lambda sample: functions(sample)[:2] == ["<module>", "coroutines"])
    assert {tuple(functions(sample)[-4:]) for sample in samples} == {
        ("Handle._run", task, "step", "sum_squares") for task in ("first_task", "second_task")
    }


def test_each_thread_has_its_own_frames(profiler, python):
    with announced(python, SNAKE, "threads") as process:
        samples = profiler.watch(process.pid, 0.2).within("sum_squares")
    for name in ("left", "right"):
        own = [s for s in samples if (s["tid"] == int(process.first_line)) == (name == "left")]
        chain = ["Thread._bootstrap", "Thread._bootstrap_inner", "Thread.run", name, "spin"]
        assert_nearly_all(own, lambda s, chain=chain: functions(s)[:-1] == chain, at_least=5)


def test_forked_workers_from_their_first_sample(profiler, python):
    with (
        announced(python, SNAKE, "forks", stdin=subprocess.PIPE) as process,
        profiler.attached("-p", process.pid, "-F", 499) as recording,
    ):
        process.communicate("\n")
    in_children = [sample for sample in recording.samples if sample["pid"] != process.pid]
    assert_whole(in_children, 0.97)
    chain = ["<module>", "forks", "worker", "spin", "sum_squares"]
    assert_nearly_all(recording.within("sum_squares"), lambda sample: functions(sample) == chain)
    assert len({sample["pid"] for sample in recording.within("worker")}) > 30


def test_a_spawned_child_borrows_no_frames(profiler):
    recording = profiler.record("-F", 4999, "--", SYSTEM, SNAKE, "spawns")
    in_children = recording.within("__spawni_child")
    assert_nearly_all(in_children, lambda s: s.is_whole and not functions(s), 0.9, 5)


def test_a_reused_code_object_lends_no_name(profiler, python):
    recording = profiler.record("--", python, SNAKE, "reuse")
    assert python != SYSTEM or int(recording.stdout) < 150, "no address was used again"

    def is_consistent(sample):
        caller, made = python_frames(sample)[2:4]
        number = int(caller["name"].removeprefix("caller_"))
        expected = (f"made_{number}", f"file_{number}", 1 + number % 2)
        return (made["name"], made["file"], made["line"]) == expected

    assert_nearly_all(recording.within("spin"), is_consistent, at_least=100)


def test_a_name_and_a_line_table_past_their_limits(profiler, tmp_path):
    name = "n" * 2000
    never_run = "    if never: never = never + 1\n" * 20_000
    script = tmp_path / "long.py"
    script.write_text(
        f"def {name}(never):\n{never_run}    print(1, flush=True)\n    while 1: pass\n{name}(0)"
    )
    with announced(SYSTEM, script) as process:
        samples = profiler.watch(process.pid).samples
    expected = [("<module>", 20_004), (name[:1024], None)]
    assert_nearly_all(
        samples, lambda s: [(f["name"], f.get("line")) for f in python_frames(s)] == expected, 0.9
    )


def test_deep_recursion_is_exact(profiler, python):
    samples = watch(profiler, python, "deep", options=("-F", 299)).within("sum_squares")
    assert_nearly_all(samples, lambda s: s.is_whole and s.names.count("descend") == 700, 1, 10)


def test_where_a_hung_process_waits(profiler, python):
    with announced(python, SNAKE, "hung") as process:
        wait_until(lambda: "futex" in Path(f"/proc/{process.pid}/wchan").read_text())
        (sample,) = profiler.record("--off-cpu", "-p", process.pid, "-d", 0.05).samples
    assert sample.is_whole and functions(sample) == ["<module>", "hung"]
    assert python_frames(sample)[-1]["line"] == LINES["hang"]


def test_waits_that_end(profiler):
    with announced(SYSTEM, SNAKE, "naps") as process:
        samples = profiler.record("--off-cpu", "-p", process.pid, "-d", 0.5).samples
    assert_nearly_all(samples, lambda sample: functions(sample) == ["<module>", "naps"], 0.9, 10)


def test_a_stack_beyond_the_limit_is_cut(profiler):
    recording = watch(profiler, SYSTEM, "deep", options=("--max-depth", 50))
    assert_nearly_all(recording.samples, lambda s: not s.is_whole and len(s.names) <= 51)
    assert "too deep" in recording.stderr


def test_evaluation_frames_on_request(profiler):
    samples = watch(profiler, SYSTEM, "nested", options=("--interpreter-frames",)).samples
    chain = ("PyEval_EvalCode", "_PyEval_EvalFrameDefault", "<module>", "nested")
    assert_nearly_all(samples, lambda sample: sample.has_in_order(*chain), 0.95)


def test_no_sample_looks_whole_without_its_python_frames(profiler):
    script = f"for i in 1 2 3 4 5 6 7 8; do {SYSTEM} -c 'import json'; done"
    samples = profiler.record("--interpreter-frames", "--", "sh", "-c", script).samples
    evaluating = [sample for sample in samples if "_PyEval_EvalFrameDefault" in sample.names[:-1]]
    assert_nearly_all(evaluating, lambda sample: functions(sample) or not sample.is_whole, 0.99)
    last = max(sample["pid"] for sample in evaluating)
    assert_whole([sample for sample in evaluating if sample["pid"] == last], 0.9, 3)


def test_names_outlive_the_process(profiler):
    """The profiler is stopped until its target is gone."""
    with (
        announced(SYSTEM, SNAKE, "forks", stdin=subprocess.PIPE) as process,
        profiler.attached("-p", process.pid, "-F", 99) as recording,
    ):
        recording.process.send_signal(signal.SIGSTOP)
        process.communicate("\n")
        recording.process.send_signal(signal.SIGCONT)
    assert_nearly_all(recording.within("worker"), lambda s: "forks" in functions(s), at_least=3)


def test_in_a_container_under_all(profiler, tmp_path):
    """The interpreter exists only in a mount namespace, inside a PID namespace of its own."""
    real = Path(SYSTEM).resolve()
    inner = f"mount -t tmpfs none /mnt; cp {real} /mnt/snake; exec /mnt/snake {SNAKE} nested"
    script = f"mkfifo {tmp_path}/up; unshare -mpf sh -c '{inner}' > {tmp_path}/up &"
    script += f' read -r line < {tmp_path}/up; exec "$@"'
    under = (*IN_PID_NAMESPACE, "sh", "-c", script, "sh")
    environment = {**os.environ, "PYTHONHOME": "/usr"}
    recording = profiler.record("-a", "-F", 499, "-d", 1, under=under, env=environment)
    samples = recording.within("sum_squares")
    assert_nearly_all(samples, lambda sample: functions(sample)[:-1] == NESTED)
    assert len(samples) > len(recording.of("snake")) * 0.7


def test_an_unknown_version_keeps_its_native_stack(profiler, tmp_path):
    future = Path(shutil.copy(SYSTEM, tmp_path / "python3.99"))
    version = int(ask(SYSTEM, "sys.hexversion")).to_bytes(8, "little")
    future.write_bytes(future.read_bytes().replace(version, version[:2] + b"\x63" + version[3:]))
    recording = watch(profiler, future, "nested")
    assert_nearly_all(recording.samples, lambda s: s.is_whole and not functions(s), 0.99)
    assert recording.within("_PyEval_EvalFrameDefault")
    assert "this version or build has native frames only" in recording.stderr


def test_the_table_of_layouts_is_what_the_headers_give():
    repository = PROGRAMS.parent.parent
    made = run(repository / "scripts/python-layouts", SYSTEM, *OTHERS).stdout
    committed = (repository / "user/capture/python_layouts.h").read_text()
    rows = made.split("\t{\n")[1:]
    assert rows and all(row.removesuffix("};\n") in committed for row in rows)


@pytest.mark.parametrize("interpreter", [SYSTEM, *OTHERS])
def test_lines_and_qualified_names_match_the_interpreter_s(build_directory, interpreter):
    listed = run(interpreter, PROGRAMS / "list_code.py").stdout.splitlines()
    questions, expected = zip(*(line.split("|") for line in listed), strict=True)
    tool = build_directory / "tests/tools/python_code"
    answers = subprocess.check_output(tool, input="\n".join(questions), text=True).splitlines()
    assert len(answers) == len(expected) > 500
    for answer, truth in zip(answers, expected, strict=True):
        (name, *lines), (true_name, *true_lines) = answer.split(), truth.split()
        assert lines == true_lines, true_name
        if true_name != "-" and not true_name.endswith((">", "__annotate__")):
            assert name == true_name


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("\ufeffclass Shape:\n    def area(self): pass\n", 2),
        ("class Shape:\n    sides = 3\n\f\n    def area(self): pass\n", 4),
        ("class Shape:\n    sides = 3\n  \f    def area(self): pass\n", 3),
        ("class Other:\n    pass\n    \fclass Shape:\n    def area(self): pass\n", 4),
    ],
    ids=["byte order mark", "page break", "page break before a method", "and before a class"],
)
def test_qualified_names_among_invisible_characters(build_directory, tmp_path, source, line):
    path = tmp_path / "shapes.py"
    path.write_text(f"{source}print(Shape.area.__qualname__)\n", encoding="utf-8")
    question = f"10\t{line}\tarea\t{path}\t0\t\n"
    tool = build_directory / "tests/tools/python_code"
    assert subprocess.check_output(tool, input=question, text=True) == run(SYSTEM, path).stdout
