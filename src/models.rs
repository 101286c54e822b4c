//! The start and the end of a command's use of models: batch files, and what was spent.

use anyhow::{Context, Result, bail};
use swemill_model::{Account, Models, Settings};
use swemill_store::Database;
use swemill_task::limits::PREDICTIONS_BYTES;
use swemill_task::{Rejection, Usage, counted};

use crate::cli::Models as Options;
use crate::output::note;
use crate::user_file;

/// The requests that wait are written even if `work` fails, since it may have failed for want of their answers.
pub fn with_models(
    options: &Options,
    settings: &Settings,
    database: &Database,
    work: impl FnOnce(&Models<'_>) -> Result<()>,
) -> Result<()> {
    let models = Models::new(settings, database, &note);
    for path in &options.batch_in {
        let taken = models.take_answers(&user_file::read(path, PREDICTIONS_BYTES)?);
        let (count, failures) = taken.with_context(|| format!("cannot use {}", path.display()))?;
        let failed = failures.first().map(|it| {
            format!(
                "; {} failed and will be asked again, such as: {it}",
                counted(failures.len(), "request")
            )
        });
        note(&format!(
            "{} in {}{}",
            counted(count, "answer"),
            path.display(),
            failed.unwrap_or_default()
        ));
    }
    let outcome = work(&models);
    let Account { usage, cached, pending } = models.account();
    if usage.requests > 0 || cached > 0 {
        note(&format!(
            "Models: {}; {} from the cache",
            usage_text(&usage),
            counted(cached, "answer")
        ));
    }
    if let Some(path) = &options.batch_out {
        let mut files = models.batches();
        files.resize(files.len().max(1), String::new());
        for (index, text) in files.iter().enumerate() {
            let path = if index == 0 {
                path.clone()
            } else {
                path.with_extension(format!("{}.jsonl", index + 1))
            };
            user_file::write(&path, |out| Ok(out.write_all(text.as_bytes())?))?;
            note(&format!("{} in {}", counted(text.lines().count(), "request"), path.display()));
        }
    }
    if pending > 0 {
        note(match options.batch_out {
            Some(_) => "Repeat the command with --batch-in and their answers.",
            None => "More requests wait. --batch-out FILE writes them.",
        });
    }
    match models.halt() {
        Some(halt) if halt.reason == Rejection::OverBudget => note(&format!(
            "The budget ran out: {}. A repeat has a new one, and continues.",
            halt.detail
        )),
        Some(halt) => bail!(
            "no more requests were sent, since {}. Nothing is lost: repeating the command continues.",
            halt.detail
        ),
        None => {}
    }
    outcome
}

pub fn usage_text(usage: &Usage) -> String {
    let cost = usage.cost.map_or(String::new(), |it| format!(", ${it:.4}"));
    let cached = Some(usage.cached_tokens)
        .filter(|it| *it > 0)
        .map_or(String::new(), |it| format!(" ({it} cached)"));
    format!(
        "{}, {} tokens in{cached}, {} out{cost}",
        counted(usage.requests as usize, "request"),
        usage.input_tokens,
        usage.output_tokens
    )
}
