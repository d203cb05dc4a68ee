from pathlib import Path

import pytest

import cubefold

torch = pytest.importorskip("torch")
assert_close = torch.testing.assert_close
ROOT = Path(__file__).parents[2]


def numbers(device, dtype=torch.float32):
    return torch.randint(0, 9, (6, 50), generator=torch.Generator().manual_seed(0)).to(device, dtype)


def test_enable_takes_over_and_disable_gives_back(device, enabled):
    x = numbers(device)
    enabled.enable()  # a second time changes nothing
    ours = [x.sum(), x.mean(1), x.norm(), torch.var(x), x.to(torch.complex64).sum()]
    counts = {"linalg_vector_norm": (1, 0), "mean": (1, 0), "sum": (1, 1), "var": (1, 0)}
    assert enabled.counts() == counts
    enabled.disable()
    assert_close(ours, [x.sum(), x.mean(1), x.norm(), torch.var(x), x.to(torch.complex64).sum()])
    assert enabled.counts() == counts


def test_disable_is_safe_while_other_threads_reduce(run_python):
    printed = run_python("""
import sys, threading, time, torch, cubefold
x, done, wrong = torch.ones(64, 512), threading.Event(), []
cubefold.torch.enable()

def keep_reducing():
    while not done.is_set():
        if not torch.equal(x.sum(0), torch.full((512,), 64.0)):
            wrong.append(1)

threads = [threading.Thread(target=keep_reducing) for _ in range(4)]
sys.setswitchinterval(1e-5)
for thread in threads:
    thread.start()
for turn in range(300):
    cubefold.torch.disable()
    time.sleep(0.0005)
    cubefold.torch.enable("inferred" if turn % 2 else None)
    time.sleep(0.0005)
alive = sum(thread.is_alive() for thread in threads)
done.set()
print(alive, len(wrong), cubefold.torch.counts()["sum"].ran > 0)
""")
    assert printed == "4 0 True\n"


def test_enable_with_another_strategy_chooses_afresh(enabled, monkeypatch):
    x, strategies, prepare = numbers("cpu"), [], enabled._core.prepare

    def watch(*args, **how):
        strategies.append(how["strategy"])
        return prepare(*args, **how)

    monkeypatch.setattr(enabled._core, "prepare", watch)
    for strategy in ("inferred", "inferred", "autotune"):
        enabled.enable(strategy)
        x.sum(0)
    assert strategies == ["inferred", "autotune"]


@pytest.mark.parametrize("name", ["sum", "mean", "prod"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_enable_converts_elements_as_pytorch_does(device, enabled, name, dtype):
    sources = [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int32]
    rows = torch.tensor([[1e5, -1e5, 3], [2049, -2048, 2], [257, -256, 2]], device=device)
    inputs = [rows.to(source) for source in sources]

    def results():
        return [(getattr(x, name)(1, dtype=dtype), getattr(x[1], name)(dtype=dtype)) for x in inputs]

    ours = results()
    assert enabled.counts()[name] == (2 * len(inputs), 0)
    enabled.disable()
    assert_close(ours, results(), equal_nan=True)


def test_a_tensor_that_is_not_aligned_falls_back(enabled):
    def unaligned(length):
        return torch.frombuffer(bytearray(4 * length + 1), dtype=torch.float32, offset=1)

    x = unaligned(8).fill_(2)
    assert torch.full((8,), 2.0).sum() == 16 and enabled.counts() == {"sum": (1, 0)}
    assert x.sum() == 16 and enabled.counts() == {"sum": (1, 1)}


def test_enable_tells_calls_apart(device, enabled):
    x = numbers(device)
    calls = [
        lambda t: t.sum(0), lambda t: t.sum(1), lambda t: t.sum((0, 1)), lambda t: t.sum(1, True),
        lambda t: t.sum(1, dtype=torch.float64),
        lambda t: (t.detach() / 2).sum(1, dtype=torch.int32),
        lambda t: t.var(1, correction=0), lambda t: t.var(1, correction=0.5), lambda t: t.var(1),
        lambda t: t.norm(1, 1), lambda t: t.norm(2, 1), lambda t: t.topk(2)[0], lambda t: t.topk(3)[0],
        lambda t: t.topk(2, largest=False)[0],
    ]  # fmt: skip
    tensors = [x, x + 1, x[:5], x.T.contiguous().T, x.double(), torch.nn.Parameter(x), torch._neg_view(x)]
    ours = [call(tensor) for tensor in tensors * 2 for call in calls]
    assert sum(count.ran for count in enabled.counts().values()) == len(ours)
    enabled.disable()
    assert_close(ours, [call(tensor) for tensor in tensors * 2 for call in calls])


def test_enable_follows_what_is_in_no_argument(device, enabled):
    x = numbers(device, torch.int32)
    assert x.logsumexp(1).dtype == torch.float32
    torch.set_default_dtype(torch.float64)
    try:
        assert x.logsumexp(1).dtype == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    with torch.inference_mode():
        assert x.sum(1).is_inference()
    assert not x.sum(1).is_inference()


def test_enable_keeps_pytorchs_errors(device, enabled):
    with pytest.raises(IndexError, match="Dimension out of range"):
        numbers(device).sum(5)
    with pytest.raises(cubefold.InvalidError, match="quickest"):
        enabled.enable("quickest")


def test_enable_keeps_vmap_and_second_derivatives(device, enabled):
    x = numbers(device, torch.float64)[:2, :4] + torch.arange(4, device=device) / 8
    assert_close(torch.vmap(torch.sum)(x), x @ torch.ones_like(x[0]))
    assert torch.autograd.gradgradcheck(lambda x: x.logsumexp(1) * x.var(1), x.requires_grad_())
    assert enabled.counts()["logsumexp"].ran > 0


def test_a_transformer_trains_and_samples_the_same(device, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    import transformer

    theirs, ours = transformer.run(device, use_cubefold=False), transformer.run(device, use_cubefold=True)
    assert_close(ours.losses, theirs.losses)
    assert_close(ours.weights, theirs.weights)
    assert torch.equal(ours.tokens, theirs.tokens)
    assert {"amax", "linalg_vector_norm", "logsumexp", "mean", "sum", "topk", "var"} <= set(ours.counts)
    assert all(count.fell_back == 0 for count in ours.counts.values()) and not theirs.counts
