"""Every value that derives from the commit is computed as the consumer's tool would, or the pin is refused."""

import base64
import hashlib
import json
import re
from datetime import datetime, timezone

import pytest

from relbranch.pins.formats.text.digests import hexadecimal, spelt_like
from tests.pins.consumers import GIT, HTTP, add_consumer, files_in, packed
from tests.support.repos import Executable, Link

URL = "https://github.com/fork/lib/archive/<COMMIT>.tar.gz"
# Git sorts `a-b` before the folder `a`, and Nix after it.
OLD_FILES = {"a/b": "1\n", "a-b": "", "run": Executable("#!/bin/sh\n"), "link": Link("a/b")}
NEW_FILES = {"a/b": "2\n"}
# What nix-hash --type sha256 prints for those files, and with --base32.
NAR = {
    "old": (
        "66ed0180c029f5c58bb85118fe7b5dae190d22b123445b55f746564f7623a3e9",
        "1sd34dv4ymj6yxamni13n4i0s6dfbmxzw62ip25wbx99q2003vb6",
    ),
    "new": (
        "0851585eb3de59bdc6b62c4df14136a90dc31f6d0d33182a36eea618bc210078",
        "0y0046y1i9pf6qm1hcqddlgw63d96r0z2k9cnv3bsnfyndg5hl88",
    ),
}

FORMS = {
    "tarball.nix": f'builtins.fetchTarball {{\n  url = "{URL}";\n  sha256 = "<NAR32>";\n}}\n',
    "zip.nix": f'fetchzip {{\n  url = "{URL}";\n  sha256 = "<NARHEX>";\n}}\n',
    "github.nix": 'version = "0-unstable-<DATE>";\n\nsrc = fetchFromGitHub {\n  repo = "lib";\n  rev = "<COMMIT>";\n'
    '  hash = "<NARSRI>";\n};\nvendorHash = "sha256-' + "Ab1/" * 10 + 'AbA=";\n',
    "git.nix": 'fetchgit {\n  rev = "<COMMIT>";\n  hash = "<NARSRI>";\n}\n',
    "url.nix": f'fetchurl {{\n  url = "{URL}";\n  hash = "<SRI512>";\n}}\n',
    "flake.lock": json.dumps(
        {
            "locked": {
                "lastModified": 0,
                "narHash": "<NARSRI>",
                "rev": "<COMMIT>",
                "revCount": 1,
                "type": "github",
            },
            "other": {"lastModified": 5, "narHash": "sha256-" + "A" * 43 + "=", "rev": "3c" * 20},
        },
        indent=2,
    )
    .replace(": 0", ": <EPOCH>")
    .replace(": 1", ": <COUNT>"),
    "sources.json": json.dumps({"lib": {"url": URL, "hash": "<NARSRI>"}}, indent=2),
    "guix.scm": '(method git-fetch)\n(uri (git-reference\n  (commit "<COMMIT>")))\n(sha256\n (base32\n  "<NAR32>"))\n',
    "APKBUILD": f'source="{URL}"\n\nbuild() {{\n  make\n}}\n\nsha512sums="\n<SHA512>  lib.tar.gz\n"\n',
    "lib.spec": "%global commit <COMMIT>\n%global commitdate <DAY>\n",
    "table.txt": f"{URL} <NARHEX>\n",
    "portfile.cmake": "vcpkg_from_github(\n  REPO fork/lib\n  REF <COMMIT>\n  SHA512 <SHA512>\n)\n",
    "PKGBUILD": f"pkgver=<DAY>.<SHORT>\nsource=({URL})\nb2sums=(<BLAKE2B>)\nsha512sums=(<SHA512>)\n",
    "meta.yaml": f"source:\n  url: {URL}\n  md5: <MD5>\n  sha256: <SHA256>\n  size: <SIZE>\n",
    "deps.csv": f"lib;{URL};<SHA1>\n",
    "Manifest.toml": '[[lib]]\ngit-tree-sha1 = "<TREE>"\nrepo-rev = "<COMMIT>"\n',
}


class Library:
    def __init__(self, world):
        self.world = world
        self.old = world.start(OLD_FILES)
        world.repo.switch("release")
        world.repo.write(NEW_FILES)
        world.repo.git("commit", "-qam", "Fix", GIT_COMMITTER_DATE="2031-03-04T23:06:07-0500")
        self.new = world.repo.rev("HEAD")
        self.app = add_consumer(world, {})

    def filled(self, forms, which):
        repo, commit = self.world.repo, getattr(self, which)
        archive, (nar, nar32) = packed(repo, commit), NAR[which]
        time = datetime.fromtimestamp(int(repo.git("log", "-1", "--format=%ct", commit)), timezone.utc)
        names = ("md5", "sha1", "sha256", "sha512", "blake2b")
        values = {name.upper(): hashlib.new(name, archive).hexdigest() for name in names} | {
            "COMMIT": commit,
            "SHORT": commit[:12],
            "TREE": repo.tree(commit),
            "SIZE": len(archive),
            "SRI512": "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode(),
            "NARHEX": nar,
            "NAR32": nar32,
            "NARSRI": "sha256-" + base64.b64encode(bytes.fromhex(nar)).decode(),
            "EPOCH": int(time.timestamp()),
            "DATE": f"{time:%Y-%m-%d}",
            "DAY": f"{time:%Y%m%d}",
            "TIME": f"{time:%Y%m%d%H%M%S}",
            "COUNT": repo.git("rev-list", "--count", commit),
        }
        return {
            path: re.sub(r"<(\w+)>", lambda name: str(values[name[1]]), text) for path, text in forms.items()
        }

    def has(self, forms, *items, which="old", **keys):
        self.app.write(dict.fromkeys(files_in(self.app.path)) | self.filled(forms, which))
        keys = keys or {"files": list(items or forms)}
        self.world.write_manifest(consumers={"app": {"repo": "acme/app", "branch": "main"} | keys})

    def pin(self, *options, code=0):
        return self.world.json("pin", "--commit", self.new, "--in-place", self.app, *options, code=code)


@pytest.fixture
def lib(world):
    return Library(world)


def test_each_value_is_renewed_and_then_passes_the_check(lib):
    lib.has(FORMS)
    assert lib.pin()["consumers"][0]["warnings"] == []
    assert files_in(lib.app.path) == lib.filled(FORMS, "new")
    assert lib.pin("--check")["consumers"][0]["not_checked"] is None
    assert lib.pin()["consumers"][0]["files"] == []


def test_the_archives_sha256_is_not_written_where_nix_unpacks(lib):
    forms = {name: FORMS[name] for name in ("zip.nix", "github.nix", "sources.json", "table.txt")}
    lib.has(forms)
    assert "--sha256 was not used" in lib.pin("--sha256", "6f" * 32)["consumers"][0]["warnings"][0]
    assert files_in(lib.app.path) == lib.filled(forms, "new")


def test_a_placeholder_gets_what_the_fetcher_hashes(lib):
    lib.has({"a.nix": FORMS["zip.nix"].replace("<NARHEX>", "0" * 64)})
    lib.pin()
    assert NAR["new"][0] in files_in(lib.app.path)["a.nix"]


def test_check_finds_the_archives_digest_where_nix_unpacks(lib):
    lib.has({"a.nix": FORMS["zip.nix"].replace("<NARHEX>", "<SHA256>")}, which="new")
    assert NAR["new"][0] in lib.pin("--check", code=1)["consumers"][0]["findings"][0]["message"]


def test_bazels_integrity_keeps_its_algorithm(lib):
    rule = f'{HTTP}http_archive(name = "lib", url = "{URL}", sha256 = "", integrity = "<SRI512>")\n'
    lib.has({"WORKSPACE": rule}, dependency="lib")
    lib.pin()
    assert files_in(lib.app.path) == lib.filled({"WORKSPACE": rule}, "new")
    lib.pin("--check")
    lib.has({"WORKSPACE": rule.replace("<COMMIT>", lib.new)}, dependency="lib")
    lib.pin("--check", code=1)


def test_a_shallow_clone_starts_at_the_new_commit(lib):
    rule = GIT + 'git_repository(name = "lib", remote = "https://github.com/fork/lib", commit = "<COMMIT>",\n'
    lib.has({"WORKSPACE": rule + '  shallow_since = "2040-01-01")\n'}, dependency="lib")
    lib.pin()
    assert files_in(lib.app.path) == lib.filled(
        {"WORKSPACE": rule + '  shallow_since = "<EPOCH> -0500")\n'}, "new"
    )


def test_a_digest_beside_a_pattern_moves_unless_the_manifest_says_not_to(lib):
    forms, item = {"port": FORMS["portfile.cmake"]}, {"path": "port", "pattern": "REF {commit}"}
    lib.has(forms, item)
    lib.pin()
    assert files_in(lib.app.path) == lib.filled(forms, "new")
    lib.has(forms, item | {"ignore-digests": True})
    lib.pin()
    assert files_in(lib.app.path)["port"] == lib.filled(forms, "old")["port"].replace(lib.old, lib.new)


GO = "require github.com/fork/lib v1.2.4-0.<TIME>-<SHORT>\n"
REFUSED = [
    ("go.mod", GO, "go get github.com/fork/lib@"),
    ("go.sum", f"github.com/fork/lib v0.0.0-<TIME>-<SHORT> h1:{'Ab1/' * 10}AbA=\n", "pseudo-version"),
    (
        "Makefile",
        "REV = <COMMIT>\ntools:\n\tgo install github.com/fork/lib/cmd@v0.0.0-<TIME>-<SHORT>\n",
        "go get",
    ),
    ("Makefile", "REV = <COMMIT>\nVERSION = v1.2-14-g<SHORT>\n", "git describe"),
    ("build.zig.zon", f'.lib = .{{\n  .url = "{URL}",\n  .hash = "1220<SHA256>",\n}},\n', "own tool"),
    ("deps", f"url = {URL}\nblake3 = {'0123456789abcdef' * 4}\n", "own tool"),
    ("lock.json", f'"rev": "<COMMIT>",\n"integrity": "sha512-{"Ab1/" * 21}AA=="\n', "own tool"),
    ("a.nix", f'fetchurl {{\n  url = "{URL}";\n  unpack = true;\n  sha256 = "<NARHEX>";\n}}\n', "own tool"),
    ("APKBUILD", FORMS["APKBUILD"].replace("<SHA512>", "0123456789abcdef" * 8), "ambiguous"),
    ("a.nix", FORMS["git.nix"].replace("rev", "leaveDotGit = true;\n  rev"), "own tool"),
    ("a.nix", f'fetchSomehow {{\n  url = "{URL}";\n  sha256 = "{"0" * 64}";\n}}\n', "--sha256"),
]


def test_what_cannot_be_computed_is_refused(lib):
    for path, text, words in REFUSED:
        lib.has({path: text})
        error = lib.pin(code=1)["error"]
        assert words in " ".join([error["message"], *error["hints"]]), text
        assert files_in(lib.app.path) == lib.filled({path: text}, "old")


def test_a_hash_that_depends_on_more_than_the_files_is_refused(lib):
    lib.new = lib.world.repo.commit("More", {".gitattributes": "run export-ignore\n", "go.sum": "new\n"})
    for name, words in (("git.nix", ".gitattributes"), ("github.nix", "own dependencies")):
        lib.has({name: FORMS[name]})
        assert words in lib.pin(code=1)["error"]["message"]


def test_a_pseudo_version_that_go_has_written_passes_and_one_with_a_stale_time_does_not(lib):
    lib.has({"go.mod": GO}, which="new")
    assert lib.pin()["consumers"][0]["files"] == [] and lib.pin("--check")["ok"]
    lib.has({"go.mod": GO.replace("<SHORT>", lib.new[:12])})
    assert "20310305040607" in lib.pin("--check", code=1)["consumers"][0]["findings"][0]["message"]


def test_nixs_base32():
    for value, base32 in NAR.values():
        assert (hexadecimal(base32), spelt_like("z" * 52, value)) == (value, base32)


def test_online_the_archive_is_downloaded_and_the_files_are_fetched(lib, github):
    github.create("fork/lib", lib.world.repo)
    forms = {name: FORMS[name] for name in ("portfile.cmake", "git.nix")}
    lib.has(forms)
    lib.world.write_manifest(
        upstream="fork/lib", consumers={"app": {"repo": "acme/app", "branch": "main", "files": list(forms)}}
    )
    lib.world.cli("pin", lib.world.manifest, "--commit", lib.new, "--in-place", lib.app)
    assert files_in(lib.app.path) == lib.filled(forms, "new")
