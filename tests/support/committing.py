"""Does what `git add -A && git commit` does, with no process. Tests make thousands of commits as their setup."""

import hashlib
import os
import stat
import struct
import zlib

_MOST_FILES = 60
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "MERGE_MSG", "SQUASH_MSG")


def commit_all(folder, object_format, author, committer, message):
    """Gives the commit's id, or None for a work tree that needs git itself. The signatures hold their dates."""
    git_dir = folder / ".git"
    head = (git_dir / "HEAD").read_text().strip()
    ref = git_dir / (head.removeprefix("ref: ") if head.startswith("ref: ") else "HEAD")
    files = _files(os.fsencode(folder))
    if files is None or any((git_dir / name).exists() for name in (*_UNFINISHED, "packed-refs")):
        return None
    index = git_dir / "index"
    if index.exists() and struct.pack(">I", 0o160000) in index.read_bytes():  # It may list a submodule.
        return None

    def write(kind, data):
        raw = b"%s %d\0%s" % (kind, len(data), data)
        oid = hashlib.new(object_format, raw).hexdigest()
        if not os.path.exists(path := f"{git_dir}/objects/{oid[:2]}/{oid[2:]}"):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(zlib.compress(raw, 1))
        return bytes.fromhex(oid)

    entries = {name: (mode, write(b"blob", data)) for name, mode, _, data in files}
    listing = b"DIRC" + struct.pack(">II", 2, len(files))
    listing += b"".join(_index_entry(name, status, *entries[name]) for name, _, status, _ in files)
    index.write_bytes(listing + hashlib.new(object_format, listing).digest())
    parent = f"parent {ref.read_text().strip()}\n" if ref.exists() else ""
    header = f"tree {_tree(entries, write).hex()}\n{parent}author {author}\ncommitter {committer}\n\n"
    commit = write(b"commit", header.encode() + message).hex()
    ref.parent.mkdir(parents=True, exist_ok=True)
    ref.write_text(f"{commit}\n")
    return commit


def _files(top):
    """Gives each file's name, mode, status and content, in git's order. Attributes and ignore rules are left to git."""
    found, folders = [], [top]
    for folder in folders:
        for each in os.scandir(folder):
            if each.path == top + b"/.git":
                continue
            if (each.name.startswith(b".git") and each.name != b".github") or len(found) > _MOST_FILES:
                return None
            name, status = each.path[len(top) + 1 :], each.stat(follow_symlinks=False)
            if each.is_symlink():
                found.append((name, 0o120000, status, os.readlink(each.path)))
            elif each.is_dir():
                folders.append(each.path)
            else:
                with open(each.path, "rb") as file:
                    found.append(
                        (name, 0o100755 if status.st_mode & stat.S_IXUSR else 0o100644, status, file.read())
                    )
    return sorted(found)


def _index_entry(name, status, mode, oid):
    times = (*divmod(status.st_ctime_ns, 10**9), *divmod(status.st_mtime_ns, 10**9))
    numbers = (*times, status.st_dev, status.st_ino, mode, status.st_uid, status.st_gid, status.st_size)
    entry = (
        struct.pack(">10I", *(each % 2**32 for each in numbers)) + oid + struct.pack(">H", len(name)) + name
    )
    return entry + bytes(8 - len(entry) % 8)


def _tree(entries, write):
    records, folders = {}, {}
    for name, (mode, oid) in entries.items():
        first, slash, rest = name.partition(b"/")
        if slash:
            folders.setdefault(first, {})[rest] = (mode, oid)
        else:
            records[name] = b"%o %s\0%s" % (mode, name, oid)
    records |= {
        name + b"/": b"40000 %s\0%s" % (name, _tree(inside, write)) for name, inside in folders.items()
    }
    return write(b"tree", b"".join(records[name] for name in sorted(records)))
