//! `export`: choose tasks, give them an image base if they need one, and write them.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use swemill_environment::EngineKind;
use swemill_export::{Chats, Division, Export, Images, Sharing, check_folder, write_folder};
use swemill_gate::CHECKS;
use swemill_image::{Archive, Folder, Layout, Loader, Pusher, Reference, Sink};
use swemill_pipeline::Relocator;
use swemill_store::Workspace;
use swemill_task::{TaskId, counted, refuse};

use crate::cli::{self, Format};
use crate::notices;
use crate::output::{Output, note};
use crate::progress::Progress;
use crate::user_file;

pub fn export(
    workspace: &Workspace,
    options: &cli::Export,
    engine: EngineKind,
    output: Output,
) -> Result<()> {
    let (format, out) = (options.format, options.out.as_deref());
    let is_file = |path: &Path| {
        [Format::Jsonl, Format::Sft, Format::Dpo].contains(&format)
            || format == Format::Images
                && (path.as_os_str() == "-" || path.extension().is_some_and(|it| it == "tar"))
    };
    if out.is_none() && format != Format::Images {
        refuse!("name a file or folder with --out");
    }
    let has_attempts = [Format::Sft, Format::Dpo, Format::Atif].contains(&format);
    if has_attempts && (options.push || options.load.is_some() || options.base.is_some()) {
        refuse!("--base, --load and --push are for the formats that hold tasks");
    }
    if format != Format::Harbor && !options.allow_host.is_empty() {
        refuse!("--allow-host is for the format harbor");
    }
    if format != Format::Harbor && options.served {
        refuse!("--served is for the format harbor");
    }
    out.filter(|path| !is_file(path)).map(check_folder).transpose()?;
    let name = Reference::parse(&format!("{}/name", options.image_prefix.trim_end_matches('/')))
        .context("--image-prefix is not valid")?;
    if options.push && options.image_prefix == swemill_export::DEFAULT_PREFIX {
        refuse!("--push needs --image-prefix, with a registry and your namespace in it");
    }
    let mut pusher = options.push.then(|| Pusher::connect(&name.registry)).transpose()?;

    let filter = options.filters.filter()?;
    let (mut ids, excluded) =
        filter.apply(workspace, super::chosen::tasks(workspace, &options.filters.tasks, false)?)?;
    if !filter.may_take_leaks() {
        notices::tell_of_leaks(workspace)?;
    }
    notices::tell_of_old_checks(workspace)?;
    for id in &options.filters.tasks {
        let task = super::chosen::task(workspace, id)?;
        task.review
            .set_aside_for()
            .iter()
            .for_each(|why| note(&format!("Leaving out {}, which is not in use: {why}", task.id)));
    }
    excluded.iter().for_each(|name| note(&format!("Excluded {name}")));
    if let Some(path) = options.filters.exclude_repos.as_ref().filter(|_| excluded.is_empty()) {
        note(&format!("{} names none of these tasks' repositories", path.display()));
    }
    ensure!(!ids.is_empty(), "no task passes the filters. `swemill list` shows the tasks.");
    if [Format::Jsonl, Format::Parquet].contains(&format) {
        ids = without_written_tests(workspace, ids)?;
    }

    let has_images = format == Format::Images || options.push || options.load.is_some();
    if has_images || format == Format::Harbor && !options.served || options.base.is_some() {
        let resources = options.jobs.resources(workspace);
        let relocator =
            Relocator { resources, engine, base: options.base.as_deref(), checks: CHECKS };
        ids = relocator.onto_images(ids)?;
        crate::events::finish();
        // The base can hold a copy of the project, which is a label.
        ids = filter.apply(workspace, ids)?.0;
        ensure!(!ids.is_empty(), "no task holds on the base image. Name another with --base.");
    }
    let mut export = Export::new(workspace, ids, &options.image_prefix)?;
    if let Some(shares) = &options.split {
        let left_out = export.split(&Division::new(shares, options.split_by.into()))?;
        if left_out > 0 {
            note(&format!(
                "Leaving out {} whose code lies in two splits",
                counted(left_out, "task")
            ));
        }
    }

    if let Some(path) = out.filter(|_| has_attempts) {
        return export_attempts(&export, options, path, output);
    }
    let sharing = if options.unshared_source { Sharing::Dependencies } else { Sharing::Source };
    let mut images = has_images.then(|| Images::new(&export, sharing)).transpose()?;
    if let Some(images) = &mut images {
        if let Some(program) = options.load {
            let mut loader = Loader::start(program.name(), workspace.scratch()?)?;
            write_images(images, &mut loader, export.count(), "Loaded")?;
            loader.finish()?;
        }
        if let Some(pusher) = &mut pusher {
            write_images(images, pusher, export.count(), "Pushed")?;
        }
    }
    let digest = match out {
        Some(path) if format == Format::Jsonl => {
            user_file::write(path, |out| export.write_jsonl(out))?
        }
        _ => export.digest()?,
    };
    match (out, images.as_mut().filter(|_| format == Format::Images)) {
        (Some(path), Some(images)) if is_file(path) => {
            user_file::write(path, |out| write_archive(&export, images, out))?
        }
        (Some(path), mut images) if !is_file(path) => write_folder(path, |root| {
            match (format, &mut images) {
                (_, Some(images)) => {
                    let mut layout = Layout::new(root);
                    write_images(images, &mut layout, export.count(), "Wrote")
                        .and_then(|()| layout.finish())
                }
                (Format::Parquet, _) => export.write_parquet(root, &digest, &options.filters.given),
                (Format::Harbor, _) if options.served => export.write_served_harbor(root),
                (Format::Harbor, _) => export.write_harbor(root, &options.allow_host),
                _ => export.write_git(root),
            }?;
            export.write_bundle(&mut Folder(root.to_owned()), images.as_deref())
        })?,
        _ => {}
    }

    let places = [
        out.map(|it| it.display().to_string()),
        options.load.map(|it| it.name().into()),
        options.push.then_some(name.registry),
    ];
    let text = format!(
        "Wrote {} to {}\nDigest: {digest}",
        counted(export.count(), "task"),
        Vec::from_iter(places.into_iter().flatten()).join(" and ")
    );
    if out.is_some_and(|path| path.as_os_str() == "-") {
        note(&text);
        return Ok(());
    }
    output.print(&json!({ "tasks": export.count(), "path": out.map(Path::to_string_lossy), "digest": digest }), || text)
}

/// The readers of SWE-bench's rows pay for listed tests, and no list can name the tests that an agent is to write.
fn without_written_tests(workspace: &Workspace, ids: Vec<TaskId>) -> Result<Vec<TaskId>> {
    let (all, mut kept) = (ids.len(), Vec::new());
    for id in ids {
        let asks_for_tests = workspace.database.task(&id)?.tests.are_to_be_written();
        kept.extend((!asks_for_tests).then_some(id));
    }
    let advice = "Rows for SWE-bench cannot say how their tests are graded; --format harbor and `swemill serve` can.";
    ensure!(!kept.is_empty(), "all of these tasks are of the family `write_tests`. {advice}");
    if kept.len() < all {
        note(&format!(
            "Leaving out {} of the family `write_tests`. {advice}",
            counted(all - kept.len(), "task")
        ));
    }
    Ok(kept)
}

/// The formats that hold attempts, and no tasks.
fn export_attempts(
    export: &Export<'_>,
    options: &cli::Export,
    path: &Path,
    output: Output,
) -> Result<()> {
    let chats = Chats {
        style: options.messages.into(),
        per_task: options.per_task.get(),
        models: options.filters.attempts_of.clone(),
    };
    let some = |count: usize, kind: &str| {
        ensure!(
            count > 0,
            "these tasks have no {kind}. `swemill rollout` makes attempts, and `swemill attempts` lists them."
        );
        Ok(count)
    };
    let (count, noun) = match options.format {
        Format::Sft => (
            user_file::write(path, |out| {
                some(export.write_sft(&chats, out)?, "resolved attempt with a conversation")
            })?,
            "conversation",
        ),
        Format::Dpo => (
            user_file::write(path, |out| {
                some(
                    export.write_dpo(&chats, out)?,
                    "resolved and failed attempt with the same prompt",
                )
            })?,
            "pair",
        ),
        _ => (
            write_folder(path, |root| some(export.write_atif(&chats.models, root)?, "attempt"))?,
            "attempt",
        ),
    };
    let text = format!("Wrote {} to {}", counted(count, noun), path.display());
    if path.as_os_str() == "-" {
        note(&text);
        return Ok(());
    }
    output.print(&json!({ "rows": count, "path": path.to_string_lossy() }), || text)
}

fn write_archive(export: &Export<'_>, images: &mut Images<'_>, out: &mut dyn Write) -> Result<()> {
    let mut archive = Archive::new(out);
    write_images(images, &mut archive, export.count(), "Wrote")?;
    export.write_bundle(&mut archive.files, Some(images))?;
    archive.finish()
}

fn write_images(
    images: &mut Images<'_>,
    sink: &mut dyn Sink,
    total: usize,
    verb: &str,
) -> Result<()> {
    let (mut progress, mut done) = (Progress::starting_at(0.0), 0);
    images.write(sink, || {
        done += 1;
        progress.update(
            done as f64 / total as f64,
            &format!("{verb} {done} of {}", counted(total, "image")),
        );
    })
}
