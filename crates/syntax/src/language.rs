//! The list of languages, and what each one's manifest says.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::Regex;
use serde::{Deserialize, Deserializer};
use swemill_task::limits::SOURCE_BYTES;
use tree_sitter::{Parser, Tree};

use crate::query::Patterns;
use crate::{code, outline};

macro_rules! language {
    ($name:literal, $grammar:expr) => {
        Language {
            name: $name,
            grammar: $grammar.into(),
            manifest: toml::from_str(language!($name, file "language.toml"))
                .expect("a test reads every manifest"),
            code: (language!($name, file "code.scm"), OnceLock::new()),
            outline: (language!($name, file "outline.scm"), OnceLock::new()),
        }
    };
    ($name:literal, file $file:literal) => {
        include_str!(concat!("../languages/", $name, "/", $file))
    };
}

static LANGUAGES: LazyLock<[Language; 2]> = LazyLock::new(|| {
    [
        language!("python", tree_sitter_python::LANGUAGE),
        language!("rust", tree_sitter_rust::LANGUAGE),
    ]
});

pub struct Language {
    pub name: &'static str,
    pub manifest: Manifest,
    grammar: tree_sitter::Language,
    code: (&'static str, OnceLock<Patterns<code::Kind>>),
    outline: (&'static str, OnceLock<Patterns<outline::Capture>>),
}

/// A language's `language.toml`, whose comments explain the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub extension: String,
    pub comment: String,
    pub null: String,
    pub booleans: [String; 2],
    pub not: String,
    pub poison: String,
    pub empty_body: Option<String>,
    pub examples: ExampleStyle,
    /// Whether a source file can hold tests.
    pub inline_tests: bool,
    #[serde(default)]
    pub typed: bool,
    pub not_shipped: Vec<String>,
    pub chain_links: Vec<String>,
    #[serde(default)]
    pub implicit_members: Pattern,
    #[serde(default)]
    pub implicit_helpers: Pattern,
    #[serde(default)]
    pub private_import: Pattern,
    #[serde(default)]
    pub roles: Roles,
    pub operators: Operators,
}

/// How documentation marks an example that runs as a test.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum ExampleStyle {
    Fenced,
    Prompt,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Roles {
    pub test_attribute: Pattern,
    pub test_only_attribute: Pattern,
    pub hook_attribute: Pattern,
    pub hook_item: Pattern,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Operators {
    /// Those whose operands cannot change places.
    pub ordered: Vec<String>,
    /// Those whose result can be replaced by one operand.
    pub chained: Vec<String>,
    pub change: BTreeMap<String, String>,
    pub flip: BTreeMap<String, String>,
    pub bound: BTreeMap<String, String>,
    pub compound: BTreeMap<String, String>,
}

/// A regular expression. One that a manifest leaves out matches nothing.
#[derive(Default)]
pub struct Pattern(Option<Regex>);

impl Pattern {
    pub fn is_match(&self, text: &[u8]) -> bool {
        self.0.as_ref().is_some_and(|regex| regex.is_match(text))
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let regex = regex::bytes::RegexBuilder::new(&String::deserialize(deserializer)?)
            .unicode(false)
            .build();
        regex.map(|regex| Self(Some(regex))).map_err(serde::de::Error::custom)
    }
}

impl Language {
    pub fn all() -> &'static [Language] {
        &*LANGUAGES
    }

    pub fn named(name: &str) -> Option<&'static Language> {
        Self::all().iter().find(|language| language.name == name)
    }

    pub fn of_path(path: &str) -> Option<&'static Language> {
        let (_, extension) = path.rsplit_once('.')?;
        Self::all().iter().find(|language| language.manifest.extension == extension)
    }

    pub(crate) fn parser(&self) -> Option<Parser> {
        let mut parser = Parser::new();
        parser.set_language(&self.grammar).ok()?;
        Some(parser)
    }

    /// `None` for a file past the limit on size. A tree can hold syntax errors.
    pub fn parse(&self, text: &[u8]) -> Option<Tree> {
        self.parser().filter(|_| text.len() as u64 <= SOURCE_BYTES)?.parse(text, None)
    }

    pub(crate) fn code_patterns(&self) -> &Patterns<code::Kind> {
        self.code.1.get_or_init(|| Patterns::new(&self.grammar, self.code.0))
    }

    pub(crate) fn outline_patterns(&self) -> &Patterns<outline::Capture> {
        self.outline.1.get_or_init(|| Patterns::new(&self.grammar, self.outline.0))
    }
}

#[cfg(test)]
mod tests {
    use super::Language;

    #[test]
    fn every_manifest_and_query_loads() {
        for language in Language::all() {
            assert!(language.code_patterns().len() > 0 && language.outline_patterns().len() > 0);
        }
    }
}
