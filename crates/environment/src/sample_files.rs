//! Files of settings that a project keeps only as samples, and copies before it runs its tests.

use swemill_harness::{quote, start_folder};
use swemill_task::path::normalised;
use swemill_task::{Recipe, Tree};

use crate::test_scripts::arguments;

/// The usual names of the sample for `.env`.
const ENV_SAMPLES: [&str; 4] = [".env.example", ".env.sample", ".env.template", ".env.dist"];
/// One of these is in the name of each file that counts as a sample.
const MARKS: [&str; 6] = ["example", "sample", "template", "dist", "test", "ci"];

/// The recipe with the copies that the project's own commands make, and else with a `.env`.
pub fn with_copied_samples(recipe: &Recipe, tree: &Tree) -> Option<(Recipe, String)> {
    let folder = start_folder(&recipe.test.command);
    let own = arguments(tree, "cp|mv").into_iter().filter_map(|words| {
        <[String; 2]>::try_from(Vec::from_iter(words.into_iter().filter(|it| !it.starts_with('-'))))
            .ok()
    });
    let usual = ENV_SAMPLES.iter().map(|it| [it.to_string(), ".env".to_owned()]);
    let mut copies = Vec::<[String; 2]>::new();
    for pair in own.filter(is_copy_of_sample).chain(usual) {
        for folder in [folder, "."] {
            let [from, to] = pair.each_ref().map(|it| normalised(&format!("{folder}/{it}")));
            let is_new = !tree.contains(&to) && tree.below(&to).next().is_none();
            if tree.contains(&from) && is_new && copies.iter().all(|it| it[1] != to) {
                copies.push([from, to]);
            }
        }
    }
    let commands = copies.iter().map(|[from, to]| format!("cp {} {}", quote(from), quote(to)));
    let mut changed = recipe.clone();
    changed.install.extend(commands.filter(|it| !recipe.install.contains(it)));
    (changed != *recipe).then(|| (changed, format!("the sample {}", copies[0][0])))
}

fn is_copy_of_sample([from, to]: &[String; 2]) -> bool {
    let is_inside = |path: &str| !path.is_empty() && !path.starts_with(['/', '~']);
    let name = from.rsplit('/').next().unwrap_or_default();
    is_inside(from)
        && is_inside(to)
        && !to.ends_with('/')
        && name.split(['.', '-', '_']).any(|it| MARKS.contains(&it))
}

#[cfg(test)]
mod tests {
    use swemill_task::TestCommand;

    use super::*;

    #[test]
    fn samples_are_copied_once_as_ci_does_and_nothing_tracked_is_replaced() {
        let mut tree = Tree::default();
        let ci = "name: test\n- run: cp -f conf/db.sample.yml conf/db.yml\n- run: cp a.dist a\n\
                  - run: cp README.md out.md\n- run: mv .env.ci .env";
        tree.write(".github/workflows/ci.yml", ci.into());
        for path in
            ["conf/db.sample.yml", "a.dist", "a", "README.md", "web/.env.ci", "web/.env.example"]
        {
            tree.write(path, Vec::new());
        }
        let test = TestCommand::new("vitest", "cd web && vitest");
        let (changed, _) =
            with_copied_samples(&Recipe { test, ..Recipe::default() }, &tree).unwrap();
        assert_eq!(
            changed.install,
            ["cp conf/db.sample.yml conf/db.yml", "cp web/.env.ci web/.env"]
        );
        assert!(with_copied_samples(&changed, &tree).is_none());
    }
}
