"""Makes the demo's upstream, fork and consumer."""

from __future__ import annotations

import base64
import shlex
import sys
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from relbranch.demo import texts
from relbranch.errors import UsageError
from relbranch.git.clone.clone import Clone
from relbranch.git.store.export import copy_objects
from relbranch.git.store.graph import commits_between
from relbranch.git.store.objects import FILE, Signature, TreeEntry
from relbranch.git.store.store import Store, lay_out_repository
from relbranch.git.store.trees import edit_tree

MIRRORS = {
    "example-fork/kernels": "fork.git",
    "example-upstream/kernels": "upstream.git",
    "example-fork/app": "app.git",
}

_DEMO_AUTHOR = "relbranch demo <demo@example.com>"
_FIRST_DATE = 1_780_000_000


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not an empty folder", "name a new one, or none for a temporary folder")


def mirror_list(folder: Path) -> str:
    return ",".join(f"{name}={folder / path}" for name, path in MIRRORS.items())


def make(folder: Path) -> None:
    with closing(Store("sha1")) as store:
        release = _library(store, folder)
        _publish(
            store, folder / "app.git", {"refs/heads/main": _commit(store, None, "Start", _consumer(release))}
        )
    (folder / "release.yaml").write_text(texts.MANIFEST)
    (folder / "try.yaml").write_text(texts.EXERCISE)
    (folder / "env.sh").write_text(
        f"export RELBRANCH_MIRRORS={shlex.quote(mirror_list(folder))}\n"
        f'export PATH={shlex.quote(str(Path(sys.argv[0]).absolute().parent))}:"$PATH"\n'
    )


def squash_merge(folder: Path, branch: str) -> None:
    """Stands in for the person who merges the pull request."""
    fork, clone = Clone(folder / "fork.git"), Clone(folder / "clone.git")
    with closing(Store("sha1", [clone.repository.objects])) as store:
        base, head = fork.branch_tip("release-1.0"), clone.branch_tip(branch)
        assert base and head
        merger = Signature(_DEMO_AUTHOR, store.commit(head).committer.time + 3600)
        picks = (f"* {store.commit(each).message}" for each in commits_between(store, [base], head))
        message = "\n".join(["Fixes for release 1.0 (#9)\n", *picks])
        squash = store.write_commit(store.tree_of(head), [base], merger, merger, message)
        _publish(store, fork.path, {"refs/heads/release-1.0": squash})


def _library(store: Store, folder: Path) -> str:
    kernels = ["add", "matmul"]
    start = {
        "BUILD": texts.build_file(kernels, kernels),
        "check.sh": texts.CHECK,
        "device.h": "",
        "limits.cfg": "block_size = 256\nmax_streams = 4\n",
        "logging.cfg": "level = info\nformat = short\n",
        "matmul.cc": "int tiles(int n) { return n / 16; }\n",
        "README": "Kernels for one GPU.\n",
    }
    later = texts.build_file(kernels, [*kernels, "fft"])
    pulls = (
        ("Round the tile count up (#101)", {"matmul.cc": "int tiles(int n) { return (n + 15) / 16; }\n"}),
        ("Add an FFT kernel (#102)", {"BUILD": later}),
        ("Handle an empty input in add (#103)", {"add.cc": "bool skip(int n) { return n == 0; }\n"}),
        ("Allow eight streams (#104)", {"limits.cfg": "block_size = 256\nmax_streams = 8\n"}),
        ("Double the block size (#105)", {"limits.cfg": "block_size = 512\nmax_streams = 8\n"}),
        ("Support several GPUs (#106)", {"README": "Kernels for many GPUs.\n"}),
        ("Say what the kernels are for (#107)", {"README": "Linear algebra kernels for many GPUs.\n"}),
        ("Name the warp size (#109)", {"device.h": "#define WARP_SIZE 64\n"}),
        ("Reduce within one warp (#110)", {"reduce.cc": '#include "device.h"\nint lanes = WARP_SIZE;\n'}),
    )
    commits = [_commit(store, None, "Start", start)]
    for subject, files in pulls:
        commits.append(_commit(store, commits[-1], subject, files))
    softmax = texts.build_file([*kernels, "softmax"], [*kernels, "fft", "softmax"])
    open_pull = _commit(store, commits[-1], "Add a softmax kernel", {"BUILD": softmax})
    _publish(
        store, folder / "upstream.git", {"refs/heads/main": commits[-1], "refs/pull/108/head": open_pull}
    )
    branches = {"main": 1, "release-0.9": 0, "release-1.0": 1, "release-1.1": 3}
    for name in ("fork.git", "clone.git"):
        _publish(
            store, folder / name, {f"refs/heads/{branch}": commits[at] for branch, at in branches.items()}
        )
    clone = Clone(folder / "clone.git").repository.git
    for remote, name in (("origin", "fork.git"), ("upstream", "upstream.git")):
        clone("config", f"remote.{remote}.url", str(folder / name))
    return commits[1]


def _consumer(commit: str) -> dict[str, str]:
    digest = bytes(32)
    return {
        "WORKSPACE": 'load("//third_party/kernels:workspace.bzl", "repo")\n\nrepo()\n',
        "MODULE.bazel": texts.MODULE.format(
            commit=commit, integrity=f"sha256-{base64.b64encode(digest).decode()}"
        ),
        "third_party/kernels/BUILD": "",
        "third_party/kernels/revision.bzl": texts.REVISION.format(commit=commit, digest=digest.hex()),
        "third_party/kernels/workspace.bzl": texts.WORKSPACE_BZL,
        "third_party/kernels/quiet.patch": texts.CONSUMER_PATCH,
    }


def _commit(store: Store, parent: str | None, subject: str, files: Mapping[str, str]) -> str:
    items = {path: TreeEntry(FILE, store.write("blob", text.encode())) for path, text in files.items()}
    author = Signature(_DEMO_AUTHOR, store.commit(parent).committer.time + 3600 if parent else _FIRST_DATE)
    tree = edit_tree(store, store.tree_of(parent), items)
    return store.write_commit(tree, [parent] if parent else [], author, author, f"{subject}\n")


def _publish(store: Store, git_dir: Path, refs: Mapping[str, str]) -> None:
    lay_out_repository(git_dir, store.object_format, bare=True)
    git = Clone(git_dir).repository.git
    copy_objects(store, git_dir / "objects", refs.values())
    git("update-ref", "--stdin", stdin="".join(f"update {ref} {oid}\n" for ref, oid in refs.items()).encode())
    git("symbolic-ref", "HEAD", "refs/heads/main")
