"""`publish` as a real process, killed or interrupted while a request is under way."""

import os
import signal
import sys
from pathlib import Path

import pytest

from tests.commands.test_whole_release import Checkpoint, is_write
from tests.support.github.state import TOKEN
from tests.support.processes import Process


def start(site):
    return Process("publish", site.manifest, *site.options)


def stop_at_each(site, home, store, chosen, signals):
    """The request takes effect, and then the whole process group gets the signal, as from a terminal."""
    github = site.github
    site.build(1, pull_request={"labels": ["rocm"]})
    before, seen = Checkpoint(site, [github.folder, home / "cache"], store), len(github.requests)
    site.run("publish")
    expected = site.picture()
    moments = [index for index, request in enumerate(github.requests[seen:]) if chosen(request)]
    for index in moments:
        for number in signals(index):
            before.restore()
            due, running = len(github.requests) + index, []
            github.fail(
                lambda _, due=due: len(github.requests) > due,
                lambda _, running=running, number=number: os.killpg(running[0].pid, number) or "drop",
                after=True,
            )
            running.append(process := start(site))
            code, output = process.finish()
            assert code == (130 if number == signal.SIGINT else -number), (index, output)
            assert "Traceback" not in output
            site.run("publish")
            assert site.picture() == expected
    return len(moments)


def test_the_next_run_completes_one_that_was_stopped_at_a_write(site, sealed, tmp_path_factory):
    def signals(index):
        return [signal.SIGINT if index % 2 else signal.SIGKILL]

    assert stop_at_each(site, sealed, tmp_path_factory.mktemp("checkpoint"), is_write, signals) == 3


@pytest.mark.github_spec
def test_the_next_run_completes_one_that_was_stopped_at_any_request(far_site, sealed, tmp_path_factory):
    site = far_site
    signals = [signal.SIGINT, signal.SIGKILL]
    assert stop_at_each(site, sealed, tmp_path_factory.mktemp("checkpoint"), bool, lambda _: signals) > 10


def test_two_runs_at_once_give_one_pull_request(site):
    head = site.build(1)["head"]
    for process in [start(site), start(site)]:
        code, output = process.finish()
        assert code in (0, 3), output
    assert site.steps() == []
    assert [pull.head for pull in site.fork.pulls.values()] == [head]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_token_is_in_no_command_line_url_or_file(far_site, github, sealed):
    site = far_site
    site.fork.private = True
    site.source.git("config", "--global", "credential.helper", "store")
    command_lines = set()

    def look(process):
        for children in Path(f"/proc/{process}/task").glob("*/children"):
            for child in children.read_text().split():
                command_lines.add(Path(f"/proc/{child}/cmdline").read_bytes())
                look(child)

    github.fail("git-receive-pack", lambda _: look(os.getpid()))
    site.build(1)
    assert TOKEN not in site.run("publish").text
    assert any(b"push" in line for line in command_lines)
    urls = (f"{request.path} {request.query}".encode() for request in github.requests)
    files = (path.read_bytes() for top in (sealed, site.folder) for path in top.rglob("*") if path.is_file())
    assert not [text for text in (*command_lines, *urls, *files) if TOKEN.encode() in text]
