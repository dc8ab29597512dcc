"""Every form of Bazel pin is found from its name and moved, and no other byte changes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relbranch.errors import Finding, ManifestError, Place
from relbranch.manifest.consumers import Consumer
from relbranch.names import parse_repo
from relbranch.pins.formats.bazel.starlark import reader
from relbranch.pins.model import Digest, Move, Patcher
from relbranch.pins.pin import find_pin
from tests.pins.consumers import GIT, HTTP, OLD_COMMIT, OLD_DIGEST, RULES, integrity, three_files
from tests.pins.patch_cases import GivenFiles

pytestmark = pytest.mark.quick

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
    "an override that len() finds empty": {
        "deps.bzl": f"""{HTTP}
def repo(override = ""):
    commit, sha = "<COMMIT>", "<SHA>"
    if len(override) != 0:
        commit, sha = override, ""
    http_archive(name = "lib", sha256 = sha, url = "{URL.replace("<COMMIT>", "%s")}" % commit)
"""
    },
    "one constant for two archives": {
        "WORKSPACE": f'{HTTP}URL, SHA = "{URL}", "<SHA>"\n'
        'http_archive(name = "lib", url = URL, sha256 = SHA)\n'
        'http_archive(name = "lib_gpu", url = URL, sha256 = SHA, patches = ["//:gpu.patch"])\n'
    },
    "one dependency under two names": {
        "MODULE.bazel": f'archive_override(module_name = "lib", urls = ["{URL}"])\n',
        "deps.bzl": f'{HTTP}def deps():\n    http_archive(name = "com_acme_lib", {SOURCE})\n',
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
def find(tmp_path):
    def find(files, **keys):
        consumer = Consumer(
            "app", parse_repo("acme/app", tmp_path), "main", "lib", "w", Place(tmp_path), **keys
        )
        return find_pin(GivenFiles(files), consumer, released=None)

    return find


@pytest.fixture
def move(find, tmp_path):
    def move(files, to="fork/lib", dropped=(), **keys):
        pin, repo = find(files, **keys), parse_repo(to, tmp_path)
        archives = (copy.archive.moved(repo, NEW_COMMIT) for copy in pin.copies if copy.archive)
        digests = {each: Digest(each, NEW_DIGEST, "given") for each in archives}
        edits = pin.moved(Move(repo, NEW_COMMIT, "release", digests, dropped))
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
        (PLAIN.replace('sha256 = "<SHA>"', 'integrity = "blake3-AA=="'), "uses blake3"),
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
def test_a_pin_that_cannot_be_understood_is_refused(move, text, cause, monkeypatch):
    monkeypatch.setattr(reader, "MAX_STEPS", 50_000)
    with pytest.raises(Finding, match=cause) as refusal:
        move(filled({"WORKSPACE": text}))
    assert refusal.value.place.file.name == "WORKSPACE"


def test_an_unknown_dependency_gets_the_nearest_name(find):
    with pytest.raises(ManifestError) as refusal:
        find(filled({"WORKSPACE": PLAIN.replace('"lib"', '"libs"')}))
    nearest, otherwise = refusal.value.hints
    assert nearest == "did you mean `libs`?" and "`files`" in otherwise


@pytest.mark.parametrize("placeholder", ["<LIB_COMMIT>", "@COMMIT@", "%{commit}", "${COMMIT}", "LIB_COMMIT"])
def test_a_template_is_no_pin(move, placeholder):
    template = filled({"sub/WORKSPACE": PLAIN.replace("<SHA>", "<LIB_SHA256>")}, commit=placeholder)
    expected = filled(FORMS["literals"], "fork", "lib", NEW_COMMIT, NEW_DIGEST)
    assert move(filled(FORMS["literals"]) | template) == expected | template


@pytest.mark.parametrize(
    ("before", "to", "after"),
    [
        ("acme/lib", "acme/lib", "acme/lib"),
        ("Acme/Lib", "acme/lib", "Acme/Lib"),
        ("acme/lib", "fork/lib", "fork/lib"),
    ],
)
def test_capitals_stay_as_they_are(move, before, to, after):
    form = {"WORKSPACE": PLAIN.replace('"<NAME>-', '"LIB-')}
    assert move(filled(form, *before.split("/")), to) == filled(
        form, *after.split("/"), NEW_COMMIT, NEW_DIGEST
    )


def test_the_address_by_which_we_reach_the_api_is_not_written(move, monkeypatch):
    monkeypatch.setenv("GITHUB_API_URL", "http://127.0.0.1:9")
    form = FORMS["API tarball"]
    assert move(filled(form)) == filled(form, "fork", "lib", NEW_COMMIT, NEW_DIGEST)


def test_only_the_same_commit_moves_under_another_name(move):
    others = {
        "a.bzl": filled({"": PLAIN.replace('"lib"', '"lib_old"')}, commit="77" * 20)[""],
        "b.bzl": filled({"": PLAIN.replace('"lib"', '"mirror"')}, owner="other")[""],
    }
    moved = move(filled(FORMS["literals"]) | others)
    assert moved == filled(FORMS["literals"], "fork", "lib", NEW_COMMIT, NEW_DIGEST) | others


def test_a_digit_too_many_in_a_url_does_not_hide_a_copy(move):
    form = FORMS["one dependency under two names"]
    mistyped = form | {"deps.bzl": form["deps.bzl"].replace(".tar.gz", "9.tar.gz")}
    assert move(filled(mistyped)) == filled(form, "fork", "lib", NEW_COMMIT, NEW_DIGEST)


@pytest.mark.parametrize(
    ("files", "fuzz", "reads_markers"),
    [
        ({}, 0, False),
        ({".bazelversion": "9.0.2\n"}, 0, False),
        ({".bazelversion": "\ufeff9.1.0rc1\r\n# why\r\n"}, 2, False),
        ({".bazelversion": "9.3.0"}, 2, True),
        ({".bazelversion": "8.x"}, 0, False),
        ({".bazelversion": "latest\n"}, 2, True),
        ({".bazelversion": "7.4.1", ".bazeliskrc": "USE_BAZEL_VERSION=9.1.1\n"}, 2, False),
        ({"other/.bazelversion": "9.3.0"}, 0, False),
    ],
)
def test_the_patcher_is_that_of_the_workspaces_bazel(find, files, fuzz, reads_markers):
    patcher = find(three_files(patches=["a.patch"]) | files).copies[0].patch_list.patcher
    assert patcher == Patcher("bazel", fuzz=fuzz, reads_markers=reads_markers)


@pytest.mark.parametrize(("version", "arguments"), [("7.7.1", ("-l",)), ("9.0.0", ("-p0", "-l"))])
def test_bazel_9_always_gives_gnu_patch_a_level(find, version, arguments):
    text = PLAIN.replace(SOURCE, f'{SOURCE}, patches = ["a.patch"], patch_args = ["-l"]')
    patcher = find(filled({"WORKSPACE": text, ".bazelversion": version})).copies[0].patch_list.patcher
    assert patcher == Patcher.gnu(*arguments)


@pytest.mark.parametrize(
    ("arguments", "patcher"),
    [
        ("", Patcher("bazel", 0)),
        ('patch_args = ["-p1"]', Patcher("bazel", 1)),
        ("patch_strip = 2", Patcher("bazel", 2)),
        ('patch_args = ["-p1", "-l"]', Patcher("gnu-patch", 1, ("-p1", "-l"))),
        ('patch_tool = "patch"', Patcher("gnu-patch", 0, ("-p0",))),
        ('patch_tool = "git", patch_args = ["apply"]', None),
        ('remote_patches = {"https://example.com/p": ""}', None),
    ],
)
def test_the_patcher_is_the_rules_own(find, arguments, patcher):
    text = PLAIN.replace(SOURCE, f'{SOURCE}, patches = ["@app//p:a.patch", "b.patch"], {arguments}')
    patch_list = find(filled({"w/WORKSPACE": f'workspace(name = "app")\n{text}'})).copies[0].patch_list
    assert patch_list.patcher == patcher
    assert [patch.path for patch in patch_list.patches] == ["w/p/a.patch", "w/b.patch"]


@pytest.mark.parametrize(
    ("step", "patcher"),
    [
        ("ctx.patch(patch, strip = 2)", Patcher("bazel", 2)),
        ("ctx.patch(patch)", Patcher("bazel", 0)),
        ("ctx.patch(patch, directory = ctx.attr.where + '/src')", None),
        ("ctx.patch(patch, **options)", None),
        ('ctx.execute(["git", "apply", patch])', None),
    ],
)
def test_the_patcher_of_a_rule_of_the_consumers_own_is_read_from_it(find, step, patcher):
    rules = RULES.replace("ctx.patch(ctx.path(Label(patch)), strip = 1)", step)
    pin = find(three_files(patches=["a.patch"]) | {"third_party/repo.bzl": rules})
    assert pin.copies[0].patch_list.patcher == patcher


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
    words = ["", "None", " + 1", "[0]", "[::2]", ".x", "()", "**", "{}", *'*%"\\-\0é\n']
    rest = files[path][at + data.draw(st.integers(0, 8)) :]
    try:
        moved = move(files | {path: files[path][:at] + data.draw(st.sampled_from(words)) + rest})
    except (Finding, ManifestError) as refusal:
        assert refusal.hints
    else:
        assert NEW_COMMIT in "".join(moved.values())


@pytest.mark.parametrize(
    ("directory", "folder"),
    [('"src/"', "src"), ('""', ""), ("ctx.attr.type", "sub"), ("ctx.attr.name", "lib")],
)
def test_patches_apply_in_the_directory_that_the_rule_gives(find, directory, folder):
    files = three_files(patches=["a.patch"])
    files["third_party/repo.bzl"] = RULES.replace("strip = 1", f"strip = 1, directory = {directory}")
    files["third_party/lib/workspace.bzl"] = files["third_party/lib/workspace.bzl"].replace(
        "urls =", 'type = "sub", urls ='
    )
    patch_list = find(files).copies[0].patch_list
    assert (patch_list.patcher, patch_list.folder) == (Patcher("bazel", 1, directory=folder), folder)
