"""A release branch as an audit sees it: its base, the changes of upstream's that it took, and its own."""

from __future__ import annotations

from relbranch.history.changes import Change
from relbranch.history.copies.parts import Part, parts_between
from relbranch.history.copies.sources import landing_of, named_source
from relbranch.history.copies.versions import landed_version
from relbranch.history.presence.answers import presence
from relbranch.history.presence.branches import Branch
from relbranch.history.pulls.ranges import cancelling_pairs
from relbranch.history.repository import IndexedRepository


class AuditedBranch:
    def __init__(self, repository: IndexedRepository, name: str, tip: str, base: str) -> None:
        self.repository, self.name, self.base = repository, name, base
        self.branch = Branch(repository, tip)
        self.backports: dict[str, list[Part]] = {}
        """The parts that are copies or early versions, by the commit that landed them on upstream."""
        self.sources: dict[str, list[str]] = {}
        """The commits that those parts are copies of, which may be only some of a merge's own."""
        self.own: dict[str, list[Part]] = {}
        """The other parts, by the branch's commit that holds them."""
        main = repository.upstream_tip
        found = parts_between(
            repository, base, tip, [repository.index.last_shared(main, tip) or base], proves_picks=False
        )
        standing = [part for own in found.values() for part in own if not part.dropped_by]
        pairs = cancelling_pairs(repository, [part.commit for part in standing])
        for part in standing:
            is_cancelled = part.commit in pairs or part.commit in pairs.values()
            if (
                is_cancelled
                or not repository.files(part.change)
                or repository.is_on_main_line(part.within[0])
            ):
                continue
            if source := named_source(repository, part) or landed_version(repository, part.change, main):
                landing = landing_of(repository, source)
                self.backports.setdefault(landing, []).append(part)
                self.sources.setdefault(landing, []).append(source)
            else:
                self.own.setdefault(part.within[0], []).append(part)

    def holds(self, landing: str) -> bool:
        """Tells whether it has not taken a backported change out again."""
        return presence(self.branch, Change(landing)).status in ("present", "unknown")

    def lacks(self, commit: str) -> bool:
        """Only a certain answer makes a finding."""
        return commit not in self.backports and presence(self.branch, Change(commit)).status == "absent"
