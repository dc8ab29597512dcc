"""A pin in any text file is found and moved, and no other byte changes."""

import json
import re

import pytest
import yaml

from tests.pins.consumers import (
    OLD_DIGEST,
    OTHER_COMMIT,
    OTHER_DIGEST,
    add_consumer,
    files_in,
    integrity,
    packed,
    sha256,
    three_files,
)
from tests.pins.patch_cases import NEW, OLD

NEW_DIGEST = "6f" * 32
URL = "https://github.com/<OWNER>/lib/archive/<COMMIT>.tar.gz"
OTHER_URL = "https://example.com/zlib-1.3.tar.gz"

FORMS = {
    "a bare id": "<COMMIT>",
    "a bare id from Windows": "\ufeff<COMMIT>\r\n",
    "an abbreviated id": "date 20260101\nGIT_TAG <SHORT>\n",
    "a Makefile": f"# é\nLIB_GIT_REV ?= <COMMIT>\nTOOLS_GIT_REV ?= {OTHER_COMMIT}\nDIR = lib-$(LIB_GIT_REV)\n",
    "variables of three dependencies": f"ZLIB_VERSION = 1.3\nZLIB_SHA256 = {OTHER_DIGEST}\nLIB_COMMIT = <COMMIT>\n"
    f"LIB_SHA256 = <SHA>\nTOOLS_COMMIT = {OTHER_COMMIT}\nTOOLS_SHA256 = {'77' * 32}\n",
    "a digest that is another's": f"LIB_COMMIT = <COMMIT>\nZLIB_VERSION = 1.3\nZLIB_SHA256 = {OTHER_DIGEST}\n",
    "a digest in another paragraph": f"LIB_REV=<COMMIT>\n\nTOOLS_REV={OTHER_COMMIT}\n\nLIB_SHA256=<SHA>\n",
    "a YAML mapping": f"tools:\n  commit: {OTHER_COMMIT}\n  sha256: {OTHER_DIGEST}\nlib:\n  sha256: <SHA>\n"
    f"  commit: <COMMIT>\nzlib:\n  sha256: {'77' * 32}\n  url: {OTHER_URL}\n",
    "a YAML list": f"- url: {OTHER_URL}\n  sha256: {OTHER_DIGEST}\n- commit: <COMMIT>\n- sha256: {'77' * 32}\n"
    f"  url: {OTHER_URL}\n",
    "JSON": json.dumps(
        {
            "lib": {"rev": "<COMMIT>", "hash": "<SRI>"},
            "tools": {"hash": integrity(OTHER_DIGEST), "rev": OTHER_COMMIT},
        },
        indent=2,
    ),
    "TOML": f'[zlib]\nurl = "{OTHER_URL}"\nsha256 = "{OTHER_DIGEST}"\n[lib]\nrev = "<COMMIT>"\nsha256 = "<SHA>"\n',
    "CMake's GIT_TAG": "FetchContent_Declare(lib\n  GIT_REPOSITORY https://github.com/fork/lib.git\n"
    "  GIT_TAG <COMMIT>)\n"
    f"FetchContent_Declare(zlib\n  URL_HASH SHA256={OTHER_DIGEST}\n  URL {OTHER_URL})\n",
    "CMake's URL_HASH": f"ExternalProject_Add(zlib\n  URL {OTHER_URL}\n  URL_HASH SHA256={OTHER_DIGEST}\n)\n"
    f"ExternalProject_Add(lib\n  URL {URL}\n  URL_HASH SHA256=<UPPER>\n)\n",
    "a mirror with a short id": f"fetch(\n  # From {URL}\n  URL https://example.com/lib-<SHORT>.tgz\n  "
    "URL_HASH SHA256=<SHA>)\n",
    "a conda recipe": '{% set commit = "<COMMIT>" %}\n\npackage:\n  name: lib\n\nsource:\n'
    f"  - url: {URL.replace('<COMMIT>', '{{ commit }}')}\n    sha256: <SHA>\n"
    f"  - url: {OTHER_URL}\n    sha256: {OTHER_DIGEST}\n",
    "a table with one line each": f"zlib;{OTHER_URL};{OTHER_DIGEST}\nlib;{URL};<SHA>\n",
    "a URL with a variable for the name": '{% set name = "lib" %}\n{% set commit = "<COMMIT>" %}\n\nsource:\n'
    "  url: https://github.com/fork/{{ name }}/archive/{{ commit }}.tar.gz\n  sha256: <SHA>\n",
    "a list of mirrors": f"source:\n  url:\n    - {URL}\n    - https://example.com/<COMMIT>.tgz\n  sha256: <SHA>\n"
    "\nabout:\n  home: https://example.com\n",
    "a URL in a variable": 'set(REV <COMMIT>)\nset(FROM "https://example.com/lib-${REV}.tgz")\n\n'
    "fetch(lib URL ${FROM}\n  URL_HASH SHA256=<SHA>)\nfetch(z GIT_REPOSITORY https://example.com/z.git)\n",
    "a formatted URL": 'REV = "<COMMIT>"\n\nget(\n  "https://example.com/%s.tgz" % REV,\n  sha256="<SHA>",\n)\n',
    "a digest alone in its paragraph": "REV=<COMMIT>\n\nSHA256=<SHA>\n",
    "a Dockerfile": f"FROM base@sha256:{OTHER_DIGEST}\nARG COMMIT=<COMMIT>\n",
}


def filled(text, commit, digest=OLD_DIGEST, owner="acme"):
    values = {"COMMIT": commit, "SHORT": commit[:12], "SHA": digest, "UPPER": digest.upper(), "OWNER": owner}
    return re.sub("<([A-Z]+)>", lambda name: (values | {"SRI": integrity(digest)})[name[1]], text)


class Consumer:
    def __init__(self, world):
        self.world, self.old = world, world.start({"f": OLD})
        self.new = world.on_release("Fix", {"f": NEW})
        self.app = add_consumer(world, {})

    def has(self, text, *items, **keys):
        self.app.write({"deps": filled(text, self.old)})
        consumer = {"repo": "acme/app", "branch": "main", "files": list(items or ["deps"])}
        self.world.write_manifest(consumers={"app": consumer | keys})

    def pin(self, *arguments, code=0):
        return self.world.json("pin", "--commit", self.new, "--in-place", self.app, *arguments, code=code)

    @property
    def text(self):
        return files_in(self.app.path)["deps"]


@pytest.fixture
def consumer(world):
    return Consumer(world)


def test_each_form_moves(consumer):
    consumer.has("", *(f"form{number}" for number in range(len(FORMS))))
    paths = {name: f"form{number}" for number, name in enumerate(FORMS)}
    consumer.app.write({paths[name]: filled(text, consumer.old) for name, text in FORMS.items()})
    (result,) = consumer.pin("--sha256", NEW_DIGEST)["consumers"]
    after = files_in(consumer.app.path)
    expected = {name: filled(text, consumer.new, NEW_DIGEST, "fork") for name, text in FORMS.items()}
    assert {name: after[path] for name, path in paths.items()} == expected
    assert (result["warnings"], result["leftovers"], result["gained"]) == ([], [], 1)
    assert consumer.pin("--check", "--sha256", NEW_DIGEST)["ok"]
    assert consumer.pin("--sha256", NEW_DIGEST)["consumers"][0]["files"] == []


def test_the_digest_is_that_of_the_archive_in_the_file(consumer):
    consumer.has(FORMS["a conda recipe"])
    assert "digest is wrong" in consumer.world.run("pin", "--check", "--in-place", consumer.app, code=1).text
    consumer.pin()
    assert sha256(packed(consumer.world.repo, consumer.new)) in consumer.text


def test_a_digest_with_no_url_is_renewed_only_if_the_old_one_shows_what_it_is_of(consumer):
    consumer.has("REV = <COMMIT>\nSHA256 = <SHA>\n")
    assert "--sha256" in consumer.pin(code=1)["error"]["hints"][0]
    consumer.has(f"REV = <COMMIT>\nSHA256 = {sha256(packed(consumer.world.repo, consumer.old))}\n")
    consumer.pin()
    assert (
        consumer.text
        == f"REV = {consumer.new}\nSHA256 = {sha256(packed(consumer.world.repo, consumer.new))}\n"
    )


def test_the_archive_of_a_comment_or_one_of_several_is_not_taken_on_trust(consumer):
    zipped = URL.replace("tar.gz", "zip")
    consumer.has(f"# {zipped}\nURL {URL}\nSHA256 <SHA>\n")
    consumer.pin()
    assert sha256(packed(consumer.world.repo, consumer.new)) in consumer.text
    for text in (FORMS["a mirror with a short id"], f"URL {URL}\nOR {zipped}\nSHA256 <SHA>\n"):
        consumer.has(text)
        assert "which archive" in consumer.pin(code=1)["error"]["message"]


def test_a_digest_that_nothing_ties_to_the_pin_is_neither_overwritten_nor_left_in_silence(consumer):
    records = {"lib": {"rev": "<COMMIT>"}, "zlib": {"version": "1.3", "sha256": "<SHA>"}}
    for text in (
        '[lib]\nrev = "<COMMIT>"\n\n[zlib]\nversion = "1.3"\nsha256 = "<SHA>"\n',
        yaml.safe_dump(records),
        json.dumps(records),
        "c=<COMMIT>\nsource=(git+https://github.com/fork/lib#commit=$c fix.patch)\nsums=(SKIP <SHA>)\n",
        json.dumps(records, indent=1),
        f"LIB_URL = {URL}\nCMAKE_SHA256 = <SHA>\n",
        "lib @ git+https://github.com/fork/lib@<COMMIT>\nnumpy==1.2 \\\n    --hash=sha256:<SHA>\n",
        f"get(lib\n  URL {URL}\n\n  URL_HASH SHA256=<SHA>)\nget(z GIT_REPOSITORY https://example.com/z.git)\n",
    ):
        consumer.has(text)
        assert (
            "digest in deps is ambiguous" in consumer.pin("--sha256", NEW_DIGEST, code=1)["error"]["message"]
        )


def test_two_commits_are_refused_with_a_pattern_that_works(consumer):
    other = consumer.world.repo.commit("Other", {"g": "g\n"})
    text = f"stable:\n  commit: <COMMIT>\nnightly:\n  commit: {other}\n"
    consumer.has(text)
    error = consumer.pin(code=1)["error"]
    assert "on line 2" in error["message"] and "on line 4" in error["message"]
    consumer.has(text, yaml.safe_load(error["hints"][0].partition("`files`: ")[2]))
    consumer.pin()
    assert consumer.text == filled(text, consumer.new)


def test_a_digest_that_may_be_anothers_is_refused_with_patterns_that_work(consumer):
    text = f"first <COMMIT>\nsum <SHA>\nsecond {OTHER_COMMIT}\nsum {OTHER_DIGEST}\n"
    consumer.has(text)
    digest, _, commit = (
        yaml.safe_load(hint[hint.index("{") :]) for hint in consumer.pin(code=1)["error"]["hints"]
    )
    consumer.has(text, commit, digest)
    consumer.pin("--sha256", NEW_DIGEST)
    assert consumer.text == filled(text, consumer.new, NEW_DIGEST)


@pytest.mark.parametrize(
    ("text", "pattern", "after"),
    [
        ("GIT_TAG v1.2)\n", "GIT_TAG {commit})", "GIT_TAG <COMMIT>)\n"),
        (
            "REV = 123456789abc\nOTHER_REV = 7654321\n",
            "REV = {commit}",
            "REV = <SHORT>\nOTHER_REV = 7654321\n",
        ),
        (f"id: {OTHER_COMMIT}\nid: <COMMIT>\n", "id: {commit}", f"id: {OTHER_COMMIT}\nid: <COMMIT>\n"),
        ("é (<COMMIT>)\r\n\t[<SHA>]", "é ({commit}) [{sha256}]", "é (<COMMIT>)\r\n\t[<SHA>]"),
        ('a(ref="rel/1.0")\nb(ref="rel/1.0")\n', 'ref="{branch}"', 'a(ref="release")\nb(ref="release")\n'),
    ],
)
def test_a_pattern_says_where(consumer, text, pattern, after):
    consumer.has(text, {"path": "deps", "pattern": pattern})
    consumer.pin("--sha256", NEW_DIGEST)
    assert consumer.text == filled(after, consumer.new, NEW_DIGEST)
    assert consumer.pin("--check", "--sha256", NEW_DIGEST)["ok"]


def test_a_candidate_names_the_work_branch(consumer):
    world = consumer.world
    consumer.app.commit("Ref", {"deps": "ref: old\n"})
    files = [{"path": "deps", "pattern": "ref: {branch}"}]
    consumers = {"app": {"repo": "acme/app", "branch": "main", "files": files}}
    world.write_manifest(world.repo.commit("More", {"g": "g\n"}), consumers=consumers)
    world.run("build")
    world.run("pin", "--consumer-repo", consumer.app)
    assert consumer.app.show("pins/main/lib-candidate", "deps") == b"ref: picks/release\n"


def test_a_text_copy_moves_with_a_bazel_pin_whose_repository_is_not_available(consumer):
    consumer.app.write(three_files(consumer.old))
    consumer.has(f"<COMMIT> <SHA>\n\n{OTHER_COMMIT}\n", dependency="lib")
    consumer.world.mirrors.clear()
    arguments = ("--commit", "ab" * 20, "--sha256", NEW_DIGEST, "--in-place", consumer.app, "--offline")
    consumer.world.cli("pin", consumer.world.manifest, *arguments)
    copy = {"deps": f"{'ab' * 20} {NEW_DIGEST}\n\n{OTHER_COMMIT}\n"}
    assert files_in(consumer.app.path) == three_files("ab" * 20, NEW_DIGEST, "fork/lib") | copy


def test_an_old_commit_that_is_not_available_is_told_by_its_url_or_by_being_the_only_id(consumer):
    text = f"tools {OTHER_COMMIT}\n{URL}\n"
    consumer.has(filled(text, "77" * 20))
    consumer.pin()
    assert consumer.text == filled(text, consumer.new, owner="fork")
    consumer.has(OTHER_COMMIT)
    del consumer.world.mirrors["acme/lib"]
    assert "not available" in consumer.pin()["consumers"][0]["warnings"][0]
    assert consumer.text == consumer.new


def test_what_stays_behind_is_named(consumer):
    text = "REPO = https://github.com/acme/lib.git\n\nREV = <COMMIT>\nSHA256 = <SHA>\n"
    consumer.has(text, {"path": "deps", "pattern": "REV = {commit}"})
    digest, remote = consumer.pin()["consumers"][0]["warnings"]
    assert "digest on line 4" in digest and "line 1 names github.com/acme/lib" in remote


def test_the_url_that_git_clones_moves_to_the_fork_and_a_link_stays(consumer):
    pip = "home: https://github.com/acme/lib\n\nlib @ git+https://github.com/<OWNER>/lib@<COMMIT>\n"
    table = 'home = "https://github.com/acme/lib"\nurl = "https://github.com/<OWNER>/lib"\nrev = "<COMMIT>"\n'
    for text, item in ((pip, "deps"), (pip, {"path": "deps", "pattern": "lib@{commit}"}), (table, "deps")):
        consumer.has(text, item)
        consumer.pin()
        assert consumer.text == filled(text, consumer.new, owner="fork")


REFUSALS = [
    (OTHER_COMMIT, "deps", 1, "no id in deps is a commit of fork/lib"),
    ("a: x\na: y\n", {"path": "deps", "pattern": "a: {branch}"}, 1, "ambiguous"),
    ("<COMMIT>", {"path": "deps", "pattern": "REV={commit}"}, 1, "matches nothing"),
    ("<SHA>", {"path": "deps", "pattern": "{sha256}"}, 2, "a digest and no commit"),
    ("<COMMIT>", {"path": "deps", "pattern": "([0-9a-f]+)"}, 2, "does not say where"),
    ("\0".join(OTHER_COMMIT), "deps", 2, "UTF-16"),
    ("", "nowhere", 2, "no file nowhere"),
    ("", "../deps", 2, "outside the consumer"),
]


def test_what_cannot_be_told_is_refused(consumer):
    for text, item, code, words in REFUSALS:
        consumer.has(text, item)
        assert words in consumer.pin(code=code)["error"]["message"]
        assert consumer.text == filled(text, consumer.old)
