"""What crashes, full disks and half-restored caches do to a bare repository."""

import os
import shutil


def overwriting(pattern, change):
    def damage(git_dir):
        files = [file for file in git_dir.glob(pattern) if file.is_file()]
        assert files, pattern
        for file in files:
            data = change(file.read_bytes())
            file.unlink()
            file.write_bytes(data)

    return damage


def leave_locks(git_dir):
    for ref in [file for file in git_dir.glob("refs/**/*") if file.is_file()]:
        ref.with_name(f"{ref.name}.lock").touch()
        os.utime(f"{ref}.lock", (0, 0))
        ref.unlink()


DAMAGES = {
    "an empty HEAD": overwriting("HEAD", lambda _: b""),
    "an empty ref": overwriting("refs/**/*", lambda _: b""),
    "a ref to nothing": overwriting("refs/**/*", lambda _: b"1" * 40 + b"\n"),
    "a garbled config": overwriting("config", lambda _: b"\xff\0[core"),
    "an empty config": overwriting("config", lambda _: b""),
    "a pack cut short": overwriting("objects/pack/*.pack", lambda data: data[:-30]),
    "an empty pack index": overwriting("objects/pack/*.idx", lambda _: b""),
    "garbled packed refs": lambda git_dir: (git_dir / "packed-refs").write_bytes(b"\0" * 99),
    "a garbled shallow file": lambda git_dir: (git_dir / "shallow").write_bytes(b"\xff" * 99),
    "old locks": leave_locks,
    "a file in its place": lambda git_dir: (shutil.rmtree(git_dir), git_dir.touch()),
}
