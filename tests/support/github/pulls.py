"""The routes of pull requests, with their reviews, labels, comments and events."""

from tests.support.github.server import Refusal, Reply, route
from tests.support.github.shapes import identified, label_json, listed_pull_json, pull_json, user_json

BODY_LIMIT = 65_536
PULL = "/repos/{owner}/{repo}/pulls/{number}"
ISSUE = "/repos/{owner}/{repo}/issues/{number}"


def _pull(request, number):
    if not (pull := request.repo.pulls.get(int(number))):
        raise Refusal(404, "Not Found")
    pull.follow_branch()
    return pull


def _invalid(reason):
    return Refusal(422, "Validation Failed", reason)


def _require_short(body):
    if len(body or "") > BODY_LIMIT:
        raise _invalid(f"body is too long (maximum is {BODY_LIMIT} characters)")


@route("GET", "/repos/{owner}/{repo}/pulls")
def list_pulls(request):
    request.repo.github_notices()
    query = request.query
    return request.page(
        listed_pull_json(pull)
        for pull in reversed(request.repo.pulls.values())
        if query.get("state", "open") in ("all", pull.state)
        and query.get("base", pull.base) == pull.base
        and (":" not in query.get("head", "") or _is_head(query["head"], pull))
    )


def _is_head(label, pull):
    owner, _, branch = label.partition(":")
    return (owner.lower(), branch) == (pull.head_repo.owner.lower(), pull.branch)


@route("POST", "/repos/{owner}/{repo}/pulls", permission="pull_requests")
def create_pull(request):
    repo, asked = request.repo, request.json
    if not repo.actions_may_open_pulls:
        raise Refusal(403, "GitHub Actions is not permitted to create or approve pull requests.")
    owner, _, branch = asked["head"].rpartition(":")
    network = [repo, *(each for each in request.github.repos.values() if each.parent is repo)]
    head_repo = next(
        (
            each
            for each in network
            if each.owner.lower() == (owner or repo.owner).lower()
            and asked.get("head_repo", each.slug).lower() == each.slug.lower()
        ),
        None,
    )
    if not head_repo or not head_repo.tip(branch):
        raise _invalid("head is invalid")
    if not repo.tip(asked["base"]):
        raise _invalid("base is invalid")
    _require_short(asked.get("body"))
    for pull in repo.pulls.values():
        if (pull.state, pull.head_repo, pull.branch, pull.base) == ("open", head_repo, branch, asked["base"]):
            raise _invalid(f"A pull request already exists for {head_repo.owner}:{branch}.")
    if not repo.run("merge-base", "--is-ancestor", head_repo.tip(branch), repo.tip(asked["base"])).returncode:
        raise _invalid(f"No commits between {asked['base']} and {branch}")
    fields = {key: asked[key] for key in ("title", "body", "draft") if key in asked}
    pull = repo.open_pull(branch, asked["base"], head_repo=head_repo, author=request.user, **fields)
    return Reply(201, pull_json(pull))


@route("GET", PULL)
def get_pull(request, number):
    return pull_json(_pull(request, number))


@route("PATCH", PULL, permission="pull_requests")
def edit_pull(request, number):
    pull, asked = _pull(request, number), request.json
    _require_short(asked.get("body"))
    pull.title, pull.body = asked.get("title", pull.title), asked.get("body", pull.body)
    if asked.get("state") == "closed" and pull.state == "open":
        pull.close()
    return pull_json(pull)


@route("POST", "/api/graphql", api=False, permission="pull_requests")
def enable_auto_merge(request):
    asked = request.json["variables"]["input"]
    slug, _, number = asked["pullRequestId"].partition("#")
    pull = request.github.repos[slug].pulls[int(number)]
    if not pull.repo.allows_auto_merge or (asked["expectedHeadOid"], asked["mergeMethod"]) != (
        pull.head,
        "REBASE",
    ):
        return {"errors": [{"message": "Pull request Auto merge is not allowed for this repository"}]}
    pull.auto_merge = {"merge_method": "rebase"}
    return {"data": {}}


@route("GET", "/repos/{owner}/{repo}/commits/{commit}/pulls")
def pulls_of_commit(request, commit):
    pulls = request.repo.pulls.values()
    return request.page(listed_pull_json(pull) for pull in pulls if commit in (pull.landed or pull.commits))


@route("GET", PULL + "/reviews")
def list_reviews(request, number):
    pull = _pull(request, number)
    url = f"{request.repo.api_url}/pulls/{number}"
    return request.page(
        {
            **identified(f"{url}/reviews/{index}"),
            **review,
            "user": user_json(request.github, review["user"]) if review["user"] else None,
            "body": "",
            "html_url": url,
            "pull_request_url": url,
            "_links": {"html": {"href": url}, "pull_request": {"href": url}},
        }
        for index, review in enumerate(pull.reviews)
    )


@route("POST", PULL + "/requested_reviewers", permission="pull_requests")
def request_reviewers(request, number):
    pull, asked = _pull(request, number), request.json
    users, teams = asked.get("reviewers", []), asked.get("team_reviewers", [])
    if pull.author in users:
        raise Refusal(422, "Review cannot be requested from pull request author.")
    if "stranger" in users:
        raise Refusal(422, "Reviews may only be requested from collaborators.")
    pull.reviewers = list(dict.fromkeys([*pull.reviewers, *users]))
    pull.teams = list(dict.fromkeys([*pull.teams, *teams]))
    for login in users:
        pull.record("review_requested", requested_reviewer=user_json(request.github, login))
    for team in listed_pull_json(pull)["requested_teams"]:
        if team["slug"] in teams:
            pull.record("review_requested", requested_team=team)
    return Reply(201, listed_pull_json(pull))


@route("POST", ISSUE + "/labels", permission="pull_requests")
def add_labels(request, number):
    pull = _pull(request, number)
    for name in request.json["labels"]:
        if name not in pull.labels:
            pull.labels.append(name)
            pull.record("labeled", label={"name": name, "color": "ededed"})
    return [label_json(request.repo, name) for name in pull.labels]


def _comment_json(request, pull, index):
    issue = f"{request.repo.api_url}/issues/{pull.number}"
    times = dict.fromkeys(("created_at", "updated_at"), pull.created_at)
    known = identified(f"{issue}/comments/{index}") | {"html_url": issue, "issue_url": issue}
    return known | times | {"body": pull.comments[index], "user": user_json(request.github, "someone")}


@route("GET", ISSUE + "/comments")
def list_comments(request, number):
    pull = _pull(request, number)
    return request.page(_comment_json(request, pull, index) for index in range(len(pull.comments)))


@route("POST", ISSUE + "/comments", permission="pull_requests")
def add_comment(request, number):
    pull = _pull(request, number)
    if pull.locked:
        raise Refusal(403, "Unable to create comment because issue is locked.")
    pull.comments.append(request.json["body"])
    return Reply(201, _comment_json(request, pull, len(pull.comments) - 1))


@route("GET", ISSUE + "/events")
def list_events(request, number):
    pull, someone = _pull(request, number), user_json(request.github, "someone")
    usual = dict.fromkeys(("commit_id", "commit_url", "performed_via_github_app", "lock_reason"))
    return request.page(
        identified(f"{request.repo.api_url}/issues/events/{number}0{index}")
        | usual
        | {"actor": someone, "review_requester": someone}
        | event
        for index, event in enumerate(pull.events)
    )
