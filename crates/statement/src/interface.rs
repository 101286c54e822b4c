//! Finds what the hidden tests need of a fix and nobody could guess: new names and exact texts.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use swemill_syntax::{
    Item, ItemKind, Language, Outline, Role, Span, Token, TokenKind, defined_names, encloses,
    hunks, lines, overlaps, tokens,
};
use swemill_task::{Failure, Site, Tree};

use crate::Fix;
use crate::documentation::docs_of;
use crate::labels::Overlap;

/// A shorter text is a word, and not a message.
const MESSAGE: usize = 8;
const LONGEST: usize = 300;
const SIGNATURE: usize = 1000;
const MOST: usize = 60;
/// These are called by the name of their type.
pub const CONSTRUCTORS: [&str; 3] = ["__init__", "constructor", "initialize"];

#[derive(Default)]
pub(crate) struct Interface {
    /// By file: signatures, each with what holds it.
    definitions: BTreeMap<String, Vec<(String, Definition)>>,
    /// By file: new names that define no item, such as fields, variants and keys.
    names: BTreeMap<String, BTreeSet<String>>,
    texts: BTreeSet<String>,
    /// All of those that are new, as a statement would have to write them.
    pub needed: BTreeSet<String>,
}

struct Definition {
    signature: String,
    /// The first paragraph of its documentation, in one line.
    docs: String,
}

/// The names and the contents of the strings in some code.
#[derive(Default)]
pub(crate) struct Used {
    pub names: HashSet<String>,
    pub texts: BTreeSet<String>,
    pub code: String,
}

impl Used {
    fn add(&mut self, language: &Language, text: &[u8], spans: &[Span]) {
        let mut is_inside = vec![false; text.len() + 1];
        spans.iter().for_each(|span| is_inside[span.clone()].fill(true));
        for token in tokens(language, text).into_iter().filter(|it| is_inside[it.span.start]) {
            let word = String::from_utf8_lossy(&text[token.span]);
            self.code += &format!("{word} ");
            match token.kind {
                TokenKind::Name => drop(self.names.insert(word.into_owned())),
                TokenKind::Text => {
                    let inside = word
                        .find(['"', '\'', '`'])
                        .map_or("", |at| word[at..].trim_matches(['"', '\'', '`', '#']));
                    // A backslash joins the lines of a long text.
                    let mut parts = inside.split("\\\n");
                    self.texts.insert(
                        parts.next().into_iter().chain(parts.map(str::trim_start)).collect(),
                    );
                }
                TokenKind::Other => {}
            }
        }
    }

    /// Whether it has `name` as a member or a key, and not only as a variable of its own.
    fn has_member(&self, name: &str) -> bool {
        let forms = [
            format!(". {name} "),
            format!(", {name} = "),
            format!("( {name} = "),
            format!("{{ {name} : "),
            format!(", {name} : "),
        ];
        self.texts.contains(name) || forms.iter().any(|it| self.code.contains(it))
    }

    fn has(&self, name: &str) -> bool {
        self.names.contains(name) || self.texts.contains(name)
    }
}

impl Fix<'_> {
    fn read(&self, tree: &Tree, path: &str) -> Result<std::sync::Arc<[u8]>> {
        Ok(tree.read(path, self.blobs)?.unwrap_or_default())
    }

    /// What the hidden tests add, and all that the tests at `failing` hold.
    pub(crate) fn used_by_tests(&self, failing: &[&Site]) -> Result<Used> {
        let (mut used, mut paths) =
            (Used::default(), BTreeSet::from_iter(self.start.differences(self.tested)));
        paths.extend(failing.iter().map(|it| it.path.clone()));
        for path in paths {
            let (old, new) = (self.read(self.start, &path)?, self.read(self.tested, &path)?);
            let mut spans = Vec::from_iter(hunks(&old, &new).into_iter().map(|it| it.new));
            let Some(language) = Language::of_path(&path) else {
                // Expected output can hold a new key or message.
                for span in spans {
                    used.names.extend(
                        lines::words(&new[span]).map(|it| String::from_utf8_lossy(it).into_owned()),
                    );
                }
                continue;
            };
            if let Some(outline) = Outline::read(language, &new) {
                let own = failing.iter().filter(|it| it.path == path && it.example.is_none());
                spans.extend(
                    own.filter_map(|it| Some(outline.path(&it.names).last()?.span.clone())),
                );
            }
            used.add(language, &new, &spans);
        }
        Ok(used)
    }

    /// By source file: the code that the fix adds.
    pub(crate) fn added(&self) -> Result<BTreeMap<String, Used>> {
        let mut added = BTreeMap::new();
        for path in
            self.start.differences(self.solved).into_iter().filter(|it| self.layout.is_source(it))
        {
            let Some(language) = Language::of_path(&path) else { continue };
            let (old, new) = (self.read(self.start, &path)?, self.read(self.solved, &path)?);
            let tests = Outline::read(language, &new).map_or(Vec::new(), |it| it.test_spans());
            let spans = hunks(&old, &new).into_iter().flat_map(|it| lines::spans(&new, &it.new));
            let spans = spans.filter(|line| !tests.iter().any(|it| encloses(it, line)));
            added.entry(path).or_insert_with(Used::default).add(
                language,
                &new,
                &Vec::from_iter(spans),
            );
        }
        Ok(added)
    }

    /// The names on the lines that the fix changes, and those of its files.
    pub(crate) fn changed_names(&self) -> Result<BTreeSet<String>> {
        let mut changed = Used::default();
        for path in
            self.start.differences(self.solved).iter().filter(|it| self.layout.is_source(it))
        {
            let Some(language) = Language::of_path(path) else { continue };
            let (old, new) = (self.read(self.start, path)?, self.read(self.solved, path)?);
            let (removed, added): (Vec<_>, Vec<_>) =
                hunks(&old, &new).into_iter().map(|it| (it.old, it.new)).unzip();
            changed.add(language, &old, &removed);
            changed.add(language, &new, &added);
            changed.names.extend(path.rsplit('/').next().map(str::to_owned));
        }
        Ok(changed.names.into_iter().collect())
    }

    /// The functions that the fix edits, and that no file of tests names.
    pub(crate) fn inner_functions(&self) -> Result<HashSet<String>> {
        let mut names = HashSet::new();
        for path in
            self.start.differences(self.solved).iter().filter(|it| self.layout.is_source(it))
        {
            let (old, new) = (self.read(self.start, path)?, self.read(self.solved, path)?);
            let outline = Language::of_path(path).and_then(|it| Outline::read(it, &old));
            let edits = hunks(&old, &new);
            let is_edited = |it: &&Item| {
                it.kind == ItemKind::Function
                    && edits.iter().any(|edit| overlaps(&it.span, &edit.old))
            };
            let items = outline.iter().flat_map(|it| it.root.walk());
            names.extend(items.filter(is_edited).map(|it| it.name.clone()));
        }
        for path in self.tested.paths().filter(|it| self.layout.is_test(it)) {
            if Language::of_path(path).is_some() && !names.is_empty() {
                lines::words(&self.read(self.tested, path)?).for_each(|it| _ = names.remove(it));
            }
        }
        Ok(names.iter().map(|it| String::from_utf8_lossy(it).into_owned()).collect())
    }

    pub(crate) fn overlap(&self, added: &BTreeMap<String, Used>, used: &Used) -> Result<Overlap> {
        let mut known = used.code.clone();
        for path in added.keys() {
            known += &String::from_utf8_lossy(&self.read(self.start, path)?);
        }
        Ok(Overlap::new(&String::from_iter(added.values().map(|it| &*it.code)), &known))
    }

    pub(crate) fn interface(
        &self,
        added: &BTreeMap<String, Used>,
        used: &Used,
        failures: &[(Site, Failure)],
    ) -> Result<Interface> {
        let (mut before, mut words, mut sources) = (String::new(), HashSet::new(), Vec::new());
        for path in self.start.paths().filter(|it| Language::of_path(it).is_some()) {
            let text = self.read(self.start, path)?;
            words.extend(lines::words(&text).map(|it| String::from_utf8_lossy(it).into_owned()));
            if let Some(language) = Language::of_path(path).filter(|_| self.layout.is_source(path))
            {
                before += &String::from_utf8_lossy(&text);
                sources.push((language, text));
            }
        }
        // It takes a parse of all the source, and most fixes define nothing that a test calls.
        let defined = LazyCell::new(|| {
            HashSet::<String>::from_iter(
                sources.iter().flat_map(|(language, text)| defined_names(language, text)),
            )
        });
        let missed = HashSet::<&[u8]>::from_iter(
            failures.iter().flat_map(|it| lines::words(it.1.message.as_bytes())),
        );
        let checked = Vec::from_iter(used.texts.iter().map(|it| it.replace('\\', "")));
        let mut interface = Interface::default();
        for (path, new) in added {
            let (was, is) =
                (self.definitions(self.start, path)?, self.definitions(self.solved, path)?);
            let mut shown = String::new();
            for ((owner, name), Definition { signature, docs }) in &is {
                let old = was.get(&(owner.clone(), name.clone()));
                let is_constructor = CONSTRUCTORS.contains(&&**name);
                let is_called = used.has(if is_constructor { owner } else { name });
                // A name that the project has elsewhere is moved or overridden, unless a test misses it here.
                let is_new = || {
                    let has_new_owner =
                        !owner.is_empty() && !owner.contains(' ') && !defined.contains(owner);
                    !defined.contains(name)
                        || has_new_owner
                        || is_constructor
                        || missed.contains(name.as_bytes())
                };
                if is_called
                    && old.map_or_else(is_new, |old| calls_differ(&old.signature, signature))
                {
                    interface
                        .needed
                        .extend((old.is_none() && !is_constructor).then(|| name.clone()));
                    interface.definitions.entry(path.clone()).or_default().push((
                        owner.clone(),
                        Definition {
                            signature: signature.clone(),
                            docs: if old.is_none() { docs.clone() } else { String::new() },
                        },
                    ));
                    shown += &format!("{signature} ");
                }
            }
            let keys =
                new.texts.iter().filter(|it| lines::words(it.as_bytes()).eq([it.as_bytes()]));
            for name in new
                .names
                .iter()
                .chain(keys)
                .filter(|it| it.len() > 2 && used.has(it) && !words.contains(*it))
            {
                // The tests and the fix can both be the first to use something of a library.
                if !self.is_foreign(path, name)? {
                    interface.needed.insert(name.clone());
                    if !lines::words(shown.as_bytes()).any(|it| it == name.as_bytes()) {
                        interface.names.entry(path.clone()).or_default().insert(name.clone());
                    }
                }
            }
            for text in new.texts.iter().filter(|it| {
                it.len() <= LONGEST && it.contains([' ', '-']) && !before.contains(*it)
            }) {
                if shares_message(text, &checked, &before) {
                    interface.needed.insert(text.clone());
                    interface.texts.insert(text.clone());
                }
            }
        }
        Ok(interface)
    }

    /// Whether the fix has `name` only as something that it imports, or calls on something else.
    fn is_foreign(&self, path: &str, name: &str) -> Result<bool> {
        let text = self.read(self.solved, path)?;
        let text = String::from_utf8_lossy(&text);
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let mut places =
            text.match_indices(name).map(|(at, _)| (&text[..at], &text[at + name.len()..]));
        Ok(places.all(|(before, after)| {
            let line = before.rsplit('\n').next().unwrap_or_default().trim_start();
            before.ends_with(is_word)
                || after.starts_with(is_word)
                || ["import ", "from ", "use "].iter().any(|it| line.starts_with(it))
                || before.ends_with(['.', ':']) && !after.trim_start().starts_with('=')
        }))
    }

    /// Each item's signature, by what holds it and its name.
    fn definitions(
        &self,
        tree: &Tree,
        path: &str,
    ) -> Result<BTreeMap<(String, String), Definition>> {
        let (text, mut found) = (self.read(tree, path)?, BTreeMap::new());
        let Some(outline) = Language::of_path(path).and_then(|it| Outline::read(it, &text)) else {
            return Ok(found);
        };
        let code = tokens(outline.language, &text);
        let mut open: Vec<(String, &Item)> =
            outline.root.children.iter().map(|it| (String::new(), it)).collect();
        while let Some((owner, item)) = open.pop() {
            if item.role != Role::Ordinary
                || ![ItemKind::Function, ItemKind::Container, ItemKind::Definition]
                    .contains(&item.kind)
            {
                continue;
            }
            let start = item.definition.start;
            let header = without_comments(&text, &code, start..start + item.header(&text).len());
            // A value, and the inside of a type, are the fix's own business.
            let header = match item.kind {
                ItemKind::Definition => header.split(['=', '{', '\n']).next().unwrap_or_default(),
                _ => &header,
            };
            let signature = Vec::from_iter(header.split_whitespace())
                .join(" ")
                .replace("( ", "(")
                .replace(", )", ")");
            let signature: String =
                signature.trim_end_matches([':', ' ', '{']).chars().take(SIGNATURE).collect();
            let name = String::from_utf8_lossy(&item.name).into_owned();
            if item.kind == ItemKind::Container {
                let inside = if item.subject.is_empty() { &name } else { &signature };
                open.extend(item.children.iter().map(|it| (inside.clone(), it)));
            }
            let docs = docs_of(&text, item, outline.language);
            let first = docs.split("\n\n").next().unwrap_or_default();
            let docs = Vec::from_iter(first.split_whitespace()).join(" ");
            let docs = if docs.len() <= LONGEST { docs } else { String::new() };
            found.entry((owner, name)).or_insert(Definition { signature, docs });
        }
        Ok(found)
    }
}

/// Some code, with a space where it has a comment. `code` is the tokens of the whole text.
fn without_comments(text: &[u8], code: &[Token], span: Span) -> String {
    let inside = code[code.partition_point(|it| it.span.start < span.start)..].iter();
    let (mut bare, mut at) = (String::new(), span.start);
    for Token { span: own, .. } in inside.take_while(|it| it.span.end <= span.end) {
        let gap = &text[at..own.start.max(at)];
        bare.extend((!gap.is_empty()).then_some(if gap.contains(&b'\n') { '\n' } else { ' ' }));
        bare += &String::from_utf8_lossy(&text[own.clone()]);
        at = own.end;
    }
    bare
}

/// Whether two signatures differ in more than the values of their defaults, which can be the fix.
fn calls_differ(old: &str, new: &str) -> bool {
    let bare = |text: &str| {
        Vec::from_iter(
            text.split(',').map(|it| it.split('=').next().unwrap_or_default().trim().to_owned()),
        )
    };
    new.contains('(') && bare(old) != bare(new)
}

/// Whether one of the tests' texts is part of a new message, or holds a fixed part of it.
fn shares_message(message: &str, checked: &[String], before: &str) -> bool {
    let parts = message.split(['{', '}', '%', '$']).filter(|it| it.trim().len() >= MESSAGE);
    let mut held = parts.filter(|part| checked.iter().any(|it| it.contains(part)));
    let mut inside = checked.iter().filter(|it| it.len() >= MESSAGE && message.contains(*it));
    held.any(|it| !before.contains(it)) || inside.any(|it| !before.contains(it))
}

impl Interface {
    /// Whole bodies have many names of their own that a test has by chance.
    pub fn keep_members(&mut self, added: &BTreeMap<String, Used>, used: &Used) {
        for (path, names) in &mut self.names {
            let (kept, dropped) =
                std::mem::take(names).into_iter().partition::<BTreeSet<_>, _>(|it| {
                    used.has_member(it) && added[path].has_member(it)
                });
            (*names, self.needed) = (kept, &self.needed - &dropped);
        }
        self.names.retain(|_, names| !names.is_empty());
        self.needed.extend(self.names.values().flatten().cloned());
    }

    /// For a statement that has the signatures in `shown`.
    pub fn without_definitions(mut self, shown: &str) -> Self {
        let words = HashSet::<_>::from_iter(lines::words(shown.as_bytes()));
        self.definitions.clear();
        self.names.values_mut().for_each(|names| names.retain(|it| !words.contains(it.as_bytes())));
        self.names.retain(|_, names| !names.is_empty());
        self
    }

    /// Leaves out the documentation that `tells` finds the fix in.
    pub fn without_docs(mut self, tells: impl Fn(&str) -> bool) -> Self {
        let all = self.definitions.values_mut().flatten();
        all.filter(|it| tells(&it.1.docs)).for_each(|it| it.1.docs.clear());
        self
    }

    /// Markdown. Empty if the tests need nothing new.
    pub fn text(&self) -> String {
        let code = |text: &str| {
            if text.contains('`') { format!("`` {text} ``") } else { format!("`{text}`") }
        };
        let mut lines = Vec::new();
        for (path, definitions) in &self.definitions {
            for (owner, Definition { signature, docs }) in definitions {
                let owner =
                    if owner.is_empty() { String::new() } else { format!(" in {}", code(owner)) };
                let docs = if docs.is_empty() { String::new() } else { format!(": {docs}") };
                lines.push(format!("- {}{owner} ({path}){docs}\n", code(signature)));
            }
        }
        for (path, names) in &self.names {
            let names = Vec::from_iter(names.iter().take(MOST).map(|it| code(it)));
            lines.push(format!("- New names: {} ({path})\n", names.join(", ")));
        }
        lines.extend(
            self.texts
                .iter()
                .take(MOST)
                .map(|it| format!("- Exact text: {}\n", code(&it.replace('\n', " ")))),
        );
        lines.concat()
    }
}
