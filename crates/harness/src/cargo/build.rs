//! Compiles a suite's targets, and reads cargo's messages to learn which programs hold tests.

use std::collections::{BTreeMap, BTreeSet};
use std::env::consts::ARCH;
use std::iter::successors;

use anyhow::Result;
use serde::Deserialize;
use swemill_task::path::folder_of;

use crate::instrumented::Fault;
use crate::{Part, Run, Step, quote};

pub const DOCTESTS: &str = "doctests";

/// A recipe's test command, taken apart.
pub struct Command<'a> {
    pub cargo: &'a str,
    /// For libtest.
    pub arguments: &'a str,
    /// Whether it names the targets to test, which leaves doctests out.
    pub names_targets: bool,
}

impl<'a> Command<'a> {
    pub fn new(command: &'a str) -> Self {
        let (cargo, arguments) = command.split_once(" -- ").unwrap_or((command, ""));
        let options = [
            "--lib",
            "--bin",
            "--bins",
            "--test",
            "--tests",
            "--example",
            "--examples",
            "--all-targets",
        ];
        let names_targets = cargo.split([' ', '=']).any(|word| options.contains(&word));
        Self { cargo, arguments, names_targets }
    }
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
    src_path: String,
    #[serde(default)]
    doctest: bool,
    #[serde(default)]
    test: bool,
}

impl Target {
    fn path(&self) -> Option<&str> {
        self.src_path.strip_prefix("/testbed/")
    }

    fn option(&self) -> String {
        match self.kind.first().map(String::as_str) {
            Some(kind @ ("test" | "bin" | "example" | "bench")) => {
                format!("--{kind} {}", quote(&self.name))
            }
            _ => "--lib".to_owned(),
        }
    }
}

#[derive(Deserialize)]
struct Message {
    target: Target,
    executable: Option<String>,
    profile: Option<Profile>,
    message: Option<Diagnostic>,
}

#[derive(Deserialize)]
struct Profile {
    test: bool,
}

#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    message: String,
    rendered: Option<String>,
    #[serde(default)]
    spans: Vec<Place>,
}

#[derive(Deserialize)]
struct Place {
    file_name: String,
    byte_start: usize,
    is_primary: bool,
    expansion: Option<Box<Expansion>>,
}

/// Where the macro was called that a place lies in.
#[derive(Deserialize)]
struct Expansion {
    span: Place,
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    targets: Vec<Target>,
}

#[derive(Default)]
pub struct Built {
    /// Each test program, with its target's root file.
    pub programs: BTreeMap<String, String>,
    has_doctests: bool,
    pub warnings: BTreeSet<String>,
    pub faults: Vec<Fault>,
    /// Whether code that the tests need, and not only test code, failed to compile.
    library_failed: bool,
}

pub fn build(run: &mut Run<'_>) -> Result<Vec<Part>> {
    let command = Command::new(&run.plan.recipe.test.command);
    let mut built = Built::default();
    let chosen = chosen(run)?;
    let targets = match &chosen {
        _ if command.names_targets => String::new(),
        Some(chosen) if chosen.is_empty() => "--lib".to_owned(),
        Some(chosen) => Vec::from_iter(BTreeSet::from_iter(chosen.values().cloned())).join(" "),
        None => "--tests".to_owned(),
    };
    if let Err(errors) = compile(run, "", &targets, &mut built)? {
        if built.library_failed || command.names_targets {
            run.broke("the build", &errors);
            return Ok(Vec::new());
        }
        // cargo gives up at the first target that fails, so each gets its own turn.
        let Some(options) = chosen.clone().map_or_else(|| options(run), |it| Ok(Some(it)))? else {
            run.broke("the build", &errors);
            return Ok(Vec::new());
        };
        for option in options.into_values().collect::<BTreeSet<_>>() {
            if let Err(errors) = compile(run, "", &option, &mut built)? {
                run.broke(&option, &errors);
            }
        }
    }
    run.report.warnings = built.warnings;
    let mut parts: Vec<_> =
        built.programs.into_iter().map(|(program, name)| Part { name, program }).collect();
    parts.retain(|part| chosen.as_ref().is_none_or(|it| it.contains_key(&part.name)));
    let selection = run.plan.selection;
    let wants_doctests = selection.only.as_ref().is_none_or(|it| it.contains(DOCTESTS))
        && selection.skipped().all(|it| it != DOCTESTS);
    if built.has_doctests && wants_doctests && !command.names_targets {
        parts.push(Part { name: DOCTESTS.to_owned(), program: String::new() });
    }
    Ok(parts)
}

/// The [`options`] of the targets that the suite has been cut to. A file that is no target's root
/// stands for the targets whose roots are nearest above it.
fn chosen(run: &mut Run<'_>) -> Result<Option<BTreeMap<String, String>>> {
    let Some(only) = &run.plan.selection.only else { return Ok(None) };
    let Some(mut options) = options(run)? else { return Ok(None) };
    let nearest = |file: &String| {
        let folders = options.keys().map(|root| folder_of(root)).filter(|it| file.starts_with(it));
        folders.max_by_key(|it| it.len()).map(str::to_owned)
    };
    let modules = only.iter().filter(|it| it.ends_with(".rs") && !options.contains_key(*it));
    let folders = BTreeSet::from_iter(modules.filter_map(nearest));
    options.retain(|root, _| only.contains(root) || folders.contains(folder_of(root)));
    Ok(Some(options))
}

/// The option that picks each target with tests, by its root file.
pub fn options(run: &mut Run<'_>) -> Result<Option<BTreeMap<String, String>>> {
    let step = run.step("cargo metadata --no-deps --format-version 1")?;
    Ok(serde_json::from_slice::<Metadata>(&step.stdout).ok().map(|metadata| {
        let targets = metadata.packages.iter().flat_map(|package| &package.targets);
        targets
            .filter(|it| it.test)
            .filter_map(|it| Some((it.path()?.to_owned(), it.option())))
            .collect()
    }))
}

/// The inner error is the compiler's. `variables` are `NAME=VALUE` words.
pub fn compile(
    run: &mut Run<'_>,
    variables: &str,
    targets: &str,
    built: &mut Built,
) -> Result<Result<(), Vec<u8>>> {
    let runner = format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_RUNNER", ARCH.to_uppercase());
    let cargo = Command::new(&run.plan.recipe.test.command).cargo;
    read(run, &format!("export {variables} {runner}=/swemill/record.sh\n{cargo} {targets}"), built)
}

/// Only checks the types, with the packages and features of the test command.
pub fn check(run: &mut Run<'_>, targets: &str, built: &mut Built) -> Result<Result<(), Vec<u8>>> {
    let cargo = Command::new(&run.plan.recipe.test.command).cargo;
    let cargo = cargo.replacen(" test", " check", 1).replace(" --no-fail-fast", "");
    read(run, &format!("{cargo} {targets}"), built)
}

fn read(run: &mut Run<'_>, command: &str, built: &mut Built) -> Result<Result<(), Vec<u8>>> {
    let Step { succeeded, stdout, stderr, .. } =
        run.step(&format!("{command} --message-format json --color never"))?;
    let (mut errors, mut programs) = (Vec::new(), Vec::new());
    for message in stdout.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice::<Message>) {
        let path = message.target.path();
        built.has_doctests |= path.is_some() && message.target.doctest;
        if let (Some(path), Some(program), Some(Profile { test: true })) =
            (path, message.executable, message.profile)
        {
            programs.push((program, path.to_owned()));
        }
        match message.message {
            Some(it) if it.level == "warning" && !it.message.ends_with(" emitted") => {
                built.warnings.insert(it.message);
            }
            Some(it) if it.level == "error" => {
                let primary = it.spans.iter().filter(|place| place.is_primary);
                let places = primary
                    .flat_map(|it| successors(Some(it), |it| Some(&it.expansion.as_ref()?.span)));
                built.faults.extend(places.map(|it| Fault {
                    path: it.file_name.clone(),
                    line: 1,
                    bytes: it.byte_start,
                }));
                errors.extend(it.rendered.unwrap_or(it.message).bytes());
            }
            _ => {}
        }
    }
    run.log.extend(errors.iter().chain(&stderr));
    if !succeeded {
        // cargo's summary reads "could not compile `name` (lib)", or "(lib test)" for unit tests.
        let summary = String::from_utf8_lossy(&stderr);
        let mut failures = summary.lines().filter(|line| line.contains("could not compile"));
        built.library_failed |=
            failures.any(|line| !line.contains("(test ") && !line.contains(" test)"));
        return Ok(Err(if errors.is_empty() { stderr } else { errors }));
    }
    built.programs.extend(programs);
    Ok(Ok(()))
}
