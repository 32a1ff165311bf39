terraform {
  backend "local" {}
}

variable "cidr" {
  default = "10.0.0.0/16"
}

resource "terraform_data" "vpc" {
  triggers_replace = var.cidr
}

# As with a cloud's zones, nobody knows these before the apply.
resource "terraform_data" "zones" {
  input = ["a", "b"]
}

output "vpc" {
  value = terraform_data.vpc.id
}

output "zones" {
  value = terraform_data.zones.output
}
