//! Reads the command line, with the file that `run --config` names.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, FromArgMatches};
use swemill_task::BadInput;

use super::config_file::{ConfigFile, recorded};
use super::{Chosen, Cli, Command, TaskCommand, filters};

pub fn parse() -> Result<Cli> {
    let mut words = Vec::from_iter(std::env::args_os());
    let lenient = |run: clap::Command| {
        run.mut_arg("repo", |it| it.required(false).required_unless_present("config"))
    };
    let mut command = Cli::command().mut_subcommand("run", lenient);
    let mut matches = command.try_get_matches_from_mut(&words).unwrap_or_else(|it| it.exit());
    command.build();
    let (own, given) = leaf(&command, &matches);
    if let Some(path) = given.try_get_one::<PathBuf>("config").ok().flatten().cloned() {
        let complete = |more: Vec<OsString>| {
            let end = words.iter().position(|it| it == "--").unwrap_or(words.len());
            words.splice(end..end, more);
            Cli::command().try_get_matches_from(&words).map_err(|error| {
                let text = error.to_string();
                BadInput(
                    text.trim_start_matches("error: ")
                        .split("\n\n")
                        .next()
                        .unwrap_or_default()
                        .to_owned(),
                )
            })
        };
        let all = ConfigFile::read(&path)?.words(own, given).and_then(complete);
        matches = all.with_context(|| format!("cannot use {}", path.display()))?;
    }
    let (mut cli, (own, given)) = (Cli::from_arg_matches(&matches)?, leaf(&command, &matches));
    let filters = match &mut cli.command {
        Command::Run(run) => {
            run.recorded = recorded(own, given)?;
            None
        }
        Command::List { filters, .. } => Some(&mut **filters),
        Command::Export(export) => Some(&mut export.filters),
        Command::Task(command) => match &mut **command {
            TaskCommand::Drop { chosen: Chosen { filters, .. }, .. }
            | TaskCommand::Restore { chosen: Chosen { filters, .. }, .. }
            | TaskCommand::Label { filters, .. } => Some(filters),
            _ => None,
        },
        _ => None,
    };
    filters.into_iter().for_each(|it| it.given = filters_given(own, given));
    Ok(cli)
}

fn leaf<'a>(
    command: &'a clap::Command,
    matches: &'a ArgMatches,
) -> (&'a clap::Command, &'a ArgMatches) {
    let inner =
        matches.subcommand().and_then(|(name, it)| Some((command.find_subcommand(name)?, it)));
    inner.map_or((command, matches), |(command, matches)| leaf(command, matches))
}

/// A file is named without its folder, since a dataset's card shows these.
fn filters_given(command: &clap::Command, matches: &ArgMatches) -> Vec<String> {
    let flags =
        command.get_arguments().filter(|it| it.get_help_heading() == Some(filters::HEADING));
    let written = |flag: &clap::Arg| {
        let (id, name) = (flag.get_id().as_str(), flag.get_long()?);
        matches.value_source(id).filter(|it| *it == ValueSource::CommandLine)?;
        let values = matches.get_raw(id)?.map(|it| match id {
            "exclude_repos" => Path::new(it).file_name().unwrap_or(it).to_string_lossy(),
            _ => it.to_string_lossy(),
        });
        Some(format!("--{name} {}", Vec::from_iter(values).join(",")))
    };
    flags.filter_map(written).collect()
}
