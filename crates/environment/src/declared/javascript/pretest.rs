//! Finds how a project builds itself before its own scripts start the runner of its tests.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use swemill_task::TestCommand;

use super::command::command;
use super::scripts::parts;

/// The start of a script whose name says that it builds, or of a compiler.
static BUILDS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let script = r"[\w:.-]*(?:build|compile|bundle|transpile|prepare|generate)[\w:.-]*";
    let tool = "tsc|tsup|tsdown|rollup|esbuild|babel|swc";
    Regex::new(&format!(r"^(?:(?:npm|yarn|pnpm|bun)(?: run)? ({script})|(?:{tool}))( .*)?$")).ok()
});

/// The commands that build, of those that run before `test`: in its own script, in the script `test`
/// if that starts the other, and in their `pre` scripts.
pub fn own_build(manifest: &Value, test: &TestCommand) -> Vec<String> {
    let script = |name: &str| manifest["scripts"][name].as_str().unwrap_or_default();
    let is_runner = |part: &&str| command(part, manifest).as_ref() == Some(test);
    let names = manifest["scripts"].as_object().into_iter().flat_map(|it| it.keys());
    let owners = names.filter(|it| parts(script(it)).any(|it| is_runner(&it)));
    let Some(owner) = owners.min_by_key(|it| it.len()) else { return Vec::new() };
    let starts_owner = |part: &&str| part.split(' ').any(|it| it == owner);
    let mut before = Vec::new();
    if owner != "test" && parts(script("test")).any(|it| starts_owner(&it)) {
        before.extend(parts(script("pretest")));
        before.extend(parts(script("test")).take_while(|it| !starts_owner(it)));
    }
    before.extend(parts(script(&format!("pre{owner}"))));
    before.extend(parts(script(owner)).take_while(|it| !is_runner(it)));
    let step = |part: &str| {
        let found = BUILDS.as_ref()?.captures(part)?;
        let arguments = found.get(2).map_or("", |it| it.as_str());
        match found.get(1).map(|it| it.as_str()) {
            Some(name) if arguments.is_empty() || arguments.starts_with(" -- ") => {
                Some(format!("npm run {name}{arguments}"))
            }
            Some(name) => Some(format!("npm run {name} --{arguments}")),
            None => (!part.contains("noEmit")).then(|| format!("npx --no-install {part}")),
        }
    };
    let mut steps = Vec::from_iter(before.into_iter().filter_map(step));
    steps.dedup();
    steps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_that_build_are_taken_from_before_the_runner_and_linters_are_not() {
        for (scripts, expected) in [
            (
                r#""pretest": "npm run compile -- -p test.json", "test": "c8 mocha && npm run build""#,
                &["npm run compile -- -p test.json"][..],
            ),
            (
                r#""test": "npm run lint && yarn prepare-tests && npm run unit && yarn bundle",
                   "preunit": "tsc --noEmit && tsc -b", "unit": "mocha""#,
                &["npm run prepare-tests", "npx --no-install tsc -b"],
            ),
            (r#""pretest": "npm run build", "test": "karma start", "unit": "mocha""#, &[]),
        ] {
            let manifest =
                serde_json::from_str(&format!("{{\"scripts\": {{{scripts}}}}}")).unwrap();
            assert_eq!(own_build(&manifest, &command("mocha", &manifest).unwrap()), expected);
        }
    }
}
