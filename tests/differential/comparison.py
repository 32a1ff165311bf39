"""Where terrane's run of a step differs from OpenTofu's run of it, both from the same state."""

from collections.abc import Iterator
from dataclasses import dataclass

import views
from engines import Json, Run
from histories import Step


@dataclass
class Trial:
    step: Step
    before: str
    reference: Run
    actual: Run


@dataclass
class Difference:
    # "verdict", "action", "operation", "order", "object", "output", "check", or a rule's name.
    aspect: str
    subject: str
    reference: Json = None
    actual: Json = None


def unequal(aspect: str, reference: dict[str, Json], actual: dict[str, Json]) -> Iterator[Difference]:
    for subject in sorted(reference.keys() | actual.keys()):
        if reference.get(subject) != actual.get(subject):
            yield Difference(aspect, subject, reference.get(subject), actual.get(subject))


def disorder(trial: Trial) -> Iterator[Difference]:
    """Each wait in OpenTofu's graph that terrane's run did not keep."""
    starts, ends = views.operations(trial.actual, "apply_start"), views.operations(trial.actual)
    for later, all_earlier in trial.reference.waits.items():
        for earlier in all_earlier:
            # A data source may be read by the plan too, and several objects of one address may be destroyed.
            end = min if earlier.startswith("destroy") else max
            if later != earlier and later in starts and earlier in ends and max(starts[later]) < end(ends[earlier]):
                yield Difference("order", later, earlier)


def differences(trial: Trial) -> Iterator[Difference]:
    runs = trial.reference, trial.actual
    if trial.reference.succeeded != trial.actual.succeeded:
        yield Difference("verdict", "errors", trial.reference.errors, trial.actual.errors)
    # How far a run gets beside a failure depends on timing.
    if not all(run.succeeded for run in runs):
        return
    yield from unequal("action", *map(views.changes, runs))
    counts = [{name: len(at) for name, at in views.operations(it).items() if not views.is_data(name)} for it in runs]
    yield from unequal("operation", *counts)
    yield from disorder(trial)
    states = [views.with_named_ids(run.state, trial.before) for run in runs]
    yield from unequal("object", *map(views.objects, states))
    yield from unequal("output", *map(views.outputs, states))
    yield from unequal("check", *map(views.checks, states))
