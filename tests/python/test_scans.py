"""scan, cumulative_sum and cumulative_prod."""

import os
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cubefold

X = np.random.default_rng(0).integers(-3, 4, (5, 37, 6)).astype(np.float32)
LAYOUTS: dict[str, Callable[[Any], Any]] = {
    "contiguous": lambda x: x,
    "transposed": lambda x: x.transpose(2, 0, 1),
    "backwards": lambda x: x[::-1, ::-2, ::-1],
    "broadcast": lambda x: np.broadcast_to(x[:, :1], x.shape),
}
INF, NAN = np.inf, np.nan


def normal(*shape: int) -> Any:
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def serial_recurrence(a: Any, b: Any) -> Any:
    """Along the last axis, in f64."""
    a, b = np.broadcast_arrays(a, b)
    result, h = np.empty(b.shape), np.zeros(b.shape[:-1])
    for i in range(b.shape[-1]):
        result[..., i] = h = a[..., i] * h + b[..., i]
    return result


@pytest.mark.parametrize("include_initial", [False, True])
class TestAgainstNumPy:
    @pytest.mark.parametrize("layout", LAYOUTS)
    @pytest.mark.parametrize("axis", [0, 1, -1])
    def test_any_axis_of_any_layout(self, layout: str, axis: int, include_initial: bool) -> None:
        x = LAYOUTS[layout](X)
        expected = np.cumulative_sum(x, axis=axis, include_initial=include_initial)
        assert_array_equal(cubefold.cumulative_sum(x, axis, None, include_initial), expected, strict=True)

    @pytest.mark.parametrize("name", ["cumulative_sum", "cumulative_prod"])
    @pytest.mark.parametrize(
        "given, asked",
        [(given, None) for given in ("bool", "int8", "uint8", "int32", "uint64", "float16", "float64")]
        + [("float32", "int32"), ("int8", "int8"), ("int16", "float32"), ("float32", "float64")],
    )
    def test_dtypes(self, name: str, given: str, asked: str | None, include_initial: bool) -> None:
        x = np.array([1.5, 2.5, 100, 3.5, 0, 1]).astype(given)
        keywords = {"dtype": asked, "include_initial": include_initial}
        assert_array_equal(
            getattr(cubefold, name)(x, **keywords), getattr(np, name)(x, **keywords), strict=True
        )

    @pytest.mark.parametrize("name", ["cumulative_sum", "cumulative_prod"])
    @pytest.mark.parametrize(
        "shape, axis", [((), None), ((), -1), ((0,), None), ((3, 0), 0), ((3, 0), 1), ((3, 1), 1)]
    )
    def test_0d_and_empty_input(
        self, name: str, shape: tuple[int, ...], axis: int | None, include_initial: bool
    ) -> None:
        x = np.full(shape, 7, np.float32)
        keywords = {"axis": axis, "include_initial": include_initial}
        assert_array_equal(
            getattr(cubefold, name)(x, **keywords), getattr(np, name)(x, **keywords), strict=True
        )

    def test_out_may_be_a_strided_view(self, include_initial: bool) -> None:
        expected = np.cumulative_sum(X, axis=1, include_initial=include_initial)
        memory = np.full((*expected.shape, 2), 99.0)
        out = memory[:, ::-1, :, 0]
        assert cubefold.cumulative_sum(X, 1, include_initial=include_initial, out=out) is out
        assert_array_equal(out, expected)
        assert (memory[..., 1] == 99).all()

    def test_the_result_has_the_inputs_memory_order(self, include_initial: bool) -> None:
        assert cubefold.cumulative_sum(X.T, 1, include_initial=include_initial).flags.f_contiguous


def test_include_initial_allocates_only_its_result() -> None:
    x = np.ones(1 << 20, np.float32)
    cubefold.cumulative_sum(x, include_initial=True)
    tracemalloc.start()
    result = cubefold.cumulative_sum(x, include_initial=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result[-1] == x.size and peak < 1.1 * x.nbytes


@pytest.mark.parametrize("shape", [(), (300_001,)])
def test_out_may_be_the_input(shape: tuple[int, ...]) -> None:
    x = np.ones(shape, np.int32)
    assert cubefold.cumulative_sum(x, out=x) is x
    assert_array_equal(x.ravel(), np.arange(x.size) + 1)


def test_lengths_become_offsets_in_place() -> None:
    offsets = np.array([99, 3, 0, 4])
    cubefold.cumulative_sum(offsets[1:], include_initial=True, out=offsets)
    assert_array_equal(offsets, [0, 3, 3, 7])


@pytest.mark.parametrize(
    "name, parameters, reference",
    [
        ("mean", {}, np.mean),
        ("sum", {"reproducible": True}, np.sum),
        ("var", {"correction": 0.5}, lambda x, axis: np.var(x, axis, ddof=0.5)),
        ("argmin", {}, np.argmin),
        ("argmax", {"dtype": "int32"}, lambda x, axis: np.argmax(x, axis).astype(np.int32)),
        ("l2norm", {}, lambda x, axis: np.linalg.norm(x, axis=axis)),
        ("all", {}, np.all),
    ],
)
def test_each_output_is_the_reduction_of_its_prefix(
    name: str, parameters: dict[str, Any], reference: Callable[[Any, int], Any]
) -> None:
    expected = np.stack([reference(X[:, : i + 1], 1) for i in range(X.shape[1])], 1)
    assert_allclose(cubefold.scan(name, X, 1, **parameters), expected, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize(
    "restarts, cuts",
    [({}, []), ({"size": 10}, [10, 20, 30]), ({"offsets": np.array([2, 9, 9, 30])}, [2, 9, 30])],
)
def test_directions_and_restarts(
    reverse: bool, exclusive: bool, restarts: dict[str, Any], cuts: list[int]
) -> None:
    step = -1 if reverse else 1
    sums = np.concatenate([part[:, ::step].cumsum(1)[:, ::step] for part in np.split(X, cuts, 1)], 1)
    result = cubefold.scan("sum", X, 1, reverse=reverse, exclusive=exclusive, **restarts)
    assert_array_equal(result, sums - X if exclusive else sums, strict=True)


def test_indices_count_from_a_segments_begin_and_the_lowest_wins() -> None:
    x = np.array([5, 5, 1, 7, 7, 2], np.float32)
    assert_array_equal(cubefold.scan("argmax", x, size=3, reverse=True), [0, 1, 2, 0, 1, 2])
    values, indices = cubefold.scan("max", x, size=3, exclusive=True, with_indices=True, index_dtype="int32")
    assert_array_equal(values, [-INF, 5, 5, -INF, 7, 7])
    assert_array_equal(indices, np.array([-1, 0, 0, -1, 0, 0], np.int32), strict=True)


def test_top_k_adds_an_axis_after_the_scanned_one() -> None:
    result = cubefold.scan("topk", np.array([[3.0], [1.0], [2.0]]), k=2, largest=False)
    assert_array_equal(result, np.array([[3, INF], [1, 3], [1, 2]])[..., None], strict=True)


def test_a_plugins_operation_takes_scalars_and_extras() -> None:
    if "CUBEFOLD_TEST_PLUGIN" not in os.environ:
        pytest.skip("the test plug-in is not built")
    cubefold.load_plugin(os.environ["CUBEFOLD_TEST_PLUGIN"])
    for bound in (0, 2):
        assert_array_equal(cubefold.scan("count_above", X, 1, scalars=[bound]), (bound < X).cumsum(1))
    assert_array_equal(cubefold.scan("scaled", (X, X > 0, X[0]), 1), X.clip(0).cumsum(1) * X[0])


@pytest.mark.parametrize("decay_shape", [(), (3, 1), (3, 500)])
def test_recurrence_is_a_scan_a_reduction_and_a_segmented_reduction(decay_shape: tuple[int, ...]) -> None:
    a, b = np.asarray(np.tanh(normal(*decay_shape))), normal(3, 500)
    expected = serial_recurrence(a, b)
    assert_allclose(cubefold.scan("recurrence", (a, b), 1), expected, atol=1e-5)
    assert_allclose(cubefold.reduce("recurrence", (a, b), 1), expected[:, -1], atol=1e-5)
    offsets = np.array([0, 200])
    restarted = cubefold.scan("recurrence", (a, b), 1, offsets=offsets, validate=True)
    assert_allclose(restarted[:, :201], np.c_[expected[:, :200], b[:, 200]], atol=1e-5)
    ends = cubefold.segment_reduce("recurrence", (a, b), offsets, axis=1, validate=True)
    assert_allclose(ends, expected[:, 199:200], atol=1e-5)


def test_a_recurrence_follows_indices_and_not_memory() -> None:
    a, b = np.tanh(normal(1000)), normal(2, 1000)
    expected = serial_recurrence(a[::-1], b[:, ::-1])
    assert_allclose(cubefold.scan("recurrence", (a[::-1], b[:, ::-1]), 1), expected, atol=1e-5)
    assert_allclose(cubefold.scan("recurrence", (a, b), 1, reverse=True)[:, ::-1], expected, atol=1e-5)


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda: cubefold.cumulative_sum(X), "3 axes"),
        (lambda: cubefold.cumulative_sum(X, 3, include_initial=True), "axis 3"),
        (lambda: cubefold.cumulative_sum(X, (0, 1)), "one axis"),
        (lambda: cubefold.cumulative_sum(X, 0, include_initial=True, out=X.copy()), "include_initial"),
        (lambda: cubefold.cumulative_sum(X, 0, "int32", True, out=np.empty((6, 37, 6))), "i32"),
        (lambda: cubefold.scan("sum", X[1:], out=X[:-1]), "overlap"),
        (lambda: cubefold.scan("sum", X, offsets=np.array([0, 5]), size=2), "both"),
        (lambda: cubefold.scan("sum", X, offsets=np.array([0, 6])), "6"),
        (lambda: cubefold.scan("recurrence", X), "2 input"),
        (lambda: cubefold.scan("sum", ()), "arrays"),
    ],
)
def test_mistakes_are_named(call: Callable[[], Any], words: str) -> None:
    with pytest.raises(cubefold.InvalidError, match=words):
        call()


def test_a_fused_function_cannot_be_scanned() -> None:
    with pytest.raises(cubefold.UnsupportedError, match="fused function"):
        cubefold.scan("softmax", X)


@pytest.mark.parametrize("shape, axis", [((300_001,), 0), ((70, 1000), 1), ((1000, 70), 0), ((3, 500, 5), 1)])
def test_scans_match_pytorch(torch: Any, device: str, shape: tuple[int, ...], axis: int) -> None:
    x = torch.from_numpy(normal(*shape)).to(device)

    def check(ours: Any, exact: Any, atol: float = 1e-5) -> None:
        torch.testing.assert_close(ours, exact.float(), rtol=1e-5, atol=atol)

    check(cubefold.cumulative_sum(x, axis), x.double().cumsum(axis), atol=1e-3)
    check(cubefold.scan("logsumexp", x, axis), x.double().logcumsumexp(axis))
    signs = torch.where(x > 0, 1.0, -1.0)
    first = torch.ones_like(x.narrow(axis, 0, 1))
    check(
        cubefold.cumulative_prod(signs, axis, include_initial=True),
        torch.cat([first, signs], axis).cumprod(axis),
    )
    values, indices = cubefold.scan("max", x, axis, with_indices=True)
    assert torch.equal(values, x.cummax(axis).values) and torch.equal(x.gather(axis, indices), values)


def test_tensors_are_scanned_in_place_between_offsets(torch: Any, device: str) -> None:
    a, b = torch.ones(100_000, device=device), torch.ones(100_000, device=device)
    offsets = torch.tensor([0, 70_000, 100_000], device=device)
    assert cubefold.scan("recurrence", (a, b), offsets=offsets, out=b) is b
    assert torch.equal(b.cpu(), torch.arange(100_000.0) % 70_000 + 1)
    with pytest.raises(cubefold.InvalidError, match="100001"):
        cubefold.scan("sum", a, offsets=offsets + 1)
        cubefold.synchronize(a)


def test_half_floats_keep_growing(torch: Any, device: str) -> None:
    result = cubefold.cumulative_sum(torch.full((6000,), 0.5, dtype=torch.float16, device=device))
    assert result[-1] == 3000 and torch.equal(result.cpu(), (torch.arange(1, 6001) / 2).half())


@pytest.mark.parametrize("repeats", [1, 50_001])
def test_a_running_max_stays_nan(torch: Any, device: str, repeats: int) -> None:
    x = torch.tensor([4, 9, 9, NAN, 11], device=device).repeat_interleave(repeats)
    assert_array_equal(cubefold.scan("max", x).cpu(), np.repeat([4, 9, 9, NAN, NAN], repeats))


@pytest.mark.parametrize("gap", [1, 50_001])
def test_a_running_logsumexp_gets_past_infinities(torch: Any, device: str, gap: int) -> None:
    x = torch.full((5 * gap,), -INF, device=device)
    x[2 * gap] = x[4 * gap] = 5
    expected = np.repeat([-INF, -INF, 5, 5, 5.6931472], gap)
    assert_allclose(cubefold.scan("logsumexp", x).cpu(), expected, rtol=1e-6)


@pytest.mark.usefixtures("gpu")
def test_a_long_sum_has_one_bit_pattern_beside_other_work(torch: Any) -> None:
    x, other = torch.randn(1 << 26, device="cuda"), torch.randn(4096, 4096, device="cuda")
    first = cubefold.cumulative_sum(x).view(torch.int32)
    torch.cuda.synchronize()
    busy = torch.cuda.Stream()
    for _ in range(100):
        with torch.cuda.stream(busy):
            torch.mm(other, other)
        assert torch.equal(cubefold.cumulative_sum(x).view(torch.int32), first)
    busy.synchronize()


@pytest.mark.usefixtures("gpu")
def test_a_captured_scan_replays_on_new_data(torch: Any) -> None:
    x = torch.zeros(1 << 22, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = cubefold.cumulative_sum(x, include_initial=True)
    for _ in range(2):
        x.normal_()
        graph.replay()
        assert torch.equal(result, cubefold.cumulative_sum(x, include_initial=True))


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("layout", ["contiguous", "transposed", "backwards"])
def test_cupy_arrays_are_scanned(layout: str) -> None:
    cupy = pytest.importorskip("cupy")
    result = cubefold.cumulative_sum(LAYOUTS[layout](cupy.asarray(X)), 1, include_initial=True)
    assert isinstance(result, cupy.ndarray)
    assert_array_equal(result.get(), np.cumulative_sum(LAYOUTS[layout](X), axis=1, include_initial=True))
