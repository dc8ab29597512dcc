"""The routes of releases."""

from tests.support.github.server import Reply, route
from tests.support.github.shapes import identified, links, user_json


def _release_json(request, index):
    url = f"{request.repo.api_url}/releases/{index}"
    return {
        **identified(url),
        **links(url, "html assets upload tarball zipball"),
        "assets": [],
        "author": user_json(request.github, "someone"),
        "created_at": request.github.now(),
        "published_at": None,
        "prerelease": False,
        "target_commitish": request.repo.default_branch,
        **request.repo.releases[index],
    }


@route("GET", "/repos/{owner}/{repo}/releases")
def list_releases(request):
    return request.page(_release_json(request, index) for index in range(len(request.repo.releases)))


@route("POST", "/repos/{owner}/{repo}/releases", permission="contents")
def create_release(request):
    request.repo.releases.append(request.json)
    return Reply(201, _release_json(request, len(request.repo.releases) - 1))
