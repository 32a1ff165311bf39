//! The schemas of known providers, as they sent them, in the user's cache folder.
//!
//! Every failure here just means a miss. A file is the magic line, a checksum and a [`RawSchema`].

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use aws_lc_rs::digest;
use bytes::{Buf, Bytes};
use prost::Message;
use terrane_environment::Environment;

const MAGIC: &[u8] = b"terrane schema cache 1\n";
/// How many environments' schemas are kept for one package.
const VARIANTS_KEPT: usize = 4;

/// Variables that come and go, and that no schema depends on. An entry that ends in `_` is a prefix.
const IRRELEVANT: &[&str] = &[
    "_",
    "COLUMNS",
    "GOGC",
    "LINES",
    "NO_COLOR",
    "OLDPWD",
    "SHLVL",
    "TERM",
    "TMUX",
    "LC_",
    "SSH_",
    "TERM_",
    "TERRANE_",
    "TF_CLI_ARGS",
    "TF_CLI_ARGS_",
    "TF_DATA_DIR",
    "TF_INPUT",
    "TF_IN_AUTOMATION",
    "TF_LOG",
    "TF_LOG_",
    "TF_VAR_",
    "TF_WORKSPACE",
    "TMUX_",
    "XDG_",
];

/// The values of feature switches. Providers disagree on which of them mean "on", so each counts apart.
const SWITCH_WORDS: &[&str] = &["0", "1", "f", "t", "false", "true", "no", "yes", "off", "on"];

/// The undecoded answers of a provider about itself.
#[derive(Clone, PartialEq, Message)]
pub struct RawSchema {
    #[prost(uint32, tag = 1)]
    pub protocol: u32,
    #[prost(bytes = "bytes", tag = 2)]
    pub schemas: Bytes,
    #[prost(bytes = "bytes", tag = 3)]
    pub identities: Bytes,
}

/// The place of one package's schema.
#[derive(Clone, Debug)]
pub struct SchemaCache {
    folder: PathBuf,
    file: PathBuf,
}

impl SchemaCache {
    pub fn new(cache_folder: &Path, checksum: &str, environment: &Environment) -> SchemaCache {
        let folder = cache_folder.join("schemas").join(short_hash(checksum.as_bytes()));
        SchemaCache { file: folder.join(environment_key(environment)), folder }
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    pub fn load(&self) -> Option<RawSchema> {
        let file = Some(&self.file).filter(|file| file.is_file())?;
        let mut bytes = Bytes::from(std::fs::read(file).ok()?);
        bytes.strip_prefix(MAGIC)?;
        bytes.advance(MAGIC.len());
        let checksum = bytes.try_get_u32().ok()?;
        (crc32fast::hash(&bytes) == checksum).then(|| RawSchema::decode(bytes).ok())?
    }

    pub fn store(&self, schema: &RawSchema) -> std::io::Result<()> {
        std::fs::create_dir_all(&self.folder)?;
        let body = schema.encode_to_vec();
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        [MAGIC, &crc32fast::hash(&body).to_be_bytes(), &body]
            .iter()
            .try_for_each(|part| file.write_all(part))?;
        file.persist(&self.file)?;
        self.remove_old_variants()
    }

    fn remove_old_variants(&self) -> std::io::Result<()> {
        let mut files: Vec<_> = std::fs::read_dir(&self.folder)?.flatten().collect();
        files.sort_by_cached_key(|file| {
            std::cmp::Reverse(file.metadata().and_then(|data| data.modified()).ok())
        });
        files.iter().skip(VARIANTS_KEPT).try_for_each(|file| std::fs::remove_file(file.path()))
    }
}

/// A schema can depend on the environment: the SDK makes a required argument optional when a variable gives
/// its default, and some providers have feature switches. So the key covers which variables are set, and
/// the values of switches.
fn environment_key(environment: &Environment) -> String {
    let is_irrelevant = |name: &[u8]| {
        let is_prefix = |entry: &str| entry.len() > 1 && entry.ends_with('_');
        IRRELEVANT
            .iter()
            .any(|entry| name == entry.as_bytes() || (is_prefix(entry) && name.starts_with(entry.as_bytes())))
    };
    let facts: Vec<Vec<u8>> = environment
        .variables()
        .filter(|(name, value)| !value.is_empty() && !is_irrelevant(name.as_bytes()))
        .map(|(name, value)| {
            let is_switch = SWITCH_WORDS.iter().any(|word| value.eq_ignore_ascii_case(word));
            [name.as_bytes(), b"=", if is_switch { value.as_bytes() } else { b"" }].concat()
        })
        .collect();
    short_hash(&facts.join(&0))
}

fn short_hash(bytes: &[u8]) -> String {
    hex::encode(&digest::digest(&digest::SHA256, bytes).as_ref()[..16])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_file_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = SchemaCache::new(folder.path(), "h1:a", &Environment::default());
        let schema = RawSchema { protocol: 5, schemas: Bytes::from("abc"), identities: Bytes::new() };
        cache.store(&schema).unwrap();
        assert_eq!(cache.load(), Some(schema));
        assert_eq!(SchemaCache::new(folder.path(), "h1:b", &Environment::default()).load(), None);

        let mut bytes = std::fs::read(&cache.file).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        for damaged in [vec![0; bytes.len()], bytes[..MAGIC.len() + 2].to_vec(), Vec::new(), bytes] {
            std::fs::write(&cache.file, damaged).unwrap();
            assert_eq!(cache.load(), None);
        }
    }

    #[test]
    fn the_key_follows_which_variables_are_set() {
        let key = |pairs: &[(&str, &str)]| {
            environment_key(&pairs.iter().fold(Environment::default(), |all, (k, v)| all.with_variable(k, v)))
        };
        assert_eq!(key(&[("TOKEN", "a"), ("TF_VAR_x", "1")]), key(&[("TOKEN", "b"), ("EMPTY", "")]));
        assert_ne!(key(&[("TOKEN", "a")]), key(&[]));
        assert_ne!(key(&[("BETA", "true")]), key(&[("BETA", "false")]));
        assert_ne!(key(&[("BETA", "true")]), key(&[("BETA", "1")]));
    }
}
