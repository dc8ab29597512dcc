"""A verdict on saved logs, with no manifest."""

import os
from collections.abc import Sequence
from pathlib import Path

from relbranch.errors import UsageError
from relbranch.gates.device import device_patterns
from relbranch.gates.parsers.scanner import Patterns, parse_log
from relbranch.gates.reasons import UNRECOGNISED
from relbranch.gates.results import Evaluation
from relbranch.gates.store import Attempt, Jobs
from relbranch.gates.verdict.evaluation import evaluate
from relbranch.gates.verdict.policy import Policy
from relbranch.manifest.gate_model import PLATFORMS, Device
from relbranch.manifest.nodes import nearest_hint
from relbranch.progress import Advance, Progress

Paths = Sequence[str | os.PathLike[str]]


def triage(logs: Paths, baseline: Paths, device: str | None, progress: Progress) -> Evaluation:
    if not logs:
        raise UsageError("no log is named", "give a test log or a JUnit report")
    if device is not None and device not in PLATFORMS:
        raise UsageError(f"--device cannot be {device!r}", nearest_hint(device, PLATFORMS))
    size = sum(os.path.getsize(path) for path in (*logs, *baseline) if os.path.isfile(path))
    with progress.task("Reading", size, in_bytes=True) as advance:
        patterns = device_patterns(Device(device))
        jobs, base = saved_logs(logs, patterns, advance), saved_logs(baseline, patterns, advance)
    return evaluate(jobs, base, Policy(device=device is not None))


def saved_logs(paths: Paths, patterns: Patterns, advance: Advance | None = None) -> Jobs:
    """Reads logs on disk as the attempts at one job."""
    attempts = [Attempt(parse_log(path, patterns, advance), log=str(path)) for path in map(Path, paths)]
    for attempt in attempts:
        if not attempt.parsed.has_runner and not attempt.parsed.gaps:
            attempt.log_error = f"{attempt.log} is not recognised: {UNRECOGNISED}"
        elif len(attempts) > 1:
            attempt.parsed.gaps = [f"{attempt.log}: {gap}" for gap in attempt.parsed.gaps]
    return {"": attempts} if attempts else {}
