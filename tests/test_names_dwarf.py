"""Functions, lines, columns and inlined calls, with llvm-symbolizer as the oracle."""

import shutil

import pytest

from support.names import (
    INLINED_CHAIN,
    OTHER,
    SOURCES,
    WORK,
    addresses_of,
    build,
    chains,
    llvm_stacks,
    run,
)

FUNCTIONS = ("^leaf", "^outer", "^other", "^main$")
COMPILERS = [(compiler, f"-gdwarf-{v}") for compiler in ("gcc", "clang") for v in (4, 5)]


def expected_frames(program):
    addresses = addresses_of(program, *FUNCTIONS)
    stacks = llvm_stacks(program, addresses)
    for stack in stacks:
        stack[-1] = stack[-1]._replace(name=stack[-1].name.split(".")[0])
    assert INLINED_CHAIN in chains(stacks)
    return addresses, [[f._replace(column=f.column if f.line else 0) for f in s] for s in stacks]


def assert_matches_llvm(symbolizer, program, expected=None):
    addresses, stacks = expected or expected_frames(program)
    assert symbolizer.stacks(program, addresses) == stacks
    assert symbolizer.notes == ""


def build_both_units(tmp_path, *flags, compiler="gcc"):
    return build(tmp_path / "work", *flags, compiler=compiler, sources=[WORK, OTHER])


@pytest.mark.parametrize(("compiler", "version"), COMPILERS)
def test_every_address(symbolizer, tmp_path, compiler, version):
    assert_matches_llvm(symbolizer, build_both_units(tmp_path, version, compiler=compiler))


@pytest.mark.parametrize(
    "flags",
    [
        "-fuse-ld=lld",
        "-fuse-ld=mold",
        "-fuse-ld=gold -ffunction-sections -Wl,--gc-sections",
        "-ffunction-sections -Wl,--gc-sections,-z,noseparate-code",
        "-static",
        "-no-pie",
        "-gdwarf64",
    ],
)
def test_layouts(symbolizer, tmp_path, flags):
    assert_matches_llvm(symbolizer, build_both_units(tmp_path, "-g", *flags.split()))


def test_link_time_optimisation(symbolizer, tmp_path):
    program = build_both_units(tmp_path, "-g", "-flto")
    stacks = symbolizer.stacks(program, addresses_of(program, "^leaf"))
    assert INLINED_CHAIN in chains(stacks)
    assert {frame.file for stack in stacks for frame in stack} == {str(WORK)}


def test_units_from_two_compilers(symbolizer, tmp_path):
    """Only gcc's unit is then in .debug_aranges."""
    run("clang", "-O2", "-g", "-c", WORK, "-o", tmp_path / "work.o")
    assert_matches_llvm(symbolizer, build(tmp_path / "work", "-g", sources=["work.o", OTHER]))


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(symbolizer, tmp_path, method):
    program = build_both_units(tmp_path, "-g")
    expected = expected_frames(program)
    size = program.stat().st_size
    run("objcopy", f"--compress-debug-sections={method}", program)
    assert program.stat().st_size < size
    assert_matches_llvm(symbolizer, program, expected)


@pytest.mark.parametrize("flags", [[], ["--dwarf-5"]])
def test_dwz(symbolizer, tmp_path, flags):
    program = build_both_units(tmp_path, "-g")
    addresses, stacks = expected_frames(program)
    shutil.copy(program, tmp_path / "twin")
    run("dwz", *flags, "-m", "common.debug", "work", "twin", cwd=tmp_path)
    assert_matches_llvm(symbolizer, program, (addresses, stacks))

    (tmp_path / "common.debug").unlink()
    outermost = [stack[-1] for stack in symbolizer.stacks(program, addresses)]
    assert [(f.name, f.line) for f in outermost] == [(s[-1].name, s[-1].line) for s in stacks]
    assert "common.debug is missing" in symbolizer.notes


@pytest.mark.parametrize(("compiler", "version"), COMPILERS)
def test_split_dwarf(symbolizer, tmp_path, compiler, version):
    expected = expected_frames(build_both_units(tmp_path, version, compiler=compiler))
    program = build_both_units(tmp_path, version, "-gsplit-dwarf", compiler=compiler)
    assert_matches_llvm(symbolizer, program, expected)

    objects = list(tmp_path.glob("*.dwo"))
    # llvm-dwp 14 never returns from gcc's DWARF 5.
    if (compiler, version) != ("gcc", "-gdwarf-5"):
        run("llvm-dwp", *objects, "-o", tmp_path / "package")
    for path in objects:
        path.unlink()
    assert symbolizer.chains(program, addresses_of(program, "^leaf")) == {("leaf",)}
    assert ".dwo is missing" in symbolizer.notes

    if (tmp_path / "package").exists():
        (tmp_path / "package").rename(tmp_path / "work.dwp")
        assert_matches_llvm(symbolizer, program, expected)


def test_split_dwarf_with_type_units(symbolizer, tmp_path):
    source = tmp_path / "typed.c"
    source.write_text(f'struct pair {{ int a, b; }} pair;\n#include "{WORK}"\n')
    program = build(tmp_path / "work", "-g", sources=[source])
    expected = expected_frames(program)
    build(program, "-g", "-gsplit-dwarf", "-fdebug-types-section", sources=[source])
    assert_matches_llvm(symbolizer, program, expected)


def test_split_dwarf_of_another_build_is_refused(symbolizer, tmp_path):
    program = build(tmp_path / "a/work", "-g", "-gsplit-dwarf")
    build(tmp_path / "b/work", "-g", "-gsplit-dwarf", "-Dmix=stir")
    shutil.copy(next(tmp_path.glob("b/*.dwo")), tmp_path / "a")
    assert symbolizer.chains(program, addresses_of(program, "^leaf")) == {("leaf",)}
    assert "another build" in symbolizer.notes


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp_names_are_qualified(symbolizer, tmp_path, compiler):
    program = build(tmp_path / "shapes", "-g", compiler=compiler, sources=[SOURCES / "shapes.cc"])
    assert (
        "geometry::(anonymous namespace)::Hidden::touch",
        "geometry::internal",
        "geometry::Box<int>::grow",
        "geometry::Box<int>::fill",
    ) in symbolizer.chains(program, addresses_of(program, "4fill"))
    parts = addresses_of(program, "3run")
    assert symbolizer.chains(program, parts) == {("geometry::run",)}
    run("strip", "-g", program)
    assert symbolizer.chains(program, parts) == {("geometry::run",)}


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_names_have_no_hash(symbolizer, tmp_path, flags):
    program = tmp_path / "shapes"
    run("rustc", "-O", "-g", *flags, SOURCES / "shapes.rs", "-o", program)
    found = {
        tuple(name.replace("<", "").replace(">", "") for name in chain)
        for chain in symbolizer.chains(program, addresses_of(program, "6Square5total"))
    }
    assert {chain[-1] for chain in found} == {"shapes::geometry::Square::total"}
    assert any("shapes::geometry::Square::area" in chain for chain in found)


def test_a_discarded_function_lends_its_lines_to_no_other(symbolizer, tmp_path):
    """Its rows stay in the line table, from address zero up over the code that was kept."""
    unused = "void unused(void) {\n" + "sink++;\n" * 3000 + "}\n"
    (tmp_path / "both.c").write_text(f'#include "{WORK}"\n{unused}')
    flags = ["-g", "-pie", "-ffunction-sections", "-Wl,--gc-sections,-z,noseparate-code"]
    program = build(tmp_path / "both", *flags, sources=["both.c"])
    stacks = symbolizer.stacks(program, addresses_of(program, "^leaf"))
    alone = build(tmp_path / "alone", *flags)
    assert INLINED_CHAIN in chains(stacks)
    assert stacks == symbolizer.stacks(alone, addresses_of(alone, "^leaf"))


def test_an_inline_function_has_the_lines_of_the_copy_that_was_kept(symbolizer, tmp_path):
    """The linker points the DWARF of the second copy at the first."""
    for name in ("first", "second"):
        (tmp_path / f"{name}.cc").write_text(
            "[[gnu::noinline]] inline int twice(volatile int n) { return n + n; }\n"
            f"int {'main' if name == 'first' else name}() {{ return twice(1); }}"
        )
    program = build(tmp_path / "both", "-g", compiler="g++", sources=["first.cc", "second.cc"])
    stacks = symbolizer.stacks(program, addresses_of(program, "twice"))
    assert {frame.file for stack in stacks for frame in stack} == {str(tmp_path / "first.cc")}
