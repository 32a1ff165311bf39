# A new owner changes 200 hosts, and a new range replaces the database. Only the built-in provider is used.

variable "owner" {
  default = "core"
}

variable "cidr" {
  default = "10.0.0.0/16"
}

locals {
  tags = { owner = var.owner, tier = "web" }
}

resource "terraform_data" "network" {
  triggers_replace = var.cidr
}

resource "terraform_data" "subnet" {
  triggers_replace = terraform_data.network.id
}

resource "terraform_data" "database" {
  triggers_replace = terraform_data.subnet.id
}

resource "terraform_data" "host" {
  count = 200
  input = {
    name = "host-${count.index}"
    tags = local.tags
    port = count.index == 137 && var.owner != "core" ? 22 : 443
  }
}
