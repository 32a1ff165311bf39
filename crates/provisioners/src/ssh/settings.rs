//! The `connection` block.

use std::path::PathBuf;
use std::time::Duration;

use russh::keys::{Certificate, PrivateKey, PublicKey, decode_secret_key};
use terrane_environment::Environment;
use terrane_value::schema::{Attribute, Block};
use terrane_value::{Type, Value};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

pub fn schema() -> Block {
    let strings = "type user password timeout script_path target_platform private_key certificate host_key \
        agent_identity proxy_scheme proxy_host proxy_user_name proxy_user_password bastion_host bastion_host_key \
        bastion_user bastion_password bastion_private_key bastion_certificate cacert";
    let typed = [
        (strings, Type::String),
        ("port proxy_port bastion_port", Type::Number),
        ("agent https insecure use_ntlm", Type::Bool),
    ];
    let optional = typed
        .iter()
        .flat_map(|(names, ty)| names.split_whitespace().map(|name| (name, Attribute::optional(ty.clone()))));
    Block::new(optional).with_attribute("host", Attribute::required(Type::String))
}

/// An argument that is set. The reference counts an empty string as unset.
pub fn text<'a>(block: &'a Value, name: &str) -> Option<&'a str> {
    block.get(name).and_then(Value::as_str).filter(|text| !text.is_empty())
}

/// One server, and how to log in to it.
pub struct Login {
    /// What messages call it. They never quote a setting, since any may be sensitive.
    pub role: &'static str,
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: Option<String>,
    pub private_key: Option<PrivateKey>,
    pub certificate: Option<Certificate>,
    /// The server's key, or that of the authority that signed it. Without one, any server is accepted.
    pub host_key: Option<PublicKey>,
}

pub struct Proxy {
    pub host: String,
    pub port: u16,
    /// `user:password`
    pub credentials: Option<String>,
}

pub struct Settings {
    pub target: Login,
    pub bastion: Option<Login>,
    pub proxy: Option<Proxy>,
    pub timeout: Duration,
    pub agent: Option<Agent>,
    pub is_windows: bool,
    script_path: Option<String>,
}

pub struct Agent {
    pub socket: PathBuf,
    /// The key to try first: the end of its comment, or its file.
    pub identity: Option<(String, PathBuf)>,
}

impl Settings {
    pub fn read(block: &Value, environment: &Environment) -> Result<Settings, String> {
        if block.is_null() {
            return Err("This provisioner needs a connection block, in it or in its resource.".into());
        }
        if let Some(kind) = text(block, "type").filter(|kind| *kind != "ssh") {
            return Err(format!("Connections of type {kind:?} are not supported. The only type is \"ssh\"."));
        }
        let is_windows = match text(block, "target_platform") {
            None | Some("unix") => false,
            Some("windows") => true,
            Some(_) => return Err("target_platform must be \"unix\" or \"windows\".".into()),
        };
        let timeout = text(block, "timeout").map(|text| {
            text.parse().map_err(|_| "timeout must be a duration such as \"30s\" or \"5m\".".to_owned())
        });
        let wants_agent = block.get("agent").and_then(Value::as_bool).unwrap_or(true);
        let agent = environment.variable("SSH_AUTH_SOCK").filter(|_| wants_agent).map(|socket| Agent {
            socket: environment.resolve(socket),
            identity: text(block, "agent_identity").map(|name| (name.to_owned(), environment.resolve(name))),
        });
        Ok(Settings {
            target: Login::read(block, "the host", "")?,
            bastion: text(block, "bastion_host")
                .map(|_| Login::read(block, "the bastion", "bastion_"))
                .transpose()?,
            proxy: text(block, "proxy_host").map(|host| Proxy::read(block, host)).transpose()?,
            timeout: timeout.transpose()?.map_or(DEFAULT_TIMEOUT, jiff::SignedDuration::unsigned_abs),
            agent,
            is_windows,
            script_path: text(block, "script_path").map(str::to_owned),
        })
    }

    /// Where the next script is put.
    pub fn script_path(&self) -> Result<String, String> {
        let default =
            if self.is_windows { "C:/windows/temp/terraform_%RAND%.cmd" } else { "/tmp/terraform_%RAND%.sh" };
        let number = getrandom::u32().map_err(|error| format!("Cannot name the script: {error}."))?;
        Ok(self.script_path.as_deref().unwrap_or(default).replace("%RAND%", &number.to_string()))
    }

    /// `word` as one argument of a remote command.
    pub fn quote(&self, word: &str) -> String {
        if self.is_windows {
            format!("\"{}\"", word.replace('"', "\"\""))
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    }
}

impl Login {
    /// A bastion's settings default to the host's, except for its address and its key.
    fn read(block: &Value, role: &'static str, prefix: &str) -> Result<Login, String> {
        let own = |name: &str| text(block, &format!("{prefix}{name}"));
        let inherited = |name: &str| own(name).or_else(|| text(block, name));
        let invalid = |name: &str, expected: &str| format!("{prefix}{name} must hold {expected}.");
        let private_key = inherited("private_key").map(|text| {
            decode_secret_key(text, None)
                .map_err(|_| invalid("private_key", "the text of a key that has no passphrase"))
        });
        let certificate = inherited("certificate").map(|text| {
            Certificate::from_openssh(text.trim())
                .map_err(|_| invalid("certificate", "an OpenSSH certificate"))
        });
        let host_key = own("host_key").map(|text| {
            PublicKey::from_openssh(text.trim())
                .map_err(|_| invalid("host_key", "a key such as \"ssh-ed25519 AAAA...\""))
        });
        Ok(Login {
            role,
            host: own("host").ok_or("The connection's host is empty.")?.trim_matches(['[', ']']).to_owned(),
            port: port(block, &format!("{prefix}port"))?.or(port(block, "port")?).unwrap_or(22),
            user: inherited("user").unwrap_or("root").to_owned(),
            password: inherited("password").map(str::to_owned),
            private_key: private_key.transpose()?,
            certificate: certificate.transpose()?,
            host_key: host_key.transpose()?,
        })
    }
}

impl Proxy {
    fn read(block: &Value, host: &str) -> Result<Proxy, String> {
        if let Some(scheme) = text(block, "proxy_scheme").filter(|scheme| *scheme != "http") {
            return Err(format!(
                "The proxy_scheme {scheme:?} is not supported. The only scheme is \"http\"."
            ));
        }
        let password = text(block, "proxy_user_password").unwrap_or_default();
        let credentials = text(block, "proxy_user_name").map(|user| format!("{user}:{password}"));
        Ok(Proxy { host: host.to_owned(), port: port(block, "proxy_port")?.unwrap_or(80), credentials })
    }
}

fn port(block: &Value, name: &str) -> Result<Option<u16>, String> {
    let Some(value) = block.get(name).filter(|value| !value.is_null()) else { return Ok(None) };
    let port = value.as_i64().and_then(|port| u16::try_from(port).ok());
    Ok(Some(port.ok_or_else(|| format!("{name} must be a whole number up to 65535."))?)
        .filter(|port| *port != 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(arguments: &[(&str, Value)]) -> Result<Settings, String> {
        Settings::read(
            &Value::object([("host", Value::from("[::1]"))].into_iter().chain(arguments.iter().cloned())),
            &Environment::default(),
        )
    }

    #[test]
    fn a_bastion_inherits_what_it_does_not_set() {
        let arguments = [
            ("bastion_host", "b".into()),
            ("port", 2222.into()),
            ("user", "me".into()),
            ("timeout", "1m30s".into()),
        ];
        let settings = read(&arguments).unwrap();
        let bastion = settings.bastion.unwrap();
        assert_eq!((&*bastion.host, bastion.port, &*bastion.user), ("b", 2222, "me"));
        assert_eq!((&*settings.target.host, settings.timeout), ("::1", Duration::from_secs(90)));
    }

    #[test]
    fn bad_settings_are_named_and_not_quoted() {
        for (name, value) in
            [("private_key", "hunter2".into()), ("host_key", "hunter2".into()), ("port", 70000.into())]
        {
            let error = read(&[(name, value)]).err().unwrap();
            assert!(error.starts_with(name) && !error.contains("hunter2"), "{error}");
        }
        assert!(read(&[("type", "winrm".into())]).err().unwrap().contains("\"winrm\" are not supported"));
    }
}
