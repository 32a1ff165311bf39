use terrane_root::VariableSource;

use super::*;

fn parse_with(line: &str, variables: &[(&str, &str)]) -> Result<Parsed, Diagnostic> {
    let words = shlex::split(line).unwrap().into_iter().map(OsString::from).collect();
    parse(words, &|name| {
        variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned())
    })
}

fn canonical(line: &str) -> Result<String, Diagnostic> {
    let (root, mut words) = (definition(), shlex::split(line).unwrap());
    let (command, path) = select(&root, &mut words)?;
    Ok(canonical_words(command, &path, words.into_iter())?.join(" "))
}

fn ui_flags(line: &str, variables: &[(&str, &str)]) -> UiFlags {
    match parse_with(line, variables) {
        Ok(Parsed::Run { flags, .. }) => flags,
        _ => panic!("{line} is not a command"),
    }
}

#[test]
fn the_definition_is_consistent() {
    definition().debug_assert();
}

#[test]
fn flags_are_read_as_go_reads_them() {
    assert_eq!(
        canonical("plan -var a=1 --lock=0 -destroy -out -x").unwrap(),
        "--var=a=1 --lock=0 --destroy=true --out=-x"
    );
    assert_eq!(canonical("import -force a.b -id").unwrap(), "--force=true -- a.b -id");
    assert!(canonical("plan -out").unwrap_err().detail.contains("needs a value"));
    assert_eq!(canonical("plan -destory").unwrap_err().hint.as_deref(), Some("Did you mean \"-destroy\"?"));
    assert!(parse_with("plan -lock=perhaps", &[]).is_err());
}

#[test]
fn typed_flags_win_over_the_environment() {
    let variables =
        [("TF_CLI_ARGS_plan", "-no-color -compact-warnings"), ("TF_CLI_ARGS", "-compact-warnings=F")];
    let flags = ui_flags("plan", &variables);
    assert!(flags.no_color && !flags.compact_warnings && flags.consolidate_warnings);
    assert!(!ui_flags("plan -no-color=false", &variables).no_color);
    assert!(!ui_flags("apply", &variables).no_color);
    assert!(parse_with("plan", &[("TF_CLI_ARGS", "'open")]).is_err());
}

#[test]
fn variable_flags_keep_their_order() {
    let command = VariableFlags::augment_args(clap::Command::new("test"));
    let matches = command.get_matches_from(["test", "--var=a=1", "--var-file=f", "--var=a=2"]);
    let assignment = |text: &str| VariableSource::Assignment(text.to_owned());
    let expected = [assignment("a=1"), VariableSource::File("f".into()), assignment("a=2")];
    assert_eq!(VariableFlags::from_arg_matches(&matches).unwrap().0, expected);
}

#[test]
fn every_command_has_an_example_that_parses() {
    let root = definition();
    let mut pending: Vec<_> = root.get_subcommands().collect();
    while let Some(command) = pending.pop() {
        pending.extend(command.get_subcommands());
        if command.is_hide_set() || command.is_subcommand_required_set() {
            continue;
        }
        let name = command.get_name();
        let examples =
            command.get_after_help().unwrap_or_else(|| panic!("{name} has no example")).to_string();
        for example in examples.lines() {
            let line = example.split_once("terrane ").unwrap().1.split(['>', '<', '|']).next().unwrap();
            assert!(matches!(parse_with(line, &[]), Ok(Parsed::Run { .. })), "{example}");
        }
    }
}
