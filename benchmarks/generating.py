"""A seeded repository of XLA's size: 9,000 files in folders of very unequal size, and a linear history of PRs."""

import random
import subprocess
from pathlib import Path

from measuring import git

FILES = 9_000
RECENT = 9_000
"""Only the newest commits are picked, so older ones edit a few short files, which keeps generating quick."""


def generate(path: Path, commits: int) -> None:
    rng = random.Random(1)
    folders = [f"src/part{n % 12}/unit{n // 12 % 9}/leaf{n}" for n in range(700)]
    weights = [1 / (rank + 2) for rank in range(len(folders))]
    paths = [f"{folder}/file{n}.cc" for n, folder in enumerate(rng.choices(folders, weights, k=FILES))]
    texts = {
        path: [f"  int value_{n} = compute({rng.random():.9f});\n" for n in range(300)] for path in paths
    }
    notes = {f"notes/{n}.txt": [f"note {line}\n" for line in range(5)] for n in range(20)}
    # A few files change often, as build files do, so that many picks need a real merge.
    heat = [1 / (rank + 40) for rank in range(FILES)]
    hot = rng.choices(paths, heat, k=4 * RECENT)
    texts |= notes
    git(path.parent, "init", "-q", "--bare", "--initial-branch=main", path)
    importer = subprocess.Popen(["git", "fast-import", "--quiet"], cwd=path, stdin=subprocess.PIPE, text=True)
    assert importer.stdin
    for number in range(commits):
        is_recent = number >= commits - RECENT
        edited = rng.sample(hot, rng.randint(1, 6)) if is_recent else [rng.choice(list(notes))]
        for name in edited:
            at = rng.randrange(len(texts[name]))
            texts[name][at : at + 1] = [
                f"  change({number}, {n});\n" for n in range(rng.randint(1, 8) if is_recent else 1)
            ]
        message = (
            f"PR #{number + 1}: Change {edited[0]}\n\n{'Why this change is needed, at some length. ' * 8}\n\n"
        )
        message += f"PiperOrigin-RevId: {10**8 + number}\n"
        importer.stdin.write(
            f"commit refs/heads/main\ncommitter A <a@example.com> {1_500_000_000 + number * 600} +0000\n"
        )
        importer.stdin.write(f"data {len(message)}\n{message}")
        for name in edited if number else texts:
            text = "".join(texts[name])
            importer.stdin.write(f"M 100644 inline {name}\ndata {len(text)}\n{text}")
    importer.communicate()
    git(path, "repack", "-adfq", "--window=5")
