"""The differences that are meant. Each is named by the first column of its row in docs/compatibility.md."""

import re
from collections.abc import Callable

import views
from comparison import Difference, Trial
from engines import Json

Test = Callable[[Trial, Difference], bool]
ROWS: dict[str, Test] = {}


def row(name: str) -> Callable[[Test], Test]:
    return lambda test: ROWS.setdefault(name, test)


def explanation(trial: Trial, difference: Difference) -> str | None:
    return next((name for name, test in ROWS.items() if test(trial, difference)), None)


def address_of(difference: Difference) -> str:
    return re.sub(r"^(make|destroy) | deposed .*", "", difference.subject)


def only_reference_fails(trial: Trial, difference: Difference, pattern: str) -> bool:
    errors = trial.reference.errors
    is_alone = difference.aspect == "verdict" and trial.actual.succeeded
    return is_alone and bool(errors) and all(re.match(pattern, error) for error in errors)


def differing_fields(difference: Difference) -> set[str]:
    if difference.aspect != "object" or not (difference.reference and difference.actual):
        return set()
    return {name for name, value in difference.reference.items() if difference.actual[name] != value}


def is_in_check(name: str) -> bool:
    return "terraform_remote_state.c" in name


@row("an error in what a partial run leaves out")
def excused_error(trial: Trial, difference: Difference) -> bool:
    is_partial = trial.step.is_partial or trial.step.has_flag("-destroy")
    pattern = "Invalid (index|count|for_each|function argument|template interpolation)|Configuration for import target"
    return is_partial and only_reference_fails(trial, difference, pattern)


@row("a targeted apply with conditions in a module that it leaves out")
def crash(trial: Trial, difference: Difference) -> bool:
    is_silent = difference.aspect == "verdict" and trial.actual.succeeded and not trial.reference.errors
    return is_silent and trial.step.has_flag("-target", "-exclude")


@row("changes whose timing would close a loop")
def cycle(trial: Trial, difference: Difference) -> bool:
    return only_reference_fails(trial, difference, "Cycle: ")


@row("an import that would block a move")
def blocked_move(trial: Trial, difference: Difference) -> bool:
    return difference.aspect == "verdict" and trial.actual.errors == ["Import refused: it would block a move"]


@row("a delete that an object outside a `-target` or `-exclude` depends on")
def delete_put_off(trial: Trial, difference: Difference) -> bool:
    if difference.aspect == "action" and views.is_data(difference.subject):
        # A read no longer waits for that delete.
        return bool(trial.actual.put_off)
    return difference.aspect in ("action", "operation", "object") and address_of(difference) in trial.actual.put_off


def skipped_by_reference(trial: Trial) -> set[str]:
    """The addresses at which OpenTofu did less than it planned."""
    done = views.operations(trial.reference)
    return {
        name.partition(" ")[2]
        for name, count in views.planned(trial.reference).items()
        if count > len(done.get(name, []))
    }


@row("a planned change that the apply does not reach")
def skipped_change(trial: Trial, difference: Difference) -> bool:
    skipped = skipped_by_reference(trial)
    if not trial.step.has_flag("-target", "-exclude"):
        has_deposed = any(it.startswith(f"{address_of(difference)} deposed") for it in views.objects(trial.before))
        return difference.aspect in ("operation", "object") and has_deposed and address_of(difference) in skipped
    if difference.aspect == "verdict":
        return bool(skipped) and trial.reference.succeeded and trial.actual.errors == ["Resource postcondition failed"]
    if difference.aspect in ("output", "check"):
        return bool(skipped)
    return difference.aspect != "order" and address_of(difference) in skipped


@row("an undeclared instance of a module that `-target` passes over")
def passed_over(trial: Trial, difference: Difference) -> bool:
    address = address_of(difference)
    deleted = (it for it, actions in views.changes(trial.reference).items() if "delete_because_no_module" in actions[0])
    modules = tuple(it.partition("terraform_data.")[0] for it in deleted)
    is_kept = address not in views.changes(trial.actual) and difference.aspect in ("action", "operation", "object")
    return trial.step.has_flag("-target") and address.startswith(modules) and is_kept


@row("deposed objects in a partial run")
def deposed_objects(trial: Trial, difference: Difference) -> bool:
    address = address_of(difference)
    if not (trial.step.has_flag("-target", "-exclude") and difference.aspect in ("action", "operation", "object")):
        return False
    # The current object must fare alike.
    is_about_deposed = difference.aspect != "object" or " deposed " in difference.subject
    return is_about_deposed and any(it.startswith(f"{address} deposed") for it in views.objects(trial.before))


@row("an output that reads something excluded, or no resource at all")
def output_left_out(trial: Trial, difference: Difference) -> bool:
    if not (difference.aspect == "output" and trial.step.has_flag("-target", "-exclude")):
        return False
    planned: Json = next((event["outputs"] for event in trial.actual.events if event["type"] == "outputs"), {})
    is_listed = "action" in planned.get(difference.subject, {})
    return not is_listed and bool(difference.actual == views.outputs(trial.before).get(difference.subject))


@row("the data source of a `check` block")
def late_check(trial: Trial, difference: Difference) -> bool:
    if difference.aspect != "order":
        return False
    reads = filter(is_in_check, trial.reference.waits[difference.subject])
    return any(difference.reference in (read, *trial.reference.waits[read]) for read in reads)


@row("instances of one module")
def independent_modules(_: Trial, difference: Difference) -> bool:
    if difference.aspect != "order":
        return False
    later, earlier = (re.findall(r"module\.(\w+)(\[[^]]*\])?", it) for it in (difference.subject, difference.reference))
    parting = next(((ours, theirs) for ours, theirs in zip(later, earlier, strict=False) if ours != theirs), None)
    return bool(parting and parting[0][0] == parting[1][0])


@row("an inherited `create_before_destroy` in the state")
def inherited_flag(trial: Trial, difference: Difference) -> bool:
    if differing_fields(difference) != {"create_before_destroy"}:
        return False
    name = views.block_of(difference.subject).rpartition(".")[2]
    block = re.search(rf'^resource "terraform_data" "{name}" .*?^}}', "".join(trial.step.files.values()), re.M | re.S)
    return not (block and "create_before_destroy" in block[0])


@row("stored dependencies on a module")
def dependency_on_leftover(trial: Trial, difference: Difference) -> bool:
    text = "".join(trial.step.files.values())

    def is_leftover(block: str) -> bool:
        return block.startswith("module.") and f'"{block.rpartition(".")[2]}" {{' not in text

    if difference.aspect == "order" and trial.step.has_flag("-destroy"):
        # Only a declared object has its dependencies worked out again.
        user = views.block_of(difference.reference.partition(" ")[2]).rpartition(".")[2]
        return is_leftover(views.block_of(address_of(difference))) and f'"{user}" {{' in text
    if not {"dependencies"} <= differing_fields(difference) <= {"dependencies", "create_before_destroy"}:
        return False
    extra = set(difference.reference["dependencies"]) ^ set(difference.actual["dependencies"])
    return all(map(is_leftover, extra))


@row("stored results of conditions")
def stored_results(trial: Trial, difference: Difference) -> bool:
    if difference.aspect != "check":
        return False
    if trial.step.is_import:
        return bool(difference.actual == views.checks(trial.before).get(difference.subject))
    is_partial = trial.step.is_partial or trial.step.has_flag("-destroy")
    is_module_output = re.match(r"module\..*\.output\.", difference.subject)
    return bool(is_partial or is_module_output) and bool(difference.reference) and difference.reference[0] == "unknown"


@row("what else the `import` command stores")
def beside_an_import(trial: Trial, difference: Difference) -> bool:
    if not trial.step.is_import:
        return False
    if difference.aspect == "object":
        return views.is_data(difference.subject) or difference.actual == views.objects(trial.before).get(
            difference.subject
        )
    return difference.aspect == "output" and difference.reference is None


@row("a stored output that a partial run cannot work out")
def kept_output(trial: Trial, difference: Difference) -> bool:
    is_kept = difference.actual == views.outputs(trial.before).get(difference.subject)
    is_lost = difference.reference is None or trial.step.is_import or trial.step.has_flag("-destroy")
    # OpenTofu takes a data source that it cannot read yet for one without instances.
    declared = re.findall(r'^data "terraform_remote_state" "(\w+)"', "".join(trial.step.files.values()), re.M)
    stored = {views.block_of(it).rpartition(".")[2] for it in views.objects(trial.reference.state)}
    is_lost |= trial.step.has_flag("-refresh-only") and not stored.issuperset(declared)
    return difference.aspect == "output" and trial.step.is_partial and is_kept and is_lost


@row("stored dependencies after an update that turns out needless")
def needless_update(trial: Trial, difference: Difference) -> bool:
    is_stale = {"dependencies"} <= differing_fields(difference) <= {"dependencies", "create_before_destroy"}
    return is_stale and difference.subject in skipped_by_reference(trial)


@row("the dependencies of an object that a block imports")
def imported_and_replaced(trial: Trial, difference: Difference) -> bool:
    actions = (action for all in views.changes(trial.actual).values() for action in all)
    is_replaced = any(action.startswith("replace") and "imported-" in action for action in actions)
    return difference.aspect == "order" and difference.reference.startswith("destroy") and is_replaced


@row("a `moved` block that names an instance of a module whose `count` comes or goes")
def implied_move_beside_written(trial: Trial, difference: Difference) -> bool:
    named = re.findall(r"^  to = (module\.\w+)(?:\[0\])?\.", "".join(trial.step.files.values()), re.M)
    sources = [it.rpartition(" ")[2] for all in views.changes(trial.actual).values() for it in all]
    for call in named:
        for address, source in ((it, source) for it in views.changes(trial.actual) for source in sources):
            if address != source and address.replace(f"{call}[0].", f"{call}.") == source.replace(
                f"{call}[0].", f"{call}."
            ):
                return difference.aspect != "verdict" and views.changes(trial.reference).get(address) == ["create"]
    return False


@row("a data source that a partial destroy cannot read yet")
def destroy_behind_unread_data(trial: Trial, difference: Difference) -> bool:
    targets = [it.partition("=")[2] for it in trial.step.command if it.startswith("-target=")]
    if difference.aspect == "object" and views.is_data(difference.subject) and not difference.reference:
        return trial.step.has_flag("-destroy") and trial.step.is_partial
    is_extra = views.changes(trial.actual).keys() > views.changes(trial.reference).keys()
    return trial.step.has_flag("-destroy") and any(map(views.is_data, targets)) and is_extra


@row("stored dependencies in a repeated module")
def dependency_in_other_instance(_: Trial, difference: Difference) -> bool:
    if not {"dependencies"} <= differing_fields(difference) <= {"dependencies", "create_before_destroy"}:
        return False
    reference, actual = (set(it["dependencies"]) for it in (difference.reference, difference.actual))
    is_repeated = "]." in difference.subject
    return is_repeated and reference < actual and all(it.startswith("module.") for it in actual - reference)
