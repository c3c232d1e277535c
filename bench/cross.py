#!/usr/bin/env python3
"""Checks the plain-C and scalar kernels on other cores under qemu-user, and counts instructions.

Hexagon, the Cortex-A9 and the M0 go through `heliac opt` and `llc -disable-lsr`, against LLVM's own
strength reduction on the same IR. The M4 goes through `heliac cc`, against clang.
"""

import argparse
import re
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

HERE = Path(__file__).resolve().parent
TIMED_SIZE = 250
COUNTED_START, COUNTED_END = 0x200000, 0x2FFFFF
FRONT_END = (
    "-S -emit-llvm -fno-vectorize -fno-slp-vectorize "
    "-mllvm -disable-loop-idiom-memset -mllvm -disable-loop-idiom-memcpy "
    "-mllvm -opt-disable=loop-unroll,loop-unroll-full,loop-vectorize "
    "-mllvm -enable-load-in-loop-pre=false"
)
FLOATS = {"f": ("f", 1e-4), "h": ("e", 2e-2)}
Record = tuple[str, int, bytes]


@dataclass(frozen=True)
class Core:
    clang: str
    qemu: str
    # The flags that pick GCC's libraries, if there are any.
    gcc: str = ""
    llc: str = ""
    has_back_end: bool = False


ARM = "--target=arm-none-eabi -isystem /usr/lib/arm-none-eabi/include"
A9 = "-mcpu=cortex-a9 -mfpu=neon -mfloat-abi=hard"
M0 = "-mcpu=cortex-m0 -mfloat-abi=soft"
M4 = "-mcpu=cortex-m4 -mfloat-abi=hard"
CORES = {
    "hexagon": Core(
        "--target=hexagon -mv67 -G0 -fno-pic -ffreestanding",
        "qemu-hexagon",
        llc="-mcpu=hexagonv67 -hexagon-small-data-threshold=0 -enable-pipeliner=false",
    ),
    "cortex-a9": Core(f"{ARM} {A9}", "qemu-arm -cpu cortex-a9", A9),
    "cortex-m0": Core(f"{ARM} {M0}", "qemu-arm -cpu cortex-a9", M0),
    "cortex-m4": Core(f"{ARM} {M4}", "qemu-arm -cpu cortex-a15", M4, has_back_end=True),
}


class Failure(Exception):
    """Code that did not compile, faulted or gave a wrong result."""


def run(words: str, *paths: str | Path) -> bytes:
    command = [*words.split(), *map(str, paths)]
    try:
        done = subprocess.run(command, capture_output=True, timeout=120, check=False)
    except (subprocess.TimeoutExpired, FileNotFoundError) as error:
        raise Failure(str(error)) from None
    if done.returncode:
        message = done.stderr.decode(errors="replace").strip().split("\n")[0]
        raise Failure(f"{Path(command[0]).name}: {message or done.returncode}")
    return done.stdout


def records(output: bytes) -> list[Record]:
    found, at = [], 0
    while at < len(output):
        kind, n, length = struct.unpack_from("<3I", output, at)
        found.append((chr(kind), n, output[at + 12 : at + 12 + length]))
        at += 12 + length
    return found


def agree(kind: str, expected: bytes, actual: bytes) -> bool:
    if expected == actual or kind not in FLOATS:
        return expected == actual
    code, tolerance = FLOATS[kind]
    wanted, got = ([v for (v,) in struct.iter_unpack(code, data)] for data in (expected, actual))
    scale = max(1, *map(abs, wanted))
    return all(abs(a - b) <= tolerance * scale for a, b in zip(wanted, got, strict=True))


def packet_size(code: bytes, offset: int) -> int:
    """The instructions of a Hexagon packet: a duplex is two, and a constant extender none."""
    count = 0
    for (word,) in struct.iter_unpack("<I", code[offset : offset + 16]):
        parse = word >> 14 & 3
        count += 2 if parse == 0 else word >> 28 != 0
        if parse in (0, 3):
            break
    return count


@dataclass
class Bench:
    """One core, with its harness built in `support`."""

    core: Core
    heliac: Path
    support: Path
    board: Path

    def __post_init__(self) -> None:
        self.clang = f"clang-22 {self.core.clang}"
        harness = ("-I", self.board, HERE / "linux/harness.c", "-o")
        plain = f"{self.clang} -O1 -fno-builtin -w -c"
        run(plain, *harness, self.support / "harness-all.o")
        run(f"{plain} -DTIMED_SIZE={TIMED_SIZE}", *harness, self.support / "harness-timed.o")
        run(plain, HERE / "linux/runtime.c", "-o", self.support / "runtime.o")
        self.libraries = [str(self.support / "runtime.o")]
        for name in ("libm.a", "libc.a", "libgcc.a") if self.core.gcc else ():
            path = run(f"arm-none-eabi-gcc {self.core.gcc} -print-file-name={name}")
            self.libraries.append(path.decode().strip())

    def execute(self, work: Path, harness: str, logging: tuple[str, ...] = ()) -> list[Record]:
        objects = [self.support / f"harness-{harness}.o", work / "driver.o", work / "tested.o"]
        script = HERE / "linux/image.ld"
        run("ld.lld-22 --gc-sections -T", script, "-o", work / "image", *objects, *self.libraries)
        return records(run(self.core.qemu, *logging, work / "image"))

    def count(self, work: Path, reference: list[Record]) -> int:
        """Checks `tested.o` at every size, and counts its instructions at one."""
        log, counted = work / "log", f"{COUNTED_START:#x}..{COUNTED_END:#x}"
        logging = ("-singlestep", "-d", "exec,nochain", "-dfilter", counted, "-D", str(log))
        results = self.execute(work, "all") + self.execute(work, "timed", logging)
        for (kind, n, wanted), (_, _, got) in zip(reference, results, strict=True):
            if not agree(kind, wanted, got):
                raise Failure(f"n={n}: the result differs from clang -O0's")
        trace = [int(pc, 16) for pc in re.findall(r"\[\w+/(\w+)/", log.read_text())]
        if self.core.gcc:
            return len(trace)
        code = run("llvm-objcopy-22 -O binary --only-section=.text", work / "image", "-")
        return sum(packet_size(code, pc - COUNTED_START) for pc in trace)

    def compile(self, kernel: Path, work: Path, ours: bool) -> None:
        flags, tested = "-O3 -ffast-math", work / "tested.o"
        if self.core.has_back_end:
            compiler = ("", self.heliac, "cc") if ours else ("clang-22",)
            run(*compiler, *f"{self.core.clang} {flags} -c".split(), kernel, "-o", tested)
            return
        run(f"{self.clang} {flags} {FRONT_END}", kernel, "-o", work / "in.ll")
        stop = [] if ours else ["--passes", ",".join(self.passes_before_lsr())]
        run("", self.heliac, "opt", "-O3", *stop, work / "in.ll", "-o", work / "out.ll")
        llc = f"llc-22 -O3 -filetype=obj {self.core.llc} {'-disable-lsr' * ours}"
        run(llc, work / "out.ll", "-o", tested)

    def passes_before_lsr(self) -> list[str]:
        listing = run("", self.heliac, "opt", "--list-passes").decode()
        pipeline = listing.split("Pipeline: ")[1].strip().split(",")
        return [name for name in pipeline if name != "lsr"]

    def measure(self, kernel: Path) -> tuple[int, int] | str:
        """Our instructions and the peer's, or what went wrong."""
        with tempfile.TemporaryDirectory() as folder:
            work, counts = Path(folder), []
            try:
                plain = f"{self.clang} -O0 -ffast-math -fno-builtin -ffunction-sections -c"
                header = self.board / "harness.h"
                # Hexagon has no half precision, which the header names.
                plain += "" if self.core.gcc else " -D_Float16=double"
                run(f"{plain} -DDRIVER -include", header, kernel, "-o", work / "driver.o")
                run(f"llvm-objcopy-22 --weaken-symbol={kernel.stem}", work / "driver.o")
                run(plain, kernel, "-o", work / "tested.o")
                reference = self.execute(work, "all") + self.execute(work, "timed")
                for ours in (True, False):
                    self.compile(kernel, work, ours)
                    counts.append(self.count(work, reference))
            except Failure as failure:
                return f"{'the peer: ' * len(counts)}{failure}"
            return counts[0], counts[1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="groups or kernels to run (default: all)")
    parser.add_argument("--cpu", choices=CORES, action="append", help="default: all")
    parser.add_argument("--heliac", type=Path, default=HERE.parent / "target/release/heliac")
    parser.add_argument("--suite", type=Path, default=HERE, help="holds kernels/ and board/")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    kernels = [
        path
        for path in sorted(options.suite.glob("kernels/*/*.c"))
        if path.parent.name != "intrinsics"
        and (not options.only or {path.stem, path.parent.name} & set(options.only))
    ]
    if not kernels:
        parser.error("no kernel matches")
    failed = False
    for name in options.cpu or CORES:
        usable = [k for k in kernels if name != "hexagon" or "_Float16" not in k.read_text()]
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
            bench = Bench(CORES[name], options.heliac, Path(folder), options.suite / "board")
            results = list(pool.map(bench.measure, usable))
        ratios = []
        for kernel, result in zip(usable, results, strict=True):
            if isinstance(result, str):
                print(f"{name:10} {kernel.stem:18} FAILED {result}")
            else:
                ratios.append(result[0] / result[1])
                print(f"{name:10} {kernel.stem:18} {result[0]:8} {result[1]:8} {ratios[-1]:6.2f}")
        mean = geometric_mean(ratios or [1])
        print(f"{name}: {len(ratios)}/{len(usable)} correct; {mean:.3f}x the peer's instructions")
        failed |= len(ratios) < len(usable)
    return failed


if __name__ == "__main__":
    sys.exit(main())
