"""The consumers' pins and patches, as JSON and for the terminal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from relbranch.pins.result import DIGEST_SOURCES, ConsumerResult, PatchResult
from relbranch.render.terminal import console, error_json, fault_json, new_table, plain, say
from relbranch.wording import listed, short

_STYLES = {
    "applies": "green",
    "already-applied": "yellow",
    "fails": "bold red",
    "misapplies": "bold red",
    "not-checked": "dim",
}


def pins_json(results: Sequence[ConsumerResult]) -> dict[str, Any]:
    faults = [result.fault for result in results if result.fault]
    return {
        "ok": not any(result.errors for result in results),
        "consumers": [consumer_json(result) for result in results],
        **({"error": error_json(faults[0])} if faults else {}),
    }


def consumer_json(result: ConsumerResult) -> dict[str, Any]:
    digest, pin = next(iter(result.digests), None), result.pin_commit
    return {
        "name": result.consumer.name,
        "ok": not result.errors,
        "commit": result.commit,
        "provisional": result.provisional,
        "sha256": digest and digest.sha256,
        "sha256_source": digest and digest.source,
        "archives": [
            {"url": each.url, "sha256": each.sha256, "sha256_source": each.source} for each in result.digests
        ],
        "files": list(result.files),
        "patches": [_patch_json(patch) for patch in result.patches],
        "copies": [
            {
                "file": str(copy.place.file),
                "line": copy.place.line,
                "repository": copy.repository,
                "commit": copy.revision,
                "sha256": copy.sha256,
            }
            for copy in result.copies
        ],
        "branch": pin.branch if pin and not pin.landed else None,
        "head": pin and pin.commit,
        "written_to": result.written_to,
        "not_checked": result.not_checked,
        "warnings": list(result.warnings),
        "findings": [fault_json(finding) for finding in result.findings],
    }


def _patch_json(result: PatchResult) -> dict[str, Any]:
    listed_at = result.patch.listed_at
    return {
        "path": result.patch.path,
        "status": result.status,
        "patcher": result.patcher and result.patcher.program,
        "listed_at": {"file": str(listed_at.file), "line": listed_at.line},
        "reason": result.reason,
        "file": result.file,
        "hunk": result.hunk,
        "since": result.cause,
        "dropped": result.dropped,
        "tolerated": result.tolerated,
    }


def print_consumers(results: Iterable[ConsumerResult]) -> None:
    """Everything but the findings, which the command prints as errors."""
    for result in results:
        consumer = result.consumer
        at = f" at {short(result.commit)}" if result.commit else ""
        say(consumer.name, "bold", f"{consumer.dependency}{at}, for {consumer.repo} {consumer.branch}")
        if result.patches:
            _print_patches(result.patches)
        elif result.copies:
            say("patches", "bold", "none")
        for digest in result.digests:
            say("archive", "bold", digest.url)
            say("sha256", "bold", f"{digest.sha256} ({DIGEST_SOURCES[digest.source]})")
        if result.not_checked and all(patch.reason != result.not_checked for patch in result.patches):
            say("not checked", "bold yellow", result.not_checked)
        for warning in result.warnings:
            say("warning", "bold yellow", warning)


def print_pins(results: Sequence[ConsumerResult]) -> None:
    """What `pin` did."""
    stopped = any(result.errors for result in results)
    for result in results:
        print_consumers([result])
        pin = result.pin_commit
        if stopped:
            say("not pinned", "bold red", "nothing was written")
        elif not result.files:
            say("unchanged", "bold green", "the pin names this commit already")
        else:
            say("pinned", "bold green", listed(result.files, 10))
            where = f"{pin.branch} at {short(pin.commit)}, in " if pin else ""
            say("written", "bold", f"{where}{result.written_to}")
        if result.provisional and not stopped:
            say("provisional", "bold yellow", "the release is not merged yet; pin again once it is")


def print_audits(results: Iterable[ConsumerResult]) -> None:
    for result in results:
        print_consumers([result])
        if not result.findings:
            places = listed((str(copy.place) for copy in result.copies), 10)
            say("consistent", "bold green", places)


def _print_patches(patches: Iterable[PatchResult]) -> None:
    table = new_table("Patch", "Status", "Detail")
    for result in patches:
        notes = (
            result.detail,
            f"with {result.patcher}" if result.status == "applies" else None,
            f"since {result.cause_name}" if result.cause_name else None,
            "removed" if result.dropped else "tolerated" if result.tolerated else None,
        )
        status = plain(result.status, _STYLES[result.status])
        table.add_row(plain(result.patch.path), status, plain("; ".join(filter(None, notes))))
    console().print(table)
