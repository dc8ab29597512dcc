"""What is wrong with a resolution of a file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

HarmKind = Literal["undefined", "doubled", "syntax", "loses-pick", "loses-branch"]


@dataclass(frozen=True)
class ProposalProblem:
    kind: HarmKind
    message: str
    """The end of a sentence that starts with "it"."""
    name: str | None = None
    """The name, or the first of the lines, that it is about."""
    line: int | None = None
    """Counted from 1, in the resolved file. A line that is lost has none."""

    @property
    def breaks_the_file(self) -> bool:
        """A conflict may leave no way but to lose something. It never calls for one of these."""
        return self.kind in ("undefined", "doubled", "syntax")

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "name": self.name, "line": self.line, "message": self.message}
