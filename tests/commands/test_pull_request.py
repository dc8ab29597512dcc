"""The pull request: its text, and what people did to it."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

from relbranch.commands.publish.body import Body, Marker
from relbranch.forge.model import PullRequest
from tests.support.github.site import WORK


def test_what_people_wrote_around_the_description_is_kept(site, github):
    site.build(1, pull_request={"title": "Fixes"})
    site.run("publish")
    pull = site.pull
    pull.title, pull.body = "Fixes, urgently", f"Above\n\n{pull.body}\n\nBelow".replace("\n", "\r\n")
    assert site.steps() == []

    def edit_meanwhile(request):
        pull.body += ", and more"

    github.fail("git-receive-pack", edit_meanwhile)
    site.build(1, 2)
    site.run("publish")
    assert re.fullmatch(r"Above\r\n\r\n<!--.*acme/lib#2.*-->\r\n\r\nBelow, and more", pull.body, re.DOTALL)
    assert pull.title == "Fixes, urgently"
    site.write(1, 2, pull_request={"title": "Two fixes"})
    site.run("publish")
    assert pull.title == "Two fixes"


def test_a_pull_request_opened_by_hand_is_adopted(site):
    site.build(1)
    site.run("publish")
    site.pull.close()
    by_hand = site.fork.open_pull(WORK, "release", title="Mine", body="My words")
    assert site.steps() == ["update"]
    assert (site.pull, by_hand.title) == (by_hand, "Mine")
    assert by_hand.body.startswith("My words\n\n<!-- relbranch:begin")


def test_damaged_markers_stop_the_run_before_the_push(site, github):
    site.build(1)
    site.run("publish")
    site.pull.body = site.pull.body.replace("<!-- relbranch:end -->", "My words")
    site.build(1, 2)
    github.requests.clear()
    assert "markers" in site.run("publish", code=1).text
    assert not github.writes


def test_the_first_format_of_the_markers_is_still_read():
    text = (Path(__file__).parents[1] / "data/pull-request-body-1.md").read_text()
    blank = dict.fromkeys(("url", "head", "branch", "base_branch", "title", "author"), "")
    body = Body.of(PullRequest(number=1, is_open=True, merge_commit=None, body=text, **blank))
    assert body == Body("Above\n\n", "\n\nBelow\n", Marker.of("1a" * 20, "Fixes"))


def test_labels_and_reviewers_are_given_once_and_stay_off_when_removed(site):
    people = ["@ann", "fork/gpu-team", "engineer", "stranger"]
    site.build(1, pull_request={"labels": ["rocm"], "reviewers": people, "draft": True})
    (warning,) = site.json("publish")["warnings"]
    assert warning.startswith("stranger was not asked to review: Reviews may only be requested")
    pull = site.pull
    assert (pull.labels, pull.reviewers, pull.teams, pull.draft) == (["rocm"], ["ann"], ["gpu-team"], True)
    pull.review("ann")
    pull.labels, pull.teams = [], []
    site.write(1, pull_request={"labels": ["rocm", "urgent"], "reviewers": people[:3]})
    assert site.steps() == ["label"]
    assert (pull.labels, pull.reviewers, pull.teams) == (["urgent"], [], [])


def test_superseded_pull_requests_are_closed_only_when_asked(site):
    site.fork.take(site.source, site.landed[1], "old")
    old = site.fork.open_pull("old", "release")
    site.build(1, pull_request={"supersedes": [1, 2]})
    url = site.json("publish")["pull_request"]["url"]
    assert site.steps("--close-superseded", "--dry-run") == ["close"]
    assert old.state == "open"
    assert site.steps("--close-superseded") == ["close"]
    assert site.steps("--close-superseded") == []
    assert (old.state, old.comments, site.pull.number) == ("closed", [f"Superseded by {url}."], 2)


def test_a_hostile_title_stays_text_in_the_published_body(site):
    title = "Fixes #12, cc @everyone `x` | <img src=x> <!-- relbranch:end -->"
    site.land(4, title)
    site.build({"pr": 4, "note": title}, pull_request={"motivation": "<!-- relbranch:end -->"})
    site.run("publish")
    blocks = MarkdownIt("commonmark").parse(site.pull.body)
    inline = [token for block in blocks for token in block.children or ()]
    assert any("Fixes #12, cc @everyone `x` | <img src=x>" in token.content for token in inline)
    assert not [token for token in inline if token.type == "html_inline"]
    assert not [token for token in inline if token.type == "text" and re.search(r"#\d|@\w", token.content)]
    assert site.steps() == []


def test_a_long_list_fits_beside_what_people_wrote(site):
    subject = "A very long subject " * 70
    stream = "".join(
        f"commit refs/heads/many\ncommitter A <a@example.com> {1_700_000_000 + n} +0000\n"
        f"data <<END\n{subject}{n}\nEND\n{f'from {site.base}{chr(10)}' * (not n)}"
        f"M 644 inline many/{n}\ndata <<END\n{n}\nEND\n"
        for n in range(60)
    )
    site.source.git("fast-import", "--quiet", stdin=stream.encode())
    site.options = [f"--mirror={name}/lib={site.source}" for name in ("acme", "fork")]
    site.build({"commit": site.source.rev("many~59")})
    site.run("publish")
    site.build({"commit": f"{site.base}..{site.source.rev('many')}"})
    site.pull.body += (words := "\n\n" + "A reviewer's words. " * 200)
    site.run("publish")
    body = site.pull.body
    assert body.endswith(words)
    assert 60_000 < len(body) <= 65_536
    shown = len(re.findall(r"^\d+\. ", body, re.MULTILINE))
    assert shown + int(re.search(r"(\d+) more commits left out", body)[1]) == 60
