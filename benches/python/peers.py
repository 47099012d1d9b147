"""Times CuPy, PyTorch and JAX, or with --cpu NumPy and SciPy, on the workloads of `table` or `sweep`.

    table > ours.csv && python peers.py ours.csv > peers.csv
    sweep --cpu --most-values 100000000 > ours.csv && python peers.py --cpu ours.csv

With --cpu it prints each workload's fastest method beside our time, worst first. A slow method is timed on a part of
the workload, with fewer lines or sweeps, and its time is scaled up. BLAS and the sine transforms use all cores, or
OMP_NUM_THREADS of them; the other methods use one.

Workloads that no array library covers are skipped, as are libraries that are not installed.
"""

import argparse
import csv
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from timeit import timeit
from typing import Any

import numpy as np

import inputs
import reference
from libraries import CuPy, Jax, Library, Torch
from on_cpu import NumPy
from workload import Workload

SAMPLE_SECONDS = 5e-3
BUDGET_SECONDS = 0.2
# The work, in elements × sweeps, of the first trial of a CPU method.
INITIAL_WORK = 1 << 19


def time_calls(library: Library, call: Callable[[], Any]) -> tuple[float, float]:
    """Returns the median and minimum seconds per call, over batches that each end with a synchronization."""

    def time_batch(call_count: int) -> float:
        start = time.perf_counter()
        for _ in range(call_count):
            result = call()
        library.synchronize(result)
        return (time.perf_counter() - start) / call_count

    time_batch(1)
    call_seconds = time_batch(1)
    call_count = max(1, min(500, int(SAMPLE_SECONDS / call_seconds)))
    seconds = [time_batch(call_count) for _ in range(max(3, min(15, int(BUDGET_SECONDS / call_seconds))))]
    return statistics.median(seconds), min(seconds)


def verify_method(library: Library, method: str, workload: Workload) -> None:
    """Compares the method with the reference implementation, on a small problem of the same kind."""
    small = workload.make_small_instance()
    data = inputs.make_input(small)
    expected = reference.compute_results(small, data)
    outputs = library.get_methods(small)[method](library.upload(data))
    outputs = outputs if isinstance(outputs, list) else [outputs]
    for actual, reference_output in zip(outputs, expected, strict=True):
        assert_close(library.download(actual), reference_output, f"{workload.name}: {library.name}.{method}")


def assert_close(actual: Any, expected: Any, label: str) -> None:
    """The tolerance is 1e-4 × max |expected|. `numpy.testing` would take longer than most workloads."""
    actual, expected = np.ravel(actual), np.ravel(expected)
    if actual.shape != expected.shape or not np.abs(actual - expected).max() <= 1e-4 * np.abs(expected).max():
        sys.exit(f"{label}: the result differs from the expected one")


def time_on_gpu(workloads: list[Workload]) -> None:
    print("workload,peer,median_us,min_us")
    library_types: list[type[Library]] = [CuPy, Torch, Jax]
    for library_type in library_types:
        try:
            library = library_type()
        except ImportError as error:
            print(f"skipping {library_type.name}: {error}", file=sys.stderr)
            continue
        for workload in workloads:
            for method, run in library.get_methods(workload).items():
                verify_method(library, method, workload)
                median, minimum = time_calls(library, partial(run, library.make_input(workload)))
                print(f"{workload.name},{library.name}.{method},{median * 1e6:.2f},{minimum * 1e6:.2f}", flush=True)
            library.free_cached_memory()


def time_extrapolated(
    library: Library, method: str, workload: Workload, target_seconds: float
) -> tuple[float, float, float]:
    """Times about `target_seconds` of the work. Returns the extrapolated median and minimum, and the fraction."""
    part = workload.scale_work(INITIAL_WORK / workload.work)
    while True:
        start = time.perf_counter()
        call, fraction = partial(library.get_methods(part)[method], library.make_input(part)), part.work / workload.work
        setup_seconds, call_seconds = time.perf_counter() - start, timeit(call, number=1)
        # Also limits the time that generating the input takes.
        growth = target_seconds / max(call_seconds, setup_seconds / 4)
        if part == workload or growth < 2:
            break
        part = workload.scale_work(fraction * growth)
    if call_seconds < SAMPLE_SECONDS:
        median, minimum = time_calls(library, call)
    else:
        median = minimum = min(call_seconds, timeit(call, number=1)) if call_seconds < BUDGET_SECONDS else call_seconds
    return median / fraction, minimum / fraction, fraction


def compare_on_cpu(ours: dict[Workload, float], target_seconds: float) -> None:
    library, rows = NumPy(), []
    for workload, warpfold_us in ours.items():
        times = []
        for method in library.get_methods(workload):
            verify_method(library, method, workload)
            times.append((*time_extrapolated(library, method, workload, target_seconds), method))
        if times:
            median, minimum, fraction, method = min(times)
            peer = f"{library.name}.{method},{median * 1e6:.2f},{minimum * 1e6:.2f},{fraction:.2g}"
            rows.append((median * 1e6 / warpfold_us, f"{workload.name},{peer},{warpfold_us:.2f}"))
    print("workload,peer,median_us,min_us,share_timed,warpfold_us,speed_up")
    for speed_up, row in sorted(rows):
        print(f"{row},{speed_up:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ours", type=Path, help="the output of `table` or `sweep`")
    parser.add_argument("--cpu", action="store_true", help="time NumPy and SciPy")
    parser.add_argument("--part", type=float, default=0.06, help="seconds per timed part; inf times all the work")
    args = parser.parse_args()
    rows = [row for row in csv.DictReader(args.ours.read_text().splitlines()) if row["median_us"] != "error"]
    ours = {workload: float(row["median_us"]) for row in rows if (workload := Workload.parse(row["workload"]))}
    if skipped := {row["workload"] for row in rows} - {workload.name for workload in ours}:
        print(f"no peer for {', '.join(sorted(skipped))}", file=sys.stderr)
    if args.cpu:
        compare_on_cpu(ours, args.part)
    else:
        time_on_gpu(list(ours))


if __name__ == "__main__":
    main()
