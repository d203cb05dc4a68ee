"""Tensors that are more than their memory shows, or have none."""

import pytest

import cubefold

torch = pytest.importorskip("torch")

from torch.autograd import forward_ad  # noqa: E402
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402
from torch.utils.flop_counter import FlopCounterMode  # noqa: E402

WITHOUT_MEMORY = """
import torch, torch.distributed as dist, cubefold
from torch._subclasses import FakeTensorMode
from torch.distributed.tensor import DTensor, Replicate, init_device_mesh

dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
freed = torch.ones(8)
tensors = [
    DTensor.from_local(torch.ones(8), init_device_mesh("cpu", (1,)), [Replicate()]),
    FakeTensorMode().from_tensor(torch.ones(8)),
    torch._efficientzerotensor(8),
    freed,
]
views = [view for tensor in tensors for view in (tensor[1:], tensor)]
freed.untyped_storage().resize_(0)
for view in views:
    for call in (lambda: cubefold.sum(view), lambda: cubefold.sum(torch.ones(2, len(view)), 0, out=view)):
        try:
            call()
        except cubefold.UnsupportedError as error:
            print(error)
"""


def test_a_tensor_without_memory_is_refused(run_python):
    lines = run_python(WITHOUT_MEMORY, GLOO_SOCKET_IFNAME="lo").splitlines()
    assert len(lines) == 16 and all("has no memory" in line for line in lines)


def test_an_empty_tensor_needs_no_memory(device):
    assert cubefold.sum(torch.empty(0, 4, device=device)[:, 1:]) == 0


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "make, words",
    [
        (lambda x: x.to("meta"), "meta"),
        (lambda x: x.to("meta")[1:], "meta"),
        (lambda x: x.to_sparse(), "sparse_coo"),
        (lambda x: x.to_sparse_csr(), "sparse_csr"),
        (lambda x: torch.nested.as_nested_tensor([x, x[1:]]), "nested"),
        (lambda x: torch.nested.as_nested_tensor([x, x[1:]], layout=torch.jagged), "nested"),
    ],
)
def test_what_dlpack_cannot_describe_is_refused_in_one_line(make, words):
    with pytest.raises(cubefold.UnsupportedError, match=words) as refusal:
        cubefold.sum(make(torch.ones(3, 4)))
    assert "\n" not in str(refusal.value) and refusal.value.__context__ is None


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_tangent_is_not_dropped(device):
    x = torch.ones(3, device=device)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, x)
        with pytest.raises(cubefold.InvalidError, match="tangent"):
            cubefold.sum(dual)
        with pytest.raises(cubefold.InvalidError, match="tangent"):
            cubefold.sum(x.expand(2, 3), 0, out=dual.clone())
        assert cubefold.sum(x) == 3
    with pytest.raises(cubefold.InvalidError, match="tangent"):
        torch.func.jvp(cubefold.sum, (x,), (x,))


TRACERS = {
    "make_fx": lambda function, x: make_fx(function)(x),
    "make_fx before dispatch": lambda function, x: make_fx(function, pre_dispatch=True)(x),
} | ({"jit": torch.jit.trace} if hasattr(torch.jit, "trace") else {})


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("trace", [*TRACERS.values(), lambda function, x: torch.func.functionalize(function)])
def test_a_result_is_not_traced_as_a_constant(trace):
    assert trace(lambda x: cubefold.sum(x) + 1, torch.ones(3))(torch.full((3,), 2.0)) == 7


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("trace", TRACERS.values(), ids=TRACERS)
def test_pytorchs_own_function_is_traced_when_enabled(trace, enabled):
    traced = trace(lambda x: x.sum(0) + 1, torch.ones(3))
    assert traced(torch.full((3,), 2.0)) == 7 and enabled.counts()["sum"].fell_back == 0


def test_a_mode_that_only_watches_is_no_obstacle():
    with FlopCounterMode(display=False):
        assert cubefold.sum(torch.ones(3)) == 3
