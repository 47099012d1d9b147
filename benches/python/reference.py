"""Naive implementations of the workloads, which share no code with the peers that they verify."""

from collections.abc import Callable
from itertools import pairwise, product
from typing import Any

import numpy as np

import inputs
from workload import Workload


def compute_results(workload: Workload, data: Any) -> list[Any]:
    definitions: dict[str, Any] = {"reduce": reduce, "jacobi": jacobi, "poisson": poisson, "multimat": multimat}
    definition: Callable[[Workload, Any], list[Any]] = definitions.get(workload.family, filter_windows)
    return definition(workload, data)


def filter_windows(workload: Workload, values: Any) -> list[Any]:
    mask, width = inputs.make_mask(workload).astype(float), workload.width
    reduce_window = mask.dot if workload.family == "conv" else getattr(np, workload.results[0])

    def filter_line(line: Any) -> Any:
        elements = list(line)
        period = {"reflect": elements + elements[::-1], "mirror": elements + elements[-2:0:-1], "wrap": elements}

        def get_element(index: int) -> Any:
            if workload.boundary in period:
                return period[workload.boundary][index % len(period[workload.boundary])]
            nearest = min(max(index, 0), len(elements) - 1)
            return elements[nearest] if index == nearest or workload.boundary == "nearest" else 0

        return [
            reduce_window([get_element(centre - width // 2 + tap) for tap in range(width)])
            for centre in range(len(elements))
        ]

    return [np.apply_along_axis(filter_line, workload.axis, values.astype(float))]


def reduce(workload: Workload, data: Any) -> list[Any]:
    if workload.max_segment_length:
        return [[sum(data.values[start:end].tolist()) for start, end in pairwise(data.offsets)]]
    if workload.results == ("dot",):
        return [sum(x * y for x, y in zip(*data, strict=True))]
    if workload.results == ("norms",):
        return [sum(abs(data)), sum(data**2) ** 0.5, max(abs(data))]
    return [np.apply_along_axis(getattr(np, name), workload.axis, data.astype(float)) for name in workload.results]


def list_interior_nodes(workload: Workload) -> list[tuple[int, ...]]:
    return list(product(*(range(1, length - 1) for length in workload.shape)))


def jacobi(workload: Workload, field: Any) -> list[Any]:
    for _ in range(workload.sweeps):
        old, field = field, field.copy()
        for j, i in list_interior_nodes(workload):
            field[j, i] = (old[j, i + 1] + old[j, i - 1] + old[j + 1, i] + old[j - 1, i]) / 4
    return [field]


def poisson(workload: Workload, source: Any) -> list[Any]:
    nodes, weight_y = list_interior_nodes(workload), workload.aspect**-2
    weights = {(0, 0): 2 + 2 * weight_y, (0, 1): -1, (1, 0): -weight_y}
    matrix = [[weights.get((abs(j - row), abs(i - column)), 0) for row, column in nodes] for j, i in nodes]
    return [np.linalg.solve(matrix, [source[node] for node in nodes])]


def multimat(workload: Workload, mesh: inputs.Mesh) -> list[Any]:
    rows = list(zip(*mesh, strict=True))
    densities = {(i, j, material): density for i, j, material, _, density, _ in rows}
    average, pressure, neighbours = np.zeros(workload.shape), [], []
    for i, j, material, fraction, density, temperature in rows:
        average[j, i] += density * fraction
        pressure.append(density * temperature / fraction)
        offsets = [((i + di, j + dj, material), di**2 + dj**2) for di, dj in product((-1, 0, 1), repeat=2) if di or dj]
        terms = [densities[entry] / distance_squared for entry, distance_squared in offsets if entry in densities]
        neighbours.append(sum(terms) / max(len(terms), 1))
    outputs = {"average": average, "pressure": pressure, "neighbours": neighbours}
    return [outputs[name] for name in workload.results]
