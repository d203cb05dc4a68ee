"""Six operations written in Python. Each runs on every device and layout. Run this file to try them."""

from typing import Any

import numpy as np

import cubefold
from cubefold import math
from cubefold.math import Value

State = Any  # a value or a number, or a tuple of them


class SkewAndKurtosis(cubefold.Instruction):
    def identity(self) -> State:
        return 0, 0, 0, 0, 0  # the count, the mean, and the sums of three powers of the deviations

    def lift(self, x: Value, index: Value) -> State:
        return 1, x, 0, 0, 0

    def combine(self, a: State, b: State) -> State:
        (m, a1, a2, a3, a4), (n, b1, b2, b3, b4) = a, b
        d = (b1 - a1) / math.maximum(m + n, 1)
        cross = (d * m) * (d * n) * (m + n)
        third = a3 + b3 + cross * d * (m - n) + 3 * d * (m * b2 - n * a2)
        fourth = a4 + b4 + d * d * (cross * (m * m - m * n + n * n) + 6 * (m * m * b2 + n * n * a2))
        return m + n, a1 + d * n, a2 + b2 + cross, third, fourth + 4 * d * (m * b3 - n * a3)

    def finish(self, s: State, count: Value) -> State:
        return s[3] / s[2] * math.sqrt(count / s[2]), s[4] / s[2] * (count / s[2]) - 3


class WeightedCovariance(cubefold.Instruction):
    inputs = 3

    def identity(self) -> State:
        return 0, 0, 0, 0  # the weight, the two means, and the weighted products of the deviations

    def lift(self, x: Value, y: Value, weight: Value, index: Value) -> State:
        return weight, x, y, 0

    def combine(self, a: State, b: State) -> State:
        weight, dx, dy = a[0] + b[0], b[1] - a[1], b[2] - a[2]
        share = math.where(weight == 0, 0, b[0] / weight)
        return weight, a[1] + dx * share, a[2] + dy * share, a[3] + b[3] + dx * dy * a[0] * share

    def finish(self, s: State, count: Value) -> State:
        return s[3] / s[0]


class Entropy(cubefold.Instruction):
    """Of the softmax of logits, in one pass."""

    def identity(self) -> State:
        return -1e28, 0, 0  # the greatest logit m, and the sums of exp(x - m) and of (x - m) * exp(x - m)

    def lift(self, x: Value, index: Value) -> State:
        return math.maximum(x, -1e28), 1, 0

    def combine(self, a: State, b: State) -> State:
        leads = a[0] > b[0]
        high, low = math.where(leads, a, b), math.where(leads, b, a)
        gap = low[0] - high[0]
        scale = math.exp(gap)
        return high[0], high[1] + low[1] * scale, high[2] + (low[2] + low[1] * gap) * scale

    def finish(self, s: State, count: Value) -> State:
        return math.log(s[1]) - s[2] / s[1]


class Histogram(cubefold.Instruction):
    """Counts the elements in each of 256 equal bins from 0 to 1."""

    length, dtype = 256, "int64"

    def identity(self) -> State:
        return 0

    def lift(self, x: Value, entry: Value, index: Value) -> State:
        return math.floor(x * self.length) == entry

    def combine(self, a: State, b: State) -> State:
        return a + b


class Affine(cubefold.Instruction):
    """The recurrence h = a * h + b. The state is the a and the b of one step that stands for many."""

    inputs, ordered = 2, True

    def identity(self) -> State:
        return 1, 0

    def lift(self, a: Value, b: Value, index: Value) -> State:
        return a, b

    def combine(self, first: State, then: State) -> State:
        return first[0] * then[0], first[1] * then[0] + then[1]

    def finish(self, s: State, count: Value) -> State:
        return s[1]


@cubefold.fuse
def gated_rms_norm(x: Any, gate: Any, weight: Any, eps: float = 1e-6) -> Any:
    gated = x * gate * math.sigmoid(gate)
    return gated * math.rsqrt(cubefold.mean(gated * gated, axis=-1, keepdims=True) + eps) * weight


if __name__ == "__main__":
    x, y, w = np.random.default_rng(0).random((3, 2, 1000), np.float32)
    print("skewness and kurtosis:", cubefold.reduce(SkewAndKurtosis(), x, axis=1))
    print("weighted covariance:", cubefold.reduce(WeightedCovariance(), (x, y, w), axis=1))
    print("entropy:", cubefold.reduce(Entropy(), x, axis=1))
    print("the first bins:", cubefold.reduce(Histogram(), x)[:8])
    print("the last steps:", cubefold.scan(Affine(), (x, y), axis=1)[0, -3:])
    print("gated RMS norm:", gated_rms_norm(x, y, w[0])[0, :3])
