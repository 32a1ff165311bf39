variable "network" {}
variable "edition" {}

resource "terraform_data" "subnet" { triggers_replace = var.network }

resource "terraform_data" "host" {
  count = 7995
  input = { name = "host-${count.index}", edition = var.edition }
}

output "subnet" { value = terraform_data.subnet.id }
