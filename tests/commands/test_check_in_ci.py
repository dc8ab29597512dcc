"""The dry run as CI runs it: folders, thin clones, annotations, and manifests from strangers."""

import shutil
from pathlib import Path

import pytest

from relbranch.environment import cache_home
from relbranch.render import actions
from tests.support.github.state import TOKEN
from tests.support.repos import Repo, numbered


@pytest.fixture
def summary(site, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(site.folder))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(path := site.folder / "summary.md"))
    return path


def commands(log):
    """The workflow commands that a runner would obey."""
    resume = None
    for line in map(str.strip, log.splitlines()):
        if resume:
            resume = None if line == resume else resume
        elif line.startswith("::stop-commands::"):
            resume = f"::{line.rpartition('::')[2]}::"
        elif line.startswith("::") or "##[" in line:
            yield line


def files_under(*folders):
    paths = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in paths if not path.is_relative_to(cache_home())}


@pytest.mark.parametrize("thin", ["--depth=1", "--filter=blob:none", "--filter=tree:0"])
def test_a_thin_clone_gives_the_same_result_with_read_access_and_is_left_alone(far_site, github, thin):
    site = far_site
    site.land(4, files={"core": numbered(l2="upstream")})
    site.fork.take(site.source, site.landed[1], "release")
    site.colleague_pushes("release", files={"core": numbered(l25="release")})
    site.colleague_pushes("release", files={"fix1": "changed since\n"})
    built = site.build(1, 4)
    assert [entry["status"] for entry in built["entries"]] == ["present", "picked"]
    shutil.rmtree(cache_home())
    clone = site.clone(thin, "--branch=release", "--no-checkout")
    site.fork.private = site.upstream.private = True
    github.tokens[TOKEN] = ("ci", set())
    before = files_under(clone.path)
    # With the clone alone, nothing is guessed.
    site.run("check", "--locked", "--offline", code=3)
    for flags in ([], ["--offline"]):
        result = site.json("check", "--locked", *flags)
        assert (result["head"], result["entries"]) == (built["head"], built["entries"])
    assert files_under(clone.path) == before

    github.tokens[TOKEN] = ("engineer", None)
    site.run("build")
    assert clone.rev("picks/release") == built["head"] == site.json("publish")["head"]
    clone.git("log", "--format=%H", "picks/release")
    site.fork.git("fsck", "--connectivity-only")


def test_a_folder_is_checked_to_its_end_and_the_gravest_result_counts(site):
    folder = site.manifest.parent
    assert "no .yaml" in site.cli("check", folder, code=2).text
    site.build(1)
    assert len(site.cli("check", "--locked", "--json", folder).json["manifests"]) == 1
    (folder / "old").mkdir()
    shutil.copy(site.manifest, folder / "old/unlocked.yml")
    site.cli("check", "--locked", folder, code=1)
    (folder / "broken.yaml").write_text("schema: 1\n")
    result = site.cli("check", "--locked", "--json", folder, code=2).json
    outcomes = [(Path(each["manifest"]).name, each["ok"], "error" in each) for each in result["manifests"]]
    assert outcomes == [
        ("broken.yaml", False, True),
        ("release.yaml", True, False),
        ("unlocked.yml", False, False),
    ]


def test_under_actions_findings_are_annotated_at_their_lines_and_summarised(site, summary):
    site.land(4, "##[add-mask]conflict", {"fix1": "changed\n"})
    site.write(2, 4, {"pr": 3, "skip": "100% later\n::error::forged"})
    line = site.manifest.read_text().splitlines().index("- pr: 4") + 1
    (site.manifest.parent / "a,b.yaml").write_text("schema: 1\nrepo: a/b\nbranch: x\npiks: []\n")
    faulty, conflict = commands(site.cli("check", site.manifest.parent, code=2).out)
    assert faulty.startswith("::error title=relbranch,file=manifests/a%2Cb.yaml,line=4::")
    assert conflict.startswith(
        f"::error title=relbranch,file=manifests/release.yaml,line={line}::acme/lib#4 conflicts"
    )
    assert "%0Ahint: " in conflict
    assert "| `acme/lib#4` | **conflict** | in fix1 |" in summary.read_text()
    result = site.run("check", "--json", code=1)
    assert (result.json["ok"], list(commands(result.err))) == (False, [conflict])


def test_a_summary_is_cut_to_fit_and_says_so(site, summary, monkeypatch):
    monkeypatch.setattr(actions, "SUMMARY_BYTES", 200)
    site.write(1, 2, 3)
    site.run("check")
    assert len(summary.read_bytes()) <= 200
    assert summary.read_text().startswith("## `manifests/release.yaml`: ok")
    assert "The rest is left out" in summary.read_text()


def test_a_strangers_manifest_runs_nothing_and_writes_only_the_cache(site, sealed):
    folder, touch = site.manifest.parent, f"touch {site.folder}/ran"
    # A bare repository can be committed in a pull request, with its config.
    planted = site.source.clone(folder / "planted.git", "--bare")
    for key in (
        "core.fsmonitor",
        "core.sshCommand",
        "core.alternateRefsCommand",
        "uploadpack.packObjectsHook",
    ):
        planted.git("config", key, touch)
    planted.git("config", "remote.origin.uploadpack", touch)
    planted.git("config", "remote.origin.promisor", "true")
    gates = {"smoke": {"run": touch.split()}}
    attempts = [
        ({"gates": gates}, 1, 0),
        ({"upstream": "./planted.git"}, 1, 0),
        ({"upstream": "./planted.git"}, {"commit": "1" * 40}, 2),
        ({"upstream": f"ext::{touch}"}, 1, 2),
        ({"upstream": f"--upload-pack={touch}"}, 1, 2),
        ({"branch": f"--upload-pack={touch}"}, 1, 2),
        ({"base": "--output=written"}, 1, 2),
        ({}, {"commit": "--output=written"}, 2),
        ({}, {"pr": 1, "head": "--all"}, 2),
    ]
    plain = dict(site.keys)
    for keys, pick, code in attempts:
        site.keys = dict(plain)
        site.write(pick, **keys)
        before = files_under(site.folder, sealed)
        site.run("check", code=code)
        assert files_under(site.folder, sealed) == before, keys


@pytest.mark.parametrize("name", ["fix.patch", "release.lock", "release.resolutions", "other.yaml"])
def test_a_link_out_of_the_manifests_folder_is_not_followed(site, name):
    outside = Repo(site.folder / "outside")
    outside.write({"secret": "SECRET: [", "secret.resolution": "SECRET: ["})
    target = outside.path if name.endswith("resolutions") else outside.path / "secret"
    (site.manifest.parent / name).symlink_to(target)
    site.write({"patch": name} if name.endswith("patch") else 1)
    refusal = site.cli("check", site.manifest.parent, code=2).text
    assert "outside the manifest's folder" in refusal
    assert "SECRET" not in refusal
