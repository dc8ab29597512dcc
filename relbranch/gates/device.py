"""Proof that tests ran on the accelerator. On AMD hardware JAX can fall back to the CPU without a word."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

from relbranch.gates.parsers.log import ParsedLog
from relbranch.manifest.gate_model import Device

EVIDENCE, FALLBACK = "evidence", "fallback"

_PLATFORMS = {"rocm": ("rocm",), "cuda": ("cuda",), "tpu": ("tpu",), "gpu": ("rocm", "cuda", "gpu")}
# A line that sets it, as Actions, `env` or `set -x` print one, and no advice that mentions it.
_SETTING = r"""(?:export )?JAX_PLATFORM{}(?:=|: )["']?(?:{})["']?(?![^ \n])"""
# The last such line counts. One that unsets it, or gives another value, leaves the group empty.
_LAST_SETTING = (
    r"(?#needs JAX_PLATFORM)\n(?:([ +]*{})|[ +]*(?:unset JAX_PLATFORMS\b|(?:export )?JAX_PLATFORMS[=:]))"
)
# Not in the source or the message that pytest shows for a failure, in quotes, or in a test's id.
_PRINTED = (
    r"""(?#needs (id=)\n(?!    |> |E  |(?:SUB)?FAILED|ERROR |PASSED |\[gw\d|_+ )(?:(?=\S+::)\S+ |(?!\S+::)).*?"""
    r"""(?<!['"])(?<!['"]\[)(?:(?:{})Device|\[(?:{}))\(id=\d"""
)
_SIGNS_OF_CPU = (
    r"Falling back to cpu",
    r"(?#needs GPU)No GPU/TPU found",
    r"not compatible with the installed jaxlib",
    # The list of all devices, and not that of the CPU's, which is there beside any GPU.
    r"(?#needs (id=)\n(?:(?=\S+::)\S+ )?(?:(?:jax\.|JAX |[Ll]ocal |[Aa]vailable )?[Dd]evices(?:\(\))?[:=]? ?)?"
    r"\[CpuDevice\(id=0\)",
    r"(?#needs (id=)\njax\.devices \(\d+ total, \d+ local\): \[CpuDevice",
    r"(?#needs backend: cpu)\n(?:JAX )?[Dd]efault backend: cpu\b",
    r"(?#needs JAX_PLATFORM)\n[ +]*(?:env (?:\w+=\S* )*)?" + _SETTING.format("(?:S|_NAME)", "cpu"),
)
# Any other Python script may start a container, which would drop the variable.
_DIRECT = re.compile(
    r"pytest |python[\d.]* (?:-[XW] \S+ |-\w+ )*(?:-m (?:pytest|unittest)|(?:\S*/)?(?:test_\w*|\w*_test)\.py) "
)
_OWN_SIGNS = {
    "rocm": (r"(?#needs GPU)No AMD GPUs were found",),
    "cuda": (r"(?#needs nitialize)CUDA backend failed to initialize",),
}


def device_patterns(device: Device) -> dict[str, str]:
    evidence, fallback = list(device.evidence), list(device.fallback)
    if device.platform:
        names = _PLATFORMS[device.platform]
        # A pattern of the user's asks for more, such as one model, so ours must not stand in for it.
        evidence = evidence or [
            _PRINTED.format("|".join(name.capitalize() for name in names), "|".join(names)),
            rf"(?#needs nitialize)initialized for platform (?:{'|'.join(names).upper()})\b",
            _LAST_SETTING.format(_SETTING.format("S", "|".join(names))),
        ]
        fallback += _SIGNS_OF_CPU
        if device.platform != "gpu":
            # A machine with one kind of GPU says these of the other kind, harmlessly.
            others = "|".join(name for name in ("rocm", "cuda", "tpu") if name != device.platform)
            fallback += [
                *_OWN_SIGNS.get(device.platform, ()),
                f"(?#needs nitialize)Unable to initialize backend '{device.platform}'",
                f"Jax plugin configuration error(?!.{{0,200}}(?:{others}))",
            ]
    kinds = ((EVIDENCE, evidence), (FALLBACK, fallback))
    return {f"{kind} {number}": text for kind, patterns in kinds for number, text in enumerate(patterns)}


def sign_of(kind: str, log: ParsedLog) -> str | None:
    """Gives the first line of the log that is `EVIDENCE`, or a sign of `FALLBACK`."""
    lines = (line for name, line in log.matches.items() if name.startswith(f"{kind} "))
    return next((line.strip() for line in lines if line or kind == FALLBACK), None)


def signs_in_environment(device: Device, arguments: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
    """JAX stops if it cannot have the one platform named. A wrapper such as ssh may drop the variable."""
    platform = env.get("JAX_PLATFORMS")
    if not device.platform or any("JAX_PLATFORM" in argument for argument in arguments):
        return {}
    for name in ("JAX_PLATFORMS", "JAX_PLATFORM_NAME"):
        if env.get(name) == "cpu":
            return {f"{FALLBACK} in the environment": f"{name}=cpu"}
    is_direct = _DIRECT.match(" ".join([os.path.basename(arguments[0]), *arguments[1:], ""]))
    if is_direct and platform in _PLATFORMS[device.platform] and not device.evidence:
        return {f"{EVIDENCE} in the environment": f"JAX_PLATFORMS={platform}"}
    return {}
