import enum
from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, TypeAlias

_Axis: TypeAlias = int | Sequence[int] | None
_LossReduction: TypeAlias = Literal["none", "sum", "mean"]

version: str

class Error(Exception): ...
class InvalidError(Error, ValueError): ...
class UnsupportedError(Error, NotImplementedError): ...
class OutOfMemoryError(Error, MemoryError): ...

# A result is of the input's library, but its dtype and shape may differ, so it is typed as Any.
class _Plain(Protocol):
    def __call__(
        self,
        x: Any,
        axis: _Axis = None,
        keepdims: bool = False,
        dtype: Any = None,
        out: Any = None,
        *,
        strategy: str | None = None,
        batch_invariant: bool = False,
    ) -> Any: ...

class _Adding(Protocol):
    def __call__(
        self,
        x: Any,
        axis: _Axis = None,
        keepdims: bool = False,
        dtype: Any = None,
        out: Any = None,
        reproducible: bool = False,
        *,
        strategy: str | None = None,
        batch_invariant: bool = False,
    ) -> Any: ...

class _Spread(Protocol):
    def __call__(
        self,
        x: Any,
        axis: _Axis = None,
        correction: float = 0,
        keepdims: bool = False,
        dtype: Any = None,
        out: Any = None,
        *,
        strategy: str | None = None,
        batch_invariant: bool = False,
    ) -> Any: ...

class _Ranking(Protocol):
    def __call__(
        self,
        x: Any,
        k: int,
        axis: int = -1,
        largest: bool = True,
        index_dtype: Any = None,
        out: Any = None,
        *,
        strategy: str | None = None,
        batch_invariant: bool = False,
    ) -> Any: ...

class _Cumulative(Protocol):
    def __call__(
        self,
        x: Any,
        axis: int | None = None,
        dtype: Any = None,
        include_initial: bool = False,
        *,
        out: Any = None,
        strategy: str | None = None,
        batch_invariant: bool = False,
    ) -> Any: ...

sum: _Adding
mean: _Adding
prod: _Plain
max: _Plain
min: _Plain
minmax: _Plain
maxabs: _Plain
argmax: _Plain
argmin: _Plain
any: _Plain
all: _Plain
count_nonzero: _Plain
logsumexp: _Plain
l1norm: _Plain
l2norm: _Plain
nansum: _Plain
nanmean: _Plain
nanmax: _Plain
nanmin: _Plain
var: _Spread
std: _Spread
topk: _Ranking
argtopk: _Ranking
cumulative_sum: _Cumulative
cumulative_prod: _Cumulative

def scan(
    operation: str,
    x: Any,
    axis: int = 0,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    offsets: Any = None,
    size: int | None = None,
    dtype: Any = None,
    out: Any = None,
    validate: bool = False,
    k: int | None = None,
    largest: bool = True,
    with_indices: bool = False,
    correction: float | None = None,
    reproducible: bool = False,
    index_dtype: Any = None,
    scalars: Sequence[float] | None = None,
    strategy: str | None = None,
    batch_invariant: bool = False,
) -> Any: ...
def softmax(
    x: Any,
    axis: int | Sequence[int] = -1,
    *,
    out: Any = None,
    strategy: str | None = None,
    batch_invariant: bool = False,
) -> Any: ...
def log_softmax(
    x: Any,
    axis: int | Sequence[int] = -1,
    *,
    out: Any = None,
    strategy: str | None = None,
    batch_invariant: bool = False,
) -> Any: ...
def rms_norm(
    x: Any,
    weight: Any = None,
    *,
    eps: float = 1e-6,
    axis: int | Sequence[int] = -1,
    residual: Any = None,
    out: Any = None,
    strategy: str | None = None,
    batch_invariant: bool = False,
) -> Any: ...
def layer_norm(
    x: Any,
    weight: Any = None,
    bias: Any = None,
    *,
    eps: float = 1e-5,
    axis: int | Sequence[int] = -1,
    residual: Any = None,
    out: Any = None,
    strategy: str | None = None,
    batch_invariant: bool = False,
) -> Any: ...
def group_norm(
    x: Any,
    groups: int,
    weight: Any = None,
    bias: Any = None,
    *,
    eps: float = 1e-5,
    out: Any = None,
    strategy: str | None = None,
    batch_invariant: bool = False,
) -> Any: ...
def cross_entropy(
    logits: Any,
    target: Any,
    *,
    axis: int = 1,
    weight: Any = None,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    reduction: _LossReduction = "none",
    out: Any = None,
    strategy: str | None = None,
    batch_invariant: bool = False,
) -> Any: ...
def quantize(
    x: Any,
    dtype: Any,
    *,
    block: int | None = None,
    axis: int | Sequence[int] = -1,
    out: Any = None,
    strategy: str | None = None,
    batch_invariant: bool = False,
) -> tuple[Any, Any]: ...

class Step(enum.Enum):
    WHOLE = 0
    TO_STATES = 1
    MERGE_STATES = 2
    FINISH_STATES = 3

class Form(enum.Enum):
    SIZE = 0
    OFFSETS = 1
    BOUNDS = 2

def run(
    name: str,
    inputs: tuple[Any, ...],
    axis: _Axis = None,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    form: Form | None = None,
    size: int = 0,
    validate: bool = False,
    step: Step = ...,
    elements: Any = None,
    first_index: int = 0,
    k: int | None = None,
    largest: bool = True,
    with_indices: bool = False,
    correction: float | None = None,
    reproducible: bool = False,
    index_dtype: Any = None,
    strategy: str | None = None,
    batch_invariant: bool = False,
    scalars: Sequence[float] = (),
    has_weight: bool = False,
    has_bias: bool = False,
    has_residual: bool = False,
    groups: int | None = None,
    reduction: _LossReduction = "none",
    saves: bool = False,
    backward: bool = False,
    key_size: int | None = None,
    are_grouped: bool = False,
    gathers: bool = False,
    is_weighted: bool = False,
    fill: float | None = None,
    accumulate: bool = False,
    allow_atomics: bool = False,
) -> Any: ...

class Result:
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object: ...

class TorchKernel:
    @staticmethod
    def operators() -> list[str]: ...
    @staticmethod
    def make(name: str, schema: Any, theirs: Callable[..., Any]) -> TorchKernel: ...
    @staticmethod
    def switch_on(strategy: str, batch_invariant: bool, always: bool) -> None: ...
    @staticmethod
    def switch_off() -> None: ...
    def can_be_native(self) -> bool: ...
    def register_natively(self, dispatch_key: str) -> None: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def counts(self) -> tuple[int, int]: ...
    def reset_counts(self) -> None: ...

def synchronize(x: Any) -> None: ...
def devices() -> list[str]: ...
def operations() -> list[str]: ...
def load_plugin(path: bytes, /) -> None: ...
