"""Names without DWARF: ELF symbols, MiniDebugInfo and stubs."""

import platform
import re
import struct
from pathlib import Path

import pytest

from support.names import WORK, addresses_of, build, run, section, symbols

LIBC = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()
CALLER = "void first(void), second(void);\nvoid caller(void) { first(); second(); first(); }\n"


def test_libc_has_public_names_and_lines(symbolizer):
    exported = {name.split("@")[0]: where for name, where in symbols(LIBC, "-D").items()}
    names = ["malloc", "free", "read", "fwrite", "qsort", "pthread_mutex_lock"]
    frames = [s[-1] for s in symbolizer.stacks(LIBC, [exported[name][0] for name in names])]
    assert [frame.name for frame in frames] == names
    assert frames[0].file.endswith("malloc.c")
    assert all(frame.line for frame in frames)

    stacks = symbolizer.stacks(LIBC, section(LIBC, ".text")[0][::499])
    assert sum(map(bool, stacks)) > 0.9 * len(stacks)
    assert not [f.name for stack in stacks for f in stack if re.search(r"[@.]|__GI_", f.name)]


def test_clones_keep_their_function_s_name(symbolizer, tmp_path):
    program = build(tmp_path / "work")
    assert any(name.startswith("leaf.") for name in symbols(program))
    assert symbolizer.chains(program, addresses_of(program, "^leaf")) == {("leaf",)}
    assert symbolizer.ask("-s", program)[0] == "ELF symbols"


@pytest.mark.parametrize("strip", ["--strip-all", "--discard-all"])
def test_a_stripped_function_gets_no_neighbour_s_name(symbolizer, tmp_path, strip):
    program = build(tmp_path / "work", "-rdynamic")
    leaf, outer = addresses_of(program, "^leaf"), addresses_of(program, "^outer")
    run("strip", strip, program)
    assert symbolizer.chains(program, outer) == {("outer",)}
    assert symbolizer.notes == ""
    assert symbolizer.chains(program, leaf) == {()}
    assert symbolizer.notes.count("it is stripped") == (strip == "--strip-all")


def test_exported_names_need_no_section_headers(symbolizer, tmp_path):
    program = build(tmp_path / "work", "-rdynamic")
    outer = addresses_of(program, "^outer")
    data = bytearray(program.read_bytes())
    struct.pack_into("<Q", data, 0x28, 0)
    struct.pack_into("<HH", data, 0x3C, 0, 0)
    program.write_bytes(data)
    assert symbolizer.chains(program, outer) == {("outer",)}


def test_symbols_without_a_size(symbolizer, tmp_path):
    (tmp_path / "code.s").write_text("""
        .text
        .globl described, bare
        .type sized, %function
    sized: .skip 8
    label_inside: .skip 8
        .size sized, 16
        .skip 16
    bare: .skip 16
    described: .cfi_startproc; .skip 16; .cfi_endproc
        .cfi_startproc; .skip 16; .cfi_endproc
        .skip 16
    """)
    library = build(tmp_path / "code.so", "-shared", "-nostdlib", sources=["code.s"])
    addresses = section(library, ".text")[0][12::16]

    def names():
        return [stack[0].name if stack else None for stack in symbolizer.stacks(library, addresses)]

    assert names() == ["sized", None, "bare", "described", None, None]
    run("strip", library)
    assert names() == [None, None, None, "described", None, None]


def test_a_label_from_a_macro_of_nasm_is_no_function(symbolizer, tmp_path):
    (tmp_path / "sum.s").write_text("checksum: nop\nprivate: nop\nret\n")
    program = build(tmp_path / "work", "-Wl,-z,noexecstack", sources=[WORK, "sum.s"])
    address = int(re.search(r"(\w+) t private", run("nm", program).stdout)[1], 16)
    run("objcopy", "--redefine-sym=private=..@5.loop", program)
    assert symbolizer.chains(program, [address]) == {("checksum",)}


def test_mini_debug_info(symbolizer, tmp_path):
    program = build(tmp_path / "work", "-g", "-rdynamic")
    addresses = addresses_of(program, "^leaf", "^outer")
    run("objcopy", "--only-keep-debug", program, tmp_path / "mini")
    run("objcopy", "-g", "--strip-symbol=outer", tmp_path / "mini")
    run("xz", tmp_path / "mini")
    run("objcopy", "-S", "--add-section", f".gnu_debugdata={tmp_path}/mini.xz", program)
    assert symbolizer.chains(program, addresses) == {("leaf",), ("outer",)}
    assert symbolizer.ask("-s", program)[0] == "MiniDebugInfo"


def call_targets(program, function):
    code = run("llvm-objdump", "-d", f"--disassemble-symbols={function}", program).stdout
    return [int(target, 16) for target in re.findall(r"\t(?:callq?|jmp|bl?)\t0x(\w+)", code)]


STUB_LAYOUTS = [
    *(f"x86_64 -fuse-ld={linker}" for linker in ("lld", "mold")),
    "x86_64 -fuse-ld=lld -fcf-protection -Wl,-z,force-ibt",
    *(f"aarch64 -fuse-ld={linker}" for linker in ("lld", "mold")),
    "aarch64 -fuse-ld=lld -mbranch-protection=standard -Wl,-z,force-bti,-z,pac-plt",
    *(f"{platform.machine()} -fuse-ld={linker}" for linker in ("bfd", "gold", "bfd -Wl,-z,now")),
    *(["x86_64 -fcf-protection -Wl,-z,ibtplt"] if platform.machine() == "x86_64" else []),
]


@pytest.mark.parametrize("layout", STUB_LAYOUTS)
@pytest.mark.parametrize("address_taken", [False, True])
def test_stubs(symbolizer, tmp_path, layout, address_taken):
    """A function whose address is taken is called through .plt.got by some linkers."""
    machine, *flags = layout.split()
    source = tmp_path / "caller.c"
    source.write_text(CALLER + "void *where(void) { return second; }\n" * address_taken)
    flags += [f"--target={machine}-linux-gnu", "-shared", "-nostdlib", "-fPIC"]
    library = build(tmp_path / "caller.so", *flags, compiler="clang", sources=[source])
    first, second, _ = call_targets(library, "caller")
    assert symbolizer.chains(library, range(first, first + 8)) == {("first@plt",)}
    assert symbolizer.chains(library, range(second, second + 8)) == {("second@plt",)}
    assert symbolizer.chains(library, section(library, ".plt")[0][:16]) == {()}


def test_stubs_of_functions_chosen_at_run_time(symbolizer, tmp_path):
    source = tmp_path / "main.c"
    source.write_text("#include <string.h>\nint main(int n, char **v) { return strlen(*v) + n; }")
    program = build(tmp_path / "main", "-static", sources=[source])
    (name,) = symbolizer.chains(program, call_targets(program, "main")).pop()
    assert re.fullmatch(r"\w*strlen\w*@plt", name)


def test_32_bit_files(symbolizer, tmp_path):
    (tmp_path / "caller.c").write_text(CALLER)
    flags = ["--target=i386-linux-gnu", "-fuse-ld=lld", "-shared", "-nostdlib", "-fPIC", "-g"]
    library = build(tmp_path / "caller.so", *flags, compiler="clang", sources=["caller.c"])
    ((frame,),) = symbolizer.stacks(library, addresses_of(library, "^caller$")[:1])
    assert (frame.name, frame.line) == ("caller", 2)
