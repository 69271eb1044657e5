"""Names from Go's function table, with the Go runtime and its tools as oracles."""

import os
import platform
import re
import shutil
from pathlib import Path

import pytest

from support.names import GO, SOURCES, as_lines, run

# Debian's release differs from one installed by hand, and may have the older table layout.
TOOLCHAINS = sorted(
    {Path(shutil.which("go") or "go").resolve(), *Path("/usr/lib").glob("go-1.*/bin/go")}
)
LINKS = {
    "stripped": ["-ldflags=-s -w"],
    "pie": ["-buildmode=pie", "-ldflags=-s -w"],
    "external": ["-ldflags=-s -w -linkmode=external"],
    "external-pie-lld": [
        "-buildmode=pie",
        "-ldflags=-s -w -linkmode=external -extldflags=-fuse-ld=lld",
    ],
}
pytestmark = pytest.mark.parametrize("go", TOOLCHAINS, ids=str)


def build_go(go, program, *flags, **variables):
    environment = {**os.environ, "GOROOT": "", "GOFLAGS": "", **variables}
    run(go, "build", *flags, "-o", program, SOURCES / "callers.go", env=environment)
    return program


def functions_of(symbolizer, program):
    version, *lines = symbolizer.ask("-g", program)
    rows = (line.split("\t") for line in lines)
    return version, {
        name: (int(entry, 16), int(flags), [int(depth) for depth in steps.split()])
        for name, entry, flags, steps in rows
    }


@pytest.mark.parametrize("link", LINKS)
def test_inlined_calls_match_the_runtime_s_traceback(symbolizer, tmp_path, go, link):
    program = build_go(go, tmp_path / "callers", *LINKS[link])
    main, *lines = run(program).stdout.splitlines()
    bias = int(main, 16) - functions_of(symbolizer, program)[1]["main.main"][0]
    traceback = [line.split() for line in lines]

    (stack,) = symbolizer.stacks(program, [int(traceback[0][0], 16) - bias])
    found = [[re.sub(r"\[.*\]", "[...]", f.name), f.file, str(f.line)] for f in stack]
    assert found == [frame[1:] for frame in traceback[:3]]
    assert [frame[0] for frame in found] == ["main.inner", "main.middle", "main.(*box[...]).fill"]
    assert {frame.language for frame in stack} == {GO}


def test_lines_match_go_s_addr2line(symbolizer, tmp_path, go):
    program = build_go(go, tmp_path / "callers")
    _, functions = functions_of(symbolizer, program)
    addresses = range(functions["runtime.main"][0], functions["main.main"][0], 212)
    environment = {**os.environ, "GOROOT": ""}
    lines = run(go, "tool", "addr2line", program, input=as_lines(addresses), env=environment)
    expected = lines.stdout.splitlines()
    stacks = symbolizer.stacks(program, addresses)
    named = [i for i in range(len(addresses)) if not expected[2 * i + 1].endswith((":-1", ":0"))]
    assert len(named) > 1000
    for i in named:
        assert stacks[i][-1].name == expected[2 * i]
        assert f"{stacks[i][0].file}:{stacks[i][0].line}" == expected[2 * i + 1]


def test_unwind_facts(symbolizer, tmp_path, go):
    top_frame, writes_sp, assembly = 1, 2, 4
    version, functions = functions_of(symbolizer, build_go(go, tmp_path / "callers", "-ldflags=-s"))
    assert re.search(r"go1\.\d+", run(go, "version").stdout)[0] == version
    assert functions["runtime.goexit"][1] == top_frame | assembly
    assert functions["runtime.mcall"][1] == writes_sp | assembly

    _, flags, depths = functions["main.main"]
    assert (flags, depths[0]) == (0, 0)
    assert max(depths) > 0
    assert max(depths) % (8 if platform.machine() == "x86_64" else 16) == 0
