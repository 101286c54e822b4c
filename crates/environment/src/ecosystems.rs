//! The list of the ecosystems, and what is asked of the one that a recipe has.

use std::collections::BTreeMap;

use anyhow::Result;
use swemill_harness::check_runner;
use swemill_sandbox::mirrors;
use swemill_task::{BadInput, Environment, Recipe, START_SERVICES, refuse};

use crate::declared::DECLARED;
use crate::ecosystem::Ecosystem;
use crate::toolchain::{GIT, TOOLCHAIN};
use crate::{cargo, python};

pub fn all() -> impl Iterator<Item = &'static dyn Ecosystem> {
    let own: [&dyn Ecosystem; 2] = [&python::Python, &cargo::Cargo];
    own.into_iter().chain(DECLARED.iter().map(|it| it as &dyn Ecosystem))
}

pub fn of(recipe: &Recipe) -> Result<&'static dyn Ecosystem, BadInput> {
    all().find(|it| it.languages().contains(&&*recipe.language)).ok_or_else(|| {
        let names: Vec<_> = all().flat_map(|it| it.languages()).collect();
        BadInput(format!(
            "language is `{}`, and must be one of: {}",
            recipe.language,
            names.join(", ")
        ))
    })
}

pub fn caches(recipe: &Recipe) -> Result<Vec<&'static str>, BadInput> {
    Ok(of(recipe)?.caches())
}

pub fn check_recipe(recipe: &Recipe) -> Result<(), BadInput> {
    of(recipe)?;
    if recipe.toolchain.is_empty() {
        refuse!(
            "toolchain is empty; name a conda-forge package such as `python=3.12`, or `bash` if the base has all"
        );
    }
    check_runner(&recipe.test)
}

/// All the variables of a sandbox: the base image's, then ours, then the recipe's.
pub fn variables(environment: &Environment, installing: bool) -> Result<BTreeMap<String, String>> {
    let mut variables =
        environment.base.image.as_ref().map(|it| it.env.clone()).unwrap_or_default();
    let system = variables.get("PATH").map_or("/usr/bin:/bin", String::as_str);
    let git = environment.layers.git.as_ref().map_or(String::new(), |_| format!(":{GIT}/bin"));
    let path = format!("/opt/swemill/env/bin:{TOOLCHAIN}/bin:{system}{git}");
    let common =
        [("PATH", &*path), ("HOME", "/root"), ("USER", "root"), ("LANG", "C.UTF-8"), ("TZ", "UTC")];
    let fixed = common.into_iter().chain(of(&environment.recipe)?.variables(installing));
    variables.extend(fixed.map(|(name, value)| (name.to_owned(), value.to_owned())));
    variables.extend(installing.then(mirrors::variables).unwrap_or_default());
    if !installing && !environment.recipe.services.is_empty() {
        variables.insert("BASH_ENV".to_owned(), START_SERVICES.to_owned());
    }
    variables.extend(environment.recipe.env.clone());
    Ok(variables)
}
