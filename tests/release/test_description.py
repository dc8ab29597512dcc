import re

from markdown_it import MarkdownIt

from tests.support.landing import squash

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
        f"commit refs/heads/many\ncommitter A <a@b> {n} +0000\ndata 200\n{'long ' * 40}\nM 100644 inline {n}\ndata 0\n"
        for n in range(400)
    )
    world.repo.git("fast-import", "--quiet", stdin=stream.encode())
    world.write_manifest({"commit": f"{world.base}..{world.repo.rev('many')}", "temporary": "For now."})

    body = world.json("describe")["body"]

    shown = len(re.findall(r"^\d+\. ", body, re.MULTILINE))
    assert 60_000 < len(body) <= 65_536
    assert f"{400 - shown} more commits left out" in body
    assert "For now." in body and "## Test Plan" in body
    assert "\n400. " in world.run("describe", "--full").out
