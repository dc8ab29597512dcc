"""Our verdicts, and the files that our patcher leaves, against real Bazel's."""

import hashlib
import os

import pytest

from relbranch.pins.patches.bazel import apply_as_bazel
from relbranch.pins.patches.sources import Sources
from tests.pins.patch_cases import CASES, as_bytes, commit_of, generated, verdicts_on
from tests.pins.real_bazel import Bazel

pytestmark = pytest.mark.bazel

GENERATED = int(os.environ.get("BAZEL_CASES", "600"))
ADDED_BY_BAZEL = {"WORKSPACE", "REPO.bazel"}


def declare(store, folder, name, case):
    archive = store.git("archive", "--format=tar.gz", "--prefix=top/", commit_of(store, case.files))
    (folder / f"{name}.tar.gz").write_bytes(archive)
    (folder / f"{name}.patch").write_bytes(as_bytes(case.patch))
    tool = "patch" if case.patcher.program == "gnu-patch" else ""
    return (
        f'http_archive(name = "{name}", url = "file://{folder}/{name}.tar.gz", strip_prefix = "top",\n'
        f'    sha256 = "{hashlib.sha256(archive).hexdigest()}", patches = ["//:{name}.patch"],\n'
        f'    patch_tool = "{tool}", patch_args = ["-p{case.patcher.strip}"])\n'
    )


def disagreement(store, case, theirs):
    (ours,) = verdicts_on(store, case.files, [case.patch], case.patcher)
    if (ours.status in ("applies", "misapplies")) != (theirs is not None):
        return f"we say {ours.status} ({ours.detail})"
    if theirs is not None and case.patcher.program == "bazel":
        sources = Sources(store, commit_of(store, case.files), from_archive=True)
        apply_as_bazel(sources, as_bytes(case.patch), case.patcher)
        for path in (theirs.keys() - ADDED_BY_BAZEL) | sources.changed.keys():
            if sources.read(path) != theirs.get(path):
                return f"{path} is {sources.read(path)}, and for Bazel {theirs.get(path)}"
    return None


def test_verdicts_and_files_equal_those_of_bazel(store, tmp_path):
    cases = CASES | {f"seed {seed}": generated(seed) for seed in range(GENERATED)}
    names = {title: f"case{number}" for number, title in enumerate(cases)}
    workspace = tmp_path / "workspace"
    workspace.mkdir()
    (workspace / "BUILD").touch()
    rules = (declare(store, workspace, names[title], case) for title, case in cases.items())
    load = 'load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")\n'
    (workspace / "WORKSPACE").write_text(load + "".join(rules))

    bazel = Bazel(tmp_path)
    log = bazel.fetch(workspace, *names.values()).stderr

    assert bazel.files_of(names["clean"]), log[-3000:]
    found = {title: disagreement(store, case, bazel.files_of(names[title])) for title, case in cases.items()}
    assert {title: reason for title, reason in found.items() if reason} == {}
