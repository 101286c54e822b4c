//! What a runner decides by, and can decide, about a file that a patch has changed.

use std::collections::{BTreeSet, HashMap};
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
    /// The words of the patch's code, each with up to two files that hold it. It starts empty.
    pub new_words: OnceLock<HashMap<String, Vec<String>>>,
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
    /// The file is as the task has it, unless the patch changes only lines that start with these words.
    LinesStarting(&'static [&'static str]),
    /// The tests inside a source file are as the task has them.
    Splice(&'static Language),
}

impl Restoration<'_> {
    /// Whether code that the patch has written outside the file `own` holds `name`, as an import would.
    pub(crate) fn is_named_by_new_code(&self, name: &str, own: &str, patched: &Tree) -> bool {
        let words = self.new_words.get_or_init(|| {
            let is_code =
                |path: &String| Language::of_path(path).is_some() && !self.layout.is_test(path);
            let mut words = HashMap::<_, Vec<String>>::new();
            for path in self.start.differences(patched).into_iter().filter(is_code) {
                // A patch's own files are in memory.
                let text = patched.get(&path).and_then(|it| it.unsaved.clone()).unwrap_or_default();
                let text = String::from_utf8_lossy(&text);
                let whole = text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
                for word in whole.flat_map(|it| [it, it.rsplit_once('.').map_or(it, |it| it.0)]) {
                    let files = words.entry(word.to_owned()).or_default();
                    files.extend((files.len() < 2 && !files.contains(&path)).then(|| path.clone()));
                }
            }
            words
        });
        words.get(name).is_some_and(|files| files.iter().any(|it| it != own))
    }
}
