"""Small consumers, in the forms that real ones use."""

import base64
import hashlib
import subprocess

from tests.support.repos import Repo

OLD_COMMIT, OLD_DIGEST = "1a" * 20, "2b" * 32
OTHER_COMMIT, OTHER_DIGEST = "3c" * 20, "4d" * 32

RULES = '''\
"""A rule that downloads from a mirror first."""

def mirror_urls(url):
    if not url.startswith("https://"):
        return [url]
    return ["https://mirror.example.com/cache/%s" % url[8:], url]

def _archive_impl(ctx):
    ctx.download_and_extract(
        url = ctx.attr.urls, sha256 = ctx.attr.sha256, type = ctx.attr.type, stripPrefix = ctx.attr.strip_prefix
    )
    for patch in ctx.attr.patch_file:
        ctx.patch(ctx.path(Label(patch)), strip = 1)

_archive = repository_rule(
    implementation = _archive_impl,
    attrs = {
        "urls": attr.string_list(),
        "sha256": attr.string(),
        "type": attr.string(),
        "strip_prefix": attr.string(),
        "patch_file": attr.string_list(),
    },
)

def vendored_archive(name, sha256, urls, **kwargs):
    if native.existing_rule(name):
        return
    _archive(name = name, sha256 = sha256, urls = urls, **kwargs)
'''
HTTP = 'load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")\n'
GIT = 'load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")\n'
WORKSPACE = 'load("//third_party/lib:workspace.bzl", lib = "repo")\n\nlib()\n'


def integrity(digest):
    return "sha256-" + base64.b64encode(bytes.fromhex(digest)).decode()


def three_files(
    commit=OLD_COMMIT, digest=OLD_DIGEST, slug="acme/lib", patches=(), server="https://github.com"
):
    """The constants in one file, the URL and the patches in another, and all again in MODULE.bazel."""
    listed = "".join(f'            "//third_party/lib:{name}",\n' for name in patches)
    return {
        "WORKSPACE": WORKSPACE,
        "third_party/BUILD": "",
        "third_party/repo.bzl": RULES,
        "third_party/lib/BUILD": "",
        "third_party/lib/revision.bzl": f'# café\nLIB_COMMIT = "{commit}"\nLIB_SHA256 = "{digest}"\n',
        "third_party/lib/workspace.bzl": f"""\
load("//third_party:repo.bzl", "mirror_urls", "vendored_archive")
load("//third_party/lib:revision.bzl", "LIB_COMMIT", "LIB_SHA256")

def repo():
    vendored_archive(
        name = "lib",
        sha256 = LIB_SHA256,
        strip_prefix = "lib-{{commit}}".format(commit = LIB_COMMIT),
        urls = mirror_urls("{server}/{slug}/archive/{{commit}}.tar.gz".format(commit = LIB_COMMIT)),
        patch_file = [
            # "//third_party/lib:example.patch
{listed}        ],
    )
""",
        "MODULE.bazel": f"""\
module(name = "app")

archive_override(
    module_name = "tools",
    integrity = "{integrity(OTHER_DIGEST)}",
    strip_prefix = "tools-{OTHER_COMMIT}",
    urls = ["https://github.com/acme/tools/archive/{OTHER_COMMIT}.tar.gz"],
)

bazel_dep(name = "lib")
archive_override(
    module_name = "lib",
    integrity = "{integrity(digest)}",
    strip_prefix = "lib-{commit}",
    urls = ["{server}/{slug}/archive/{commit}.tar.gz"],
)
""",
    }


def with_patches(commit=OLD_COMMIT, **patches):
    files = three_files(commit, patches=[f"{name}.patch" for name in patches])
    return files | {f"third_party/lib/{name}.patch": text for name, text in patches.items()}


def add_consumer(world, files, *picks, **keys):
    """Makes the repository acme/app, and writes a manifest that has it as a consumer."""
    app = Repo.init(world.folder / "app")
    app.commit("Start", files)
    world.mirrors["acme/app"] = app
    consumer = {"repo": "acme/app", "branch": "main", "dependency": "lib"}
    world.write_manifest(*picks, consumers={"app": consumer | keys})
    return app


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes().decode() for path in paths}


def packed(repo, commit, level="-6", folder=None):
    """The archive that GitHub serves."""
    tar = repo.run("archive", "--format=tar", f"--prefix={folder or f'lib-{commit}'}/", commit).stdout
    return subprocess.run(["gzip", "-cn", level], input=tar, capture_output=True, check=True).stdout


def sha256(data):
    return hashlib.sha256(data).hexdigest()
