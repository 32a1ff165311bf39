//! The shared files `~/.aws/config` and `~/.aws/credentials`.
//!
//! They are not plain INI: a setting without a value opens an indented group.

use std::collections::HashMap;
use std::path::PathBuf;

use terrane_environment::Environment;

use crate::Config;
use crate::caller::read_file;

const DEFAULT: &str = "default";

/// A section of the files. A setting in a group is named `GROUP.NAME`.
#[derive(Clone, Default)]
pub(crate) struct Profile(HashMap<String, String>);

impl Profile {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// A token belongs to the keys that it was written with.
    fn override_with(&mut self, later: Profile) {
        if later.get("aws_access_key_id").is_some() {
            self.0.remove("aws_session_token");
        }
        self.0.extend(later.0);
    }
}

pub(crate) struct Profiles {
    /// By heading, such as `profile deploy` or `sso-session work`.
    sections: HashMap<String, Profile>,
    /// The profile that the settings or the environment ask for.
    pub named: Option<String>,
}

impl Profiles {
    /// Later files win. As in the reference, one that cannot be read is empty.
    pub fn read(environment: &Environment, config: &Config) -> Profiles {
        let variable = |names: &[&str]| names.iter().find_map(|name| environment.variable(name));
        let files = |given: &[PathBuf], variables: &[&str], usual: &str| {
            let usual = [PathBuf::from(variable(variables).unwrap_or(usual))];
            let paths = if given.is_empty() { &usual } else { given };
            paths
                .iter()
                .map(|path| parse(&read_file(environment, path).unwrap_or_default()))
                .collect::<Vec<_>>()
        };
        let named = config.profile.as_deref().or(variable(&["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]));
        let mut profiles = Profiles { sections: HashMap::new(), named: named.map(str::to_owned) };
        for mut file in
            files(&config.config_files, &["AWS_SHARED_CONFIG_FILE", "AWS_CONFIG_FILE"], "~/.aws/config")
        {
            if let Some(default) = file.remove(DEFAULT) {
                file.entry(heading(DEFAULT)).or_insert(default);
            }
            file.into_iter().for_each(|(heading, section)| profiles.add(heading, section));
        }
        for file in files(&config.credentials_files, &["AWS_SHARED_CREDENTIALS_FILE"], "~/.aws/credentials") {
            file.into_iter().for_each(|(name, section)| profiles.add(heading(&name), section));
        }
        profiles
    }

    fn add(&mut self, heading: String, section: Profile) {
        self.sections.entry(heading).or_default().override_with(section);
    }

    pub fn chosen_name(&self) -> &str {
        self.named.as_deref().unwrap_or(DEFAULT)
    }

    pub fn chosen(&self) -> Option<&Profile> {
        self.get(self.chosen_name())
    }

    pub fn get(&self, name: &str) -> Option<&Profile> {
        self.sections.get(&heading(name))
    }

    pub fn sso_session(&self, name: &str) -> Option<&Profile> {
        self.sections.get(&format!("sso-session {name}"))
    }

    pub fn service_endpoint(&self, service: &str) -> Option<&str> {
        let services = self.sections.get(&format!("services {}", self.chosen()?.get("services")?))?;
        services.get(&format!("{service}.endpoint_url"))
    }
}

fn heading(profile: &str) -> String {
    format!("profile {profile}")
}

fn parse(text: &str) -> HashMap<String, Profile> {
    let (mut sections, mut heading, mut group) = (HashMap::<String, Profile>::new(), String::new(), None);
    for line in text.lines() {
        let content = without_comment(line).trim();
        if let Some((name, _)) = content.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            (heading, group) = (name.split_whitespace().collect::<Vec<_>>().join(" "), None);
            sections.entry(heading.clone()).or_default();
        } else if let Some((name, value)) = content.split_once(['=', ':']) {
            let mut name = name.trim().to_lowercase();
            match &group {
                Some(group) if line.starts_with([' ', '\t']) => name = format!("{group}.{name}"),
                _ => group = value.is_empty().then(|| name.clone()),
            }
            sections.entry(heading.clone()).or_default().0.insert(name, unquoted(value.trim()).to_owned());
        }
    }
    sections
}

/// Within a word, `#` and `;` are text.
fn without_comment(line: &str) -> &str {
    let starts_word = |at: &usize| *at == 0 || line[..*at].ends_with([' ', '\t']);
    &line[..line.match_indices(['#', ';']).map(|(at, _)| at).find(starts_word).unwrap_or(line.len())]
}

fn unquoted(value: &str) -> &str {
    let inner = |quote| value.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote));
    inner('"').or(inner('\'')).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    #[test]
    fn groups_quotes_and_comments_are_read() {
        let text = "[ services  lab ] # c\r\ns3 =\r\n  endpoint_url = http://a#b ; c\r\nRun: \"a b\" \"c\"\r\n d = 'e'";
        let section = &super::parse(text)["services lab"];
        let values = ["s3.endpoint_url", "run", "d"].map(|name| section.get(name).unwrap());
        assert_eq!(values, ["http://a#b", "\"a b\" \"c\"", "e"]);
    }
}
