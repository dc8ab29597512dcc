"""A verdict on saved logs, with no manifest."""

import os
from collections.abc import Sequence
from pathlib import Path

from relbranch.errors import UsageError
from relbranch.gates.attempts import saved_logs
from relbranch.gates.device import device_watches
from relbranch.gates.findings import Demands
from relbranch.gates.judging import judge
from relbranch.gates.results import Judgement
from relbranch.manifest.gate_model import PLATFORMS, Device
from relbranch.manifest.nodes import nearest_hint
from relbranch.progress import Progress


def triage_logs(
    logs: Sequence[Path], baseline: Sequence[Path], platform: str | None, progress: Progress
) -> Judgement:
    if platform is not None and platform not in PLATFORMS:
        raise UsageError(f"--device cannot be {platform!r}", nearest_hint(platform, PLATFORMS))
    size = sum(os.path.getsize(path) for path in (*logs, *baseline) if os.path.isfile(path))
    with progress.task("Reading", size, in_bytes=True) as advance:
        watches = device_watches(Device(platform))
        jobs, base = saved_logs(logs, watches, advance), saved_logs(baseline, watches, advance)
    return judge(jobs, base, Demands(device=platform is not None))
