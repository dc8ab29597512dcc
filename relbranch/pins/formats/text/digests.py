"""Reads a digest in a text file: how it is spelt, and what the text around it says that it is of."""

from __future__ import annotations

import base64
import re
from collections.abc import Sequence

from relbranch.errors import Place
from relbranch.pins.model import Checksum, Recipe, is_placeholder

_NIX_DIGITS = "0123456789abcdfghijklmnpqrsvwxyz"
_BASE64 = r"(?:[A-Za-z0-9+/]{86}==|[A-Za-z0-9+/]{64}|[A-Za-z0-9+/]{43}=|[A-Za-z0-9+/]{27}=)"
_BASE32 = r"(?:[0-9a-df-np-sv-z]{103}|[0-9a-df-np-sv-z]{52})"
_HEXADECIMAL = "|".join(f"[0-9a-fA-F]{{{length}}}" for length in (128, 96, 64, 56, 40, 32))
_PREFIX = r"sha(?:1|256|384|512)-"
DIGEST = f"{_PREFIX}{_BASE64}|{_HEXADECIMAL}|{_BASE32}|{_BASE64}"
ENCODED_DIGEST = re.compile(
    rf"""{_PREFIX}{_BASE64}|(?<=["':])(?:{_BASE32}|[A-Za-z0-9+/]{{86}}==|[A-Za-z0-9+/]{{43}}=)(?![\w+/])"""
)

# By the length in bytes. The first is the one that Nix means.
_ALGORITHMS = {
    16: ("md5",),
    20: ("sha1",),
    28: ("sha224",),
    32: ("sha256", "blake2s", "sha3_256"),
    48: ("sha384",),
    64: ("sha512", "blake2b", "sha3_512"),
}
_NAMED_ALGORITHM = re.compile(r"(?i)sha-?3[_-]\d+|sha-?\d+|md5|blake\w*|\bb[23](?=sum)|rmd160|\bh1(?=:)")
_FETCHERS = (
    ("archive", r"fetchurl|url-fetch"),
    ("unpacked-archive", r"fetchTarball|fetchzip|fetchFromGit(?:Hub|Lab|ea)"),
    ("checkout", r"fetch[gG]it|git-fetch"),
)
# With these a fetcher hashes something else than the archive or the commit's files.
_FETCHER_OPTIONS = re.compile(
    r"[pP]ostFetch|sparseCheckout|stripRoot|rootDir"
    r"""|(?:leaveDotGit|deepClone|recursiveHash|executable|fetchLFS|unpack)"?\s*[:=](?!\s*false)"""
)
_CLONE_OPTIONS = re.compile(r"(?:fetchSubmodules|forceFetchGit)\s*=\s*true")


def hexadecimal(digest: str) -> str:
    """Gives a digest in hexadecimal. One in an unknown spelling stays as it is."""
    if re.fullmatch(_HEXADECIMAL, digest):
        return digest.lower()
    if re.fullmatch(_BASE32, digest):
        number = sum(_NIX_DIGITS.index(digit) << 5 * place for place, digit in enumerate(reversed(digest)))
        size = len(digest) * 5 // 8
        return (number & (1 << 8 * size) - 1).to_bytes(size, "little").hex()
    encoded = re.fullmatch(f"(?:{_PREFIX})?({_BASE64})", digest)
    return base64.b64decode(encoded[1]).hex() if encoded else digest


def digest_kind(text: str, start: int, digest: str) -> tuple[int, bool]:
    """Gives what two digests of one algorithm share. BLAKE2b is as long as SHA-512, so its label counts."""
    label = text[max(start - 20, 0) : start]
    return len(hexadecimal(digest)), re.search(r"(?i)blake2|b2sum", label) is not None


def spelt_like(old: str, value: str) -> str:
    """Gives a hexadecimal digest, or a size, in the spelling of the old one."""
    if len(old) < 27 or re.fullmatch(_HEXADECIMAL, old):
        return value.upper() if old.isupper() else value
    if re.fullmatch(_BASE32, old):
        number = int.from_bytes(bytes.fromhex(value), "little")
        return "".join(_NIX_DIGITS[number >> 5 * place & 31] for place in reversed(range(len(old))))
    prefix, dash, _ = old.rpartition("-")
    return prefix + dash + base64.b64encode(bytes.fromhex(value)).decode()


def read_checksum(place: Place, digest: str, lead: str, block: str, *, has_url: bool) -> Checksum:
    """`lead` is the text before the digest, and `block` the lines around it.

    `has_url` tells that the file shows which archive it downloads.
    """
    value = hexadecimal(digest)
    if not re.fullmatch(DIGEST, digest):
        return Checksum(place, value, (), None)
    line = lead.rpartition("\n")[2]
    algorithms = _named(_ALGORITHMS[len(value) // 2], f"{line} {digest[:7] if '-' in digest else ''}")
    is_nix = place.file.suffix in (".nix", ".scm") or "narHash" in line or re.fullmatch(_BASE32, digest)
    recipes = [Recipe("archive", algorithm) for algorithm in algorithms]
    if algorithms and algorithms[0] in ("sha256", "sha512"):
        recipes.append(Recipe("checkout", algorithms[0]))
    if is_nix and _FETCHER_OPTIONS.search(block):
        return Checksum(place, value, (), None)
    if is_nix and algorithms and (of := _fetched(lead, block)):
        recipe = Recipe(of, algorithms[0])  # type: ignore[arg-type]
        return Checksum(place, value, (recipe,), recipe if has_url or of != "archive" else None)
    # Nix's tools write base64 into files of many kinds, so there the old value must show what is hashed.
    is_plain = value == digest.lower() or is_placeholder(value) or "integrity" in line.lower()
    is_named = len(algorithms) == 1 or "sha256" in algorithms
    return Checksum(
        place,
        value,
        tuple(recipes),
        recipes[0] if has_url and is_plain and is_named and not is_nix else None,
    )


def _named(algorithms: Sequence[str], label: str) -> Sequence[str]:
    """Narrows the algorithms to one that the label names. A key such as `sha` names none."""
    names = [re.sub("[_-]", "", name.lower()) for name in _NAMED_ALGORITHM.findall(label)]
    if not names:
        return algorithms
    last = {"b2": "blake2b", "blake2": "blake2b"}.get(names[-1], names[-1])
    return [algorithm for algorithm in algorithms if algorithm.replace("_", "") == last]


def _fetched(lead: str, block: str) -> str | None:
    """Gives what the nearest fetcher of Nix or Guix before the digest hashes."""
    if "narHash" in lead.rpartition("\n")[2]:
        return "unpacked-archive" if re.search('"(?:github|gitlab|tarball)"', block) else "checkout"
    *_, nearest = "", *re.findall(r"\b(?:fetch[A-Za-z]+|[a-z]+-fetch)\b(?!\s*=)", lead)
    of = next((of for of, names in _FETCHERS if re.fullmatch(names, nearest)), None)
    return "checkout" if of and _CLONE_OPTIONS.search(block) else of
