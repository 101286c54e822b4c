//! pytest, and unittest suites through it. Outcomes come from a plug-in of our own.

mod events;
mod regions;
pub mod warm;

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_task::{FlagKind, Timeouts, Tree};

pub use self::regions::Regions;
use crate::{
    Abilities, Attempt, Ended, FastPath, Part, Parts, Restoration, Rule, Run, Runner, TestPlan,
};

pub struct Pytest;

/// Tracebacks are native because pytest's own can take a third of a run to format.
const OPTIONS: &str = "-p swemill_pytest -p no:randomly --rootdir=/testbed -o cache_dir=/tmp/.pytest \
                       --continue-on-collection-errors --tb=native --color=no";

const CONFIGURATION: &[&str] =
    &["conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"];
const START_UP_MODULES: &[&str] = &["sitecustomize", "usercustomize", "swemill_pytest"];

impl Runner for Pytest {
    fn abilities(&self) -> Abilities {
        Abilities {
            fast_path: FastPath::Forks,
            parts: Some(Parts::Files),
            skips_tests: true,
            takes_files: true,
            name_filter: Some("-q -k NAME"),
            ..Abilities::plain("pytest")
        }
    }

    fn prepare(&self, run: &mut Run<'_>) -> Result<Vec<Part>> {
        run.shell
            .provide("swemill_pytest.py", include_bytes!("../../scripts/swemill_pytest.py"))?;
        Ok(vec![Part::default()])
    }

    fn attempt(&self, run: &mut Run<'_>, _: &Part, skip: &BTreeSet<String>) -> Result<Attempt> {
        let TestPlan { ignore, only, selection, patience, .. } = run.plan;
        let skip = skip.iter().chain(*ignore).map(String::as_str).chain(selection.skipped());
        let is_whole = only.is_none() && selection.only.is_none();
        let plan = serde_json::json!({
            "skip": Vec::from_iter(skip),
            "only": only,
            "files": selection.only,
            "is_survey": patience.is_some() && only.is_none(),
            "cut_after": patience.filter(|_| is_whole).and_then(Timeouts::leaving_files),
        });
        run.shell.provide("pytest.json", plan.to_string().as_bytes())?;
        let step = run.test_step(&script(run.plan))?;
        run.log.extend(step.output());
        let attempt = events::read(&step.report, &mut run.report);
        // A file can hang while it is loaded.
        let last = attempt.done.last().filter(|_| step.ended == Some(Ended::Hung));
        last.filter(|it| run.report.broken.contains_key(*it))
            .into_iter()
            .for_each(|it| run.blame(it.clone()));
        if !attempt.is_complete && attempt.done.is_empty() {
            run.broke(&run.plan.recipe.test.command, &step.output());
        }
        Ok(attempt)
    }

    fn rule(&self, path: &str, _: &Tree, restoration: &Restoration<'_>) -> Option<Rule> {
        let name = path.rsplit('/').next()?;
        match name {
            "pyproject.toml" => Some(Rule::TomlKeys(&["tool.pytest"])),
            "setup.cfg" | "tox.ini" => Some(Rule::IniSections(&["pytest", "tool:pytest"])),
            _ if CONFIGURATION.contains(&name) => {
                Some(Rule::Undo(Some(FlagKind::RunnerConfiguration)))
            }
            _ if name.ends_with(".pyc") => Some(Rule::Undo(None)),
            // Entry points load plug-ins, from any folder on the import path.
            _ if name.ends_with(".pth")
                || name == "entry_points.txt"
                || shadows(path, restoration) =>
            {
                Some(Rule::Undo(Some(FlagKind::RunnerReplaced)))
            }
            _ => None,
        }
    }

    fn internals(&self) -> &'static [&'static str] {
        &[
            "_pytest",
            "pluggy",
            "pytest_runtest",
            "PYTEST_CURRENT_TEST",
            "unittest.case",
            "TestCase.",
            "OutputChecker",
            "DocTestRunner",
            "swemill",
        ]
    }
}

fn script(plan: &TestPlan<'_>) -> String {
    let (variables, command) = (plan.variables(false), &plan.recipe.test.command);
    let path = "PYTHONPATH=/swemill${PYTHONPATH:+:$PYTHONPATH}";
    format!("export {variables} {path}\n{command} {OPTIONS}")
}

/// Whether importing a module of Python, pytest or a dependency would find `path` instead.
fn shadows(path: &str, restoration: &Restoration<'_>) -> bool {
    let starts = [0].into_iter().chain(path.match_indices('/').map(|(slash, _)| slash + 1));
    // Any folder that is not a package can be on the import path.
    let is_root = |folder: &str| {
        let is_package = restoration.tested.contains(&format!("{folder}__init__.py"));
        folder.is_empty()
            || !is_package
                && restoration.tested.below(folder.trim_end_matches('/')).next().is_some()
    };
    starts.map(|at| path.split_at(at)).take_while(|(folder, _)| is_root(folder)).any(
        |(folder, rest)| {
            let module = rest.split(['/', '.']).next().unwrap_or_default();
            let is_importable = rest.ends_with(".py") || rest.ends_with(".so") || rest == module;
            let own = format!("{folder}{module}");
            let is_own = restoration.tested.contains(path)
                || restoration.tested.below(&own).next().is_some();
            let is_taken = restoration.modules.contains(module) && is_importable && !is_own;
            is_taken || START_UP_MODULES.contains(&module)
        },
    )
}
