"""The application, and the one place where an error becomes output and an exit code."""

from __future__ import annotations

import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from relbranch import __version__
from relbranch.arguments import refuse_nul
from relbranch.cli.options import with_option_groups, with_repeated_to
from relbranch.errors import EXIT_INTERRUPTED, EnvironmentFault, RelbranchError, UsageError, error_json

# Each is a module of this package with a function of the same name. A function returns its exit code.
COMMANDS = (
    "demo",
    "backport",
    "init",
    "add",
    "check",
    "build",
    "resolve",
    "describe",
    "publish",
    "gate",
    "pin",
    "status",
    "release",
    "audit",
    "where",
    "missing",
    "carry",
    "notes",
    "triage",
)


class Interrupted(RelbranchError):
    kind = "interrupted"
    exit_code = EXIT_INTERRUPTED


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"relbranch {__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Assemble a release branch from a manifest of pull requests.

    The flow: check, build, publish, gate, a person merges, pin. To see it work, run `relbranch demo`.
    """


def application(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        name="relbranch",
        callback=_overview,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        command = getattr(importlib.import_module(f"relbranch.cli.{name}"), name)
        app.command(name)(with_option_groups(command))
    return app


def run(arguments: Sequence[str]) -> int:
    """Runs one command line, and gives its exit code."""
    # Building a command's parser takes time, so build only the one that was asked for.
    app = application([arguments[0]] if arguments and arguments[0] in COMMANDS else COMMANDS)
    try:
        refuse_nul(arguments)
        code = (
            app(
                _with_bare_group(with_repeated_to(arguments)) or ["--help"],
                prog_name="relbranch",
                standalone_mode=False,
            )
            or 0
        )
        if code == EXIT_INTERRUPTED:
            raise KeyboardInterrupt
        sys.stdout.flush()
        return int(code)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (Exception, KeyboardInterrupt) as problem:
        return _report(_as_error(problem, arguments), as_json="--json" in arguments)


def _with_bare_group(arguments: list[str]) -> list[str]:
    """`notes --group` may come without a value, which the parser cannot be told."""
    following = [*arguments[1:], "-"]
    return [
        "--group=auto"
        if (arguments[0], each) == ("notes", "--group") and (after[:1] == "-" or ".." in after)
        else each
        for each, after in zip(arguments, following, strict=False)
    ]


def _as_error(problem: BaseException, arguments: Sequence[str]) -> RelbranchError:
    if isinstance(problem, RelbranchError):
        return problem
    if isinstance(problem, KeyboardInterrupt | typer.Abort):
        return Interrupted("interrupted", "run the same command again to carry on")
    if isinstance(problem, typer.TyperException):
        command = f"{arguments[0]} " if arguments and arguments[0] in COMMANDS else ""
        return UsageError(problem.format_message(), f"see `relbranch {command}--help`")
    if isinstance(problem, OSError):
        subject = f"{problem.filename}: " if problem.filename else ""
        return EnvironmentFault(
            f"{subject}{problem.strerror or problem}", "fix that, and run the command again"
        )
    if os.environ.get("RELBRANCH_TRACEBACK"):
        raise problem
    return RelbranchError(
        f"relbranch has a bug: {type(problem).__name__}: {problem}",
        "please report it, with the traceback that RELBRANCH_TRACEBACK=1 prints",
    )


def _report(error: RelbranchError, *, as_json: bool) -> int:
    from relbranch.render.terminal import print_error, print_json

    if as_json:
        print_json({"ok": False, "error": error_json(error)})
    else:
        print_error(error)
    return error.exit_code


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    # A run makes many small objects and few cycles, so frequent collections would only cost time.
    gc.set_threshold(1_000_000)
    # A CI runner stops a job with SIGTERM, and a dropped ssh session with SIGHUP: clean up as for Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    code = run(sys.argv[1:])
    # Spares the interpreter a last search through all that the run made.
    gc.freeze()
    sys.exit(code)
