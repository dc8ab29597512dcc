"""Real Bazel, which may reach loopback and nothing else."""

import os
import subprocess
from pathlib import Path

PREFIX = Path(os.environ.get("BAZEL_PREFIX") or Path(__file__).parents[2] / ".tools/bazel")


class Bazel:
    def __init__(self, folder):
        self.folder = folder
        self.external = folder / "output/external"
        (folder / "downloads.cfg").write_text("allow 127.0.0.1\nblock *\n")

    def run(self, workspace, command, *arguments):
        program = PREFIX / "bin/bazel-real"
        assert program.exists(), "run .ci/bazel.sh, which installs Bazel"
        start = ["--batch", "--ignore_all_rc_files", f"--output_user_root={self.folder}/root"]
        options = ["--repository_cache=", f"--experimental_downloader_config={self.folder}/downloads.cfg"]
        return subprocess.run(
            [program, *start, f"--output_base={self.folder}/output", command, *options, *arguments],
            cwd=workspace,
            env=os.environ | {"JAVA_HOME": str(PREFIX / "lib/jvm"), "LD_LIBRARY_PATH": str(PREFIX / "lib")},
            capture_output=True,
            text=True,
            errors="replace",
        )

    def fetch(self, workspace, *names):
        only = (f"--only={name}" for name in names)
        return self.run(workspace, "sync", "--noenable_bzlmod", "--keep_going", *only)

    def fetch_override(self, workspace, label):
        """Bazel fetches an override first. It then stops, as the registry lacks the modules of its own tools."""
        options = ("--noenable_workspace", "--lockfile_mode=off", f"--registry=file://{self.folder}")
        return self.run(workspace, "query", label, *options)

    def files_of(self, name):
        """What the repository holds, or None if Bazel could not make it."""
        if not (self.external / f"@{name}.marker").exists():
            return None
        top = self.external / name
        paths = (Path(parent, file) for parent, _, files in os.walk(top) for file in files)
        return {path.relative_to(top).as_posix(): path.read_bytes() for path in paths}
