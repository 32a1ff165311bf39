//! Plays the tutorial and the README's examples as their reader would, in an empty folder and without any other tool.
//!
//! Each `sh` block runs where the last one ended. It must succeed, or fail if its fence says `sh fails`. The lines of
//! a `text` block must appear, in order, in the output of the block before it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const PROJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

struct Shell {
    home: tempfile::TempDir,
    dir: PathBuf,
}

impl Shell {
    /// Whether the commands succeeded, and all that they printed.
    fn run(&mut self, commands: &str) -> (bool, String) {
        let (home, programs) = (self.home.path(), Path::new(env!("CARGO_BIN_EXE_terrane")).parent().unwrap());
        let output = Command::new("/bin/sh")
            .args(["-ec", &format!("exec 2>&1; trap 'pwd > ~/.last-folder' EXIT\n{commands}")])
            .current_dir(&self.dir)
            .env_clear()
            .env("HOME", home)
            .env("PATH", format!("{}:/usr/bin:/bin", programs.display()))
            .output()
            .unwrap();
        self.dir = fs::read_to_string(home.join(".last-folder")).unwrap().trim_end().into();
        (output.status.success(), String::from_utf8(output.stdout).unwrap())
    }
}

fn folded(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn assert_shows(output: &str, excerpt: &str) {
    let mut rest = &*folded(output);
    for line in excerpt.lines().map(folded).filter(|line| line != "...") {
        rest = rest.split_once(&line).unwrap_or_else(|| panic!("{line:?} is not next in:\n{output}")).1;
    }
}

/// Gives the last output.
fn play(page: &str) -> String {
    let home = tempfile::tempdir().unwrap();
    let mut shell = Shell { dir: home.path().into(), home };
    let mut output = String::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            (fence @ ("sh" | "sh fails"), commands) => {
                let succeeded;
                (succeeded, output) = shell.run(commands);
                assert_eq!(succeeded, fence == "sh", "{commands}\n{output}");
            }
            ("text", excerpt) => assert_shows(&output, excerpt),
            (fence, _) => panic!("a block of {fence:?} would go unchecked"),
        }
    }
    output
}

#[test]
fn the_tutorial_does_what_it_says() {
    assert!(
        play(&fs::read_to_string(format!("{PROJECT}/docs/tutorial.md")).unwrap())
            .contains("Destroy complete!")
    );
}

#[test]
fn the_readme_s_examples_do_what_it_says() {
    let page = fs::read_to_string(format!("{PROJECT}/README.md")).unwrap();
    let examples: String =
        page.split("\n## ").filter(|section| section.contains("cp -r examples/")).collect();
    assert!(
        play(&examples.replace(" /tmp/", " ~/").replace(" examples/", &format!(" '{PROJECT}'/examples/")))
            .contains("Plan")
    );
}
