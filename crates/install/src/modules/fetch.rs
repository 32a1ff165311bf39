//! Getting a module package from its address.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use aws_lc_rs::digest;
use md5::{Digest, Md5};
use terrane_aws::Aws;
use terrane_config::ModuleSource;
use terrane_environment::Environment;
use terrane_http::{Request, basic_authorization, host_and_port, unescape};
use url::Url;

use super::{git, s3};
use crate::archive::{self, Format};
use crate::concurrent::Memo;
use crate::error::{Error, Result, bail};
use crate::files;
use crate::http::{Http, get, join, parse_url};
use crate::platform::{in_home, path_in};

pub(super) const ADDRESS_HEADER: &str = "x-terraform-get";
const MOST_FORWARDS: usize = 10;

/// An address taken apart: `method::location?query`.
pub(super) struct Address<'a> {
    method: &'a str,
    pub location: &'a str,
    /// As written, because servers sign their URLs.
    pub query: Vec<&'a str>,
}

impl<'a> Address<'a> {
    pub fn parse(package: &'a str) -> Address<'a> {
        let (rest, query) = package.split_once('?').unwrap_or((package, ""));
        let forced =
            rest.split_once("::").filter(|(method, _)| method.chars().all(|c| c.is_ascii_alphanumeric()));
        let (method, location) = forced.unwrap_or((rest.split(':').next().unwrap_or_default(), rest));
        Address { method, location, query: query.split('&').filter(|pair| !pair.is_empty()).collect() }
    }

    /// Removes a parameter that is meant for us rather than for the server.
    pub fn take(&mut self, name: &str) -> Option<String> {
        let position = self.query.iter().position(|pair| pair.split('=').next() == Some(name))?;
        let value = self.query.remove(position).split_once('=')?.1;
        Some(unescape(value)).filter(|it| !it.is_empty())
    }

    pub fn rest(&self) -> String {
        if self.query.is_empty() {
            self.location.to_owned()
        } else {
            format!("{}?{}", self.location, self.query.join("&"))
        }
    }
}

/// An address for messages, without credentials and with only the harmless part of its query.
pub(super) fn redacted(address: &str) -> String {
    let (location, query) = address.split_once('?').unwrap_or((address, ""));
    let mut shown = location.to_owned();
    if let Some((scheme, rest)) = location.split_once("://")
        && let Some((user, _)) = rest.split('/').next().and_then(|authority| authority.rsplit_once('@'))
        && user != "git"
    {
        shown = format!("{scheme}://redacted{}", &rest[user.len()..]);
    }
    query
        .split('&')
        .find(|pair| pair.starts_with("ref="))
        .map_or(shown.clone(), |pair| format!("{shown}?{pair}"))
}

/// An address that a server gave, which may be relative to the request.
pub(super) fn remote_source(address: &str, base: &Url) -> Result<ModuleSource> {
    let is_relative = ["/", "./", "../"].iter().any(|start| address.starts_with(start));
    let address = if is_relative { join(base, address)?.into() } else { address.to_owned() };
    ModuleSource::parse_remote(&address)
        .map_err(|_| Error::new(format!("the server gave the invalid address {}", redacted(&address))))
}

pub(super) struct Fetcher<'a> {
    pub http: Http<'a>,
    pub aws: Memo<Result<Arc<Aws>>>,
}

impl Fetcher<'_> {
    /// Replaces `destination`, but only once the whole package is there.
    pub fn install(&self, package: &str, destination: &Path) -> Result<()> {
        let staging = files::staging_for(destination)?;
        let dir = self.fetch(package, staging.path(), 0)?;
        Ok(if dir.starts_with(staging.path()) {
            files::replace(&dir, destination)
        } else {
            files::link(&dir, destination)
        }?)
    }

    /// Gives the package's folder: within `scratch`, unless it was on this machine already.
    fn fetch(&self, package: &str, scratch: &Path, forwards: usize) -> Result<PathBuf> {
        let (mut address, dir) = (Address::parse(package), scratch.join("package"));
        let environment = &self.http.config.environment;
        if address.method == "git" {
            return git::clone(environment, address, scratch, &dir).map(|()| dir);
        }
        let (format, checksum) = (archive_format(&mut address)?, address.take("checksum"));
        let (mut file, name) = (scratch.join("archive"), redacted(package));
        match (address.method, format) {
            ("file", None) => {
                return Some(local_path(&address)?)
                    .filter(|dir| dir.is_dir())
                    .ok_or_else(|| Error::new("there is no such folder"));
            }
            ("file", Some(_)) => file = local_path(&address)?,
            ("http" | "https", None) => return self.follow(&address, scratch, forwards),
            ("http" | "https", Some(_)) => {
                self.http.download(&with_netrc(environment, parse_url(&address.rest())?), &name, &file)?
            }
            ("s3", None) => return s3::Object::parse(address, self)?.download_all(&name, &dir).map(|()| dir),
            ("s3", Some(_)) => s3::Object::parse(address, self)?.download(&name, &file)?,
            (other, _) => bail!("sources of the kind {other:?} are not supported"),
        }
        checksum.map(|checksum| verify(&file, &checksum)).transpose()?;
        format.map(|format| archive::unpack(environment, &file, format, &dir)).transpose()?;
        Ok(dir)
    }

    /// A URL that is not an archive names the real address in a header or in a `meta` tag.
    fn follow(&self, address: &Address, scratch: &Path, forwards: usize) -> Result<PathBuf> {
        if forwards == MOST_FORWARDS {
            bail!("it exceeds the limit of {MOST_FORWARDS} forwards to another address");
        }
        let mut url = parse_url(&address.rest())?;
        url.query_pairs_mut().append_pair("terraform-get", "1");
        let page = self.http.require(&with_netrc(&self.http.config.environment, url))?;
        let target = page.header(ADDRESS_HEADER).map(str::to_owned).or_else(|| meta_address(&page.text()));
        let target = target
            .ok_or_else(|| Error::new("the URL is not an archive, and its page names no other address"))?;
        match remote_source(&target, &page.url)? {
            ModuleSource::Remote { package, subdir } if !package.contains("file:") => {
                subfolder(&self.fetch(&package, scratch, forwards + 1)?, &subdir)
            }
            _ => bail!("a server may not forward to this machine's files"),
        }
    }
}

/// A `*` in the name stands for anything, as archives often have one top folder with a version in its name.
pub(super) fn subfolder(package: &Path, subdir: &str) -> Result<PathBuf> {
    let mut found = vec![package.to_owned()];
    for part in subdir.split('/').filter(|part| !part.is_empty()) {
        let children = |dir: &PathBuf| match part.split_once('*') {
            None => vec![dir.join(part)],
            Some((start, end)) => {
                let fits = |name: &str| name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end));
                files::entries(dir).into_iter().filter(|path| fits(files::name_of(path))).collect()
            }
        };
        found = found.iter().flat_map(children).filter(|path| path.is_dir()).collect();
    }
    match &found[..] {
        [only] => Ok(only.clone()),
        [] => bail!("the package has no subfolder {subdir:?}"),
        _ => bail!("the package has several subfolders that match {subdir:?}"),
    }
}

fn archive_format(address: &mut Address) -> Result<Option<Format>> {
    match address.take("archive").as_deref() {
        None => Ok(Format::of_file(address.location)),
        Some("false") => Ok(None),
        Some(name) => Format::of_file(&format!(".{name}"))
            .map(Some)
            .ok_or_else(|| Error::new(format!("the archive format {name:?} is not supported"))),
    }
}

fn local_path(address: &Address) -> Result<PathBuf> {
    parse_url(address.location)?
        .to_file_path()
        .map_err(|()| Error::new("a file URL must have an absolute path"))
}

/// `checksum` is hexadecimal, perhaps after the algorithm's name. Its length tells the algorithm.
fn verify(file: &Path, checksum: &str) -> Result<()> {
    let (expected, content) = (checksum.rsplit(':').next().unwrap_or_default(), fs_err::read(file)?);
    let actual = match expected.len() {
        32 => hex::encode(Md5::digest(&content)),
        40 => hex::encode(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &content)),
        64 => hex::encode(digest::digest(&digest::SHA256, &content)),
        128 => hex::encode(digest::digest(&digest::SHA512, &content)),
        _ => bail!("the checksum must be an MD5, SHA-1, SHA-256 or SHA-512 hash"),
    };
    if actual.eq_ignore_ascii_case(expected) {
        Ok(())
    } else {
        bail!("the archive has the checksum {actual}, not {expected}")
    }
}

fn meta_address(html: &str) -> Option<String> {
    let attribute = |tag: &str, name: &str| {
        let value = tag.split_once(&format!("{name}="))?.1;
        Some(value.get(1..)?.split(value.chars().next()?).next()?.replace("&amp;", "&"))
    };
    let mut tags = html.split("<meta").skip(1).filter_map(|rest| rest.split('>').next());
    attribute(tags.find(|tag| attribute(tag, "name").as_deref() == Some("terraform-get"))?, "content")
}

fn with_netrc(environment: &Environment, url: Url) -> Request {
    let path = path_in(environment, "NETRC").or_else(|| in_home(environment, ".netrc"));
    let text = path.and_then(|path| fs_err::read_to_string(path).ok()).filter(|_| url.username().is_empty());
    let login = netrc_login(&text.unwrap_or_default(), &url);
    get(url).maybe_header("authorization", login)
}

/// The value of an `Authorization` header.
fn netrc_login(text: &str, url: &Url) -> Option<String> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let is_host = |name: &&str| *name == host_and_port(url) || Some(*name) == url.host_str();
    let entry = words
        .split(|word| ["machine", "default"].contains(word))
        .find(|entry| entry.first().is_some_and(is_host))?;
    let field = |name| entry.windows(2).find(|pair| pair[0] == name).map(|pair| pair[1]);
    Some(basic_authorization(field("login")?, field("password").unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_show_no_credentials() {
        assert_eq!(
            redacted("git::https://u:p@h/r.git?sshkey=k&ref=v1"),
            "git::https://redacted@h/r.git?ref=v1"
        );
        assert_eq!(redacted("git::ssh://git@h/r@1"), "git::ssh://git@h/r@1");
    }

    #[test]
    fn pages_and_netrc_files_are_read() {
        let html = r#"<meta charset="utf-8"><meta content='./a.zip?x&amp;y' name="terraform-get" />"#;
        assert_eq!(meta_address(html).as_deref(), Some("./a.zip?x&y"));
        let netrc = "machine a login x password y\nmachine b\n login u password p";
        let login = |url| netrc_login(netrc, &parse_url(url).unwrap());
        assert_eq!(
            [login("https://b:8443/m"), login("https://c/m")],
            [Some(basic_authorization("u", "p")), None]
        );
    }
}
