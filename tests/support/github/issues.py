"""The routes that list labels, milestones and issues. A pull request is an issue too."""

from tests.support.github.server import Refusal, route
from tests.support.github.shapes import issue_json, label_json, milestone_json


@route("GET", "/repos/{owner}/{repo}/labels")
def list_labels(request):
    return request.page(label_json(request.repo, name) for name in request.repo.label_names)


@route("GET", "/repos/{owner}/{repo}/milestones")
def list_milestones(request):
    """All are closed, as those of past releases are."""
    titles = request.repo.milestone_titles if request.query.get("state") in ("all", "closed") else []
    return request.page(milestone_json(request.repo, title) for title in titles)


@route("GET", "/repos/{owner}/{repo}/issues")
def list_issues(request):
    repo, query = request.repo, request.query
    labels = set(filter(None, query.get("labels", "").lower().split(",")))
    titles = {str(number): title for number, title in enumerate(repo.milestone_titles, 1)}
    if "milestone" in query and query["milestone"] not in titles:
        raise Refusal(422, "Validation Failed", "milestone is invalid")
    return request.page(
        issue_json(repo, each)
        for each in sorted([*repo.pulls.values(), *repo.issues], key=lambda each: -each.number)
        if query.get("state", "open") in ("all", each.state)
        and labels <= {name.lower() for name in each.labels}
        and titles.get(query.get("milestone"), each.milestone) == each.milestone
    )
