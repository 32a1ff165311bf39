//! Two roots at the same time in one process, without the command line.

use std::fs;
use std::path::Path;

use terrane_diag::Diagnostics;
use terrane_engine::{Inputs, PlanOptions};
use terrane_install::Reporter;
use terrane_root::{Host, InitOptions, Root, spawn_evaluator};
use terrane_state::State;
use terrane_store::LockPurpose;

const NAMES: [&str; 2] = ["east", "west"];

/// Each command goes on only once the other root's has begun, so the two applies must overlap.
const SHARED: &str = r#"
resource "terraform_data" "meeting" {
  input = file("name.txt")
  provisioner "local-exec" {
    command = <<-SH
      pwd -P > ran-in.txt
      for _ in $(seq 600); do [ -e ../east/ran-in.txt ] && [ -e ../west/ran-in.txt ] && exit; sleep 0.1; done
      exit 1
    SH
  }
}
output "name" { value = terraform_data.meeting.output }
output "cwd" { value = path.cwd }
"#;

struct Quiet;

impl Reporter for Quiet {
    fn say(&self, _: &str) {}
    fn received(&self, _: &str, _: u64, _: Option<u64>) {}
    fn finished(&self, _: &str) {}
}

fn apply(host: &Host, dir: &Path) -> Result<State, Diagnostics> {
    let root = Root::open(host, dir)?;
    root.init(&InitOptions::default(), &Quiet)?;
    let mut locked = root.lock(LockPurpose::Apply)?;
    let plan =
        host.accept(locked.plan(&PlanOptions { inputs: locked.inputs()?, ..PlanOptions::default() }))?;
    host.accept(locked.apply(&plan, &Inputs::new()))?;
    locked.close()?;
    Ok(root.state()?.unwrap())
}

/// `provider_use` must have an output `read`, which a provider takes from a relative path.
fn check_both(provider_use: &str) {
    let parent = tempfile::tempdir().unwrap();
    let dirs = NAMES.map(|name| parent.path().canonicalize().unwrap().join(name));
    for (name, dir) in NAMES.iter().zip(&dirs) {
        fs::create_dir(dir).unwrap();
        fs::write(dir.join("main.tf"), [SHARED, provider_use].concat()).unwrap();
        fs::write(dir.join("name.txt"), name).unwrap();
        let outputs = serde_json::json!({ "name": { "value": name, "type": "string" } });
        let other = serde_json::json!({ "version": 4, "serial": 1, "lineage": name, "outputs": outputs });
        fs::write(dir.join("other.tfstate"), other.to_string()).unwrap();
    }
    let host = &Host::from_process();
    let states = terrane_environment::threads::scope(|scope| {
        let threads = dirs.each_ref().map(|dir| spawn_evaluator(scope, move || apply(host, dir)).unwrap());
        threads.map(|thread| thread.finish().unwrap())
    });
    for ((name, dir), state) in NAMES.into_iter().zip(&dirs).zip(&states) {
        let output = |name: &str| state.outputs[name].value.as_str().unwrap();
        assert_eq!([output("name"), output("read")], [name, name]);
        assert_eq!(Path::new(output("cwd")), dir);
        assert_eq!(Path::new(fs::read_to_string(dir.join("ran-in.txt")).unwrap().trim_end()), dir);
        assert!(dir.join("terraform.tfstate").is_file());
    }
}

#[test]
fn each_root_keeps_to_its_folder_with_the_built_in_provider() {
    check_both(
        r#"
        data "terraform_remote_state" "other" {
          backend = "local"
          config  = { path = "other.tfstate" }
        }
        output "read" { value = data.terraform_remote_state.other.outputs.name }
        "#,
    );
}

#[test]
#[ignore = "needs the lab"]
fn each_root_keeps_to_its_folder_with_a_provider_process() {
    check_both(
        r#"
        resource "local_file" "copy" {
          source   = "name.txt"
          filename = "copy.txt"
        }
        data "local_file" "copy" {
          filename   = "copy.txt"
          depends_on = [local_file.copy]
        }
        output "read" { value = data.local_file.copy.content }
        "#,
    );
}
