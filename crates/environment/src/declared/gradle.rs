//! The version of Gradle that a project's wrapper names.

use swemill_task::{Recipe, Tree};

use crate::manifest::text;

/// The major versions that conda-forge has, each with the newest Java that runs it.
const OFFERED: [(u32, u32); 5] = [(5, 11), (6, 11), (7, 17), (8, 21), (9, 25)];

/// conda-forge lacks many minor versions, so the next major one is tried too.
pub fn adapt(tree: &Tree, recipes: Vec<Recipe>) -> Vec<Recipe> {
    let wrapper = text(tree, "gradle/wrapper/gradle-wrapper.properties");
    let major = wrapper
        .lines()
        .filter(|it| it.starts_with("distributionUrl"))
        .find_map(|it| it.rsplit_once("gradle-")?.1.split('.').next()?.parse::<u32>().ok());
    let with_versions = |recipe: Recipe| {
        let fitting = OFFERED.iter().filter(|it| major.is_some_and(|major| it.0 >= major));
        let with = |(gradle, java): &(u32, u32)| {
            let pinned = |package: &String| match package.strip_prefix("openjdk=") {
                Some(own) if own.parse().is_ok_and(|it: u32| it > *java) => {
                    format!("openjdk={java}")
                }
                _ if package == "gradle" => format!("gradle={gradle}"),
                _ => package.clone(),
            };
            Recipe { toolchain: recipe.toolchain.iter().map(pinned).collect(), ..recipe.clone() }
        };
        let all = Vec::from_iter(fitting.take(2).map(with));
        if all.is_empty() || recipe.test.runner != "gradle" { vec![recipe] } else { all }
    };
    recipes.into_iter().flat_map(with_versions).collect()
}

#[cfg(test)]
mod tests {
    use swemill_task::TestCommand;

    use super::*;

    #[test]
    fn wrapper_gives_the_version_and_the_next_with_a_java_that_runs_them() {
        for (version, expected) in [
            ("4.10", "openjdk=11 gradle=5, openjdk=11 gradle=6"),
            ("7.6", "openjdk=17 gradle=7, openjdk=17 gradle=8"),
            ("9.1.0", "openjdk=17 gradle=9"),
            ("12.0", "openjdk=17 gradle"),
        ] {
            let mut tree = Tree::default();
            let line = format!(
                "\u{feff}a=b\r\ndistributionUrl=https\\://example.org/gradle-{version}-bin.zip\r\n"
            );
            tree.write("gradle/wrapper/gradle-wrapper.properties", line.into());
            let toolchain = vec!["openjdk=17".into(), "gradle".into()];
            let test = TestCommand::new("gradle", "gradle test");
            let recipes = adapt(&tree, vec![Recipe { toolchain, test, ..Recipe::default() }]);
            assert_eq!(
                Vec::from_iter(recipes.iter().map(|it| it.toolchain.join(" "))).join(", "),
                expected
            );
        }
    }
}
