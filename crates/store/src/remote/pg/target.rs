//! Connection strings, in both of libpq's forms, completed from its environment variables.

use std::collections::BTreeMap;
use std::time::Duration;

use terrane_environment::Environment;
use terrane_http::{Tls, Verify, unescape};
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;

use crate::remote::settings::read_file;

const VARIABLES: [(&str, &str); 13] = [
    ("host", "PGHOST"),
    ("port", "PGPORT"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("dbname", "PGDATABASE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslrootcert", "PGSSLROOTCERT"),
];
const MALFORMED: &str = "\"conn_str\" is neither a postgres:// URL nor a list of key=value";

type Options = BTreeMap<String, String>;

pub struct Target {
    pub config: Config,
    pub tls: Tls,
    pub environment: Environment,
    /// The host, the port and the database.
    pub name: String,
}

impl Target {
    pub fn parse(environment: &Environment, text: &str) -> Result<Target, String> {
        let is_url = text.starts_with("postgres://") || text.starts_with("postgresql://");
        let mut options = if is_url { url_options(text) } else { keyword_options(text) }.ok_or(MALFORMED)?;
        options.retain(|_, value| !value.is_empty());
        for (key, value) in
            VARIABLES.iter().filter_map(|(key, variable)| Some((key, environment.variable(variable)?)))
        {
            options.entry((*key).to_owned()).or_insert(value.to_owned());
        }
        Target::from_options(environment, options)
    }

    fn from_options(environment: &Environment, mut options: Options) -> Result<Target, String> {
        let mut config = Config::new();
        let tls = tls(environment, &mut options, &mut config)?;
        let host = options.remove("host").unwrap_or("localhost".into());
        let port = options.remove("port").unwrap_or("5432".into());
        let user = options
            .remove("user")
            .or_else(|| environment.variable("USER").or(environment.variable("LOGNAME")).map(str::to_owned))
            .ok_or("\"conn_str\" names no user")?;
        let database = options.remove("dbname").unwrap_or_else(|| user.clone());
        let passwords = read_file(environment, &options.remove("passfile").unwrap_or("~/.pgpass".into()))
            .unwrap_or_default();
        if let Some(password) =
            options.remove("password").or_else(|| find_password(&passwords, [&host, &port, &database, &user]))
        {
            config.password(password);
        }
        if host.starts_with('/') {
            config.ssl_mode(SslMode::Disable);
        }
        let seconds = options.remove("connect_timeout").map_or(Ok(10), |text| text.parse());
        if let seconds @ 1.. = seconds.map_err(|_| "connect_timeout must be a number of seconds")? {
            config.connect_timeout(Duration::from_secs(seconds));
        }
        config
            .host(&host)
            .port(port.parse().map_err(|_| "the port in \"conn_str\" is invalid")?)
            .user(user)
            .dbname(&database);
        config.application_name(options.remove("application_name").unwrap_or("terrane".into()));
        config.keepalives_idle(Duration::from_secs(30));
        // As in the reference, whatever else is given sets a parameter of the session.
        let escaped = |text: &str| text.replace('\\', "\\\\").replace(' ', "\\ ");
        let mut flags: Vec<String> = options.remove("options").into_iter().collect();
        flags.extend(options.iter().map(|(key, value)| format!("-c {}={}", escaped(key), escaped(value))));
        if !flags.is_empty() {
            config.options(flags.join(" "));
        }
        Ok(Target {
            config,
            tls,
            environment: environment.clone(),
            name: format!("{host}:{port}/{database}"),
        })
    }
}

fn tls(environment: &Environment, options: &mut Options, config: &mut Config) -> Result<Tls, String> {
    let is_inline = options.remove("sslinline").as_deref() == Some("true");
    options.retain(|key, value| {
        !(key == "sslsni" || key == "binary_parameters" || (key == "sslrootcert" && value == "system"))
    });
    let mut pem = |key: &str, usual: &str| match options.remove(key) {
        Some(text) if is_inline => Ok(Some(text)),
        Some(path) => read_file(environment, &path).map(Some),
        None => Ok(read_file(environment, usual).ok()),
    };
    let authorities = pem("sslrootcert", "")?;
    let identity =
        pem("sslcert", "~/.postgresql/postgresql.crt")?.zip(pem("sslkey", "~/.postgresql/postgresql.key")?);
    // The reference's default is stricter than libpq's.
    let (mode, verify) = match options.remove("sslmode").as_deref().unwrap_or("require") {
        "disable" => (SslMode::Disable, Verify::Nothing),
        "allow" | "prefer" => (SslMode::Prefer, Verify::Nothing),
        "require" if authorities.is_none() => (SslMode::Require, Verify::Nothing),
        "require" | "verify-ca" => (SslMode::Require, Verify::Authority),
        "verify-full" => (SslMode::Require, Verify::Everything),
        _ => return Err("sslmode must be disable, allow, prefer, require, verify-ca or verify-full".into()),
    };
    config.ssl_mode(mode);
    Ok(Tls { verify, authorities, identity })
}

fn url_options(text: &str) -> Option<Options> {
    let url = url::Url::parse(text).ok()?;
    let parts = [
        ("host", url.host_str().unwrap_or_default().trim_matches(['[', ']'])),
        ("port", &url.port().map(|port| port.to_string()).unwrap_or_default()),
        ("user", url.username()),
        ("password", url.password().unwrap_or_default()),
        ("dbname", url.path().trim_start_matches('/')),
    ]
    .map(|(key, value)| (key.to_owned(), unescape(value)));
    Some(parts.into_iter().chain(url.query_pairs().into_owned()).collect())
}

/// Reads `key=value key = 'a value'`, where a backslash escapes the next character.
fn keyword_options(text: &str) -> Option<Options> {
    let (mut options, mut rest) = (Options::new(), text.trim_start());
    while !rest.is_empty() {
        let (key, after) = rest.split_once('=')?;
        let is_quoted = after.trim_start().starts_with('\'');
        let mut characters = after.trim_start()[usize::from(is_quoted)..].chars();
        let mut value = String::new();
        loop {
            match characters.next() {
                Some('\\') => value.push(characters.next()?),
                Some('\'') if is_quoted => break,
                None if is_quoted => return None,
                Some(character) if is_quoted || !character.is_whitespace() => value.push(character),
                _ => break,
            }
        }
        options.insert(Some(key.trim()).filter(|key| !key.contains(char::is_whitespace))?.to_owned(), value);
        rest = characters.as_str().trim_start();
    }
    Some(options)
}

/// Looks through lines of `host:port:database:user:password`, where `*` matches anything.
fn find_password(file: &str, wanted: [&str; 4]) -> Option<String> {
    file.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let (mut fields, mut characters) = (vec![String::new()], line.chars());
        while let Some(character) = characters.next() {
            match character {
                ':' if fields.len() < 5 => fields.push(String::new()),
                '\\' => fields.last_mut()?.push(characters.next()?),
                _ => fields.last_mut()?.push(character),
            }
        }
        let matches = fields.len() == 5
            && fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
        fields.pop().filter(|_| matches)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_say_the_same() {
        let url = url_options("postgres://me:it's%20me@db:5/states?search_path=a");
        assert_eq!(
            url,
            keyword_options(r"host=db port = 5 user=me password='it\'s me' dbname=states search_path=a")
        );
        let target = Target::from_options(&Environment::default(), url.unwrap()).unwrap();
        assert_eq!(
            (target.name.as_str(), target.config.get_options()),
            ("db:5/states", Some("-c search_path=a"))
        );
        assert_eq!(target.config.get_ssl_mode(), SslMode::Require);
        assert_eq!(keyword_options("password='open"), None);
    }

    #[test]
    fn passwords_are_found_by_pattern() {
        let file = "# comment\nother:*:*:me:no\ndb:*:*:me:a\\:b";
        assert_eq!(find_password(file, ["db", "5", "states", "me"]).as_deref(), Some("a:b"));
        assert_eq!(find_password(file, ["db", "5", "states", "you"]), None);
    }
}
