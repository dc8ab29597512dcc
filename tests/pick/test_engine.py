"""The engine against real `git cherry-pick -x`."""

import random
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relbranch.git.messages import picked_message
from relbranch.git.remotes.project import Access, RelatedRepositories
from relbranch.git.store.merges import Merger, real_path
from relbranch.git.store.trees import changes_between
from relbranch.history.index.cache import Cache
from relbranch.history.index.touched import TouchedPaths
from relbranch.names import parse_repo
from tests.support.repos import Executable, Link, Repo, World, numbered

pytestmark = pytest.mark.quick

MESSAGES = (
    "Subject only",
    "Subject\n\nA body.\n",
    "Subject\n\nSigned-off-by: A <a@example.com>\n",
    "# A heading as subject\n\n# Another\n\n\n\ntrailing spaces   \n",
    "Subject\n\nText\nSigned-off-by: A <a@example.com>\nmore text\n",
    "Fix: one line that looks like a trailer",
    "\n\nLeading blanks\r\n\r\nKey: value\r\n  continued\r\n",
    "Ünïcode 📝\n\nConflicts:\n\tsome/file\n",
)


def real_pick(repo, source):
    """The commit that git makes, or the paths that conflict."""
    answer = repo.run("cherry-pick", "-x", "--allow-empty-message", source)
    if not answer.returncode:
        return repo.rev("HEAD")
    paths = repo.git("diff", "--name-only", "-z", "--diff-filter=U").split("\0")[:-1]
    repo.git("reset", "-q", "--hard")
    repo.git("clean", "-qfd")
    return sorted({real_path(path.split("~")[0]) for path in paths})


def essence(repo, commit):
    return repo.git("log", "-1", "--format=%T%n%an <%ae> %ad%n%B", "--date=raw", commit)


def compare_with_git(world, sources):
    world.write_manifest(*({"commit": source, "force": "Compared with git."} for source in sources))
    checked = world.json("check", code=None)["entries"]
    clean = [source for source, entry in zip(sources, checked, strict=True) if entry["status"] != "conflict"]
    world.write_manifest(*({"commit": source, "force": "Compared with git."} for source in clean))
    built = dict(zip(clean, world.json("build")["entries"], strict=True))
    world.repo.switch("oracle", "release")
    for source, entry in zip(sources, checked, strict=True):
        expected = real_pick(world.repo, source)
        if entry["status"] == "picked":
            assert essence(world.clone, built[source]["commits"][0]) == essence(world.repo, expected)
        else:
            assert entry["conflicts"] == expected or (expected == [] and entry["status"] == "conflict")
    return [entry["status"] for entry in checked]


def mutate(rng, repo):
    """One random change of any kind to the checkout."""
    paths = [
        path
        for path in repo.git("ls-files", "-z").split("\0")
        if path and not path.endswith(".gitattributes")
    ]
    path = rng.choice(paths)
    file, token = repo.path / path, f"{rng.random():.6f}"
    fresh = (
        f"{rng.choice(['', 'src/', 'src/deep/', 'docs/', 'lib/'])}{rng.choice(['new', 'né w', 'other'])}.txt"
    )
    kind = rng.choice(
        ["edit"] * 8 + ["add", "add", "delete", "move", "move", "folder", "mode", "binary", "link", "swap"]
    )
    if file.is_symlink() or kind == "delete":
        repo.write({path: None})
    elif kind == "edit":
        text = file.read_bytes().split(b"\n")
        at = rng.randrange(len(text))
        text[at : at + rng.randrange(3)] = [token.encode()] * rng.randrange(3)
        file.write_bytes(b"\n".join(text))
    elif kind == "add":
        repo.run("rm", "-rq", "--ignore-unmatch", fresh)
        repo.write({fresh: rng.choice(["same\n", token])})
    elif kind in ("move", "folder"):
        source = path if kind == "move" else path.rpartition("/")[0] or path
        repo.run("mv", source, f"moved{rng.randrange(2)}")
    elif kind == "mode":
        file.chmod(0o755)
    else:
        replacement = {"binary": {path: b"\0" + token.encode()}, "link": {path: Link(token)}}
        repo.write(replacement.get(kind) or {path: None, f"{path}/inner": token})


@pytest.mark.parametrize("seed", range(12))
def test_generated_histories_pick_as_git_does(world, seed):
    rng, repo = random.Random(seed), world.repo
    names = [
        "top.txt",
        "src/a.txt",
        "src/b.txt",
        "src/deep/c.txt",
        "docs/d.txt",
        "docs/e.lock",
        "lib/f.txt",
        "lib/g.log",
    ]
    files = {name: numbered(14).replace("line", name) for name in names}
    world.start(
        files | {".gitattributes": "*.lock merge=binary\n", "lib/.gitattributes": "*.log merge=union\n"}
    )
    sources = []
    for branch, count in (("release", 3), ("main", 12)):
        repo.switch(branch)
        for _ in range(count):
            for _ in range(rng.randint(1, 2)):
                mutate(rng, repo)
                repo.git("add", "-A")
            sources.append(repo.commit(rng.choice(MESSAGES)))

    statuses = compare_with_git(world, [source for source in sources[3:] if rng.random() < 0.8])

    assert "picked" in statuses
    compare_the_shortcuts(repo, sources)


def compare_the_shortcuts(repo, sources):
    """What spares git a search for renames, or us the reading of trees, gives the answer of the long way."""
    with closing(
        RelatedRepositories([parse_repo(str(repo), repo.path)], None, Access(offline=True))
    ) as project:
        store, release = project.store, repo.tree("release")
        with closing(Cache(project, ())) as cache:
            touched = TouchedPaths(project, cache).changes(sources)
        for source in sources:
            before, after = store.tree_of(store.commit(source).parent), store.tree_of(source)
            assert list(touched[source].items()) == list(changes_between(store, before, after).items())
            merge = Merger(store).merge(before, release, after)
            assert Merger(store).clean_merge(before, release, after) == (
                None if merge.conflicts else merge.tree
            )


def test_messages_end_as_git_ends_them(tmp_path):
    repo = Repo.init(tmp_path / "repo")
    root = repo.commit("Start")
    pieces = [
        "",
        "",
        " ",
        "Text here",
        "Key: value",
        "Key : v",
        "  indented",
        "# comment",
        "Signed-off-by: A",
        "a b: c",
    ]
    pieces += ["(cherry picked from commit abc)", "Conflicts:", "\tpath", "---", "Key:\r"]

    @settings(max_examples=120)
    @given(st.lists(st.sampled_from(pieces), max_size=9), st.sampled_from(["", "\n"]))
    def check(lines, ending):
        message = "\n".join(["Subject", *lines]) + ending
        source = repo.git("commit-tree", "-p", root, f"{root}^{{tree}}", stdin=message.encode())
        repo.git("cherry-pick", "-x", "--allow-empty", source)
        assert (
            picked_message(message, source)
            == repo.git("cat-file", "commit", "HEAD").partition("\n\n")[2] + "\n"
        )

    check()


def test_every_kind_of_file_keeps_its_bytes(world):
    world.start(
        {"crlf.txt": numbered().replace("\n", "\r\n"), "image": b"\0\1", "run": "x\n", "link": Link("a")}
    )
    world.on_release("Drift", {"crlf.txt": numbered(l1="ours").replace("\n", "\r\n")})
    changes = {
        "crlf.txt": numbered(l30="é").replace("\n", "\r\n"),
        "image": b"\0\2\r\n",
        "run": Executable("x\n"),
    }
    first = world.repo.commit("Kinds", changes | {"link": Link("b"), "latin-\udce9": b"\xe9\n", "empty": ""})
    world.repo.git("update-index", "--add", "--cacheinfo", f"160000,{first},sub")
    world.repo.git("commit", "-qm", "Submodule")

    assert compare_with_git(world, [first, world.repo.rev("HEAD")]) == ["picked", "picked"]


def test_a_message_in_another_encoding_becomes_utf8(world):
    world.start({"a": "1\n"})
    world.repo.git("config", "i18n.commitEncoding", "ISO-8859-1")
    source = world.repo.commit("Café\n".encode("latin-1"), {"a": "2\n"})
    world.repo.git("config", "--unset", "i18n.commitEncoding")
    assert compare_with_git(world, [source]) == ["picked"]


@pytest.mark.parametrize("name", ["data.lock", "renamed.lock"])
def test_attributes_of_the_branch_decide_and_follow_its_picks(world, name):
    world.start({"data.lock": numbered()})
    world.on_release("Drift", {"data.lock": None} | {name: numbered(l1="ours")})
    merged = world.repo.commit("Merged as text", {"data.lock": numbered(l30="theirs")})
    rule = world.repo.commit("No more merging", {".gitattributes": "*.lock merge=binary\n"})
    refused = world.repo.commit("Not merged", {"data.lock": numbered(l30="again")})

    assert compare_with_git(world, [merged, rule, refused]) == ["picked", "picked", "conflict"]


def test_the_users_config_hooks_and_environment_change_nothing(world, sealed, monkeypatch):
    world.start({"old/a": numbered(), "old/b": "b\n", "text": numbered()})
    world.repo.switch("release")
    world.repo.git("mv", "old", "new")
    world.repo.commit("Rename the folder", {"text": numbered(l2="ours")})
    world.repo.switch("main")
    added = world.repo.commit("Add to the old folder", {"old/c": "c\n"})
    edited = world.repo.commit("Edit", {"old/a": numbered(l5="edit"), "text": numbered(l28="theirs")})
    world.write_manifest(added, edited)
    plain = world.json("check", code=1)["entries"]

    (sealed / "attributes").write_text("* merge=binary\n")
    hook = world.clone.path / "hooks/reference-transaction"
    hook.parent.mkdir()
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    settings = {"merge.directoryRenames": "true", "merge.renames": "false", "merge.renormalize": "true"}
    settings |= {
        "core.attributesFile": sealed / "attributes",
        "core.autocrlf": "true",
        "commit.gpgSign": "true",
    }
    for key, value in settings.items():
        world.clone.git("config", "--global", key, value)
        world.clone.git("config", key, value)
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", "'merge.directoryRenames=true'")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2001-01-01T00:00:00+0900")

    assert world.json("check", code=1)["entries"] == plain
    assert [entry["status"] for entry in plain] == ["conflict", "picked"]
    world.write_manifest(edited)
    assert world.json("build")["head"] == plain[1]["commits"][0]


@pytest.mark.parametrize("strategy", ["ours", "theirs", "union"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_strategies_agree_with_gits_own(world, strategy, ending):
    def text(**replaced):
        return numbered(**replaced).replace("\n", ending).removesuffix(ending)

    world.start({"f": text()})
    world.on_release("Ours", {"f": text(l3="ours", l10="only ours", l30="our end")})
    source = world.repo.commit("Theirs", {"f": text(l3="theirs", l20="only theirs", l30="their end")})
    world.write_manifest({"commit": source, "resolve": {"f": strategy}})
    built = world.json("build")

    world.repo.switch("oracle", "release")
    (world.repo.path / ".git/info").mkdir(exist_ok=True)
    (world.repo.path / ".git/info/attributes").write_text("f merge=union\n" if strategy == "union" else "")
    world.repo.pick(*([] if strategy == "union" else ["-X", strategy]), source)
    assert built["tree"] == world.repo.tree("HEAD")


@pytest.mark.parametrize(
    ("ours", "theirs", "reason"),
    [
        (numbered(l5="ours"), numbered(l5="theirs"), "both sides change the same lines"),
        (numbered() + "ours\n", numbered() + "theirs\n", "both sides add lines at the same place"),
        (None, numbered(l5="theirs"), "not one of lines (modify/delete)"),
    ],
)
def test_own_hunks_refuses_what_it_cannot_know(world, ours, theirs, reason):
    world.start({"f": numbered()})
    world.on_release("Ours", {"f": ours})
    world.write_manifest(
        {"commit": world.repo.commit("Theirs", {"f": theirs}), "resolve": {"f": "own-hunks"}}
    )
    assert reason in world.run("check", code=1).text


def test_ours_keeps_a_deleted_file_deleted(world):
    world.start({"f": numbered(), "g": "1\n"})
    world.on_release("Ours", {"f": None})
    source = world.repo.commit("Theirs", {"f": numbered(l5="theirs"), "g": "2\n"})
    world.write_manifest({"commit": source, "resolve": {"f": "ours", "g": "union"}})

    (entry,) = world.json("build")["entries"]

    assert world.clone.git("ls-tree", "--name-only", "picks/release") == "g"
    assert entry["warnings"] == [
        "`resolve` names g, which did not conflict",
        "in f, `ours` leaves out the change to this file",
    ]


def test_sha256_repositories_in_odd_folders(tmp_path, cli):
    world = World(tmp_path / "dé jà", cli, "--object-format=sha256")
    world.start({"a b/é": numbered()})
    world.on_release("Ours", {"a b/é": numbered(l1="ours")})
    assert compare_with_git(world, [world.repo.commit("Theirs", {"a b/é": numbered(l9="theirs")})]) == [
        "picked"
    ]
