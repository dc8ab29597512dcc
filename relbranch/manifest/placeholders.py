"""`${{ name }}` in a gate's text. This is how Actions spells it, and no shell or Python line has it by accident."""

import re
from collections.abc import Callable

_PLACEHOLDER = re.compile(r"\$\{\{([^{}]*)\}\}")


def placeholders_in(*texts: str) -> list[str]:
    return [name.strip() for text in texts for name in _PLACEHOLDER.findall(text)]


def fill(text: str, value_of: Callable[[str], str]) -> str:
    """Fills them in one pass, so a value that looks like a placeholder stays text."""
    return _PLACEHOLDER.sub(lambda match: value_of(match[1].strip()), text)
