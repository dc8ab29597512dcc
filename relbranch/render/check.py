"""A dry run for the terminal and as JSON."""

from typing import Any

from relbranch.errors import fault_json
from relbranch.history.repository import Repository
from relbranch.release.check import DryRun
from relbranch.render.assembly import print_assembly
from relbranch.render.pins import consumer_json, print_consumers
from relbranch.render.terminal import console, print_error


def dry_run_json(run: DryRun) -> dict[str, Any]:
    return run.assembly.to_json() | {
        "ok": not run.findings,
        "findings": list(map(fault_json, run.findings)),
        "consumers": list(map(consumer_json, run.consumers)),
    }


def print_dry_run(run: DryRun, repository: Repository, *, verbose: bool = False) -> None:
    print_assembly(run.assembly, repository, verbose=verbose)
    if run.consumers:
        console().print()
        print_consumers(run.consumers)
    for finding in run.findings:
        print_error(finding)
