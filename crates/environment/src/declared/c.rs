//! Has the test frameworks that a C++ project carries compiled once, as its dependencies are. They can
//! take longer than the project and its tests together.

use std::sync::LazyLock;

use regex::Regex;
use swemill_harness::quote;
use swemill_task::{Layout, Recipe, Tree};

use crate::manifest::text;

/// `compile.sh` keeps an object only if this matches all that it includes of the project.
const FRAMEWORK: &str = "(?i)catch|doctest|gtest|gmock|google(test|mock)";
const WHOLE_FRAMEWORK: [&str; 3] = ["/catch_amalgamated.cpp", "/gtest-all.cc", "/gmock-all.cc"];

/// What has a framework's single header bring its code, and then the start of a test.
static MARKS: LazyLock<Option<[Regex; 2]>> = LazyLock::new(|| {
    Some([
        Regex::new(r"(?m)^\s*#\s*define\s+(CATCH_CONFIG_(MAIN|RUNNER)|DOCTEST_CONFIG_IMPLEMENT)")
            .ok()?,
        Regex::new(r"(?m)^\s*(\w*TEST\w*|SCENARIO\w*)\s*\(").ok()?,
    ])
});

pub fn adapt(tree: &Tree, mut recipes: Vec<Recipe>) -> Vec<Recipe> {
    for recipe in recipes.iter_mut().filter(|it| it.test.runner == "ctest") {
        let files = frameworks(tree, recipe).unwrap_or_default();
        let command = format!("bash /opt/swemill/c/precompile.sh {}", files.join(" "));
        recipe.install.extend((!files.is_empty()).then_some(command));
    }
    recipes
}

/// As words of a command. `None` if some of the source could be taken for a framework.
fn frameworks(tree: &Tree, recipe: &Recipe) -> Option<Vec<String>> {
    let (layout, named) = (Layout::new(&recipe.paths).ok()?, Regex::new(FRAMEWORK).ok()?);
    if tree.paths().any(|it| layout.is_source(it) && named.is_match(it)) {
        return None;
    }
    let [brings_code, has_test] = MARKS.as_ref()?;
    let is_framework = |path: &&str| {
        let is_compiled = [".cpp", ".cc", ".cxx"].iter().any(|it| path.ends_with(it));
        let text =
            if is_compiled && layout.is_test(path) { text(tree, path) } else { String::new() };
        WHOLE_FRAMEWORK.iter().any(|it| path.ends_with(it))
            || brings_code.is_match(&text) && !has_test.is_match(&text)
    };
    Some(tree.paths().filter(|it| !layout.is_source(it)).filter(is_framework).map(quote).collect())
}

#[cfg(test)]
mod tests {
    use swemill_task::Paths;

    use super::*;

    #[test]
    fn file_with_a_test_is_not_precompiled_and_nothing_is_in_a_framework_itself() {
        let mut tree = Tree::default();
        tree.write("tests/main.cpp", b"#define CATCH_CONFIG_MAIN\n".to_vec());
        tree.write("tests/all.cpp", b"#define CATCH_CONFIG_MAIN\nTEST_CASE(\"a\") {}\n".to_vec());
        tree.write("extern/gtest-all.cc", Vec::new());
        let paths = Paths { source: vec!["src".into()], tests: vec!["tests".into()] };
        let recipe = Recipe { paths, ..Recipe::default() };
        assert_eq!(frameworks(&tree, &recipe).unwrap(), ["extern/gtest-all.cc", "tests/main.cpp"]);
        tree.write("src/catch_all.hpp", Vec::new());
        assert_eq!(frameworks(&tree, &recipe), None);
    }
}
