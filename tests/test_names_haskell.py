"""Names in GHC's programs. GHC_ROOT may name a root directory that holds GHC 9.6 or later."""

import shutil
import struct

import pytest

from support import eventlog
from support.ghc_root import GHC_ROOT, has_provenance_maps, in_ghc_root
from support.names import HASKELL, SOURCES, addresses_of, run, symbols

FIB = "^Main_zdwfib_info$"


def build_fib(folder, *flags):
    run("ghc", "-O", *flags, SOURCES / "Fib.hs", "-outputdir", folder, "-o", folder / "fib")
    return folder / "fib"


def test_symbols_are_decoded_and_never_borrowed(symbolizer, tmp_path):
    program = build_fib(tmp_path)
    sized = symbols(program)
    ((frame,),) = symbolizer.stacks(program, addresses_of(program, FIB)[:1], "-i")
    assert (frame.name, frame.language) == ("Main:$wfib", HASKELL)
    assert symbolizer.chains(program, addresses_of(program, "_GHCzi\\w*Base_zpzp_info$")) in (
        {("GHC.Base:++",)},
        {("GHC.Internal.Base:++",)},
    )

    own = [where for name, where in sized.items() if "Main_" in name and name.endswith("_info")]
    module = range(sized["frame_dummy"].start + 1, max(where.stop for where in own))
    unexported = [a for a in module if not any(a in where for where in sized.values())]
    assert len(unexported) > 100
    assert symbolizer.chains(program, unexported) == {()}
    assert "-finfo-table-map" in symbolizer.notes


def test_dwarf_covers_all_of_a_function(symbolizer, tmp_path):
    program = build_fib(tmp_path, "-g")
    fib = addresses_of(program, FIB)
    # The entry, the block after it, and the last return point; info tables lie between them.
    frames = [stack[0] for stack in symbolizer.stacks(program, [*fib[:32], *fib[-8:]])]
    assert {(frame.name, frame.language) for frame in frames} == {("Main:fib", HASKELL)}
    assert {(frame.file, frame.line) for frame in frames} == {(str(SOURCES / "Fib.hs"), 7)}


def test_a_stripped_program_is_recognised(symbolizer, stackprof):
    assert "-finfo-table-map" in symbolizer.ask("-s", shutil.which("shellcheck"))[1]
    assert "-finfo-table-map" not in symbolizer.ask("-s", stackprof)[1]


def logged_entries(path):
    """The provenance events (type 169) that the runtime wrote, found by their module's name."""
    data = path.read_bytes()
    start = 0
    while (start := data.find(b"\x00\xa9", start + 1)) > 0:
        size, entry_id = struct.unpack_from(">HQ", data.ljust(start + 20), start + 10)
        fields = data[start + 20 : start + 12 + size].decode(errors="replace").split("\0")
        if len(fields) >= 7 and fields[4] == "Main":
            yield entry_id, [fields[0], fields[3], fields[4], fields[5]]


# With an older GHC the layouts are covered by tests/unit/test_ipe.c alone.
if has_provenance_maps():

    @pytest.fixture
    def folder():
        inside = in_ghc_root("mktemp -d").strip()
        outside = GHC_ROOT / inside.lstrip("/")
        shutil.copy(SOURCES / "Fib.hs", outside)
        yield inside, outside
        shutil.rmtree(outside)

    @pytest.mark.parametrize("flags", ["", "-dynamic -fPIC -pie", "-dynamic -fPIC -shared"])
    def test_provenance_map_survives_stripping(symbolizer, folder, flags):
        inside, outside = folder
        in_ghc_root(f"cd {inside}; ghc -O -finfo-table-map {flags} Fib.hs -o fib")
        fib = addresses_of(outside / "fib", FIB)
        run("strip", outside / "fib")
        frames = {stack[0] for stack in symbolizer.stacks(outside / "fib", fib)}
        assert {(f.name, f.file, f.line) for f in frames} == {("Main:fib", "Fib.hs", 7)}
        assert len({frame.column for frame in frames}) == 3
        assert symbolizer.chains(outside / "fib", fib[:1], "-i") == {("Main:fib",)}
        assert symbolizer.chains(outside / "fib", fib[1:2], "-i") != {("Main:fib",)}

    def test_entries_match_the_program_s_own_eventlog(symbolizer, folder):
        inside, outside = folder
        in_ghc_root(f"cd {inside}; ghc -O -finfo-table-map -rtsopts Fib.hs -o fib; ./fib +RTS -l")
        logged = dict(logged_entries(outside / "fib.eventlog"))
        assert len(logged) > 10
        lines = symbolizer.ask("-e", outside / "fib", addresses=logged)
        assert [line.rstrip(":").split("\t") for line in lines] == [
            [*fields[:3], fields[3].rstrip(":")] for fields in logged.values()
        ]

    def test_a_log_is_named_alike_by_its_own_entries_and_by_the_binary(cli, folder):
        inside, outside = folder
        in_ghc_root(f"cd {inside}; ghc -O -finfo-table-map -rtsopts Fib.hs -o fib; ./fib +RTS -l")
        ids = list(dict(logged_entries(outside / "fib.eventlog")))
        sample = eventlog.chunk(1, [eventlog.entry(1, each) for each in ids])
        own = (outside / "fib.eventlog").read_bytes()[:-2] + sample + eventlog.END_MARKER
        [by_log] = cli.samples("-", "--dialect=b", input=own)
        bare = eventlog.log(sample)
        [by_binary] = cli.samples("-", "--dialect=b", "--binary", outside / "fib", input=bare)
        assert by_log["frames"] == by_binary["frames"]
        assert ("Main:fib", 7) in {(frame["name"], frame.get("line")) for frame in by_log["frames"]}
