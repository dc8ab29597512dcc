"""`pin` says what a bump brings, what it loses and what it leaves behind."""

import shlex

import pytest

from tests.pins.consumers import GIT, OLD_DIGEST, add_consumer, integrity, three_files
from tests.pins.patch_cases import EDIT, NEW, OLD
from tests.support.repos import numbered

DIGEST = ("--sha256", "6f" * 32)


@pytest.fixture
def lib(world):
    world.start({"f": OLD, "g": OLD})
    world.fix = world.on_release("Fix", {"f": NEW})
    return world


def pin(world, *arguments, commit=None):
    return world.json("pin", "--commit", commit or world.fix, *DIGEST, *arguments)["consumers"][0]


def test_the_whole_consumer_is_searched_for_the_old_pin(lib):
    others = {
        "tools/version.txt": f"{lib.base}\n",
        "README": f"Built at {lib.base[:9].upper()}.\n{lib.base[:7]}00000 is not it.\n",
        "nix/default.nix": f'\nhash = "{integrity(OLD_DIGEST)}";\n',
        "image.png": b"\0" + lib.base.encode(),
        "MODULE.bazel.lock": f'{{"url": "{lib.base}.tar.gz"}}\n',
    }
    app = add_consumer(lib, three_files(lib.base) | others)
    for result in (pin(lib), pin(lib, "--in-place", app)):
        found = [
            (each["file"].removeprefix(f"{app}/"), each["line"], each["what"]) for each in result["leftovers"]
        ]
        assert found == [
            ("MODULE.bazel.lock", 1, "commit"),
            ("README", 1, "commit"),
            ("nix/default.nix", 2, "digest"),
            ("tools/version.txt", 1, "commit"),
        ]
        assert "tools/version.txt:1 still names the old commit" in result["warnings"][-2]
        assert "bazel mod deps" in result["warnings"][-1]


@pytest.fixture
def hotfix(lib):
    """The consumer pins a branch with two commits, of which the release picks the first."""
    lib.repo.switch("hotfix", lib.base)
    lib.picked = lib.repo.commit("Keep the lock", {"g": numbered(l1="locked")})
    commit = lib.repo.commit("Stop losing data", {"g": numbered(l1="locked", l20="kept")})
    lib.repo.switch("main")
    lib.app = add_consumer(lib, three_files(commit), lib.picked)
    lib.run("build")
    return commit


def test_a_bump_that_loses_a_hotfix_stops_until_that_is_meant(lib, hotfix):
    lost = [{"commit": hotfix, "subject": "Stop losing data"}]
    (checked,) = lib.json("check")["consumers"]
    assert checked["lost"] == lost and "`pin` would stop" in checked["warnings"][0]
    (stopped,) = lib.json("pin", "--consumer-repo", lib.app, *DIGEST, code=1)["consumers"]
    assert "Stop losing data" in stopped["findings"][0]["message"]
    assert lib.app.git("branch").split() == ["*", "main"]

    hinted = shlex.split(stopped["findings"][0]["hints"][0].partition("relbranch ")[2])
    (result,) = lib.cli(*hinted, *lib.options(), "--json").json["consumers"]
    assert (result["lost"], result["gained"]) == (lost, 2)
    message = lib.app.git("log", "-1", result["head"], "--format=%B")
    assert f"It loses 1 commit of the old pin:\n- {hotfix[:10]} Stop" in message
    assert lib.json("pin", "--consumer-repo", lib.app, *DIGEST)["consumers"][0]["head"] == result["head"]


def test_the_manifest_can_give_up_a_hotfix_and_that_covers_no_other(lib, hotfix):
    consumer = {"repo": "acme/app", "branch": "main", "dependency": "lib"}
    lib.write_manifest(consumers={"app": consumer | {"allow-lost": [hotfix[:10]]}})
    text = lib.run("pin", "--commit", lib.fix, *DIGEST, code=1).text
    assert "loses 1 commit" in text and f"allow-lost: [{lib.picked[:10]}]" in text
    skipped = {"commit": lib.picked, "skip": "not needed"}
    lib.write_manifest(skipped, consumers={"app": consumer | {"allow-lost": hotfix[:10]}})
    assert len(pin(lib)["lost"]) == 2


def test_a_hotfix_in_another_fork_is_looked_for_there(lib):
    theirs = lib.repo.clone(lib.folder / "vendor")
    commit = theirs.commit("Vendor's fix", {"h": "h\n"})
    add_consumer(lib, three_files(commit, slug="vendor/lib"))
    assert "what the bump loses is not known" in pin(lib)["warnings"][0]
    lib.mirrors["vendor/lib"] = theirs
    arguments = ("--commit", lib.fix, *DIGEST, "--in-place", lib.mirrors["acme/app"])
    assert "Vendor's fix" in lib.run("pin", *arguments, code=1).text


def test_a_pin_that_moves_back_loses_what_lies_between(lib):
    add_consumer(lib, three_files(lib.fix))
    assert "loses 1 commit" in lib.run("pin", "--commit", lib.base, *DIGEST, code=1).text
    result = pin(lib, "--allow-lost", commit=lib.base)
    assert (result["gained"], [each["commit"] for each in result["lost"]]) == (0, [lib.fix])


def test_check_fails_for_a_commit_that_no_branch_or_tag_holds(lib):
    lib.repo.switch("topic", lib.base)
    commit = lib.repo.commit("Reviewed, and then squashed", {"h": "h\n"})
    later = lib.repo.commit("Later", {"i": "i\n"})
    lib.repo.switch("main")
    add_consumer(lib, three_files(commit, "6f" * 32))
    lib.run("pin", "--check", *DIGEST)
    lib.repo.set_ref("refs/pull/7/head", later)
    lib.repo.git("branch", "-D", "topic")
    assert (
        f"no branch or tag of acme/lib holds {commit[:10]}" in lib.run("pin", "--check", *DIGEST, code=1).text
    )
    lib.repo.git("tag", "-am", "Kept", "kept", later)
    lib.run("pin", "--check", *DIGEST)


def test_check_asks_the_fork_that_the_pin_fetches_from(lib):
    lib.mirrors["acme/lib"] = lib.repo.clone(lib.folder / "upstream", "--single-branch", "--no-tags")
    app = add_consumer(lib, three_files(lib.fix, "6f" * 32))
    assert "no branch or tag of acme/lib" in lib.run("pin", "--check", *DIGEST, code=1).text
    app.commit("Use the fork", three_files(lib.fix, "6f" * 32, "fork/lib"))
    lib.run("pin", "--check", *DIGEST)


def test_check_offline_takes_no_unpushed_branch_for_the_servers(lib):
    clone = lib.repo.clone(lib.folder / "mine")
    clone.git("remote", "set-url", "origin", "https://github.com/fork/lib")
    clone.switch("unpushed", "HEAD")
    app = add_consumer(lib, three_files(clone.commit("Mine", {"h": "h\n"}), "6f" * 32, "fork/lib"))
    lib.mirrors = {"acme/app": app}
    (result,) = lib.json("pin", "--check", *DIGEST, clone=clone)["consumers"]
    assert "whether fork/lib holds" in result["not_checked"]


def test_the_commit_holds_no_local_path_and_no_credential(lib):
    rule = f'git_repository(name = "lib", remote = "{lib.repo}", commit = "{lib.base}")\n'
    text = f"https://bot:secret@example.com/acme/lib/archive/{lib.base}.zip {OLD_DIGEST}\n"
    app = add_consumer(lib, {"WORKSPACE": GIT + rule, "deps": text, "bare": f"{lib.base} {OLD_DIGEST}\n"})
    for keys in ({"dependency": "lib"}, {"files": "deps"}, {"files": "bare"}):
        consumer = {"repo": str(app), "branch": "main", "work-branch": next(iter(keys.values()))} | keys
        lib.write_manifest(repo=str(lib.repo), upstream=str(lib.repo), consumers={"app": consumer})
        message = app.git("log", "-1", "--format=%B", pin(lib, "--consumer-repo", app)["head"])
        assert lib.fix in message and str(lib.folder) not in message and "secret" not in message


def test_a_commit_that_is_not_on_the_release_branch(lib):
    add_consumer(lib, three_files(lib.base))
    assert pin(lib)["warnings"] == []
    lib.repo.switch("next-release", lib.fix)
    other = lib.repo.commit("Other", {"h": "h\n"})
    lib.repo.switch("main")
    assert pin(lib, commit=other)["warnings"] == [
        f"{other[:10]} is not on release, the release branch of fork/lib"
    ]
    lib.repo.git("branch", "-D", "next-release")
    assert "any other branch" in pin(lib, commit=other)["warnings"][0]


def test_a_clone_of_another_repository_is_named(lib):
    app = add_consumer(lib, three_files(lib.base))
    clone = app.clone(lib.folder / "theirs")
    assert pin(lib, "--consumer-repo", clone)["warnings"] == []
    clone.git("remote", "set-url", "origin", "https://github.com/acme/other.git")
    assert "a clone of acme/other, not of acme/app" in pin(lib, "--consumer-repo", clone)["warnings"][0]


def test_patches_that_cannot_be_tried_stop_the_pin_unless_trusted(lib):
    app = add_consumer(lib, three_files(patches=["a.patch"]) | {"third_party/lib/a.patch": EDIT})
    arguments = (
        "pin",
        lib.manifest,
        "--commit",
        "ab" * 20,
        *DIGEST,
        "--in-place",
        app,
        "--offline",
        "--json",
    )
    assert "--trust-patches" in lib.cli(*arguments, code=3).json["error"]["hints"][-1]
    (result,) = lib.cli(*arguments, "--trust-patches").json["consumers"]
    assert (result["patches"][0]["status"], len(result["files"]), result["lost"]) == ("not-checked", 3, None)


def test_check_says_how_far_behind_its_branch_the_pin_is(lib):
    app = add_consumer(lib, {})
    elsewhere = lib.repo.commit("On main", {"h": "h\n"})
    for commit, behind in ((lib.base, 1), (lib.fix, 0), (elsewhere, None)):
        app.commit("Pin", three_files(commit, "6f" * 32))
        assert lib.json("pin", "--check", *DIGEST)["consumers"][0]["behind"] == behind
