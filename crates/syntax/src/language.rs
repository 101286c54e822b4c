//! The list of languages, and what each one's manifest says.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, OnceLock};

use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;
use swemill_task::limits::SOURCE_BYTES;
use tree_sitter::{Parser, Tree};

use crate::captures::{Capture, Kind};
use crate::query::Patterns;
use crate::recent::Recent;

/// A folder's name, its grammar, and perhaps a folder whose queries come before its own.
macro_rules! language {
    ($name:literal, $grammar:expr $(, $parent:literal)?) => {
        Language {
            name: $name,
            grammar: $grammar.into(),
            manifest: Manifest::read(&[$(data!($parent, "language.toml"),)? data!($name, "language.toml")]),
            code: (concat!($(data!($parent, "code.scm"),)? data!($name, "code.scm")), OnceLock::new()),
            outline: (
                concat!($(data!($parent, "outline.scm"),)? data!($name, "outline.scm")),
                OnceLock::new(),
            ),
        }
    };
}

macro_rules! data {
    ($folder:literal, $file:literal) => {
        include_str!(concat!("../languages/", $folder, "/", $file))
    };
}

static LANGUAGES: LazyLock<Vec<Language>> = LazyLock::new(|| {
    vec![
        language!("python", tree_sitter_python::LANGUAGE),
        language!("javascript", tree_sitter_javascript::LANGUAGE),
        language!("typescript", tree_sitter_typescript::LANGUAGE_TYPESCRIPT, "javascript"),
        language!("go", tree_sitter_go::LANGUAGE),
        language!("rust", tree_sitter_rust::LANGUAGE),
        language!("java", tree_sitter_java::LANGUAGE),
        language!("kotlin", tree_sitter_kotlin_ng::LANGUAGE),
        language!("c", tree_sitter_c::LANGUAGE),
        language!("cpp", tree_sitter_cpp::LANGUAGE, "c"),
        language!("csharp", tree_sitter_c_sharp::LANGUAGE),
        language!("ruby", tree_sitter_ruby::LANGUAGE),
        language!("php", tree_sitter_php::LANGUAGE_PHP),
        language!("scala", tree_sitter_scala::LANGUAGE),
        language!("swift", tree_sitter_swift::LANGUAGE),
        language!("dart", tree_sitter_dart::LANGUAGE),
        language!("elixir", tree_sitter_elixir::LANGUAGE),
        language!("julia", tree_sitter_julia::LANGUAGE),
        language!("lua", tree_sitter_lua::LANGUAGE),
        language!("ocaml", tree_sitter_ocaml::LANGUAGE_OCAML),
        language!("r", tree_sitter_r::LANGUAGE),
        language!("clojure", tree_sitter_clojure_orchard::LANGUAGE),
    ]
});

/// TypeScript with JSX, which has a grammar of its own.
static TSX: LazyLock<Language> =
    LazyLock::new(|| language!("typescript", tree_sitter_typescript::LANGUAGE_TSX, "javascript"));

pub struct Language {
    pub name: &'static str,
    pub manifest: Manifest,
    grammar: tree_sitter::Language,
    code: (&'static str, OnceLock<Patterns<Kind>>),
    outline: (&'static str, OnceLock<Patterns<Capture>>),
}

/// A language's `language.toml`, whose comments explain the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// The usual one comes first.
    pub extensions: Vec<String>,
    /// The other languages that one build and one suite can hold.
    #[serde(default)]
    pub kin: Vec<String>,
    pub comment: String,
    /// What stands before and after a comment that every dialect takes, if `comment` will not do.
    pub block_comment: Option<[String; 2]>,
    /// What the grammar cannot read. The pattern's groups are parsed as blanks.
    #[serde(default)]
    unparsed: Pattern,
    /// `break` and `continue`, if they have other names.
    pub jumps: Option<[String; 2]>,
    #[serde(default)]
    pub indented: bool,
    /// What to put before and after an entity that does not parse by itself.
    #[serde(default)]
    pub contexts: Vec<[String; 2]>,
    /// The start of an item that runs before each test.
    #[serde(default)]
    pub set_up: Pattern,
    pub null: String,
    pub booleans: [String; 2],
    pub not: String,
    pub poison: String,
    pub stub: String,
    /// The same for a body that is captured as `@result`.
    #[serde(default)]
    pub result_stub: String,
    pub empty_body: Option<String>,
    /// The name under which an import needs no use, where one that has none does not compile.
    pub unused_import: Option<String>,
    /// The start of a function that no other project can call.
    #[serde(default)]
    pub private: Pattern,
    /// The start of a function that cannot have a stub for a body, or runs before any test.
    #[serde(default)]
    pub needs_body: Pattern,
    #[serde(default)]
    pub examples: ExampleStyle,
    /// An item named `NAME` that does nothing but hold the documentation `DOCS`, so that its examples run.
    pub example_holder: Option<String>,
    /// Whether a source file can hold tests.
    #[serde(default)]
    pub inline_tests: bool,
    #[serde(default)]
    pub typed: bool,
    #[serde(default)]
    pub not_shipped: Vec<String>,
    #[serde(default)]
    pub chain_links: Vec<String>,
    #[serde(default)]
    pub implicit_members: Pattern,
    #[serde(default)]
    pub implicit_helpers: Pattern,
    #[serde(default)]
    pub private_import: Pattern,
    /// A statement that runs one `BODY` or the other, by a `CONDITION`. A tab is one indentation.
    pub if_else: Option<String>,
    /// `None` for a language from which no feature is taken out.
    pub removal: Option<crate::declarations::RemovalRules>,
    #[serde(default)]
    pub roles: Roles,
    /// What is not in its own table is as in its parent's, or else as in `checks.toml`.
    pub checks: Checks,
    #[serde(default = "usual_operators")]
    pub operators: Operators,
    /// Entries of `operators.flip` in which it differs from the usual.
    #[serde(default)]
    flips: BTreeMap<String, String>,
}

fn usual_operators() -> Operators {
    toml::from_str(data!(".", "operators.toml")).expect("a test reads every manifest")
}

impl Manifest {
    /// `texts` are the parent's manifest, if there is one, and then the language's own.
    fn read(texts: &[&str]) -> Self {
        let read = || -> Result<Self, toml::de::Error> {
            let mut checks: toml::Table = toml::from_str(data!(".", "checks.toml"))?;
            let mut table = toml::Table::new();
            for text in texts {
                let inherited = table.remove("removal");
                table = toml::from_str(text)?;
                inherited.into_iter().for_each(|it| _ = table.entry("removal").or_insert(it));
                let own = table.get("checks").and_then(toml::Value::as_table);
                checks.extend(own.cloned().unwrap_or_default());
            }
            table.insert("checks".to_owned(), checks.into());
            table.try_into()
        };
        let mut manifest = read().expect("a test reads every manifest");
        manifest.operators.flip.append(&mut manifest.flips);
        manifest
    }
}

/// How documentation marks an example that runs as a test.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum ExampleStyle {
    #[default]
    Fenced,
    Prompt,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Roles {
    /// What stands before the body of a test.
    pub test_header: Pattern,
    pub test_attribute: Pattern,
    pub test_only_attribute: Pattern,
    pub hook_attribute: Pattern,
    pub hook_item: Pattern,
}

/// How tests check things. `checks.toml` explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Checks {
    pub assertion: Pattern,
    pub equality: Pattern,
    pub tolerant: Pattern,
    pub equality_operators: Vec<String>,
    pub loose: Pattern,
    pub remark: Pattern,
    pub observer: Pattern,
    pub constant: Pattern,
    pub expected_name: Pattern,
    pub label_name: Pattern,
    pub about_errors: Pattern,
    pub reads_errors: Pattern,
    pub generates_inputs: Pattern,
    pub registration: Pattern,
    pub inherits_tests: bool,
    #[serde(default)]
    pub result_follows: Vec<String>,
    #[serde(default)]
    pub keyed_equality: Pattern,
    #[serde(default)]
    pub matcher: Pattern,
    pub takes_matcher: Option<Pattern>,
    #[serde(default)]
    pub given_equality: Pattern,
    #[serde(default)]
    pub table_test: Pattern,
    #[serde(default)]
    pub expected_output: Pattern,
    #[serde(default)]
    pub expected_mark: Pattern,
    #[serde(default)]
    pub row_calls: Pattern,
    #[serde(default)]
    pub row_lists: Pattern,
    #[serde(default)]
    pub row: Pattern,
    #[serde(default)]
    pub cells: Pattern,
    #[serde(default)]
    pub provider: Pattern,
    #[serde(default)]
    pub hook: Pattern,
    #[serde(default)]
    pub telling_calls: Vec<(Pattern, String)>,
    pub telling_statement: Option<(Pattern, String)>,
    #[serde(default)]
    pub silent_assertion: Pattern,
    pub telling_operand: TellingOperand,
    pub guarded_step: Option<Pattern>,
    pub usage: Option<String>,
    pub entry_point: Option<Pattern>,
    pub disabled: Option<[String; 2]>,
    pub other_value: Option<String>,
    pub contradictions: Vec<(Pattern, String)>,
    pub framework_failures: Vec<(Pattern, String)>,
    pub failure: Option<String>,
    pub crash_guard: Option<(Pattern, String)>,
    pub row_names: Option<(Pattern, String)>,
    pub receiver: Option<Pattern>,
    #[serde(default)]
    pub receiver_calls: Vec<(Pattern, String)>,
}

/// Expressions that print RESULT and give it on.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TellingOperand {
    pub number: String,
    pub text: String,
}

impl Checks {
    /// Whether a compiler checks a test's types and unused names. That is why its checks are turned
    /// off, and not taken out.
    pub fn are_compiled(&self) -> bool {
        self.disabled.is_some()
    }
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
#[derive(Default, Deserialize)]
#[serde(from = "String")]
pub struct Pattern(String, OnceLock<Option<Regex>>);

impl From<String> for Pattern {
    fn from(source: String) -> Self {
        Self(source, OnceLock::new())
    }
}

impl Pattern {
    pub fn is_match(&self, text: &[u8]) -> bool {
        self.regex().is_some_and(|regex| regex.is_match(text))
    }

    /// The replacement of the first rule that matches, with its groups filled in.
    pub(crate) fn first_expansion(rules: &[(Self, String)], text: &[u8]) -> Option<String> {
        rules.iter().find_map(|(pattern, replacement)| {
            let mut new = Vec::new();
            pattern.regex()?.captures(text)?.expand(replacement.as_bytes(), &mut new);
            String::from_utf8(new).ok()
        })
    }

    pub(crate) fn regex(&self) -> Option<&Regex> {
        let compile = || {
            RegexBuilder::new(&self.0)
                .unicode(false)
                .build()
                .expect("a test compiles every pattern")
        };
        self.1.get_or_init(|| (!self.0.is_empty()).then(compile)).as_ref()
    }
}

impl Language {
    /// Patterns for the files of any language that others have written, or that a tool has.
    pub fn not_shipped() -> Vec<&'static str> {
        Self::all().iter().flat_map(|it| &it.manifest.not_shipped).map(String::as_str).collect()
    }

    pub fn all() -> &'static [Language] {
        &LANGUAGES
    }

    pub fn named(name: &str) -> Option<&'static Language> {
        Self::all().iter().find(|language| language.name == name)
    }

    pub fn of_path(path: &str) -> Option<&'static Language> {
        let (_, extension) = path.rsplit_once('.')?;
        Self::all()
            .iter()
            .find(|language| language.manifest.extensions.iter().any(|it| it == extension))
            .or_else(|| (extension == "tsx").then(|| &*TSX))
    }

    /// The language of `path`, if a project in the language `name` builds and tests it too.
    pub fn of_path_in(path: &str, name: &str) -> Option<&'static Language> {
        Self::of_path(path)
            .filter(|it| it.name == name || it.manifest.kin.iter().any(|kin| kin == name))
    }

    pub(crate) fn parser(&self) -> Option<Parser> {
        let mut parser = Parser::new();
        parser.set_language(&self.grammar).ok()?;
        Some(parser)
    }

    /// `None` for a file past the limit on size. A tree can hold syntax errors.
    pub fn parse(&self, text: &[u8]) -> Option<Tree> {
        self.parser()
            .filter(|_| text.len() as u64 <= SOURCE_BYTES)?
            .parse(self.readable(text), None)
    }

    /// The same, for a text that is likely to be parsed again soon.
    pub(crate) fn parse_recent(&self, text: &[u8]) -> Option<Tree> {
        static RECENT: Recent<Tree> = Recent::new(1 << 20);
        RECENT.get(self.name, text, || self.parse(text).map(Arc::new)).as_deref().cloned()
    }

    /// `text` as the grammar gets it, with every byte in its place.
    pub(crate) fn readable<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let mut readable = Cow::Borrowed(text);
        for found in
            self.manifest.unparsed.regex().into_iter().flat_map(|it| it.captures_iter(text))
        {
            found
                .iter()
                .skip(1)
                .flatten()
                .for_each(|group| readable.to_mut()[group.range()].fill(b' '));
        }
        readable
    }

    pub(crate) fn code_patterns(&self) -> &Patterns<Kind> {
        self.code.1.get_or_init(|| Patterns::new(&self.grammar, self.code.0))
    }

    pub(crate) fn outline_patterns(&self) -> &Patterns<Capture> {
        self.outline.1.get_or_init(|| Patterns::new(&self.grammar, self.outline.0))
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::*;

    #[test]
    fn every_manifest_and_query_loads() {
        let loads = |language: &Language| {
            let Manifest {
                set_up,
                unparsed,
                implicit_members,
                implicit_helpers,
                private_import,
                roles,
                ..
            } = &language.manifest;
            let Roles {
                test_header,
                test_attribute,
                test_only_attribute,
                hook_attribute,
                hook_item,
            } = roles;
            let patterns = [
                unparsed,
                set_up,
                implicit_members,
                implicit_helpers,
                private_import,
                test_header,
                test_attribute,
                test_only_attribute,
                hook_attribute,
                hook_item,
            ];
            let checks = &language.manifest.checks;
            let of_checks = [
                &checks.assertion,
                &checks.equality,
                &checks.loose,
                &checks.remark,
                &checks.observer,
                &checks.constant,
                &checks.expected_name,
                &checks.label_name,
                &checks.about_errors,
                &checks.reads_errors,
                &checks.generates_inputs,
            ];
            let contradictions = checks
                .contradictions
                .iter()
                .chain(&checks.crash_guard)
                .chain(&checks.row_names)
                .chain(&checks.receiver_calls)
                .map(|it| &it.0)
                .chain(&checks.receiver);
            let patterns =
                Vec::from_iter(patterns.into_iter().chain(of_checks).chain(contradictions));
            language.code_patterns().len() > 0
                && language.outline_patterns().len() > 0
                && !patterns.iter().any(|it| it.is_match(b""))
        };
        let is_broken = |language: &&Language| {
            !catch_unwind(AssertUnwindSafe(|| loads(language))).unwrap_or(false)
        };
        assert_eq!(
            Vec::from_iter(
                Language::all().iter().chain([&*TSX]).filter(is_broken).map(|it| it.name)
            ),
            [""; 0]
        );
    }
}
