"""Every form of Bazel pin is found from its name and moved, and no other byte changes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relbranch.errors import Finding, ManifestError, Place
from relbranch.manifest.consumers import Consumer
from relbranch.names import parse_repo
from relbranch.pins.files import CommitFiles
from relbranch.pins.finding import find_pin
from relbranch.pins.model import Patcher
from tests.pins.consumers import GIT, HTTP, OLD_COMMIT, OLD_DIGEST, RULES, integrity, three_files
from tests.pins.patch_cases import commit_of

NEW_COMMIT, NEW_DIGEST = "5e" * 20, "6f" * 32
URL = "https://github.com/<OWNER>/<NAME>/archive/<COMMIT>.tar.gz"
SOURCE = f'urls = ["{URL}"], sha256 = "<SHA>", strip_prefix = "<NAME>-<COMMIT>"'
PLAIN = f'{HTTP}http_archive(name = "lib", {SOURCE})\n'

FORMS = {
    "literals": {"WORKSPACE": PLAIN},
    "a workspace in a folder": {"plugin/WORKSPACE.bazel": PLAIN},
    "CRLF, a byte order mark and accents": {
        "WORKSPACE": "\ufeff"
        + PLAIN.replace("(name", '(build_file_content = "é中", name').replace("\n", "\r\n")
    },
    "other quotes": {"WORKSPACE": PLAIN.replace('"<SHA>"', 'r"""<SHA>"""').replace('"lib"', "'lib'")},
    "zip": {"WORKSPACE": PLAIN.replace("tar.gz", "zip")},
    "a folder of the archive": {"WORKSPACE": PLAIN.replace('-<COMMIT>"', '-<COMMIT>/src"')},
    "codeload": {
        "WORKSPACE": PLAIN.replace(URL, "https://codeload.github.com/<OWNER>/<NAME>/tar.gz/<COMMIT>")
    },
    "a file name after the commit": {"WORKSPACE": PLAIN.replace(".tar.gz", "/source-<COMMIT>.tar.gz")},
    "a proxy": {"WORKSPACE": PLAIN.replace("https://github.com", "https://proxy.example.com/github")},
    "mirrors": {
        "WORKSPACE": PLAIN.replace(
            "urls = [", f'urls = ["https://m.example.com/{URL[8:]}", "https://m.example.com/<COMMIT>.tgz", '
        )
    },
    "API tarball": {
        "deps.bzl": f"""{HTTP}COMMIT = "<COMMIT>"
def deps():
    http_archive(
        name = "lib", sha256 = "<SHA>", type = "tar.gz",
        strip_prefix = "<OWNER>-<NAME>-{{commit}}".format(commit = COMMIT[:7]),
        url = "https://api.github.com/repos/<OWNER>/<NAME>/tarball/{{}}".format(COMMIT),
    )
"""
    },
    "local constants and a name from the caller": {
        "WORKSPACE": 'load("//d:a.bzl", fetch = "repo", "other")\nfetch("lib")\n',
        "d/a.bzl": f"""{HTTP}other = 1
def repo(name):
    COMMIT, SHA = "<COMMIT>", "<SHA>"
    http_archive(
        name = name, sha256 = SHA, strip_prefix = "<NAME>-" + COMMIT,
        urls = ["https://github.com/%s/archive/%s.tar.gz" % ("<OWNER>/<NAME>", COMMIT)],
    )
""",
    },
    "a constant defined twice": {
        "a.bzl": f"""{HTTP}load(":b.bzl", "SHA")\nCOMMIT = "<COMMIT>"
def repo():
    http_archive(name = "lib", sha256 = SHA, url = "{URL.replace("<COMMIT>", "{0}")}".format(COMMIT))
""",
        "b.bzl": f'COMMIT = "{"77" * 20}"\nSHA = "<SHA>"\n',
    },
    "maybe": {
        "deps.bzl": f"""{HTTP}load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
def deps():
    if "lib" not in native.existing_rules():
        maybe(http_archive, "lib", {SOURCE})
"""
    },
    "a table of dependencies": {
        "WORKSPACE": 'load("//:load.bzl", "everything")\neverything()\n',
        "table.bzl": 'TABLE = dict(lib = struct(repo = "<OWNER>/<NAME>", at = "<COMMIT>", sum = "<SHA>"))\n',
        "load.bzl": f"""{HTTP}load(":table.bzl", "TABLE")
def _one(name, **kwargs):
    row = kwargs.pop("row")
    kwargs["url"] = "/".join(["https://github.com", row.repo, "archive", row.at + ".zip"])
    http_archive(name = name, sha256 = row.sum, **kwargs)
def everything():
    for name, row in TABLE.items():
        _one(name, row = row)
""",
    },
    "a wrapper from another repository": {
        "a.bzl": f"""load("@tf//:repo.bzl", "tf_http_archive", "tf_mirror_urls")
def repo():
    tf_http_archive(name = "lib", urls = tf_mirror_urls("{URL}"), sha256 = "<SHA>")
"""
    },
    "use_repo_rule": {
        "MODULE.bazel": 'fetch = use_repo_rule("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")\n'
        f'fetch(name = "lib", {SOURCE})\n'
    },
    "a module under another name": {
        "MODULE.bazel": 'bazel_dep(name = "the-lib", repo_name = "lib")\ninclude("//:deps.MODULE.bazel")\n',
        "deps.MODULE.bazel": f'archive_override(module_name = "the-lib", urls = "{URL}", integrity = "<SRI>")\n',
    },
    "git_repository": {
        "WORKSPACE": f'{GIT}C = "<COMMIT>"\n'
        'git_repository(name = "lib", remote = "https://github.com/<OWNER>/<NAME>.git", commit = C)\n'
    },
    "git_override over ssh": {
        "MODULE.bazel": 'git_override(module_name = "lib", remote = "git@github.com:<OWNER>/<NAME>", '
        'commit = "<COMMIT>")\n'
    },
}


def filled(files, owner="acme", name="lib", commit=OLD_COMMIT, digest=OLD_DIGEST):
    values = {
        "<OWNER>": owner,
        "<NAME>": name,
        "<COMMIT>": commit,
        "<SHA>": digest,
        "<SRI>": integrity(digest),
    }
    for key, value in values.items():
        files = {path: text.replace(key, value) for path, text in files.items()}
    return files


@pytest.fixture
def find(store, tmp_path):
    def find(files, **keys):
        consumer = Consumer(
            "app", parse_repo("acme/app", tmp_path), "main", "lib", "w", Place(tmp_path), **keys
        )
        return find_pin(CommitFiles(store, commit_of(store, files)), consumer)

    return find


@pytest.fixture
def move(find, tmp_path):
    def move(files, to="fork/lib", dropped=(), **keys):
        pin, repo = find(files, **keys), parse_repo(to, tmp_path)
        edits = pin.moved(
            repo, NEW_COMMIT, dict.fromkeys(pin.archives_at(repo, NEW_COMMIT), NEW_DIGEST), dropped
        )
        return files | {path: data.decode() for path, data in edits.items()}

    return move


@pytest.mark.parametrize("form", FORMS)
def test_a_pin_moves_to_another_repository(move, form):
    expected = filled(FORMS[form], "fork", "lib-next", NEW_COMMIT, NEW_DIGEST)
    assert move(filled(FORMS[form]), to="fork/lib-next") == expected


def test_a_pin_in_two_files_beside_other_pins(move):
    assert move(three_files()) == three_files(NEW_COMMIT, NEW_DIGEST, "fork/lib")


def test_copies_that_name_different_commits_both_move(move):
    files = three_files() | {"MODULE.bazel": three_files("99" * 20, "88" * 32)["MODULE.bazel"]}
    assert move(files) == three_files(NEW_COMMIT, NEW_DIGEST, "fork/lib")


def test_a_tag_and_an_empty_digest_are_replaced(move):
    tagged = (
        PLAIN.replace("<COMMIT>.tar", "refs/tags/v1.2.tar").replace("<COMMIT>", "1.2").replace("<SHA>", "")
    )
    assert move(filled({"WORKSPACE": tagged})) == filled(
        FORMS["literals"], "fork", "lib", NEW_COMMIT, NEW_DIGEST
    )


def test_the_pin_follows_the_configured_server(move, monkeypatch):
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://git.example.com")
    assert move(three_files()) == three_files(
        NEW_COMMIT, NEW_DIGEST, "fork/lib", server="https://git.example.com"
    )


def test_an_archive_of_a_server_that_is_not_github(move):
    url = "https://git.example.com/group/<OWNER>/<NAME>/-/archive/<COMMIT>/<NAME>-<COMMIT>.tar.gz"
    form = {"WORKSPACE": PLAIN.replace(URL, url)}
    moved = move(filled(form), to="git@git.example.com:group/acme/lib.git")
    assert moved == filled(form, commit=NEW_COMMIT, digest=NEW_DIGEST)
    with pytest.raises(Finding, match="is not on GitHub"):
        move(filled(form), to="https://git.example.com/fork/lib")


def test_folder_keeps_other_workspaces_out(move):
    files = filled({"a/WORKSPACE": PLAIN, "examples/WORKSPACE": PLAIN})
    moved = move(files, folder="a")
    assert NEW_COMMIT in moved["a/WORKSPACE"]
    assert moved["examples/WORKSPACE"] == files["examples/WORKSPACE"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN.replace('"<SHA>"', "native.lookup()"), "`sha256` is computed"),
        (PLAIN.replace("name =", "**native.options(), name ="), "arguments are computed"),
        (PLAIN.replace(URL, "https://example.com/lib-1.0.tgz"), "none of its URLs"),
        (PLAIN.replace("urls = [", 'urls = ["https://example.com/lib.tgz", '), "lib.tgz does not name"),
        (PLAIN.replace('"<SHA>"', f'"2b" + "{"2b" * 31}"'), "not written in one piece"),
        (PLAIN.replace('sha256 = "<SHA>"', 'integrity = "sha512-AA=="'), "uses sha512"),
        (PLAIN + "<<<<<<< HEAD\n", "cannot be read"),
        (f'{GIT}git_repository(name = "lib", remote = "https://github.com/acme/lib", tag = "v1")', "a tag"),
        (
            'ORG = "https://github.com/acme"\n'
            + PLAIN.replace('"https://github.com/<OWNER>', 'ORG + "')
            + 'http_archive(name = "tools", url = ORG + "/tools/archive/v1.zip")',
            "would change tools too",
        ),
        (
            f'{HTTP}def f():\n  s = "<SHA>"\n  if native.x():\n    s = ""\n'
            f'  http_archive(name = "lib", url = "{URL}", sha256 = s)\nf()',
            "`sha256` is computed",
        ),
        (
            "L = [1] + [1]\n" + "L = L + L\n" * 15 + "X = [[y for y in L] for x in L]\n" + PLAIN,
            "loops too long",
        ),
    ],
)
def test_a_pin_that_cannot_be_understood_is_refused(move, text, cause):
    with pytest.raises(Finding, match=cause) as refusal:
        move(filled({"WORKSPACE": text}))
    assert refusal.value.place.file.name == "WORKSPACE"


def test_an_unknown_dependency_gets_the_nearest_name(find):
    with pytest.raises(ManifestError) as refusal:
        find(filled({"WORKSPACE": PLAIN.replace('"lib"', '"libs"')}))
    assert refusal.value.hints == ("did you mean `libs`?",)


def test_another_mention_of_the_old_commit_is_pointed_out(find, tmp_path):
    pin = find(filled({"WORKSPACE": PLAIN, "v.bzl": '# <COMMIT>\nV = "<COMMIT>"\n'}))
    repo = parse_repo("acme/lib", tmp_path)
    edits = pin.moved(repo, NEW_COMMIT, dict.fromkeys(pin.archives_at(repo, NEW_COMMIT), NEW_DIGEST))
    assert list(map(str, pin.leftovers(edits, NEW_COMMIT))) == ["v.bzl:2"]


@pytest.mark.parametrize(
    ("arguments", "patcher"),
    [
        ("", Patcher("bazel", 0)),
        ('patch_args = ["-p1"]', Patcher("bazel", 1)),
        ("patch_strip = 2", Patcher("bazel", 2)),
        ('patch_args = ["-p1", "-l"]', Patcher("gnu-patch", arguments=("-p1", "-l"))),
        ('patch_tool = "patch"', Patcher("gnu-patch", arguments=("-p0",))),
        ('patch_tool = "git", patch_args = ["apply"]', None),
        ('remote_patches = {"https://example.com/p": ""}', None),
    ],
)
def test_the_patcher_is_the_rules_own(find, arguments, patcher):
    text = PLAIN.replace(SOURCE, f'{SOURCE}, patches = ["@app//p:a.patch", "b.patch"], {arguments}')
    series = find(filled({"w/WORKSPACE": f'workspace(name = "app")\n{text}'})).copies[0].series
    assert series.patcher == patcher
    assert [patch.path for patch in series.patches] == ["w/p/a.patch", "w/b.patch"]


@pytest.mark.parametrize(
    ("step", "patcher"),
    [
        ("ctx.patch(patch, strip = 2)", Patcher("bazel", 2)),
        ("ctx.patch(patch)", Patcher("bazel", 0)),
        ('ctx.execute(["git", "apply", patch])', None),
    ],
)
def test_the_patcher_of_a_rule_of_the_consumers_own_is_read_from_it(find, step, patcher):
    rules = RULES.replace("ctx.patch(ctx.path(Label(patch)), strip = 1)", step)
    pin = find(three_files(patches=["a.patch"]) | {"third_party/repo.bzl": rules})
    assert pin.copies[0].series.patcher == patcher


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('["//:a", "//:b"]', '["//:b"]'),
        ('["//:b", Label("//:a")]', '["//:b", ]'),
        ('[\r\n  "//:a",  # why\r\n  "//:b",\r\n]', '[\r\n  "//:b",\r\n]'),
    ],
)
def test_a_patch_is_dropped_from_its_list(move, before, after):
    def form(patches):
        return {"WORKSPACE": PLAIN.replace(SOURCE, f"{SOURCE}, patches = {patches}")}

    assert move(filled(form(before)), dropped={"a"}) == filled(
        form(after), "fork", "lib", NEW_COMMIT, NEW_DIGEST
    )


@settings(max_examples=200)
@given(st.data())
def test_a_mangled_file_is_moved_or_refused(move, data):
    files = filled(FORMS[data.draw(st.sampled_from(sorted(FORMS)))])
    path = data.draw(st.sampled_from(sorted(files)))
    at = data.draw(st.integers(0, len(files[path])))
    words = [
        "",
        "None",
        " + 1",
        "[0]",
        "[::2]",
        ".x",
        "()",
        "*",
        "**",
        "{}",
        "%",
        '"',
        "\\",
        "-",
        "\0",
        "é",
        "\n",
    ]
    rest = files[path][at + data.draw(st.integers(0, 8)) :]
    try:
        moved = move(files | {path: files[path][:at] + data.draw(st.sampled_from(words)) + rest})
    except (Finding, ManifestError) as refusal:
        assert refusal.hints
    else:
        assert NEW_COMMIT in "".join(moved.values())
