"""Parses the name of a workload into its parameters."""

import re
from dataclasses import dataclass, replace
from math import prod
from typing import Any

FILTER_FAMILIES = ("conv", "stencil")
# Named nx by ny, and stored ny by nx.
GRID_FAMILIES = ("jacobi", "poisson", "multimat")
DTYPES = {"f32": "float32", "f64": "float64", "i32": "int32", "i64": "int64"}
STATISTICS = ("sum", "min", "max", "mean", "var", "argmin", "argmax")
LOOPS = {"loop1": ("average",), "loop2": ("pressure",), "loop3_skip": ("neighbours",)}
RESULT_GROUPS = {"all": STATISTICS, "all_skip": ("average", "pressure", "neighbours"), **LOOPS}
# The shapes that names omit.
RAGGED_SHAPE = (70_000_000,)
MESH_SHAPE = (3000, 3000)
# A scaled-down line has at least this many windows, so that its boundaries remain a small fraction of the work.
MIN_WINDOWS_PER_LINE = 16


@dataclass(frozen=True)
class Workload:
    name: str
    family: str
    dtype: str
    shape: tuple[int, ...] = ()
    axis: int = -1
    # The length of the mask or window.
    width: int = 1
    boundary: str = "constant"
    sweeps: int = 0
    results: tuple[str, ...] = ("sum",)
    # Unused values after each row.
    padding: int = 0
    max_segment_length: int = 0
    # The ratio of a cell's height to its width.
    aspect: float = 1.0
    pattern: str = ""

    @staticmethod
    def parse(name: str) -> "Workload | None":
        """Returns None if a component of `name` is unknown."""
        family, dtype, *components = [*name.split("/"), ""]
        if family not in (*FILTER_FAMILIES, *GRID_FAMILIES, "reduce") or dtype not in DTYPES:
            return None
        workload = Workload(name, family, DTYPES[dtype])
        for component in components[:-1]:
            if (fields := workload.parse_component(component)) is None:
                return None
            workload = replace(workload, **fields)
        return workload

    def parse_component(self, component: str) -> dict[str, Any] | None:
        if re.fullmatch(r"n\d+|\d+(x\d+)+", component):
            shape = tuple(int(length) for length in component.lstrip("n").split("x"))
            if self.family in FILTER_FAMILIES and len(shape) == 3:
                outer, length, inner = shape
                shape = (outer,) * (outer > 1) + (length,) + (inner,) * (inner > 1)
                return {"shape": shape, "axis": -2 if inner > 1 else -1}
            return {"shape": shape[::-1] if self.family in GRID_FAMILIES else shape}
        if component in RESULT_GROUPS or set(component.split("+")) <= {*STATISTICS, "dot", "norms"}:
            return {"results": RESULT_GROUPS.get(component, tuple(component.split("+")))}
        match re.split(r"(\d[\d.]*)$", component)[:2]:
            case ["k", taps]:
                return {"width": int(taps)}
            case ["r", radius]:
                return {"width": 2 * int(radius) + 1}
            case ["s", sweeps]:
                return {"sweeps": int(sweeps)}
            case ["axis", axis]:
                return {"axis": int(axis) - len(self.shape)}
            case ["stride", stride]:
                return {"padding": int(stride) - self.shape[-1]}
            case ["ragged", max_length]:
                return {"max_segment_length": int(max_length), "shape": RAGGED_SHAPE}
            case ["cells1x", aspect]:
                return {"aspect": float(aspect)}
            case ["reflect" | "mirror" | "nearest" | "wrap"]:
                return {"boundary": component}
            case ["nested" | "random"]:
                return {"pattern": component, "shape": MESH_SHAPE}
            case ["unaligned"]:
                return {}
        return None

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    @property
    def is_basic(self) -> bool:
        """Whether the workload uses none of the options that are timed only with NumPy and SciPy."""
        basic = Workload(self.name, self.family, self.dtype, self.shape, width=self.width, sweeps=self.sweeps)
        return self == basic and (self.family not in FILTER_FAMILIES or len(self.shape) == 1)

    @property
    def work(self) -> int:
        return prod(self.shape) * max(self.sweeps, 1)

    def scale_work(self, fraction: float) -> "Workload":
        """Returns about `fraction` of the work, but no less than keeps the cost per element unchanged."""
        if fraction >= 1 or self.family == "poisson":
            return self
        if self.sweeps:
            return replace(self, sweeps=max(1, round(self.sweeps * fraction)))
        min_shape = [1] * len(self.shape)
        min_shape[self.axis] = MIN_WINDOWS_PER_LINE * max(self.width, self.max_segment_length)
        axis = max(range(len(min_shape)), key=lambda axis: self.shape[axis] / min_shape[axis])
        length = min(self.shape[axis], max(min_shape[axis], round(self.shape[axis] * fraction)))
        return replace(self, shape=(*self.shape[:axis], length, *self.shape[axis + 1 :]))

    def make_small_instance(self) -> "Workload":
        """Returns a problem of the same kind that is small enough for the reference implementation."""
        shape = (307,) if len(self.shape) == 1 else (3, 7, 9)[-len(self.shape) :]
        # Wide enough to select the same methods.
        width = min(self.width, 250 + self.width % 2)
        max_length = min(self.max_segment_length, 40)
        return replace(self, shape=shape, width=width, sweeps=min(self.sweeps, 10), max_segment_length=max_length)
