"""Times the five tools from file to file, beside the same operations in NumPy and SciPy, worst first.

    python tools.py TOOL_DIRECTORY

Each time is the minimum wall-clock time of two runs, with the input in the file cache and the output in a new file.
NumPy's includes the start of Python with `import numpy`, but not the import of SciPy. Every output is compared with
NumPy's.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit
from typing import Any

import numpy as np

import inputs
from on_cpu import NumPy
from peers import assert_close, time_extrapolated
from workload import Workload

# Each line has a workload name as in `sweep`, an input file and an output file.
# The stem of a .npy input names its storage format, if that is not the default.
BENCHMARKS = """
    conv/f32/k9/n67108859/mirror                     .npy          .npy
    conv/f64/k1023/n8388617                          .npy          .npz
    conv/f32/k511/9973x1000x1/reflect                .npy          .npy
    conv/f32/k31/1x4099x4093/nearest                 fortran.npy   .npy
    conv/i32/k5/2003x3001x3/wrap                     uint8.npy     .npy
    conv/f64/k7/1x100003x5                           .csv          .csv
    conv/f64/k3/n11                                  .csv          .csv
    stencil/f64/mean/r500/1x4099x3001/reflect        .npy          .npy
    stencil/f32/max/r7/257x255x253/reflect           fortran.npy   .npy
    stencil/i64/mean/r1/n16777213/reflect            .npy          .npy
    stencil/i32/min/r100/1x8388617x2/nearest         int16.npy     .npy
    stencil/f32/r4/1290011x13x1/wrap                 float16.npy   .npy
    stencil/i64/r2/n500009/reflect                   .csv          .csv
    reduce/f32/n268435399                            .npy          .npy
    reduce/f64/4099x8191/axis0/sum+min+max+mean+var  .npy          .npz
    reduce/f32/1000003x61/argmax                     .npy          .npy
    reduce/f64/5000011x7                             fortran.npy   .npy
    reduce/i32/101x1009x503/axis0/max                uint8.npy     .npy
    reduce/f64/n16777259/var                         swapped.npy   .npy
    reduce/f32/4099x4093/mean                        .npz          .csv
    reduce/f32/ragged200                             .npy          .npy
    reduce/f64/100003x13/axis0/min+max               .csv          .csv
    reduce/f64/3x300007/mean                         .csv          .csv
    reduce/f32/31x7                                  .npy          .csv
    jacobi/f32/2039x2053/s33                         .npy          .npy
    jacobi/f64/509x521/s200                          .csv          .csv
    poisson/f64/2001x1501                            .npy          .npy
    poisson/f64/33x20                                .npy          .csv
    multimat/f64/random/601x503/all_skip             .csv          .npz
    multimat/f64/nested/131x127/all_skip             .csv          .csv
"""
RUN_COUNT = 2
MESH_RESULTS = ["i", "j", "material", "average_density", "pressure", "neighbour_density"]


def save_arrays(path: Path, arrays: dict[str, Any]) -> None:
    """Writes `arrays`. If there are several, their names become keys or column headers."""
    first, *others = arrays.values()
    if path.suffix == ".npy":
        np.save(path, first)
    elif path.suffix == ".npz":
        np.savez(path, **arrays)
    else:
        digits = [{"float32": "%.9g", "float64": "%.17g"}.get(array.dtype.name, "%d") for array in arrays.values()]
        table, header = (np.column_stack([first, *others]), ",".join(arrays)) if others else (first, "")
        np.savetxt(path, table, digits if others else digits[0], ",", header=header, comments="")


def load_arrays(path: Path, has_header: bool = False, dtype: Any = float) -> list[Any]:
    if path.suffix == ".npy":
        return [np.load(path)]
    if path.suffix == ".npz":
        return list(np.load(path).values())
    table = np.loadtxt(path, dtype, delimiter=",", skiprows=int(has_header))
    return list(table.T) if has_header else [table]


class ToolBenchmark:
    """One line of BENCHMARKS. The constructor writes its input file."""

    def __init__(self, line: str, directory: Path) -> None:
        name, source, target = line.split()
        workload = Workload.parse(name)
        assert workload, f"{name} is not a valid workload name"
        self.workload, self.label = workload, f"{name},{source},{target}"
        self.source, self.target = directory / f"in-{source}", directory / f"out{target}"
        self.offsets, data = directory / "offsets.npy", inputs.make_input(workload)
        if isinstance(data, inputs.Segments):
            np.save(self.offsets, data.offsets)
            data = data.values
        if isinstance(data, inputs.Mesh):
            save_arrays(self.source, data._asdict())
        elif (storage := source.partition(".")[0]) == "fortran":
            save_arrays(self.source, {"values": np.asfortranarray(data)})
        else:
            dtype = data.dtype.newbyteorder() if storage == "swapped" else storage or data.dtype
            save_arrays(self.source, {"values": data.astype(dtype, copy=False)})

    def prepare_command(self) -> list[Any]:
        workload, source = self.workload, self.source
        axis_args = [source, f"--axis={workload.axis}"]
        boundary, op = f"--boundary={workload.boundary}", f"--op={','.join(workload.results)}"
        match workload.family:
            case "conv":
                mask = ",".join(map(str, inputs.make_mask(workload)))
                return ["convolve", *axis_args, boundary, "--correlate", f"--mask={mask}"]
            case "stencil":
                return ["stencil", *axis_args, boundary, op, f"--width={workload.width}"]
            case "reduce":
                return [
                    "reduce",
                    op,
                    *([source, "--offsets", self.offsets] if workload.max_segment_length else axis_args),
                ]
            case "jacobi":
                return ["laplace", "--initial", source, f"--sweeps={workload.sweeps}", f"--dtype={workload.dtype}"]
            case "poisson":
                (ny, nx), problem = workload.shape, source.with_name("problem.toml")
                grid = f"[grid]\nnodes = [{nx}, {ny}]\nsize = [{nx - 1}, {(ny - 1) * workload.aspect}]\n"
                walls = "".join(f"{wall} = {{ temperature = 0 }}\n" for wall in ("left", "right", "top", "bottom"))
                problem.write_text(f'source = "{source.name}"\n{grid}[walls]\n{walls}')
                return ["laplace", problem]
        return ["multimat", source]

    def run_numpy(self, method: Callable[[Any], Any]) -> None:
        workload, names = self.workload, list(self.workload.results)
        if workload.family == "multimat":
            i, j, material, *values = load_arrays(self.source, has_header=True)
            mesh = inputs.Mesh(i.astype(int), j.astype(int), material.astype(int), *values)
            average, *others = method(mesh)
            names, results = MESH_RESULTS, [*mesh[:3], average[mesh.j * workload.shape[1] + mesh.i], *others]
        else:
            (data,) = load_arrays(self.source, dtype=workload.dtype)
            if workload.family != "reduce":
                data = data.astype(workload.dtype, copy=False)
            computed = method(inputs.Segments(data, np.load(self.offsets)) if workload.max_segment_length else data)
            results = (
                computed
                if isinstance(computed, list)
                else [np.pad(computed, 1) if workload.family == "poisson" else computed]
            )
        save_arrays(self.target, dict(zip(names, results, strict=True)))

    def time_run(self, run: Callable[[], Any]) -> float:
        self.target.unlink(missing_ok=True)
        return timeit(run, number=1)

    def load_output(self) -> list[Any]:
        return load_arrays(self.target, has_header=len(self.workload.results) > 1)


def run_command(command: list[Any]) -> None:
    finished = subprocess.run(command, check=False, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(f"{command[0]} failed: {finished.stderr}")


def time_benchmark(
    benchmark: ToolBenchmark, library: NumPy, tools: Path, devices: list[str]
) -> tuple[list[float], float, str]:
    """Returns the tool's seconds on each device, and the seconds and name of the fastest NumPy method."""
    methods = library.get_methods(benchmark.workload)
    default_method, *others = methods
    fastest = (
        min(methods, key=lambda name: time_extrapolated(library, name, benchmark.workload, 0.01))
        if others
        else default_method
    )
    # The default method provides the expected result, because the fastest may be less accurate.
    first, expected = (
        (benchmark.time_run(partial(benchmark.run_numpy, methods[default_method])), default_method),
        benchmark.load_output(),
    )
    seconds, name = min(first, (benchmark.time_run(partial(benchmark.run_numpy, methods[fastest])), fastest))
    ours, (tool, *flags) = [], benchmark.prepare_command()
    for device in devices:
        run = partial(run_command, [tools / tool, *flags, "--device", device, "-o", benchmark.target])
        ours.append(min(benchmark.time_run(run) for _ in range(RUN_COUNT)))
        for actual, expected_values in zip(benchmark.load_output(), expected, strict=True):
            assert_close(actual, expected_values, f"{benchmark.label} on the {device}")
    return ours, seconds, name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tools", type=Path, help="the directory of the tools")
    parser.add_argument("filters", nargs="*", help="prefixes of workload names (default: all)")
    parser.add_argument("--cpu", action="store_true", help="skip the GPU")
    args = parser.parse_intermixed_args()
    library, devices, rows = NumPy(), ["cpu"] if args.cpu else ["gpu", "cpu"], []
    start = min(
        timeit(partial(run_command, [sys.executable, "-c", "import numpy"]), number=1) for _ in range(RUN_COUNT)
    )
    print(f"Python with NumPy starts in {start:.3f} s", file=sys.stderr)
    for line in BENCHMARKS.strip().splitlines():
        if line.strip().startswith(tuple(args.filters) or ""):
            with TemporaryDirectory() as directory:
                benchmark = ToolBenchmark(line, Path(directory))
                ours, peer, method = time_benchmark(benchmark, library, args.tools.resolve(), devices)
            speed_ups = [(start + peer) / seconds for seconds in ours]
            columns = [f"{seconds:.3f},{speed_up:.2f}" for seconds, speed_up in zip(ours, speed_ups, strict=True)]
            rows.append((min(speed_ups), ",".join([benchmark.label, f"numpy.{method},{start + peer:.3f}", *columns])))
            print(rows[-1][1], file=sys.stderr)
    print("workload,input,output,peer,peer_s," + ",".join(f"{device}_s,{device}_speed_up" for device in devices))
    for _, row in sorted(rows):
        print(row)


if __name__ == "__main__":
    main()
