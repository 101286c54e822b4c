//! Which package manager a JavaScript project uses, and which of its packages is tested how.

mod command;
mod karma;
mod pretest;
mod releases;
mod scripts;
mod suites;
mod workspace;

use std::collections::BTreeSet;

use globset::escape;
use regex::Regex;
use serde_json::Value;
use swemill_harness::{quote, start_folder, words};
use swemill_task::path::normalised;
use swemill_task::{Layout, Paths, Recipe, TestCommand, Tree};

use self::command::{NODE_OPTIONS, RUNNERS, command};
use self::pretest::own_build;
pub use self::releases::without_releases;
use self::scripts::preparing_steps;
use self::suites::{Suite, Workspace, suites};
use self::workspace::Package;
use crate::manifest::text;

/// With so many files of TypeScript, ts-node takes longer over their types than most suites take to run.
const MANY_TYPED_FILES: usize = 100;
/// In a recipe for one package of a workspace, it stands for that package and those that it needs.
const MEMBERS: &str = "{members}";

/// yarn 1 has no filter, and fails for all of a workspace if a website in it cannot be installed. So a
/// recipe with this mark is tried as it is, and then with the step that takes the mark's place.
const NARROWING: (&str, &str) = ("{narrowing}", "npm pkg set --json {members}\n");

/// pnpm and yarn 2, as `recipes/javascript.toml` installs them.
const LATE_MANAGERS: [&str; 2] = [" pnpm@", " @yarnpkg/cli-dist@"];

/// A module that tests import, and the runner that it belongs to.
const IMPORTED_RUNNERS: [(&str, &str); 5] = [
    ("node:test", "node --test"),
    ("bun:test", "bun test"),
    ("@jest/globals", "jest"),
    ("from 'vitest'", "vitest"),
    ("from \"vitest\"", "vitest"),
];

const IN_BROWSERS: [&str; 6] =
    ["cypress", "playwright", "testem", "wdio", "web-test-runner", "wtr"];

/// `folder` is empty, or ends in a slash.
pub fn manifest(tree: &Tree, folder: &str) -> Value {
    serde_json::from_str(&text(tree, &format!("{folder}package.json"))).unwrap_or_default()
}

/// Each way to test with each way to install. A workspace whose root runs no tests is tested in one package.
pub fn adapt(tree: &Tree, installs: Vec<Recipe>) -> Vec<Recipe> {
    let narrowed = |recipe: &Recipe, step| Recipe {
        install: recipe.install.iter().map(|it| it.replace(NARROWING.0, step)).collect(),
        ..recipe.clone()
    };
    let mut installs = Vec::from_iter(
        installs.iter().flat_map(|it| [narrowed(it, ""), narrowed(it, NARROWING.1)]),
    );
    installs.dedup();
    let workspace = Workspace::of(tree);
    let root = &workspace.root;
    let version = manager_version(tree, &root.manifest);
    for command in installs.iter_mut().flat_map(|it| &mut it.install) {
        *command = command.replace("{pnpm}", &version("pnpm")).replace("{yarn}", &version("yarn"));
    }
    installs.iter_mut().for_each(|it| it.install.extend(preparing_steps(&root.manifest)));
    let Some((first, layout)) =
        installs.first().and_then(|it| Some((it, Layout::new(&it.paths).ok()?)))
    else {
        return Vec::new();
    };
    let suites = suites(&workspace, &layout);
    let variants = |install: &Recipe, suite: &Suite<'_>| {
        let mut recipes = vec![in_package(install, &workspace, suite)];
        // To build a whole workspace before each run takes long, so that comes after its packages.
        if !suite.package.folder.is_empty() || suites.iter().all(|it| it.package.folder.is_empty())
        {
            recipes.extend(with_builds(&recipes[0], suite));
        }
        if !has_slow_type_checks(tree, suite.package, &suite.test) {
            return recipes;
        }
        let unchecked = recipes.iter().cloned().map(|mut it| {
            it.env.insert("TS_NODE_TRANSPILE_ONLY".into(), "true".into());
            it
        });
        [Vec::from_iter(unchecked), recipes].concat()
    };
    let mut recipes = Vec::from_iter(suites.iter().flat_map(|it| variants(first, it)));
    if let Some(suite) = suites.first().filter(|it| it.package.folder.is_empty()) {
        let mut built = with_builds(&in_package(first, &workspace, suite), suite);
        built.retain(|it| !recipes.contains(it));
        recipes.extend(built);
    }
    let others = installs[1..].iter().filter(|it| workspace.can_be_installed_by(it));
    recipes.extend(
        others.flat_map(|install| suites.iter().take(1).flat_map(|it| variants(install, it))),
    );
    recipes.retain(|it| it.install.iter().all(|it| !it.contains(MEMBERS)));
    for test in recipes.iter_mut().map(|it| &mut it.test).filter(|it| it.runner == "node") {
        test.command = without_folders(tree, &test.command);
    }
    recipes
}

/// Recipes that build a package: as its scripts do for its tests, with those steps of its usual build
/// that tests may need, and with all of them.
fn with_builds(recipe: &Recipe, Suite { package, test, .. }: &Suite<'_>) -> Vec<Recipe> {
    let (prefix, start) = match &*package.folder {
        "" => Default::default(),
        folder => (format!(" --prefix {}", quote(folder)), format!("cd {} && ", quote(folder))),
    };
    let usual = package.usual_build_script();
    let mut own = own_build(&package.manifest, test);
    if usual.is_some_and(|it| own == [format!("npm run {it}")]) {
        own.clear();
    }
    let own = Vec::from_iter(own.iter().map(|it| format!("{start}{it}")));
    let scripts =
        usual.into_iter().flat_map(|it| package.steps_for_tests(it).into_iter().chain([vec![it]]));
    let scripts = scripts.map(|steps| {
        Vec::from_iter(steps.iter().map(|it| format!("npm run {}{prefix}", quote(it))))
    });
    let builds = [own].into_iter().filter(|it| !it.is_empty()).chain(scripts);
    builds.map(|build| Recipe { build, ..recipe.clone() }).collect()
}

/// Whether ts-node would check the types of a large project before each run, however few tests that has.
fn has_slow_type_checks(tree: &Tree, package: &Package, test: &TestCommand) -> bool {
    let own = || tree.paths().filter_map(|it| it.strip_prefix(&package.folder));
    let mut settings = own().filter(|it| is_mocha_settings(it));
    let names_it =
        |name: &str| text(tree, &format!("{}{name}", package.folder)).contains("ts-node");
    (test.command.contains("ts-node") || settings.any(names_it))
        && own().filter(|it| it.ends_with(".ts")).count() >= MANY_TYPED_FILES
}

fn in_package(install: &Recipe, workspace: &Workspace<'_>, suite: &Suite<'_>) -> Recipe {
    let Suite { package, test, is_run_at_root } = suite;
    let mut recipe = install.clone();
    let folder = package.folder.trim_end_matches('/');
    let start = match is_run_at_root {
        true => "PATH=node_modules/.bin:$PATH".to_owned(),
        false => format!(
            "cd {} && PATH=node_modules/.bin:/testbed/node_modules/.bin:$PATH",
            quote(folder)
        ),
    };
    recipe.test = TestCommand { command: format!("{start} {}", test.command), ..test.clone() };
    karma::equip(&mut recipe);
    if test.command.contains("bun test") && !recipe.toolchain.iter().any(|it| it == "bun") {
        recipe.toolchain.push("bun".to_owned());
    }
    let is_narrowed = !is_run_at_root && !package.name().is_empty();
    let filter = is_narrowed
        .then(|| format!(" --filter . --filter {}", quote(&format!("{}...", package.name()))));
    recipe
        .install
        .iter_mut()
        .for_each(|it| *it = it.replace("{filter}", filter.as_deref().unwrap_or_default()));
    if !folder.is_empty() {
        recipe.paths = Paths { source: vec![escape(folder)], ..recipe.paths };
        recipe.install.extend(workspace.builds_for(suite));
        let members = workspace.needed_by(suite).into_iter().chain([*package]);
        let members = Value::from_iter(members.map(|it| it.folder.trim_end_matches('/')));
        let members = quote(&format!("workspaces={members}")).to_string();
        recipe.install.iter_mut().for_each(|it| *it = it.replace(MEMBERS, &members));
    }
    recipe
}

/// For a project whose scripts name no runner. `files` has the paths of the files of tests.
fn unscripted(tree: &Tree, manifest: &Value, files: &[&str]) -> Option<TestCommand> {
    let is_installed =
        |name: &&str| manifest["devDependencies"].get(name).is_some() && *name != "tape";
    // Such a runner has mocha or jasmine as a library, for tests that Node cannot run.
    let script = manifest["scripts"]["test"].as_str().unwrap_or_default();
    if script.split([' ', '/']).any(|it| IN_BROWSERS.contains(&it)) {
        return None;
    }
    let installed = RUNNERS.iter().map(|it| it.0).find(is_installed);
    // A tool that wraps jest brings it along, and the project lists only jest's types or plug-ins.
    let wrapped = || {
        let names = manifest["devDependencies"].as_object()?.keys();
        let is_for_jest = |it: &String| it.split(['@', '/', '-']).any(|it| it == "jest");
        names
            .filter(|it| !it.contains("eslint") && !it.contains("jest-dom"))
            .any(is_for_jest)
            .then_some("jest")
    };
    let runner = imported_runner(tree, files).or(installed).or_else(wrapped)?;
    usual_command(runner, tree, manifest, files)
}

/// The tests of another runner can have a fixture that imports it, so a quarter of the files have to.
fn imported_runner(tree: &Tree, files: &[&str]) -> Option<&'static str> {
    let is_imported = |module: &str| {
        let count = files.iter().filter(|it| text(tree, it).contains(module)).count();
        count > 0 && 4 * count >= files.len()
    };
    IMPORTED_RUNNERS.into_iter().find(|it| is_imported(it.0)).map(|it| it.1)
}

fn usual_command(
    runner: &str,
    tree: &Tree,
    manifest: &Value,
    files: &[&str],
) -> Option<TestCommand> {
    match runner {
        "mocha" => command(&format!("mocha{}", mocha_files(tree)), manifest),
        "jest" => command(&format!("jest{}", jest_preset(tree, manifest, files)), manifest),
        "node --test" => command(&format!("node --test{}", node_files(tree, files)), manifest),
        other => command(other, manifest),
    }
}

/// Until version 20, `node --test` searched a folder that it was given. These are patterns for what it found.
fn without_folders(tree: &Tree, command: &str) -> String {
    let (start, words) = (start_folder(command), words(command));
    let first = words.iter().position(|it| *it == "--test").unwrap_or(words.len());
    let pattern = |(at, word): (usize, &&str)| {
        let folder = word.trim_matches(['"', '\'']).trim_end_matches('/');
        let path = normalised(&format!("{start}/{folder}"));
        let is_value = ["--import", "--require", "-r"].contains(&words[at.saturating_sub(1)]);
        if at <= first || is_value || path.is_empty() || tree.below(&path).next().is_none() {
            return word.to_string();
        }
        let is_all = path.rsplit('/').next() == Some("test");
        let names = if is_all { "*" } else { "{test,test-*,*[._-]test,test/**/*}" };
        quote(&format!("{folder}/**/{names}.{{js,cjs,mjs}}")).to_string()
    };
    Vec::from_iter(words.iter().enumerate().map(pattern)).join(" ")
}

/// By itself Node runs every script in `test`, even one that measures or rewrites the project, and no `.spec` file.
fn node_files(tree: &Tree, files: &[&str]) -> String {
    let glob = |path: &&&str| {
        let start = path.rfind(".test.").or(path.rfind(".spec."))?;
        Some(format!(" {}", quote(&format!("**/*{}", &path[start..]))))
    };
    let tests = Vec::from_iter(files.iter().filter(|it| text(tree, it).contains("node:test")));
    let globs = Vec::from_iter(tests.iter().filter_map(glob));
    // A few helpers can import the runner too.
    let are_all = 10 * globs.len() >= 9 * tests.len();
    BTreeSet::from_iter(globs).into_iter().filter(|_| are_all).collect()
}

/// What jest has to be told to read TypeScript, where its settings are in the tool that wraps it.
fn jest_preset(tree: &Tree, manifest: &Value, files: &[&str]) -> &'static str {
    let is_settings = |path: &str| {
        ["jest.config", "babel.config", ".babelrc"].iter().any(|it| path.starts_with(it))
    };
    let has_settings = manifest.get("jest").is_some() || tree.paths().any(is_settings);
    let has_compiler = ["package.json", "package-lock.json", "yarn.lock", "pnpm-lock.yaml"]
        .iter()
        .any(|it| text(tree, it).contains("ts-jest"));
    let is_typed = files.iter().any(|it| it.ends_with(".ts") || it.ends_with(".tsx"));
    if is_typed && has_compiler && !has_settings { " --preset ts-jest" } else { "" }
}

fn is_mocha_settings(path: &str) -> bool {
    path.starts_with(".mocharc") || path == "test/mocha.opts"
}

/// What mocha has to be told, since by itself it finds only the files right in `test`.
fn mocha_files(tree: &Tree) -> String {
    if tree.paths().any(is_mocha_settings) {
        return String::new();
    }
    let in_task_runner = |name: &&str| {
        let glob = Regex::new(
            r#"(?is)mocha\w*['"]?\s*[:,][^;]{0,200}?['"]((?:\./)?(?:test|spec)[\w./-]*\*[\w./*-]*)['"]"#,
        );
        Some(format!(" {}", quote(&glob.ok()?.captures(&text(tree, name))?[1])))
    };
    let has_files = tree.below("test").any(|it| it.matches('/').count() == 1 && it.ends_with("js"));
    let found =
        ["Gruntfile.js", "gruntfile.js", "gulpfile.js", "gulpfile.babel.js", "gulpfile.mjs"]
            .iter()
            .find_map(in_task_runner);
    let has = |folder| tree.below(folder).next().is_some();
    let usual = match has_files {
        _ if has("test/node") && has("test/browser") => " --recursive test/node",
        true => "",
        false => " --recursive",
    };
    found.unwrap_or_else(|| usual.to_owned())
}

/// The one that `packageManager` names, or else one that reads the lock.
fn manager_version(tree: &Tree, manifest: &Value) -> impl Fn(&str) -> String {
    let named = manifest["packageManager"].as_str().unwrap_or_default().to_owned();
    let lock = text(tree, "pnpm-lock.yaml");
    let format =
        lock.split_once("lockfileVersion:").and_then(|it| it.1.chars().find(char::is_ascii_digit));
    move |manager| {
        let stated = Regex::new(&format!(r"^{manager}@([2-9][\d.]*|1\d[\d.]*)"))
            .ok()
            .and_then(|it| Some(it.captures(&named)?[1].to_owned()));
        match (manager, format) {
            // Its early releases cannot download with today's Node.
            ("pnpm", Some('5')) => "7".to_owned(),
            ("pnpm", Some('6')) => "8".to_owned(),
            ("pnpm", _) => stated.unwrap_or("10".to_owned()),
            _ => stated
                .and_then(|it| Some(it.split('.').next()?.to_owned()))
                .unwrap_or("4".to_owned()),
        }
    }
}

/// Whether a recipe has a package manager, or options for Node's own runner, that an old Node cannot run.
pub fn needs_late_node(recipe: &Recipe) -> bool {
    let is_late = |command: &String| LATE_MANAGERS.iter().any(|it| command.contains(it));
    recipe.test.command.contains(NODE_OPTIONS) || recipe.install.iter().any(is_late)
}

/// Why a project that has a script for its tests gets no recipe.
pub fn unknown_runner(tree: &Tree) -> Option<String> {
    let scripts = manifest(tree, "")["scripts"].as_object()?.clone();
    let names = scripts.keys().filter(|it| it.starts_with("test"));
    let script = scripts[names.min_by_key(|it| it.len())?].as_str()?;
    let known = Vec::from_iter(RUNNERS.iter().map(|it| it.0)).join(", ");
    let tests = ["**/*{spec,test}*", "**/*{spec,test}*/**/*"].map(str::to_owned).into();
    let paths = Paths { tests, ..Paths::default() };
    adapt(tree, vec![Recipe { paths, ..Recipe::default() }]).is_empty().then(|| {
        format!(
            "the test script of package.json, `{script:.200}`, uses no runner that swemill knows ({known}, karma, bun test, node --test). \
             If it can write TAP or JUnit XML, pass a recipe with --recipe whose test.runner is `tap` or `junit`."
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::detect;

    #[test]
    fn runner_that_most_tests_import_comes_before_a_script_for_a_few_others() {
        let mut tree = Tree::default();
        let manifest = r#"{"scripts": {"test": "wrapper && jest test/old"}, "devDependencies": {"jest": "1"}}"#;
        tree.write("package.json", manifest.into());
        tree.write("index.js", Vec::new());
        tree.write("test/old/a.spec.js", Vec::new());
        (0..20).for_each(|it| {
            tree.write(&format!("test/{it}.test.js"), "require('node:test')".into())
        });
        let runners = Vec::from_iter(detect(&tree).unwrap().into_iter().map(|it| it.test.runner));
        assert_eq!(runners[..2], ["node", "jest"]);
    }

    #[test]
    fn unknown_runner_is_named_and_not_replaced_by_a_guess() {
        let mut tree = Tree::default();
        tree.write(
            "package.json",
            "\u{feff}{\"scripts\": {\"test\": \"buster-test spec\"}}".into(),
        );
        assert!(unknown_runner(&tree).unwrap().contains("`buster-test spec`"));
        tree.write("test/a.js", "require('node:test')".into());
        assert_eq!(unknown_runner(&tree), None);
    }

    #[test]
    fn runner_inside_an_unknown_tool_is_known_by_what_the_project_imports_or_installs() {
        let mut tree = Tree::default();
        let command = |tree: &Tree, package: &str| {
            let manifest = serde_json::json!({ "devDependencies": { package: "1" } });
            unscripted(tree, &manifest, &["a.test.ts"]).map(|it| it.command)
        };
        assert_eq!(command(&tree, "eslint-plugin-jest"), None);
        assert_eq!(command(&tree, "@types/jest").unwrap(), "jest");
        tree.write("a.test.ts", "import { it } from '@jest/globals'".into());
        tree.write("yarn.lock", "ts-jest@^29:".into());
        assert_eq!(command(&tree, "tool").unwrap(), "jest --preset ts-jest");
        tree.write("jest.config.js", Vec::new());
        assert_eq!(command(&tree, "tool").unwrap(), "jest");
    }

    #[test]
    fn node_that_no_script_names_gets_only_the_files_that_are_named_as_tests() {
        let mut tree = Tree::default();
        let files = ["test/a.spec.js", "test/b.js"];
        tree.write(files[0], "import test from 'node:test'".into());
        let command = |tree: &Tree| unscripted(tree, &Value::Null, &files).unwrap().command;
        assert_eq!(command(&tree), format!("node {NODE_OPTIONS} '**/*.spec.js'"));
        tree.write(files[1], "import test from 'node:test'".into());
        assert_eq!(command(&tree), format!("node {NODE_OPTIONS}"));
    }

    #[test]
    fn folder_that_node_is_given_becomes_a_pattern() {
        let mut tree = Tree::default();
        ["test/unit/a.js", "p/test/b.js", "test/c.js"]
            .iter()
            .for_each(|it| tree.write(it, Vec::new()));
        for (command, expected) in [
            ("node --test test/c.js", "node --test test/c.js"),
            ("cd p && node --test test/", "cd p && node --test 'test/**/*.{js,cjs,mjs}'"),
            (
                "node --test test/unit",
                "node --test 'test/unit/**/{test,test-*,*[._-]test,test/**/*}.{js,cjs,mjs}'",
            ),
        ] {
            assert_eq!(without_folders(&tree, command), expected);
        }
    }

    #[test]
    fn mocha_that_no_script_names_gets_the_files_that_a_task_runner_gives_it() {
        let mut tree = Tree::default();
        let manifest = serde_json::json!({ "devDependencies": { "mocha": "8" } });
        let command = |tree: &Tree| unscripted(tree, &manifest, &[]).unwrap().command;
        tree.write("test/unit/a.js", Vec::new());
        assert_eq!(command(&tree), "mocha --recursive --exit");
        tree.write("test/browser/a.js", Vec::new());
        tree.write("test/node/a.js", Vec::new());
        assert_eq!(command(&tree), "mocha --recursive test/node --exit");
        tree.write(
            "Gruntfile.js",
            "{ mochaTest: {\r\n all: { src: ['test/unit/**/*.js'] } } }".into(),
        );
        assert_eq!(command(&tree), "mocha 'test/unit/**/*.js' --exit");
    }

    #[test]
    fn large_project_under_ts_node_is_first_tried_without_checks_of_types() {
        let mut tree = Tree::default();
        tree.write("package.json", r#"{"scripts": {"test": "mocha"}}"#.into());
        tree.write(".mocharc.yml", "require: ts-node/register".into());
        tree.write("test/a.ts", Vec::new());
        tree.write("src/a.ts", Vec::new());
        let skips_types = |tree: &Tree| {
            let recipes = detect(tree).unwrap().into_iter().take(2);
            Vec::from_iter(recipes.map(|it| it.env.contains_key("TS_NODE_TRANSPILE_ONLY")))
        };
        assert!(!skips_types(&tree).contains(&true));
        (0..MANY_TYPED_FILES).for_each(|it| tree.write(&format!("src/{it}.ts"), Vec::new()));
        assert_eq!(skips_types(&tree), [true, false]);
    }

    #[test]
    fn package_with_no_script_is_tested_by_the_roots_runner_before_the_whole_is_built() {
        let mut tree = Tree::default();
        let root = r#"{"scripts": {"test": "vitest run", "build": "tsc -b"},
                       "devDependencies": {"test-tools": "workspace:^", "app": "workspace:^"}}"#;
        tree.write("package.json", root.into());
        tree.write("pnpm-workspace.yaml", "packages:\n  - 'p/*'".into());
        for (name, needs) in [("app", "base"), ("base", "-"), ("test-tools", "-")] {
            let manifest =
                serde_json::json!({"name": name, "main": "lib/a.js", "dependencies": {needs: "*"}});
            tree.write(&format!("p/{name}/package.json"), manifest.to_string().into());
            tree.write(&format!("p/{name}/tsconfig.json"), Vec::new());
            tree.write(&format!("p/{name}/a.ts"), Vec::new());
        }
        tree.write("p/app/a.test.ts", Vec::new());
        let [whole, one, built] = &detect(&tree).unwrap()[..] else { panic!() };
        assert!(whole.build.is_empty() && built.build == ["npm run build"]);
        assert_eq!(one.test.command, "PATH=node_modules/.bin:$PATH vitest run --dir p/app");
        let builds = ["base", "test-tools"]
            .map(|it| format!("cd p/{it}/ && npx --no-install tsc -b || true"));
        assert_eq!((&one.install[2..], &*one.paths.source[0]), (&builds[..], "p/app"));
    }

    #[test]
    fn workspace_is_tested_in_one_package_with_only_what_that_needs_built() {
        let mut tree = Tree::default();
        for (path, text) in [
            (
                "package.json",
                r#"{"packageManager": "pnpm@9.1.0+sha1", "scripts": {"test": "turbo test"}}"#,
            ),
            ("pnpm-lock.yaml", "lockfileVersion: '9.0'"),
            ("pnpm-workspace.yaml", "packages:\n  - 'p/*'"),
            (
                "p/app/package.json",
                r#"{"name": "app", "scripts": {"test": "jest"}, "dependencies": {"base": "*"}}"#,
            ),
            ("p/app/a.js", ""),
            ("p/app/a.test.js", ""),
            (
                "p/base/package.json",
                r#"{"name": "base", "main": "dist/a.js", "scripts": {"build": "tsc"}}"#,
            ),
            (
                "p/site/package.json",
                r#"{"name": "site", "main": "dist/a.js", "scripts": {"build": "tsc"}, "dependencies": {"app": "*"}}"#,
            ),
        ] {
            tree.write(path, text.into());
        }
        let Recipe { install, test, paths, .. } = detect(&tree).unwrap().remove(0);
        assert!(
            install[0].ends_with("pnpm@9.1.0") && install[1].ends_with("--filter app..."),
            "{install:?}"
        );
        assert_eq!(install[2..], ["cd p/base/ && npm run build || true"]);
        assert!(test.command.starts_with("cd p/app && ") && paths.source == ["p/app"]);

        tree.write("yarn.lock", Vec::new());
        let installs = detect(&tree).unwrap().into_iter().flat_map(|it| it.install);
        let narrowed = Vec::from_iter(installs.filter(|it| it.contains("npm pkg set")));
        assert!(narrowed[0].contains(r#"workspaces=["p/base","p/app"]"#), "{narrowed:?}");
    }
}
