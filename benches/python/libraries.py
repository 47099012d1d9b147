"""Idiomatic implementations of the workloads in each GPU library, and the code that CuPy and NumPy share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

import inputs
from workload import Workload

# A method takes a workload's input, and returns one result or a list of results.
Methods = dict[str, Callable[[Any], Any]]
INTERIOR = np.s_[1:-1, 1:-1]
# A direct sum above the maximum, or an FFT below the minimum, is never the fastest and takes long to time.
MAX_DIRECT_TAPS = 200
MIN_FFT_TAPS = 30


def average_neighbours(field: Any) -> Any:
    return 0.25 * (field[1:-1, 2:] + field[1:-1, :-2] + field[2:, 1:-1] + field[:-2, 1:-1])


class Library(ABC):
    name: str
    supports_all_options = False

    @abstractmethod
    def upload(self, values: Any) -> Any: ...

    @abstractmethod
    def make_input(self, workload: Workload) -> Any: ...

    @abstractmethod
    def synchronize(self, result: Any) -> None: ...

    def download(self, values: Any) -> Any:
        return np.asarray(values)

    def free_cached_memory(self) -> None:  # noqa: B027
        """Frees the library's memory pool, if it has one."""

    def get_methods(self, workload: Workload) -> Methods:
        """Returns the implementations of `workload`, from the Python method that is named after its family."""
        build: Callable[[Workload], Methods] = getattr(self, workload.family, lambda _: {})
        return build(workload) if self.supports_all_options or workload.is_basic else {}

    def reduce(self, _: Workload) -> Methods:
        return {"sum": lambda values: values.sum(-1)}


class NumPyLike(Library):
    scipy: str

    def __init__(self) -> None:
        self.xp: Any = import_module(self.name)
        self.ndimage, self.signal, self.fft = (import_module(f"{self.scipy}.{m}") for m in ("ndimage", "signal", "fft"))

    def conv(self, workload: Workload) -> Methods:
        mask, methods = self.upload(inputs.make_mask(workload)), Methods()
        axis, mode = workload.axis, workload.boundary
        if workload.width <= MAX_DIRECT_TAPS or not workload.is_float:
            methods["correlate1d"] = lambda values: self.ndimage.correlate1d(values, mask, axis, mode=mode)
        if workload.width >= MIN_FFT_TAPS and workload.is_float and workload.is_basic:
            methods["oaconvolve"] = lambda values: self.signal.oaconvolve(values, mask[::-1], mode="same")
        return methods

    def stencil(self, workload: Workload) -> Methods:
        (statistic,), width, axis, mode = workload.results, workload.width, workload.axis, workload.boundary
        if statistic in ("min", "max"):
            name = f"{statistic}imum_filter1d"
            return {name: lambda values: getattr(self.ndimage, name)(values, width, axis, mode=mode)}

        def uniform(values: Any) -> Any:
            result = self.ndimage.uniform_filter1d(values, width, axis, None if workload.is_float else float, mode)
            if statistic == "sum":
                result *= width
            return result

        return {"uniform_filter1d": uniform}

    def jacobi(self, workload: Workload) -> Methods:
        def sweep(field: Any) -> Any:
            for _ in range(workload.sweeps):
                field[INTERIOR] = average_neighbours(field)
            return field

        return {"slices": sweep}


class CuPy(NumPyLike):
    name = "cupy"
    scipy = "cupyx.scipy"

    def upload(self, values: Any) -> Any:
        return self.xp.asarray(values)

    def make_input(self, workload: Workload) -> Any:
        return (100 * self.xp.random.default_rng(1).random(workload.shape, dtype="float32")).astype(workload.dtype)

    def synchronize(self, result: Any) -> None:
        self.xp.cuda.get_current_stream().synchronize()

    def download(self, values: Any) -> Any:
        return values.get()

    def free_cached_memory(self) -> None:
        self.xp.get_default_memory_pool().free_all_blocks()

    def poisson(self, workload: Workload) -> Methods:
        """CuPy has no sine transform of type 1, but it is the imaginary part of a zero-padded row's FFT."""
        xp, (ny, nx) = self.xp, workload.shape
        eigenvalues_y, eigenvalues_x = (
            4 * xp.sin(np.pi / 2 * xp.arange(1, n - 1) / (n - 1)) ** 2 for n in workload.shape
        )
        weights = 4 / ((ny - 1) * (nx - 1) * (eigenvalues_y[:, None] + eigenvalues_x))

        def transform(interior: Any) -> Any:
            for _ in range(2):
                padded = xp.zeros((len(interior), 2 * interior.shape[1] + 2))
                padded[:, 1 : interior.shape[1] + 1] = interior
                interior = xp.fft.rfft(padded).imag[:, 1:-1].T
            return interior

        return {"rfft": lambda source: transform(weights * transform(source[INTERIOR]))}


class Torch(Library):
    name = "torch"

    def __init__(self) -> None:
        self.torch = import_module("torch")
        # TF32 keeps only ten bits of each factor.
        self.torch.backends.cudnn.allow_tf32 = False

    def upload(self, values: Any) -> Any:
        return self.torch.from_numpy(values).cuda()

    def make_input(self, workload: Workload) -> Any:
        return (100 * self.torch.rand(workload.shape, device="cuda")).to(getattr(self.torch, workload.dtype))

    def synchronize(self, result: Any) -> None:
        self.torch.cuda.synchronize()

    def download(self, values: Any) -> Any:
        return values.cpu().numpy()

    def free_cached_memory(self) -> None:
        self.torch.cuda.empty_cache()

    def conv(self, workload: Workload) -> Methods:
        if not workload.is_float or workload.width > MAX_DIRECT_TAPS:
            return {}
        mask, conv1d = self.upload(inputs.make_mask(workload))[None, None], self.torch.nn.functional.conv1d
        return {"conv1d": lambda values: conv1d(values[None], mask, padding=workload.width // 2)[0, : len(values)]}

    def stencil(self, workload: Workload) -> Methods:
        width, pool = workload.width, self.torch.nn.functional.avg_pool1d
        if not workload.is_float:
            return {}
        return {"avg_pool1d": lambda values: pool(values[None], width, stride=1, padding=width // 2).mul_(width)}


class Jax(Library):
    name = "jax"

    def __init__(self) -> None:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        self.jax = import_module("jax")
        self.jax.config.update("jax_enable_x64", True)

    def upload(self, values: Any) -> Any:
        return self.jax.device_put(values)

    def make_input(self, workload: Workload) -> Any:
        # JAX compiles its generator anew for each shape, which takes longer than the timing.
        return self.jax.numpy.arange(np.prod(workload.shape), dtype=workload.dtype).reshape(workload.shape) % 97

    def synchronize(self, result: Any) -> None:
        result.block_until_ready()

    def reduce(self, workload: Workload) -> Methods:
        return {"sum": self.jax.jit(super().reduce(workload)["sum"])}

    def jacobi(self, workload: Workload) -> Methods:
        jnp, (ny, nx) = self.jax.numpy, workload.shape

        def step(_: Any, field: Any) -> Any:
            row, column = jnp.ogrid[:ny, :nx]
            interior = (row > 0) & (row < ny - 1) & (column > 0) & (column < nx - 1)
            return jnp.where(interior, average_neighbours(jnp.pad(field, 1)), field)

        return {
            "fori_loop": self.jax.jit(lambda field: self.jax.lax.fori_loop(0, workload.sweeps, step, field, unroll=2))
        }
