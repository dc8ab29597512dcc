"""What a commit message says about other commits and PRs. A reference is a lead, and content confirms it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from relbranch.git.messages import trailer_block

_ID = r"[0-9a-f]{7,64}\b"
_NUMBER = r"[0-9]{1,9}\b"
_PROJECT = r"[\w.-]{1,100}/[\w.-]{1,100}"
_PULL_URL = rf"https?://[^/\s]+/({_PROJECT})/pull/({_NUMBER})"

_IMPORT_SUBJECT = re.compile(rf"PR #({_NUMBER}):")
_IMPORT_URL = re.compile(rf"^(?:Imported from GitHub PR |COPYBARA_INTEGRATE_REVIEW=){_PULL_URL}", re.M)
_REVIEW = re.compile(rf"^COPYBARA_INTEGRATE_REVIEW={_PULL_URL}(?: from \S+ ({_ID}))?", re.M)
_LISTED = re.compile(r"^([0-9a-f]{40,64}) by [^\n<]*<[^\n]*>:[ \r]*\n\s*([^\n]*)", re.M)
_MERGE_SUBJECT = re.compile(rf"(?:Merge pull request|Merge PR|[Mm]erged? |Auto merge of) ?#({_NUMBER})")
_GITEA_MERGE_SUBJECT = re.compile(rf"Merge pull request '.*' \([#!]({_NUMBER})\) from ")
_SQUASH_SUBJECT = re.compile(rf"\(#({_NUMBER})\)\s*$")
_PULL_TRAILER = re.compile(rf"^(?:Pull-Request|PR-URL): {_PULL_URL}", re.M)
# This has spaces, so it is no trailer to git, and Meta's tools write other paragraphs after it.
_RESOLVED = re.compile(rf"^Pull Request resolved: {_PULL_URL}", re.M)
# GitLab's groups nest, so a project's path has any number of parts.
_MERGE_REQUEST = re.compile(
    rf"^(?:See merge request ([\w./-]*)!({_NUMBER})"
    rf"|(?:See merge request|Part-of:) <?https?://[^/\s]+/([\w./-]+?)(?:/-)?/merge_requests/({_NUMBER}))",
    re.M,
)
_CITED_MERGE_REQUEST = re.compile(
    rf"(?<![\w./-])((?:[\w.-]+/)+[\w.-]+)?!({_NUMBER})|://[^/\s]+/([\w./-]+?)(?:/-)?/merge_requests/({_NUMBER})"
)
_COPY = re.compile(
    rf"^[ \t*>-]*(?:\(?cherry[ -]picked from(?: commit)?:? ({_ID})"
    rf"|\[ ?upstream commit ({_ID})|commit ({_ID}) upstream)",
    re.M | re.I,
)
_CHANGE_ID = re.compile(r"^[ \t]*(PiperOrigin-RevId|GitOrigin-RevId|Change-Id): *(\w+)", re.M)
_BACK = re.compile(r"roll(?:s|ed|ing)?[ -]?back|back(?:s|ed|ing)? out")
_REVERT = re.compile(rf"\b(?:revert(?:s|ed|ing)?|{_BACK.pattern})\b", re.I)
_REVERT_REACH = 300
_CHANGELIST = re.compile(r"\b(?:changelist |cl/)0*([0-9]+)", re.I)
_CITED_PULL = re.compile(rf"(?:#|/pull/|PR )({_NUMBER})")
# Matched against reversed text, since a search for what ends at a place would try every start.
_PROJECT_BEFORE = re.compile(_PROJECT)
_ISSUE_PATH = rf"/({_PROJECT})/(?:issues|pull)/({_NUMBER})"
_MARKDOWN_TARGET = re.compile(rf"\]\(https?://[^/\s]+{_ISSUE_PATH}")
_HTML_TARGET = re.compile(rf'{_ISSUE_PATH}[^"\s]*">$')
# These two check for the start of a word after its first character, which can then be sought quickly.
_CITED_COMMIT = re.compile(r"[0-9a-f](?<!\w.)[0-9a-f]{6,63}\b")
_CITED_CHANGE = re.compile(r"I(?<!\w.)[0-9a-f]{7,40}\b")
_DIGIT_AFTER_BANG = re.compile(r"![0-9]")


class PullMention(NamedTuple):
    project: str
    """`owner/name` in lower case, or empty where the message does not say."""
    number: int
    is_merge_request: bool = False
    """GitLab numbers merge requests, `!12`, apart from issues, `#12`."""

    def __str__(self) -> str:
        return f"{'!' if self.is_merge_request else '#'}{self.number}"

    def may_be(self, other: PullMention) -> bool:
        return (self.number, self.is_merge_request) == (other.number, other.is_merge_request) and (
            self.project == other.project or not (self.project and other.project)
        )


@dataclass(frozen=True)
class References:
    lands: dict[PullMention, Literal["copybara", "squash", "merge"]]
    copies: tuple[str, ...]
    """The commits that it says it was picked from."""
    change_ids: tuple[str, ...]
    """Ids that survive copying, such as Copybara's. Its own is the last."""
    listed: dict[str, str]
    """The PR commits that a Copybara import lists, with their subjects."""
    reverted_commits: tuple[str, ...]
    reverted_ids: tuple[str, ...]
    reverted_pulls: tuple[PullMention, ...]
    cited_commits: tuple[str, ...]
    cited_pulls: tuple[PullMention, ...]
    cited_changes: tuple[str, ...]
    """The Gerrit Change-Ids that it mentions, other than its own. They may be abbreviated."""

    @property
    def is_revert(self) -> bool:
        return bool(self.reverted_commits or self.reverted_ids or self.reverted_pulls)

    @property
    def imported(self) -> PullMention | None:
        return next((pull for pull, how in self.lands.items() if how == "copybara"), None)

    def index_keys(self) -> Iterator[str]:
        """Gives the keys that the index files this commit under."""
        yield from (lands_key(pull.number) for pull in self.lands)
        yield from map(copies_key, (*self.copies, *self.listed))
        yield from self.change_ids
        reverted: tuple[str | PullMention, ...] = (*self.reverted_commits, *self.reverted_pulls)
        yield from map(reverts_key, reverted)
        yield from (f"reverts {change_id}" for change_id in self.reverted_ids)
        cited: tuple[str | PullMention, ...] = (*self.cited_commits, *self.cited_pulls)
        yield from map(cites_key, cited)
        yield from (cites_key(each[1:]) for each in self.cited_changes)


def lands_key(number: int) -> str:
    return f"lands #{number}"


def copies_key(commit: str) -> str:
    return f"copies {commit[:7]}"


def authored_key(time: int) -> str:
    return f"authored {time}"


def reverts_key(target: str | PullMention) -> str:
    return f"reverts {_handle(target)}"


def cites_key(target: str | PullMention) -> str:
    return f"cites {_handle(target)}"


def _handle(target: str | PullMention) -> str:
    # A message may abbreviate an id, so commits are filed under the shortest form.
    return f"#{target.number}" if isinstance(target, PullMention) else target[:7]


def names(abbreviations: Iterable[str], commit: str) -> bool:
    return any(commit.startswith(each) or each.startswith(commit) for each in abbreviations)


def read_references(message: str, *, is_merge: bool = False) -> References:
    # Each test for a word saves a pattern's scan of most messages.
    lowered = message.lower()
    reviews = _from_line_with(_REVIEW, message, "COPYBARA_INTEGRATE_REVIEW=")
    listed = {oid: subject.strip() for oid, subject in _from_line_with(_LISTED, message, ">:")}
    has_copies = "picked from" in lowered or "upstream" in lowered
    copies = tuple("".join(match).lower() for match in _COPY.findall(message)) if has_copies else ()
    change_ids = tuple(f"{kind} {value}" for kind, value in _from_line_with(_CHANGE_ID, message, "Id:"))
    may_revert = "revert" in lowered or ("back" in lowered and _BACK.search(lowered))
    reverts = _after_revert_words(message) if may_revert else ""
    lands = _landings(message, reviews, is_merge)
    head = reviews[-1][2] if reviews else None
    not_cited = {*copies, *listed, head, *(change_id.partition(" ")[2] for change_id in change_ids)}
    return References(
        lands=lands,
        copies=copies,
        change_ids=change_ids,
        listed=listed or ({head: ""} if head else {}),
        reverted_commits=tuple(
            oid for oid in dict.fromkeys(_CITED_COMMIT.findall(reverts.lower())) if oid not in not_cited
        ),
        reverted_ids=tuple(f"PiperOrigin-RevId {number}" for number in _CHANGELIST.findall(reverts)),
        reverted_pulls=tuple(dict.fromkeys(_cited_pulls(reverts))),
        cited_commits=tuple(
            oid for oid in dict.fromkeys(_CITED_COMMIT.findall(message)) if oid not in not_cited
        ),
        cited_pulls=tuple(
            pull for pull in dict.fromkeys(_cited_pulls(message)) if not any(map(pull.may_be, lands))
        ),
        cited_changes=tuple(
            each for each in dict.fromkeys(_CITED_CHANGE.findall(message)) if each not in not_cited
        ),
    )


def _from_line_with(pattern: re.Pattern[str], message: str, word: str) -> list[Any]:
    """Finds a pattern that starts a line which has the word. A pattern is slow to seek, and a word quick."""
    found = message.find(word)
    return pattern.findall(message, message.rfind("\n", 0, found) + 1) if found >= 0 else []


def _after_revert_words(message: str) -> str:
    """Gives the rest of each sentence that speaks of reverting. It may name several things, in any wording."""
    rests, end = [], 0
    for word in _REVERT.finditer(message):
        start = max(word.end(), end)
        rest = re.split(r"\n\s*\n|\.\s", message[start : word.end() + _REVERT_REACH], maxsplit=1)[0]
        rests.append(rest if start == end else f"\n{rest}")
        end = start + len(rest)
    return "".join(rests)


def _cited_pulls(message: str) -> Iterator[PullMention]:
    for match in _CITED_PULL.finditer(message):
        before = _PROJECT_BEFORE.match(message[max(match.start() - 200, 0) : match.start()][::-1])
        project = before[0][::-1] if before else _linked_project(message, match)
        yield PullMention(project.lower(), int(match[1]))
    if "/merge_requests/" in message or _DIGIT_AFTER_BANG.search(message):
        yield from _merge_requests(_CITED_MERGE_REQUEST, message)


def _linked_project(message: str, number: re.Match[str]) -> str:
    """A number that is the text of a link is of the project that it leads to, as in a dependency's release notes."""
    link = _MARKDOWN_TARGET.match(message, number.end())
    if not link and message.endswith('">', 0, number.start()):
        link = _HTML_TARGET.search(message, max(number.start() - 250, 0), number.start())
    return link[1] if link and link[2] == number[1] else ""


def _merge_requests(pattern: re.Pattern[str], message: str) -> list[PullMention]:
    return [
        PullMention((project or in_url).lower(), int(number or number_in_url), is_merge_request=True)
        for project, number, in_url, number_in_url in pattern.findall(message)
    ]


def _pull_urls(message: str) -> list[tuple[str, str]]:
    has_trailer = "Pull-Request: " in message or "PR-URL: " in message
    trailers = _PULL_TRAILER.findall("\n".join(trailer_block(message))) if has_trailer else []
    return trailers or _from_line_with(_RESOLVED, message, "Pull Request resolved: ")


def _landings(
    message: str, reviews: list[tuple[str, str, str]], is_merge: bool
) -> dict[PullMention, Literal["copybara", "squash", "merge"]]:
    subject = message.lstrip().partition("\n")[0]
    if is_merge and (merge := _MERGE_SUBJECT.match(subject) or _GITEA_MERGE_SUBJECT.match(subject)):
        return {PullMention("", int(merge[1])): "merge"}
    has_request = "See merge request " in message or "Part-of: " in message
    # The last is GitLab's own. A description, which comes before it, can quote others.
    requests = _merge_requests(_MERGE_REQUEST, message)[-1:] if has_request else []
    if is_merge and requests:
        return {requests[0]: "merge"}
    if is_merge and (merge := _SQUASH_SUBJECT.search(subject)):
        return {PullMention("", int(merge[1])): "merge"}
    lands: dict[PullMention, Literal["copybara", "squash", "merge"]] = {}
    # The subject decides: an import can quote the trailers of another that it was built on.
    if imported := _IMPORT_SUBJECT.match(subject):
        projects = (url[1] for url in _IMPORT_URL.finditer(message) if url[2] == imported[1])
        lands[PullMention(next(projects, "").lower(), int(imported[1]))] = "copybara"
    elif reviews:
        lands[PullMention(reviews[-1][0].lower(), int(reviews[-1][1]))] = "copybara"
    if "/pull/" in message and (urls := _pull_urls(message)):
        lands.setdefault(PullMention(urls[-1][0].lower(), int(urls[-1][1])), "squash")
    elif squash := _SQUASH_SUBJECT.search(subject):
        lands.setdefault(PullMention("", int(squash[1])), "squash")
    return lands | dict.fromkeys(requests, "squash")
