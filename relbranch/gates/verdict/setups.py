"""Runners list a set-up, an import or a build as a test only when it fails. One that is mended is not missing."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

from relbranch.gates.parsers.log import ParsedLog, Tally, TestKey

_SETUP = re.compile(
    r"(?<![^. :])(?:"
    r"TestMain|Failure|\[(?:build|setup) failed\]"  # gotestsum and go-junit-report
    r"|initializationError|classMethod|executionError"  # JUnit and Gradle
    r"|(?:setUp|tearDown)(?:Class|Module)(?: \(.*\))?"  # unittest
    r'|"(?:before|after) (?:all|each)" hook.*'  # Mocha
    r"|Test suite failed to run.*"  # Jest
    r")$"
)
_SEPARATOR = re.compile(r"\.py::|\.py$|::|[./]")
_DEEPEST = 20


class TestsThatRan:
    def __init__(self, logs: Sequence[ParsedLog]) -> None:
        self._logs = logs

    def has_mended(self, key: TestKey, failure: Tally) -> bool:
        """Tells whether a failure of the base stood for a file, class or package whose tests now run."""
        suites, groups = self._places
        if setup := _SETUP.search(key.id):
            if (key.within, _parts(key.id[: setup.start()])) in groups:
                return True
            return failure.origin is not None and (key.within, failure.origin.suite) in suites
        # With no name of its own, the failure has that of its file, class or package.
        return (key.within, _parts(key.id)) in groups

    @functools.cached_property
    def _places(self) -> tuple[set[tuple[str, str]], set[tuple[str, tuple[str, ...]]]]:
        suites, groups = set(), set[tuple[str, tuple[str, ...]]]()
        for log in self._logs:
            for key, tally in log.tests.items():
                if tally.runs and not _SETUP.search(key.id):
                    suites.add((key.within, tally.origin.suite if tally.origin else ""))
                    parts = _parts(key.id.partition("[")[0])
                    groups.update(
                        (key.within, parts[:depth]) for depth in range(1, min(len(parts), _DEEPEST))
                    )
        return suites, groups


def _parts(name: str) -> tuple[str, ...]:
    """pytest's report has dots where its log has slashes."""
    return tuple(filter(None, _SEPARATOR.split(name)))
