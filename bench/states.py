"""Workloads on one very large state."""

import dataclasses
import hashlib
import json

from workloads import APPLY, NO_CHANGES, PLAN, STATE, Job

# 1,024 characters without repeats, so that compression gets no more than it would from real ids.
TEXT = 'join("", [for part in range(8) : sha512("${count.index}-${part}")])'
BYTES_PER_OBJECT = 2230


def instance(index: int) -> dict[str, object]:
    text = "".join(hashlib.sha512(f"{index}-{part}".encode()).hexdigest() for part in range(8))
    value = {"value": text, "type": "string"}
    attributes = {"id": str(index), "input": value, "output": value, "triggers_replace": None}
    return {"index_key": index, "schema_version": 0, "attributes": attributes}


def large(megabytes: int) -> dict[str, Job]:
    """A no-op plan that is saved, and one change that is applied at once or from a saved plan."""
    count = megabytes * 10**6 // BYTES_PER_OBJECT
    resource = {
        "mode": "managed",
        "type": "terraform_data",
        "name": "r",
        "provider": 'provider["terraform.io/builtin/terraform"]',
        "instances": [instance(index) for index in range(count)],
    }
    header = {"version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": "large", "outputs": {}}
    files = {
        "main.tf": f'resource "terraform_data" "r" {{\n  count = {count}\n  input = {TEXT}\n}}\n',
        STATE: json.dumps(header | {"resources": [resource]}, separators=(",", ":")),
    }
    changed = files | {"new.tf": 'resource "terraform_data" "new" {}\n'}
    apply = Job(changed, APPLY, {"^Apply complete! Resources: 1 added": 1}, restore=True)
    return {
        "no-op plan": Job(files, f"{PLAN} -out=saved", {NO_CHANGES: 1}),
        "apply": apply,
        "saved apply": dataclasses.replace(apply, command="apply -no-color saved", before=[f"{PLAN} -out=saved"]),
    }
