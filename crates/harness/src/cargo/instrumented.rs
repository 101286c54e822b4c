//! The fast path for cargo: programs that are compiled once, and builds of single targets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;
use std::time::Instant;

use anyhow::Result;
use swemill_syntax::{Body, Edit, Language, lines};
use swemill_task::{Outcome, TestId, TestResult};

use super::build::{self, Built, Command};
use super::{DOCTESTS, libtest, provide_scripts, run_doctests, run_program};
use crate::instrumented::{
    Example, Fault, Function, InstrumentedRunner, MOST_NAMES, Programs, WARM, chosen, reached,
};
use crate::{Part, Run, quote};

const SCRIPTS: [(&str, &str); 4] = [
    ("probe.rs", include_str!("../../scripts/probe.rs")),
    ("instrumented_rustc.sh", include_str!("../../scripts/instrumented_rustc.sh")),
    ("instrumented_rustdoc.sh", include_str!("../../scripts/instrumented_rustdoc.sh")),
    ("keep_example.sh", include_str!("../../scripts/keep_example.sh")),
];
/// The wrapper's name is part of each product's, so the plain build's products stay as they are.
const INSTRUMENTED: &str =
    "RUSTC_WORKSPACE_WRAPPER=/swemill/instrumented_rustc.sh CARGO_INCREMENTAL=0";

#[derive(Default)]
pub struct Cargo(OnceLock<Solved>);

/// What the warm-up has found.
#[derive(Default)]
struct Solved {
    /// The option that picks each target, by its root file.
    options: BTreeMap<String, String>,
    /// Those of the solved tree.
    warnings: BTreeSet<String>,
}

impl Cargo {
    fn solved(&self) -> &Solved {
        self.0.get_or_init(Solved::default)
    }

    /// The options that build some parts. A command that names its targets takes no more.
    fn targets<'a>(&self, run: &Run<'_>, parts: impl Iterator<Item = &'a str>) -> String {
        let option = |part| self.solved().options.get(part).map_or("--tests", String::as_str);
        let options: BTreeSet<&str> = parts.map(option).collect();
        let is_free = !Command::new(&run.plan.recipe.test.command).names_targets;
        Vec::from_iter(options.into_iter().filter(|_| is_free)).join(" ")
    }

    fn run_parts(&self, run: &mut Run<'_>, programs: &BTreeMap<String, String>) -> Result<()> {
        for (part, names) in chosen(self, run.plan) {
            let Some(program) = programs.get(part) else { continue };
            let part = Part { name: part.to_owned(), program: program.clone() };
            let names = Some(&names).filter(|it| it.len() <= MOST_NAMES);
            run.with_restarts(|run, skip| run_program(run, &part, names, skip))?;
        }
        Ok(())
    }
}

impl InstrumentedRunner for Cargo {
    fn place<'a>(&'a self, test: &'a TestId) -> (&'a str, &'a str) {
        let id = test.as_str();
        id.split_once("::").filter(|_| !libtest::is_doctest(id)).unwrap_or((DOCTESTS, id))
    }

    fn probe(
        &self,
        _: &str,
        text: &[u8],
        Function { span, body }: &Function,
        number: usize,
    ) -> Vec<Edit> {
        let header = &text[span.start..body.span.start];
        let is_constant =
            lines::words(header).take_while(|it| *it != b"fn").any(|it| it == b"const");
        let at = body.span.start;
        Vec::from_iter(
            (!is_constant).then(|| Edit::replace(at..at, format!("swemill::reach({number});"))),
        )
    }

    fn arm(&self, _: &str, _: &Body, edited: &[u8], choice: usize) -> Option<Vec<u8>> {
        let test = format!("if swemill::choice() == {choice} {{ return {{");
        Some([test.as_bytes(), &on_one_line(edited)?, b"}; }"].concat())
    }

    fn is_compiled(&self) -> bool {
        true
    }

    fn warm_up(&self, run: &mut Run<'_>) -> Result<()> {
        let mut built = Built::default();
        let _ = build::check(run, "", &mut built)?;
        let _ = build::check(run, "--profile test --tests --keep-going", &mut built)?;
        let options = build::options(run)?.unwrap_or_default();
        self.0.get_or_init(|| Solved { options, warnings: built.warnings });
        Ok(())
    }

    fn compile(&self, run: &mut Run<'_>) -> Result<Result<Programs, Vec<Fault>>> {
        provide_scripts(run)?;
        for (name, text) in SCRIPTS {
            run.shell.provide(name, text.as_bytes())?;
        }
        run.step(&format!(
            "mkdir -p {WARM}\nrustc --edition 2021 -O --crate-type rlib --crate-name swemill --out-dir /tmp/.probe /swemill/probe.rs"
        ))?;
        // A dependency can itself depend on the project.
        run.step("cp /tmp/.probe/*.rlib \"$CARGO_TARGET_DIR/debug/deps\"")?;
        let parts = chosen(self, run.plan);
        let (mut built, mut programs) = (Built::default(), Programs::default());
        let targets = self.targets(run, parts.keys().copied().filter(|it| *it != DOCTESTS));
        let has_targets = parts.keys().any(|it| *it != DOCTESTS);
        let targets = if has_targets { &targets } else { "--lib" };
        if build::compile(run, INSTRUMENTED, targets, &mut built)?.is_err() {
            return Ok(Err(built.faults));
        }
        programs.parts =
            built.programs.into_iter().map(|(program, part)| (part, program)).collect();
        if parts.contains_key(DOCTESTS) {
            let variables = format!("{INSTRUMENTED} RUSTDOC=/swemill/instrumented_rustdoc.sh");
            run_doctests(run, &variables, "")?;
            programs.examples = examples(run)?;
        }
        programs.reached = reached(run)?;
        run.step(&format!("cp -a /tmp/.swemill {WARM}/records"))?;
        Ok(Ok(programs))
    }

    fn run_compiled(&self, run: &mut Run<'_>, programs: &Programs) -> Result<()> {
        provide_scripts(run)?;
        self.run_parts(run, &programs.parts)?;
        let wanted = run.plan.only.into_iter().flatten();
        for (id, example) in wanted.filter_map(|id| programs.examples.get_key_value(id)) {
            let (mut failure, started) = (None, Instant::now());
            if let Some((program, succeeds)) = &example.program {
                let (program, variables) = (quote(program), run.plan.variables(false));
                let step =
                    run.step(&format!("/swemill/launch.sh {program} {variables} {program}"))?;
                run.log.extend(step.output());
                failure = (step.succeeded != *succeeds).then(|| {
                    let note = if *succeeds { "" } else { "test did not panic as expected" };
                    libtest::failure(&String::from_utf8_lossy(&step.stderr), note)
                });
            }
            if run.report.stopped.is_some() {
                break;
            }
            let outcome = if failure.is_some() { Outcome::Failed } else { Outcome::Passed };
            let (seconds, site) = (started.elapsed().as_secs_f64(), example.site.clone());
            run.report.record(id.clone(), TestResult { outcome, seconds, site, failure });
        }
        Ok(())
    }

    fn run_written(&self, run: &mut Run<'_>) -> Result<()> {
        provide_scripts(run)?;
        let (mut parts, mut built) = (chosen(self, run.plan), Built::default());
        let examples = parts.remove(DOCTESTS).unwrap_or_default();
        let targets = self.targets(run, parts.keys().copied());
        let mut outcome = Ok(());
        if !parts.is_empty() {
            outcome = build::compile(run, "", &targets, &mut built)?;
        }
        // Some warnings show only where the library is compiled without its unit tests.
        if outcome.is_ok() && !targets.contains("--test") {
            outcome = build::check(run, "", &mut built)?;
        }
        if let Err(errors) = outcome {
            run.broke("the build", &errors);
            return Ok(());
        }
        run.report.warnings = &built.warnings - &self.solved().warnings;
        self.run_parts(run, &built.programs.into_iter().map(|(a, b)| (b, a)).collect())?;
        if !examples.is_empty() {
            // rustdoc cuts its filters at blanks. A longer list of tests does no harm.
            let filter = |id: &&str| {
                let (path, item) = id.rsplit_once("(doctest ")?.0.split_once(" - ")?;
                Some(quote(item.split_whitespace().last().or(path.split_whitespace().last())?))
            };
            let filters = BTreeSet::from_iter(examples.iter().filter_map(filter));
            let filters = Vec::from_iter(filters).join(" ");
            let filters = if examples.len() <= MOST_NAMES { &filters } else { "" };
            run_doctests(run, "RUSTDOC=/swemill/rustdoc.sh", filters)?;
        }
        Ok(())
    }

    /// A macro can give a copy's cases names that nobody knows in advance.
    fn runs_copies(&self) -> bool {
        false
    }

    /// A target of its own is linked to the library, whose build then shows the warnings too.
    fn cost(&self, part: &str, _: &str) -> usize {
        match self.solved().options.get(part) {
            Some(option) if option.starts_with("--test") => 0,
            Some(_) => 1,
            None => 2,
        }
    }

    fn survives(
        &self,
        run: &mut Run<'_>,
        _: &[String],
        gone: &BTreeSet<TestId>,
    ) -> Result<Option<bool>> {
        let parts = BTreeSet::from_iter(gone.iter().map(|id| self.place(id).0));
        let options = parts.iter().map(|part| match self.solved().options.get(*part) {
            Some(option) => option,
            None if *part == DOCTESTS => "--lib",
            None => "--tests",
        });
        let options = Vec::from_iter(BTreeSet::from_iter(options)).join(" ");
        Ok(build::check(run, &format!("--profile test {options}"), &mut Built::default())?
            .ok()
            .map(|()| true))
    }
}

/// The examples that have just passed, with the programs that rustdoc left of them.
fn examples(run: &mut Run<'_>) -> Result<BTreeMap<TestId, Example>> {
    let noted = run.step("cat /tmp/.examples")?.stdout;
    let noted = String::from_utf8_lossy(&noted);
    let mut statuses: BTreeMap<&str, &str> =
        noted.lines().filter_map(|it| it.split_once(' ')).collect();
    let mut examples = BTreeMap::new();
    for (id, test) in run.report.tests.iter().filter(|(_, it)| it.outcome == Outcome::Passed) {
        let file = test.site.path.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let name = format!("{file}_{}_0", test.site.example.unwrap_or_default());
        let program =
            statuses.remove(&*name).map(|it| (format!("{WARM}/examples/{name}/{name}"), it == "0"));
        examples.insert(id.clone(), Example { site: test.site.clone(), program });
    }
    // A program that is left over could be that of any example that has none.
    examples
        .retain(|_, example| example.program.is_some() || statuses.values().all(|it| *it != "0"));
    Ok(examples)
}

/// A body with no comment and no line break, so that it moves no line of its file. `None` if a
/// string in it spans lines.
fn on_one_line(body: &[u8]) -> Option<Vec<u8>> {
    const HEAD: &[u8] = b"fn f() {";
    let mut text = [HEAD, body, b"}"].concat();
    let tree = Language::named("rust")?.parse(&text)?;
    let mut nodes = vec![tree.root_node()];
    while let Some(node) = nodes.pop() {
        if node.kind().ends_with("_comment") {
            text[node.byte_range()].fill(b' ');
        } else if node.kind().ends_with("string_literal")
            && text[node.byte_range()].contains(&b'\n')
        {
            return None;
        } else {
            nodes.extend(node.children(&mut node.walk()));
        }
    }
    let flat = text[HEAD.len()..text.len() - 1].iter();
    Some(flat.map(|&byte| if b"\r\n".contains(&byte) { b' ' } else { byte }).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arm_moves_no_line_and_keeps_what_looks_like_a_comment_in_a_string() {
        let flat = on_one_line(b" // why\r\n f(\"a // b\") /* c */\n").unwrap();
        assert_eq!(String::from_utf8(flat).unwrap().trim(), "f(\"a // b\")");
        assert!(on_one_line(b"f(\"a\nb\")").is_none());
    }
}
