//! One module for each command, or for a few that belong together.

mod agent;
mod attempts;
mod calibrate;
mod candidates;
mod chosen;
mod discover;
mod doctor;
mod estimate;
mod export;
mod grade;
mod grade_here;
mod import;
mod inspect;
mod judge;
mod label;
mod list;
mod merge;
mod regrade;
mod rollout;
mod run;
mod serve;
mod setup;
mod task;
mod verify;
mod why;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use swemill_model::PROMPTS;
use swemill_pipeline::cluster;
use swemill_store::Workspace;
use swemill_task::limits::MIB;
use swemill_task::{check_interrupt, counted, refuse};

use crate::cli::{Cli, Command};
use crate::output::{Output, note};

pub fn execute(cli: Cli) -> Result<ExitCode> {
    let (output, root, engine) = (Output { json: cli.json }, &cli.workspace, cli.engine.into());
    let open = || Workspace::open(root);
    match cli.command {
        Command::Run(options) => run::run(root, &options, engine, output)?,
        Command::Setup(source) => setup::setup(root, &source, engine, output)?,
        Command::Candidates(options) => candidates::list(&options, output)?,
        Command::Label(options) => label::label(root, &options, engine, output)?,
        Command::List { all, filters } => list::list(&open()?, all, &filters, output)?,
        Command::Why { subject } => why::why(&open()?, &subject, output)?,
        Command::Show { id } => inspect::show(&open()?, &id, output)?,
        Command::Task(command) => task::task(&open()?, &command, engine, output)?,
        Command::Status => inspect::status(&open()?, output)?,
        Command::Usage => inspect::usage(&open()?, output)?,
        Command::Changes { reason } => inspect::changes(&open()?, &reason, output)?,
        Command::Discover(options) => return discover::discover(&options, output),
        Command::Checkout { id, dir } => agent::checkout(&open()?, &id, &dir, output)?,
        Command::Shell { id, command } => return agent::shell(&open()?, &id, &command, engine),
        Command::Grade(options) => return grade::grade(&open()?, &options, engine, output),
        Command::Verify(options) => return verify::verify(&open()?, &options, engine, output),
        Command::Judge(options) => match &options.calibrate {
            Some(labels) => calibrate::calibrate(root, labels, &options, output)?,
            None => judge::judge(&open()?, &options, output)?,
        },
        Command::Rollout(options) => rollout::rollout(&open()?, &options, engine, output)?,
        Command::Attempts(options) => attempts::list(&open()?, &options, output)?,
        Command::Regrade(options) => return regrade::regrade(&open()?, &options, engine, output),
        Command::Serve(options) => serve::serve(&open()?, &options, engine, output)?,
        Command::Report { out } => serve::report(&open()?, out.as_deref(), output)?,
        Command::Prompts { dir } => write_prompts(&dir, output)?,
        Command::Doctor => return doctor::doctor(root, engine, output),
        Command::Export(options) => export::export(&open()?, &options, engine, output)?,
        Command::Import(options) => import::import(root, &options, engine, output)?,
        Command::Merge { others } => merge::merge(root, &others, output)?,
        Command::WorkHere { arguments } => return Ok(work_here(&arguments)),
        Command::GradeHere { reward, work } => {
            grade_here::grade_here(reward.as_deref(), work.as_deref())?
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "swemill", &mut script);
            Output { json: false }.print(&(), || String::from_utf8_lossy(&script).into_owned())?;
        }
        Command::Gc => {
            let freed = open()?.collect_garbage()?;
            let (environments, layers) =
                (counted(freed.environments, "environment"), counted(freed.layers, "layer"));
            output.print(&freed, || {
                format!(
                    "Freed {} MiB: {environments}, {layers}, and unused logs and objects",
                    freed.bytes / MIB
                )
            })?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn write_prompts(folder: &Path, output: Output) -> Result<()> {
    let files = PROMPTS.iter().map(|(name, text)| (folder.join(name), text.as_bytes()));
    if let Some((path, _)) =
        files.clone().find(|(path, text)| std::fs::read(path).is_ok_and(|it| it != *text))
    {
        refuse!("{} is there already, and differs. Name another folder.", path.display());
    }
    for (path, text) in files {
        crate::user_file::write(&path, |out| Ok(out.write_all(text)?))?;
        output.print(&serde_json::json!({ "path": path }), || path.display().to_string())?;
    }
    Ok(())
}

/// A pod's status tells the coordinator whether its order is to be blamed.
fn work_here(arguments: &str) -> ExitCode {
    let Err(error) = cluster::work_here(arguments, &crate::events::draw) else {
        return ExitCode::SUCCESS;
    };
    note(&format!("error: {error:#}"));
    if error.is::<cluster::Unreachable>() && check_interrupt().is_ok() {
        swemill_cluster::SETTLED.into()
    } else {
        ExitCode::FAILURE
    }
}
