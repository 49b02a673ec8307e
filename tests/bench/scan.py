"""Time and memory of `detshim scan` on PyTorch's CUDA library, and its speed against cuobjdump."""

import mmap
import re
import struct
import tempfile
from pathlib import Path

from binary.toolkit import LIBTORCH
from figures import Target, heading, row, usage_of
from harness import DETSHIM, TORCH_ENV, run

SAMPLE_BYTES = 8 << 20


def sample_fatbin():
    """The library's module nearest to SAMPLE_BYTES: cuobjdump would take far too long on all."""
    section = re.search(r"\.nv_fatbin +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", LIBTORCH).stdout)
    at, end = int(section[1], 16), int(section[1], 16) + int(section[2], 16)
    with LIBTORCH.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as library:
        extents = []
        while at < end:
            extents.append((at, 16 + struct.unpack_from("<Q", library, at + 8)[0]))
            at += extents[-1][1]
        start, size = min(extents, key=lambda extent: abs(extent[1] - SAMPLE_BYTES))
        return library[start : start + size]


def main():
    heading("cksum of it", "scan")
    reading = usage_of("cksum", LIBTORCH)
    for arch in ("sm_80", "sm_90", "sm_120"):
        scan = usage_of(DETSHIM, "scan", "--arch", arch, LIBTORCH)
        row(f"libtorch_cuda.so for {arch}", reading.seconds, scan.seconds, "s", Target(scan.seconds, 3, "s"))
        row("  peak memory", reading.megabytes, scan.megabytes, "MB", Target(scan.megabytes, 500, "MB"))
    with tempfile.TemporaryDirectory() as folder:
        sample = Path(folder) / "sample.fatbin"
        sample.write_bytes(sample_fatbin())
        ours = usage_of(DETSHIM, "scan", "--arch", "sm_90", sample).cpu
        theirs = usage_of(TORCH_ENV / "bin" / "cuobjdump", "-sass", "-arch", "sm_90", sample, repeats=1).cpu
    heading("cuobjdump -sass", "scan", "faster")
    row(
        "CPU time for one of its modules, sm_90",
        theirs,
        ours,
        "s",
        Target(theirs / ours, 20, "times", is_floor=True),
    )


if __name__ == "__main__":
    main()
