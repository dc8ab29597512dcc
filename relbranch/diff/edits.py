"""A run of lines that a diff replaces."""

from typing import NamedTuple


class Edit(NamedTuple):
    """The old lines `start:end` became the new lines `new_start:new_end`, counted from 0."""

    start: int
    end: int
    new_start: int
    new_end: int
