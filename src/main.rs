//! The command line. It parses flags and draws events; the `pipeline` crate does the work.

mod cli;
mod commands;
mod events;
mod example_issues;
mod logging;
mod models;
mod notices;
mod output;
mod predictions;
mod progress;
mod repository_list;
mod summary;
mod table;
mod texts;
mod trajectories;
mod user_file;

use std::io::ErrorKind;
use std::process::ExitCode;

use swemill_task::limits::MIB;
use swemill_task::{BadInput, check_interrupt, interrupt};

use crate::output::note;

const INTERRUPTED: u8 = 130;
/// A command that fails removes its temporary files, which leaves a full disk a little room.
const NEARLY_FULL: u64 = 16 * MIB;

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    // Sandboxes start the program too, for parts of their own.
    let inside = match arguments.next() {
        Some(first) if first == swemill_sandbox::LISTEN => Some(swemill_sandbox::listen(arguments)),
        Some(first) if first == swemill_sandbox::INIT => Some(swemill_sandbox::init()),
        Some(first) if first == swemill_sandbox::pod::KEEP => {
            Some(swemill_sandbox::pod::keep(arguments.any(|it| it == swemill_sandbox::pod::TRUST)))
        }
        _ => None,
    };
    if let Some(outcome) = inside {
        return u8::from(outcome.inspect_err(|error| note(&format!("error: {error:#}"))).is_err())
            .into();
    }
    let cli = match cli::parse() {
        Ok(cli) => cli,
        Err(error) => {
            note(&format!("error: {error:#}"));
            return 2.into();
        }
    };
    logging::start(cli.verbose);
    // Without the handler a signal just kills the process, which loses nothing either.
    let _ = ctrlc::set_handler(|| {
        if interrupt() {
            std::process::exit(INTERRUPTED.into());
        }
    });
    let (workspace, output) = (cli.workspace.clone(), output::Output { json: cli.json });
    let outcome = commands::execute(cli).or_else(|error| {
        let swemill_cluster::DryRun(manifests) = error.downcast()?;
        manifests
            .iter()
            .try_for_each(|it| output.print(it, || format!("{it:#}")))
            .map(|()| ExitCode::SUCCESS)
    });
    events::finish();
    let error = match outcome {
        Ok(status) => return status,
        Err(error) => error,
    };
    if let Err(interrupted) = check_interrupt() {
        note(&format!("swemill: {interrupted}"));
        return INTERRUPTED.into();
    }
    // A reader such as `head` has seen enough.
    if error
        .downcast_ref::<output::Closed>()
        .is_some_and(|closed| closed.0.kind() == ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    let message = format!("{error:#}");
    note(&format!("error: {message}"));
    // git and SQLite do not always say why a write failed.
    if ["No space left", "disk is full", "Disk quota"].iter().any(|sign| message.contains(sign))
        || swemill_store::free_bytes(&workspace).is_ok_and(|free| free < NEARLY_FULL)
    {
        note("The disk is full. Nothing is lost: free some space and repeat the command.");
    } else if message.contains("disk I/O error") {
        note("Check whether the disk is full. If so, free some space and repeat the command.");
    }
    if error.chain().any(|cause| cause.is::<BadInput>()) { 2.into() } else { ExitCode::FAILURE }
}
