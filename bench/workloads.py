"""The generated configurations on which terrane is timed beside its peers."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace

STATE = "terraform.tfstate"
PLAN = "plan -no-color -input=false"
APPLY = "apply -no-color -input=false -auto-approve"
NO_CHANGES = r"^No changes\."


@dataclass
class Job:
    files: dict[str, str]
    command: str
    expect: dict[str, int]  # How many times each pattern must occur in the output.
    existing: int = 0  # How many resources an untimed apply creates first.
    discard: list[str] = field(default_factory=list)  # Files removed before each run.
    moto: bool = False
    later: dict[str, str] = field(default_factory=dict)  # Files written after that apply.
    before: list[str] = field(default_factory=list)  # Untimed commands after that.
    restore: bool = False  # The state is put back before each run.
    fresh: bool = False  # Each run has an empty cache and no data folder, and also times `init` and `validate`.
    packed: bool = False  # That `init` finds the providers as zip files.


def applied(count: int) -> dict[str, int]:
    return {rf"^Apply complete! Resources: {count} added, 0 changed, 0 destroyed": 1}


def no_op(config: str, count: int, moto: bool = False, **modules: str) -> Job:
    files = {"main.tf": config} | {f"{name}/main.tf": text for name, text in modules.items()}
    return Job(files, PLAN, {NO_CHANGES: 1, ": Refreshing state": count}, existing=count, moto=moto)


def state_of(names: dict[str, int]) -> str:
    """A state that holds `terraform_data` resources, by name and count."""
    blank = {"input": None, "output": None, "triggers_replace": None}
    resources = [
        {
            "mode": "managed",
            "type": "terraform_data",
            "name": name,
            "provider": 'provider["terraform.io/builtin/terraform"]',
            "instances": [
                {"index_key": i, "schema_version": 0, "attributes": {"id": f"{name}-{i}"} | blank} for i in range(count)
            ],
        }
        for name, count in names.items()
    ]
    header = {"version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": "race", "outputs": {}}
    return json.dumps(header | {"resources": resources}, indent=2)


def wide(n: int) -> str:
    """2n resources. Keys come from JSON because `range` stops at 1,024."""
    return """
locals { keys = toset(@) }
resource "random_id" "first" {
  for_each    = local.keys
  byte_length = 8
  keepers     = { key = each.key }
}
resource "null_resource" "second" {
  for_each = local.keys
  triggers = { id = random_id.first[each.key].hex }
}
""".replace("@", json.dumps([f"k{i}" for i in range(n)]))


def tiny(n: int) -> Job:
    """no-op plan of a random_id and n-1 null_resources"""
    users = (f'resource "null_resource" "r{i}" {{ triggers = {{ id = random_id.seed.hex }} }}\n' for i in range(n - 1))
    return no_op('resource "random_id" "seed" { byte_length = 8 }\n' + "".join(users), n)


def wide_plan(n: int) -> Job:
    """first plan of two for_each sets of n, the second reading the first by key"""
    return Job(
        {"main.tf": wide(n)}, PLAN, {f"^Plan: {2 * n} to add, 0 to change, 0 to destroy": 1, "will be created$": 2 * n}
    )


def wide_noop(n: int) -> Job:
    """no-op plan of the same"""
    return no_op(wide(n), 2 * n)


def wide_apply(n: int) -> Job:
    """apply of the same from empty"""
    expect = applied(2 * n) | {": Creation complete": 2 * n}
    return Job({"main.tf": wide(n)}, APPLY, expect, discard=[STATE, f"{STATE}.backup"])


def modules(n: int) -> Job:
    """no-op plan of n module calls in chains of ten"""
    call = 'module "m%d" {\n  source = "./unit"\n  name   = "m%d"\n  parent = %s\n}\n'
    calls = (call % (i, i, f"module.m{i - 1}.info" if i % 10 else '{ id = "root", depth = 0 }') for i in range(n))
    return no_op(
        "".join(calls),
        2 * n,
        unit="""
variable "name" { type = string }
variable "parent" { type = object({ id = string, depth = number }) }
locals {
  depth = var.parent.depth + 1
  label = format("%s-%03d", var.name, local.depth)
  tags  = merge({ for k in ["team", "tier", "zone"] : k => "${k}-${local.label}" }, { parent = var.parent.id })
}
resource "terraform_data" "base" { input = local.tags }
resource "terraform_data" "top" { input = "${local.label}/${terraform_data.base.id}" }
output "info" { value = { id = terraform_data.top.id, depth = local.depth } }
output "tags" { value = terraform_data.base.output }
""",
    )


def expressions(n: int) -> Job:
    """plan of for, flatten, merge and lookup over n services of 20 ports, no providers"""
    config = """
locals {
  services = { for i, name in @ : name => { team = "t${i % 10}", ports = range(8000, 8020) } }
  teams    = { for i in range(10) : "t${i}" => { owner = "owner${i}", tier = i % 3 } }
  rules    = flatten([for name, s in local.services : [for p in s.ports : { key = "${name}:${p}", service = name, port = p }]])
  tagged   = { for r in local.rules : r.key => merge(r, lookup(local.teams, lookup(local.services, r.service).team, {})) }
  by_owner = { for key, r in local.tagged : r.owner => upper(key)... }
  merged   = merge([for owner, keys in local.by_owner : { for key in keys : key => owner }]...)
}
output "total" { value = "${length(local.merged)}/${sum([for r in values(local.tagged) : r.port])}" }
""".replace("@", json.dumps([f"s{i}" for i in range(n)]))
    return Job({"main.tf": config}, PLAN, {f'total = "{20 * n}/{n * sum(range(8000, 8020))}"': 1})


def aws(n: int) -> str:
    """4n resources, named after the working directory so that engines can share one server."""
    return 'provider "aws" {}\nlocals { prefix = basename(path.cwd) }\n' + "".join(
        """
resource "aws_vpc" "r@" { cidr_block = "10.0.0.0/16" }
resource "aws_subnet" "r@" {
  vpc_id     = aws_vpc.r@.id
  cidr_block = cidrsubnet(aws_vpc.r@.cidr_block, 8, 1)
}
resource "aws_sqs_queue" "r@" { name = "${local.prefix}-@" }
resource "aws_iam_role" "r@" {
  name = aws_sqs_queue.r@.name
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}
""".replace("@", str(i))
        for i in range(n)
    )


def aws_validate(n: int) -> Job:
    """validate of n each of VPC, subnet, queue and role"""
    return Job({"main.tf": aws(n)}, "validate -no-color", {"The configuration is valid": 1})


def aws_plan(n: int) -> Job:
    """no-op plan of the same on moto"""
    return no_op(aws(n), 4 * n, moto=True)


def aws_fresh(n: int) -> Job:
    """init, validate and that plan in a fresh clone with an empty cache, from an unpacked mirror"""
    return replace(aws_plan(n), fresh=True)


def aws_fresh_zip(n: int) -> Job:
    """the same from a zip file, as a registry gives it"""
    return replace(aws_fresh(n), packed=True)


def moves(n: int) -> Job:
    """plan of n moved blocks"""
    block = 'resource "terraform_data" "new@" {}\nmoved {\n  from = terraform_data.old[@]\n  to   = terraform_data.new@\n}\n'
    files = {"main.tf": "".join(block.replace("@", str(i)) for i in range(n)), STATE: state_of({"old": n})}
    return Job(files, PLAN, {"^Plan: 0 to add, 0 to change, 0 to destroy": 1, " has moved to ": n})


def state_list(n: int) -> Job:
    """state list of n instances"""
    state = state_of({f"r{i}": min(100, n - i) for i in range(0, n, 100)})
    return Job({"main.tf": "", STATE: state}, "state list", {r"^terraform_data\.r\d+\[\d+\]$": n})


SIZES: dict[Callable[[int], Job], int] = {
    tiny: 5,
    wide_plan: 300,
    wide_noop: 300,
    wide_apply: 150,
    modules: 300,
    expressions: 150,
    aws_validate: 10,
    aws_plan: 10,
    aws_fresh: 10,
    aws_fresh_zip: 10,
    moves: 1000,
    state_list: 10_000,
}
WORKLOADS = {make.__name__.replace("_", "-"): make for make in SIZES}
