"""Lands pull requests on `main` in each of the ways that real projects do."""

import itertools

_revision_ids = itertools.count(900_000_001)


def open_pull(repo, number, *commits, start="main"):
    """Each commit is (message, files). Gives their ids, with refs/pull/N/head at the last."""
    repo.git("checkout", "-q", "--detach", start)
    ids = [repo.commit(message, files) for message, files in commits]
    repo.set_ref(f"refs/pull/{number}/head", ids[-1])
    repo.switch("main")
    return ids


def squash(repo, number, files, title="A fix"):
    return repo.commit(f"{title} (#{number})", files)


def merge(repo, number, message=None):
    message = message or f"Merge pull request #{number} from someone/topic"
    repo.git("merge", "-q", "--no-ff", "-m", message, f"refs/pull/{number}/head")
    return repo.rev("HEAD")


def import_message(number, title="A fix", body="", listed=(), project="acme/lib", review=None):
    """What Copybara writes. `listed` are (id, subject) pairs."""
    url = f"https://github.com/{project}/pull"
    parts = "".join(
        f"--\n{oid} by Upstream Author <author@example.com>:\n\n{subject}\n\n" for oid, subject in listed
    )
    head = listed[-1][0] if listed else "ab" * 20
    return (
        f"PR #{number}: {title}\n\nImported from GitHub PR {url}/{number}\n\n{body}\n"
        f"Copybara import of the project:\n\n{parts}Merging this change closes #{number}\n\n"
        f"COPYBARA_INTEGRATE_REVIEW={url}/{review or number} from someone:topic {head}\n"
        f"PiperOrigin-RevId: {next(_revision_ids)}\n"
    )


def copybara(repo, number, files, **details):
    return repo.commit(import_message(number, **details), files)


def revert(repo, commit, message=None):
    if message is None:
        repo.git(
            "revert",
            "--no-edit",
            *(["-m1"] if " " in repo.git("log", "-1", "--format=%P", commit) else []),
            commit,
        )
        return repo.rev("HEAD")
    repo.git("revert", "--no-commit", commit)
    return repo.commit(message)


def backport(world, *arguments):
    """A real cherry-pick onto `release`."""
    world.repo.switch("release")
    commit = world.repo.pick(*arguments)
    world.repo.switch("main")
    return commit


def squash_onto_release(world, head, message):
    """Merges built picks as GitHub's squash button does."""
    world.repo.git("fetch", "-q", world.clone, head)
    commit = world.repo.git("commit-tree", "-p", "release", "-m", message, "FETCH_HEAD^{tree}")
    world.repo.branch("release", commit)
    return commit


def topic(repo, start, *commits):
    """Commits on no branch, each (message, files)."""
    repo.git("checkout", "-q", "--detach", start)
    ids = [repo.commit(message, files) for message, files in commits]
    repo.switch("main")
    return ids


def merge_topic(repo, head, message, into="main"):
    repo.switch(into)
    repo.git("merge", "-q", "--no-ff", "-m", message, head)
    merged = repo.rev("HEAD")
    repo.switch("main")
    return merged


def gitlab_message(number, title, project="acme/lib"):
    return f"Merge branch 'topic' into 'main'\n\n{title}\n\nSee merge request {project}!{number}"
