"""What DLPack leaves open about each array library: its streams, its dtypes, and how to make its arrays.

The extension asks once for each type of array and each kind of call, and keeps the answers. A
library whose array we are given is loaded already, so only NumPy is ever imported, to read a dtype.
"""

import contextlib
import ctypes
import functools
import importlib
import math
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from ._core import InvalidError, UnsupportedError
from ._tracing import Value

Allocator = Callable[[], Any]
Extents = tuple[int, ...]

# Our name of each element type, and the array API's. NumPy has the first few only from ml_dtypes.
_ML_DTYPES = {"bf16": "bfloat16", "f8e4m3": "float8_e4m3fn", "f8e5m2": "float8_e5m2"}
DTYPE_NAMES = {"bool": "bool", "c64": "complex64", "c128": "complex128", **_ML_DTYPES} | {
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
    if given not in DTYPE_NAMES and given not in DTYPE_NAMES.values():
        given = {"int": "int64", "float": "float64", "bool_": "bool"}.get(given) or _numpy_name(dtype)
    for ours, standard in DTYPE_NAMES.items():
        if given in (ours, standard):
            return ours
    raise UnsupportedError(f"the dtype {dtype!r} is none of {' '.join(DTYPE_NAMES.values())}")


def _numpy_name(dtype: Any) -> str:
    """What NumPy makes of a dtype such as "f4", "double" or np.longlong. Empty if nothing."""
    with contextlib.suppress(ImportError, SyntaxError, TypeError, ValueError):
        return str(importlib.import_module("numpy").dtype(dtype))
    return ""


class Library:
    """Any library that speaks DLPack.

    Unless its type has an exchange table, its stream is unknown: the reduction runs on the default
    stream, the call waits for it, and the library adopts the result's memory.
    """

    is_numpy = False  # whether arrays have the layout of numpy.h
    is_torch = False  # whether torch_screen.h applies to them
    is_known = (
        False  # whether export() is sure to give the array's own memory, ready on the stream that we use
    )
    lends_memory = False  # whether workspace() works
    is_tracer = False  # whether arrays have no memory, so that every call goes to run_traced()
    graphs_keep_memory = False  # whether what is freed during a capture stays reserved for that graph
    out_of_memory: tuple[type[Exception], ...] = (MemoryError,)  # what its allocator raises

    def __init__(self, module: Any) -> None:
        self.module = module

    def before_writing(self, array: Any) -> None:
        """Raise if the array may not be written."""

    def refuse(self, array: Any, for_writing: bool, error: Exception) -> NoReturn:
        """Raise in place of the error with which the library declined to export the array."""
        reason = str(error).strip().partition("\n")[0]
        if for_writing:
            raise InvalidError(f"out cannot be written in place: {reason}")
        raise UnsupportedError(f"the array cannot be read through DLPack: {reason}")

    def current_stream(self, gpu: int) -> int | None:
        return None

    def thread_pool(self) -> tuple[int, int] | None:
        """The address of a function like torch_parallel_for, and its number of threads."""
        return None

    def export(self, array: Any, for_writing: bool, **stream: int) -> object:
        """A DLPack capsule."""
        try:
            return array.__dlpack__(max_version=(1, 0), **stream, **({"copy": False} if for_writing else {}))
        except TypeError:  # the protocol's way to tell a producer older than 1.0
            return array.__dlpack__(**stream)

    def aligned(self, array: Any) -> Any:
        """A copy of an array whose elements are not aligned."""
        raise UnsupportedError("the array's elements are not aligned to their size: copy it")

    def allocator(
        self, shape: Extents, element: str, gpu: int | None, strides: Extents = ()
    ) -> Allocator | None:
        """What makes unwritten arrays, if the library lets us write into its own.

        They are row-major unless there are strides, which count elements and leave no gaps.
        """
        return None

    def workspace(self, size: int, gpu: int | None) -> Any:
        """An array of that many bytes for use on the current stream, or None if there is no room."""
        try:
            return _byte_allocator(self, size, gpu)()
        except self.out_of_memory:
            return None

    def check_type(self, element: str) -> None:
        """Raise if adopt() would narrow a result of that type."""

    def adopt(self, result: object, like: Any) -> Any:
        """The result as one of the library's arrays, on the device of the array `like`."""
        if not hasattr(self.module, "from_dlpack"):
            return result
        array = self.module.from_dlpack(result)
        # To DLPack all CPUs are one device, which a library may divide.
        if type(array) is type(like) and hasattr(array, "to_device") and array.device != like.device:
            return array.to_device(like.device)
        return array


@functools.lru_cache(maxsize=256)
def _byte_allocator(library: Library, size: int, gpu: int | None) -> Any:
    return library.allocator((size,), "u8", gpu)


class NumPy(Library):
    is_numpy = True

    def aligned(self, array: Any) -> Any:
        return self.module.array(array)

    def allocator(self, shape: Extents, element: str, gpu: int | None, strides: Extents = ()) -> Allocator:
        if element in _ML_DTYPES and "ml_dtypes" not in sys.modules:
            raise UnsupportedError(
                f"NumPy has no {_ML_DTYPES[element]}: import ml_dtypes, or ask for another dtype"
            )
        dtype = self.module.dtype(DTYPE_NAMES[element])
        if not strides:
            return functools.partial(self.module.empty, shape, dtype)
        in_bytes = tuple(stride * dtype.itemsize for stride in strides)
        return functools.partial(self.module.ndarray, shape, dtype, None, 0, in_bytes)


class ExportedNumPy(NumPy):
    """Scalars, and the arrays of a later NumPy."""

    is_numpy = False

    def export(self, array: Any, for_writing: bool, **stream: int) -> object:
        return super().export(self.module.asarray(array), for_writing)


class Torch(Library):
    is_torch = is_known = lends_memory = graphs_keep_memory = True

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.out_of_memory = (RuntimeError,)  # on the CPU, it is of no more special class
        # Later versions have no torch.jit.trace, and bool() is False.
        self.is_jit_tracing = module._C._is_tracing if hasattr(module.jit, "trace") else bool
        self.is_transforming = module._C._are_functorch_transforms_active
        self._parallel_for: Any = getattr(
            ctypes.CDLL(module._C.__file__), "torch_parallel_for", None
        )  # from 2.10

    def is_traced(self, array: Any) -> bool:
        """Whether the tensor is more than its memory shows, or the call is being recorded."""
        torch = self.module
        self._refuse_tangent(array)
        if (array.requires_grad and torch.is_grad_enabled()) or array.is_neg() or self.is_transforming():
            return True
        fx = sys.modules.get("torch.fx.experimental.proxy_tensor")  # for make_fx and torch.export
        is_recording = self.is_jit_tracing() or (fx is not None and fx.get_proxy_mode() is not None)
        return is_recording or torch._guards.active_fake_mode() is not None

    def run_traced(self, call: Any, inputs: list[Any], out: Any) -> Any:
        return _module("torch_ops").run_traced(call, inputs, out)

    def check_out(self, array: Any) -> None:
        self._refuse_tangent(array)
        if array.is_neg():
            raise UnsupportedError("out is lazily negated: call resolve_neg() on it first")
        if array.requires_grad and self.module.is_grad_enabled():
            raise InvalidError("out requires a gradient, which this call would lose: leave out out")

    def _refuse_tangent(self, array: Any) -> None:
        if self.module.autograd.forward_ad.unpack_dual(array).tangent is not None:
            raise InvalidError(
                "the tensor has a tangent, which this call would lose: detach() it, or use PyTorch's own "
                "function after cubefold.torch.enable()"
            )

    def before_writing(self, array: Any) -> None:
        # So that autograd notices if it had saved the old values.
        self.module.autograd.graph.increment_version(array)

    def refuse(self, array: Any, for_writing: bool, error: Exception) -> NoReturn:
        if array.is_nested:
            raise UnsupportedError("the tensor is nested: use segment_reduce on its values() and offsets()")
        if array.layout != self.module.strided:
            raise UnsupportedError(f"the tensor's layout is {array.layout}: call to_dense() on it first")
        if array.is_meta:
            raise UnsupportedError("the tensor is on the meta device, so it has no data")
        super().refuse(array, False, error)

    def current_stream(self, gpu: int) -> int:
        return int(self.module.cuda.current_stream(gpu).cuda_stream)

    def thread_pool(self) -> tuple[int, int] | None:
        # PyTorch's threads spin between calls, and so would ours, each on the cores that the other needs.
        address = ctypes.cast(self._parallel_for, ctypes.c_void_p).value
        return (address, self.module.get_num_threads()) if address else None

    def export(self, array: Any, for_writing: bool, **stream: int) -> object:
        return self.module.to_dlpack(array)

    def aligned(self, array: Any) -> Any:
        return array.detach().clone()

    def allocator(self, shape: Extents, element: str, gpu: int | None, strides: Extents = ()) -> Allocator:
        # A tensor from the exchange table's allocator cannot be resized, and record_stream() ignores it.
        torch = self.module
        device = torch.device("cpu") if gpu is None else torch.device("cuda", gpu)
        dtype = getattr(torch, DTYPE_NAMES[element])
        strides = strides or tuple(math.prod(max(n, 1) for n in shape[i + 1 :]) for i in range(len(shape)))
        usual = functools.partial(torch.empty_strided, shape, strides, dtype=dtype, device=device)
        # What Inductor's generated code allocates with. It skips the dispatcher, and uses the current GPU.
        direct = getattr(torch._C._dynamo.guards, f"_empty_strided_{device.type}", None)
        if direct is None:
            return usual
        quick = functools.partial(direct, shape, strides, dtype)
        if gpu is None or torch.cuda.device_count() == 1:
            return quick
        current_gpu = torch._C._cuda_getDevice
        return lambda: quick() if current_gpu() == gpu else usual()


class CuPy(Library):
    is_known = lends_memory = True

    def current_stream(self, gpu: int) -> int:
        return int(self.module.cuda.get_current_stream(gpu).ptr)

    def export(self, array: Any, for_writing: bool, **stream: int) -> object:
        return array.__dlpack__(stream=-1)  # no waiting, since we use CuPy's own stream

    def allocator(self, shape: Extents, element: str, gpu: int | None, strides: Extents = ()) -> Allocator:
        cupy = self.module

        def allocate() -> Any:
            with cupy.cuda.Device(gpu):
                return cupy.empty(shape, DTYPE_NAMES[element])

        if not strides:
            return allocate
        order = sorted(range(len(shape)), key=lambda axis: -strides[axis])
        in_order = self.allocator(tuple(shape[axis] for axis in order), element, gpu)
        back = tuple(order.index(axis) for axis in range(len(shape)))
        return lambda: in_order().transpose(back)


class Jax(Library):
    is_known = True  # told no stream, it waits until the array is ready

    def before_writing(self, array: Any) -> None:
        raise InvalidError("a JAX array cannot be written, so it cannot be out")

    def check_type(self, element: str) -> None:
        check_jax_keeps(element)


def check_jax_keeps(element: str) -> None:
    name = DTYPE_NAMES[element]
    if sys.modules["jax"].dtypes.canonicalize_dtype(name) != name:
        raise UnsupportedError(f"the result is {name}, which JAX cuts short unless jax_enable_x64 is set")


class JaxTracer(Jax):
    is_tracer = True

    def run_traced(self, call: Any, inputs: list[Any], out: Any) -> Any:
        if out is not None:
            self.before_writing(out)
        return _module("_jax").run_traced(call, inputs)


@functools.cache
def _module(name: str) -> Any:
    """One of ours that imports a framework, or this module."""
    return importlib.import_module(f"{__package__}.{name}")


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
        return _shared(JaxTracer if isinstance(array, jax.core.Tracer) else Jax, jax.numpy)
    if isinstance(array, Value):
        return _shared(_module("_authoring").Tracing, None)
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"cubefold takes arrays that speak DLPack, not {type(array).__name__}")
    if hasattr(array, "__array_namespace__"):
        return _shared(Library, array.__array_namespace__())
    return _shared(Library, loaded(type(array).__module__.partition(".")[0]))


def array_like(data: Any, like: Any) -> Any:
    """A list or a number as an array of the library and the device of `like`, or else of NumPy.

    Floats are float32 beside an array of that type or a narrower float, and otherwise float64.
    """
    is_narrow = "float" in str(getattr(like, "dtype", "")) and like.dtype.itemsize < 8
    if (torch := sys.modules.get("torch")) and isinstance(like, torch.Tensor):
        array = torch.tensor(data)
        dtype = (torch.float32 if is_narrow else torch.float64) if array.is_floating_point() else None
        return torch.tensor(data, dtype=dtype, device=like.device)
    array = importlib.import_module("numpy").asarray(data)
    array = array.astype("float32") if is_narrow and array.dtype == "float64" else array
    if (jax := sys.modules.get("jax")) and isinstance(like, jax.Array):
        return jax.numpy.asarray(array, device=None if isinstance(like, jax.core.Tracer) else like.device)
    if (cupy := sys.modules.get("cupy")) and isinstance(like, cupy.ndarray):
        with like.device:
            return cupy.asarray(array)
    return array
