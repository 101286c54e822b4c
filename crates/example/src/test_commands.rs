//! The commands that build a project and run one of its tests, and whose status tells of that test.

use swemill_harness::{ONLY_TEST_FILES, Parts, REPORTS, abilities, parts, quote};
use swemill_task::Recipe;

use crate::one_file::{command_for, command_for_program};
use crate::project::{FailingTest, Project};

/// The options without which a runner keeps to itself what a failing test has printed.
const TELLING: [(&str, &str); 2] =
    [("ctest", " --output-on-failure"), ("meson test", " --print-errorlogs")];

pub fn after_build(recipe: &Recipe, command: &str) -> String {
    after_build_of(recipe, "", command)
}

/// A build that can spare the other files of tests compiles only `file`, unless that is empty.
fn after_build_of(recipe: &Recipe, file: &str, command: &str) -> String {
    let variable = format!("\"${{{ONLY_TEST_FILES}-}}\"");
    match recipe.build.first().and_then(|it| it.trim().split(&variable).next()) {
        Some(start) if !command.contains(start) => {
            let value = if file.is_empty() { String::new() } else { quote(file) };
            let build = recipe.build.join(" && ").replace(&variable, &value);
            format!("({}) >/dev/null && {command}", build.trim())
        }
        _ => command.to_owned(),
    }
}

/// The second word of `(Suite,Name)`.
pub fn googletest_name(name: &str) -> Option<&str> {
    let own = name.strip_prefix('(')?.strip_suffix(')')?.split_once(',')?.1;
    own.chars().all(|it| it.is_ascii_alphanumeric() || it == '_').then_some(own)
}

/// What keeps a build to the module of one test, since the whole suite can be slow.
fn narrowing(recipe: &Recipe, path: &str) -> Option<String> {
    let options = abilities(&recipe.test).ok()?.module_filter?;
    Some(format!(" {options} {}", quote(path.split_once("/src/")?.0)))
}

/// The test's file alone comes first. Where files share a process, it can need another to be loaded.
pub fn test_commands(project: &Project<'_>, test: &FailingTest, name: Option<&str>) -> Vec<String> {
    let (recipe, path) = (project.recipe, &test.site.path);
    let manifest = |it: &str| project.manifest(it);
    if let Some(command) = command_for_program(recipe, &project.trees.tested, path, &manifest) {
        return ways(recipe, "", &command, test, name);
    }
    if parts(recipe).is_ok_and(|it| it == Some(Parts::Sources)) {
        let own = |file| ways(recipe, file, &recipe.test.command, test, name);
        // The file can need another to be linked. A suite that has been cut is too slow to build whole,
        // and a file outside the cut is a wrong guess at the test's place.
        let files = match project.suite_files {
            None => vec![path.as_str(), ""],
            Some(files) if files.contains(path) || project.is_real && !path.is_empty() => {
                vec![&**path]
            }
            Some(_) => Vec::new(),
        };
        return files.into_iter().flat_map(own).collect();
    }
    let of_file = command_for(recipe, &project.trees.tested, path, path);
    let is_enough =
        of_file.is_some() && abilities(&recipe.test).is_ok_and(|it| it.has_process_for_each_file);
    let commands = of_file.iter().chain(Some(&recipe.test.command).filter(|_| !is_enough));
    commands.flat_map(|it| ways(recipe, "", it, test, name)).collect()
}

/// The command for only the test that has got a new title.
pub fn by_title(project: &Project<'_>, path: &str, title: &str) -> Option<String> {
    let recipe = project.recipe;
    let option = abilities(&recipe.test).ok()?.title_filter?;
    let command = command_for(recipe, &project.trees.tested, path, path)?;
    Some(after_build(recipe, &format!("{command} {option} {}", quote(title))))
}

/// `command` for only this test, if its runner can be told so. `name` is the test's new one.
fn filtered(recipe: &Recipe, command: &str, test: &FailingTest, name: Option<&str>) -> String {
    let old = test.site.names.last().map_or("", String::as_str);
    if let Some(own) = googletest_name(old).filter(|_| command.starts_with("ctest")) {
        let name = name.unwrap_or(own);
        return format!("GTEST_FILTER='*.{name}:*.{name}/*' {command}");
    }
    let filter = abilities(&recipe.test).ok().and_then(|it| it.name_filter);
    let Some((filter, name)) = filter.zip(name) else { return command.to_owned() };
    // A method of a Go suite is a subtest of the function that runs the suite.
    let around = test.id.outermost();
    let is_inside = test.id.as_str()[around.len()..].starts_with(&format!("/{old}"));
    let around = around.split_once("::").filter(|_| is_inside);
    let name = around.map_or(name.to_owned(), |it| format!("{}/{name}", it.1));
    format!("{command} {}", filter.replace("NAME", &name))
}

/// Ways to run the tests that exit with 0 exactly if this one passes. The status of a suite does not
/// say so if another of its tests always fails, or if the runner only writes a report. `built` is the one
/// file of tests to compile, or empty.
fn ways(
    recipe: &Recipe,
    built: &str,
    command: &str,
    test: &FailingTest,
    name: Option<&str>,
) -> Vec<String> {
    let takes_options = !command.contains(['&', ';', '|', '\n']);
    let telling = TELLING.iter().find(|it| takes_options && command.starts_with(it.0));
    let filtered =
        if takes_options { filtered(recipe, command, test, name) } else { command.to_owned() };
    let narrowing = narrowing(recipe, &test.site.path).unwrap_or_default();
    let telling = telling.map_or("", |it| it.1);
    let plain = after_build_of(recipe, built, &format!("{filtered}{narrowing}{telling}"));
    let is_glob = |it: &&str| !it.contains(|c: char| !c.is_alphanumeric() && !"/*.-_".contains(c));
    let usual = command.contains(REPORTS).then(|| format!("{REPORTS}/*.xml"));
    let report = recipe.test.report.as_deref().filter(is_glob).or(usual.as_deref());
    let folder = if usual.is_some() { format!("mkdir -p {REPORTS}\n") } else { String::new() };
    let all = report.map_or(format!("({plain})"), |report| {
        format!("(shopt -s globstar; {plain}; cat {report})")
    });
    let lines =
        test.failure.message.lines().flat_map(|it| it.split(['<', '>', '&', '"'])).map(str::trim);
    let message = lines
        .filter(|it| (8..100).contains(&it.len()) && !it.contains("example"))
        .max_by_key(|it| it.len());
    let any_failure = match (&recipe.test.lines, report) {
        (Some(lines), _) => &lines.failed,
        (_, Some(_)) => "<failure|<error",
        _ => "^not ok",
    };
    let marks = message.map(|it| ("-F", it)).into_iter().chain([("-P", any_failure)]);
    let searches = marks.map(|(kind, mark)| {
        format!("{folder}! {all} 2>&1 | grep {kind} -m1 -A6 -- {}", quote(mark))
    });
    [format!("{folder}{plain}")].into_iter().chain(searches).collect()
}
