//! Finds the files that match a pattern with `*`, `**`, `?`, `[a-z]` and `{a,b}`.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::CallError;
use super::function::CallResult;

const MOST_ALTERNATIVES: usize = 100_000;
/// Links can lead in circles.
const MOST_VISITS: usize = 2_000_000;

enum Segment {
    Literal(String),
    Matching(Regex),
    AnyFolders,
}

/// A relative pattern starts in `base`, whose own name is no pattern.
pub(super) fn files(base: &Path, pattern: &str) -> CallResult<Vec<PathBuf>> {
    let (mut found, mut visits) = (Vec::new(), 0);
    for pattern in alternatives(pattern)? {
        let segments: Option<Vec<_>> =
            pattern.split('/').filter(|part| !part.is_empty()).map(segment).collect();
        let segments = segments.ok_or_else(malformed)?;
        let mut pending =
            vec![(if pattern.starts_with('/') { "/".into() } else { base.to_owned() }, &segments[..])];
        while let Some((path, segments)) = pending.pop() {
            visits += 1;
            if visits > MOST_VISITS {
                return Err(CallError::limit(format!("the search exceeds the limit of {MOST_VISITS} paths")));
            }
            match segments {
                [] if path.is_file() => found.push(path),
                [] if path.is_symlink() && !path.exists() => {
                    return Err(CallError::new("a matching link leads nowhere").showing(path.display()));
                }
                [] => {}
                [Segment::Literal(name), rest @ ..] => pending.push((path.join(name), rest)),
                [Segment::Matching(regex), rest @ ..] => {
                    let matching =
                        entries(&path).filter(|entry| regex.is_match(&entry.file_name().to_string_lossy()));
                    pending.extend(matching.map(|entry| (entry.path(), rest)));
                }
                [Segment::AnyFolders, ..] if !path.is_dir() => {}
                [Segment::AnyFolders, rest @ ..] => {
                    for entry in entries(&path) {
                        // At the end of a pattern, `**` also stands for the files.
                        pending.extend(rest.is_empty().then(|| (entry.path(), rest)));
                        pending.push((entry.path(), segments));
                    }
                    pending.push((path, rest));
                }
            }
        }
    }
    Ok(found)
}

fn malformed() -> CallError {
    CallError::at(1, "the pattern is malformed")
}

fn entries(dir: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

/// Spells out every `{a,b}`.
fn alternatives(pattern: &str) -> CallResult<Vec<String>> {
    let (mut done, mut pending) = (Vec::new(), vec![pattern.to_owned()]);
    while let Some(pattern) = pending.pop() {
        match first_braces(&pattern)?[..] {
            [] => done.push(pattern),
            ref cuts @ [open, .., close] => {
                let choice = |pair: &[usize]| {
                    [&pattern[..open], &pattern[pair[0] + 1..pair[1]], &pattern[close + 1..]].concat()
                };
                pending.extend(cuts.windows(2).map(choice));
            }
            [_] => return Err(malformed()),
        }
        if done.len() + pending.len() > MOST_ALTERNATIVES {
            return Err(CallError::limit(format!(
                "the pattern exceeds the limit of {MOST_ALTERNATIVES} alternatives"
            )));
        }
    }
    Ok(done)
}

/// Where the first opening brace, its own commas and its closing brace are.
fn first_braces(pattern: &str) -> CallResult<Vec<usize>> {
    let (mut cuts, mut depth, mut characters) = (Vec::new(), 0, pattern.char_indices());
    while let Some((at, c)) = characters.next() {
        match (c, depth) {
            ('\\', _) => drop(characters.next()),
            ('{', 0) | (',' | '}', 1) => cuts.push(at),
            ('}', 0) => return Err(malformed()),
            _ => {}
        }
        depth += i32::from(c == '{') - i32::from(c == '}');
        if c == '}' && depth == 0 {
            break;
        }
    }
    if depth == 0 { Ok(cuts) } else { Err(malformed()) }
}

fn segment(text: &str) -> Option<Segment> {
    if text == "**" {
        return Some(Segment::AnyFolders);
    } else if !text.contains(['*', '?', '[', '\\']) {
        return Some(Segment::Literal(text.to_owned()));
    }
    let literal = |c: char| format!("\\x{{{:x}}}", u32::from(c));
    let (mut regex, mut in_class, mut characters) = (String::from("(?s)^"), false, text.chars().peekable());
    while let Some(c) = characters.next() {
        match (c, in_class) {
            ('\\', _) => regex += &literal(characters.next()?),
            ('*', false) => regex += ".*",
            ('?', false) => regex += ".",
            ('[', false) => {
                regex += if characters.next_if(|c| "^!".contains(*c)).is_some() { "[^" } else { "[" }
            }
            (']' | '-', true) => regex.push(c),
            _ => regex += &literal(c),
        }
        in_class = if in_class { c != ']' } else { c == '[' };
    }
    Regex::new(&(regex + "$")).ok().map(Segment::Matching)
}
