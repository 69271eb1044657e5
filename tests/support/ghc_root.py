"""GHC_ROOT may name a root directory that holds GHC 9.6 or later."""

import os
from pathlib import Path

from support.names import run

GHC_ROOT = Path(os.environ.get("GHC_ROOT", "/"))


def in_ghc_root(command):
    script = 'mount -t proc proc "$0/proc" && exec chroot "$0" sh -ec "$1"'
    return run("unshare", "-m", "sh", "-c", script, GHC_ROOT, command).stdout


def has_provenance_maps():
    if os.geteuid() != 0 or not (GHC_ROOT / "usr/bin/ghc").exists():
        return False
    return [int(part) for part in in_ghc_root("ghc --numeric-version").split(".")] >= [9, 6]
