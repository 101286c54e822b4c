//! Makes the trees of a `feature` task.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use swemill_gate::Context;
use swemill_syntax::{DeclarationKind, Declarations, Doomed, Language, Mention, lines, take_out};
use swemill_task::path::{folder_of, stem_of};
use swemill_task::{Blobs, TestId, Tree, Trees};

use super::extent::Extent;
use super::manual;
use super::project::{Place, Project, is_sample};

/// What leaves the source of one file, or its tests.
#[derive(Default)]
struct Cuts {
    keys: HashSet<Vec<u8>>,
    /// The names in it that stand for something that goes, each with whether it is a member's.
    names: HashSet<(Vec<u8>, bool)>,
    /// The names of files that go.
    modules: HashSet<Vec<u8>>,
    is_for_tests: bool,
    is_test_file: bool,
}

impl Doomed for Cuts {
    fn has_declaration(&self, key: &[u8]) -> bool {
        self.keys.contains(key)
    }

    fn is_named_by(&self, file: &Declarations, text: &[u8], mention: &Mention) -> bool {
        let (holder, name) = (&file.all[mention.within], &text[mention.span.clone()]);
        let is_import = holder.kind == DeclarationKind::Import;
        // A test that names the feature goes whole, so tests lose only their imports here.
        (holder.is_test || self.is_test_file) == self.is_for_tests
            && (is_import || !self.is_for_tests)
            && (!mention.is_module
                && self.names.contains(&(name.to_vec(), mention.qualifier.is_some()))
                || is_import && self.modules.contains(name))
    }
}

pub struct Remover<'a> {
    pub context: &'a Context<'a>,
    pub project: &'a Project<'a>,
    pub extent: &'a Extent,
}

pub struct Removed {
    pub trees: Trees,
    /// The passages of the manual that have gone.
    pub manual: Vec<String>,
}

impl Remover<'_> {
    /// `dropped` are in none of the trees, and `hidden` only in the tested one.
    pub fn remove(&self, hidden: &BTreeSet<TestId>, dropped: &BTreeSet<TestId>) -> Result<Removed> {
        let Self { context, project, extent } = *self;
        let blobs = &context.workspace.objects;
        let mut solved = context.without_tests(&(hidden | dropped))?;
        self.cut(&mut solved, &extent.tests(project).helpers, &extent.named, true)?;
        let mut tested = context.without_tests(dropped)?;
        let private = extent.named.iter().copied().filter(|it| !project.declaration(*it).is_public);
        self.cut(&mut tested, &extent.private_tests(project).helpers, &private.collect(), true)?;

        let mut start = solved.clone();
        self.cut(&mut start, &extent.declarations, &extent.named, false)?;
        self.cut(&mut tested, &extent.declarations, &extent.named, false)?;
        for path in start.differences(&solved) {
            if is_spent(&start, &path, blobs)? {
                self.remove_module(&mut start, &path)?;
                let kept = tested
                    .get(&path)
                    .cloned()
                    .filter(|_| !is_spent(&tested, &path, blobs).unwrap_or(true));
                self.remove_module(&mut tested, &path)?;
                tested.set(&path, kept);
            }
        }

        let names = self.documented_names();
        let mut passages = Vec::new();
        for path in solved.paths() {
            let Some(text) = start.read(path, blobs)?.filter(|_| !context.layout.is_test(path))
            else {
                continue;
            };
            let Some((text, gone)) = manual::without(path, &text, &names) else { continue };
            passages.extend(gone);
            start.write(path, text);
            let own = tested.read(path, blobs)?.unwrap_or_default();
            manual::without(path, &own, &names).into_iter().for_each(|it| tested.write(path, it.0));
        }
        self.remove_programs(&mut start, &mut tested)?;
        Ok(Removed { trees: Trees { start, solved, tested }, manual: passages })
    }

    /// Takes out `declarations`, and what names any of `named`, from the source or from the tests.
    fn cut(
        &self,
        tree: &mut Tree,
        declarations: &BTreeSet<Place>,
        named: &BTreeSet<Place>,
        is_for_tests: bool,
    ) -> Result<()> {
        let project = self.project;
        let mut files = BTreeMap::<usize, Cuts>::new();
        for place in declarations {
            let file = &project.files[place.file];
            files.entry(place.file).or_default().keys.insert(file.parts.key(place.at, &file.text));
        }
        // A helper of the tests can be imported by other tests.
        for place in named.iter().chain(declarations.iter().filter(|_| is_for_tests)) {
            let is_on_this_side = |it: &Place| match is_for_tests {
                true => project.is_test_code(project.holder(*it)),
                false => project.is_source(project.holder(*it)),
            };
            for mention in project.uses(*place).filter(is_on_this_side) {
                let name = (
                    project.declaration(*place).name.clone(),
                    project.mention(mention).qualifier.is_some(),
                );
                files.entry(mention.file).or_default().names.insert(name);
            }
        }
        for (file, cuts) in files {
            let file = &project.files[file];
            if let Some(text) = tree.read(file.path, &self.context.workspace.objects)? {
                let cuts = Cuts { is_for_tests, is_test_file: file.is_test, ..cuts };
                tree.write(file.path, take_out(file.language, &text, &cuts));
            }
        }
        Ok(())
    }

    /// Removes a file, and the lines of source that import it or pass its names on.
    fn remove_module(&self, tree: &mut Tree, path: &str) -> Result<()> {
        let (project, stem) = (self.project, stem_of(path).as_bytes());
        tree.remove(path);
        let has_namesake = |folder: &str| {
            tree.paths().any(|it| {
                stem_of(it).as_bytes() == stem
                    && (folder.is_empty() || folder_of(it) == folder)
                    && self.context.layout.is_source(it)
            })
        };
        let is_importer = |it: &&Place| {
            let holder = project.holder(**it);
            let is_beside = folder_of(project.files[it.file].path) == folder_of(path);
            project.is_source(holder)
                && project.declaration(holder).kind == DeclarationKind::Import
                && (is_beside || !has_namesake(""))
        };
        let importers =
            BTreeSet::from_iter(project.naming(stem).iter().filter(is_importer).map(|it| it.file));
        for file in importers.into_iter().map(|it| &project.files[it]) {
            let shares_folder =
                file.language.manifest.removal.as_ref().is_some_and(|it| it.shares_folder);
            if let Some(text) =
                tree.read(file.path, &self.context.workspace.objects)?.filter(|_| !shares_folder)
            {
                let cuts = Cuts { modules: [stem.to_vec()].into(), ..Cuts::default() };
                tree.write(file.path, take_out(file.language, &text, &cuts));
            }
        }
        Ok(())
    }

    /// A sample program loses the functions that use the feature, or else goes whole. A file of types
    /// loses the feature's declarations.
    fn remove_programs(&self, start: &mut Tree, tested: &mut Tree) -> Result<()> {
        let (project, named) = (self.project, &self.extent.named);
        // A manifest that lists a program does not load without it.
        let manifest =
            start.read("Cargo.toml", &self.context.workspace.objects)?.unwrap_or_default();
        let is_listed = |path: &str| {
            String::from_utf8_lossy(&manifest).contains(&format!("\"{}\"", stem_of(path)))
        };
        let users = BTreeSet::from_iter(
            named.iter().flat_map(|it| project.uses(*it)).map(|it| project.holder(it)),
        );
        let names = HashSet::<_>::from_iter(
            named.iter().map(|it| (project.declaration(*it).name.clone(), false)),
        );
        for (at, file) in
            project.files.iter().enumerate().filter(|(_, it)| !it.is_source && !it.is_test)
        {
            let all = (0..file.parts.all.len()).map(|own| Place { file: at, at: own });
            let doomed =
                match file.path.contains(".d.") {
                    true => Vec::from_iter(all.filter(|it| {
                        names.contains(&(project.declaration(*it).name.clone(), false))
                    })),
                    false => all.filter(|it| is_sample(file.path) && users.contains(it)).collect(),
                };
            let code = Vec::from_iter(
                doomed
                    .into_iter()
                    .filter(|it| project.declaration(*it).kind != DeclarationKind::Import),
            );
            let can_go_alone = |it: &Place| {
                let own = project.declaration(*it);
                !own.name.is_empty()
                    && own.name != b"main"
                    && project.uses(*it).all(|it| it.file != at)
            };
            if code.is_empty() || is_listed(file.path) {
                continue;
            } else if is_sample(file.path) && !code.iter().all(can_go_alone) {
                start.remove(file.path);
            } else {
                let keys = code.iter().map(|it| file.parts.key(it.at, &file.text)).collect();
                let cuts = Cuts { keys, names: names.clone(), ..Cuts::default() };
                start.write(file.path, take_out(file.language, &file.text, &cuts));
            }
            tested.take_from(start, file.path);
        }
        Ok(())
    }

    /// The public names that nothing else in the project has.
    fn documented_names(&self) -> BTreeSet<&[u8]> {
        let Self { project, extent, .. } = *self;
        let public =
            extent.named.iter().map(|it| project.declaration(*it)).filter(|it| it.is_public);
        let is_gone =
            |name: &&[u8]| project.defining(name).iter().all(|it| extent.holds(project, *it));
        public.map(|it| &*it.name).filter(is_gone).collect()
    }
}

/// A name that some source of the start tree still uses, and has lost the import or the declaration of.
/// With no compiler, only a test that runs that code would show it, and would then be hidden as one of the feature's.
pub fn dangling_name(trees: &Trees, context: &Context<'_>) -> Result<Option<String>> {
    for path in
        trees.start.differences(&trees.solved).iter().filter(|it| context.layout.is_source(it))
    {
        let read = |tree: &Tree| tree.read(path, &context.workspace.objects);
        let (Some(language), Some(before), Some(after)) =
            (Language::of_path(path), read(&trees.solved)?, read(&trees.start)?)
        else {
            continue;
        };
        let Some((was, is)) =
            Declarations::read(language, &before).zip(Declarations::read(language, &after))
        else {
            continue;
        };
        let lost = &in_scope(&was, &before) - &in_scope(&is, &after);
        let mut bare = is
            .mentions
            .iter()
            .filter(|it| it.qualifier.is_none())
            .map(|it| &after[it.span.clone()]);
        if let Some(name) = bare.find(|it| lost.contains(it)).filter(|_| !language.manifest.typed) {
            return Ok(Some(format!("{path} still names `{}`", String::from_utf8_lossy(name))));
        }
    }
    Ok(None)
}

fn in_scope<'t>(file: &Declarations, text: &'t [u8]) -> HashSet<&'t [u8]> {
    let imported = file
        .mentions
        .iter()
        .filter(|it| !it.is_module && file.all[it.within].kind == DeclarationKind::Import);
    let defined = file
        .all
        .iter()
        .filter(|it| !it.is_member)
        .flat_map(|it| lines::words(&text[it.header.clone()]).find(|word| *word == it.name));
    imported.map(|it| &text[it.span.clone()]).chain(defined).collect()
}

/// Whether a file of source has nothing left but its imports, and is no package's root.
fn is_spent(tree: &Tree, path: &str, blobs: &dyn Blobs) -> Result<bool> {
    let text = tree.read(path, blobs)?;
    let parts = Language::of_path(path)
        .zip(text)
        .and_then(|(language, text)| Declarations::read(language, &text));
    let is_idle = |kind| matches!(kind, DeclarationKind::Import | DeclarationKind::Boilerplate);
    Ok(swemill_task::module_name(path) == stem_of(path)
        && parts.is_some_and(|it| it.all.iter().all(|it| is_idle(it.kind))))
}
