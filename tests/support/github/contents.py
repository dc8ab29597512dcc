"""A repository's contents: git over smart HTTP, and archives."""

import os
import subprocess

from tests.support.github.server import Refusal, Reply, route
from tests.support.github.shapes import identified, links, repository_json


@route("GET", "/repos/{owner}/{repo}")
def repository(request):
    return repository_json(request.repo)


@route("GET", "/repos/{owner}/{repo}/commits")
def list_commits(request):
    repo = request.repo
    history = repo.git("rev-list", "--parents", "--max-count=1000", request.query["sha"])
    return request.page(_commit_json(repo, *row.split()) for row in history.split("\n"))


def _commit_json(repo, commit, *parents):
    url = f"{repo.api_url}/commits/{commit}"
    nobody = {"author": None, "committer": None}
    details = nobody | {"url": url, "message": "", "comment_count": 0, "tree": {"sha": commit, "url": url}}
    own = {"sha": commit, "commit": details, "parents": [{"sha": each, "url": url} for each in parents]}
    return identified(url) | links(url, "html comments") | nobody | own


@route("GET", "/{owner}/{repo}/info/refs", api=False)
@route("POST", "/{owner}/{repo}/git-upload-pack", api=False)
@route("POST", "/{owner}/{repo}/git-receive-pack", api=False, permission="contents")
def git_over_http(request):
    service = request.path.split("/", 3)[3]
    variables = {
        "GIT_PROJECT_ROOT": str(request.repo.path),
        "GIT_HTTP_EXPORT_ALL": "1",
        "PATH_INFO": f"/{service}",
        "REQUEST_METHOD": request.method,
        "QUERY_STRING": f"service={request.query.get('service', '')}",
        "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        "CONTENT_LENGTH": str(len(request.body)),
        "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
    }
    # Half of all requests ask for the server's capabilities, which never change.
    is_greeting = (
        request.query.get("service") == "git-upload-pack" and "version=2" in variables["GIT_PROTOCOL"]
    )
    if not (answer := is_greeting and request.repo.greeting):
        command = ["git", "http-backend"]
        answer = subprocess.run(
            command, input=request.body, env=os.environ | variables, capture_output=True
        ).stdout
    if is_greeting:
        request.repo.greeting = answer
    head, _, body = answer.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
    if service == "git-receive-pack":
        request.repo.github_notices()
    return Reply(int(headers.pop("Status", "200")[:3]), body, headers)


@route("GET", "/{owner}/{repo}/archive/{revision*}.tar.gz", api=False)
def archive_link(request, revision):
    return _redirect(request, f"tar.gz/{revision}")


@route("GET", "/repos/{owner}/{repo}/tarball/{revision*}")
def tarball_link(request, revision):
    return _redirect(request, f"legacy.tar.gz/{revision}")


def _redirect(request, tail):
    return Reply(302, None, {"Location": f"{request.github.url}/codeload/{request.repo.id}/{tail}"})


@route("GET", "/codeload/{number}/{form}/{revision*}", api=False)
def archive(request, number, form, revision):
    repo = next(repo for repo in request.github.repos.values() if repo.id == int(number))
    commit = repo.run("rev-parse", "-q", "--verify", f"{revision}^{{commit}}").stdout.decode().strip()
    if not commit:
        raise Refusal(404, "Not Found")
    name = repo.slug.partition("/")[2]
    if form == "legacy.tar.gz":
        prefix = f"{repo.owner}-{name}-{commit[:7]}"
    else:
        prefix = f"{name}-{revision.removeprefix('refs/tags/').removeprefix('v').replace('/', '-')}"
    tar = repo.run("archive", "--format=tar", f"--prefix={prefix}/", commit)
    if tar.returncode:
        raise Refusal(500, "Server Error")
    packed = subprocess.run(["gzip", "-cn"], input=tar.stdout, capture_output=True, check=True).stdout
    return Reply(200, packed, {"Content-Type": "application/x-gzip"})
