//! The declarations of a feature that its tests use, with their documentation and without their bodies.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use swemill_model::answer::fenced;
use swemill_statement::CONSTRUCTORS;
use swemill_syntax::{Declaration, DeclarationKind, Span, lines};
use swemill_task::TestId;
use swemill_task::path::folder_of;

use super::extent::{Extent, size};
use super::project::{File, Place, Project};

/// How much of each declaration's documentation is quoted.
#[derive(Clone, Copy, PartialEq)]
enum Docs {
    All,
    /// Up to so many lines.
    Start(usize),
}

pub struct Interface<'a> {
    project: &'a Project<'a>,
    extent: &'a Extent,
    /// The words of the hidden tests, and of the helpers and imports in their files.
    used: HashSet<&'a [u8]>,
    /// The files that hold those tests.
    test_files: BTreeSet<usize>,
    shown: BTreeSet<Place>,
}

impl<'a> Interface<'a> {
    pub fn new(project: &'a Project<'a>, extent: &'a Extent, hidden: &BTreeSet<TestId>) -> Self {
        let (mut used, mut test_files) = (HashSet::new(), BTreeSet::new());
        for (at, file) in project.files.iter().enumerate() {
            for (span, _) in file.tests.iter().filter(|it| hidden.contains(it.1)) {
                test_files.insert(at);
                used.extend(lines::words(&file.text[span.clone()]));
            }
        }
        for helper in extent.tests(project).helpers {
            used.extend(lines::words(
                &project.files[helper.file].text[project.declaration(helper).span.clone()],
            ));
        }
        let mut interface = Self { project, extent, used, test_files, shown: BTreeSet::new() };
        let own = Vec::from_iter(
            project
                .declarations()
                .filter(|it| extent.holds(project, *it) && project.is_source(*it)),
        );
        // A signature can name a further type of the feature.
        loop {
            let more = Vec::from_iter(
                own.iter()
                    .copied()
                    .filter(|it| !interface.shown.contains(it) && interface.is_needed(*it)),
            );
            if more.is_empty() {
                return interface;
            }
            interface.shown.extend(more);
        }
    }

    fn is_needed(&self, place: Place) -> bool {
        let project = self.project;
        let Declaration { name, parent, receiver, is_public, is_member, kind, .. } =
            project.declaration(place);
        let is_named_by = |span: &Span, file: usize, name: &[u8]| {
            lines::words(&project.files[file].text[span.clone()]).any(|it| it == name)
        };
        let is_owner_shown = match (parent.map(|at| Place { at, ..place }), receiver) {
            (Some(parent), _) => {
                self.shown.contains(&parent) || !self.extent.holds(project, parent)
            }
            (_, Some(receiver)) => {
                let mut types = self.extent.named.iter().filter(|it| {
                    is_named_by(receiver, place.file, &project.declaration(**it).name)
                });
                types.all(|it| self.shown.contains(it) || project.declaration(*it).is_member)
            }
            _ => true,
        };
        let is_in_signature = || {
            let shown = self
                .shown
                .iter()
                .filter(|it| project.declaration(**it).kind != DeclarationKind::Other);
            !is_member
                && shown
                    .into_iter()
                    .any(|it| is_named_by(&project.declaration(*it).header, it.file, name))
        };
        *is_public
            && is_owner_shown
            && *kind != DeclarationKind::Import
            && match name.is_empty() {
                true => receiver.is_some(),
                false => {
                    self.used.contains(&**name)
                        || CONSTRUCTORS.iter().any(|it| it.as_bytes() == name)
                        || is_in_signature()
                }
            }
    }

    /// The names to ask for, the largest first.
    pub fn names(&self) -> Vec<String> {
        let project = self.project;
        let is_asked_for = |it: &&Place| {
            self.extent.declarations.contains(it)
                && self.extent.named.contains(it)
                && self.used.contains(&*project.declaration(**it).name)
        };
        let mut places = Vec::from_iter(self.shown.iter().filter(is_asked_for));
        places.sort_by_key(|it| {
            (!self.extent.main.contains(it), std::cmp::Reverse(size(project, **it)))
        });
        let name = |place: &Place| {
            let names = project
                .lineage(*place)
                .map(|it| String::from_utf8_lossy(&project.declaration(it).name).into_owned());
            Vec::from_iter(Vec::from_iter(names.filter(|it| !it.is_empty())).into_iter().rev())
                .join(".")
        };
        let mut seen = BTreeSet::new();
        places.into_iter().map(name).filter(|it| seen.insert(it.clone())).collect()
    }

    /// In Markdown, from the fullest version to the shortest.
    pub fn texts(&self) -> Vec<String> {
        [Docs::All, Docs::Start(20), Docs::Start(8), Docs::Start(2), Docs::Start(0)]
            .map(|it| self.text(it))
            .into()
    }

    fn text(&self, docs: Docs) -> String {
        let project = self.project;
        let mut files = BTreeMap::<usize, BTreeSet<usize>>::new();
        for place in &self.shown {
            files.entry(place.file).or_default().extend(project.lineage(*place).map(|it| it.at));
        }
        let mut sections = BTreeMap::<_, Vec<String>>::new();
        for (at, shown) in files {
            let file = &project.files[at];
            let tops = shown.iter().filter(|it| file.parts.all[**it].parent.is_none());
            let code = tops.map(|it| self.code(Place { file: at, at: *it }, &shown, docs));
            sections.entry((self.whereabouts(at), file.language.name)).or_default().extend(code);
        }
        let section = |((place, language), code): ((String, &str), Vec<String>)| {
            format!("{place}\n\n{}\n", fenced(&code.join("\n\n"), language))
        };
        Vec::from_iter(sections.into_iter().map(section)).join("\n")
    }

    /// A file is named only if the tests depend on it.
    fn whereabouts(&self, at: usize) -> String {
        let (project, file) = (self.project, &self.project.files[at]);
        if file.language.manifest.removal.as_ref().is_some_and(|it| it.shares_folder) {
            let folder = folder_of(file.path);
            return if folder.is_empty() {
                "In the root package:".to_owned()
            } else {
                format!("In the package `{folder}`:")
            };
        } else if self.test_files.contains(&at) {
            return format!(
                "In `{}`. Tests will be added to that file, and expect it to import {}:",
                file.path,
                self.imports_in_use(file)
            );
        }
        let is_export = |it: &Place| {
            let holder = project.holder(*it);
            it.file != at
                && project.is_source(holder)
                && project.declaration(holder).kind == DeclarationKind::Import
                && swemill_task::module_name(project.files[it.file].path)
                    != swemill_task::path::stem_of(project.files[it.file].path)
        };
        let own =
            self.shown.iter().filter(|it| it.file == at && !project.declaration(**it).is_member);
        let module = swemill_task::module_name(file.path).as_bytes();
        let passes_all_on = |it: &Place| {
            project.files[it.file].text[project.declaration(project.holder(*it)).header.clone()]
                .contains(&b'*')
        };
        let exporters = own
            .flat_map(|it| project.uses(*it))
            .chain(project.naming(module).iter().copied().filter(passes_all_on))
            .filter(is_export);
        let has_shown_name = |import: Place| {
            let mut words = lines::words(
                &project.files[import.file].text[project.declaration(import).header.clone()],
            );
            words.any(|word| self.shown.iter().any(|it| project.declaration(*it).name == word))
        };
        let mut imports = project.naming(module).iter().map(|it| project.holder(*it));
        let is_imported = imports.any(|it| {
            self.test_files.contains(&it.file)
                && project.declaration(it).kind == DeclarationKind::Import
                && has_shown_name(it)
        });
        let mut mentions =
            project.naming(module).iter().filter(|it| self.test_files.contains(&it.file));
        let is_qualifier = mentions.any(|it| {
            let after = &project.files[it.file].text[project.mention(*it).span.end..];
            project.declaration(project.holder(*it)).kind != DeclarationKind::Import
                && (after.starts_with(b".") || after.starts_with(b"::"))
        });
        match exporters.map(|it| project.files[it.file].path).min_by_key(|it| it.len()) {
            Some(root) if !is_imported && !is_qualifier => {
                format!("Exported from `{root}`:")
            }
            Some(root) => format!(
                "In `{}`, and exported from `{root}` as the other names there are:",
                file.path
            ),
            None => format!("In `{}`:", file.path),
        }
    }

    /// The names that tests inside a file of source get from that file's imports.
    fn imports_in_use(&self, file: &File<'_>) -> String {
        let imports =
            file.parts.all.iter().filter(|it| it.kind == DeclarationKind::Import && !it.is_test);
        let lines =
            imports.map(|it| String::from_utf8_lossy(&file.text[it.header.clone()]).into_owned());
        let is_used = |line: &String| {
            line.split([',', '}', ';'])
                .filter_map(|it| lines::words(it.as_bytes()).last())
                .any(|it| self.used.contains(it))
        };
        let lines = Vec::from_iter(
            lines
                .filter(is_used)
                .map(|it| format!("`{}`", Vec::from_iter(it.split_whitespace()).join(" "))),
        );
        if lines.is_empty() { "nothing".to_owned() } else { lines.join(", ") }
    }

    fn code(&self, place: Place, shown: &BTreeSet<usize>, docs: Docs) -> String {
        let (file, declaration) =
            (&self.project.files[place.file], self.project.declaration(place));
        let Declaration { span, header, docstring, kind, .. } = declaration;
        let text = |span: Span| {
            let from = Some(lines::start(&file.text, span.start))
                .filter(|it| lines::is_blank(&file.text[*it..span.start]));
            String::from_utf8_lossy(&file.text[from.unwrap_or(span.start)..span.end])
                .replace("\r\n", "\n")
                .trim_end()
                .to_owned()
        };
        let is_new = self.extent.holds(self.project, place);
        let (indented, mut parts) = (file.language.manifest.indented, Vec::new());
        if is_new {
            parts.push(shortened(&text(span.start..header.start), docs));
        }
        let head = text(header.clone());
        parts.push(match kind {
            DeclarationKind::Holder if !indented => format!("{head} {{"),
            DeclarationKind::Other => self.outline(&text(header.start..span.end), declaration),
            _ => head,
        });
        parts.extend(docstring.clone().filter(|_| is_new).map(|it| shortened(&text(it), docs)));
        let members = shown.iter().filter(|it| file.parts.all[**it].parent == Some(place.at));
        let members =
            Vec::from_iter(members.map(|at| self.code(Place { at: *at, ..place }, shown, docs)));
        parts.push(members.join("\n\n"));
        if *kind == DeclarationKind::Holder && !indented {
            parts.push(format!(
                "{}}}",
                String::from_utf8_lossy(lines::indentation(&file.text, header.start))
            ));
        }
        parts.retain(|it| !it.trim().is_empty());
        parts.join("\n")
    }

    /// Of a type or a constant: its first line, and those of its fields, variants and types that tests can use.
    fn outline(&self, whole: &str, declaration: &Declaration) -> String {
        let all = Vec::from_iter(whole.lines());
        let [first, inner @ .., last] = &all[..] else { return whole.to_owned() };
        let is_type = lines::words(first.as_bytes())
            .any(|it| [&b"struct"[..], b"enum", b"interface", b"type", b"trait"].contains(&it));
        if !is_type && declaration.receiver.is_none() {
            return first.split(['=', '{']).next().unwrap_or_default().trim_end().to_owned();
        }
        let is_shown = |line: &str| match declaration.receiver {
            Some(_) => line.trim_start().starts_with("type "),
            None => {
                lines::words(line.as_bytes())
                    .find(|it| *it != b"pub")
                    .is_some_and(|it| self.used.contains(it))
                    && !line.trim_start().starts_with(['/', '*'])
            }
        };
        let kept = inner.iter().copied().filter(|it| is_shown(it));
        Vec::from_iter([*first].into_iter().chain(kept).chain([*last])).join("\n")
    }
}

/// Attributes stay, and so does the line that closes a comment or a docstring.
fn shortened(docs: &str, how: Docs) -> String {
    let all = Vec::from_iter(docs.lines());
    let Docs::Start(most) = how else { return docs.to_owned() };
    let is_attribute =
        |line: &str| line.trim_start().starts_with(['@']) || line.trim_start().starts_with("#[");
    let closes = |at: usize| {
        most > 0
            && at + 1 == all.len()
            && ["*/", "\"\"\"", "'''"].iter().any(|it| all[at].ends_with(it))
    };
    Vec::from_iter(
        (0..all.len())
            .filter(|at| *at < most || is_attribute(all[*at]) || closes(*at))
            .map(|it| all[it]),
    )
    .join("\n")
}
