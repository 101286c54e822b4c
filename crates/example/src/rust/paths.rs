//! Turns the paths that a crate uses for its own items into those that its users write.

use swemill_syntax::Span;
use swemill_task::path::folder_of;

use crate::code::Code;
use crate::names::defined;
use crate::project::Project;
use crate::step::{Need, Source, Step};
use crate::walk::Walk;

/// The traits of the standard library that have to be imported, and their methods.
const TRAITS: [(&str, &[&str]); 10] = [
    ("FromStr", &["from_str"]),
    ("Write", &["write", "writeln", "write_all", "write_str", "flush"]),
    ("Read", &["read", "read_to_end", "read_to_string", "read_exact"]),
    ("BufRead", &["read_line", "fill_buf"]),
    ("Hash", &["hash"]),
    ("Hasher", &["finish"]),
    ("Error", &["source"]),
    ("TryFrom", &["try_from"]),
    ("TryInto", &["try_into"]),
    ("FromIterator", &["from_iter"]),
];
/// How deep the braces of an import are followed.
const DEPTH: usize = 8;

pub struct Crate<'a> {
    project: &'a Project<'a>,
    /// Empty, or with a slash at its end.
    pub folder: String,
    pub package: String,
    pub name: String,
    pub has_library: bool,
    pub is_of_2015: bool,
    /// The file of the test.
    test: &'a str,
    /// Whether the example stands outside the crate.
    is_outside: bool,
}

/// Each name that an import brings: its path, and its other name. That of a glob ends in `*`.
fn entries(tree: &Code, prefix: &[String], depth: usize) -> Vec<(Vec<String>, Option<String>)> {
    let path = |code: Option<Code>| {
        let own = code.iter().flat_map(Code::tokens).map(|it| it.text()).filter(|it| it != "::");
        Vec::from_iter(prefix.iter().cloned().chain(own))
    };
    match tree.kind() {
        _ if depth > DEPTH => Vec::new(),
        "use_list" => {
            tree.children().iter().flat_map(|it| entries(it, prefix, depth + 1)).collect()
        }
        "scoped_use_list" => tree
            .field("list")
            .iter()
            .flat_map(|it| entries(it, &path(tree.field("path")), depth + 1))
            .collect(),
        "use_as_clause" => vec![(path(tree.field("path")), Some(tree.text_of("alias")))],
        "self" if !prefix.is_empty() => vec![(prefix.to_vec(), None)],
        _ => vec![(path(Some(tree.clone())), None)],
    }
}

fn is_public(item: &Code) -> bool {
    item.child("visibility_modifier").is_some_and(|it| it.raw() == "pub")
}

impl<'a> Crate<'a> {
    pub fn of(walk: &Walk<'a>) -> Option<Self> {
        Self::at(walk.project, &walk.test.site.path, walk.is_script())
    }

    pub fn at(project: &'a Project<'a>, test: &'a str, is_outside: bool) -> Option<Self> {
        let folder = project.folder_with(test, "Cargo.toml")?.to_owned();
        let manifest = project.manifest(&format!("{folder}Cargo.toml"));
        let text =
            |table: &str, key: &str| Some(manifest.get(table)?.get(key)?.as_str()?.to_owned());
        let package = text("package", "name")?;
        Some(Self {
            name: text("lib", "name").unwrap_or(package.replace('-', "_")),
            has_library: project.has(&format!(
                "{folder}{}",
                text("lib", "path").unwrap_or("src/lib.rs".to_owned())
            )),
            is_of_2015: manifest
                .get("package")?
                .get("edition")
                .is_none_or(|it| it.as_str() == Some("2015")),
            project,
            folder,
            package,
            test,
            is_outside,
        })
    }

    /// Whether a file is a part of the crate, and no test program beside it.
    pub fn holds(&self, path: &str) -> bool {
        path.starts_with(&format!("{}src/", self.folder))
    }

    /// The names of the modules around a node, from the root.
    fn module_of(&self, code: &Code) -> Vec<String> {
        let path = if code.path().is_empty() { self.test } else { code.path() };
        let file = path
            .strip_prefix(&format!("{}src/", self.folder))
            .unwrap_or_default()
            .trim_end_matches(".rs");
        let mut names = Vec::from_iter(
            file.split('/')
                .filter(|it| !["", "lib", "main", "mod"].contains(it))
                .map(str::to_owned),
        );
        let inline = Vec::from_iter(code.ancestors().filter(|it| it.kind() == "mod_item"));
        names.extend(inline.iter().rev().map(|it| it.text_of("name")));
        names
    }

    fn items(&self, module: &[String]) -> Vec<Code> {
        let stem = format!(
            "{}src/{}",
            self.folder,
            if module.is_empty() { "lib".to_owned() } else { module.join("/") }
        );
        let file =
            [".rs", "/mod.rs"].iter().find_map(|it| self.project.code(&format!("{stem}{it}")));
        let inline = || {
            let (name, parent) = module.split_last()?;
            self.items(parent)
                .into_iter()
                .find(|it| it.kind() == "mod_item" && it.text_of("name") == *name)?
                .field("body")
        };
        file.or_else(inline).map(|it| it.children()).unwrap_or_default()
    }

    /// The path from the root for one that is written in `module`. `None` for one into another crate.
    fn absolute(&self, module: &[String], path: &[String]) -> Option<Vec<String>> {
        let (mut whole, first) = (module.to_vec(), path.first()?);
        let is_child =
            |module: &[String]| self.items(module).iter().any(|it| it.text_of("name") == *first);
        match &**first {
            "crate" => whole.clear(),
            "self" | "super" => {}
            _ if self.is_of_2015 && is_child(&[]) => whole.clear(),
            _ if is_child(module) => {}
            _ => return None,
        }
        for part in path {
            match &**part {
                "super" => drop(whole.pop()),
                "crate" | "self" => {}
                _ => whole.push(part.clone()),
            }
        }
        Some(whole)
    }

    /// The shortest module through which a user reaches the item at `path`.
    fn public_module(&self, path: &[String]) -> Option<String> {
        let (name, module) = path.split_last()?;
        for end in 0..=module.len() {
            let items = self.items(&module[..end]);
            let offers = |item: &Code| match item.field("argument") {
                Some(tree) => entries(&tree, &[], 0).iter().any(|(entry, alias)| {
                    let last = alias.as_ref().or(entry.last());
                    last == Some(name)
                        || last.is_some_and(|it| it == "*")
                            && module.get(end).is_some_and(|it| entry.contains(it))
                            && self
                                .items(module)
                                .iter()
                                .any(|it| it.text_of("name") == *name && is_public(it))
                }),
                None => end == module.len() && item.text_of("name") == *name,
            };
            // A variant comes through its enum.
            let is_variant = end + 1 == module.len()
                && items
                    .iter()
                    .any(|it| it.kind() == "enum_item" && it.text_of("name") == module[end]);
            if is_variant {
                return Some(format!("{}::{}", self.public_module(module)?, module[end]));
            } else if items.iter().filter(|it| is_public(it)).any(offers) {
                return Some(
                    [std::slice::from_ref(&self.name), &module[..end]].concat().join("::"),
                );
            } else if !items
                .iter()
                .any(|it| is_public(it) && Some(&it.text_of("name")) == module.get(end))
            {
                break;
            }
        }
        None
    }

    /// The methods for whose sake a trait is imported.
    fn methods(&self, name: &str) -> Vec<String> {
        if let Some((_, methods)) = TRAITS.iter().find(|it| it.0 == name) {
            return methods.iter().map(|it| (*it).to_owned()).collect();
        }
        let all =
            self.project.steps(format!("{} traits", self.folder), || {
                let files =
                    self.project.trees.solved.paths().filter(|it| {
                        self.holds(it) && self.project.text(it).contains("pub trait ")
                    });
                let traits = files
                    .filter_map(|it| self.project.code(it))
                    .flat_map(|it| it.descendants())
                    .filter(|it| it.kind() == "trait_item");
                let step = |item: Code| Step {
                    defines: vec![item.text_of("name")],
                    goes_with: item
                        .field("body")
                        .iter()
                        .flat_map(Code::children)
                        .map(|it| it.text_of("name"))
                        .collect(),
                    ..Step::default()
                };
                traits.map(step).collect()
            });
        all.into_iter().filter(|it| it.defines == [name]).flat_map(|it| it.goes_with).collect()
    }

    fn import(&self, module: &str, name: &str, alias: Option<&String>, source: Source) -> Step {
        let entry = alias.map_or(name.to_owned(), |alias| format!("{name} as {alias}"));
        let step = Step::import(alias.map_or(name, String::as_str), &entry, source);
        let before =
            if module.is_empty() { "use {".to_owned() } else { format!("use {module}::{{") };
        Step { goes_with: self.methods(name), ..step.within(&before, "};") }
    }

    /// For an item of the crate. Inside the crate, an example has the names of its module already.
    fn own_import(&self, path: &[String], alias: Option<&String>) -> Option<Step> {
        let (name, module) = path.split_last()?;
        let inside = || [&["crate".to_owned()], module].concat().join("::");
        Some(match self.public_module(path) {
            _ if !self.is_outside && module == self.module_of(&self.project.code(self.test)?) => {
                Step::import(name, "", Source::Library)
            }
            _ if !self.is_outside => self.import(&inside(), name, alias, Source::Library),
            Some(module) => self.import(&module, name, alias, Source::Library),
            None => Step::of_runner(alias.unwrap_or(name)),
        })
    }

    pub fn import_of(&self, item: &Code) -> Option<Step> {
        let name = defined(item).names.first()?.text();
        match item.kind() {
            "macro_definition" if super::has_attribute(item, "macro_export") => {
                Some(self.import(&self.name, &name, None, Source::Library))
            }
            _ => self.own_import(&[self.module_of(item), vec![name]].concat(), None),
        }
    }

    /// Whether a path leads into a module of the tests, whose items are written out.
    fn is_shared_by_tests(&self, path: &[String]) -> bool {
        let (folder, root) = (folder_of(self.test), path.iter().find(|it| *it != "crate"));
        let has = |ending: &str| {
            root.is_some_and(|root| {
                *root != self.name && self.project.has(&format!("{folder}{root}{ending}"))
            })
        };
        !self.holds(self.test) && (has(".rs") || has("/mod.rs"))
    }

    pub fn imports(&self, tree: &Code) -> Vec<Step> {
        let (here, is_inside) =
            (self.module_of(tree), !tree.path().is_empty() && self.holds(tree.path()));
        let mut steps = Vec::new();
        for (path, alias) in entries(tree, &[], 0) {
            let own = is_inside.then(|| self.absolute(&here, &path)).flatten();
            let Some((name, module)) = own.as_ref().unwrap_or(&path).split_last() else { continue };
            let source = if path[0] == self.name { Source::Library } else { Source::Other };
            match &own {
                // The modules around a test in one file have been read already.
                Some(_)
                    if name == "*"
                        && tree.ancestors().any(|it| it.kind() == "mod_item")
                        && here.starts_with(module)
                        && module.len() + 1 == here.len() => {}
                Some(_) if name == "*" => {
                    for item in self.items(module) {
                        let inner = item.field("argument").filter(|it| {
                            !it.raw().contains('*') && item.kind() == "use_declaration"
                        });
                        steps.extend(inner.map_or_else(
                            || Vec::from_iter(self.import_of(&item)),
                            |it| self.imports(&it),
                        ));
                    }
                }
                Some(path) => steps.extend(self.own_import(path, alias.as_ref())),
                None if ["super", "self"].contains(&&*path[0])
                    || self.is_shared_by_tests(&path) => {}
                None if name == "*" => {
                    let step = Step::import("", &format!("use {};", path.join("::")), source);
                    let uses = [path[0].clone()].into_iter().filter(|it| it != "crate").collect();
                    steps.push(Step {
                        need: if source == Source::Library { Need::Always } else { Need::Likely },
                        uses,
                        ..step
                    });
                }
                None => {
                    let step = self.import(&module.join("::"), name, alias.as_ref(), source);
                    let root = path.iter().find(|it| *it != "crate").filter(|_| !module.is_empty());
                    let may_be_trait = name.starts_with(char::is_uppercase)
                        && !["std", "core"].contains(&&*path[0])
                        && source == Source::Other;
                    steps.push(Step {
                        uses: root.cloned().into_iter().collect(),
                        need: if may_be_trait { Need::Unlikely } else { Need::Never },
                        ..step
                    });
                }
            }
        }
        steps
    }

    /// The edits for paths such as `super::parse`, which only the crate itself can write.
    pub fn public_paths(&self, statement: &Code) -> Vec<(Span, String)> {
        let tokens = statement.tokens();
        let is_start = |at: &usize| {
            ["crate", "super"].contains(&tokens[*at].raw()) && tokens[*at].before() != "::"
        };
        let edit = |at: usize| {
            let mut path = vec![tokens[at].text()];
            while !path.last()?.starts_with(char::is_uppercase)
                && tokens.get(at + 2 * path.len() - 1).is_some_and(|it| it.raw() == "::")
            {
                match tokens.get(at + 2 * path.len()).filter(|it| it.raw() != "<") {
                    Some(next) => path.push(next.text()),
                    None => break,
                }
            }
            let module = self.public_module(&self.absolute(&self.module_of(statement), &path)?)?;
            Some((
                tokens[at].span().start..tokens[at + 2 * path.len() - 2].span().start,
                format!("{module}::"),
            ))
        };
        (0..tokens.len()).filter(is_start).filter_map(edit).collect()
    }
}

/// A file that test programs share, and the step that lets an example name it.
pub fn module_of_tests(walk: &Walk<'_>, item: &Code) -> Option<(Code, Step)> {
    let (name, folder) = (item.text_of("name"), folder_of(item.path()));
    let file = [format!("{folder}{name}.rs"), format!("{folder}{name}/mod.rs")]
        .into_iter()
        .find(|it| walk.project.has(it))?;
    let inside = file.strip_prefix(&Crate::of(walk)?.folder)?;
    let text = format!("#[path = \"../{inside}\"]\nmod {name};");
    Some((walk.project.code(&file)?, Step::import(&name, &text, Source::Tests)))
}
