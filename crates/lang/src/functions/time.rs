//! Timestamps, durations and dates.

use std::fmt;
use std::time::SystemTime;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use terrane_value::{Type, Value};

use super::CallError;
use super::function::{Call, CallResult, Function, string};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::of_strings("timestamp", &[], |call| Ok(utc((call.context().settings.clock)()))).impure(),
        Function::of_strings("plantimestamp", &[], |call| {
            Ok(call.context().settings.plan_timestamp.map_or_else(|| call.unknown(), utc))
        })
        .contextual(),
        Function::of_strings("timeadd", &["timestamp", "duration"], add).unrefined(),
        Function::new("timecmp", ["timestamp_a", "timestamp_b"].map(string), Type::Number, compare),
        Function::of_strings("formatdate", &["format", "time"], format_date),
    ]
}

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

#[derive(Clone, Copy)]
pub(super) struct Timestamp {
    local: DateTime,
    /// Minutes east of UTC.
    offset: i32,
}

impl Timestamp {
    /// Reads RFC 3339, strictly.
    pub fn parse(text: &str) -> Option<Timestamp> {
        let (stamp, rest) = text.split_at_checked(19)?;
        let [year, month, day, hour, minute, second] = fields(stamp, "0000-00-00T00:00:00")?;
        let (fraction, zone) = rest.split_at(rest.find(['Z', '+', '-'])?);
        let nanoseconds = match fraction.strip_prefix('.') {
            Some(digits) if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                format!("{digits:0<9.9}").parse().ok()?
            }
            _ => fraction.is_empty().then_some(0)?,
        };
        let offset = match (zone, fields(&zone[1..], "00:00")) {
            ("Z", _) => 0,
            (_, Some([hours @ ..24, minutes @ ..60])) if !zone.starts_with('Z') => {
                i32::from(hours * 60 + minutes)
            }
            _ => return None,
        };
        let local =
            DateTime::new(year, month as i8, day as i8, hour as i8, minute as i8, second as i8, nanoseconds)
                .ok()?;
        Some(Timestamp { local, offset: if zone.starts_with('-') { -offset } else { offset } })
    }

    fn since_epoch(self) -> SignedDuration {
        self.local.duration_since(EPOCH) - SignedDuration::from_mins(self.offset.into())
    }

    fn zone(self, separator: &str) -> String {
        let sign = if self.offset < 0 { '-' } else { '+' };
        format!("{sign}{:02}{separator}{:02}", self.offset.abs() / 60, self.offset.abs() % 60)
    }

    /// What a letter, written `count` times, stands for in `formatdate`.
    fn field(self, letter: char, count: usize) -> Option<String> {
        let time = self.local;
        let named = |format: &str| time.strftime(format).to_string();
        Some(match (letter, count) {
            ('Y', 2) => format!("{:02}", time.year() % 100),
            ('Y', 4) => format!("{:04}", time.year()),
            ('M', 1 | 2) => format!("{:0count$}", time.month()),
            ('M', 3) => named("%b"),
            ('M', 4) => named("%B"),
            ('D', 1 | 2) => format!("{:0count$}", time.day()),
            ('E', 3) => named("%a"),
            ('E', 4) => named("%A"),
            ('h', 1 | 2) => format!("{:0count$}", time.hour()),
            ('H', 1 | 2) => format!("{:0count$}", (time.hour() + 11) % 12 + 1),
            ('A', 2) => named("%p"),
            ('a', 2) => named("%P"),
            ('m', 1 | 2) => format!("{:0count$}", time.minute()),
            ('s', 1 | 2) => format!("{:0count$}", time.second()),
            ('Z', 1) if self.offset == 0 => "Z".into(),
            ('Z', 3) if self.offset == 0 => "UTC".into(),
            ('Z', 1 | 5) => self.zone(":"),
            ('Z', 3 | 4) => self.zone(""),
            _ => return None,
        })
    }
}

/// RFC 3339, in whole seconds.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, rest) = (self.local.year(), self.local.strftime("%m-%dT%H:%M:%S"));
        let sign = if year < 0 { "-" } else { "" };
        write!(
            f,
            "{sign}{:04}-{rest}{}",
            year.abs(),
            if self.offset == 0 { "Z".into() } else { self.zone(":") }
        )
    }
}

/// The numbers in `text`, which has a digit wherever `shape` has a zero, and is otherwise the same.
fn fields<const N: usize>(text: &str, shape: &str) -> Option<[i16; N]> {
    let fits = text.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte }).eq(shape.bytes());
    let numbers: Vec<i16> =
        text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect();
    numbers.try_into().ok().filter(|_| fits)
}

fn utc(time: SystemTime) -> Value {
    let elapsed = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    Timestamp { local: EPOCH.saturating_add(elapsed), offset: 0 }.to_string().into()
}

fn timestamp(position: usize, text: &str) -> CallResult<Timestamp> {
    Timestamp::parse(text).ok_or_else(|| {
        CallError::at(position, "not a valid RFC3339 timestamp such as 2006-01-02T15:04:05Z").quoting(text)
    })
}

fn compare(call: &Call) -> CallResult {
    // Here alone, the reference allows a decimal comma and an hour of one digit.
    let lenient = |position| {
        let text = call.text(position).replace(',', ".");
        let text = if text.as_bytes().get(12) == Some(&b':') { text.replacen('T', "T0", 1) } else { text };
        timestamp(position, &text).map(Timestamp::since_epoch)
    };
    Ok(Value::int(lenient(0)?.cmp(&lenient(1)?) as i64))
}

fn add(call: &Call) -> CallResult {
    let time = timestamp(0, call.text(0))?;
    let invalid =
        || CallError::at(1, "not a duration such as 1h30m, of at most 292 years").quoting(call.text(1));
    let duration = SignedDuration::from_nanos(parse_duration(call.text(1)).ok_or_else(invalid)?);
    let local =
        time.local.checked_add(duration).map_err(|_| CallError::new("the result is after the year 9999"))?;
    Ok(Timestamp { local, ..time }.to_string().into())
}

/// In nanoseconds.
fn parse_duration(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0i128;
    if rest == "0" {
        return Some(0);
    }
    loop {
        let (amount, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit: i64 = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        let (whole, fraction) = amount.split_once('.').unwrap_or((amount, ""));
        amount.parse::<f64>().ok()?;
        let whole: u64 = format!("0{whole}").parse().ok()?;
        let fraction: i128 = format!("{fraction:0<18.18}").parse().ok()?;
        total += i128::from(whole) * i128::from(unit) + fraction * i128::from(unit) / 10i128.pow(18);
        rest = after;
        if rest.is_empty() {
            return (if text.starts_with('-') { -total } else { total }).try_into().ok();
        }
    }
}

fn format_date(call: &Call) -> CallResult {
    let time = timestamp(1, call.text(1))?;
    let (mut out, mut characters) = (String::new(), call.text(0).chars().peekable());
    let mut is_quoted = false;
    while let Some(c) = characters.next() {
        if c == '\'' && characters.next_if_eq(&c).is_none() {
            is_quoted = !is_quoted;
        } else if is_quoted || !c.is_ascii_alphabetic() {
            out.push(c);
        } else {
            let count = 1 + std::iter::from_fn(|| characters.next_if_eq(&c)).count();
            let unknown = || {
                CallError::at(0, "invalid date format verb; put literal letters in single quotes")
                    .quoting(&c.to_string().repeat(count))
            };
            out += &time.field(c, count).ok_or_else(unknown)?;
        }
    }
    if is_quoted { Err(CallError::at(0, "a quote is not closed")) } else { Ok(out.into()) }
}
