"""Configurations whose cost is easily quadratic. The peers would take minutes on them."""

import json
from collections.abc import Callable

from workloads import APPLY, NO_CHANGES, PLAN, STATE, Job, applied, no_op

SAVE = f"{PLAN} -out=saved"


def counted(name: str, n: int, body: str = "") -> str:
    return f'resource "terraform_data" "{name}" {{\n  count = {n}\n  {body}\n}}\n'


def from_empty(files: dict[str, str], count: int) -> Job:
    return Job(files, APPLY, applied(count), discard=[STATE, f"{STATE}.backup"])


def element(n: int) -> Job:
    """apply of element(a[*].id, count.index)"""
    reader = counted("b", n, "input = element(terraform_data.a[*].id, count.index)")
    return from_empty({"main.tf": counted("a", n) + reader}, 2 * n)


def waiting(n: int) -> str:
    return counted("a", n) + counted("b", n, "depends_on = [terraform_data.a]")


def depends_on(n: int) -> Job:
    """apply of depends_on between two resources"""
    return from_empty({"main.tf": waiting(n)}, 2 * n)


def module_depends_on(n: int) -> Job:
    """apply of depends_on between two modules"""
    calls = 'module "a" { source = "./m" }\nmodule "b" {\n  source = "./m"\n  depends_on = [module.a]\n}\n'
    return from_empty({"main.tf": calls, "m/main.tf": counted("r", n)}, 2 * n)


def keyed_modules(instances: int, each: int) -> dict[str, str]:
    keys = json.dumps([f"k{i}" for i in range(instances)])
    call = f'module "m" {{\n  source = "./m"\n  for_each = toset({keys})\n  name = each.key\n}}\n'
    inside = counted("r", each, 'input = "${var.name}-${count.index}"')
    return {
        "main.tf": call + 'output "n" { value = length([for m in module.m : m.first]) }\n',
        "m/main.tf": f'variable "name" {{}}\n{inside}output "first" {{ value = terraform_data.r[0].id }}\n',
    }


def module_for_each(n: int) -> Job:
    """apply of a module with a large for_each"""
    return from_empty(keyed_modules(n, 2), 2 * n)


def create_before_destroy(n: int) -> Job:
    """apply that replaces two dependent resources by creating first"""
    config = counted("a", n, 'triggers_replace = "@"') + counted(
        "b", n, "triggers_replace = terraform_data.a[count.index].id\n  lifecycle { create_before_destroy = true }"
    )
    done = {f"{2 * n} added, 0 changed, {2 * n} destroyed": 1}
    return Job({"main.tf": config}, APPLY, done, 2 * n, later={"main.tf": config.replace("@", "2")}, restore=True)


def destroy(n: int) -> Job:
    """destroy of two dependent resources"""
    return Job({"main.tf": waiting(n)}, f"{APPLY} -destroy", {f"{2 * n} destroyed": 1}, 2 * n, restore=True)


def shown(flag: str, expect: str) -> Callable[[int], Job]:
    return lambda n: Job({"main.tf": waiting(n)}, f"show {flag} saved", {expect: 1}, before=[SAVE])


def renamed(n: int, body: str) -> tuple[Job, Job]:
    """A plan of n renamed instances, and the search for their moves."""
    old, new = ({"main.tf": counted(name, n, body)} for name in ("old", "new"))
    plan = Job(old, PLAN, {f"^Plan: {n} to add, 0 to change, {n} to destroy": 1}, n, later=new)
    return plan, Job(old, "automove -no-color -dry-run", {f"^Found {n} moves": 1}, n, later=new)


def digested(n: int, body: str) -> tuple[Job, Job, Job]:
    """n changes from one variable: their plan, the same as a digest, and the digest of the saved plan."""
    files = {"main.tf": 'variable "v" { default = "old" }\n' + counted("a", n, body)}
    plan, counts = f"{PLAN} -concise -var=v=new", {"^Plan: ": 1}
    saved = Job(files, "show -no-color -digest saved", counts, n, before=[f"{plan} -out=saved"])
    return Job(files, plan, counts, n), Job(files, f"{plan} -digest", counts, n), saved


def huge_plan() -> Job:
    return Job(keyed_modules(1000, 100), PLAN, {NO_CHANGES: 1}, existing=100_000)


def huge_apply() -> Job:
    return from_empty(keyed_modules(1000, 100), 100_000)


def slow_reads(n: int, url: str) -> Job:
    """no-op plan of n objects of a web service, in a chain of ten resources"""
    objects = "".join(
        f"""
resource "restapi_object" "r{i}" {{
  count      = {n // 10}
  path       = "/objects"
  data       = jsonencode({{ id = "{i}-${{count.index}}" }})
  depends_on = [{f"restapi_object.r{i - 1}" if i else ""}]
}}"""
        for i in range(10)
    )
    provider = 'terraform {\n  required_providers {\n    restapi = { source = "hashicorp/restapi" }\n  }\n}\n'
    return no_op(f'{provider}provider "restapi" {{\n  uri = "{url}"\n  write_returns_object = true\n}}\n{objects}\n', n)


def one_slow_object(n: int, url: str) -> tuple[Job, Job]:
    """Plans of the same after an edit to one object."""
    config = slow_reads(n, url).files["main.tf"]
    data = 'jsonencode({ id = "5-${count.index}" })'
    edit = 'count.index == 0 ? jsonencode({ id = "5-0", note = "new" }) : ' + data
    return full_and_minimal(config, config.replace(data, edit), n)


def one_slow_key(n: int, url: str) -> tuple[Job, Job]:
    """Plans of n Consul keys after an edit to one."""
    config = f"""
provider "consul" {{
  address    = "{url}"
  datacenter = "dc1"
}}
resource "consul_keys" "all" {{
  count = {n}
  key {{
    path  = "key-${{count.index}}"
    value = "old"
  }}
}}
"""
    return full_and_minimal(config, config.replace('"old"', f'count.index == {n // 2} ? "new" : "old"'), n)


def full_and_minimal(applied_config: str, edited: str, n: int) -> tuple[Job, Job]:
    """Two plans that update one of n objects. The first reads them all, and the second only that one."""

    def plan(flag: str, reads: int) -> Job:
        expect = {"^Plan: 0 to add, 1 to change, 0 to destroy": 1, ": Refreshing state": reads}
        return Job({"main.tf": applied_config}, PLAN + flag, expect, existing=n, later={"main.tf": edited})

    return plan("", n), plan(" -minimal-refresh", 1)


SHAPES: dict[str, Callable[[int], Job]] = {
    "element": element,
    "depends-on": depends_on,
    "module-depends-on": module_depends_on,
    "module-for-each": module_for_each,
    "create-before-destroy": create_before_destroy,
    "destroy": destroy,
    "show": shown("-no-color", "^Plan: "),
    "show-json": shown("-json", '"resource_changes"'),
    "show-markdown": shown("-markdown", r"\A"),
}
