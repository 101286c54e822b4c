//! Keeps `docs/reference.md` equal to what the program's own help says.

use clap::{Arg, Command, CommandFactory};

use super::Cli;

const OPENING: &str = "# Command reference\n\nThis page is generated from the program's help. [Commands](commands.md) explains how to use them.\n";

fn row(argument: &Arg) -> String {
    let value = argument.get_value_names().filter(|_| argument.get_action().takes_values());
    let value = value.into_iter().flatten().map(|it| it.to_string());
    let name =
        Vec::from_iter(argument.get_long().map(|it| format!("--{it}")).into_iter().chain(value));
    let mut text = argument.get_help().map(ToString::to_string).unwrap_or_default();
    if argument.get_action().takes_values() {
        let values = Vec::from_iter(
            argument.get_possible_values().iter().map(|it| format!("`{}`", it.get_name())),
        );
        text.extend((!values.is_empty()).then(|| format!(". One of {}", values.join(", "))));
        let default = argument.get_default_values().first();
        text.extend(default.map(|it| format!(". The default is `{}`", it.display())));
    }
    format!("| `{}` | {} |\n", name.join(" "), text.trim_start_matches(". ").replace('|', "\\|"))
}

fn section(command: &Command, name: &str) -> String {
    let about = command.get_about().map(|it| format!("\n{it}.\n")).unwrap_or_default();
    let rows = String::from_iter(command.get_arguments().filter(|it| !it.is_hide_set()).map(row));
    let head = if rows.is_empty() { "" } else { "\n| Argument | Meaning |\n|---|---|\n" };
    let inner = command.get_subcommands().filter(|it| !it.is_hide_set());
    let inner = inner.map(|it| section(it, &format!("{name} {}", it.get_name())));
    format!("\n## {name}\n{about}{head}{rows}{}", String::from_iter(inner))
}

#[test]
fn published_reference_is_that_of_the_program() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference.md");
    let page = format!("{OPENING}{}", section(&Cli::command(), "swemill"));
    if std::env::var("INSTA_UPDATE").is_ok_and(|it| it == "always") {
        std::fs::write(path, &page).unwrap();
    }
    assert_eq!(std::fs::read_to_string(path).unwrap(), page);
}
