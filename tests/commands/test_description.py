import re

import pytest
from markdown_it import MarkdownIt

from relbranch.markdown import prose, sentence
from tests.support.landing import copybara, open_pull, squash

HOSTILE = "Fixes #12 for @someone ` | <b>x</b> [a](http://example.com) **b** other/repo#3 \\ [red]\x1b[2J"


def running_text(markdown):
    """What GitHub scans for references, and the kinds of markup, once the text is parsed."""
    tokens = [
        child
        for block in MarkdownIt("commonmark").parse(markdown)
        for child in (block, *(block.children or ()))
    ]
    links = {token.attrs["href"] for token in tokens if token.type == "link_open"}
    return (
        " ".join(token.content for token in tokens if token.type == "text"),
        {token.type for token in tokens},
        links,
    )


def test_text_stays_text(world):
    world.start({"f": "1\n"})
    squash(world.repo, 1, {"a": "a\n"}, HOSTILE)
    squash(world.repo, 2, {"b": "b\n"}, f"After #1: {HOSTILE}")
    said = HOSTILE.replace("\x1b", "") + "\n\n# Heading\n```"
    picks = [{"pr": 1, "note": said, "temporary": said}, {"pr": 3, "skip": said}]
    request = {"motivation": said, "notes": said, "test-plan": [said]}
    world.write_manifest({"group": said, "picks": picks}, pull_request=request)

    markdown = world.run("describe").out

    text, kinds, links = running_text(markdown)
    assert not re.search(r"#\d|@\w|http:", text)
    assert not kinds & {"html_inline", "html_block", "fence", "code_block"}
    assert all(re.match(r"https://github.com/(acme|fork)/lib/", link) for link in links)
    assert markdown.count("<b>x</b>") >= 1 and "\x1b" not in markdown
    terminal = world.run("check").out
    assert "[red]" in terminal and "\x1b" not in terminal


def test_a_long_description_fits_and_says_what_it_left_out(world):
    world.start({"f": "1\n"})
    stream = f"reset refs/heads/many\nfrom {world.base}\n" + "".join(
        f"commit refs/heads/many\ncommitter A <a@b> {n} +0000\ndata 1500\n{'long ' * 300}\n"
        f"M 100644 inline {n}\ndata 0\n"
        for n in range(60)
    )
    world.repo.git("fast-import", "--quiet", stdin=stream.encode())
    world.write_manifest({"commit": f"{world.base}..{world.repo.rev('many')}", "temporary": "For now."})

    body = world.json("describe")["body"]

    shown = len(re.findall(r"^\d+\. ", body, re.MULTILINE))
    assert 60_000 < len(body) <= 65_536
    assert f"{60 - shown} more commits left out" in body
    assert "For now." in body and "## Test Plan" in body
    assert "\n60. " in world.run("describe", "--full").out


@pytest.mark.parametrize(
    "text",
    ["12. May", "2024) was long", "7.", "12", "- a", "+ a", "# a", "> a", "---", "___", "~~~", "    a"],
)
@pytest.mark.parametrize("write", [prose, sentence])
def test_text_starts_no_list_or_other_block(write, text):
    words, kinds, _ = running_text(write(text))
    assert kinds == {"paragraph_open", "inline", "text", "paragraph_close"}
    assert words.rstrip(".") == text.strip(" .")


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("Fix ``*sum`` and `a`/`b` (`c`)", "Fix `*sum` and `a`/`b` (`c`)."),
        ("See #1`x`, `y` `z`", "See `#1` `x`, `y` `z`."),
        ("The `foo' and `bar' options", "The \\`foo' and \\`bar' options."),
    ],
)
def test_code_in_a_title_stays_code(text, written):
    assert sentence(text) == written


@pytest.mark.parametrize("unit", ["a", "a.", "a/", "1", "#", "@", "`", "` ", "_", "GH-", "www", "a/b-"])
def test_a_long_text_is_written_in_linear_time(unit):
    """A quadratic pattern would take minutes for each."""
    assert len(sentence(unit * (200_000 // len(unit)))) >= 200_000 - 4


def test_markdown_is_the_engineers_alone_and_only_on_request(world):
    world.start({"f": "1\n"})
    squash(world.repo, 1, {"a": "a\n"}, HOSTILE)
    written = "For **JAX**, see #7.\n\n```sh\nmake  test\n```"
    request = {"motivation": written, "notes": [written], "test-plan": written}

    def rendered(**keys):
        world.write_manifest({"pr": 1, "note": "**plain** #8"}, pull_request=request | keys)
        return MarkdownIt("commonmark").render(world.run("describe").out)

    assert "<strong>JAX" not in rendered()
    html = rendered(markdown=True)
    assert html.count("For <strong>JAX</strong>, see #7.") == 3
    assert html.count("make  test\n</code></pre>\n</li>") == 2
    assert "**plain** <code>#8</code>" in html and "<b>" not in html


def test_each_commit_is_named_once_with_what_upstream_did_and_no_instruction(world):
    world.start({"f": "1\n"})
    repo = world.repo
    repo.switch("own", world.base)
    early, own = repo.commit("Early fix", {"e": "early fix\n"}), repo.commit("Ours alone", {"o": "ours\n"})
    draft = repo.commit("A draft", {"d": "a first line\nto be reworked\n"})
    repo.switch("main")
    copybara(repo, 5, {"e": "early fix\n"}, title="Early fix")
    copybara(repo, 7, {"d": "a first line\nreworked\n"}, title="A draft")
    (head,) = open_pull(repo, 6, ("Still open", {"s": "open\n"}))
    world.write_manifest(early, own, {"pr": 6, "head": head, "resolve": {"s": "ours"}}, draft)

    body = world.json("describe")["body"]

    first, second, third, fourth = re.split(r"\n\d\. ", body)[1:]
    assert "upstream has it as [`acme/lib#5`]" in first and "release-only" not in first
    assert "(release-only, " in second
    assert "**Unmerged:**" in third
    assert "upstream has a version of it as [`acme/lib#7`]" in fourth
    assert [body.count(title) for title in ("Early fix", "Ours alone", "Still open")] == [1, 1, 1]
    assert not re.search("## Notes|relbranch|manifest|`resolve`", body)


def test_a_revert_says_what_it_reverts_and_is_not_called_release_only(world):
    world.start({"f": "1\n"})
    commit = squash(world.repo, 1, {"a": "a\n"}, "Add a")
    world.repo.git("branch", "-f", "release")
    squash(world.repo, 2, {"b": "b\n"}, "Add b")
    world.write_manifest({"revert": 1}, {"revert": 2})
    commits, notes = world.json("describe")["body"].split("## Notes")
    assert "(reverts [`acme/lib#1`]" in commits and commit in commits
    assert "release-only" not in commits.lower()
    assert "the revert of [`acme/lib#2`]" in notes


def test_an_accepted_proposal_is_named_with_its_source(world):
    world.start({"f": "size = 1, threads = 1\n"})
    world.on_release("Ours", {"f": "size = 2, threads = 1\n"})
    squash(world.repo, 1, {"f": "size = 1, threads = 8\n"})
    world.write_manifest(1)
    source = world.json("resolve", "--list")["files"][0]["proposals"][0]["source"]
    world.run("resolve", "--accept")
    body = world.json("describe")["body"]
    assert f"in `f`, and was resolved with an accepted proposal: {source}." in body
    assert "by hand" not in body
