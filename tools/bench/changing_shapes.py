"""The time of 300 steps whose shapes keep changing: with an empty cache, from the disk cache, and in PyTorch.

A step takes the mean over t and the variance over the last axis of [b, t, 768], and the logsumexp of
[b, 8, t], for a random b up to 32 and t up to 2,048. Each run is a process of its own.
"""

import importlib
import os
import random
import subprocess
import sys
import tempfile
import time

import cubefold

STEPS, MOST_B, MOST_T, WIDTH = 300, 32, 2048, 768


def run(title: str) -> None:
    torch = importlib.import_module("torch")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    wait = torch.get_device_module(device).synchronize
    library = torch if title == "PyTorch" else cubefold
    data = torch.randn(MOST_B * MOST_T * WIDTH, device=device)
    dice = random.Random(int(os.environ.get("SEED", "0")))
    times = []
    for _ in range(STEPS):
        b, t = dice.randint(1, MOST_B), dice.randint(1, MOST_T)
        x, scores = data[: b * t * WIDTH].view(b, t, WIDTH), data[: b * 8 * t].view(b, 8, t)
        wait()
        start = time.perf_counter()
        library.mean(x, 1), library.var(x, 2), library.logsumexp(scores, 2)
        wait()
        times.append(time.perf_counter() - start)
    slow = sum(taken > 0.01 for taken in times)
    slowest = max(times) * 1e3
    print(f"{title:12} {sum(times):6.3f} s, the slowest step {slowest:5.1f} ms, {slow} steps over 10 ms")


def main() -> None:
    if len(sys.argv) > 1:
        run(sys.argv[1])
        return
    with tempfile.TemporaryDirectory() as folder:
        caches = {"CUBEFOLD_CACHE_DIR": folder, "CUBEFOLD_CACHE": "on", "CUDA_CACHE_DISABLE": "1"}
        for title in ["empty cache", "disk cache", "PyTorch"]:
            subprocess.run([sys.executable, __file__, title], env=os.environ | caches, check=True)


if __name__ == "__main__":
    main()
