"""Runs `git am` on a folder of loose files, and has git write a patch or its hunks."""

from dataclasses import replace
from pathlib import Path

from relbranch.git.process import SealedGit, decode
from relbranch.git.store.store import Store, lay_out_repository

_IDENTITY = (("user.name", "relbranch"), ("user.email", "relbranch@localhost"))


def apply_mailbox(folder: Path, git_dir: Path, mailbox: bytes) -> str | None:
    """Changes the files in the folder. Gives git's complaint, if it refuses."""
    lay_out_repository(git_dir, "sha1", bare=False)
    git = SealedGit(folder, {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(folder)}, _IDENTITY)
    git = git.with_(("maintenance.auto", "false"))
    git("add", "--all", "--force")
    git("commit", "--quiet", "--allow-empty", "--message=before")
    # From a file, since git takes standard input for a mailbox without looking at its format.
    (git_dir / "incoming.patch").write_bytes(mailbox)
    answer = git.run("am", "--quiet", "--whitespace=nowarn", str(git_dir / "incoming.patch"), ok=None)
    if not answer.returncode:
        return None
    errors = [line[7:] for line in decode(answer.stderr).split("\n") if line.startswith("error: ")]
    return "; ".join(errors[:2]) or decode(answer.stdout + answer.stderr).strip().partition("\n")[0]


def unified_hunks(store: Store, old: bytes, new: bytes, context: int = 3) -> bytes:
    """Gives the hunks that turn one text into the other, with no header before them."""
    diff = store.git("diff", "--text", f"-U{context}", store.write("blob", old), store.write("blob", new))
    return b"".join(diff.partition(b"\n@@ ")[1:])[1:]


def patch_between(store: Store, old: str, new: str, *, context: int, strip: int) -> bytes:
    """Gives the diff of two trees, with `strip` folders before each path. A rename is a deletion and a new file."""
    prefixes = (f"--{side}-prefix={f'{letter}/' * strip}" for side, letter in (("src", "a"), ("dst", "b")))
    # The store's work tree may hold attributes, which would change what counts as binary.
    git = replace(store.git, cwd=store.git_dir).with_(GIT_WORK_TREE=str(store.git_dir))
    return git(
        "diff-tree", "-r", "--binary", "--full-index", "--no-renames", f"-U{context}", *prefixes, old, new
    )
