"""Playing one step with an engine, and what can be seen of it."""

import dataclasses
import hashlib
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from histories import Step

Json = Any


@dataclass
class Run:
    succeeded: bool
    errors: list[str]
    # The messages of -json about planned changes, operations and outputs, in their order.
    events: list[Json]
    # The state afterwards, or "" if there is none.
    state: str
    # Only for the reference: the operations that each operation waits for, directly or not.
    waits: dict[str, list[str]]
    # Only for terrane: the objects whose deletion it warned that it puts off.
    put_off: list[str] = dataclasses.field(default_factory=list)


@dataclass
class Folder:
    engine: str
    path: Path

    def call(self, *arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
        command, env = [self.engine, *arguments], os.environ | variables
        return subprocess.run(
            command, cwd=self.path, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=900
        )

    def observe(self, done: subprocess.CompletedProcess[str]) -> Run:
        messages = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
        errors = [it["diagnostic"]["summary"] for it in messages if it["@level"] == "error" and "diagnostic" in it]
        errors += re.findall(r"^Error: (.*)", done.stderr, re.MULTILINE)
        wanted = ("planned_change", "apply_start", "apply_complete", "apply_errored", "outputs")
        events = [{key: it[key] for key in it if key[0] != "@"} for it in messages if it["type"] in wanted]
        state = self.path / "terraform.tfstate"
        warnings = [it["diagnostic"] for it in messages if it["@level"] == "warn" and "diagnostic" in it]
        put_off = [it["address"] for it in warnings if it["summary"] == "A deletion is put off"]
        return Run(done.returncode == 0, errors, events, state.read_text() if state.exists() else "", {}, put_off)


def write(path: Path, step: Step, state: str) -> None:
    for name, text in (step.files | ({"terraform.tfstate": state} if state else {})).items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(text)


@contextmanager
def folder(engine: str, step: Step, state: str) -> Iterator[Folder]:
    with tempfile.TemporaryDirectory() as path:
        write(Path(path), step, state)
        yield Folder(engine, Path(path))


def arguments(step: Step, *more: str) -> list[str]:
    flags = ["-no-color"] if step.is_import else ["-json", "-auto-approve"]
    return [step.command[0], *flags, *more, *step.command[1:]]


def graph_of_apply(log: str) -> dict[str, list[str]]:
    """The last graph that OpenTofu's log shows before it applies. Its events show just one order of many."""
    before, found, _ = log.partition("Starting graph walk: walkApply")
    if not found:
        before, found, _ = log.partition("Starting graph walk: walkDestroy")
    graph: dict[str, list[str]] = {}
    edges: list[str] = []
    for line in before.rpartition("with new graph:\n")[2].partition("  ------")[0].splitlines() if found else []:
        if line.startswith("    "):
            edges.append(line.strip())
        else:
            edges = graph.setdefault(line.strip(), [])
    return graph


def operation(vertex: str) -> str | None:
    name, _, kind = vertex.rpartition(" - *tofu.")
    if kind == "NodeApplyableResourceInstance":
        return f"make {name}"
    return f"destroy {name.partition(' (destroy')[0]}" if kind.startswith("NodeDestroy") else None


def waits(graph: dict[str, list[str]]) -> dict[str, list[str]]:
    reached: dict[str, set[str]] = {}

    def reach(vertex: str) -> set[str]:
        if vertex not in reached:
            reached[vertex] = {it for edge in graph.get(vertex, []) for it in reach(edge) | {edge}}
        return reached[vertex]

    return {name: sorted(filter(None, map(operation, reach(it)))) for it in graph if (name := operation(it))}


def reference_runs(steps: list[Step]) -> list[Run]:
    """OpenTofu's side of a history, remembered until the history changes."""
    key = json.dumps([[step.files, arguments(step)] for step in steps])
    memo = Path(os.environ["LAB"], "histories", hashlib.sha256(key.encode()).hexdigest())
    if not memo.exists():
        runs: list[Run] = []
        for step in steps:
            with folder("tofu", step, runs[-1].state if runs else "") as place:
                # A short run is cheaper without garbage collection and threads.
                done = place.call(*arguments(step), TF_LOG_CORE="trace", GOGC="off", GOMAXPROCS="1")
                runs.append(dataclasses.replace(place.observe(done), waits=waits(graph_of_apply(done.stderr))))
        memo.parent.mkdir(exist_ok=True)
        draft = memo.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps([dataclasses.asdict(run) for run in runs]))
        draft.replace(memo)
    return [Run(**run) for run in json.loads(memo.read_text())]
