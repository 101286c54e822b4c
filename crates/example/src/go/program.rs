//! Writes steps as a Go file that compiles.

use std::collections::BTreeSet;

use swemill_harness::quote;
use swemill_task::path::folder_of;
use swemill_task::{ExampleKind, Script};

use super::package::{module_of, package_of};
use crate::code::{Code, indented};
use crate::draft::{Draft, Listing, paragraphs};
use crate::names::{Binds, references};
use crate::project::Project;
use crate::step::{Place, Step};

pub fn scripts(project: &Project<'_>, draft: &Draft<'_>, mut listing: Listing) -> Vec<Script> {
    let test = &draft.test.site.path;
    let (Some(like), Some((root, module))) = (project.code(test), module_of(project, test)) else {
        return Vec::new();
    };
    let (package, folder) = (package_of(project, test), folder_of(test));
    settle_variables(&mut listing, &like);
    let mut imports = listing.imports();
    let own = BTreeSet::from_iter(
        listing
            .0
            .iter()
            .filter(|it| it.is_import() && it.text.is_empty())
            .flat_map(|it| it.defines.clone()),
    );
    if draft.kind == ExampleKind::Test {
        imports.push("\"testing\"".to_owned());
    } else if !own.is_empty() {
        let is_taken = listing
            .0
            .iter()
            .any(|it| it.defines.contains(&package) || it.is_late() && it.words.contains(&package));
        let alias = if is_taken { "lib" } else { &package };
        let path = format!("{module}/{}", &folder[root.len()..]);
        let path = path.trim_end_matches('/');
        imports.push(if path.ends_with(&format!("/{alias}")) {
            format!("{path:?}")
        } else {
            format!("{alias} {path:?}")
        });
        for step in listing.0.iter_mut().filter(|it| !it.is_import() && !it.uses.is_disjoint(&own))
        {
            step.text = qualified(&like, step, &own, alias);
        }
    }
    imports.sort_by_key(|it| (it.contains('.'), it.rsplit(' ').next().map(str::to_owned)));
    imports.dedup();
    if let Some(at) = imports.iter().position(|it| it.contains('.')).filter(|at| *at > 0) {
        imports.insert(at, String::new());
    }
    let imports = match &imports[..] {
        [] => String::new(),
        [only] => format!("import {only}"),
        _ => format!("import (\n{}\n)", indented(&imports.join("\n"), "\t")),
    };
    let body = indented(&listing.statements("\t"), "\t");
    let file = |package: &str, head: &str| {
        paragraphs([
            format!("package {package}"),
            imports.clone(),
            listing.definitions(),
            format!("func {head} {{\n{body}\n}}"),
        ])
    };
    if draft.kind == ExampleKind::Test {
        let path = |name: &str| format!("{folder}{name}_test.go");
        let command = format!(
            "go test -vet=off -run TestRepro {}",
            quote(&format!("./{}", folder.trim_end_matches('/')))
        );
        return vec![Script {
            path: path(project.free_name(path)),
            code: file(&package, "TestRepro(t *testing.T)"),
            command,
        }];
    }
    // Only code beside an `internal` folder may import from it.
    let parent = folder.rfind("internal/").map_or(root, |at| &folder[..at]);
    let folder = format!("{parent}{}", project.free_name(|name| format!("{parent}{name}/main.go")));
    let command = format!("go run {}", quote(&format!("./{folder}")));
    vec![Script { path: format!("{folder}/main.go"), code: file("main", "main()"), command }]
}

/// Gives the names that nothing uses to `_`, and declares those that are new. Go insists on both.
fn settle_variables(listing: &mut Listing, like: &Code) {
    let mut declared = BTreeSet::new();
    for at in 0..listing.0.len() {
        let (step, later) = (&listing.0[at], &listing.0[at + 1..]);
        let code = like
            .parse(&step.text)
            .into_iter()
            .next()
            .filter(|it| it.is(&["short_var_declaration", "assignment_statement"]));
        let (Some(code), true) =
            (code, step.binds != Binds::Nothing && step.place == Place::Statement)
        else {
            declared.extend(step.defines.clone());
            continue;
        };
        let is_used = |name: &String| {
            later.iter().any(|it| it.uses.contains(name)) || !step.defines.contains(name)
        };
        let left = code.field("left").map(|it| it.children()).unwrap_or_default();
        let left = Vec::from_iter(
            left.iter().map(|it| Some(it.text()).filter(is_used).unwrap_or("_".to_owned())),
        );
        let new = Vec::from_iter(
            left.iter()
                .filter(|it| *it != "_" && step.defines.contains(it) && !declared.contains(*it))
                .cloned(),
        );
        listing.0[at].text = format!(
            "{} {} {}",
            left.join(", "),
            if new.is_empty() { "=" } else { ":=" },
            code.text_of("right")
        );
        declared.extend(new);
    }
}

/// A step's text, with the package before each of `names`.
fn qualified(like: &Code, step: &Step, names: &BTreeSet<String>, package: &str) -> String {
    let closer = if let Place::Opening(closer) = &step.place {
        format!("\n{closer}")
    } else {
        String::new()
    };
    let Some(file) = like.parse(&format!("{}{closer}", step.text)).first().and_then(Code::parent)
    else {
        return step.text.clone();
    };
    let places = references(&file).into_iter().filter(|it| names.contains(it.raw()));
    let text = file.edited(
        file.span(),
        places.map(|it| (it.span(), format!("{package}.{}", it.raw()))).collect(),
    );
    text.strip_suffix(&closer).unwrap_or(&text).to_owned()
}
