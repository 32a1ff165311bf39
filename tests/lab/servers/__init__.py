"""The servers that scenarios ask for with `needs`. Each is fresh, and listens on loopback."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from . import azure, gcs, hosted, http_state, programs
from .common import Environment, Site

STARTERS: dict[str, Callable[[Site], Environment]] = {
    "azure": azure.start,
    "consul": programs.consul,
    "gcs": gcs.start,
    "hosted": hosted.start,
    "http": http_state.start,
    "moto": programs.moto,
    "postgres": programs.postgres,
}


@contextlib.contextmanager
def service(need: str, scratch: Path) -> Iterator[Environment]:
    """Start a server and yield the variables that point at it. `relayed NAME` lets steps cut it off."""
    name = need.removeprefix("relayed ")
    with contextlib.ExitStack() as cleanup:
        yield STARTERS[name](Site(scratch, cleanup, is_relayed=name != need))
