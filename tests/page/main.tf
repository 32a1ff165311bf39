# 10,000 changes: like ones, ones that all differ, a chain of replacements, and text that looks like markup.
variable "edition" { default = 1 }
variable "password" {
  default   = "walnut-tree-44"
  sensitive = true
}

resource "terraform_data" "network" { triggers_replace = var.edition }
resource "terraform_data" "database" { triggers_replace = module.app.subnet }
resource "terraform_data" "spare" { count = 2 - var.edition }

resource "terraform_data" "note" {
  for_each = toset(["</script><img src=x onerror=\"document.title='loose'\">"])
  input    = { text = "<b id=loose>${var.edition}</b>", password = "${var.password}-${var.edition}" }
}

resource "terraform_data" "doc" {
  count = 2000
  input = "doc-${count.index}-${var.edition}"
}

module "app" {
  source  = "./app"
  network = terraform_data.network.id
  edition = var.edition
}
