"""Streams, graphs, and other compilers in the same process."""

import ctypes
import gc
import subprocess
import sys

import numpy as np
import pytest

import cubefold

pytestmark = pytest.mark.usefixtures("gpu")

LENGTH = 1 << 22  # long enough to be split among cubes, and so to need scratch memory
DELAY = 200_000_000  # cycles that hold a stream up, so that work on the wrong one would run too early


def test_torch_tensors_are_reduced_on_the_current_stream(torch):
    streams = [torch.cuda.Stream() for _ in range(3)]
    inputs = [torch.zeros(LENGTH, device="cuda") for _ in streams]
    for stream, x in zip(streams, inputs, strict=True):
        with torch.cuda.stream(stream):  # loading a kernel waits for the GPU
            cubefold.sum(x.fill_(0)) + 1
            torch.cuda._sleep(1)
    torch.cuda.synchronize()
    results = []
    for i, (stream, x) in enumerate(zip(streams, inputs, strict=True)):
        with torch.cuda.stream(stream):
            torch.cuda._sleep(10 * DELAY)
            results.append(cubefold.sum(x.fill_(i + 1)) + 1)
    assert not streams[0].query(), "the call waited for its stream"
    torch.cuda.synchronize()
    assert [result.item() for result in results] == [LENGTH * n + 1 for n in (1, 2, 3)]


def test_numpy_arrays_are_reduced_on_the_cpu_whatever_the_stream(torch):
    with torch.cuda.stream(torch.cuda.Stream()):
        assert cubefold.sum(np.ones(LENGTH, np.float32)) == LENGTH
        assert cubefold.sum(torch.ones(100).pin_memory()) == 100


def test_cupy_arrays_are_reduced_on_the_current_stream():
    cupy = pytest.importorskip("cupy")
    code = 'extern "C" __global__ void wait(long long n) { n += clock64(); while (clock64() < n) {} }'
    wait = cupy.RawKernel(code, "wait")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.zeros(LENGTH, "float32")
        for value in (1, 2):  # the second time, nothing is compiled
            wait((1,), (1,), (np.int64(DELAY),))
            x.fill(value)
            result = cubefold.sum(x)
            stream.synchronize()
            assert isinstance(result, cupy.ndarray) and result.item() == value * LENGTH


def test_cupy_views_and_outputs():
    cupy = pytest.importorskip("cupy")
    host = np.random.default_rng(0).permutation(600).reshape(20, 30).astype(np.int32)
    x = cupy.asarray(host)
    assert np.array_equal(cubefold.argmax(x[::-1, ::-2], 1).get(), host[::-1, ::-2].argmax(1))
    out = cupy.empty(30, "int64")
    assert cubefold.sum(x, 0, out=out) is out and np.array_equal(out.get(), host.sum(0))
    assert np.array_equal(cubefold.segment_reduce("max", x, cupy.asarray([0, 20])).get(), host.max(0)[None])


def test_arrays_that_cannot_share_a_stream_are_refused(torch):
    cupy = pytest.importorskip("cupy")
    x = torch.ones(8, device="cuda")
    with pytest.raises(cubefold.InvalidError, match="one device"):
        cubefold.segment_reduce("sum", x, np.array([0, 8]))
    with pytest.raises(cubefold.InvalidError, match="two libraries"):
        cubefold.segment_reduce("sum", x, cupy.asarray([0, 8]))
    with pytest.raises(cubefold.InvalidError, match="9"):
        cubefold.segment_reduce("sum", x, torch.tensor([0, 9], device="cuda"), validate=True)


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_captured_graph_replays_on_new_data(torch, is_warm):
    x = torch.zeros(4, LENGTH // 4 + is_warm, device="cuda")

    def work():  # nothing is tuned inside a capture, whatever the strategy
        strategy = "inferred" if is_warm else "fastest"
        return (
            cubefold.sum(x, strategy=strategy),
            cubefold.argmax(x, 1, strategy=strategy),
            cubefold.topk(x, 100, strategy=strategy)[0],
        )

    if is_warm:
        work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = work()
    for seed in range(3):
        x.copy_(torch.randint(-3, 4, x.shape, generator=torch.Generator().manual_seed(seed)))
        x[:, 1000 * seed + 7] = 9
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            graph.replay()
        torch.cuda.synchronize()
        torch.testing.assert_close(results, (x.sum(), x.argmax(1), x.topk(100).values), rtol=0, atol=0)


def test_pytorchs_own_calls_are_captured_when_enabled(torch, enabled):
    x = torch.zeros(LENGTH, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        mean = x.mean()
    x.fill_(3)
    graph.replay()
    assert mean.item() == 3 and enabled.counts()["mean"] == (1, 0)


def node_types(graph):
    """The CUgraphNodeType of each node of a CUgraph."""
    driver, graph, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(graph), ctypes.c_size_t()
    assert driver.cuGraphGetNodes(graph, None, ctypes.byref(count)) == 0
    nodes, kind = (ctypes.c_void_p * count.value)(), ctypes.c_int()
    assert driver.cuGraphGetNodes(graph, nodes, ctypes.byref(count)) == 0
    for node in nodes:
        assert driver.cuGraphNodeGetType(ctypes.c_void_p(node), ctypes.byref(kind)) == 0
        yield kind.value


KERNEL_NODE, ALLOCATION_NODE, FREE_NODE = 0, 10, 11


def test_a_captured_graph_has_no_allocation_nodes(torch):
    x = torch.ones(LENGTH, device="cuda")
    graph = torch.cuda.CUDAGraph(keep_graph=True)
    with torch.cuda.graph(graph):
        total, (best, _) = cubefold.sum(x), cubefold.topk(x, 100)
    types = set(node_types(graph.raw_cuda_graph()))
    assert KERNEL_NODE in types and not types & {ALLOCATION_NODE, FREE_NODE}
    x.fill_(2)
    graph.replay()
    assert total.item() == 2 * LENGTH and best.eq(2).all()


def test_cupy_lends_a_graph_its_workspace_for_good():
    cupy = pytest.importorskip("cupy")
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, out = cupy.ones(LENGTH, "float32"), cupy.empty((), "float32")
        with cupy.cuda.using_allocator(pool.malloc):
            cubefold.topk(x, LENGTH // 16)
            assert pool.used_bytes() == 0 and pool.total_bytes() > 0
            stream.begin_capture()
            cubefold.sum(x, out=out)
            graph = stream.end_capture()
        assert pool.used_bytes() > 0
        x.fill(2)
        graph.launch(stream)
        assert out.item() == 2 * LENGTH


def test_a_stream_keeps_nothing_in_pytorchs_allocator(torch):
    x, out = torch.ones(LENGTH, device="cuda"), torch.empty((), device="cuda")
    torch.cuda.synchronize()
    gc.collect()
    before = torch.cuda.memory_allocated()
    with torch.cuda.stream(torch.cuda.Stream(priority=-1)):  # one that no other test has used
        assert cubefold.sum(x, out=out).item() == LENGTH
    assert torch.cuda.memory_allocated() == before


class Wrapper:
    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack__(self, **keywords):
        return self.tensor.__dlpack__(**keywords)


def test_a_wrapper_of_a_tensor_is_read_after_the_work_on_its_stream(torch):
    x, out = torch.zeros(LENGTH, device="cuda"), torch.zeros((), device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for value in (1, 2):  # the second time, nothing is compiled
            torch.cuda._sleep(DELAY)
            cubefold.sum(Wrapper(x.fill_(value)), out=Wrapper(out))
            assert out.item() == value * LENGTH


def test_synchronize_waits_for_the_current_stream(torch):
    x = torch.ones(8, device="cuda", requires_grad=True)
    cubefold.synchronize(x)  # opens the device
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(DELAY)
        cubefold.synchronize(x)
        assert stream.query()


BAD_OFFSETS = [0, 500, 100, 1000]


@pytest.mark.parametrize("library", ["torch", "cupy"])
@pytest.mark.parametrize("messenger", [cubefold.synchronize, cubefold.sum])
def test_bad_offsets_are_raised_once_and_later(library, messenger):
    module = pytest.importorskip(library)
    on_gpu = {"device": "cuda"} if library == "torch" else {}
    x, offsets = module.ones(1000, **on_gpu), module.asarray(BAD_OFFSETS, **on_gpu)
    cubefold.segment_reduce("sum", x, offsets).sum().item()  # the library waits, and cubefold does not
    with pytest.raises(cubefold.InvalidError, match="sum"):
        messenger(x)
    cubefold.synchronize(x)
    assert cubefold.sum(x).item() == 1000


def test_pytorchs_own_call_raises_a_deferred_error_when_enabled(torch, enabled):
    x = torch.nn.Parameter(torch.ones(1000, device="cuda"), requires_grad=False)
    cubefold.segment_reduce("max", x.data, torch.tensor(BAD_OFFSETS, device="cuda"))
    torch.cuda.synchronize()
    with pytest.raises(cubefold.InvalidError, match="max"):
        x.sum(0)
    assert x.sum(0).item() == 1000 and enabled.counts()["sum"].fell_back == 0


def test_a_call_that_tunes_raises_a_deferred_error(torch):
    x = torch.ones(LENGTH + 3, device="cuda")
    cubefold.segment_reduce("max", x[:1000], torch.tensor(BAD_OFFSETS, device="cuda"))
    with pytest.raises(cubefold.InvalidError, match="max"):
        cubefold.l1norm(x, strategy="fastest")
        cubefold.synchronize(x)
    cubefold.synchronize(x)


# Each of these holds an LLVM of its own.
COMPILERS = {
    "cubefold": """
import cubefold, numpy, torch
assert cubefold.sum(torch.ones(100, device="cuda", dtype=torch.{dtype})).item() == 100
assert cubefold.sum(numpy.ones(100, "{dtype}")) == 100
""",
    "triton": """
import torch, triton, triton.language as tl
@triton.jit
def total(x, y):
    tl.store(y, tl.sum(tl.load(x + tl.arange(0, 64))))
x = torch.ones(65, device="cuda", dtype=torch.{dtype})
total[(1,)](x, x[64:])
assert x[64].item() == 64
""",
    "numba": """
import numba, numpy
assert numba.njit(lambda x: x.sum())(numpy.ones(100, "{dtype}")) == 100
""",
}


@pytest.mark.parametrize("other", ["triton", "numba"])
@pytest.mark.parametrize("we_are_first", [True, False])
def test_another_llvm_works_in_the_same_process(torch, other, we_are_first, tmp_path, monkeypatch):
    pytest.importorskip(other)
    monkeypatch.setenv("CUBEFOLD_CACHE", "off")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    order = ["cubefold", other] if we_are_first else [other, "cubefold"]
    script = tmp_path / "both.py"
    script.write_text(
        "".join(COMPILERS[name].format(dtype=dtype) for dtype in ("float32", "float64") for name in order)
    )
    subprocess.run([sys.executable, script], check=True, timeout=300)


def test_a_fused_function_whose_stages_lag_is_replayed_with_the_same_bits(torch):
    x = torch.zeros(64, 300_001, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = cubefold.softmax(x)
    for _ in range(3):
        x.normal_()
        graph.replay()
        assert torch.equal(y, cubefold.softmax(x))
        torch.testing.assert_close(y, x.softmax(-1), rtol=1e-5, atol=0)


def test_cross_entropy_of_more_than_2_to_the_32_logits(torch):
    if torch.cuda.mem_get_info()[0] < 10 << 30:
        pytest.skip("it needs 10 GiB")
    logits = torch.zeros(16385, 262144, dtype=torch.float16, device="cuda")
    logits[-1, -1] = 12
    losses = cubefold.cross_entropy(logits, torch.full((16385,), 262143, device="cuda")).float().cpu()
    torch.testing.assert_close(losses, torch.tensor([12.4766] * 16384 + [0.9596]), rtol=5e-4, atol=0)
