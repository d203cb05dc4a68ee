"""The rules of docs/results.md that an interface could break on its own, on each device."""

import math

import pytest

import cubefold

torch = pytest.importorskip("torch")


@pytest.fixture
def tensor(device):
    return lambda values, dtype=torch.float32: torch.tensor(values, dtype=dtype, device=device)


def states(name, *chunks, **parameters):
    return torch.stack([cubefold.to_states(name, chunk, **parameters) for chunk in chunks])


def refused_now_or_later(call, x):
    with pytest.raises(cubefold.InvalidError) as refusal:
        call()
        cubefold.synchronize(x)
    cubefold.synchronize(x)
    return str(refusal.value)


@pytest.mark.parametrize(
    "name, elements, exact", [("prod", list(range(1, 26)), math.factorial(25)), ("sum", [2**62] * 4, 2**64)]
)
def test_integers_count_as_floats_in_a_float_result(tensor, name, elements, exact):
    x = tensor(elements, torch.int64)
    results = [
        cubefold.reduce(name, x, dtype="float64"),
        cubefold.reduce(name, x, out=tensor(0, torch.float64)),
        cubefold.segment_reduce(name, x, size=len(x), out=tensor([0], torch.float64)),
        cubefold.finish_states(name, states(name, x[:2], x[2:]), x.dtype, dtype="float64"),
    ]
    assert [result.item() for result in results] == pytest.approx([exact] * 4, rel=1e-13)


@pytest.mark.parametrize(
    "name, elements, exact",
    [
        ("prod", list(range(64)), 0),
        ("prod", [10, 0.1] * 50, 1),
        ("std", [4e18, -4e18] * 32, 4e18),
        ("std", [3e-25, -3e-25] * 32, 3e-25),
        ("var", [torch.finfo(torch.float32).min] + [0] * 63, math.inf),
    ],
)
def test_nothing_overflows_or_underflows_on_the_way(tensor, name, elements, exact):
    assert cubefold.reduce(name, tensor(elements)).item() == pytest.approx(exact, rel=1e-5, abs=0)


def test_the_variance_of_columns_with_an_outlier_is_finite(tensor):
    x = tensor([[1e19] * 32] + [[0] * 32] * 7)
    assert cubefold.var(x, 0).tolist() == pytest.approx([7 / 64 * 1e38] * 32, rel=1e-5)


def test_the_variance_of_rows_ignores_their_mean(device):
    x = 3e6 + 0.25 * torch.randn(16, 200, generator=torch.Generator().manual_seed(0))
    exact = x.double().var(1, correction=0)
    assert cubefold.var(x.to(device), 1).tolist() == pytest.approx(exact.tolist(), rel=1e-5)


@pytest.mark.parametrize("name, empty", [("min", 127), ("max", -128)])
def test_an_empty_segment_gives_the_end_of_the_results_type(tensor, name, empty):
    x, offsets = tensor([5], torch.int32), tensor([0, 0, 1], torch.int64)
    assert cubefold.segment_reduce(name, x, offsets, dtype="int8").tolist() == [empty, 5]


@pytest.mark.parametrize("step", [cubefold.merge_states, cubefold.finish_states])
@pytest.mark.parametrize(
    "name, made_with, taken_with, dtype",
    [
        ("topk", {"k": 2, "largest": False}, {"k": 2}, "float32"),
        ("var", {"correction": 1}, {}, "float32"),
        ("sum", {}, {}, "float64"),
        ("max", {}, {}, "int32"),
    ],
)
def test_states_are_taken_only_as_they_were_made(tensor, step, name, made_with, taken_with, dtype):
    x = tensor([3, 1, 4, 1, 5])
    made = states(name, x, **made_with)
    assert name in refused_now_or_later(lambda: step(name, made, dtype, **taken_with), x)


def test_states_whose_indices_overlap_are_refused(tensor):
    x = tensor([3, 1, 4, 1, 5, 9])
    overlapping = states("argmax", x[:3], x[3:])
    assert "argmax" in refused_now_or_later(lambda: cubefold.finish_states("argmax", overlapping, x.dtype), x)
    apart = torch.cat([states("argmax", x[:3]), states("argmax", x[3:], first_index=3)])
    assert cubefold.finish_states("argmax", apart, x.dtype) == 5
