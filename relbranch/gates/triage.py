"""A verdict on saved logs, with no manifest."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from relbranch.errors import UsageError
from relbranch.gates.device import device_watches
from relbranch.gates.judging import Demands, flaws_of, judge, saved_logs, with_reason
from relbranch.gates.results import Judgement
from relbranch.manifest.gate_model import PLATFORMS, Device
from relbranch.manifest.nodes import nearest_cure
from relbranch.progress import Progress


def triage_logs(
    logs: Sequence[Path], baseline: Sequence[Path], platform: str | None, progress: Progress
) -> Judgement:
    if platform is not None and platform not in PLATFORMS:
        raise UsageError(f"--device cannot be {platform!r}", nearest_cure(platform, PLATFORMS))
    size = sum(os.path.getsize(path) for path in (*logs, *baseline) if os.path.isfile(path))
    with progress.task("Reading", size, in_bytes=True) as advance:
        jobs = saved_logs(logs, device_watches(Device(platform)), advance)
        base = saved_logs(baseline, advance=advance)
    judgement = judge(jobs, base, Demands(device=platform is not None))
    # The comparison was asked for, so a baseline that cannot give one is more than a remark.
    useless = [each for each in base.get("", ()) if not each.reading.ran_tests]
    if useless:
        cause = f"the baseline is of no use: {next(iter(flaws_of({'': useless})), 'no tests ran')}"
        return with_reason(replace(judgement, notes=()), "inconclusive", cause)
    return judgement
