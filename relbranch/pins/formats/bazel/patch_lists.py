"""Edits the list of patches in a repository rule's call, in the layout that the call has."""

from __future__ import annotations

import ast
import json
import posixpath
import re
from collections.abc import Collection, Sequence

from relbranch.git.process import encode
from relbranch.git.store.trees import folders_above
from relbranch.pins.files import ConsumerFiles, Span
from relbranch.pins.formats.bazel.rules import Declaration
from relbranch.pins.formats.bazel.starlark.reader import CallSite
from relbranch.pins.formats.bazel.starlark.source import Function
from relbranch.pins.formats.bazel.starlark.values import String

_BUILD_FILES = ("BUILD.bazel", "BUILD")
_AFTER_ITEM = re.compile(rb"[ \t]*(?P<comma>,?)[ \t]*(?P<end>(?:#[^\n]*|\r)?\n)?")
_INDENT = b"    "


def removals(files: ConsumerFiles, declaration: Declaration, paths: Collection[str]) -> dict[Span, bytes]:
    labels = (label for label in declaration.patch_labels if declaration.patch_file(label).path in paths)
    return {_with_separator(files, label.listed_at): b"" for label in labels if label.listed_at}


def missing_package(files: ConsumerFiles, root: str, path: str) -> str | None:
    """Gives the BUILD file to create if no package holds the path, since a label needs one."""
    return (
        None
        if _package_of(files, root, path) is not None
        else posixpath.join(posixpath.dirname(path), _BUILD_FILES[0])
    )


def additions(
    files: ConsumerFiles, declaration: Declaration, paths: Sequence[str], strip: int
) -> dict[Span, bytes]:
    """`strip` is the level to set if the rule has none yet."""
    if not (key := declaration.patch_key) or not (site := _site_for(declaration, key)):
        raise declaration.not_understood(
            "nothing shows where its patches are listed",
            "give the rule an empty list of patches, such as `patches = []`",
        )
    if isinstance(declaration.call.keywords.get(key), String):
        raise declaration.not_understood(
            f"its `{key}` takes one patch", "let the rule take a list of patches"
        )
    labels = [_label(files, declaration, path) for path in paths]
    text = _Source(files, site)
    keywords = []
    if (level := declaration.strip_attribute(strip)) and _accepts(site, level[0]):
        keywords.append(encode(" = ".join(level)))
    if given := next((each for each in site.node.keywords if each.arg == key), None):
        spans, last = text.extended(given, labels), given
    else:
        spans, last = {}, [each for each in site.node.keywords if each.arg][-1]
        keywords.insert(0, b"%s = %s" % (encode(key), text.new_list(last, labels)))
    for span, added in text.after(last, keywords).items() if keywords else ():
        spans[span] = spans.get(span, b"") + added
    return spans


def _site_for(declaration: Declaration, key: str) -> CallSite | None:
    """Gives the call that has the attribute, or that can take it."""
    sites = declaration.call.sites
    for site in sites:
        if any(each.arg == key for each in site.node.keywords) or key in _parameters(site):
            return site
    if key in declaration.call.keywords:
        return None  # It comes from a dict, and a second one would be an error.
    return next((site for site in sites if _accepts(site, key)), None)


def _parameters(site: CallSite) -> list[str]:
    signature = site.callee.node.args if isinstance(site.callee, Function) else None
    return [each.arg for each in (*signature.args, *signature.kwonlyargs)] if signature else []


def _accepts(site: CallSite, key: str) -> bool:
    return (
        not isinstance(site.callee, Function) or bool(site.callee.node.args.kwarg) or key in _parameters(site)
    )


def _package_of(files: ConsumerFiles, root: str, path: str) -> str | None:
    folders = (folder for folder in [*reversed(folders_above(path)), ""] if len(folder) >= len(root))
    return next(
        (each for each in folders if any(posixpath.join(each, name) in files.paths for name in _BUILD_FILES)),
        None,
    )


def _label(files: ConsumerFiles, declaration: Declaration, path: str) -> bytes:
    root = declaration.call.module.root
    package = _package_of(files, root, path)
    package = posixpath.dirname(path) if package is None else package
    # A macro that other projects load names its own repository in each label.
    own = (label.value for label in declaration.patch_labels if declaration.patch_file(label).is_in_consumer)
    repository = next((label.partition("//")[0] for label in own if label.startswith("@")), "")
    name = path.removeprefix(package).lstrip("/")
    return encode(
        json.dumps(f"{repository}//{package.removeprefix(root).lstrip('/')}:{name}", ensure_ascii=False)
    )


def _with_separator(files: ConsumerFiles, item: Span) -> Span:
    """Gives a list item with its comma, and with its whole line if it stands alone."""
    data = files.read(item.path) or b""
    line_start = data.rfind(b"\n", 0, item.start) + 1
    rest = _AFTER_ITEM.match(data, item.stop)
    assert rest
    if rest["end"] and not data[line_start : item.start].strip():
        return Span(item.path, line_start, rest.end())
    return item._replace(stop=rest.start("end") if rest["end"] else rest.end())


class _Source:
    """The file of one call."""

    def __init__(self, files: ConsumerFiles, site: CallSite) -> None:
        self._module, self._data = site.module, files.read(site.module.path) or b""
        self._newline = b"\r\n" if b"\r\n" in self._data else b"\n"

    def extended(self, keyword: ast.keyword, items: Sequence[bytes]) -> dict[Span, bytes]:
        value = keyword.value
        while isinstance(value, ast.BinOp) and isinstance(value.op, ast.Add):
            value = value.right
        span = self._module.span(value)
        if isinstance(value, ast.List | ast.Tuple) and value.elts:
            return self.after(value.elts[-1], items)
        if isinstance(value, ast.List) and (indent := self._indent_at(span.stop - 1)) is not None:
            # The list holds only comments.
            start = span.stop - 1 - len(indent)
            return {span._replace(start=start, stop=start): self._lines(indent + _INDENT, items)}
        if isinstance(value, ast.List | ast.Tuple | ast.Constant):
            return {span: self.new_list(keyword, items)}
        old = self._data[span.start : span.stop]
        operand = b"(%s)" % old if isinstance(value, ast.IfExp | ast.BoolOp) else old
        return {span: b"%s + %s" % (operand, self.new_list(keyword, items))}

    def new_list(self, beside: ast.keyword, items: Sequence[bytes]) -> bytes:
        if (indent := self._own_line_indent(beside)) is None:
            return b"[%s]" % b", ".join(items)
        return b"[%s%s%s]" % (self._newline, self._lines(indent + _INDENT, items), indent)

    def after(self, last: ast.expr | ast.keyword, items: Sequence[bytes]) -> dict[Span, bytes]:
        """Puts items behind one of a list or of a call: each on its own line if that one is."""
        span = self._module.span(last)
        end = span._replace(start=span.stop)
        rest = _AFTER_ITEM.match(self._data, span.stop)
        assert rest
        if (indent := self._own_line_indent(last)) is None:
            return {end: b"".join(b", " + item for item in items)}
        return {
            end._replace(stop=rest.end()): b"," * (not rest["comma"]) + rest[0] + self._lines(indent, items)
        }

    def _own_line_indent(self, node: ast.expr | ast.keyword) -> bytes | None:
        span = self._module.span(node)
        rest = _AFTER_ITEM.match(self._data, span.stop)
        return self._indent_at(span.start) if rest and rest["end"] else None

    def _indent_at(self, offset: int) -> bytes | None:
        """Gives what stands before the offset on its line, if that is blank."""
        lead = self._data[self._data.rfind(b"\n", 0, offset) + 1 : offset]
        return None if lead.strip() else lead

    def _lines(self, indent: bytes, items: Sequence[bytes]) -> bytes:
        return b"".join(indent + item + b"," + self._newline for item in items)
