"""Reads a repository rule's call for its source, its digest, its patches and their patcher."""

from __future__ import annotations

import ast
import base64
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from relbranch.errors import Finding, Place
from relbranch.git.process import decode
from relbranch.pins.archives.urls import Archive, remote_identity
from relbranch.pins.files import ConsumerFiles
from relbranch.pins.formats.bazel.starlark.reader import Call, Reader
from relbranch.pins.formats.bazel.starlark.source import Function
from relbranch.pins.formats.bazel.starlark.values import UNKNOWN, Foreign, Rule, String, Value, truth
from relbranch.pins.model import Checksum, Copy, Patcher, PatchFile, PatchList, Recipe

SOURCE_KEYS = ("urls", "url", "remote")
PATCH_KEYS = ("patch_file", "patch_files", "patches")

_STOCK_RULES = re.compile(r"(?:new_)?(?:http_archive|git_repository)|(?:archive|git)_override")
_UNFOLLOWED_KEYS = ("remote_patches", "add_prefix", "patch_directory")
_COMMENT = re.compile(rb"[ \t,]*#([^\n]*)")
_PLACEHOLDER = re.compile(r"[<>{}$]|^[@%][A-Za-z_]+[@%]$|^(?=[A-Z]*_)[A-Z_]+$")
_OLDEST, _NEWEST = (7, 0), (999, 0)
_VERSION = re.compile(r"(?:[\w.-]+/)?(\d{1,3})(?:\.(\d{1,3}))?\b", re.ASCII)


def is_declaration(call: Call) -> bool:
    is_rule = isinstance(call.callee, Foreign) and _STOCK_RULES.search(call.callee.name)
    return any(key in call.keywords for key in SOURCE_KEYS) or bool(is_rule and UNKNOWN in call.keywords)


def source_of(call: Call) -> tuple[str, str] | None:
    """Gives the repository and the revision that a call fetches, without asking that the rest be understood."""
    remote, commit = call.keywords.get("remote"), call.keywords.get("commit")
    if isinstance(remote, String) and isinstance(commit, String):
        return remote_identity(remote.value), commit.value
    archive = _main_archive(_known_texts(call, ("url", "urls")))
    return (archive.repository, archive.revision) if archive else None


def is_template(call: Call) -> bool:
    """Tells whether the revision is a placeholder, such as <COMMIT>, for a script to fill in."""
    return bool((source := source_of(call)) and _PLACEHOLDER.search(source[1]))


def patch_paths(call: Call, reader: Reader) -> list[str | None]:
    labels = _known_texts(call, PATCH_KEYS)
    return [reader.path_of(label.value, call.module, call.module.root) for label in labels]


def _known_texts(call: Call, keys: tuple[str, ...]) -> list[String]:
    values = (value if isinstance(value, list) else [value] for value in map(call.keywords.get, keys))
    return [each for value in values for each in value if isinstance(each, String)]


def _main_archive(urls: list[String]) -> Archive | None:
    archives = filter(None, (Archive.parse(url.value) for url in urls))
    # A mirror's URL has the original's inside it.
    return min(archives, key=lambda each: (not each.is_on_github, len(each.server)), default=None)


def _bazel_version(files: ConsumerFiles, root: str) -> tuple[int, int]:
    """Gives the major and minor version that Bazelisk would run, or else the one with the strictest patcher."""
    settings, stated = (
        (files.read(posixpath.join(root, name)) or b"").decode("utf-8-sig", "replace")
        for name in (".bazeliskrc", ".bazelversion")
    )
    setting = re.search(r"^USE_BAZEL_VERSION[ \t]*=(.*)", settings, re.MULTILINE)
    wanted = (setting[1] if setting else stated).strip()
    if version := _VERSION.match(wanted):
        # `9`, `9.x` and `9.*` stand for the newest release of 9.
        return int(version[1]), int(version[2] or _NEWEST[0])
    return (
        _NEWEST if wanted.split()[:1] in (["latest"], ["rolling"], ["last_green"], ["last_rc"]) else _OLDEST
    )


def _hexadecimal(integrity: str) -> str:
    try:
        return base64.b64decode(integrity.partition("-")[2], validate=True).hex() or integrity
    except ValueError:
        return integrity


class Declaration:
    def __init__(self, call: Call, reader: Reader, others_patches: Mapping[str | None, str]) -> None:
        """Raises a Finding if the call cannot be understood. `others_patches` says who else lists a file."""
        self.call, self._reader, self._others_patches = call, reader, others_patches
        self._version = _bazel_version(reader.files, call.module.root)
        self.place = Place(reader.files.shown(call.module.path), call.line)
        if UNKNOWN in call.keywords:
            raise self.not_understood("some of its arguments are computed")
        self.urls = [*self._texts("url"), *self._texts("urls")]
        self.remote, self.commit = self._text("remote"), self._text("commit")
        self.prefix = self._text("strip_prefix")
        self.sha256, self.integrity = self._text("sha256"), self._text("integrity")
        self.patch_labels = [label for key in PATCH_KEYS for label in self._texts(key) if label.value]
        self.copy = self._git_copy(self.remote) if self.remote else self._archive_copy()

    def not_understood(self, reason: str, *hints: str) -> Finding:
        return Finding(
            f"the pin of {self.call.name} cannot be understood: {reason}",
            *hints or ["write it with string constants, `+`, `%` and `.format`"],
            place=self.place,
        )

    def patch_file(self, label: String) -> PatchFile:
        files, module = self._reader.files, self.call.module
        spans = (span for span in (label.listed_at, *(piece.span for piece in label.pieces)) if span)
        place = next((files.place(span.path, span.start) for span in spans), self.place)
        path = self._reader.path_of(label.value, module, module.root)
        item = label.listed_at
        comment = _COMMENT.match(files.read(item.path) or b"", item.stop) if item else None
        return PatchFile(
            path or label.value,
            place,
            path is not None,
            self._others_patches.get(path or ""),
            decode(comment[1]) if comment else "",
        )

    @property
    def patch_key(self) -> str | None:
        """Gives the attribute that lists the patches, or that would."""
        callee, keywords = self.call.callee, self.call.keywords
        if given := [key for key in PATCH_KEYS if key in keywords]:
            return max(reversed(given), key=lambda key: bool(self._texts(key)))
        if isinstance(callee, Rule):
            return next((key for key in PATCH_KEYS if key in callee.list_attributes), None)
        if self._is_stock:
            return "patches"
        return "patch_file" if callee.name.endswith("_http_archive") else None

    @property
    def strip(self) -> int | None:
        """Gives how much of a path the patcher strips. None if that is not known, or is still free to choose."""
        keywords = self.call.keywords
        if self._is_stock and not (self.patch_labels or keywords.keys() & {"patch_args", "patch_strip"}):
            return None
        return None if isinstance(patcher := self._patcher(), str) else patcher.strip

    def strip_attribute(self, level: int) -> tuple[str, str] | None:
        """Gives the attribute and the value that set the level, if the rule still needs them."""
        if not (self._is_stock and self.strip is None and level) or self.call.keywords.keys() & {
            "patch_args",
            "patch_strip",
        }:
            return None
        is_override = "module_name" in self.call.keywords
        return ("patch_strip", str(level)) if is_override else ("patch_args", f'["-p{level}"]')

    @property
    def _is_stock(self) -> bool:
        return isinstance(callee := self.call.callee, Foreign) and bool(_STOCK_RULES.fullmatch(callee.name))

    def _text(self, key: str) -> String | None:
        value = self.call.keywords.get(key)
        if value is not None and not isinstance(value, String):
            raise self.not_understood(f"its `{key}` is computed")
        return value

    def _texts(self, key: str) -> list[String]:
        value = self.call.keywords.get(key)
        values: list[Value] = value if isinstance(value, list) else [] if value is None else [value]
        if not all(isinstance(each, String) for each in values):
            raise self.not_understood(f"its `{key}` is computed")
        return values

    def _git_copy(self, remote: String) -> Copy:
        if not self.commit or any(truth(self.call.keywords.get(key)) for key in ("tag", "branch")):
            raise self.not_understood(
                "it follows a tag or a branch", 'replace that with `commit = "..."` once'
            )
        patch_list = self._patch_list(self.prefix.value.strip("/") if self.prefix else "")
        return Copy(
            self.place, self.commit.value, remote_identity(remote.value), patch_list, remarks=self._remarks
        )

    def _archive_copy(self) -> Copy:
        if not (archive := _main_archive(self.urls)):
            raise self.not_understood(
                "none of its URLs is that of a git server's archive",
                "use a URL like https://github.com/OWNER/NAME/archive/COMMIT.tar.gz",
            )
        top, _, folder = self.prefix.value.partition("/") if self.prefix else ("", "", "")
        archive = replace(archive, spelt_folder=top)
        patch_list = replace(self._patch_list(folder.strip("/")), from_archive=True)
        if not top:
            patch_list = replace(patch_list, patcher=None, why_no_patcher="the rule has no `strip_prefix`")
        digests = list(self._digests())
        contradictions = [
            f"its URL {url.value} does not name {archive.revision}"
            for url in self.urls
            if archive.revision not in url.value
        ]
        if top and archive.names_commit and top != archive.top_folder:
            contradictions.append(f"its `strip_prefix` is {top}, but the archive holds {archive.top_folder}")
        if len(set(filter(None, digests))) > 1:
            contradictions.append("its `sha256` and `integrity` differ")
        checksums = tuple(self._other_checksums())
        remarks = (
            self._remarks if digests or checksums else (*self._remarks, "it has no `sha256` or `integrity`")
        )
        sha256 = max(filter(None, digests) if checksums else digests, key=len, default=None)
        revision, repository = archive.revision, archive.repository
        copy = Copy(
            self.place, revision, repository, patch_list, archive, sha256, tuple(contradictions), remarks
        )
        return replace(copy, checksums=checksums)

    def _digests(self) -> Iterator[str]:
        if self.sha256:
            yield self.sha256.value.lower()
        if self.integrity and not any(self._other_checksums()):
            yield _hexadecimal(self.integrity.value)

    def _other_checksums(self) -> Iterator[Checksum]:
        """Gives the `integrity`, if it is not a SHA-256."""
        algorithm = self.integrity.value.partition("-")[0] if self.integrity else ""
        if algorithm == "blake3":
            raise self.not_understood("its `integrity` uses blake3", 'set it to "", and pin again')
        if self.integrity and algorithm in ("sha1", "sha384", "sha512"):
            recipe = Recipe("archive", algorithm)
            yield Checksum(self.place, _hexadecimal(self.integrity.value), (recipe,), recipe)

    @property
    def _remarks(self) -> tuple[str, ...]:
        unchecked = ("patch_cmds", "remote_patches")
        return tuple(
            f"its `{key}` are not checked"
            for key in unchecked
            if truth(self.call.keywords.get(key)) is not False
        )

    def _patch_list(self, folder: str) -> PatchList:
        patches = tuple(map(self.patch_file, self.patch_labels))
        patcher = self._patcher() if patches else Patcher("bazel")
        if isinstance(patcher, str):
            return PatchList(patches, None, patcher, folder)
        if patcher.program == "bazel":
            patcher = replace(
                patcher, fuzz=2 * (self._version >= (9, 1)), reads_markers=self._version >= (9, 3)
            )
        return PatchList(patches, patcher, None, posixpath.join(folder, patcher.directory).strip("/"))

    def _patcher(self) -> Patcher | str:
        """Gives the patcher, or why it is not known."""
        callee, keywords = self.call.callee, self.call.keywords
        for key in _UNFOLLOWED_KEYS:
            if truth(keywords.get(key)) is not False:
                return f"the rule has `{key}`"
        if isinstance(callee, Rule):
            found = set(self._patchers_in(callee.implementation, set()))
            return found.pop() if len(found) == 1 else "the rule applies patches in a way of its own"
        if self._is_stock:
            return self._stock_patcher()
        if callee.name.endswith("_http_archive") and "patch_file" in keywords:
            return Patcher("bazel")  # TensorFlow's rule, which many projects load from their dependencies.
        return f"{callee.name} is defined in another repository"

    def _stock_patcher(self) -> Patcher | str:
        tool = self._text("patch_tool")
        arguments = [argument.value for argument in self._texts("patch_args")]
        strip = self.call.keywords.get("patch_strip") or 0
        if not isinstance(strip, int):
            raise self.not_understood("its `patch_strip` is computed")
        has_level = any(argument.startswith("-p") for argument in arguments)
        # Bazel 9 always passes a level, which a later one overrides.
        if not has_level and (strip or not arguments or self._version >= (9, 0)):
            arguments.insert(0, f"-p{strip}")
        if tool and tool.value and posixpath.basename(tool.value) not in ("patch", "gpatch"):
            return f"its `patch_tool` is {tool.value}"
        if (tool and tool.value) or not all(argument.startswith("-p") for argument in arguments):
            return Patcher.gnu(*arguments)
        level = arguments[-1].removeprefix("-p")
        return Patcher("bazel", int(level)) if re.fullmatch("[0-9]{1,4}", level) else f"it strips {level!r}"

    def _patchers_in(self, function: Value, seen: set[ast.FunctionDef]) -> Iterator[Patcher | str]:
        """Looks through a rule's implementation, and the functions that it calls, for what patches."""
        if not isinstance(function, Function) or function.node in seen:
            return
        seen.add(function.node)
        for node in ast.walk(function.node):
            match node:
                case ast.Call(ast.Attribute(ast.Name(), "patch"), arguments, keywords):
                    given = dict(zip(("patch_file", "strip"), arguments, strict=False))
                    yield self._native_patcher(given | {each.arg or "**": each.value for each in keywords})
                case ast.Call(ast.Name(name), arguments, keywords):
                    callee = self._reader.global_value(function.module, name)
                    if isinstance(callee, Foreign) and callee.name == "patch":
                        is_plain = len(arguments) == 1 and all(each.arg == "auth" for each in keywords)
                        yield self._stock_patcher() if is_plain else "the rule chooses its patches itself"
                    yield from self._patchers_in(callee, seen)
                case ast.List([ast.Constant("patch"), *_]):
                    yield "the rule runs `patch` itself"

    def _native_patcher(self, arguments: Mapping[str, ast.expr]) -> Patcher | str:
        """Reads the arguments of a call of `ctx.patch`."""
        if "**" in arguments:
            return "the rule computes the arguments of `patch`"
        strip = self._constant(arguments["strip"]) if "strip" in arguments else 0
        directory = self._constant(arguments["directory"]) if "directory" in arguments else ""
        if not isinstance(strip, int):
            return "the rule computes how much of a path to strip"
        if not isinstance(directory, str) or (directory := posixpath.normpath(directory)).startswith(
            ("/", "..")
        ):
            return "the rule computes the directory that it patches"
        return Patcher("bazel", strip, directory="" if directory == "." else directory)

    def _constant(self, node: ast.expr) -> object:
        """Gives a literal's value, or that of an attribute that the rule's call sets."""
        match node:
            case ast.Constant(value):
                return value
            case ast.Attribute(ast.Attribute(_, "attr"), key):
                given = self.call.keywords.get(key)
                return given.value if isinstance(given, String) else given
        return None
