"""What a run asks of one consumer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from relbranch.hints import manifest_command
from relbranch.manifest.consumers import Consumer
from relbranch.pins.files import ConsumerFiles
from relbranch.pins.model import NO_OPTIONS, PinOptions
from relbranch.pins.pin import Pin, find_pin
from relbranch.pins.target import Target
from relbranch.workspace import Workspace


@dataclass(frozen=True, eq=False)
class PinRequest:
    workspace: Workspace
    consumer: Consumer
    target: Target
    options: PinOptions = NO_OPTIONS
    manifests: Sequence[Path] = ()
    """All that the run names, if it names several."""

    def pin_in(self, files: ConsumerFiles) -> Pin:
        return find_pin(files, self.consumer, self.workspace.project)

    @property
    def given_sha256(self) -> Sequence[str]:
        """Gives this manifest's share of `--sha256`."""
        if not self.manifests:
            return self.options.sha256
        position = self.manifests.index(self.workspace.manifest.path)
        return self.options.sha256[position : position + 1]

    def command(self, *more: str) -> str:
        """Gives the run's command line with more options, for a hint."""
        first, *others = self.manifests or [self.workspace.manifest.path]
        return manifest_command("pin", first, *map(str, others), *self.options.arguments, *more)
