from collections.abc import Callable, Sequence
from typing import Any

class Suite:
    """A list of cases on one device. With a thread pool, the CPU's limit and cache emptying run on it."""

    def __init__(
        self,
        path: str,
        families: Sequence[str],
        device: str,
        cupti: str | None,
        thread_pool: tuple[int, int] | None,
    ) -> None: ...
    def __len__(self) -> int: ...
    def model(self) -> str: ...
    def fields(self, i: int, /) -> dict[str, Any]:
        """What Case.of takes."""
    def arrays(self, i: int, /) -> list[Any]:
        """The flat storage of each input, for from_dlpack. Valid until the next call."""
    def judge(self, i: int, results: Sequence[Any], most_results: int, /) -> tuple[str | None, int, bool]:
        """Holds results of the last arrays(), in cubefold's default memory order, to the reference.

        Gives the first mismatch, how many results may be anything, and whether it took a sample.
        """
    def limit(self, i: int, /) -> float:
        """Times the limit of that case, in microseconds."""
    def time(self, call: Callable[[], object], calls: int, /) -> float:
        """The median microseconds on a cold cache."""
