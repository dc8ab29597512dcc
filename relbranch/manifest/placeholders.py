"""`${{ name }}` in a gate's text. Actions' spelling, which no shell or Python one-liner uses by accident."""

import re
from collections.abc import Callable

_PLACEHOLDER = re.compile(r"\$\{\{([^{}]*)\}\}")


def placeholders_in(*texts: str) -> list[str]:
    return [name.strip() for text in texts for name in _PLACEHOLDER.findall(text)]


def fill(text: str, value_of: Callable[[str], str]) -> str:
    """One pass, so a value that looks like a placeholder stays text."""
    return _PLACEHOLDER.sub(lambda match: value_of(match[1].strip()), text)
