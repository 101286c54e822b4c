//! What a runner decides by, and can decide, about a file that a patch has changed.

use std::collections::{BTreeSet, HashSet};
use std::sync::OnceLock;

use swemill_syntax::Language;
use swemill_task::{Blobs, FlagKind, Layout, Tree};

pub struct Restoration<'a> {
    pub runner: &'a str,
    pub blobs: &'a dyn Blobs,
    pub start: &'a Tree,
    /// `start` with the hidden tests.
    pub tested: &'a Tree,
    pub layout: &'a Layout,
    /// Files that hold tests though the layout does not say so.
    pub test_files: &'a BTreeSet<String>,
    /// The top-level modules that the environment supplies.
    pub modules: &'a BTreeSet<String>,
    /// Whether examples in documentation run as tests.
    pub with_examples: bool,
    /// Whether a path is a tool's output, given which other paths exist.
    pub is_derived: &'a dyn Fn(&str, &Tree) -> bool,
    /// It starts empty, and holds for one patch.
    pub new_words: OnceLock<HashSet<String>>,
}

pub(crate) enum Rule {
    /// The file is as the task has it.
    Undo(Option<FlagKind>),
    /// These dotted keys are as the task has them; `*` stands for any key.
    TomlKeys(&'static [&'static str]),
    JsonKeys(&'static [&'static str]),
    IniSections(&'static [&'static str]),
    /// The file is as the task has it, unless the patch only adds its new source files to it.
    SourceList,
    /// The tests inside a source file are as the task has them.
    Splice(&'static Language),
}

impl Restoration<'_> {
    /// Whether code that the patch has written holds `name`, as an import of a file would.
    pub(crate) fn is_named_by_new_code(&self, name: &str, patched: &Tree) -> bool {
        let words = self.new_words.get_or_init(|| {
            let is_code =
                |path: &&String| Language::of_path(path).is_some() && !self.layout.is_test(path);
            let changed = self.start.differences(patched);
            // A patch's own files are in memory.
            let texts =
                changed.iter().filter(is_code).filter_map(|it| patched.get(it)?.unsaved.clone());
            let mut words = HashSet::new();
            for text in texts {
                let text = String::from_utf8_lossy(&text);
                for word in text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c)) {
                    words.insert(word.rsplit_once('.').map_or(word, |it| it.0).to_owned());
                    words.insert(word.to_owned());
                }
            }
            words
        });
        words.contains(name)
    }
}
