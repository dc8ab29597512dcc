"""The files of the demo's library, its consumer and its manifests."""

CHECK = """\
#!/bin/sh
set -e
grep -q 'block_size = 512' limits.cfg
grep -q 'max_streams = 4' limits.cfg
grep -q 'name = "softmax"' BUILD
echo "the kernels and limits are as the release needs them"
"""

REVISION = """\
LIB_COMMIT = "{commit}"
LIB_SHA256 = "{digest}"
"""

WORKSPACE_BZL = """\
load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
load("//third_party/kernels:revision.bzl", "LIB_COMMIT", "LIB_SHA256")

def repo():
    http_archive(
        name = "kernels",
        sha256 = LIB_SHA256,
        strip_prefix = "kernels-" + LIB_COMMIT,
        urls = ["https://github.com/example-upstream/kernels/archive/%s.tar.gz" % LIB_COMMIT],
        patches = ["//third_party/kernels:quiet.patch"],
        patch_args = ["-p1"],
    )
"""

MODULE = """\
module(name = "app")

bazel_dep(name = "kernels")
archive_override(
    module_name = "kernels",
    integrity = "{integrity}",
    patch_strip = 1,
    patches = ["//third_party/kernels:quiet.patch"],
    strip_prefix = "kernels-{commit}",
    urls = ["https://github.com/example-upstream/kernels/archive/{commit}.tar.gz"],
)
"""

CONSUMER_PATCH = """\
--- a/logging.cfg
+++ b/logging.cfg
@@ -1,2 +1,2 @@
-level = info
+level = warning
 format = short
"""

_HEADER = """\
schema: 1
repo: example-fork/kernels
upstream: example-upstream/kernels
branch: release-1.0
"""

MANIFEST = (
    _HEADER
    + """
pull-request:
  title: Fixes for release 1.0
  supersedes: [7, 8]

picks:
  - group: Fixes from upstream
    picks:
      - pr: 101
      - pr: 103
      - pr: 105
  - group: Still in review
    picks:
      - pr: 108
        resolve: {BUILD: own-hunks}

consumers:
  app: {repo: example-fork/app, branch: main, dependency: kernels}

gates:
  smoke: {run: [sh, check.sh]}
"""
)

EXERCISE = (
    _HEADER
    + """
pull-request:
  branch: picks/try-it

picks:
  - pr: 107
"""
)


def build_file(listed: list[str], kernels: list[str]) -> str:
    names = "".join(f'    "{name}",\n' for name in listed)
    rules = "".join(f'\nkernel(\n    name = "{name}",\n    srcs = ["{name}.cc"],\n)\n' for name in kernels)
    return f"EXPORTED = [\n{names}]\n\npackage(default_visibility = PUBLIC)\n{rules}"
