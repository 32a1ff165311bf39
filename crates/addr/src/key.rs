//! What tells the instances of one block, and the objects of one instance, apart.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use terrane_diag::Diagnostic;

/// No key, a `count` index or a `for_each` key. Serialises as `null`, a number or a string.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum InstanceKey {
    #[default]
    None,
    Int(i64),
    Str(Arc<str>),
}

impl InstanceKey {
    pub fn is_none(&self) -> bool {
        matches!(self, InstanceKey::None)
    }
}

impl From<i64> for InstanceKey {
    fn from(index: i64) -> Self {
        InstanceKey::Int(index)
    }
}

impl From<&str> for InstanceKey {
    fn from(key: &str) -> Self {
        InstanceKey::Str(key.into())
    }
}

/// Writes the key with its brackets, and nothing for no key.
impl fmt::Display for InstanceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            InstanceKey::None => Ok(()),
            InstanceKey::Int(index) => {
                ["[", itoa::Buffer::new().format(*index), "]"].into_iter().try_for_each(|it| f.write_str(it))
            }
            InstanceKey::Str(key) => write!(f, "[{}]", terrane_syntax::quote(key)),
        }
    }
}

/// Names an object that was replaced and is waiting to be destroyed: eight hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DeposedKey(pub u32);

impl fmt::Display for DeposedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}

impl FromStr for DeposedKey {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let well_formed = text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        u32::from_str_radix(text, 16).ok().filter(|_| well_formed).map(DeposedKey).ok_or_else(|| {
            Diagnostic::error("Invalid deposed key", format!("{text:?} is not eight hexadecimal digits."))
        })
    }
}
