//! Finds the modules that pytest loads as plug-ins, whose fixtures every test can ask for.

use std::sync::LazyLock;

use regex::Regex;

use crate::code::Code;
use crate::pattern::regex;
use crate::project::Project;

/// The first entry point for pytest, as TOML, `setup.cfg` and `setup.py` write it.
static ENTRY_POINT: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"pytest11[\s"'\]=:\[{.]*[\w.-]+["']?\s*=\s*["']?([\w.]+)"#));
static OPTION: LazyLock<Regex> = LazyLock::new(|| regex(r#"[\s"']-p[\s"',]+([\w.]+)"#));

const SETTINGS: [&str; 5] = ["pyproject.toml", "setup.cfg", "setup.py", "pytest.ini", "tox.ini"];

/// Those of the project's settings, and those in the `pytest_plugins` of `files`. Some can be other people's.
pub fn named<'a>(project: &Project<'_>, files: impl Iterator<Item = &'a str>) -> Vec<String> {
    let settings = SETTINGS.map(|it| project.text(it)).join("\n");
    let found = [&ENTRY_POINT, &OPTION].into_iter().flat_map(|it| it.captures_iter(&settings));
    let statements = files.filter_map(|it| project.code(it)).flat_map(|it| it.children());
    let lists = statements.filter(|it| it.raw().starts_with("pytest_plugins"));
    let listed = lists.flat_map(|it| it.tokens()).filter(Code::is_string);
    found.map(|it| it[1].to_owned()).chain(listed.map(|it| it.content().to_owned())).collect()
}
