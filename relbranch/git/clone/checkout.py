"""The index of a checkout whose files the user asked to have edited."""

from pathlib import Path

from relbranch.git.process import SealedGit
from relbranch.git.store.objects import SUBMODULE


class Checkout:
    def __init__(self, folder: Path) -> None:
        top = folder.absolute()
        self._git = SealedGit(top, {"GIT_DIR": str(top / ".git"), "GIT_WORK_TREE": str(top)})

    def paths(self) -> list[str]:
        """Tracked files, and new ones that are not ignored."""
        return self._git.text("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")[:-1]

    def gitlink(self, path: str) -> str | None:
        details, _, listed = self._git.text("ls-files", "-z", "--stage", "--", path).partition("\t")
        return details.split()[1] if listed == f"{path}\0" and details.startswith(SUBMODULE) else None

    def set_gitlink(self, path: str, commit: str) -> None:
        self._git.run("update-index", "--cacheinfo", SUBMODULE, commit, path, finish=True)
