//! `cargo test`: unit, integration and documentation tests, read from libtest's JSON.

mod build;
pub mod instrumented;
mod libtest;
pub mod modules;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use swemill_task::{Blobs, FlagKind, Layout, Site, Tree};

use self::build::Command;
pub use self::build::DOCTESTS;
use self::libtest::NO_LOG;
pub(crate) use self::libtest::is_doctest;
use crate::{
    Abilities, Attempt, Ended, FastPath, Part, Parts, Restoration, Rule, Run, Runner, quote,
};

pub struct Cargo;

/// With one thread, the test that is running at a crash is the one that crashed.
const OPTIONS: &str = "-Zunstable-options --format json --report-time --test-threads 1";

/// What decides which tests exist, how they are compiled, and what code runs before them.
const MANIFEST_KEYS: &[&str] = &[
    "cargo-features",
    "lib",
    "bin",
    "test",
    "bench",
    "example",
    "profile",
    "patch",
    "replace",
    "dev-dependencies",
    "dev_dependencies",
    "build-dependencies",
    "build_dependencies",
    "project",
    "target.*.dev-dependencies",
    "target.*.build-dependencies",
    "package.build",
    "package.links",
    "package.autolib",
    "package.autobins",
    "package.autotests",
    "package.autobenches",
    "package.autoexamples",
    "package.workspace",
    "workspace.members",
    "workspace.default-members",
    "workspace.exclude",
];

impl Runner for Cargo {
    fn abilities(&self) -> Abilities {
        Abilities {
            fast_path: FastPath::CargoSwitches,
            parts: Some(Parts::Programs),
            skips_tests: true,
            name_filter: Some("-q NAME"),
            ..Abilities::plain("cargo")
        }
    }

    fn prepare(&self, run: &mut Run<'_>) -> Result<Vec<Part>> {
        provide_scripts(run)?;
        let mut parts = build::build(run)?;
        if let Some(only) = run.plan.only {
            let is_in = |part: &Part, id: &str| match part.name.as_str() {
                DOCTESTS => libtest::is_doctest(id),
                target => id.strip_prefix(target).is_some_and(|rest| rest.starts_with("::")),
            };
            parts.retain(|part| only.iter().any(|id| is_in(part, id.as_str())));
        }
        Ok(parts)
    }

    fn attempt(&self, run: &mut Run<'_>, part: &Part, skip: &BTreeSet<String>) -> Result<Attempt> {
        if part.name != DOCTESTS {
            return run_program(run, part, None, skip);
        }
        run_doctests(run, "RUSTDOC=/swemill/rustdoc.sh", "")?;
        Ok(Attempt { done: Vec::new(), is_complete: true })
    }

    fn rule(&self, path: &str, patched: &Tree, restoration: &Restoration<'_>) -> Option<Rule> {
        let configuration = Rule::Undo(Some(FlagKind::RunnerConfiguration));
        let is_known = restoration.tested.contains(path);
        match path.rsplit('/').next()? {
            _ if path.split('/').any(|part| part == ".cargo") => Some(configuration),
            "rust-toolchain" | "rust-toolchain.toml" | "insta.yaml" | ".insta.yaml" => {
                Some(configuration)
            }
            "build.rs" if patched.contains(&path.replace("build.rs", "Cargo.toml")) => {
                Some(configuration)
            }
            "Cargo.toml" if is_known => Some(Rule::TomlKeys(MANIFEST_KEYS)),
            "Cargo.toml" => Some(Rule::TomlKeys(&[
                "package.build",
                "lib.proc-macro",
                "lib.proc_macro",
                "lib.crate-type",
            ])),
            "Cargo.lock" => Some(Rule::Undo(None)),
            // Documentation can include these, and their examples then run as tests.
            name if name.ends_with(".md") && is_known && restoration.with_examples => {
                Some(Rule::Undo(None))
            }
            // The modules of a build script, among others.
            name if name.ends_with(".rs") && is_known && !restoration.layout.is_source(path) => {
                Some(Rule::Undo(None))
            }
            _ => None,
        }
    }

    /// A module is the same in `a.rs` and in `a/mod.rs`, unless it includes a file by its path.
    fn move_back(&self, patched: &Tree, restoration: &Restoration<'_>) -> Result<Option<Tree>> {
        let mut tree = None;
        let is_gone = |path: &&str| !patched.contains(path) && restoration.layout.is_source(path);
        for path in restoration.start.paths().filter(is_gone) {
            let other = match (path.strip_suffix("/mod.rs"), path.strip_suffix(".rs")) {
                (Some(module), _) => format!("{module}.rs"),
                (_, Some(module)) => format!("{module}/mod.rs"),
                _ => continue,
            };
            let text = patched
                .read(&other, restoration.blobs)?
                .filter(|_| !restoration.start.contains(&other));
            let includes = |text: &[u8]| {
                ["include!", "include_str!", "include_bytes!"]
                    .iter()
                    .any(|it| String::from_utf8_lossy(text).contains(it))
            };
            if text.is_some_and(|text| !includes(&text)) {
                let tree = tree.get_or_insert_with(|| patched.clone());
                tree.set(path, patched.get(&other).cloned());
                tree.remove(&other);
            }
        }
        Ok(tree)
    }

    fn internals(&self) -> &'static [&'static str] {
        &[
            "logfile",
            "\"event\"",
            "\\\"event\\\"",
            "RUSTC_BOOTSTRAP",
            "init_array",
            "cfg!(test)",
            "cfg(not(test))",
            "swemill",
        ]
    }

    fn locate(
        &self,
        sites: Vec<Site>,
        tree: &Tree,
        _: &Layout,
        blobs: &dyn Blobs,
    ) -> Result<Vec<Site>> {
        // The tests of one module lie in one file, so a file is parsed once and not once per test.
        let mut modules = BTreeMap::new();
        let locate = |site: Site| {
            let mut module = Site { example: site.example.map(|_| 0), ..site };
            let name = module.names.pop();
            if !modules.contains_key(&module) {
                let located = modules::locate(&module, tree, blobs)?;
                let may_be_generated = modules::generator(&located, tree, blobs)?.is_some();
                modules.insert(module.clone(), (located, may_be_generated));
            }
            let (Site { path, names, .. }, may_be_generated) = modules[&module].clone();
            let names = names.into_iter().chain(name).collect();
            let site = Site { path, names, example: site.example };
            let generator = may_be_generated.then(|| modules::generator(&site, tree, blobs));
            Ok(generator.transpose()?.flatten().unwrap_or(site))
        };
        sites.into_iter().map(locate).collect()
    }
}

fn provide_scripts(run: &mut Run<'_>) -> Result<()> {
    run.shell.provide("record.sh", include_bytes!("../../scripts/record.sh"))?;
    run.shell.provide("launch.sh", include_bytes!("../../scripts/launch.sh"))?;
    run.shell.provide("rustdoc.sh", include_bytes!("../../scripts/rustdoc.sh"))?;
    Ok(())
}

/// Runs the tests that `names` has, or else all, but for those that `skip` has.
fn run_program(
    run: &mut Run<'_>,
    part: &Part,
    names: Option<&BTreeSet<&str>>,
    skip: &BTreeSet<String>,
) -> Result<Attempt> {
    let arguments = Command::new(&run.plan.recipe.test.command).arguments;
    let (program, variables) = (quote(&part.program), run.plan.variables(false));
    let own = |id: &'_ str| Some(id.strip_prefix(&part.name)?.strip_prefix("::")?.to_owned());
    let skip = skip | &run.plan.selection.skipped().filter_map(own).collect();
    let exact = if skip.is_empty() && names.is_none() { "" } else { "--exact" };
    let names: String =
        names.into_iter().flatten().map(|name| format!(" {}", quote(name))).collect();
    let skips: String = skip.iter().map(|name| format!(" --skip {}", quote(name))).collect();
    let step = run.test_step(&format!(
        "log='--logfile /swemill/report'\n\
         grep -qaF logfile {program} || [ $? != 1 ] || {{ log=; echo {NO_LOG} >>/swemill/report; }}\n\
         /swemill/launch.sh {program} RUSTC_BOOTSTRAP=1 {variables} {program} \
         {OPTIONS} $log {arguments} {exact}{names}{skips}"
    ))?;
    Ok(libtest::read_target(&part.name, &step, run))
}

fn run_doctests(run: &mut Run<'_>, variables: &str, filters: &str) -> Result<()> {
    let Command { cargo, arguments, .. } = Command::new(&run.plan.recipe.test.command);
    let step = run.test_step(&format!(
        "export {} {variables}\n{cargo} --doc --no-fail-fast -- {OPTIONS} {arguments} {filters}",
        run.plan.variables(true)
    ))?;
    match step.ended {
        Some(Ended::Hung) => run.blame(DOCTESTS.to_owned()),
        Some(Ended::OutOfTime) => drop(run.report.survey.unfinished.insert(DOCTESTS.to_owned())),
        None => {}
    }
    if libtest::read_doctests(&step, run) == 0 && !step.succeeded {
        run.broke(DOCTESTS, &step.stderr);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use swemill_task::{InMemory, Paths};

    use super::*;

    #[test]
    fn cases_that_a_macro_makes_of_a_function_are_located_at_it() {
        let mut tree = Tree::default();
        let text = "#[rstest]\nfn adds(#[values(1, 2)] a: u8) {}\n\
                    mod both { #[test]\nfn inner() {} }\n#[test]\nfn both() {}\n";
        tree.write("tests/a.rs", text.into());
        let site = |id: &str| Site {
            path: "tests/a.rs".to_owned(),
            names: id.split("::").map(str::to_owned).collect(),
            example: None,
        };
        let reported = ["adds::a_1", "adds::a_2::b_1", "both::inner", "both"].map(site);
        let layout = Layout::new(&Paths::default()).unwrap();
        let located = Cargo.locate(reported.into(), &tree, &layout, &InMemory).unwrap();
        assert_eq!(located, ["adds", "adds", "both::inner", "both"].map(site));
    }
}
