"""What a file is for, as far as its path tells."""

import re

# Towncrier, reno, scriv, changesets and their like keep a file for each change until a release collects them.
# A project names its own kinds of change, so a file named after an issue may end in any word.
_NEWS_FRAGMENT = re.compile(
    r"(?:^|/)[._]?(?:(?:upcoming[-_])?change(?:s|log|logs|set)?|news(?:fragments)?|whats[-_]?new|release[-_]?notes)"
    r"(?:\.d)?/(?:[^/]+/){0,2}(?:[^/]+\.(?:rst|md|txt|ya?ml|bugfix|feature|doc|removal|misc)|[0-9]+\.[a-z_-]{5,})$",
    re.IGNORECASE,
)
_CHANGELOG = re.compile(
    r"(?:^|/)(?:change(?:s|log)|news|history|release[-_]?notes)(?:\.(?:md|rst|txt))?$", re.IGNORECASE
)
_TEST_OR_PROSE = re.compile(r"(?:^|[/_.-])test(?:s|ing|data)?(?:$|[/_.-])|\.(?:md|rst)$", re.IGNORECASE)


def is_news_fragment(path: str) -> bool:
    return bool(_NEWS_FRAGMENT.search(path))


def is_changelog(path: str) -> bool:
    return bool(_CHANGELOG.search(path))


def is_test_or_prose(path: str) -> bool:
    return bool(_TEST_OR_PROSE.search(path))
