terraform {
  backend "local" {}
}

data "terraform_remote_state" "network" {
  backend = "local"
  config  = { path = "../network/terraform.tfstate" }
}

resource "terraform_data" "server" {
  for_each         = toset(data.terraform_remote_state.network.outputs.zones)
  triggers_replace = data.terraform_remote_state.network.outputs.vpc
}
