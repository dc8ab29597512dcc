"""The example workflows under nektos act. Only .ci/act.sh collects this file."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.github.actions import actions_on
from tests.support.github.backports import BackportSite
from tests.support.github.state import TOKEN
from tests.support.repos import Repo

ROOT = Path(__file__).parents[2]


def composite(script, **keys):
    runs = {"using": "composite", "steps": [{"shell": "bash", "run": script}]}
    return yaml.safe_dump({"name": "stand-in", "description": "stand-in", "runs": runs, **keys})


# These download from the internet or need GitHub's cache service.
STAND_INS = {
    "actions/setup-python/action.yml": composite("true", outputs={"python-path": {"value": sys.executable}}),
    "actions/cache/restore/action.yml": composite("echo the cache is restored"),
    "actions/cache/save/action.yml": composite("echo the cache is saved"),
}


@pytest.fixture
def lib(github, tmp_path, cli):
    assert len(Path("/proc/net/route").read_text().splitlines()) <= 1, "run this through .ci/act.sh"
    site = BackportSite(github, tmp_path, cli)
    site.source_pull.labels = ["backport 1.2", "bug"]
    Repo(tmp_path).write(STAND_INS)
    shutil.copytree(
        ROOT / "relbranch", tmp_path / "action/relbranch", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("action.yml", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path / "action")
    return site


def act(site, workflow, event, payload, *options):
    (event_file := site.folder / "event.json").write_text(json.dumps(payload))
    variables = {
        "GITHUB_SERVER_URL": site.github.url,
        "GITHUB_API_URL": site.github.api_url,
        "GITHUB_REPOSITORY": "acme/lib",
        "PIP_NO_INDEX": "1",
        "PIP_COMPILE": "0",
        "PIP_FIND_LINKS": os.environ["WHEELS"],
    }
    used = re.findall(r"uses: (\w+/[\w-]+)[/\w]*(@\w+)", (ROOT / "action.yml").read_text())
    local = {name + commit: site.folder / name for name, commit in used}
    local["OWNER/relbranch@main"] = site.folder / "action"
    command = [
        *("act", event, "-W", ROOT / "docs/examples" / workflow, "-e", event_file, *options),
        *("-P", "ubuntu-24.04=-self-hosted", "--no-cache-server", "--container-daemon-socket", "-"),
        *("-s", f"GITHUB_TOKEN={TOKEN}"),
        *(f"--env={name}={value}" for name, value in variables.items()),
        *(f"--local-repository={name}={path}" for name, path in local.items()),
    ]
    # The action must get its token from the workflow.
    inherited = {name: value for name, value in os.environ.items() if name != "GH_TOKEN"}
    answer = subprocess.run(
        command, cwd=site.clone.path, env=inherited, capture_output=True, text=True, timeout=300
    )
    assert answer.returncode == 0, answer.stdout + answer.stderr
    return answer.stdout


def test_a_backport_label_opens_a_pull_request_and_another_label_does_not(lib):
    pull = {"number": 5, "merged": True, "labels": [{"name": name} for name in lib.source_pull.labels]}

    def label(name):
        event = {"action": "labeled", "label": {"name": name}, "pull_request": pull}
        return act(lib, "backport.yml", "pull_request_target", event)

    label("bug")
    assert not lib.opened
    log = label("backport 1.2")

    (opened,) = lib.opened
    assert opened.base == "release-1.2" and lib.url(opened) in lib.source_pull.comments[0]
    assert "the cache is restored" in log and "the cache is saved" not in log


@pytest.mark.parametrize(("label", "runs"), [("backport 1.2", True), ("no backport needed", False)])
def test_a_merge_starts_the_job_only_with_a_backport_label(lib, label, runs):
    event = {"action": "closed", "pull_request": {"number": 5, "merged": True, "labels": [{"name": label}]}}
    assert ("Run Set up job" in act(lib, "backport.yml", "pull_request_target", event, "--dryrun")) == runs


def test_a_push_backports_the_pull_requests_that_it_merged(lib):
    event = {"commits": [{"id": lib.source.rev("main~")}, {"id": lib.fix}]}
    log = act(lib, "backport-on-push.yml", "push", event)
    assert [pull.base for pull in lib.opened] == ["release-1.2"] and "the cache is saved" in log


def test_only_a_writer_can_ask_by_comment_or_by_hand(lib):
    actions_on(lib.github).writers.add("maintainer")

    def found(event, payload):
        return re.search(r"pulls=(\[.*\])", act(lib, "backport-on-push.yml", event, payload, "--job=find"))[1]

    issue = {"number": 5, "pull_request": {"url": lib.lib.api_url}}
    for login, pulls in (("maintainer", "[5]"), ("stranger", "[]")):
        comment = {"body": "/backport", "user": {"login": login}}
        assert found("issue_comment", {"issue": issue, "comment": comment}) == pulls
    assert found("workflow_dispatch", {"inputs": {"pull-request": "5"}}) == "[5]"


def test_the_dry_run_checks_the_manifests(lib, cli):
    manifest = lib.clone.path / "manifests/release.yaml"
    manifest.parent.mkdir()
    manifest.write_text("schema: 1\nrepo: acme/lib\nbranch: release-1.2\npicks:\n  - pr: 5\n")
    cli("build", manifest, "--repo", lib.clone)
    assert "1 picked" in act(lib, "check-manifests.yml", "schedule", {})
