//! Compiles a suite's targets, and reads cargo's messages to learn which programs hold tests.

use std::collections::{BTreeMap, BTreeSet};
use std::env::consts::ARCH;

use anyhow::Result;
use serde::Deserialize;

use super::DOCTESTS;
use crate::{Part, Run, Step, quote};

/// A recipe's test command, taken apart.
pub struct Command<'a> {
    pub cargo: &'a str,
    /// For libtest.
    pub arguments: &'a str,
    /// Whether it names the targets to test, which leaves doctests out.
    names_targets: bool,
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
struct Built {
    /// Each test program, with its target's root file.
    programs: BTreeMap<String, String>,
    has_doctests: bool,
    warnings: BTreeSet<String>,
    /// Whether code that the tests need, and not only test code, failed to compile.
    library_failed: bool,
}

pub fn build(run: &mut Run<'_>) -> Result<Vec<Part>> {
    let command = Command::new(&run.plan.recipe.test.command);
    let mut built = Built::default();
    let targets = if command.names_targets { "" } else { "--tests" };
    if let Err(errors) = compile(run, &command, targets, &mut built)? {
        if built.library_failed || command.names_targets {
            run.broke("the build", &errors);
            return Ok(Vec::new());
        }
        // cargo gives up at the first target that fails, so each gets its own turn.
        let step = run.step("cargo metadata --no-deps --format-version 1")?;
        let Ok(metadata) = serde_json::from_slice::<Metadata>(&step.stdout) else {
            run.broke("the build", &errors);
            return Ok(Vec::new());
        };
        let targets = metadata.packages.iter().flat_map(|package| &package.targets);
        for option in targets.filter(|it| it.test).map(Target::option).collect::<BTreeSet<_>>() {
            if let Err(errors) = compile(run, &command, &option, &mut built)? {
                run.broke(&option, &errors);
            }
        }
    }
    run.report.warnings = built.warnings.len();
    let mut parts: Vec<_> =
        built.programs.into_iter().map(|(program, name)| Part { name, program }).collect();
    if built.has_doctests && !command.names_targets {
        parts.push(Part { name: DOCTESTS.to_owned(), program: String::new() });
    }
    Ok(parts)
}

/// The inner error is the compiler's.
fn compile(
    run: &mut Run<'_>,
    command: &Command<'_>,
    targets: &str,
    built: &mut Built,
) -> Result<Result<(), Vec<u8>>> {
    let runner = format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_RUNNER", ARCH.to_uppercase());
    let Step { succeeded, stdout, stderr, .. } = run.step(&format!(
        "export {runner}=/swemill/record.sh\n{} {targets} --message-format json --color never",
        command.cargo
    ))?;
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
