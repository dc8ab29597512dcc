"""A GitLab on loopback, after its documentation. It keeps its state as the fake GitHub does."""

import re
from urllib.parse import quote, unquote

from tests.support.github.server import Refusal, Reply
from tests.support.github.state import FakeGitHub

API = "/api/v4"
JOB_TOKEN = "glcbt-jobtokenjobtoken"
USERS = {"engineer": 1, "ann": 2, "bob": 3, "contributor": 4}
_ROUTES = []


def route(method, template, *, for_jobs=False):
    """`for_jobs` says that CI_JOB_TOKEN may ask this."""
    pattern = re.compile(API + re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template))
    return lambda handler: _ROUTES.append((method, pattern, handler, for_jobs))


def refusal(status, message):
    error = Refusal(status, "")
    error.reply.data = {"message": message}
    return error


class FakeGitLab(FakeGitHub):
    pull_refs = "refs/merge-requests"

    def __init__(self, folder):
        super().__init__(folder)
        self.tokens[JOB_TOKEN] = ("engineer", ())
        self.quick_actions, self.statuses = [], []

    def _dispatch(self, request):
        if not request.path.startswith(API):
            # The routes for git know only OWNER/NAME.
            if nested := re.match(r"/[^/]+/(.+)\.git/", request.path):
                request.path = request.path.replace(nested[1], quote(nested[1], safe=""), 1)
            return super()._dispatch(request)
        try:
            for method, pattern, handler, for_jobs in _ROUTES:
                if method == request.method and (match := pattern.fullmatch(request.path)):
                    parts = {name: unquote(value) for name, value in match.groupdict().items()}
                    self._admit_to_api(request, parts, for_jobs)
                    reply = handler(request, **parts)
                    return (
                        reply if isinstance(reply, Reply) else Reply(200 if method != "POST" else 201, reply)
                    )
            raise refusal(404, "404 Not Found")
        except Refusal as error:
            return error.reply

    def _admit_to_api(self, request, parts, for_jobs):
        token, is_job = request.headers.get("PRIVATE-TOKEN"), request.headers.get("JOB-TOKEN") == JOB_TOKEN
        if (token and (token not in self.tokens or token == JOB_TOKEN)) or (
            request.method != "GET" and not token
        ):
            raise refusal(401, "401 Unauthorized")
        request.user = self.tokens[token][0] if token else None
        if name := parts.pop("project", None):
            request.repo = self.project(name)
            if (
                not request.repo
                or (is_job and not for_jobs)
                or (request.repo.private and not (token or is_job))
            ):
                raise refusal(404, "404 Project Not Found")
            if not name.isdecimal() and name.lower() != request.repo.slug.lower():
                if request.method != "GET":
                    raise refusal(405, "405 Method Not Allowed")
                moved = request.path.replace(quote(name, safe=""), str(request.repo.id), 1)
                raise Refusal(301, "Moved", headers={"Location": self.url + moved})
        if "iid" in parts:
            if not (pull := request.repo.pulls.get(int(parts.pop("iid")))):
                raise refusal(404, "404 Not found")
            pull.follow_branch()
            parts["pull"] = pull

    def project(self, name):
        by_id = {str(repo.id): repo for repo in self.repos.values()}
        return by_id.get(str(name)) or self.repos.get(str(name).lower())

    def run_quick_actions(self, text):
        self.quick_actions += re.findall(r"^/\w+", text or "", re.MULTILINE)

    def merge(self, pull, style):
        """Its head's ref is deleted, as it is two weeks later."""
        pull.follow_branch()
        repo, old = pull.repo, pull.repo.tip(pull.base)
        tip, pull.squash, pull.merge_sha = pull.head, None, None
        tree = repo.git("merge-tree", "--write-tree", old, pull.head)
        if style in ("squash", "squash-merge"):
            tip = pull.squash = pull.write_commit(tree, pull.title, old)
        if style in ("merge", "squash-merge"):
            subject = f"Merge branch '{pull.branch}' into '{pull.base}'"
            message = f"{subject}\n\n{pull.title}\n\nSee merge request {repo.slug}!{pull.number}"
            tip = pull.merge_sha = pull.write_commit(tree, message, old, tip)
        if style == "rebase":
            pull.merge("rebase")
        else:
            repo.branch(pull.base, tip)
            pull.merged_at = self.now()
            pull.close()
        repo.set_ref(f"refs/keep-around/{pull.head}", pull.head)
        repo.git("update-ref", "-d", f"refs/merge-requests/{pull.number}/head")


def _user(name):
    return {"id": USERS[name], "username": name}


def _json(pull):
    return {
        "iid": pull.number,
        "web_url": f"{pull.repo.web_url}/-/merge_requests/{pull.number}",
        "state": "merged" if pull.merged_at else {"open": "opened", "closed": "closed"}[pull.state],
        "title": pull.title,
        "description": pull.body,
        "sha": pull.head,
        "merge_commit_sha": getattr(pull, "merge_sha", None),
        "squash_commit_sha": getattr(pull, "squash", None),
        "source_branch": pull.branch,
        "target_branch": pull.base,
        "source_project_id": pull.head_repo.id,
        "author": _user(pull.author),
        "reviewers": list(map(_user, pull.reviewers)),
        "labels": pull.labels,
        "milestone": pull.milestone and {"title": pull.milestone},
        "merge_when_pipeline_succeeds": bool(pull.auto_merge),
        "discussion_locked": pull.locked,
    }


PROJECT = "/projects/{project}"
REQUEST = PROJECT + "/merge_requests/{iid}"


@route("GET", "/users")
def users(request):
    return [_user(name) for name in USERS if name == request.query["username"]]


@route("GET", PROJECT)
def project(request):
    return {"id": request.repo.id}


@route("GET", PROJECT + "/labels")
def labels(request):
    return request.page({"name": name} for name in request.repo.label_names)


@route("GET", PROJECT + "/milestones")
def milestones(request):
    return request.page({"title": title} for title in request.repo.milestone_titles)


@route("GET", PROJECT + "/merge_requests", for_jobs=True)
def list_requests(request):
    request.repo.github_notices()
    query = request.query
    return request.page(
        each
        for each in map(_json, reversed(request.repo.pulls.values()))
        if query.get("state", "all") in ("all", each["state"])
        and all(query.get(key, each[key]) == each[key] for key in ("source_branch", "target_branch"))
        and set(filter(None, query.get("labels", "").split(","))) <= set(each["labels"])
        and ("milestone" not in query or each["milestone"] == {"title": query["milestone"]})
    )


@route("POST", PROJECT + "/merge_requests")
def open_request(request):
    asked = request.json
    target = request.github.project(asked.get("target_project_id", request.repo.id))
    ends = request.repo, asked["source_branch"], asked["target_branch"]
    if not request.repo.tip(ends[1]) or len(asked["title"]) > 255:
        raise refusal(400, {"source_branch": ["does not exist"]})
    if any(
        (each.head_repo, each.branch, each.base, each.state) == (*ends, "open")
        for each in target.pulls.values()
    ):
        raise refusal(409, ["Another open merge request already exists for this source branch: !1"])
    request.github.run_quick_actions(asked["description"])
    fields = {"title": asked["title"], "body": asked["description"], "author": request.user}
    return _json(target.open_pull(*ends[1:], head_repo=request.repo, **fields))


@route("GET", REQUEST, for_jobs=True)
def get_request(request, pull):
    return _json(pull)


@route("PUT", REQUEST)
def edit_request(request, pull):
    asked = request.json
    request.github.run_quick_actions(asked.get("description"))
    pull.title, pull.body = asked.get("title", pull.title), asked.get("description", pull.body)
    for name in filter(None, asked.get("add_labels", "").split(",")):
        pull.labels.append(name)
        pull.record("labeled", label={"name": name})
    if "reviewer_ids" in asked:
        names = [name for name, number in USERS.items() if number in asked["reviewer_ids"]]
        for name in set(names) - set(pull.reviewers):
            pull.record("note", body=f"requested review from @{name}", author=_user(request.user))
        pull.reviewers = names
    if asked.get("state_event") == "close":
        pull.close()
    return _json(pull)


@route("PUT", REQUEST + "/merge")
def merge_later(request, pull):
    if request.json["sha"] != pull.head:
        raise refusal(409, "SHA does not match HEAD of source branch")
    pull.auto_merge = request.json["auto_merge"]
    return _json(pull)


@route("GET", REQUEST + "/commits")
def commits(request, pull):
    return request.page({"id": commit} for commit in reversed(pull.commits))


@route("GET", REQUEST + "/versions")
def versions(request, pull):
    return request.page([{"created_at": pull.pushed_at}])


@route("GET", REQUEST + "/resource_label_events")
def label_events(request, pull):
    return request.page(each for each in pull.events if each["event"] == "labeled")


@route("GET", REQUEST + "/notes", for_jobs=True)
def notes(request, pull):
    own = [each | {"system": True} for each in pull.events if each["event"] == "note"]
    written = [{"body": text.strip(), "system": False} for text in pull.comments]
    return request.page(reversed([note | {"id": number} for number, note in enumerate(own + written)]))


@route("POST", REQUEST + "/notes")
def add_note(request, pull):
    if pull.locked:
        raise refusal(403, "403 Forbidden")
    request.github.run_quick_actions(request.json["body"])
    pull.comments.append(request.json["body"])
    return {"body": pull.comments[-1]}


@route("GET", PROJECT + "/repository/commits/{commit}/statuses")
def statuses(request, commit):
    found = [each for each in request.github.statuses if each["sha"] == commit]
    newest = {each["name"]: each for each in found}.values()
    return request.page(found if request.query.get("all") == "true" else newest)


@route("GET", PROJECT + "/releases/{tag}")
def get_release(request, tag):
    if not (found := [each for each in request.repo.releases if each["tag_name"] == tag]):
        raise refusal(404, "404 Not Found")
    return found[0]


@route("POST", PROJECT + "/releases")
def add_release(request):
    request.repo.releases.append(request.json | {"body": request.json["description"]})
    return request.json
