"""Two rules of docs/architecture.md, which terrane must keep whatever OpenTofu does."""

import dataclasses
import json
from collections.abc import Iterator

import views
from comparison import Difference, Trial, unequal
from engines import Folder, Json, Run, arguments, folder
from histories import Step

UNGUARDED = "-import-guard=off"
# A partial run says this on purpose where the whole would go on.
REFUSALS = {
    "Moved resource instances excluded by targeting",
    "Import refused: it would block a move",
    "Resource already managed",
}


def play(place: Folder, step: Step, is_saved: bool) -> tuple[Run, Json]:
    """Runs a step. If that `is_saved`, through a plan file, which it also gives as JSON."""
    if step.is_import or not is_saved:
        return place.observe(place.call(*arguments(step, UNGUARDED))), None
    planning = place.observe(place.call("plan", "-json", "-out=saved", UNGUARDED, *step.command[1:]))
    if not planning.succeeded:
        return planning, None
    plan = json.loads(place.call("show", "-json", "saved").stdout)
    run = place.observe(place.call("apply", "-json", "saved"))
    events = planning.events + [event for event in run.events if event["type"] != "planned_change"]
    return dataclasses.replace(run, events=events, put_off=planning.put_off), plan


def whole_plan(engine: str, step: Step, state: str) -> Run:
    with folder(engine, step, state) as place:
        return place.observe(place.call("plan", "-json", UNGUARDED))


def leaves_the_rest_whole(engine: str, trial: Trial) -> Iterator[Difference]:
    step, run = trial.step, trial.actual
    if not run.succeeded:
        if set(run.errors) - REFUSALS and not run.events and whole_plan(engine, step, trial.before).succeeded:
            yield Difference("whole: fails where a whole plan does not", "errors", None, run.errors)
        return
    yield from strands(trial)
    if not step.has_flag("-destroy"):
        yield from loses_outputs(trial)
    if step.is_import or step.has_flag("-refresh-only"):
        yield from changes_objects(trial)
    if step.is_import:
        before, after = (whole_plan(engine, step, state) for state in (trial.before, run.state))
        for address in deleted(after) - deleted(before) if before.succeeded else []:
            yield Difference("whole: the next plan deletes more", address)


def deleted(run: Run) -> set[str]:
    return {address for address, all in views.changes(run).items() if any(it.startswith("delete") for it in all)}


def strands(trial: Trial) -> Iterator[Difference]:
    """No object that the run leaves out holds the id of one that the run deleted without being told to."""
    before, after, changes = views.objects(trial.before), views.objects(trial.actual.state), views.changes(trial.actual)
    named = [it.partition("=")[2] for it in trial.step.command if it.startswith("-target=")]
    for address in deleted(trial.actual) & before.keys() - after.keys():
        if any(map(address.startswith, named)) and not trial.step.has_flag("-destroy"):
            continue
        for user, it in after.items():
            holds_id = before[address]["attributes"]["id"] in json.dumps(it["attributes"])
            if holds_id and user not in changes and views.block_of(address) in it["dependencies"]:
                yield Difference("whole: deletes what is in use", address, None, user)


def holds_null(value: Json) -> bool:
    return "null" in json.dumps(value)


def loses_outputs(trial: Trial) -> Iterator[Difference]:
    after = views.outputs(trial.actual.state)
    for name, value in views.outputs(trial.before).items():
        is_declared = f'output "{name}"' in trial.step.files["./main.tf"]
        if is_declared and not holds_null(value) and holds_null(after.get(name)):
            yield Difference("whole: loses an output", name, value, after.get(name))


def changes_objects(trial: Trial) -> Iterator[Difference]:
    def by_id(state: str) -> dict[str, Json]:
        managed = (it["attributes"] for address, it in views.objects(state).items() if not views.is_data(address))
        return {it["id"]: it for it in managed if it["id"] != trial.step.command[-1]}

    yield from unequal("whole: changes an object", by_id(trial.before), by_id(trial.actual.state))


def does_what_the_plan_showed(trial: Trial, plan: Json) -> Iterator[Difference]:
    run = trial.actual
    planned, done = views.planned(run), {name: len(at) for name, at in views.operations(run).items()}
    for it in unequal("plan: other operations", planned, done):
        # A data source is also read while planning, and an update whose unknown values stay the same is not made.
        is_early_read = views.is_data(it.subject) and it.actual
        is_needless = (
            views.changes(run).get(it.subject.partition(" ")[2], [""])[0].startswith("update") and not it.actual
        )
        if not (is_early_read or is_needless):
            yield it
    if plan:
        yield from other_values(trial, plan)


def other_values(trial: Trial, plan: Json) -> Iterator[Difference]:
    objects, outputs = views.objects(trial.actual.state), views.outputs(trial.actual.state)
    for entry in plan.get("resource_changes", []):
        stored = objects.get(entry["address"], {}).get("attributes", {})
        known = (entry["change"]["after"] or {}) if entry["mode"] == "managed" else {}
        for name, value in known.items():
            actual = stored.get(name)
            if value != (actual["value"] if isinstance(actual, dict) else actual):
                yield Difference("plan: another value", f"{entry['address']}.{name}", value, actual)
    shown = plan.get("output_changes", {})
    expected = views.outputs(trial.before) | {name: change.get("after") for name, change in shown.items()}
    unknown = {name for name, change in shown.items() if change.get("after_unknown")}
    yield from (it for it in unequal("plan: another output", expected, outputs) if it.subject not in unknown)


def breaches(engine: str, trial: Trial, plan: Json) -> Iterator[Difference]:
    if trial.step.is_partial:
        yield from leaves_the_rest_whole(engine, trial)
    if trial.actual.succeeded:
        yield from does_what_the_plan_showed(trial, plan)
    if "Internal error" in trial.actual.errors:
        yield Difference("crash", "errors", None, trial.actual.errors)
