"""Gates and the example pipeline on GitLab and Gitea."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.forge.conftest import gitea, gitea_server, gitlab, host  # noqa: F401
from tests.support.forges.flows import Release, land
from tests.support.forges.gitlab import JOB_TOKEN, PROJECT, route
from tests.support.repos import Repo

EXAMPLE = Path(__file__).parents[2] / "docs/examples/gitlab-ci.yaml"


@route("GET", PROJECT + "/repository/commits/{commit}/merge_requests")
def requests_of_commit(request, commit):
    """Only the example asks this."""
    merged = (
        pull for pull in request.repo.pulls.values() if commit in (pull.head, pull.squash, pull.merge_sha)
    )
    return [{"iid": pull.number, "state": "merged"} for pull in merged]


@pytest.fixture
def site(request):
    return request.getfixturevalue("host")


@pytest.mark.usefixtures("host")
def test_a_checks_gate_reads_the_statuses_of_the_published_commit(site, cli, tmp_path):
    release = Release(site, cli, tmp_path)
    head = release.build(land(site, "a"), gates={"ci": {"checks": ["unit*", "lint"]}})["head"]

    def look(code):
        (gate,) = release("gate", "--no-wait", code=code)["gates"]
        return gate

    assert "relbranch publish" in look(4)["reasons"][0]
    release("publish")
    for name, state in (("unit", "success"), ("lint", "pending"), ("docs", "failure")):
        site.set_status(head, name, state)
    assert look(4)["reasons"] == ["1 check of 2 still running"]
    site.set_status(head, "lint", "success")
    assert f"/commit/{head}" in look(0)["cells"][0]["url"]
    for state in ("failure", "success"):
        site.set_status(head, "unit", state)
    assert [(test["id"], test["status"]) for test in look(1)["tests"]] == [("unit", "flaky")]


@pytest.mark.parametrize("host", ["gitlab"], indirect=True)
@pytest.mark.usefixtures("host")
class TestOnGitLab:
    def test_a_workflow_gate_is_refused(self, site, cli, tmp_path):
        release = Release(site, cli, tmp_path)
        release.build(land(site, "a"), gates={"ci": {"workflow": "test.yml"}})
        assert "`workflow` gates run only on GitHub" in release("gate", code=2)["error"]["message"]

    def test_the_example_pipeline_checks_and_backports(self, site, cli, tmp_path, sealed, monkeypatch):
        site.push("release", "release-1.2")
        unlabelled = land(site, "b")
        site.set_labels(number := land(site, "a"), "backport 1.2")
        site.make_private()
        url = site.url.replace("://", f"://gitlab-ci-token:{JOB_TOKEN}@")
        site.source.git("clone", "-q", "--depth=1", url, tmp_path / "job")
        (checkout := Repo(tmp_path / "job")).git("checkout", "-q", "--detach")
        (tmp_path / "job/manifests").mkdir()
        Release(site, cli, tmp_path / "job/manifests").build(number)
        (sealed / ".gitconfig").unlink()
        monkeypatch.delenv("GITLAB_URL")
        monkeypatch.delenv("GITLAB_TOKEN")
        predefined = {
            "CI_SERVER_URL": site.server.url,
            "CI_API_V4_URL": f"{site.server.url}/api/v4",
            "CI_PROJECT_ID": str(site.repo.id),
            "CI_PROJECT_DIR": str(checkout),
            "CI_COMMIT_SHA": checkout.rev("HEAD"),
            "CI_JOB_TOKEN": JOB_TOKEN,
            "GITLAB_USER_NAME": "Ann Merger",
            "GITLAB_USER_EMAIL": "ann@example.com",
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
        jobs = yaml.safe_load(EXAMPLE.read_text())

        def run(name, **secrets):
            variables = jobs[".relbranch"]["variables"] | jobs[name].get("variables", {})
            script = [*(f'export {key}="{value}"' for key, value in variables.items()), *jobs[name]["script"]]
            answer = subprocess.run(
                ["bash", "-eo", "pipefail", "-c", "\n".join(script)],
                cwd=checkout.path,
                env=os.environ | predefined | secrets,
                capture_output=True,
                text=True,
            )
            assert answer.returncode == 0, answer.stdout + answer.stderr

        run("check-manifests")
        run("backport", GITLAB_TOKEN=site.token)
        run("backport", GITLAB_TOKEN=site.token, MERGE_REQUEST=str(unlabelled))
        assert len(site.repo.pulls) == 3 and not site.comments(unlabelled)
        run("backport", GITLAB_TOKEN=site.token, MERGE_REQUEST=str(number))

        assert (site.pull(number + 1).base, len(site.comments(number))) == ("release-1.2", 1)
