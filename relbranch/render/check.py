"""A dry run for the terminal."""

from relbranch.history.repository import Repository
from relbranch.release.check import DryRun
from relbranch.render.assembly import print_assembly
from relbranch.render.terminal import print_error, say


def print_dry_run(run: DryRun, repository: Repository, *, verbose: bool = False) -> None:
    print_assembly(run.assembly, repository, verbose=verbose)
    if run.consumers:
        from relbranch.render.pins import print_consumers  # Slow to import.

        say()
        print_consumers(run.consumers)
    for finding in run.findings:
        print_error(finding)
