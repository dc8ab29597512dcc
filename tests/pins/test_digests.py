"""Digests: downloaded from a server on loopback, and predicted offline."""

import os

import pytest

from tests.pins.consumers import add_consumer, files_in, packed, sha256, three_files
from tests.pins.patch_cases import NEW, OLD, diff
from tests.support.github.server import Reply
from tests.support.repos import Executable, Link, Repo, numbered

FILES = {"f": OLD, "d/é x": "1\n", "run": Executable("#!/bin/sh\n"), "link": Link("f"), "empty": ""}
ARCHIVE = "/archive/"
API_FORM = ("github.com/acme/lib/archive/{commit}.tar.gz", "api.github.com/repos/acme/lib/tarball/{commit}")


class Site:
    def __init__(self, world, github):
        self.world, self.github = world, github
        world.start(FILES)
        self.commit = world.repo.commit("Fix", {"f": NEW})
        self.app = add_consumer(world, three_files())
        github.create("fork/lib", world.repo)

    def pin(self, *arguments, code=0):
        options = [option for option in self.world.options() if option != "--offline"]
        fixed = ["--commit", self.commit, "--in-place", self.app, "--json"]
        return self.world.cli("pin", self.world.manifest, *fixed, *options, *arguments, code=code).json

    def refusal(self, *arguments):
        before = files_in(self.app.path)
        message = self.pin(*arguments, code=3)["error"]["message"]
        assert files_in(self.app.path) == before
        return message

    def serve(self, body, headers=None, times=1):
        self.github.fail(ARCHIVE, Reply(200, body, headers or {}), times=times)

    def rewrite(self, *replacements):
        text = (self.app.path / "third_party/lib/workspace.bzl").read_text()
        for old, new in replacements:
            text = text.replace(old, new)
        self.app.write({"third_party/lib/workspace.bzl": text})


@pytest.fixture
def site(world, github):
    return Site(world, github)


def test_the_download_is_hashed_and_equals_the_prediction(site):
    (result,) = site.pin()["consumers"]
    assert (result["sha256"], result["sha256_source"]) == (
        sha256(packed(site.world.repo, site.commit)),
        "download",
    )
    assert files_in(site.app.path) == three_files(
        site.commit, result["sha256"], "fork/lib", server=site.github.url
    )
    assert site.pin("--check")["ok"]
    assert site.pin("--check", "--offline")["consumers"][0]["sha256_source"] == "local"


def test_the_server_compresses_differently_or_answers_with_a_page(site):
    site.serve(b"<!DOCTYPE html><title>Sign in</title>")
    assert "a web page, not an archive" in site.refusal()
    other = packed(site.world.repo, site.commit, "-1")
    site.serve(other, {"Content-Encoding": "gzip"})
    assert site.pin()["consumers"][0]["sha256"] == sha256(other)
    assert "the digest is wrong" in site.pin("--check", code=1)["consumers"][0]["findings"][0]["message"]


def test_an_archive_that_is_not_the_commits_is_refused(site):
    repo, folder = site.world.repo, f"lib-{site.commit}"
    without_mode = repo.commit("Mode", {"run": "#!/bin/sh\n"})
    with_more = repo.commit("More", {"run": FILES["run"], "extra": "x"})
    answers = {
        "differs in f": packed(repo, site.world.base, folder=folder),
        "differs in run": packed(repo, without_mode, folder=folder),
        "differs in extra": packed(repo, with_more, folder=folder),
        "holds the folder renamed": packed(repo, site.commit, folder="renamed"),
        "cut short": packed(repo, site.commit)[:-4],
        "not an archive": b"",
    }
    for words, body in answers.items():
        site.serve(body)
        assert words in site.refusal()


def test_a_failing_server_is_asked_again_but_not_for_ever(site):
    site.github.fail(ARCHIVE, 503, times=3)
    assert "answered 503" in site.refusal()
    site.github.fail(ARCHIVE, 404)
    assert "answered 404" in site.refusal()
    site.github.fail(ARCHIVE, "drop", times=2)
    assert site.pin()["ok"]


def test_a_download_that_is_cut_short_is_made_again(site):
    whole = packed(site.world.repo, site.commit)
    site.serve(whole[:100], {"Content-Length": len(whole), "Connection": "close"}, times=5)
    assert "was cut" in site.refusal()
    assert site.pin()["consumers"][0]["sha256"] == sha256(whole)


def test_a_private_fork_and_its_consumer_are_read_from_the_server(site):
    site.github.repos["fork/lib"].private = True
    patch = {"third_party/lib/a.patch": diff(OLD, numbered(l3="patched"))}
    site.app.commit("Patch", three_files(patches=["a.patch"]) | patch)
    site.github.create("acme/app", site.app)
    site.github.create("acme/lib", site.world.repo)
    (result,) = site.world.cli("pin", site.world.manifest, "--commit", site.commit, "--json").json[
        "consumers"
    ]
    assert (result["sha256_source"], result["patches"][0]["status"]) == ("download", "applies")
    assert site.commit.encode() in Repo(result["written_to"]).show(result["branch"], "MODULE.bazel")


def test_each_form_of_archive_gets_its_own_digest(site):
    site.rewrite(
        API_FORM,
        ('"lib-{commit}".format(commit = LIB_COMMIT)', '"acme-lib-" + LIB_COMMIT[:7]'),
    )
    assert "cannot be predicted offline" in site.refusal("--offline")
    assert "names 2 archives" in site.pin("--sha256", "ab" * 32, code=2)["error"]["message"]
    api, web = site.pin()["consumers"][0]["archives"]
    assert api["url"] == f"{site.github.api_url}/repos/fork/lib/tarball/{site.commit}"
    assert api["sha256"] == sha256(packed(site.world.repo, site.commit, folder=f"fork-lib-{site.commit[:7]}"))
    assert web["sha256"] == sha256(packed(site.world.repo, site.commit))
    assert site.pin("--check", "--sha256", api["sha256"], "--sha256", web["sha256"])["ok"]


def test_the_api_may_name_its_folder_with_the_whole_id(site):
    site.app.write({"MODULE.bazel": None})
    served = packed(site.world.repo, site.commit, folder=f"fork-lib-{site.commit}")
    site.github.fail("/tarball/", Reply(200, served, {}), times=3)
    site.rewrite(API_FORM, ('"lib-{commit}".format(commit = LIB_COMMIT)', '"acme-lib-" + LIB_COMMIT[:7]'))
    assert f"the archive holds fork-lib-{site.commit}" in site.pin(code=1)["error"]["message"]
    site.rewrite(("LIB_COMMIT[:7]", '"1a1a1a1"'))
    assert site.pin()["consumers"][0]["sha256"] == sha256(served)
    assert f'"fork-lib-" + "{site.commit}"' in files_in(site.app.path)["third_party/lib/workspace.bzl"]
    assert site.pin("--check")["ok"]


def test_a_token_that_archive_urls_refuse_gets_a_way_out(site):
    site.github.fail(ARCHIVE, 404)
    assert "fine-grained" in site.pin(code=3)["error"]["hints"][-1]


def test_a_folder_is_predicted_with_the_capitals_of_the_prefix(site):
    site.app.write({"MODULE.bazel": None})
    site.rewrite(('"lib-{commit}"', '"LIB-{commit}"'))
    expected = sha256(packed(site.world.repo, site.commit, folder=f"LIB-{site.commit}"))
    assert site.pin("--offline")["consumers"][0]["sha256"] == expected


def test_a_zip(site):
    site.rewrite(("tar.gz", "zip"))
    site.app.write({"MODULE.bazel": None})
    arguments = ("archive", "--format=zip", f"--prefix=lib-{site.commit}/", site.commit)
    served = site.world.repo.run(*arguments, TZ="PST8").stdout
    site.serve(served)
    assert site.pin()["consumers"][0]["sha256"] == sha256(served)
    assert site.pin("--offline")["consumers"][0]["sha256"] == sha256(served)


def test_attributes_may_change_the_archive(site):
    attributes = "/d export-ignore\n*.bat eol=crlf\nversion export-subst\n"
    site.commit = site.world.repo.commit("Attributes", {".gitattributes": attributes, "a.bat": "a\n"})
    assert site.pin("--offline")["consumers"][0]["sha256"] == sha256(packed(site.world.repo, site.commit))
    site.commit = site.world.repo.commit("Version", {"version": "$Format:%D$\n"})
    assert "the server decides what version holds" in site.refusal("--offline")
    assert site.pin()["consumers"][0]["sha256_source"] == "download"
    site.serve(
        packed(site.world.repo, site.world.repo.commit("Other", {"f": ""}), folder=f"lib-{site.commit}")
    )
    assert "differs in f" in site.refusal()


def test_the_prediction_ignores_a_hostile_setup(site, sealed, monkeypatch):
    repo = site.world.repo
    expected = sha256(packed(repo, site.commit))
    (sealed / "attributes").write_text("* export-ignore\n")
    for scope in ("--global", "--local"):
        for pair in ("tar.umask=077", "core.autocrlf=true", f"core.attributesFile={sealed}/attributes"):
            repo.git("config", scope, *pair.split("="))
    repo.write({".git/info/attributes": "f export-ignore\n"})
    repo.git("replace", site.commit, site.world.base)
    monkeypatch.setenv("GZIP", "-1")
    assert site.pin("--offline")["consumers"][0]["sha256"] == expected


def test_a_gzip_that_packs_differently_predicts_nothing(site, tmp_path, monkeypatch):
    (tmp_path / "gzip").write_text(f'#!/bin/sh\nPATH="{os.environ["PATH"]}" exec gzip -cn -5\n')
    (tmp_path / "gzip").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert "gzip does not compress as GitHub's does" in site.refusal("--offline")
