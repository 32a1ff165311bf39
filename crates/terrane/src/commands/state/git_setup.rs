//! `terrane state git-setup`

use std::path::Path;

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_root::{Frontend, failure};

use crate::{Cli, Exit, SUCCESS};

const DRIVER: &str = "terrane-state";
const CANNOT: &str = "Cannot register the merge driver";

pub fn run(cli: &Cli) -> Exit {
    let git = |arguments: &[&str]| git(arguments, cli);
    let top = git(&["rev-parse", "--show-toplevel"])?;
    git(&["config", "--local", &format!("merge.{DRIVER}.name"), "terrane's three-way merge of state"])?;
    git(&["config", "--local", &format!("merge.{DRIVER}.driver"), &driver_command()?])?;
    let attributes = Path::new(top.trim_end_matches('\n')).join(".gitattributes");
    add_line(&attributes, &format!("*.tfstate merge={DRIVER}")).map_err(|error| failure(CANNOT, error))?;
    cli.ui.say(format!(
        "git now merges *.tfstate files with terrane. Commit {}, and run this command in each clone.",
        attributes.display()
    ));
    let detail = "State holds every secret that your resources have, and git keeps it for good.";
    cli.ui.warn(
        Diagnostic::warning("State holds secrets", detail)
            .hint("Encrypt it. A team should use a remote backend."),
    );
    Ok(SUCCESS)
}

/// Names this very program, which need not be on `PATH`. git expands `%`, and then hands the text to a shell.
fn driver_command() -> Result<String, Diagnostics> {
    let program = std::env::current_exe().map_err(|error| failure(CANNOT, error))?;
    let program =
        program.to_str().ok_or_else(|| failure(CANNOT, "The path of terrane is not valid UTF-8."))?;
    Ok(format!("'{}' state merge -path=%P %O %A %B", program.replace('\'', "'\\''").replace('%', "%%")))
}

fn add_line(path: &Path, line: &str) -> std::io::Result<()> {
    let mut bytes = if path.exists() { fs_err::read(path)? } else { Vec::new() };
    if bytes.split(|byte| *byte == b'\n').any(|present| present.trim_ascii() == line.as_bytes()) {
        return Ok(());
    }
    bytes.extend(bytes.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
    fs_err::write(path, [&bytes, line.as_bytes(), b"\n"].concat())
}

fn git(arguments: &[&str], cli: &Cli) -> Result<String, Diagnostics> {
    let output = cli.host.environment.command("git").args(arguments).output();
    let output = output.map_err(|error| failure(CANNOT, format!("git cannot be run: {error}.")))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(failure(CANNOT, String::from_utf8_lossy(&output.stderr).trim())),
    }
}
