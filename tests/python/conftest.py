import os
import subprocess
import sys
import tempfile

import pytest

# Before any library reads them.
_cache = tempfile.TemporaryDirectory(prefix="cubefold-test-")
os.environ["CUBEFOLD_CACHE_DIR"] = os.environ.setdefault("CUBEFOLD_TEST_CACHE_DIR", _cache.name)
os.environ["CUBEFOLD_STRATEGY"] = "inferred"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["OMP_WAIT_POLICY"] = "passive"  # spinning threads crawl on a busy machine


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def gpu():
    import cubefold

    if "cuda:0" not in cubefold.devices():
        pytest.skip("no NVIDIA GPU")


@pytest.fixture(params=["cpu", "cuda"])
def device(request, torch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return request.param


@pytest.fixture
def enabled(torch):
    import cubefold.torch

    cubefold.torch.reset_counts()
    cubefold.torch.enable(always=True)
    yield cubefold.torch
    cubefold.torch.disable()


@pytest.fixture
def plugin():
    import cubefold

    cubefold.load_plugin(os.environ.get("CUBEFOLD_TEST_PLUGIN") or pytest.skip("the plug-in is not built"))


@pytest.fixture
def run_python():
    """Runs code in a process of its own, which a crash or a hang then fails, and gives what it printed."""
    return lambda code, **variables: subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | variables, text=True, timeout=300
    )


def pytest_terminal_summary(terminalreporter):
    """Adds up what tests recorded of how many calls ran on cubefold."""
    totals = {}
    for report in terminalreporter.getreports("passed"):
        for name, value in report.user_properties:
            totals[name] = [a + b for a, b in zip(totals.get(name, [0, 0, 0]), value, strict=True)]
    for name, (samples, ran, trivial) in sorted(totals.items()):
        terminalreporter.write_line(
            f"{name}: {ran} of {samples} samples ran on cubefold; {trivial} others were empty or 0-d"
        )
