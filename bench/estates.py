"""Workloads of several roots."""

from workloads import APPLY, NO_CHANGES, PLAN, Job

BACKEND = 'terraform {\n  backend "local" {}\n}\n'
REMOTE = """
data "terraform_remote_state" "parent" {
  backend = "local"
  config  = { path = "../r%d/terraform.tfstate" }
}
locals { parent = data.terraform_remote_state.parent.outputs.id }
"""


def chain(length: int, body: str, parallelism: int) -> Job:
    """no-op plan of roots that each read the one before"""
    files = {
        f"r{i}/main.tf": BACKEND + (REMOTE % (i - 1) if i else 'locals { parent = "none" }\n') + body
        for i in range(length)
    }
    flags = f"-recursive -parallelism={parallelism}"
    return Job(files, f"{PLAN} {flags}", {NO_CHANGES: 1}, before=["init -recursive", f"{APPLY} {flags}"])


def slow_chain(length: int, url: str) -> Job:
    """each root has 20 objects of a web service that depend on its parent"""
    text = """
terraform {
  required_providers {
    restapi = { source = "hashicorp/restapi" }
  }
}
provider "restapi" {
  uri                  = "%s"
  write_returns_object = true
}
resource "restapi_object" "part" {
  count = 20
  path  = "/objects"
  data  = jsonencode({ id = "${md5(local.parent)}-${count.index}" })
}
output "id" { value = restapi_object.part[0].id }
"""
    return chain(length, text % url, parallelism=200)


def slow_key_chain(length: int, url: str, keys: int) -> Job:
    """each root has 5 sets of Consul keys that depend on its parent, and a set's keys are read one after the other"""
    text = """
provider "consul" {
  address    = "%s"
  datacenter = "dc1"
}
resource "consul_keys" "part" {
  count = 5
  dynamic "key" {
    for_each = range(%d)
    content {
      path  = "${md5(local.parent)}-${count.index}-${key.value}"
      value = "old"
    }
  }
}
output "id" { value = sort(consul_keys.part[0].key[*].path)[0] }
"""
    return chain(length, text % (url, keys), parallelism=200)


def plain_chain(length: int) -> Job:
    """each root has 50 built-in objects"""
    text = """
resource "terraform_data" "part" {
  count = 50
  input = local.parent
}
output "id" { value = terraform_data.part[0].id }
"""
    return chain(length, text, parallelism=10)
