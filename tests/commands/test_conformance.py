"""The fake and our requests against GitHub's API description, and our workflows against actionlint."""

import subprocess
from pathlib import Path

import pytest
import yaml

from tests.commands.test_whole_release import two_rounds
from tests.support.github.description import DOTCOM, ENTERPRISE, assert_conforms
from tests.support.github.server import Reply

pytestmark = pytest.mark.github_spec

ROOT = Path(__file__).parents[2]


def test_every_exchange_of_a_release_fits_githubs_description(far_site, github):
    site = far_site
    two_rounds(site, site.run)
    site.source.switch("series", site.base)
    for name in "ab":
        site.upstream.take(site.source, site.source.commit(f"Add {name}", {name: name}), "series")
    site.upstream.open_pull("series", number=5).merge("rebase")
    github.create("me/lib", parent=site.fork)
    github.largest_page = 1
    site.write(5, pull_request={"reviewers": ["fork/team"]})
    site.run("build", "--update")
    site.run("publish", "--fork", "me", "--force")
    site.pull.teams = []
    site.run("publish", "--fork", "me")
    assert len(assert_conforms(github, DOTCOM)) == len(assert_conforms(github, ENTERPRISE)) == 13


@pytest.mark.parametrize("spoil", ["answer", "request"])
def test_the_check_notices_a_thin_answer_and_a_misspelt_key(site, github, spoil):
    site.build(1)
    site.run("publish")
    (opening,) = github.sent("POST .*/pulls$")
    if spoil == "answer":
        opening.reply = Reply(201, {"number": 1})
    else:
        opening.body = opening.body.replace(b'"draft"', b'"is_draft"')
    with pytest.raises(Exception, match=r"InvalidData|POST /repos/fork/lib/pulls"):
        assert_conforms(github)


def test_the_workflows_and_the_action_pass_actionlint(tmp_path):
    workflows = tmp_path / ".github/workflows"
    workflows.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    (tmp_path / "action.yml").write_text(text := (ROOT / "action.yml").read_text())
    example = (ROOT / "docs/examples/check-manifests.yml").read_text()
    # As a local action, its metadata and the example's inputs are checked.
    (workflows / "local.yml").write_text(example.replace("OWNER/relbranch@main", "./"))
    # As a workflow's, its steps and their scripts are checked.
    action = yaml.safe_load(text)
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    job = {"runs-on": "ubuntu-24.04", "steps": action["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    (workflows / "steps.yml").write_text(yaml.safe_dump(steps))
    shipped = [*ROOT.glob(".github/workflows/*"), *ROOT.glob("docs/examples/*.yml")]
    for command in (
        ["actionlint", *workflows.iterdir(), *shipped],
        ["shellcheck", ROOT / ".ci/github.sh", ROOT / ".ci/act.sh"],
    ):
        answer = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert answer.returncode == 0, answer.stdout + answer.stderr
