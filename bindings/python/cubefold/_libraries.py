"""What DLPack leaves open about each array library: its streams, its dtypes, and how to make its arrays.

The extension asks once for each type of array and each kind of call, and keeps the answers. No
library is imported here: one whose array we are given is loaded already.
"""

import ctypes
import functools
import math
import sys
from collections.abc import Callable
from typing import Any

from ._core import InvalidError, UnsupportedError

Allocator = Callable[[], Any]

# Our name of each element type, and the array API's.
DTYPE_NAMES = {"bool": "bool", "bf16": "bfloat16"} | {
    f"{kind[0]}{bits}": f"{kind}{bits}"
    for kind, widths in [("int", (8, 16, 32, 64)), ("uint", (8, 16, 32, 64)), ("float", (16, 32, 64))]
    for bits in widths
}


@functools.lru_cache(maxsize=256, typed=True)
def type_name(dtype: Any) -> str:
    """Our name of a dtype of any library, of a scalar type, or of the name of either."""
    given = str(getattr(dtype, "__name__", dtype)).rpartition(".")[2].lower()
    if given in ("i8", "u8"):
        ours = DTYPE_NAMES[given]
        raise InvalidError(
            f"the dtype {dtype!r} has 8 bits here and 8 bytes in NumPy: use {ours} or {ours[:-1]}64"
        )
    given = {"int": "int64", "float": "float64", "bool_": "bool"}.get(given, given)
    for ours, standard in DTYPE_NAMES.items():
        if given in (ours, standard):
            return ours
    raise UnsupportedError(f"the dtype {dtype!r} is none of {' '.join(DTYPE_NAMES.values())}")


class Library:
    """Any library that speaks DLPack.

    Unless its type has an exchange table, its stream is unknown: the reduction runs on the default
    stream, the call waits for it, and the library adopts the result's memory.
    """

    is_numpy = False  # whether arrays have the layout of numpy.h
    has_hidden_state = False  # whether to check() arrays that require a gradient or are lazily negated

    def __init__(self, module: Any) -> None:
        self.module = module

    def check(self, array: Any, for_writing: bool) -> None:
        """Raise if the array's memory may not be used so."""

    def current_stream(self, gpu: int) -> int | None:
        return None

    def thread_pool(self) -> tuple[int, int] | None:
        """The address of a function like torch_parallel_for, and its number of threads."""
        return None

    def export(self, array: Any) -> object:
        """A DLPack capsule that is ready on the current stream, or else on the default one."""
        try:
            return array.__dlpack__(max_version=(1, 0))
        except TypeError:  # the protocol's way to tell a producer older than 1.0
            return array.__dlpack__()

    def allocator(self, shape: tuple[int, ...], element: str, gpu: int | None) -> Allocator | None:
        """What makes unwritten row-major arrays, if the library lets us write into its own."""
        return None

    def adopt(self, result: object) -> Any:
        return self.module.from_dlpack(result) if hasattr(self.module, "from_dlpack") else result


class NumPy(Library):
    is_numpy = True

    def allocator(self, shape: tuple[int, ...], element: str, gpu: int | None) -> Allocator:
        if element == "bf16":
            raise UnsupportedError("NumPy has no bfloat16: ask for another dtype")
        return functools.partial(self.module.empty, shape, self.module.dtype(DTYPE_NAMES[element]))


class ExportedNumPy(NumPy):
    """Scalars, and the arrays of a later NumPy."""

    is_numpy = False

    def export(self, array: Any) -> object:
        return super().export(self.module.asarray(array))


class Torch(Library):
    has_hidden_state = True

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self._parallel_for: Any = getattr(
            ctypes.CDLL(module._C.__file__), "torch_parallel_for", None
        )  # from 2.10

    def check(self, array: Any, for_writing: bool) -> None:
        if array.is_neg():
            raise UnsupportedError("the tensor is lazily negated: call resolve_neg() on it first")
        if array.requires_grad and self.module.is_grad_enabled():
            raise InvalidError(
                "the tensor requires a gradient, which this call would lose: detach() it, "
                "or use PyTorch's own function after cubefold.torch.enable()"
            )
        if for_writing:  # so that autograd notices if it had saved the old values
            self.module.autograd.graph.increment_version(array)

    def current_stream(self, gpu: int) -> int:
        return int(self.module.cuda.current_stream(gpu).cuda_stream)

    def thread_pool(self) -> tuple[int, int] | None:
        # PyTorch's threads spin between calls, and so would ours, each on the cores that the other needs.
        address = ctypes.cast(self._parallel_for, ctypes.c_void_p).value
        return (address, self.module.get_num_threads()) if address else None

    def export(self, array: Any) -> object:
        return self.module.to_dlpack(array)

    def allocator(self, shape: tuple[int, ...], element: str, gpu: int | None) -> Allocator:
        # A tensor from the exchange table's allocator cannot be resized, and record_stream() ignores it.
        torch = self.module
        device = torch.device("cpu") if gpu is None else torch.device("cuda", gpu)
        dtype = getattr(torch, DTYPE_NAMES[element])
        usual = functools.partial(torch.empty, size=shape, dtype=dtype, device=device)
        # What Inductor's generated code allocates with. It skips the dispatcher, and uses the current GPU.
        direct = getattr(torch._C._dynamo.guards, f"_empty_strided_{device.type}", None)
        if direct is None:
            return usual
        strides = tuple(math.prod(max(n, 1) for n in shape[axis + 1 :]) for axis in range(len(shape)))
        quick = functools.partial(direct, shape, strides, dtype)
        if gpu is None or torch.cuda.device_count() == 1:
            return quick
        current_gpu = torch._C._cuda_getDevice
        return lambda: quick() if current_gpu() == gpu else usual()


class CuPy(Library):
    def current_stream(self, gpu: int) -> int:
        return int(self.module.cuda.get_current_stream(gpu).ptr)

    def export(self, array: Any) -> object:
        return array.__dlpack__(stream=-1)  # no waiting, since we use CuPy's own stream

    def allocator(self, shape: tuple[int, ...], element: str, gpu: int | None) -> Allocator:
        cupy = self.module

        def allocate() -> Any:
            with cupy.cuda.Device(gpu):
                return cupy.empty(shape, DTYPE_NAMES[element])

        return allocate


class Jax(Library):
    def check(self, array: Any, for_writing: bool) -> None:
        raise InvalidError("a JAX array cannot be written, so it cannot be out")


@functools.cache
def _shared(kind: type[Library], module: Any) -> Library:
    return kind(module)


def library_of(array: Any) -> Library:
    """The same object for all the arrays of one library."""
    loaded = sys.modules.get
    if (masked := loaded("numpy.ma")) and isinstance(array, masked.MaskedArray):
        raise UnsupportedError("a masked array's mask would be ignored: use its filled() or compressed()")
    if (numpy := loaded("numpy")) and isinstance(array, numpy.ndarray | numpy.generic):
        is_known = issubclass(type(array), numpy.ndarray) and numpy.__version__.startswith(("1.", "2."))
        return _shared(NumPy if is_known else ExportedNumPy, numpy)
    if (torch := loaded("torch")) and isinstance(array, torch.Tensor):
        return _shared(Torch, torch)
    if (cupy := loaded("cupy")) and isinstance(array, cupy.ndarray):
        return _shared(CuPy, cupy)
    if (jax := loaded("jax")) and isinstance(array, jax.Array):
        if isinstance(array, jax.core.Tracer):
            raise UnsupportedError("a traced JAX array has no data: call cubefold outside jit, grad and vmap")
        return _shared(Jax, jax.numpy)
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"cubefold takes arrays that speak DLPack, not {type(array).__name__}")
    if hasattr(array, "__array_namespace__"):
        return _shared(Library, array.__array_namespace__())
    return _shared(Library, loaded(type(array).__module__.partition(".")[0]))
