"""Comparable forms of what a run did."""

import json
import re
from collections import Counter

from configuration import index
from engines import Json, Run

GENERATED_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def objects(state: str) -> dict[str, Json]:
    """By address. A deposed object is told from its like by its id."""
    found = {}
    for resource in json.loads(state or "{}").get("resources") or []:
        names = [resource.get("module"), resource["mode"] == "data" and "data", resource["type"], resource["name"]]
        for instance in resource["instances"]:
            address = ".".join(filter(None, names)) + index(instance.get("index_key"))
            found[address + (f" deposed {instance['attributes']['id']}" if "deposed" in instance else "")] = {
                "attributes": instance["attributes"],
                "status": instance.get("status"),
                "dependencies": sorted(instance.get("dependencies") or []),
                "create_before_destroy": instance.get("create_before_destroy", False),
            }
    return found


def outputs(state: str) -> dict[str, Json]:
    return {name: output["value"] for name, output in (json.loads(state or "{}").get("outputs") or {}).items()}


def checks(state: str) -> dict[str, Json]:
    return {
        result["config_addr"]: [result["status"], {it["object_addr"]: it["status"] for it in result["objects"] or []}]
        for result in json.loads(state or "{}").get("check_results") or []
    }


def with_named_ids(state: str, before: str) -> str:
    """Each id that the run made up is replaced by the address of its object."""
    names = {it["attributes"].get("id"): address for address, it in objects(state).items()}
    return re.sub(
        GENERATED_ID, lambda it: it[0] if it[0] in before else json.dumps(f"<{names.get(it[0])}>")[1:-1], state
    )


def changes(run: Run) -> dict[str, list[str]]:
    """The planned actions at each address, with their reasons."""
    found: dict[str, list[str]] = {}
    for change in (event["change"] for event in run.events if event["type"] == "planned_change"):
        words = [change["action"], change.get("reason"), change.get("previous_resource", {}).get("addr")]
        words.append(change.get("importing", {}).get("id"))
        found.setdefault(change["resource"]["addr"], []).append(" ".join(filter(None, words)))
    return {address: sorted(actions) for address, actions in found.items()}


def planned(run: Run) -> Counter[str]:
    """How often the plan makes or destroys an object at each address."""
    found: Counter[str] = Counter()
    for address, actions in changes(run).items():
        for action in (it.partition(" ")[0] for it in actions):
            found[f"make {address}"] += action in ("create", "update", "replace", "read")
            found[f"destroy {address}"] += action in ("delete", "replace")
    return +found


def operations(run: Run, event: str = "apply_complete") -> dict[str, list[int]]:
    """When each object was made or destroyed, as positions among the events."""
    found: dict[str, list[int]] = {}
    for position, hook in ((at, it["hook"]) for at, it in enumerate(run.events) if it["type"] == event):
        kind = {"create": "make", "update": "make", "read": "make", "delete": "destroy"}.get(hook["action"])
        if kind:
            found.setdefault(f"{kind} {hook['resource']['addr']}", []).append(position)
    return found


def block_of(address: str) -> str:
    return re.sub(r"\[[^]]*\]", "", address.partition(" ")[0])


def is_data(address: str) -> bool:
    return "data.terraform_remote_state." in address
