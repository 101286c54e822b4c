//! Where a candidate came from.

use std::borrow::Cow;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{BadInput, refuse};

/// The name of a family, in lower case with `_` between words. The `families` crate has their list.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct FamilyName(Cow<'static, str>);

impl FamilyName {
    pub const fn new(name: &'static str) -> Self {
        Self(Cow::Borrowed(name))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for FamilyName {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        let name = text.trim().to_ascii_lowercase();
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            refuse!("`{text:.40}` is not the name of a family");
        }
        Ok(Self(name.into()))
    }
}

impl TryFrom<String> for FamilyName {
    type Error = BadInput;

    fn try_from(text: String) -> Result<Self, BadInput> {
        text.parse()
    }
}

impl std::fmt::Display for FamilyName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.0)
    }
}

/// It gives the answer away, so it stays on the trainer's side.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub family: FamilyName,
    pub strategy: String,
    pub path: String,
    pub line: usize,
    pub entity: String,
    pub tags: Vec<String>,
    pub complexity: usize,
    /// The model that made the edit.
    pub model: Option<String>,
}

impl Origin {
    /// What the statement of a `ripple` task may not name: the changed symbol, and its file.
    pub fn telling_words(&self) -> [&str; 2] {
        [self.entity.rsplit('.').next().unwrap_or_default(), module_name(&self.path)]
    }
}

/// `b` for `a/b.py`, and for `a/b/mod.rs`.
pub fn module_name(path: &str) -> &str {
    let mut names = path.rsplit('/').map(|it| it.split('.').next().unwrap_or_default());
    let own = names.next().unwrap_or_default();
    if ["__init__", "index", "lib", "mod"].contains(&own) {
        names.next().unwrap_or(own)
    } else {
        own
    }
}
