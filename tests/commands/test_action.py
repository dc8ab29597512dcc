"""The scripts of action.yml, run as a runner would run them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from tests.support.github.backports import BackportSite
from tests.support.github.state import TOKEN
from tests.support.repos import Executable, Repo, numbered

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step.get("id"): step for step in ACTION["runs"]["steps"]}


def run_step(name, folder, cwd, **values):
    """`values` stand for the inputs and outputs that the step's `env` names. Other inputs have their defaults."""
    values = {key: each["default"] for key, each in ACTION["inputs"].items()} | {"token": TOKEN} | values
    variables = {
        "RUNNER_TEMP": str(folder),
        "GITHUB_OUTPUT": str(folder / "output"),
        "GITHUB_STEP_SUMMARY": str(folder / "summary"),
        "GITHUB_ACTION_PATH": ".",
    }
    for variable, expression in STEPS[name]["env"].items():
        if (key := expression.strip("${} ").rpartition(".")[2]) in values:
            variables[variable] = str(values[key])
    command = ["bash", "-eo", "pipefail", "-c", STEPS[name]["run"]]
    return subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True)


def as_installed(folder):
    (folder / "relbranch").symlink_to(Path(sys.executable).parents[1])


def test_a_python_that_needs_its_library_path_installs_relbranch(tmp_path):
    """That is how the Python of actions/setup-python behaves on a self-hosted runner."""
    needs_library = Executable(
        f'#!/bin/sh\ncase "$LD_LIBRARY_PATH" in {tmp_path}/x64/lib*) ;; *) exit 127;; esac\n'
    )
    Repo(tmp_path).write({"x64/bin/python": needs_library, "relbranch/bin/python": needs_library})
    answer = run_step("install", tmp_path, tmp_path, **{"python-path": tmp_path / "x64/bin/python"})
    assert answer.returncode == 0, answer.stderr
    outputs = dict(line.split("=", 1) for line in (tmp_path / "output").read_text().splitlines())
    assert outputs["libraries"].startswith(f"{tmp_path}/x64/lib")
    assert outputs["cache-home"] == os.environ["XDG_CACHE_HOME"]


def test_the_cache_is_saved_from_where_it_was_restored():
    assert STEPS[None]["with"]["path"] == STEPS["cache"]["with"]["path"]


def test_every_action_of_others_is_named_by_its_commit():
    """A policy that demands this also covers the steps of a composite action."""
    files = [ROOT / "action.yml", *ROOT.glob("docs/examples/*.yml"), *ROOT.glob(".github/workflows/*")]
    used = {name for file in files for name in re.findall(r"uses: (\S+)", file.read_text())}
    assert {name for name in used if not re.search("@[0-9a-f]{40}$", name)} == {"OWNER/relbranch@main"}


def test_check_gets_paths_as_they_are(site, tmp_path):
    as_installed(tmp_path)
    site.write(1)
    site.manifest.parent.rename(tmp_path / "--my $(manifests)")
    for locked, code in (("true", 1), ("false", 0)):
        answer = run_step("run", tmp_path, tmp_path, locked=locked, manifests="--my $(manifests)\n\n")
        assert answer.returncode == code, answer.stdout
    assert run_step("run", tmp_path, tmp_path, command="gate").returncode == 2


def test_backport_follows_the_labels_from_a_shallow_checkout(github, tmp_path, cli, sealed, monkeypatch):
    as_installed(tmp_path)
    site = BackportSite(github, tmp_path, cli)
    site.source_pull.labels = ["backport 1.2"]
    site.source.git("clone", "-q", "--depth=1", site.lib.url, tmp_path / "checkout")
    (sealed / ".gitconfig").unlink()
    monkeypatch.setenv("GITHUB_ACTIONS", "true")

    inputs = {"command": "backport", "branch": "release-{label}", "pull-request": 5}
    answer = run_step("run", tmp_path, tmp_path / "checkout", **inputs)

    assert answer.returncode == 0 and answer.stdout.startswith("::stop-commands::"), answer.stdout
    (pull,) = site.opened
    assert (pull.base, site.lib.git("log", "-1", "--format=%cn", pull.head)) == (
        "release-1.2",
        "github-actions[bot]",
    )
    assert site.url(pull) in site.source_pull.comments[0]


def test_audit_puts_its_findings_in_the_summary(github, tmp_path, cli):
    as_installed(tmp_path)
    site = BackportSite(github, tmp_path, cli)
    site.push(
        "release-1.1",
        {"f": numbered(l5="fixed")},
        f"Fix a crash (#5)\n\n(cherry picked from commit {site.fix})",
    )
    site.source.git("clone", "-q", "--depth=1", site.lib.url, tmp_path / "checkout")

    def audit(branches):
        return run_step("run", tmp_path, tmp_path / "checkout", command="audit", branches=branches)

    assert audit("release-1.1").returncode == 0
    answer = audit("release-1.1\nrelease-1.[2]\n")
    assert answer.returncode == 1 and answer.stdout.startswith("::stop-commands::"), answer.stdout
    assert "- [ ] **regression**" in (tmp_path / "summary").read_text()
