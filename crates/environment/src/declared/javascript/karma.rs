//! karma, which runs tests in a browser. It gets conda-forge's Firefox, whichever the project names.

use swemill_task::{Recipe, TestCommand};

const SETTINGS: &str = "/opt/swemill/env/karma.cjs";
const PACKAGES: [&str; 4] = ["firefox", "gtk3", "alsa-lib", "dbus"];

/// The command that stands for one of the project's own, if that starts karma.
pub fn command(words: &[&str]) -> Option<TestCommand> {
    let at = words
        .windows(2)
        .position(|it| it[0].rsplit('/').next() == Some("karma") && it[1] == "start")?;
    let is_file =
        |it: &&&str| !it.starts_with('-') && (it.ends_with(".js") || it.ends_with(".cjs"));
    let own = words[at + 2..].iter().find(is_file).unwrap_or(&"karma.conf.js");
    Some(TestCommand::new("karma", &format!("karma start {SETTINGS} --project={own}")))
}

/// Adds the browser and our settings to a recipe that has such a command.
pub fn equip(recipe: &mut Recipe) {
    if recipe.test.command.contains(SETTINGS) {
        let settings = include_str!("../../../scripts/karma.cjs");
        recipe.toolchain.extend(PACKAGES.map(str::to_owned));
        recipe
            .install
            .push(format!("mkdir -p /opt/swemill/env && cat >{SETTINGS} <<'END'\n{settings}END"));
    }
}
