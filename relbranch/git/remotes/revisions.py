"""Revisions as a person types them on a command line."""

import re

from relbranch.errors import UsageError
from relbranch.git.remotes.project import RelatedRepositories


def typed_revision(project: RelatedRepositories, text: str) -> str:
    """Gives what the text means to git in the user's clone, or else an id, branch, tag or ref of the repository."""
    if not text or text.startswith("-"):
        raise UsageError(f"{text!r} is not a revision", "give a commit id, a branch, a tag or a ref")
    if project.user_clone and (commit := project.user_clone.commit_named(text)):
        return commit
    name, steps = re.split(r"(?=[~^]|$)", text, maxsplit=1)
    commit = project.find_revision(project.name, name)
    answer = project.store.local_git.run(
        "rev-parse", "--verify", "--quiet", f"{commit}{steps}^{{commit}}", ok=None
    )
    if answer.returncode:
        raise UsageError(f"there is no commit {text}", "check the revision")
    return answer.stdout.decode().strip()
