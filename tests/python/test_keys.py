"""reduce_by_key, group, and gathered segments."""

from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cubefold

RANDOM = np.random.default_rng(0)
COUNT, SIZE = 3000, 41
X = RANDOM.integers(-9, 10, (COUNT, 6)).astype(np.float32)
KEYS = RANDOM.integers(-1, SIZE - 1, COUNT)  # the last key has no elements
ROWS = RANDOM.integers(0, 50, COUNT)
WEIGHTS = RANDOM.integers(-2, 3, COUNT).astype(np.float32)


def by_key(function: Any, x: Any, fill: float = 0) -> Any:
    """A NumPy reduction of each key's rows."""
    parts = [x[np.flatnonzero(np.equal(KEYS, key))] for key in range(SIZE)]
    return np.array([function(part, axis=0) if len(part) else np.full(x.shape[1:], fill) for part in parts])


@pytest.fixture(params=["keys", "groups"])
def keys(request: pytest.FixtureRequest) -> tuple[Any, ...]:
    """The arguments that give KEYS and SIZE."""
    return (KEYS, SIZE) if request.param == "keys" else (cubefold.group(KEYS, SIZE),)


class TestAgainstNumPy:
    @pytest.mark.parametrize("name", ["sum", "mean", "max", "min", "var"])
    @pytest.mark.parametrize("x", [X, X[::-1, 0]], ids=["rows", "elements"])
    def test_values(self, name: str, x: Any, keys: tuple[Any, ...]) -> None:
        expected = by_key(getattr(np, name), x, -7).astype(np.float32)
        assert_allclose(cubefold.reduce_by_key(name, x, *keys, fill=-7), expected, rtol=1e-5, strict=True)

    def test_any_axis(self, keys: tuple[Any, ...]) -> None:
        assert_array_equal(cubefold.reduce_by_key("sum", X.T, *keys, axis=-1), by_key(np.sum, X).T)

    def test_indices_count_along_the_whole_axis(self, keys: tuple[Any, ...]) -> None:
        values, indices = cubefold.reduce_by_key("max", X, *keys, with_indices=True, fill=5)
        assert_array_equal(values, by_key(np.max, X, 5))
        masked = [np.where(np.equal(KEYS, key)[:, None], X, -np.inf) for key in range(SIZE - 1)]
        assert_array_equal(indices, [*np.argmax(masked, axis=1), [-1] * 6])

    def test_parameters_and_types(self, keys: tuple[Any, ...]) -> None:
        result = cubefold.reduce_by_key("std", X, *keys, correction=1, dtype="float64", fill=0)
        expected = by_key(lambda part, axis: part.std(axis, ddof=1), X.astype(np.float64))
        assert_allclose(result, expected, rtol=1e-5, strict=True)
        best = cubefold.reduce_by_key("topk", X[:, 0], *keys, k=2)
        assert_array_equal(best[:-1], [np.sort(X[np.equal(KEYS, key), 0])[:-3:-1] for key in range(SIZE - 1)])

    @pytest.mark.parametrize("name", ["sum", "mean"])
    def test_gathered_and_weighted_rows(self, name: str, keys: tuple[Any, ...]) -> None:
        result = cubefold.reduce_by_key(name, X[:50], *keys, gather=ROWS, weights=WEIGHTS, fill=0)
        assert_allclose(result, by_key(getattr(np, name), X[ROWS] * WEIGHTS[:, None]), rtol=1e-6)

    def test_out_is_overwritten_or_folded_into(self, keys: tuple[Any, ...]) -> None:
        out = np.ones((6, SIZE), np.float32).T
        assert cubefold.reduce_by_key("sum", X, *keys, out=out, accumulate=True) is out
        assert_array_equal(out, by_key(np.sum, X) + 1)
        cubefold.reduce_by_key("sum", X, *keys, out=out)
        assert_array_equal(out, by_key(np.sum, X))

    def test_several_inputs_meet_in_order(self, keys: tuple[Any, ...]) -> None:
        result = cubefold.reduce_by_key("recurrence", (np.float32(0), X), *keys)
        assert_array_equal(result, by_key(lambda part, axis: part[-1], X))

    @pytest.mark.parametrize("dtype", ["int32", "int64", "uint32", "uint64"])
    @pytest.mark.parametrize("size", [50, 100_000])
    def test_a_sum_is_bincount(self, dtype: str, size: int) -> None:
        keys = np.random.default_rng(size).integers(0, size, COUNT)
        result = cubefold.reduce_by_key("sum", WEIGHTS, keys.astype(dtype), size, allow_atomics=True)
        assert_array_equal(result, np.bincount(keys, WEIGHTS, size))

    @pytest.mark.parametrize("index_dtype", [None, "int64"])
    def test_group_is_a_stable_sort(self, index_dtype: str | None) -> None:
        groups = cubefold.group(KEYS, SIZE, index_dtype=index_dtype)
        assert groups.size == SIZE and groups.positions.dtype == groups.offsets.dtype == (
            index_dtype or "int32"
        )
        assert_array_equal(groups.positions, np.argsort(np.where(KEYS < 0, SIZE, KEYS), kind="stable"))
        assert_array_equal(np.diff(groups.offsets), np.bincount(KEYS[KEYS >= 0], minlength=SIZE))

    def test_no_elements_and_no_keys(self) -> None:
        assert_array_equal(cubefold.reduce_by_key("max", X[:0], KEYS[:0], 2, fill=3), np.full((2, 6), 3))
        assert_array_equal(
            cubefold.reduce_by_key("sum", X[:0], cubefold.group(KEYS[:0], 2)), np.zeros((2, 6))
        )
        assert cubefold.reduce_by_key("sum", X[:0], cubefold.group(KEYS[:0], 0)).shape == (0, 6)

    def test_a_named_plan_is_used(self) -> None:
        assert_array_equal(
            cubefold.reduce_by_key("sum", X, KEYS, SIZE, strategy="keys-sorted"), by_key(np.sum, X)
        )
        with pytest.raises(cubefold.InvalidError, match="nonsense"):
            cubefold.reduce_by_key("sum", X, KEYS, SIZE, strategy="nonsense")

    def test_segments_cut_the_gathered_indices(self) -> None:
        out, offsets = np.ones((2, 6), np.float32), np.array([0, 0, COUNT])
        cubefold.segment_reduce("sum", X[:50], offsets, gather=ROWS, validate=True, out=out, accumulate=True)
        assert_array_equal(out, [np.ones(6), X[ROWS].sum(0) + 1])
        with pytest.raises(cubefold.InvalidError, match=str(COUNT)):
            cubefold.segment_reduce("sum", X, offsets, gather=ROWS[:10], validate=True)


@pytest.mark.parametrize(
    "arguments, words",
    [
        ({"size": None}, "keys and a size"),
        ({"size": -1}, "size is -1"),
        ({"keys": KEYS[1:]}, "2999 keys"),
        ({"keys": WEIGHTS}, "not f32"),
        ({"weights": WEIGHTS[1:]}, "2999 weights"),
        ({"accumulate": True}, "needs an out"),
        ({"accumulate": True, "out": np.zeros((SIZE, 6), np.float32), "fill": 0}, "no fill"),
        ({"dtype": "int32", "fill": 0.5}, "fill is 0.5"),
    ],
)
def test_mistakes_are_named(arguments: dict[str, Any], words: str) -> None:
    with pytest.raises(cubefold.InvalidError, match=words):
        cubefold.reduce_by_key("sum", X, **{"keys": KEYS, "size": SIZE, **arguments})


def test_groups_refuse_another_size() -> None:
    with pytest.raises(cubefold.InvalidError, match=f"grouped with {SIZE}"):
        cubefold.reduce_by_key("sum", X, cubefold.group(KEYS, SIZE), SIZE + 1)


@pytest.mark.parametrize("name, theirs", [("sum", "sum"), ("mean", "mean"), ("max", "amax"), ("min", "amin")])
@pytest.mark.parametrize("accumulate", [False, True])
def test_tensors_match_scatter_reduce(
    torch: Any, device: str, name: str, theirs: str, accumulate: bool
) -> None:
    x, keys = torch.tensor(X, device=device), torch.tensor(ROWS, device=device)
    out = torch.full((60, 6), 2.0, device=device)
    expected = out.scatter_reduce(0, keys[:, None].expand_as(x), x, theirs, include_self=accumulate)
    cubefold.reduce_by_key(name, x, keys, 60, out=out, accumulate=accumulate, fill=None if accumulate else 2)
    torch.testing.assert_close(out, expected)


@pytest.mark.parametrize(
    "name, is_weighted", [("sum", True), ("sum", False), ("mean", False), ("max", False)]
)
def test_gathered_segments_match_embedding_bag(torch: Any, device: str, name: str, is_weighted: bool) -> None:
    table, rows = torch.tensor(X[:50], device=device), torch.tensor(ROWS, device=device)
    weights = torch.tensor(WEIGHTS, device=device) if is_weighted else None
    offsets = torch.tensor([0, 0, 7, 2000, 2000, COUNT], device=device)
    expected = torch.nn.functional.embedding_bag(
        rows, table, offsets[:-1], mode=name, per_sample_weights=weights
    )
    result = cubefold.segment_reduce(name, table, offsets=offsets, gather=rows, weights=weights, fill=0)
    torch.testing.assert_close(result, expected)


@pytest.mark.parametrize("repeats", [1, 50_001])
@pytest.mark.parametrize("strategy", ["inferred", "keys-sorted"])
def test_a_max_keeps_nan_and_negatives(torch: Any, device: str, repeats: int, strategy: str) -> None:
    x = torch.tensor([np.nan, 2, -6, -4], device=device).repeat_interleave(repeats)
    keys = torch.tensor([1, 1, 0, 0], device=device).repeat_interleave(repeats)
    assert_array_equal(
        cubefold.reduce_by_key("max", x, keys, 3, fill=9, strategy=strategy).cpu(), [-4, np.nan, 9]
    )


@pytest.mark.parametrize("each", [1024, 65_536])
@pytest.mark.parametrize("strategy", ["inferred", "keys-sorted"])
def test_a_bf16_sum_keeps_growing(torch: Any, device: str, each: int, strategy: str) -> None:
    x, keys = (
        torch.ones(3 * each, dtype=torch.bfloat16, device=device),
        torch.arange(3 * each, device=device) % 3,
    )
    result = cubefold.reduce_by_key("sum", x, keys, 3, strategy=strategy)
    assert result.dtype == torch.bfloat16 and result.tolist() == [each] * 3


def test_bad_keys_and_indices_are_raised_once(torch: Any, device: str) -> None:
    x, good = torch.ones(4, 2, device=device), torch.tensor([0, 1, 1, 2], device=device)
    bad = torch.tensor([0, 77, 1, 2], device=device)
    calls: list[tuple[Any, str]] = [
        (lambda: cubefold.reduce_by_key("sum", x, bad, 3), "key is 77"),
        (lambda: cubefold.group(bad, 3), "key is 77"),
        (lambda: cubefold.reduce_by_key("sum", x, good, 3, gather=bad), "gather is 77"),
        (lambda: cubefold.segment_reduce("sum", x, size=2, gather=-bad.clamp(min=77)), "gather is -77"),
    ]
    for call, words in calls:
        with pytest.raises(cubefold.InvalidError, match=words):
            call()
            cubefold.synchronize(x)
        assert cubefold.reduce_by_key("sum", x, good, 3).tolist() == [[1, 1], [2, 2], [1, 1]]


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("size", [10, 100_000])
def test_a_captured_call_replays_on_new_keys_with_the_same_bits(torch: Any, size: int) -> None:
    x, keys = torch.randn(1 << 20, device="cuda"), torch.zeros(1 << 20, dtype=torch.int64, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        direct = cubefold.reduce_by_key("sum", x, keys, size)
        grouped = cubefold.reduce_by_key("sum", x, cubefold.group(keys, size))
    for _ in range(2):
        keys.random_(size)
        graph.replay()
        assert torch.equal(direct, cubefold.reduce_by_key("sum", x, keys, size))
        assert torch.equal(grouped, cubefold.reduce_by_key("sum", x, cubefold.group(keys, size)))


def check_library(convert: Any, to_numpy: Any) -> None:
    x, keys, rows, weights = map(convert, (X[:50], KEYS.astype(np.int32), ROWS.astype(np.int32), WEIGHTS))
    for given in ((keys, SIZE), (cubefold.group(keys, SIZE),)):
        result = cubefold.reduce_by_key("sum", x, *given, gather=rows, weights=weights)
        assert isinstance(result, type(x))
        assert_array_equal(to_numpy(result), by_key(np.sum, X[ROWS] * WEIGHTS[:, None]))


@pytest.mark.parametrize("platform", ["cpu", "cuda"])
def test_jax_arrays_are_reduced_by_key(platform: str) -> None:
    jax = pytest.importorskip("jax")
    try:
        place = jax.devices(platform)[0]
    except RuntimeError:
        pytest.skip("JAX has no GPU")
    check_library(lambda array: jax.device_put(array, place), np.asarray)


@pytest.mark.usefixtures("gpu")
def test_cupy_arrays_are_reduced_by_key() -> None:
    cupy = pytest.importorskip("cupy")
    check_library(cupy.asarray, cupy.asnumpy)
