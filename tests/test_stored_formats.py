"""What a release stored must open in every later one. Add a folder for each new format; never edit an old one."""

import json
from pathlib import Path

import pytest

from tests.support.repos import Repo

pytestmark = pytest.mark.quick

FOLDERS = sorted((Path(__file__).parent / "data").glob("format-*"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_release_builds_the_commits_in_its_lock(cli, tmp_path, folder):
    """The ids are fixed, so this also holds every version of git and Python to one result."""
    lib = Repo.init(tmp_path / "lib.git", "--bare")
    lib.git("fast-import", "--quiet", stdin=(folder / "history.fast-import").read_bytes())
    mirrors = [f"--mirror={name}={lib}" for name in ("fork/lib", "acme/lib")]

    checked = cli("check", folder / "release.yaml", "--locked", "--offline", "--json", *mirrors).json

    assert f'"head": "{checked["head"]}"' in (folder / "release.lock").read_text()
    assert "resolved" in {entry["status"] for entry in checked["entries"]}
    assert checked["consumers"][0]["not_checked"]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_release_gives_the_json_that_its_own_version_gave(cli, tmp_path, folder, monkeypatch):
    """Fields may be added. `check.json` was printed by the version that wrote the folder."""
    lib = Repo.init(tmp_path / "lib.git", "--bare")
    lib.git("fast-import", "--quiet", stdin=(folder / "history.fast-import").read_bytes())
    mirrors = [f"--mirror={name}={lib}" for name in ("fork/lib", "acme/lib")]
    monkeypatch.chdir(folder)
    then = json.loads((folder / "check.json").read_text())

    now = cli("check", "release.yaml", "--offline", "--json", *mirrors).json

    assert within(then, now) == then


def within(old, new):
    """Gives `new` with only the fields of `old`. Evidence and warnings are prose, which may get better."""
    if isinstance(old, dict):
        return {
            key: old[key] if key in ("evidence", "warnings") else within(old[key], new[key]) for key in old
        }
    return [within(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new
