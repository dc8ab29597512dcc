"""The push: what moves, what is refused, and what is signed."""

import base64
import shutil
import subprocess

import pytest

from relbranch.environment import cache_home
from tests.support.github.site import WORK
from tests.support.github.state import TOKEN
from tests.support.repos import Repo


def on_a_new_machine():
    shutil.rmtree(cache_home())


def test_a_build_is_published_once_and_extended_by_fast_forward(site, github):
    head = site.build(1)["head"]
    result = site.json("publish")
    assert (result["head"], result["pull_request"]["number"]) == (head, 1)
    assert (site.pull.head, site.pull.base, site.fork.tip("release")) == (head, "release", site.base)
    github.requests.clear()
    assert "Up to date" in site.run("publish").text
    assert not github.writes

    site.build(1, 2)
    assert site.steps() == ["push", "update"]
    assert site.subjects() == ["Fix 1 (#1)", "Fix 2 (#2)"]
    assert site.pull.commits[0] == head
    assert "acme/lib#2" in site.pull.body


def test_a_dry_run_lists_the_steps_and_needs_no_token(site, github, monkeypatch):
    site.build(1, branch="next", base=site.base, pull_request={"labels": ["rocm"], "reviewers": ["ann"]})
    with monkeypatch.context() as anonymous:
        anonymous.delenv("GH_TOKEN")
        listed = site.steps("--dry-run")
        assert "needs a GitHub token" in site.run("publish", code=3).text
    assert not github.writes
    assert listed == site.steps() == ["create-branch", "push", "open", "label", "request-review"]
    assert site.fork.tip("next") == site.base


def test_what_was_not_built_or_has_been_reverted_is_not_published(site, github):
    site.build(1)
    site.write(1, 2)
    assert "lock is stale" in site.run("publish", code=1).text
    site.write(1)
    site.source.git("revert", site.landed[1])
    site.upstream.take(site.source, "main", "main")
    assert "revert" in site.run("publish", code=1).text
    assert "drop --offline" in site.run("publish", "--offline", code=3).text
    assert not github.writes


def test_nothing_left_to_pick_opens_no_pull_request(site, github):
    site.fork.take(site.source, site.landed[1], "release")
    site.build(1)
    assert site.json("publish")["state"] == "empty"
    assert not github.writes


def test_rewriting_needs_force_and_works_from_another_machine(site):
    site.build(1, 2)
    site.run("publish")
    on_a_new_machine()
    site.build(1, 3)
    assert "--force" in site.run("publish", code=1).text
    assert site.subjects() == ["Fix 1 (#1)", "Fix 2 (#2)"]
    assert site.steps("--force") == ["rewrite", "update"]
    assert site.subjects() == ["Fix 1 (#1)", "Fix 3 (#3)"]
    site.build(1)
    assert site.steps("--force") == ["rewrite", "update"]
    assert site.subjects() == ["Fix 1 (#1)"]


def test_a_colleagues_commit_is_named_and_survives_until_it_is_listed(site):
    site.build(1)
    site.run("publish")
    theirs = site.colleague_pushes(WORK)
    site.build(1, 2)
    for flags in ([], ["--force"]):
        refusal = site.run("publish", *flags, code=1).text
        assert f"{theirs[:10]} (A colleague's fix, by Colleague)" in refusal
        assert f"relbranch add {site.manifest} {theirs}" in refusal
        assert site.fork.tip(WORK) == theirs
    site.build(1, 2, {"commit": theirs})
    site.run("publish", "--force")
    assert site.subjects() == ["Fix 1 (#1)", "Fix 2 (#2)", "A colleague's fix"]


def test_a_commit_of_ours_that_a_colleague_amended_is_theirs_until_it_is_skipped(site):
    site.build(1)
    site.run("publish")
    amended = site.colleague_pushes(WORK, amend=True)
    assert "did not make" in site.run("publish", "--force", code=1).text
    built = site.build(1, {"commit": amended[:10], "skip": "Not for this release."})
    site.run("publish", "--force")
    assert site.fork.tip(WORK) == built["head"]


def test_a_push_that_lands_between_the_look_and_ours_is_kept(site, github):
    site.build(1)
    site.run("publish")
    site.build(2)
    pushed = []

    def race(request):
        pushed.append(site.colleague_pushes(WORK))

    github.fail(lambda request: request.query.get("service") == "git-receive-pack", race)
    assert "moved while this ran" in site.run("publish", "--force", code=3).text
    assert [site.fork.tip(WORK)] == pushed


def test_the_update_branch_button_is_nobodys_work(site):
    site.build(1)
    site.run("publish")
    site.colleague_pushes("release")
    merging = site.fork.clone(site.folder / "merging", "-b", WORK)
    merging.git("merge", "-q", "origin/release")
    site.fork.take(merging, "HEAD", WORK)
    assert site.steps() == []
    site.build(1, 2)
    assert site.steps("--force") == ["rewrite", "update"]


def test_a_rejected_push_shows_the_servers_reason(site):
    site.build(1)
    site.fork.reject_pushes("GH013: Repository rule violations found")
    refusal = site.run("publish", code=3).text
    assert "pre-receive hook declined GH013: Repository rule violations found" in refusal
    assert not site.fork.pulls


@pytest.mark.parametrize(
    ("permission", "words"), [("pull_requests", "your token may push"), ("contents", "pull_requests=write")]
)
def test_a_missing_permission_is_named(site, github, permission, words):
    site.build(1)
    github.tokens[TOKEN] = ("engineer", {permission})
    refusal = site.run("publish", code=3).text
    assert words in refusal
    assert TOKEN not in refusal


def test_a_failing_api_gets_a_plain_message_that_says_what_was_done(site, github):
    site.build(1)
    for status, words in {
        503: "status 503",
        404: "check the name",
        401: "has expired",
        429: "rate limit",
    }.items():
        github.requests.clear()
        github.faults.clear()
        github.fail("POST .*/pulls$", status, times=9)
        failure = site.run("publish", code=3).text
        assert words in failure
        assert (f"done before that: push 1 commit to {WORK}" in failure) == (status == 503)
        assert len(github.sent("POST .*/pulls$")) == 1


def test_a_fork_holds_the_work_branch_and_a_strangers_branch_of_that_name_is_ignored(site, github):
    mine, strangers = (github.create(f"{owner}/lib", parent=site.fork) for owner in ("me", "stranger"))
    strangers.take(site.source, site.landed[3], WORK)
    other = site.fork.open_pull(WORK, "release", head_repo=strangers)
    head = site.build(1)["head"]
    assert site.steps("--fork", "me") == ["push", "open"]
    assert site.steps("--fork", "me/lib") == []
    assert (mine.tip(WORK), site.fork.tip(WORK), other.body) == (head, None, None)
    assert site.fork.pulls[2].head_repo is mine


def test_a_private_repository_that_was_renamed_is_published_to_past_its_mirror(site, github):
    site.fork.private = True
    github.rename(site.fork, "moved/library")
    site.options = [f"--mirror={name}/lib={site.source}" for name in ("acme", "fork")]
    before, head = site.source.refs(), site.build(1)["head"]
    assert site.steps() == ["push", "open"]
    assert site.steps() == []
    assert (site.pull.head, site.source.refs()) == (head, before)


def test_a_base_that_is_not_on_the_release_branch_is_refused(site, github):
    site.build(2, base=site.landed[1])
    assert "unlisted commits would go in" in site.run("publish", code=1).text
    assert not github.writes


@pytest.mark.parametrize(("method", "moved"), [("squash", True), ("merge", True), ("rebase", False)])
def test_a_merge_is_recognised_and_a_second_round_starts_from_it(site, method, moved):
    site.build(1, 2)
    site.run("publish")
    if moved:
        site.colleague_pushes("release")
    merged = site.pull.merge(method)
    result = site.json("publish")
    assert (result["state"], result["head"], result["steps"]) == ("merged", merged, [])
    site.build(1, 2, 3)
    assert "--update" in site.run("publish", code=1).text
    site.run("build", "--update")
    assert site.steps() == ["push", "open"]
    assert site.fork.git("log", "--format=%s", f"release..{WORK}") == "Fix 3 (#3)"


def test_direct_fast_forwards_any_git_host_and_never_forces(site, github, tmp_path):
    host = site.fork.clone(tmp_path / "host.git", "--bare")
    site.options = [f"--mirror=acme/lib={site.source}", "--offline"]
    head = site.build(1, repo=str(host))["head"]
    assert site.steps("--direct") == ["push"]
    assert site.steps("--direct") == []
    assert host.rev("release") == head
    head = site.build(1, 2)["head"]
    assert site.steps("--direct") == ["push"]
    assert host.rev("release") == head

    theirs = host.git("commit-tree", "-p", head, "-m", "Theirs", f"{head}^{{tree}}")
    host.git("update-ref", "refs/heads/release", theirs)
    site.build(1, 2, 3)
    assert "cannot be fast-forwarded" in site.run("publish", "--direct", code=1).text
    site.run("publish", "--direct", "--force", code=2)
    assert "no pull request was opened" in site.run("publish").text
    assert (host.rev("release"), github.requests) == (theirs, [])


def test_a_sha256_repository_is_published_from_a_linked_worktree(github, cli, tmp_path):
    source = Repo.init(tmp_path / "source", "--object-format=sha256")
    source.commit("Start", {"a": "1"})
    source.git("branch", "release")
    fix = source.commit("Fix", {"a": "2"})
    hosted = github.create("acme/lib", source)
    source.clone(tmp_path / "clone").git("worktree", "add", "-q", "--detach", linked := tmp_path / "é linked")
    (manifest := tmp_path / "m.yaml").write_text(
        f"{{schema: 1, repo: acme/lib, branch: release, picks: [commit: {fix}]}}"
    )
    cli("release", manifest, "--repo", linked, code=4)
    assert hosted.tree(hosted.pulls[1].merge("squash")) == source.tree(fix)
    cli("release", manifest, "--repo", linked)


class Signer(Repo):
    """Sets the user's git up to sign with a new SSH key."""

    def start(self):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.path / "key"], check=True)
        (self.path / "signers").write_text(f"release@example.com {(self.path / 'key.pub').read_text()}")
        settings = {"commit.gpgSign": "true", "gpg.format": "ssh", "user.signingKey": self.path / "key"}
        for key, value in (settings | {"gpg.ssh.allowedSignersFile": self.path / "signers"}).items():
            self.git("config", "--global", key, value)


needs_ssh = pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="signing needs ssh-keygen")


def signatures(site):
    return site.fork.git("log", "--reverse", "--format=%G?", f"release..{WORK}").split()


@needs_ssh
def test_commits_are_signed_as_git_is_configured_and_recognised_afterwards(site, tmp_path):
    site.land(4, author="Sam Smith Jr. <sam@example.com>")
    Signer(tmp_path).start()
    built = site.build(4)
    signed = site.json("publish")["head"]
    assert signatures(site) == ["G"]
    assert signed != built["head"]
    assert site.fork.tree(signed) == built["tree"]
    assert signed in site.pull.body
    assert built["head"] not in site.pull.body

    on_a_new_machine()
    assert site.steps() == []
    site.build(4, 1)
    assert site.steps() == ["push", "update"]
    assert (signatures(site), site.pull.commits[0]) == (["G", "G"], signed)


@needs_ssh
def test_only_a_real_publication_runs_the_signer(site, github, tmp_path):
    Signer(tmp_path).start()
    (tmp_path / "key").unlink()
    site.build(1)
    for command in (["check"], ["status"], ["publish", "--dry-run"]):
        site.run(*command)
    assert "could not sign" in site.run("publish", code=3).text
    assert not github.writes


@needs_ssh
def test_commits_published_unsigned_are_signed_with_force(site, tmp_path):
    site.build(1)
    site.run("publish")
    Signer(tmp_path).start()
    assert "published unsigned" in site.run("publish").text
    site.run("publish", "--force")
    assert signatures(site) == ["G"]


def test_the_token_outranks_the_one_that_actions_checkout_saved_and_other_headers_stay(site, github):
    github.tokens["ghs_workflow"] = ("github-actions[bot]", None)
    clone, saved = site.clone(), base64.b64encode(b"x-access-token:ghs_workflow").decode()
    for header in (f"AUTHORIZATION: basic {saved}", "X-Proxy-Pass: 1"):
        clone.git("config", "--add", f"http.{github.url}/.extraheader", header)
    site.build(1)
    site.run("publish")
    (push,) = github.sent("POST .*git-receive-pack")
    assert (push.user, push.headers["X-Proxy-Pass"]) == ("engineer", "1")
