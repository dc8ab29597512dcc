"""Asks a question that one key answers."""

from __future__ import annotations

import os
import select
import sys
import termios
import tty
from collections.abc import Mapping
from contextlib import suppress

from relbranch.render.terminal import console, plain, say

_END_OF_INPUT = ("", "\x04")


def read_key(keys: Mapping[str, str]) -> str:
    """Offers each key with what it does, and gives the one that is pressed. The end of input counts as `q`."""
    prompt = plain("")
    for key, meaning in keys.items():
        prompt.append(f"[{key}]", "bold cyan").append(f" {meaning}  ")
    keyboard = sys.stdin.fileno()
    settings = termios.tcgetattr(keyboard)
    try:
        # This drops keys that were typed ahead, which would accept what nobody has seen.
        tty.setcbreak(keyboard, termios.TCSAFLUSH)
        console().print(prompt.append("?"), end=" ", soft_wrap=True)
        while (key := _next_key(keyboard)) not in (*keys, *_END_OF_INPUT):
            pass
    finally:
        with suppress(termios.error):
            termios.tcsetattr(keyboard, termios.TCSADRAIN, settings)
    key = key if key in keys else "q"
    say(key)
    return key


def _next_key(keyboard: int) -> str:
    # A Ctrl-C that comes just before a blocking read does not end it, so the wait is cut into short ones.
    while not select.select([keyboard], [], [], 0.2)[0]:
        pass
    # An arrow key sends several bytes at once, and one of them is a letter.
    return os.read(keyboard, 64)[:1].decode("latin-1")
