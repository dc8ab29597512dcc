"""Which tests of several logs and reports are the same test."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

from relbranch.gates.parsers.log import MAX_MESSAGE, ParsedLog, ReportOrigin, Suite, Tally, TestKey

# A suite's name may hold a version, a time or the folder of the checkout.
_VARYING = re.compile(r"(?<![A-Za-z\d])\d[\w.:]*|(?<!\S)(?:[A-Za-z]:)?[/\\]\S*[/\\]")


class _HasOrigin(Protocol):
    @property
    def origin(self) -> ReportOrigin | None: ...


_Test = TypeVar("_Test", bound=_HasOrigin)


def _lasting(origin: ReportOrigin) -> Hashable:
    return *(_VARYING.sub("", text[-MAX_MESSAGE:]) for text in origin[:3]), origin.position


# The closest matches are made first. The host and the report's name may change from run to run.
_LIKENESSES: tuple[Callable[[ReportOrigin], Hashable], ...] = (
    lambda origin: origin,
    lambda origin: origin._replace(host=""),
    lambda origin: origin._replace(report=""),
    lambda origin: origin._replace(host="", report=""),
    _lasting,
)


def align(logs: Sequence[Mapping[TestKey, _Test]]) -> list[dict[TestKey, _Test]]:
    """Numbers the tests so that a test has the same key in each log. Those of the first log keep their keys."""
    if not any(test.origin for log in logs for test in log.values()):
        return list(map(dict, logs))
    known: dict[tuple[str, str], dict[int, ReportOrigin | None]] = defaultdict(dict)
    aligned = []
    for log in logs:
        numbers: dict[TestKey, int] = {}
        for name, keys in _by_name(log).items():
            origins = {key: log[key].origin for key in keys}
            matched = _match(origins, known[name]) if known[name] else {key: key.number for key in keys}
            unused = max(known[name], default=-1) + 1
            matched |= {
                key: number
                for number, key in enumerate((each for each in keys if each not in matched), unused)
            }
            known[name] = {matched[key]: origins[key] for key in keys} | known[name]
            numbers |= matched
        aligned.append({key._replace(number=numbers[key]): test for key, test in log.items()})
    return aligned


def _match(
    origins: Mapping[TestKey, ReportOrigin | None], known: Mapping[int, ReportOrigin | None]
) -> dict[TestKey, int]:
    matched: dict[TestKey, int] = {}
    free = dict(known)
    for likeness in _LIKENESSES:
        alike: dict[Hashable, deque[int]] = defaultdict(deque)
        for number, origin in free.items():
            alike[origin and likeness(origin)].append(number)
        for key, origin in origins.items():
            if key not in matched and (numbers := alike[origin and likeness(origin)]):
                del free[matched.setdefault(key, numbers.popleft())]
        if not free or len(matched) == len(origins):
            return matched
    # A console log gives no origin, so its test is taken for the first of that name in a report.
    key, number = next(key for key in origins if key not in matched), next(iter(free))
    return matched if origins[key] and free[number] else matched | {key: number}


def distinct_ids(logs: Sequence[Mapping[TestKey, Tally]]) -> dict[TestKey, str]:
    """Adds what tells them apart to the ids that several tests of these aligned logs share."""
    shared = {key[:2] for log in logs for key in log if key.number}
    origins = {
        key: test.origin or ReportOrigin()
        for log in logs[::-1]
        for key, test in log.items()
        if key[:2] in shared
    }
    ids = {}
    for keys in _by_name(origins).values():
        labels: list[tuple[str, ...]] = [()] * len(keys)
        for column in zip(*map(origins.__getitem__, keys), strict=True):
            longer = [(*label, part) for label, part in zip(labels, column, strict=True)]
            labels = longer if len(set(longer)) > len(set(labels)) else labels
        for key, label in zip(keys, labels, strict=True):
            ids[key] = f"{key.id} ({', '.join(filter(None, label))})" if any(label) else key.id
    return ids


def _by_name(keys: Iterable[TestKey]) -> dict[tuple[str, str], list[TestKey]]:
    groups = defaultdict(list)
    for key in keys:
        groups[key.within, key.id].append(key)
    return groups


def add_reports(log: ParsedLog, reports: Mapping[str, ParsedLog]) -> None:
    """Adds the JUnit reports, by file name, of the very run that the log shows. Where they differ, the worse counts."""
    if not log.has_runner and any(report.has_failed_test for report in reports.values()):
        log.doubts.clear()  # The log is that of the runner that wrote the reports.
    reported: dict[str, list[Tally]] = defaultdict(list)
    for name, report in reports.items():
        if not report.has_runner:
            report.add_gap(f"{name} is not a JUnit report")
        for key, tally in report.tests.items():
            reported[key.id].append(
                replace(tally, origin=(tally.origin or ReportOrigin())._replace(report=name))
            )
    _use_reported_ids(log, reported)
    # A report does not say in whose output a test stood.
    logged: dict[str, list[TestKey]] = defaultdict(list)
    for key in log.tests:
        logged[key.id].append(key)
    for test, tallies in reported.items():
        _add_reported_test(log, logged[test] or [TestKey("", test)], tallies)
    for report in reports.values():
        for suite in report.unnamed_passes:
            log.count_unnamed(suite)
        log.unnamed_failures += report.unnamed_failures
        log.doubts |= report.doubts
        for gap in report.gaps:
            log.add_gap(gap)


def _add_reported_test(log: ParsedLog, keys: Sequence[TestKey], tallies: Sequence[Tally]) -> None:
    own = [log.tests[key] for key in keys if key in log.tests]
    failures, own_failures = (sum(tally.failures for tally in side) for side in (tallies, own))
    if len(own) == len(tallies) == 1:
        kept = log.tests[keys[0]] = tallies[0] if failures > own_failures else own[0]
        kept.failure_modes = own[0].failure_modes or tallies[0].failure_modes
        kept.message = max(own[0].message, tallies[0].message, key=len)
        kept.reported, kept.origin = max(own[0].reported, tallies[0].reported), tallies[0].origin
    elif (failures, len(tallies)) > (own_failures, len(own)):
        for key in keys:
            log.tests.pop(key, None)
        log.tests |= {TestKey("", keys[0].id, number): tally for number, tally in enumerate(tallies)}
        # The log had counted those that it did not name.
        suite = Suite("", tallies[0].runner)
        passes = (
            sum(each.runs for each in tallies) - failures - (sum(each.runs for each in own) - own_failures)
        )
        log.unnamed_passes[suite] = max(log.unnamed_passes.get(suite, 0) - max(passes, 0), 0)
        log.unnamed_failures = max(log.unnamed_failures - (failures - own_failures), 0)


def _use_reported_ids(log: ParsedLog, reported: Mapping[str, Sequence[Tally]]) -> None:
    """pytest prints paths from the working folder, and reports them from its rootdir. One path ends with the other."""
    printed = {key.id for key in log.tests}
    strays = [key for key, tally in log.tests.items() if tally.runner == "pytest" and key.id not in reported]
    whole: dict[str, str] = {}
    tails = defaultdict(list)
    for test in reported if strays else ():
        if test not in printed:
            for number, tail in enumerate(_tails(test)):
                tails[tail].append(test)
                whole |= {} if number else {tail: test}
    for key in strays:
        own = list(_tails(key.id))
        fitting = [whole[tail] for tail in own if tail in whole][:1] or tails[own[0]]
        if len(fitting) == 1 and (renamed := key._replace(id=fitting[0])) not in log.tests:
            log.tests[renamed] = log.tests.pop(key)


def _tails(test: str) -> Iterator[str]:
    """Gives a pytest id with dots for its separators, and then the same with ever fewer leading parts."""
    path, bracket, parameters = test.partition("[")
    parts = [part for part in re.split(r"\.py::|::|[./\\]", path) if part][-20:]
    return (".".join(parts[start:]) + bracket + parameters for start in range(len(parts) or 1))
