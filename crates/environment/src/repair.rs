//! Changes a recipe by rule, from what its failure printed or from the age of the commit.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

use regex::Regex;
use serde::Deserialize;
use swemill_harness::quote;
use swemill_syntax::Language;
use swemill_task::{Recipe, Tree};

use crate::declared::javascript::needs_late_node;

/// How many missing packages one repair adds.
const MOST_PACKAGES: usize = 8;
const YEAR: u64 = 365 * 24 * 3600;
/// Python's build back ends, and the time by which all of them could install a project as editable.
const BACK_ENDS: [&str; 4] = ["setuptools", "wheel", "flit-core", "poetry-core"];
const EDITABLE: (u64, &str) = (1_672_531_200, "2023-01-01");
/// Packages that take long to compile, and the time by which all had wheels for the oldest Python in use.
const COMPILED: [&str; 12] = [
    "cffi",
    "cftime",
    "cryptography",
    "kiwisolver",
    "lxml",
    "matplotlib",
    "netcdf4",
    "numpy",
    "pandas",
    "pillow",
    "scikit-learn",
    "scipy",
];
const WHEELS: (u64, &str) = (1_577_836_800, "2020-01-01");
/// The Node for a commit from before each of these times: the Octobers of 2022, 2023 and 2024.
const NODE: [(u64, u32); 3] = [(1_664_582_400, 16), (1_696_118_400, 18), (1_727_740_800, 20)];

/// A rule that is also applied where the source shows that set-up would need it.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Repair {
    AllowLints,
    Cgo,
}

impl Repair {
    pub fn apply(self, recipe: &Recipe) -> Recipe {
        let rules = REPAIRS.rule.iter().filter(|it| it.name == Some(self));
        rules.fold(recipe.clone(), |recipe, rule| rule.apply(&recipe, ""))
    }
}

#[derive(Deserialize)]
struct Repairs {
    rule: Vec<Rule>,
    packages: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Rule {
    name: Option<Repair>,
    language: Option<String>,
    /// Words that a command of the recipe's `install` has to have.
    only_after: Option<String>,
    pattern: String,
    toolchain: Vec<String>,
    install: Option<String>,
    build: Option<String>,
    env: BTreeMap<String, String>,
    replace: Option<[String; 2]>,
}

static REPAIRS: LazyLock<Repairs> = LazyLock::new(|| {
    toml::from_str(include_str!("../repairs.toml")).expect("a test reads the rules")
});

/// The changed recipe, and the words in `log` that called for it.
pub fn repair(recipe: &Recipe, log: &str, tree: &Tree) -> Option<(Recipe, String)> {
    let kin = Language::named(&recipe.language).map_or(&[][..], |it| &it.manifest.kin);
    let mut rules = REPAIRS.rule.iter().filter(|it| {
        it.language.as_ref().is_none_or(|it| *it == recipe.language || kin.contains(it))
            && it
                .only_after
                .as_ref()
                .is_none_or(|words| recipe.install.iter().any(|it| it.contains(words)))
    });
    rules.find_map(|rule| {
        let (mut changed, mut causes) = (recipe.clone(), Vec::new());
        for found in Regex::new(&rule.pattern).ok()?.captures_iter(log).take(100) {
            let name = found.iter().skip(1).flatten().next().map_or("", |it| it.as_str());
            // A package that is named like the project's own module is the answer, or a stranger's.
            let is_own =
                |path: &str| path.split('/').any(|part| part.split('.').next() == Some(name));
            let fetches = rule
                .install
                .as_ref()
                .is_some_and(|it| it.contains("install") && it.contains(" $1"));
            let lower = name.to_lowercase();
            let package =
                REPAIRS.packages.get(name).or(REPAIRS.packages.get(&lower).filter(|_| !fetches));
            let next = rule.apply(
                &changed,
                package.map_or(if fetches { name } else { &lower }, String::as_str),
            );
            if next != changed && !(fetches && tree.paths().any(is_own)) {
                changed = next;
                causes.push(found[0].to_owned());
            }
            // A package that is missing does no harm beside others, and a version does.
            if causes.len() >= if fetches { MOST_PACKAGES } else { 1 } {
                break;
            }
        }
        Some((changed, causes.into_iter().next()?))
    })
}

/// What has to be installed from PyPI for a module.
pub fn requirement_for(module: &str) -> &str {
    REPAIRS.packages.get(module).map_or(module, String::as_str)
}

impl Rule {
    fn apply(&self, recipe: &Recipe, name: &str) -> Recipe {
        let mut recipe = recipe.clone();
        self.toolchain
            .iter()
            .for_each(|package| set_package(&mut recipe, package.replace("$1", name)));
        let install = self.install.as_ref().map(|command| command.replace("$1", &quote(name)));
        recipe.install.extend(install.filter(|command| !recipe.install.contains(command)));
        recipe.build.extend(self.build.clone().filter(|command| !recipe.build.contains(command)));
        recipe.env.extend(self.env.clone());
        if let Some([old, new]) = &self.replace {
            let commands = recipe.install.iter_mut().chain([&mut recipe.test.command]);
            commands.for_each(|it| *it = it.replace(old, new));
        }
        recipe
    }
}

fn set_package(recipe: &mut Recipe, package: String) {
    match recipe.toolchain.iter_mut().find(|it| it.split('=').next() == package.split('=').next()) {
        Some(old) => *old = package,
        None => recipe.toolchain.push(package),
    }
}

/// The recipe with nothing released after `time`, where the package manager can do that and the
/// commit is old enough for it to matter.
pub fn dated(recipe: &Recipe, time: u64) -> Option<Recipe> {
    let age = UNIX_EPOCH.elapsed().ok()?.as_secs().checked_sub(time)?;
    // Some archives give all their files a date from before any registry.
    if age < YEAR || time < 40 * YEAR {
        return None;
    }
    let (mut recipe, date) =
        (recipe.clone(), humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time)));
    let is_npms = |it: &String| it.contains(" npm install") && !it.contains("--global");
    if !needs_late_node(&recipe) {
        let then = NODE.iter().find(|it| time < it.0);
        let usual = recipe.toolchain.iter_mut().find(|it| *it == "nodejs=22");
        usual.zip(then).into_iter().for_each(|(it, then)| *it = format!("nodejs={}", then.1));
    }
    let variable = match &*recipe.language {
        "python" => "UV_EXCLUDE_NEWER",
        "javascript" | "typescript" if recipe.install.iter().any(is_npms) => "npm_config_before",
        // The other package managers obey no date, and are used only with a lock of the commit's own.
        "javascript" | "typescript" => return Some(recipe),
        _ => return None,
    };
    recipe.env.insert(variable.to_owned(), date.to_string());
    if recipe.language == "python" {
        // Python 3.N has wheels from about the start of the year 2012 + N.
        let then = (time / YEAR).saturating_sub(42).clamp(8, 12);
        let is_later = |it: &&mut String| {
            let minor = it.strip_prefix("python=3.").and_then(|it| it.parse::<u64>().ok());
            then < 12 && minor.is_some_and(|it| it > then)
        };
        recipe
            .toolchain
            .iter_mut()
            .filter(is_later)
            .for_each(|it| *it = format!("python=3.{then}"));
        // A file of settings holds for the commands that repairs add, too.
        let back_ends = BACK_ENDS.iter().map(|it| (it, EDITABLE));
        let later =
            back_ends.chain(COMPILED.iter().map(|it| (it, WHEELS))).filter(|it| time < it.1.0);
        let dates =
            Vec::from_iter(later.map(|(name, (_, day))| format!("{name}=\"{day}T00:00:00Z\"")));
        if !dates.is_empty() {
            let settings = format!("exclude-newer-package={{{}}}", dates.join(","));
            recipe.install.insert(
                0,
                format!("mkdir -p ~/.config/uv && echo '{settings}' >~/.config/uv/uv.toml"),
            );
        }
    }
    Some(recipe)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recipe() -> Recipe {
        Recipe::parse("language='python'\ntoolchain=['python=3.12']\ntest={runner='pytest',command='x'}\npaths={source=[],tests=[]}").unwrap()
    }

    #[test]
    fn rules_mend_what_the_log_names_once_and_never_fetch_the_projects_own_module() {
        assert!(REPAIRS.rule.iter().all(|rule| Regex::new(&rule.pattern).is_ok()));
        let mut tree = Tree::default();
        tree.write("src/mine/__init__.py", Vec::new());
        let log = "No module named 'mine'\nNo module named 'yaml'\nfixture 'mocker' not found\n\
                   cannot import name 'Mapping' from 'collections'\nsh: cmake: command not found";
        let last = std::iter::successors(Some(recipe()), |it| Some(repair(it, log, &tree)?.0))
            .take(9)
            .last()
            .unwrap();
        assert_eq!(last.install, ["uv pip install pytest-mock", "uv pip install pyyaml || true"]);
        assert_eq!(last.toolchain, ["python=3.9", "cmake"]);
    }

    #[test]
    fn package_that_cmake_can_do_without_is_not_installed() {
        let missing = "Package 'zstd', required by 'virtual:world', not found";
        let is_repaired = |log: String| repair(&recipe(), &log, &Tree::default()).is_some();
        assert!(!is_repaired(format!("--   {missing}\n-- Configuring done")));
        assert!(is_repaired(format!("--   {missing}\nCMake Error at a.cmake:3")));
        assert!(is_repaired(missing.to_owned()) && is_repaired(format!("  {missing}")));
    }

    #[test]
    fn npm_adds_a_missing_module_only_to_what_it_has_installed() {
        let is_repaired = |install: &str| {
            let install = vec![install.to_owned()];
            let recipe = Recipe { language: "javascript".into(), install, ..recipe() };
            repair(&recipe, "Cannot find module 'left-pad'", &Tree::default()).is_some()
        };
        assert!(is_repaired("npm ci || npm install") && !is_repaired("yarn install"));
    }

    #[test]
    fn test_that_yields_gets_a_pytest_that_still_loads_its_file() {
        let log = "'yield' keyword is allowed in fixtures, but not in tests (test_cases)";
        let repaired = repair(&recipe(), log, &Tree::default()).unwrap().0;
        assert_eq!(repaired.install, ["uv pip install 'pytest<8.4'"]);
    }

    #[test]
    fn version_of_a_class_file_tells_which_java_is_needed() {
        let java = Recipe { language: "java".into(), toolchain: Vec::new(), ..recipe() };
        let after = |log| repair(&java, log, &Tree::default()).unwrap().0.toolchain;
        assert_eq!(after("class file has wrong version 61.0, should be 53.0"), ["openjdk=8"]);
        assert_eq!(after("class file has wrong version 65.0, should be 61.0"), ["openjdk=21"]);
    }

    #[test]
    fn old_commit_gets_the_node_of_its_day() {
        let toolchain = vec!["nodejs=22".to_owned()];
        let recipe = Recipe { language: "javascript".into(), toolchain, ..recipe() };
        assert_eq!(dated(&recipe, 1_625_097_600).unwrap().toolchain, ["nodejs=16"]);
        assert_eq!(dated(&recipe, 1_700_000_000).unwrap().toolchain, ["nodejs=20"]);
    }

    #[test]
    fn old_commit_gets_the_packages_and_the_python_of_its_day() {
        let old = dated(&recipe(), 1_625_097_600).unwrap();
        assert_eq!(
            (&*old.env["UV_EXCLUDE_NEWER"], &*old.toolchain[0]),
            ("2021-07-01T00:00:00Z", "python=3.9")
        );
        assert_eq!(dated(&recipe(), UNIX_EPOCH.elapsed().unwrap().as_secs()), None);
    }
}
