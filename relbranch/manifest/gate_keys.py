"""The keys of a gate."""

from relbranch.manifest.gate_model import PLATFORMS
from relbranch.manifest.keys import (
    BOOLEAN,
    COUNT,
    TEXT,
    TEXTS,
    Keys,
    choice,
    either,
    key,
    list_of,
    mapping_of,
    section,
)

_VALUES = mapping_of(TEXT)
_REPORTS = key(TEXTS, "JUnit files that it writes. For a workflow, ARTIFACT or ARTIFACT/PATH.")
_REPEAT = key(COUNT, "Runs of each failing test.")

DEVICE_KEYS: Keys = {"platform": choice(PLATFORMS), "evidence": TEXTS, "fallback": TEXTS}
BASELINE_KEYS: Keys = {"logs": TEXTS, "ref": TEXT, "inputs": _VALUES}
WAIVER_KEYS: Keys = {"test": TEXT, "job": TEXT, "cell": _VALUES, "reason": TEXT, "link": TEXT}
REQUIRED_WAIVER_KEYS = ("test", "reason", "link")
KIND_KEYS: dict[str, Keys] = {
    "run": {
        "env": _VALUES,
        "timeout": key(TEXT, "Such as 90s, 30m or 2h."),
        "lock": key(TEXT, "A lock to hold while it runs, such as one for each GPU."),
        "reports": _REPORTS,
        "rerun": key(TEXTS, "The command that runs one test."),
        "repeat": _REPEAT,
    },
    "workflow": {
        "ref": key(TEXT, "The branch or tag to dispatch on."),
        "inputs": _VALUES,
        "reports": _REPORTS,
        "untied": key(TEXT, "Why nothing ties it to the built code."),
        "repeat": _REPEAT,
    },
    "checks": {},
}
COMMON_KEYS: Keys = {
    "matrix": key(
        either(mapping_of(TEXTS), list_of(_VALUES)), "Lists of values to combine, or a list of cells."
    ),
    "needs": key(TEXTS, "Gates that must pass first."),
    "consumer": key(TEXT, "Run on this consumer's pin."),
    "tests": key(BOOLEAN, "Whether it must run tests."),
    "device": key(either(choice(PLATFORMS), section(DEVICE_KEYS)), "The device that the logs must prove."),
    "baseline": key(either(BOOLEAN, section(BASELINE_KEYS)), "The base's results, to compare with."),
    "outputs": key(_VALUES, "Patterns with one group each, for later gates."),
    "waivers": list_of(section(WAIVER_KEYS, REQUIRED_WAIVER_KEYS)),
}
GATE_KEYS: Keys = {
    "run": key(TEXTS, "An argument list, run in a checkout of the built commit."),
    "workflow": key(TEXT, "OWNER/NAME/FILE.yml, dispatched on GitHub Actions."),
    "checks": key(TEXTS, "Patterns of the branch's check runs and statuses."),
    **COMMON_KEYS,
    **{name: kind for keys in KIND_KEYS.values() for name, kind in keys.items()},
}
GATE = section(GATE_KEYS, one_of=KIND_KEYS)
