"""The fake's objects as JSON, with every field that GitHub's API description requires."""

import zlib

_USER_LINKS = "avatar events followers following gists html organizations received_events repos starred"
_REPOSITORY_LINKS = (
    "archive assignees blobs branches collaborators comments commits compare contents contributors "
    "deployments downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events "
    "issues keys labels languages merges milestones notifications pulls releases stargazers statuses "
    "subscribers subscription tags teams trees git ssh svn"
)
_REPOSITORY_COUNTS = (
    "forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count "
    "network_count subscribers_count"
)
_REPOSITORY_FLAGS = (
    "has_downloads has_issues has_projects has_wiki has_pages has_discussions archived disabled"
)
_LONG_AGO = "2020-01-01T00:00:00Z"


def identified(url):
    """The fields by which every object is known."""
    number = zlib.crc32(url.encode())
    return {"id": number, "node_id": f"N_{number}", "url": url}


def links(url, names):
    return {f"{name}_url": f"{url}/{name}" for name in names.split()}


def user_json(github, login):
    url = f"{github.api_url}/users/{login}"
    plain = {"login": login, "type": "User", "site_admin": False, "gravatar_id": ""}
    return identified(url) | links(url, f"{_USER_LINKS} subscriptions") | plain


def repository_json(repo):
    return {
        **identified(repo.api_url),
        **links(repo.api_url, _REPOSITORY_LINKS),
        **dict.fromkeys(_REPOSITORY_COUNTS.split(), 0),
        **dict.fromkeys(_REPOSITORY_FLAGS.split(), False),
        **dict.fromkeys(("description", "homepage", "language", "mirror_url", "license")),
        **dict.fromkeys(("pushed_at", "created_at", "updated_at"), _LONG_AGO),
        "id": repo.id,
        "name": repo.slug.partition("/")[2],
        "full_name": repo.slug,
        "owner": user_json(repo.github, repo.owner),
        "private": repo.private,
        "fork": bool(repo.parent),
        "allow_merge_commit": False,
        "allow_rebase_merge": True,
        "html_url": repo.web_url,
        "clone_url": repo.url,
        "default_branch": repo.default_branch,
    }


def label_json(repo, name):
    unset = dict.fromkeys(("archived_at", "archived_by"))
    url = f"{repo.api_url}/labels/{zlib.crc32(name.encode())}"
    return identified(url) | unset | {"name": name, "description": "", "color": "ededed", "default": False}


def milestone_json(repo, title):
    number = repo.milestone_titles.index(title) + 1
    url = f"{repo.api_url}/milestones/{number}"
    return {
        **identified(url),
        **links(url, "html labels"),
        **dict.fromkeys(("description", "creator", "closed_at", "due_on")),
        **dict.fromkeys(("created_at", "updated_at"), _LONG_AGO),
        "number": number,
        "title": title,
        "state": "closed",
        "open_issues": 0,
        "closed_issues": 0,
    }


def issue_json(repo, issue):
    """`issue` may be a pull request."""
    url = f"{repo.api_url}/issues/{issue.number}"
    as_pull = {"pull_request": {"url": url} | links(url, "diff html patch")}
    return {
        **identified(url),
        **links(url, "comments events html labels repository"),
        **dict.fromkeys(("assignee", "closed_at", "user")),
        **dict.fromkeys(("created_at", "updated_at"), _LONG_AGO),
        "number": issue.number,
        "state": issue.state,
        "title": "",
        "locked": False,
        "comments": 0,
        **(as_pull if issue.number in repo.pulls else {}),
        "author_association": "CONTRIBUTOR",
        "labels": [label_json(repo, name) for name in issue.labels],
        "milestone": issue.milestone and milestone_json(repo, issue.milestone),
    }


def team_json(repo, slug):
    url = f"{repo.github.api_url}/teams/{slug}"
    plain = {"name": slug, "slug": slug, "permission": "pull", "type": "organization"}
    return (
        identified(url)
        | links(url, "members html repositories")
        | plain
        | {"description": None, "parent": None}
    )


def _end_json(repo, branch, commit):
    user = user_json(repo.github, repo.owner)
    label = f"{repo.owner}:{branch}"
    return {"label": label, "ref": branch, "sha": commit, "repo": repository_json(repo), "user": user}


def listed_pull_json(pull):
    """A list leaves out `merged`, `commits` and `mergeable`."""
    repo, github = pull.repo, pull.repo.github
    url = f"{repo.api_url}/pulls/{pull.number}"
    related = "comments commits statuses html issue review_comments review_comment self"
    return {
        **identified(url),
        **links(url, "comments commits diff issue patch review_comment review_comments statuses"),
        "assignee": None,
        "auto_merge": pull.auto_merge,
        "node_id": f"{repo.slug}#{pull.number}",
        **{key: getattr(pull, key) for key in ("number", "state", "title", "body", "draft")},
        **{key: getattr(pull, key) for key in ("created_at", "closed_at", "merged_at")},
        "_links": {name: {"href": url} for name in related.split()},
        "html_url": f"{repo.web_url}/pull/{pull.number}",
        "updated_at": pull.closed_at or pull.created_at,
        "locked": pull.locked,
        "user": user_json(github, pull.author),
        "author_association": "CONTRIBUTOR",
        "labels": [label_json(repo, name) for name in pull.labels],
        "milestone": pull.milestone and milestone_json(repo, pull.milestone),
        "requested_reviewers": [user_json(github, login) for login in pull.reviewers],
        "requested_teams": [team_json(repo, slug) for slug in pull.teams],
        "head": _end_json(pull.head_repo, pull.branch, pull.head),
        "base": _end_json(repo, pull.base, pull.base_sha),
        # Until the merge it names a throw-away test merge, which nobody should pick.
        "merge_commit_sha": pull.merge_commit or "f" * len(pull.head),
    }


def pull_json(pull):
    return {
        **listed_pull_json(pull),
        **dict.fromkeys(("additions", "deletions", "changed_files", "review_comments"), 0),
        "comments": len(pull.comments),
        "commits": len(pull.commits),
        "merged": bool(pull.merged_at),
        "merged_by": user_json(pull.repo.github, "maintainer") if pull.merged_at else None,
        "mergeable": None,
        "mergeable_state": "unknown",
        "maintainer_can_modify": False,
    }
