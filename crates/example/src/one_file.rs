//! Turns the command of a suite into one that runs a single file of tests, or the program that has it.

use std::rc::Rc;

use swemill_harness::{abilities, quote, start_folder, words};
use swemill_task::path::{folder_of, normalised};
use swemill_task::{Recipe, Tree, glob_set};

/// The words after which a folder is no list of tests.
const BEFORE_FOLDERS: [&str; 6] = ["cd", "--cwd", "--dir", "--root", "--rootDir", "--roots"];

/// The recipe's command with `path` in place of the files that it names. `like` is a file of tests that
/// it runs. `None` for a runner that cannot be given a file.
pub fn command_for(recipe: &Recipe, tree: &Tree, like: &str, path: &str) -> Option<String> {
    let abilities = abilities(&recipe.test).ok().filter(|it| it.takes_files)?;
    let words = words(&recipe.test.command);
    let folder = start_folder(&recipe.test.command);
    let names_tests = |at: usize| {
        let before = words[at.saturating_sub(1)];
        let named = normalised(&format!("{folder}/{}", words[at].trim_matches(['"', '\''])));
        let has_like = named == like
            || like.starts_with(&format!("{named}/"))
            || glob_set(&[&named]).is_ok_and(|it| it.is_match(like));
        let is_list = named.contains('*') || tree.below(&named).next().is_some();
        let may_be_value = before.starts_with('-') && !before.contains('=');
        let is_program = at == 0 || before.contains('=') && !before.starts_with('-');
        !is_program
            && !words[at].starts_with('-')
            && !BEFORE_FOLDERS.contains(&before)
            && (has_like || is_list && !may_be_value)
    };
    let kept = Vec::from_iter((0..words.len()).filter(|at| !names_tests(*at)).map(|at| words[at]));
    let ways = abilities.ways_to_run_once;
    let once = ways.first().filter(|_| !kept.iter().any(|it| ways.contains(it)));
    let once = once.map(|it| format!(" {it}")).unwrap_or_default();
    Some(format!("{} {}{once}", kept.join(" "), from_test_folder(recipe, path)))
}

/// The recipe's command for only the Go package or the Cargo target that has the file `path`. `manifest`
/// reads a `Cargo.toml`.
pub fn command_for_program(
    recipe: &Recipe,
    tree: &Tree,
    path: &str,
    manifest: &dyn Fn(&str) -> Rc<toml::Table>,
) -> Option<String> {
    let command = &recipe.test.command;
    if command.contains(['&', ';', '|', '\n']) || command.contains(" -- ") {
        return None;
    } else if path.ends_with("_test.go") && command.matches(" ./...").count() == 1 {
        let package = quote(format!("./{}", folder_of(path)).trim_end_matches('/'));
        return Some(command.replace(" ./...", &format!(" {package}")));
    }
    let mut folders = path.rmatch_indices('/').map(|it| &path[..=it.0]).chain([""]);
    let own = folders.find(|it| tree.contains(&format!("{it}Cargo.toml")))?;
    let name = cargo_target(&manifest(&format!("{own}Cargo.toml")), &path[own.len()..])?;
    command.contains("cargo test").then(|| format!("{command} --test {}", quote(&name)))
}

/// The target of tests whose main file is `path`, which starts in its package's folder.
fn cargo_target(manifest: &toml::Table, path: &str) -> Option<String> {
    let field = |target: &toml::Value, key| Some(target.get(key)?.as_str()?.to_owned());
    let listed =
        Vec::from_iter(manifest.get("test").and_then(|it| it.as_array()).into_iter().flatten());
    let is_its =
        |target: &&&toml::Value| field(target, "path").is_some_and(|it| normalised(&it) == path);
    if let Some(target) = listed.iter().find(is_its) {
        return field(target, "name");
    }
    let name = path.strip_prefix("tests/")?.strip_suffix(".rs")?;
    let name = name.strip_suffix("/main").unwrap_or(name);
    let automatic = manifest.get("package").and_then(|it| it.get("autotests")?.as_bool());
    let is_target = automatic != Some(false)
        || listed.iter().any(|it| field(it, "name").is_some_and(|it| it == name));
    (is_target && !name.contains('/')).then(|| name.to_owned())
}

/// A path as a word of the test command, which can start in a package's folder.
pub fn from_test_folder(recipe: &Recipe, path: &str) -> String {
    let root = if recipe.test.command.starts_with("cd ") { "/testbed/" } else { "" };
    quote(&format!("{root}{path}"))
}

#[cfg(test)]
mod tests {
    use swemill_task::TestCommand;

    use super::*;

    #[test]
    fn compiled_suite_is_narrowed_to_the_program_that_has_the_test() {
        let mut tree = Tree::default();
        for path in ["Cargo.toml", "b/Cargo.toml", "own/Cargo.toml"] {
            tree.write(path, Vec::new());
        }
        let own =
            "package.autotests = false\ntest = [{name = 'all', path = './t/all.rs'}, {name = 'b'}]";
        let manifest =
            |it: &str| Rc::new(if it.starts_with("own") { own } else { "" }.parse().unwrap());
        for (command, path, expected) in [
            ("go test -tags x ./...", "a/b_test.go", Some("go test -tags x ./a")),
            ("go test ./...", "b_test.go", Some("go test .")),
            ("cd m && go test ./...", "m/b_test.go", None),
            ("cargo test --workspace", "tests/a.rs", Some("cargo test --workspace --test a")),
            ("cargo test", "b/tests/it/main.rs", Some("cargo test --test it")),
            ("cargo test", "b/tests/it/inner.rs", None),
            ("cargo test", "src/tests/a.rs", None),
            ("cargo test", "own/tests/a.rs", None),
            ("cargo test", "own/tests/b.rs", Some("cargo test --test b")),
            ("cargo test", "own/t/all.rs", Some("cargo test --test all")),
        ] {
            let recipe = Recipe { test: TestCommand::new("any", command), ..Recipe::default() };
            assert_eq!(command_for_program(&recipe, &tree, path, &manifest).as_deref(), expected);
        }
    }

    #[test]
    fn vitest_is_told_to_end() {
        for (command, expected) in
            [("vitest", "vitest a.test.js --run"), ("vitest run", "vitest run a.test.js")]
        {
            let recipe = Recipe { test: TestCommand::new("vitest", command), ..Recipe::default() };
            let made = command_for(&recipe, &Tree::default(), "a.test.js", "a.test.js");
            assert_eq!(made.unwrap(), expected);
        }
    }

    #[test]
    fn lists_of_tests_go_and_the_files_of_options_stay() {
        let mut tree = Tree::default();
        for path in
            ["test/unit/a.js", "test/dom/b.js", "test/setup.js", "p/test/c.js", "mocha/d.js"]
        {
            tree.write(path, Vec::new());
        }
        for (like, command, expected) in [
            ("test/unit/a.js", "A=b mocha test/unit/**/*.js --exit", "A=b mocha --exit new.js"),
            (
                "test/unit/a.js",
                "mocha -r test/setup.js --recursive ./test/unit/ 'test/dom/*.js'",
                "mocha -r test/setup.js --recursive new.js",
            ),
            (
                "test/unit/a.js",
                "mocha --require test/dom --root test",
                "mocha --require test/dom --root test new.js",
            ),
            ("p/test/c.js", "cd p && A=b mocha test", "cd p && A=b mocha /testbed/new.js"),
        ] {
            let recipe = Recipe { test: TestCommand::new("mocha", command), ..Recipe::default() };
            assert_eq!(command_for(&recipe, &tree, like, "new.js").unwrap(), expected);
        }
    }
}
