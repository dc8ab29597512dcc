"""Trying a consumer's patches, against `git read-tree` plus `git apply --cached`, in CPU time.

    python benchmarks/patches.py [CONSUMER REVISION DEPENDENCY SOURCE COMMIT]

CONSUMER and SOURCE are clones. With no arguments, it makes a source of 9,000 files and four patches.
"""

import difflib
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from relbranch.git.local import LocalRepository
from relbranch.git.store.store import Store
from relbranch.pins.files import CommitFiles
from relbranch.pins.formats.bazel.pin import BazelPin
from relbranch.pins.patches.verdicts import try_patches

RUNS = 15


def cpu_milliseconds(work):
    def used():
        return sum(
            sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )

    start = used()
    work()
    return 1000 * (used() - start)


def make_repository(path, files):
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", path], check=True)
    stream = "commit refs/heads/main\ncommitter Bench <bench@example.com> 1700000000 +0000\ndata 0\n"
    stream += "".join(f"M 100644 inline {name}\ndata {len(text)}\n{text}\n" for name, text in files.items())
    subprocess.run(["git", "-C", path, "fast-import", "--quiet"], input=stream.encode(), check=True)


def generated(folder):
    sources = {
        f"part{n % 30}/unit{n % 600}/file{n}.cc": "".join(f"int value_{n}_{row};\n" for row in range(200))
        for n in range(9000)
    }
    consumer = {}
    for number in range(4):
        rows = []
        for name in list(sources)[number::3000]:
            old, new = sources[name], sources[name].replace("_100;", "_100 = 1;")
            rows += [f"diff --git a/{name} b/{name}\n"]
            rows += difflib.unified_diff(old.splitlines(True), new.splitlines(True), f"a/{name}", f"b/{name}")
        consumer[f"{number}.patch"] = "".join(rows)
    consumer["WORKSPACE"] = (
        f'git_repository(name = "lib", remote = "https://example.com/acme/lib", commit = "{"1" * 40}",\n'
        f'    patches = {list(consumer)}, patch_args = ["-p1"])\n'
    )
    make_repository(folder / "app", consumer)
    make_repository(folder / "lib", sources)
    return folder / "app", "main", "lib", folder / "lib", "main"


def compare(folder, consumer_path, revision, dependency, source_path, commit):
    app, source = LocalRepository.at(Path(consumer_path)), LocalRepository.at(Path(source_path))
    revision, commit = app.git.text("rev-parse", revision), source.git.text("rev-parse", commit)
    with closing(Store(app.object_format, [app.objects])) as app_store:
        files = CommitFiles(app_store, revision)
        patch_list = BazelPin(files, dependency).copies[0].patch_list
        patches = [folder / f"{number}.diff" for number in range(len(patch_list.patches))]
        for path, patch in zip(patches, patch_list.patches, strict=True):
            path.write_bytes(files.read(patch.path))

        def ours():
            # A new store each time, so that nothing of the source is remembered.
            with closing(Store(source.object_format, [source.objects])) as store:
                statuses = {result.status for result in try_patches(store, commit, patch_list, files)}
            assert statuses == {"applies"}, statuses

        def finding():
            with closing(Store(app.object_format, [app.objects])) as store:
                BazelPin(CommitFiles(store, revision), dependency)

        def gits():
            with closing(Store(source.object_format, [source.objects])) as store:
                store.git("read-tree", commit)
                store.git("apply", "--cached", *map(str, patches))

        works = {
            f"relbranch tries {len(patches)} patches": ours,
            "git read-tree and git apply --cached": gits,
            "relbranch finds the pin and its patch list": finding,
        }
        rounds = [[cpu_milliseconds(work) for work in works.values()] for _ in range(RUNS)]
    for title, times in zip(works, zip(*rounds, strict=True), strict=True):
        print(f"{title:44} {statistics.median(times):6.1f} ms")


def main():
    if len(sys.argv) not in (1, 6):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        compare(Path(folder), *(sys.argv[1:] or generated(Path(folder))))


if __name__ == "__main__":
    main()
