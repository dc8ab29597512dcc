"""How the library reports long work without doing terminal I/O."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], None]


class Progress:
    """Says nothing. The command line substitutes one that draws."""

    @contextmanager
    def task(self, title: str, total: int | None = None, *, in_bytes: bool = False) -> Iterator[Advance]:
        yield lambda amount: None

    def note(self, message: str) -> None:
        """A remark for the person watching, which is no part of the result."""
