//! Ecosystems that are mostly data: a file under `recipes/` holds their variables and scripts, and
//! the recipes that each marker file calls for.

mod c;
mod go;
mod gradle;
pub mod javascript;
mod layout;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde::Deserialize;
use swemill_harness::Shell;
use swemill_syntax::Language;
use swemill_task::{Layout, Recipe, TestCommand, Tree, glob_set};

use crate::ci;
use crate::ecosystem::{Ecosystem, Installed};
use crate::manifest::text;

macro_rules! declared {
    ($($name:literal $({ $($hook:ident: $function:expr),+ })? $(; $($file:literal)+)?),*) => {
        vec![$({
            let own: Declared = toml::from_str(include_str!(concat!("../../recipes/", $name, ".toml")))
                .expect("a test reads every file");
            // The files under `scripts/NAME` are written to `/opt/swemill/NAME` first.
            let files = concat!($("mkdir -p /opt/swemill/", $name, "\n", $(
                "cat >/opt/swemill/", $name, "/", $file, " <<'END_OF_FILE'\n",
                include_str!(concat!("../../scripts/", $name, "/", $file)), "END_OF_FILE\n",
            )+)?);
            Declared {
                $($($hook: Some($function),)+)?
                before_install: [files, &own.before_install].concat(),
                ..own
            }
        }),*]
    };
}

pub static DECLARED: LazyLock<Vec<Declared>> = LazyLock::new(|| {
    declared!(
        "go" { adapt: go::adapt },
        "javascript" { adapt: javascript::adapt, without_releases: javascript::without_releases },
        "jvm" { adapt: gradle::adapt },
        "c" { adapt: c::adapt }; "check.sh" "compile.sh" "configure.sh" "folders.cmake" "parts.cmake" "precompile.sh" "register.sh" "shell.sh",
        "ruby",
        "r",
        "elixir",
        "julia",
        "lua",
        "ocaml",
        "php",
        "dart",
        "csharp",
        "swift"
    )
});

/// Turns the recipes of the templates into those to try, by what the project's own files say.
type Adapt = fn(&Tree, Vec<Recipe>) -> Vec<Recipe>;
type WithoutReleases = fn(&Recipe, &Tree, &Path) -> Vec<Recipe>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Declared {
    /// The one with the most source names the recipe's language.
    languages: Vec<String>,
    /// Where tests lie, beside the usual folders.
    tests: Vec<String>,
    /// What building the project writes, from the sandbox's root.
    products: Vec<String>,
    caches: Vec<String>,
    variables: BTreeMap<String, String>,
    install_variables: BTreeMap<String, String>,
    before_install: String,
    /// Removes the project's own products, and prints the lock.
    after_install: String,
    version: Option<Version>,
    recipe: Vec<Template>,
    #[serde(skip)]
    adapt: Option<Adapt>,
    #[serde(skip)]
    without_releases: Option<WithoutReleases>,
}

/// What stands for `{version}` in a toolchain.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Version {
    /// The least that is asked for wins if it is among these. The first is the default.
    offered: Vec<u32>,
    /// Files, each with a pattern whose group is the least version that it asks for.
    stated: Vec<[String; 2]>,
    /// The tool's name in CI, whose least version counts where no file states one.
    ci: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Template {
    /// Globs, each of which some file must match.
    when: Vec<String>,
    toolchain: Vec<String>,
    install: Vec<String>,
    build: Vec<String>,
    env: BTreeMap<String, String>,
    test: TestCommand,
}

impl Version {
    fn of(&self, tree: &Tree) -> u32 {
        let stated = self.stated.iter().filter_map(|[path, pattern]| {
            Regex::new(pattern).ok()?.captures(&text(tree, path))?.get(1)?.as_str().parse().ok()
        });
        let tested =
            || ci::versions(tree, self.ci.as_ref()?, r"(?:^|[^.\w])v?(\d+)").into_iter().min();
        let least = stated
            .max()
            .or_else(|| tested().filter(|it| Some(it) <= self.offered.last()))
            .unwrap_or(0);
        self.offered.iter().copied().find(|it| *it >= least).unwrap_or(least)
    }
}

impl Ecosystem for Declared {
    fn languages(&self) -> Vec<&str> {
        self.languages.iter().map(String::as_str).collect()
    }

    fn detect(&self, tree: &Tree) -> Result<Vec<Recipe>> {
        let mut templates = Vec::new();
        for template in &self.recipe {
            let globs =
                template.when.iter().map(|it| glob_set(&[it])).collect::<Result<Vec<_>, _>>()?;
            templates.extend(
                globs
                    .iter()
                    .all(|glob| tree.paths().any(|path| glob.is_match(path)))
                    .then_some(template),
            );
        }
        let Some(paths) = templates
            .first()
            .map(|_| layout::find(tree, &self.languages, &self.tests))
            .transpose()?
            .flatten()
        else {
            return Ok(Vec::new());
        };
        let layout = Layout::new(&paths)?;
        let files = |name: &&String| {
            tree.paths()
                .filter(|path| {
                    layout.is_source(path)
                        && ![".h", ".d.ts"].iter().any(|it| path.ends_with(it))
                        && Language::of_path(path).is_some_and(|it| it.name == **name)
                })
                .count()
        };
        let language = self.languages.iter().max_by_key(files).cloned().unwrap_or_default();
        let version = self.version.as_ref().map_or(0, |it| it.of(tree)).to_string();
        let recipe = |template: &Template| Recipe {
            language: language.clone(),
            toolchain: template
                .toolchain
                .iter()
                .map(|it| it.replace("{version}", &version))
                .collect(),
            install: template.install.clone(),
            build: template.build.clone(),
            env: template.env.clone(),
            test: template.test.clone(),
            paths: paths.clone(),
            ..Recipe::default()
        };
        let recipes = templates.into_iter().map(recipe).collect();
        Ok(match self.adapt {
            Some(adapt) => adapt(tree, recipes),
            None => recipes,
        })
    }

    fn license(&self, tree: &Tree) -> Option<String> {
        javascript::manifest(tree, "")["license"].as_str().map(str::to_owned)
    }

    fn variables(&self, installing: bool) -> Vec<(&str, &str)> {
        let all = self.variables.iter().chain(self.install_variables.iter().filter(|_| installing));
        all.map(|(name, value)| (&**name, &**value)).collect()
    }

    fn before_install(&self) -> &str {
        &self.before_install
    }

    fn after_install(&self, shell: &mut dyn Shell) -> Result<Result<Installed, Vec<u8>>> {
        let step = shell.run(&self.after_install)?;
        let lock = String::from_utf8_lossy(&step.stdout).into_owned();
        Ok(if step.succeeded {
            Ok(Installed { lock, ..Installed::default() })
        } else {
            Err(step.stderr)
        })
    }

    fn without_releases(&self, recipe: &Recipe, tree: &Tree, layer: &Path) -> Vec<Recipe> {
        self.without_releases.map_or_else(Vec::new, |it| it(recipe, tree, layer))
    }

    /// Only the time zone is varied.
    fn clock_probe(&self) -> &'static str {
        "exit 1"
    }

    fn is_product(&self, path: &str, _: &Layout) -> bool {
        self.products.iter().any(|folder| path.starts_with(folder) || folder.starts_with(path))
    }

    fn products_hold_answer(&self) -> bool {
        true
    }

    fn caches(&self) -> Vec<&str> {
        self.caches.iter().map(String::as_str).collect()
    }
}
