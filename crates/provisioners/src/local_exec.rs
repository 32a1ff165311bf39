//! `local-exec`: runs a command on this machine.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::process::{Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use terrane_engine::ProvisionerRun;
use terrane_environment::{EmergencyStops, Environment};
use terrane_value::schema::{Attribute, Block};
use terrane_value::{Type, Value, go_quote};

use crate::BuiltIn;

/// What runs a command unless an interpreter is given.
const SHELL: [&str; 2] = ["/bin/sh", "-c"];

/// How much of the output an error repeats.
const TAIL_LINES: usize = 100;

/// A longer line is passed on in pieces.
const LINE_BYTES: u64 = 64 << 10;

pub fn schema() -> Block {
    Block::new([
        ("command", Attribute::required(Type::String)),
        ("interpreter", Attribute::optional(Type::list(Type::String))),
        ("working_dir", Attribute::optional(Type::String)),
        ("environment", Attribute::optional(Type::map(Type::String))),
        ("quiet", Attribute::optional(Type::Bool)),
    ])
}

pub fn run(run: &ProvisionerRun<'_>, place: &BuiltIn) -> Result<(), String> {
    let text = run.arguments.get("command").and_then(Value::as_str).filter(|text| !text.is_empty());
    let text = text.ok_or("The command must be a string that is not empty.")?;
    let words = words(run.arguments, text);
    if run.arguments.get("quiet").and_then(Value::as_bool) == Some(true) {
        (run.output)("local-exec: Executing: Suppressed by quiet=true");
    } else {
        (run.output)(&format!(
            "Executing: [{}]",
            words.iter().map(|it| go_quote(it)).collect::<Vec<_>>().join(" ")
        ));
    }
    let mut tail = VecDeque::new();
    let ended = execute(command(run.arguments, &words, &place.environment), &place.stops, &mut |line| {
        (run.output)(line);
        if tail.len() == TAIL_LINES {
            tail.pop_front();
        }
        tail.push_back(line.to_owned());
    });
    let cause = match ended {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.code().map_or_else(|| status.to_string(), |code| format!("exit status {code}")),
        Err(error) => format!("cannot start the interpreter in the working directory: {error}"),
    };
    Err(if run.secret {
        format!(
            "Error running command: {cause}. The command and its output are hidden, as they may hold secrets."
        )
    } else {
        format!("Error running command '{text}': {cause}. Output: {}", Vec::from(tail).join("\n"))
    })
}

/// The interpreter and its arguments, then the command as one word.
fn words<'a>(arguments: &'a Value, command: &'a str) -> Vec<&'a str> {
    let given = arguments.get("interpreter").map(Value::children).unwrap_or_default();
    let mut words: Vec<_> = given.iter().filter_map(Value::as_str).collect();
    if words.is_empty() {
        words.extend(SHELL);
    }
    words.push(command);
    words
}

fn command(arguments: &Value, words: &[&str], environment: &Environment) -> Command {
    let mut command = environment.command(words[0]);
    command.args(&words[1..]).stdin(Stdio::null());
    if let Some(dir) = arguments.get("working_dir").and_then(Value::as_str).filter(|dir| !dir.is_empty()) {
        command.current_dir(environment.resolve(dir));
    }
    let added = arguments.get("environment").and_then(Value::as_fields).into_iter().flatten();
    command.envs(added.filter_map(|(name, value)| Some((&**name, value.as_str()?))));
    command
}

fn execute(
    mut command: Command,
    stops: &EmergencyStops,
    output: &mut dyn FnMut(&str),
) -> io::Result<ExitStatus> {
    let (reader, writer) = io::pipe()?;
    let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    // The command holds our copies of the writing end, and the reader sees no end while they are open.
    drop(command);
    let id = Pid::from_child(&child);
    // It may have just ended by itself.
    let stop = stops.add(move || _ = kill_process(id, Signal::KILL));
    let mut reader = BufReader::new(reader);
    let mut line = Vec::new();
    while reader.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
        output(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']));
        line.clear();
    }
    drop(stop);
    child.wait()
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;
    use terrane_engine::Interrupt;

    use super::*;

    fn provision(command: &str, secret: bool) -> (Vec<String>, Result<(), String>) {
        let environment = Value::map(Type::String, [("WORD", Value::from("a $b"))]);
        let arguments = &Value::object([("command", Value::from(command)), ("environment", environment)]);
        let lines = Mutex::new(Vec::new());
        let output = &|line: &str| lines.lock().push(line.to_owned());
        let (connection, interrupt) = (&Value::null(Type::Dynamic), &Interrupt::new());
        let result = run(
            &ProvisionerRun { kind: "local-exec", arguments, connection, output, secret, interrupt },
            &BuiltIn::default(),
        );
        (lines.into_inner(), result)
    }

    #[test]
    fn both_streams_arrive_in_order() {
        let (lines, result) = provision(r#"echo "$WORD"; echo two >&2; printf three"#, false);
        assert_eq!(lines[1..], ["a $b", "two", "three"]);
        assert_eq!(result, Ok(()));
    }

    #[test]
    fn a_failure_quotes_nothing_secret() {
        let open = provision("echo hunter2; exit 3", false).1.unwrap_err();
        assert_eq!(open, "Error running command 'echo hunter2; exit 3': exit status 3. Output: hunter2");
        let hidden = provision("echo hunter2; exit 3", true).1.unwrap_err();
        assert!(hidden.contains("exit status 3") && !hidden.contains("hunter2"));
    }
}
