"""The consumers' pins and patches, for the terminal."""

from __future__ import annotations

from collections.abc import Iterable

from relbranch.pins.result import DIGEST_SOURCES, ConsumerResult, PatchResult, PinReport
from relbranch.render.terminal import console, new_table, plain, print_error, say
from relbranch.wording import counted, listed, short

_STYLES = {
    "applies": "green",
    "already-applied": "yellow",
    "fails": "bold red",
    "misapplies": "bold red",
    "not-checked": "dim",
}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def print_consumers(results: Iterable[ConsumerResult]) -> None:
    """Prints everything but the findings, which the command prints as errors."""
    for result in results:
        consumer = result.consumer
        at = f" at {short(result.commit)}" if result.commit else ""
        say(consumer.name, "bold", f"{consumer.subject}{at}, for {consumer.repo} {consumer.branch}")
        if result.patches:
            _print_patches(result.patches)
        elif not all(copy.is_secondary for copy in result.copies):
            say("patches", "bold", "none")
        if result.bump and result.bump.gained:
            say("brings", "bold", counted(result.bump.gained, "commit"))
        for digest in result.digests:
            say("archive", "bold", digest.archive.url)
            say("sha256", "bold", f"{digest.sha256} ({DIGEST_SOURCES[digest.source]})")
        if result.not_checked and all(patch.reason != result.not_checked for patch in result.patches):
            say("not checked", "bold yellow", result.not_checked)
        for warning in result.warnings:
            say("warning", "bold yellow", warning)


def print_report(report: PinReport, *, is_check: bool) -> None:
    for result in report.consumers:
        print_consumers([result])
        if not is_check:
            _print_outcome(result, is_stopped=bool(report.errors))
        elif not result.findings:
            say("consistent", "bold green", listed((str(copy.place) for copy in result.copies), 10))
    for error in report.errors:
        print_error(error)


def _print_outcome(result: ConsumerResult, *, is_stopped: bool) -> None:
    if is_stopped:
        say("not pinned", "bold red", "nothing was written")
        return
    # Of a patch that has no hunk left, the table says enough.
    for diff in dict.fromkeys(
        patch.diff for patch in result.patches if patch.diff and b"\n@@" in (patch.refreshed or b"")
    ):
        lines = (plain(line.rstrip("\r"), _DIFF_STYLES.get(line[:1], "")) for line in diff.split("\n")[:-1])
        console().print(plain("\n").join(lines), soft_wrap=True)
    if result.files:
        pin = result.pin_commit
        say("pinned", "bold green", listed(result.files, 10))
        say(
            "written",
            "bold",
            f"{f'{pin.branch} at {short(pin.commit)}, in ' if pin else ''}{result.written_to}",
        )
    else:
        say("unchanged", "bold green", "the pin names this commit already")
    if result.provisional:
        say("provisional", "bold yellow", "the release is not merged yet; pin again once it is")


def _print_patches(patches: Iterable[PatchResult]) -> None:
    table = new_table("Patch", "Status", "Detail")
    for result in patches:
        notes = (
            result.detail,
            f"with {result.patcher}" if result.status == "applies" else None,
            f"since {result.cause_name}" if result.cause_name else None,
            "refreshed" if result.is_refreshed else None,
            "removed" if result.dropped else "tolerated" if result.tolerated else None,
        )
        status = plain(result.status, _STYLES[result.status])
        table.add_row(plain(result.patch.path), status, plain("; ".join(filter(None, notes))))
    console().print(table)
