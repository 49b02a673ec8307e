"""The benchmarks' figures: taking them from a command, and printing each beside its baseline and target."""

import os
import subprocess
import time
from dataclasses import dataclass

from harness import TORCH_ENV


@dataclass(order=True)
class Usage:
    seconds: float
    cpu: float
    megabytes: float  # never below the benchmark's own, which Linux counts for a child too


def usage_of(*command, repeats=3):
    """That of the quickest of a few runs. The command must not end in a usage error or a crash."""
    environment = os.environ | {"PATH": f"{TORCH_ENV}/bin:{os.environ['PATH']}"}
    results = []
    for _ in range(repeats):
        start = time.perf_counter()
        child = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment
        )
        _, status, usage = os.wait4(child.pid, 0)
        assert os.waitstatus_to_exitcode(status) in (0, 1, 3), command
        results.append(
            Usage(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)
        )
    return min(results)


def least_of(measure, repeats=7):
    """The least of measure(False) and of measure(True), run in turn: other work only adds time."""
    pairs = [(measure(False), measure(True)) for _ in range(repeats)]
    return [min(column) for column in zip(*pairs, strict=True)]


@dataclass
class Target:
    figure: float
    limit: float
    unit: str = ""
    is_floor: bool = False

    def __str__(self):
        met = self.figure >= self.limit if self.is_floor else self.figure <= self.limit
        bound = f"at {'least' if self.is_floor else 'most'} {amount(self.limit, self.unit)}"
        return f"{amount(self.figure, self.unit):>12}  {bound:20}{'met' if met else 'MISSED'}"


def amount(number, unit=""):
    digits = f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
    return f"{digits}{'' if unit in ('', '%') else ' '}{unit}"


def heading(baseline, subject="detshim", figure="figure"):
    print(f"\n{'':50}{baseline:>16}{subject:>12}{figure:>12}  target", flush=True)


def row(what, baseline, measured, unit="", target=None):
    judged = target or f"{'':14}none"
    print(f"{what:50}{amount(baseline, unit):>16}{amount(measured, unit):>12}{judged}", flush=True)
