"""Prints the consumers' pins and patches."""

from __future__ import annotations

from collections.abc import Iterable

from relbranch.pins.model import ARCHIVE_SHA256
from relbranch.pins.result import DIGEST_SOURCES, ConsumerResult, PatchResult, PinReport
from relbranch.render.terminal import console, new_table, plain, print_error, remark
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
        remark(consumer.name, f"{consumer.pinned_name}{at}, for {consumer.repo} {consumer.branch}")
        if result.patches:
            _print_patches(result.patches)
        elif not all(copy.is_secondary for copy in result.copies):
            remark("patches", "none")
        if result.bump and result.bump.gained:
            remark("brings", counted(result.bump.gained, "commit"))
        if result.behind is not None:
            count = counted(result.behind, "commit") if result.behind else "no commit"
            remark(
                "behind",
                f"{count} of the release branch",
                style="bold yellow" if result.behind else "bold green",
            )
        for digest in result.digests:
            remark("archive", digest.archive.url)
            remark("sha256", f"{digest.sha256} ({DIGEST_SOURCES[digest.source]})")
        for checksum in result.checksums:
            if checksum.recipe != ARCHIVE_SHA256:
                remark("checksum", f"{checksum.value} ({checksum})")
        if result.not_checked and all(patch.reason != result.not_checked for patch in result.patches):
            remark("not checked", result.not_checked, style="bold yellow")
        for warning in result.warnings:
            remark("warning", warning)


def print_report(report: PinReport, *, is_check: bool) -> None:
    for result in report.consumers:
        print_consumers([result])
        if not is_check:
            _print_outcome(result, is_stopped=bool(report.errors))
        elif not result.findings:
            remark("consistent", listed((str(copy.place) for copy in result.copies), 10), style="bold green")
    for error in report.errors:
        print_error(error)


def _print_outcome(result: ConsumerResult, *, is_stopped: bool) -> None:
    if is_stopped:
        remark("not pinned", "nothing was written", style="bold red")
        return
    # Of a patch that has no hunk left, the table says enough.
    for diff in dict.fromkeys(
        patch.diff for patch in result.patches if patch.diff and b"\n@@" in (patch.refreshed or b"")
    ):
        lines = (plain(line.rstrip("\r"), _DIFF_STYLES.get(line[:1], "")) for line in diff.split("\n")[:-1])
        console().print(plain("\n").join(lines), soft_wrap=True)
    if result.bump and result.bump.lost:
        remark("loses", _commits(result.bump.lost), style="bold yellow")
    if result.kept:
        remark("kept", _commits(result.kept))
    pin = result.pin_commit
    if result.files:
        remark("changed" if result.as_patches else "pinned", listed(result.files, 10), style="bold green")
        remark("written", f"{f'{pin.branch} at {short(pin.commit)}, in ' if pin else ''}{result.written_to}")
    else:
        where = f", on {pin.branch}" if pin and not pin.landed else ""
        state = "the patches are those of the build" if result.as_patches else "the pin names this commit"
        remark("unchanged", f"{state} already{where}", style="bold green")
    if result.provisional:
        remark("provisional", "the release is not merged yet; pin again once it is", style="bold yellow")


def _commits(commits: Iterable[tuple[str, str]]) -> str:
    return listed((f"{short(commit)} ({subject})" for commit, subject in commits), 4)


def _print_patches(patches: Iterable[PatchResult]) -> None:
    table = new_table("Patch", "Status", "Detail")
    for result in patches:
        notes = (
            result.detail,
            f"with {result.patcher}" if result.status == "applies" else None,
            f"since {result.cause_name}" if result.cause_name else None,
            "refreshed" if result.is_refreshed else None,
            "removed" if result.dropped else "tolerated" if result.tolerated else result.outcome,
        )
        status = plain("" if result.outcome == "removed" else result.status, _STYLES[result.status])
        table.add_row(plain(result.patch.path), status, plain("; ".join(filter(None, notes))))
    console().print(table)
