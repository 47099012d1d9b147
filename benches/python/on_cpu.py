"""Idiomatic NumPy and SciPy implementations of the workloads: every one that might be the fastest."""

import os
from itertools import product
from typing import Any

import numpy as np

import inputs
from libraries import INTERIOR, MAX_DIRECT_TAPS, MIN_FFT_TAPS, Methods, NumPyLike
from workload import Workload

PAD_MODES = {"constant": "constant", "reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap"}
# Above this width, one pass over the array per window element is never the fastest.
MAX_SLICED_WIDTH = 15
# Above this tap count, neither is one dot product per output.
MAX_CORRELATE_TAPS = 20_000


def pad_input(workload: Workload, values: Any, extra_before: int = 0) -> Any:
    """Returns `values` padded according to the boundary mode, with the filtered axis last."""
    pad_widths = [(0, 0)] * values.ndim
    pad_widths[workload.axis] = (workload.width // 2 + extra_before, (workload.width - 1) // 2)
    mode: Any = PAD_MODES[workload.boundary]
    return np.pad(values, pad_widths, mode).swapaxes(workload.axis, -1)


def reduce_slices(workload: Workload, values: Any, ufunc: Any, taps: Any = None) -> Any:
    """Reduces shifted views of the whole array with `ufunc`, which needs no gather along any axis."""
    elements, length = pad_input(workload, values), values.shape[workload.axis]
    shifted = (elements[..., tap : tap + length] for tap in range(workload.width))
    terms = shifted if taps is None else (tap * part for tap, part in zip(taps, shifted, strict=True))
    result = next(terms).copy("K")
    for term in terms:
        ufunc(result, term, out=result)
    return result.swapaxes(workload.axis, -1)


def compute_neighbour_density(mesh: inputs.Mesh, ny: int, nx: int) -> Any:
    """Each cell has a bit mask of its materials. The count of lower set bits is an entry's index in its cell."""
    cell, bit = (mesh.j + 1) * (nx + 2) + mesh.i + 1, np.uint64(1) << mesh.material.astype(np.uint64)
    starts = np.flatnonzero(np.diff(cell, prepend=-1))
    present, first = np.zeros((ny + 2) * (nx + 2), np.uint64), np.zeros((ny + 2) * (nx + 2), np.int64)
    present[cell[starts]], first[cell[starts]] = np.add.reduceat(bit, starts), starts
    total, count = np.zeros(len(cell)), np.zeros(len(cell))
    for di, dj in set(product((-1, 0, 1), repeat=2)) - {(0, 0)}:
        other = cell + dj * (nx + 2) + di
        neighbour_mask = present[other]
        has_material, entry = (
            neighbour_mask & bit != 0,
            first[other] + np.bitwise_count(neighbour_mask & (bit - np.uint64(1))),
        )
        total += has_material * mesh.density.take(entry, mode="clip") / (di**2 + dj**2)
        count += has_material
    return total / np.maximum(count, 1)


class NumPy(NumPyLike):
    name = "numpy"
    scipy = "scipy"
    supports_all_options = True

    def upload(self, values: Any) -> Any:
        return values

    def make_input(self, workload: Workload) -> Any:
        return inputs.make_input(workload)

    def synchronize(self, result: Any) -> None:
        pass

    def conv(self, workload: Workload) -> Methods:
        mask, methods = inputs.make_mask(workload), super().conv(workload)

        def convolve_by_fft(convolve: Any, values: Any) -> Any:
            elements = pad_input(workload, values if workload.is_float else values.astype(float))
            result = convolve(
                elements, mask[::-1].astype(elements.dtype).reshape(*[1] * (elements.ndim - 1), -1), "valid", -1
            )
            return (result if workload.is_float else np.rint(result).astype(values.dtype)).swapaxes(workload.axis, -1)

        if workload.width >= MIN_FFT_TAPS:
            methods.setdefault("oaconvolve", lambda values: convolve_by_fft(self.signal.oaconvolve, values))
        if workload.width > MAX_DIRECT_TAPS and len(workload.shape) > 1:
            methods["fftconvolve"] = lambda values: convolve_by_fft(self.signal.fftconvolve, values)
        if len(workload.shape) == 1 and workload.boundary == "constant" and workload.width <= MAX_CORRELATE_TAPS:
            methods["correlate"] = lambda values: np.correlate(values, mask, "same")
        elif workload.width <= MAX_SLICED_WIDTH:
            methods["slices"] = lambda values: reduce_slices(workload, values, np.add, mask)
        return methods

    def stencil(self, workload: Workload) -> Methods:
        (statistic,), width, methods = workload.results, workload.width, super().stencil(workload)

        def subtract_prefix_sums(values: Any) -> Any:
            sums = pad_input(workload, values, 1).swapaxes(workload.axis, -1)
            sums = sums.cumsum(workload.axis, float if workload.is_float else np.int64).swapaxes(workload.axis, -1)
            sums = (sums[..., width:] - sums[..., :-width]).swapaxes(workload.axis, -1)
            return sums / width if statistic == "mean" else sums.astype(values.dtype, copy=False)

        if statistic in ("sum", "mean"):
            methods["cumsum"] = subtract_prefix_sums
        if width <= MAX_SLICED_WIDTH and statistic != "mean":
            ufunc = {"sum": np.add, "min": np.minimum, "max": np.maximum}[statistic]
            methods["slices"] = lambda values: reduce_slices(workload, values, ufunc)
        return methods

    def reduce(self, workload: Workload) -> Methods:
        axis, axes = workload.axis, list(range(len(workload.shape)))

        def sum_segments(data: inputs.Segments) -> Any:
            sums = np.add.reduceat(data.values, data.offsets[:-1])
            return np.where(np.diff(data.offsets) > 0, sums, 0)

        if workload.max_segment_length:
            return {"reduceat": sum_segments} if workload.results == ("sum",) else {}
        if workload.results == ("dot",):
            return {"dot": lambda pair: np.dot(*pair)}
        if workload.results == ("norms",):
            return {"norm": lambda values: [np.linalg.norm(values, order) for order in (1, 2, np.inf)]}
        methods: Methods = {
            "+".join(workload.results): lambda values: [getattr(values, name)(axis) for name in workload.results]
        }
        if workload.results == ("sum",) and workload.is_float:
            ones = np.ones(workload.shape[axis], workload.dtype)
            methods["einsum"] = lambda values: np.einsum(values, axes, [other for other in axes if other != axes[axis]])
            methods["matmul"] = lambda values: ones @ values if axis == -2 else np.moveaxis(values, axis, -1) @ ones
        return methods

    def poisson(self, workload: Workload) -> Methods:
        """A direct solve by sine transforms, which supports only a uniform plate with Dirichlet boundaries."""
        eigenvalues_y, eigenvalues_x = (
            4 * np.sin(np.pi / 2 * np.arange(1, n - 1) / (n - 1)) ** 2 for n in workload.shape
        )
        eigenvalues = eigenvalues_y[:, None] / workload.aspect**2 + eigenvalues_x
        options = {"type": 1, "workers": int(os.environ.get("OMP_NUM_THREADS", "-1"))}
        return {
            "dstn": lambda source: self.fft.idstn(self.fft.dstn(source[INTERIOR], **options) / eigenvalues, **options)
        }

    def multimat(self, workload: Workload) -> Methods:
        ny, nx = workload.shape
        formulas: Methods = {
            "average": lambda mesh: np.bincount(mesh.j * nx + mesh.i, mesh.density * mesh.volume_fraction),
            "pressure": lambda mesh: mesh.density * mesh.temperature / mesh.volume_fraction,
            "neighbours": lambda mesh: compute_neighbour_density(mesh, ny, nx),
        }
        if not set(workload.results) <= set(formulas):
            return {}
        return {"entries": lambda mesh: [formulas[name](mesh) for name in workload.results]}
