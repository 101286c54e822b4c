//! A project's source and tests as declarations, and which of them each name leads to.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use swemill_gate::Context;
use swemill_syntax::{
    Declaration, DeclarationKind, Declarations, Language, Mention, Outline, Span, lines,
};
use swemill_task::path::folder_of;
use swemill_task::{Site, TestId};

use crate::shipped;

pub struct File<'a> {
    pub path: &'a str,
    pub language: &'static Language,
    pub text: Arc<[u8]>,
    pub parts: Declarations,
    /// Whether it ships. Such a file can hold tests too.
    pub is_source: bool,
    pub is_test: bool,
    /// The stable tests that it has, each with where it is written.
    pub tests: Vec<(Span, &'a TestId)>,
    imported: HashSet<Vec<u8>>,
    defined: HashSet<Vec<u8>>,
    imports_all: bool,
    /// The name that it gives its package, in a language whose files do.
    package: Option<Vec<u8>>,
    /// The blocks that hold tests, such as a `describe`.
    blocks: Vec<Span>,
}

/// A declaration, or a mention, by its positions in the project and in its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: usize,
    pub at: usize,
}

pub struct Project<'a> {
    pub files: Vec<File<'a>>,
    mentions: HashMap<Vec<u8>, Vec<Place>>,
    /// Those of the source, without its tests.
    definitions: HashMap<Vec<u8>, Vec<Place>>,
    /// The words that can stand before a top-level name and its dot.
    modules: HashSet<Vec<u8>>,
}

impl<'a> Project<'a> {
    pub fn read(context: &'a Context<'a>) -> Result<Self> {
        let Context { solved, workspace, environment, layout, .. } = context;
        let blobs = &workspace.objects;
        let sources = shipped::sources(solved, blobs, &environment.recipe)?.map(|it| Ok(it?.path));
        let sources = sources.collect::<Result<HashSet<_>>>()?;
        let mut sites = BTreeMap::<&str, Vec<(&TestId, &Site)>>::new();
        context.sites.iter().for_each(|it| sites.entry(&it.1.path).or_default().push(it));

        let mut project = Self {
            files: Vec::new(),
            mentions: HashMap::new(),
            definitions: HashMap::new(),
            modules: HashSet::new(),
        };
        let own_name = environment.repository.name.replace('-', "_");
        let words = [&*own_name, "crate super exports"].into_iter().chain(sources.iter().copied());
        project
            .modules
            .extend(words.flat_map(|it| lines::words(it.as_bytes())).map(<[u8]>::to_vec));
        for path in solved.paths() {
            let is_source = sources.contains(path);
            let is_test = !is_source
                && (layout.is_test(path) && !is_sample(path) || sites.contains_key(path));
            let Some(language) = Language::of_path(path).filter(|it| it.manifest.removal.is_some())
            else {
                continue;
            };
            let text = solved.read(path, blobs)?.unwrap_or_default();
            let Some(parts) = Declarations::read(language, &text) else { continue };
            let outline = Outline::read(language, &text);
            let placed = sites.get(path).into_iter().flatten().filter(|it| it.1.example.is_none());
            let (mut tests, mut blocks) = (Vec::new(), Vec::new());
            for (id, site) in placed {
                let mut items = outline.as_ref().map(|it| it.path(&site.names)).unwrap_or_default();
                tests.extend(items.pop().map(|it| (it.span.clone(), *id)));
                blocks.extend(items.iter().map(|it| it.span.clone()));
            }
            blocks.dedup();
            let file = File { blocks, ..File::new(path, language, text.clone(), parts, tests) };
            project.add(file, is_source, is_test);
            swemill_task::check_interrupt()?;
        }
        Ok(project)
    }

    fn add(&mut self, own: File<'a>, is_source: bool, is_test: bool) {
        let file = self.files.len();
        for (at, mention) in own.parts.mentions.iter().enumerate() {
            self.mentions
                .entry(own.text[mention.span.clone()].to_vec())
                .or_default()
                .push(Place { file, at });
        }
        let named = own
            .parts
            .all
            .iter()
            .enumerate()
            .filter(|(_, it)| is_source && !it.is_test && !it.name.is_empty());
        named.for_each(|(at, it)| {
            self.definitions.entry(it.name.clone()).or_default().push(Place { file, at })
        });
        self.files.push(File { is_source, is_test, ..own });
    }

    pub fn declaration(&self, place: Place) -> &Declaration {
        &self.files[place.file].parts.all[place.at]
    }

    pub fn mention(&self, place: Place) -> &Mention {
        &self.files[place.file].parts.mentions[place.at]
    }

    /// The innermost declaration that holds a mention.
    pub fn holder(&self, mention: Place) -> Place {
        Place { at: self.mention(mention).within, ..mention }
    }

    /// A declaration and those around it, innermost first.
    pub fn lineage(&self, place: Place) -> impl Iterator<Item = Place> {
        self.files[place.file].parts.lineage(place.at).map(move |at| Place { at, ..place })
    }

    pub fn is_test_code(&self, declaration: Place) -> bool {
        self.files[declaration.file].is_test || self.declaration(declaration).is_test
    }

    /// Whether a declaration ships.
    pub fn is_source(&self, declaration: Place) -> bool {
        self.files[declaration.file].is_source && !self.declaration(declaration).is_test
    }

    pub fn declarations(&self) -> impl Iterator<Item = Place> {
        let own = |(file, it): (usize, &File<'_>)| {
            (0..it.parts.all.len()).map(move |at| Place { file, at })
        };
        self.files.iter().enumerate().flat_map(own)
    }

    pub fn defining(&self, name: &[u8]) -> &[Place] {
        self.definitions.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn naming(&self, name: &[u8]) -> &[Place] {
        self.mentions.get(name).map_or(&[], Vec::as_slice)
    }

    /// The mentions that can stand for a declaration.
    pub fn uses(&self, declaration: Place) -> impl Iterator<Item = Place> {
        let all = self.naming(&self.declaration(declaration).name).iter().copied();
        all.filter(move |it| !self.mention(*it).is_module && self.refers(*it, declaration))
    }

    /// It goes by names and imports, and knows no types.
    pub fn refers(&self, mention: Place, target: Place) -> bool {
        let (from, to) = (&self.files[mention.file], &self.files[target.file]);
        let (Mention { qualifier, within, .. }, declaration) =
            (self.mention(mention), self.declaration(target));
        let name = &declaration.name;
        let qualifier = qualifier.clone().map(|it| &from.text[it]);
        let shares_folder =
            to.language.manifest.removal.as_ref().is_some_and(|it| it.shares_folder);
        if declaration.is_member {
            let is_sibling = mention.file == target.file
                && from.parts.all[*within].kind == DeclarationKind::Other
                && declaration.parent.is_some_and(|it| from.parts.all[*within].parent == Some(it));
            let is_field = self
                .mention(mention)
                .qualifier
                .as_ref()
                .is_some_and(|it| from.text[..it.start].ends_with(b"."));
            let is_package = |it: &[u8]| shares_folder && !is_field && from.imported.contains(it);
            return qualifier.is_some_and(|it| !is_package(it)) || is_sibling;
        }
        match qualifier {
            Some(module) if shares_folder => {
                to.package.as_deref() == Some(module) && from.imported.contains(module)
            }
            Some(module) => {
                let is_distinct = name.iter().any(|it| it.is_ascii_uppercase() || *it == b'_');
                let is_path = from.text[..self.mention(mention).span.start].ends_with(b"::");
                let is_known = is_path || module == b"exports" || from.imported.contains(module);
                is_known && (self.modules.contains(module) || is_distinct && !is_path)
            }
            None if mention.file == target.file => true,
            None if from.defined.contains(name) => false,
            None if shares_folder => folder_of(from.path) == folder_of(to.path),
            None => from.imports_all || from.imported.contains(name) || from.is_test && to.is_test,
        }
    }
}

impl<'a> File<'a> {
    fn new(
        path: &'a str,
        language: &'static Language,
        text: Arc<[u8]>,
        parts: Declarations,
        tests: Vec<(Span, &'a TestId)>,
    ) -> Self {
        let imports = || {
            parts.all.iter().filter(|it| {
                matches!(it.kind, DeclarationKind::Import | DeclarationKind::Boilerplate)
            })
        };
        let mut imported = HashSet::from_iter(
            imports().flat_map(|it| lines::words(&text[it.header.clone()])).map(<[u8]>::to_vec),
        );
        // Python and Rust can import inside a function.
        let is_import = |line: &&[u8]| {
            [&b"from "[..], b"use "].iter().any(|it| line.trim_ascii_start().starts_with(it))
        };
        imported.extend(
            text.split(|it| *it == b'\n')
                .filter(is_import)
                .flat_map(lines::words)
                .map(<[u8]>::to_vec),
        );
        let is_top = |it: &&Declaration| !it.is_member && it.parent.is_none();
        Self {
            imports_all: imports().any(|it| text[it.header.clone()].contains(&b'*')),
            defined: parts.all.iter().filter(is_top).map(|it| it.name.clone()).collect(),
            package: parts
                .all
                .iter()
                .find(|it| it.kind == DeclarationKind::Boilerplate)
                .and_then(|it| lines::words(&text[it.header.clone()]).last())
                .map(<[u8]>::to_vec),
            blocks: Vec::new(),
            is_source: false,
            is_test: false,
            imported,
            path,
            language,
            text,
            parts,
            tests,
        }
    }

    /// The tests of the innermost block that holds a byte. A block around the whole file counts only
    /// where a compiler would refuse it for a missing name.
    pub fn tests_around(&self, byte: usize) -> Vec<&'a TestId> {
        let block = self.blocks.iter().filter(|it| it.contains(&byte)).min_by_key(|it| it.len());
        let inside =
            self.tests.iter().filter(|it| block.is_some_and(|own| own.contains(&it.0.start)));
        let tests = Vec::from_iter(inside.map(|it| it.1));
        match self.language.manifest.typed || tests.len() < self.tests.len() {
            true => tests,
            false => Vec::new(),
        }
    }

    /// The tests whose text holds a byte. The cases of one function share it.
    pub fn tests_at(&self, byte: usize) -> impl Iterator<Item = &'a TestId> {
        self.tests.iter().filter(move |it| it.0.contains(&byte)).map(|it| it.1)
    }
}

/// Whether a file shows how the project is used.
pub fn is_sample(path: &str) -> bool {
    path.split('/').any(|it| ["example", "examples", "sample", "samples"].contains(&it))
}
