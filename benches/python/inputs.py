"""Random inputs in host memory, like those of the Rust workloads."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from workload import Workload

MATERIAL_COUNT = 50


class Segments(NamedTuple):
    values: Any
    offsets: Any


class Mesh(NamedTuple):
    """A row for each material in each cell, by cell and material. A cell's centre is (i, j), and its volume 1."""

    i: Any
    j: Any
    material: Any
    volume_fraction: Any
    density: Any
    temperature: Any


def make_input(workload: Workload) -> Any:
    if workload.family == "multimat":
        return make_mesh(workload.pattern, workload.shape)
    *outer, length = workload.shape
    values = make_random((*outer, length + workload.padding), workload.dtype)[..., :length]
    if workload.max_segment_length:
        return Segments(values, make_offsets(length, workload.max_segment_length))
    return (values, values.copy()) if workload.results == ("dot",) else values


def make_mask(workload: Workload) -> Any:
    return (1 + np.arange(workload.width) % 9).astype(workload.dtype)


def make_random(shape: tuple[int, ...], dtype: str) -> Any:
    """Returns values in [0, 100) with a period of a million: generating all takes longer than most workloads."""
    block = 100 * np.random.default_rng(1).random(min(prod(shape), 1_000_003))
    return np.resize(block.astype(dtype), shape)


def make_offsets(length: int, max_length: int) -> Any:
    """Returns the offsets of segments with log-uniform lengths from 0 to `max_length`."""
    count = int(2 * length * np.log(max_length + 1) / max_length) + 100
    ends = np.cumsum(((max_length + 1) ** np.random.default_rng(2).random(count)).astype(np.int64) - 1)
    return np.concatenate([[0], ends[ends < length], [length]])


def make_mesh(pattern: str, shape: tuple[int, ...]) -> Mesh:
    (ny, nx), rng = shape, np.random.default_rng(3)
    if pattern == "nested":
        j, i = np.ogrid[:ny, :nx]
        ring = np.minimum(np.minimum(i, nx - 1 - i), np.minimum(j, ny - 1 - j)) // max(1, min(shape) // MATERIAL_COUNT)
        base_material = np.pad(
            np.minimum(ring, MATERIAL_COUNT // 2 - 1) + (j >= ny // 2) * (MATERIAL_COUNT // 2), (0, 3), "edge"
        )
        choices = np.stack(
            [base_material[dj : dj + ny, di : di + nx].ravel() for dj in (0, 3) for di in (0, 3)], axis=1
        )
    else:
        counts = rng.choice([1, 2, 3, 4], (nx * ny, 1), p=[0.8, 0.125, 0.05, 0.025])
        steps = rng.integers(1, [MATERIAL_COUNT + 1, 17, 17, 17], (nx * ny, 4)) * (np.arange(4) < counts)
        choices = steps.cumsum(axis=1) % MATERIAL_COUNT
    choices.sort(axis=1)
    cell, rank = np.nonzero(np.diff(choices, axis=1, prepend=-1))
    density, temperature = 1 + rng.random((2, len(cell)))
    return Mesh(cell % nx, cell // nx, choices[cell, rank], 1 / np.bincount(cell)[cell], density, temperature)
