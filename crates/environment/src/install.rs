//! Runs a recipe's install commands, and sorts what they wrote into the tree and a layer.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;

use anyhow::Result;
use swemill_harness::Shell;
use swemill_image::{prune, seal};
use swemill_leak::Project;
use swemill_sandbox::Spec;
use swemill_store::{Scratch, Workspace, is_derived, remove_tree};
use swemill_syntax::Language;
use swemill_task::limits::{MIB, SOURCE_BYTES};
use swemill_task::{Environment, File, Layers, Limits, Mode, Tree};
use walkdir::WalkDir;

use crate::failed::Failed;
use crate::{Host, Note, copies, ecosystems, is_manifest, layers, services};

/// Dependencies that have to lie inside the repository. Such a folder is untracked as a whole.
const PACKAGES: &str = "node_modules";

/// Fills in the environment's dependencies, solved tree and lock. A lock that it has is obeyed.
/// Returns what the commands printed.
pub fn install(
    host: &Host,
    workspace: &Workspace,
    environment: &mut Environment,
    project: &Project,
    note: Note<'_>,
) -> Result<Result<Vec<u8>, Failed>> {
    let (recipe, objects) = (&environment.recipe, &workspace.objects);
    let (mut spec, [_source, draft]) = workshop(host, workspace, environment)?;
    spec.layers.extend(services::tools(host, environment, note)?);
    let (ecosystem, mut log) = (ecosystems::of(recipe)?, Vec::new());
    let mut session = host.engine.start(&spec, workspace.scratch()?)?;
    session.provide("lock", environment.lock.dependencies.as_bytes())?;
    let mut steps =
        Vec::from_iter(recipe.install.iter().map(|it| (name_of(it), recipe.with_services(it))));
    if let Some([create, save]) = services::prepare(recipe, &mut session)? {
        steps.insert(0, ("preparing the services".to_owned(), create));
        steps.push(("saving the services' state".to_owned(), save));
    }
    steps.insert(0, ("preparing the toolchain".to_owned(), ecosystem.before_install().to_owned()));
    for (name, script) in steps {
        if name.starts_with('`') {
            note(&format!("Running {name}"));
        }
        let step = session.run(&format!("exec 2>&1\n{script}"))?;
        log.extend(format!("== {name}\n").bytes().chain(step.output()));
        if !step.succeeded {
            let how = step
                .stopped
                .map_or("failed".to_owned(), |limit| format!("ran past its limit on {limit}"));
            let command = recipe.install.iter().find(|it| recipe.with_services(it) == script);
            let failed = Failed::new(format!("{name} {how}"), &step.output(), log);
            return Ok(Err(Failed { command: command.cloned(), ..failed }));
        }
    }
    let installed = match ecosystem.after_install(&mut session)? {
        Ok(installed) => installed,
        Err(output) => {
            return Ok(Err(Failed::new(
                "listing what was installed failed".into(),
                &output,
                [log, output.clone()].concat(),
            )));
        }
    };
    session.finish()?;

    let (upper, mut tree) = (draft.join("upper"), objects.load(&environment.source)?);
    prune(&upper, &|path, is_folder| is_kept(path, is_folder, &tree))?;
    environment.untracked = fold(&upper.join("testbed"), &mut tree, &recipe.language)?;
    copies::link_installed(project, &tree, &upper)?;
    let made = objects.load(&environment.source)?.differences(&tree);
    environment.is_neutral = made.iter().all(|path| is_manifest(path))
        && environment.untracked.iter().all(|path| path.ends_with(PACKAGES) || is_manifest(path));
    environment.solved = objects.save(&tree)?;
    environment.layers.dependencies = seal(&upper, &workspace.layers())?;
    environment.lock.dependencies = installed.lock;
    environment.modules = installed.modules;
    Ok(Ok(log))
}

/// A script is known by its first line that installs, or else runs, something.
fn name_of(command: &str) -> String {
    let lines = Vec::from_iter(command.lines().map(str::trim).filter(|it| !it.is_empty()));
    let prepares = |line: &str| {
        // The variables that a command is given are in capitals, and a script's own are not.
        let only_sets =
            line.trim_start_matches(|it| matches!(it, 'a'..='z' | '_')).starts_with('=');
        only_sets || ["trap ", "#", "echo "].iter().any(|it| line.starts_with(it))
    };
    let mut own = lines.iter().copied().filter(|it| lines.len() == 1 || !prepares(it));
    let first = own.clone().find(|it| it.contains(" install")).or(own.next()).unwrap_or_default();
    let is_cut = lines.len() > 1 || first.chars().count() > 160;
    format!("`{first:.160}{}`", if is_cut { " ..." } else { "" })
}

/// The sandbox in which things are installed, with the folders of its repository and of what it writes.
pub fn workshop(
    host: &Host,
    workspace: &Workspace,
    environment: &Environment,
) -> Result<(Spec, [Scratch; 2])> {
    let (recipe, objects) = (&environment.recipe, &workspace.objects);
    let (source, draft) = (workspace.scratch()?, workspace.scratch()?);
    objects.checkout(&environment.source, &[], &source.join("testbed"))?;
    if let Some(version) = &environment.repository.version {
        objects.tag(&source.join("testbed"), version);
    }
    let Limits { memory_mb, disk_mb, .. } = recipe.limits;
    let Layers { system, git, toolchain, .. } = &environment.layers;
    let below = system.iter().chain(git).chain([toolchain]);
    let spec = Spec {
        keeps_processes: false,
        listens: false,
        program: None,
        mounts: Vec::new(),
        base: layers::base(host, environment)?,
        layers: below.map(|id| layers::path(host, workspace, id)).collect(),
        files: vec![source.to_owned()],
        masks: layers::masks(host, workspace, environment),
        env: ecosystems::variables(environment, true)?,
        administers: false,
        network: true,
        keep: Some(draft.to_owned()),
        limits: Limits {
            memory_mb: memory_mb.saturating_mul(4),
            disk_mb: disk_mb.saturating_mul(4),
            ..recipe.limits
        },
    };
    Ok((spec, [source, draft]))
}

/// Mount points must stay folders, and nothing compiled from the project's source may stay at all.
fn is_kept(path: &Path, is_folder: bool, tree: &Tree) -> bool {
    let Some(path) = path.to_str() else { return false };
    match path.split_once('/') {
        None => is_folder && ["opt", "testbed", "root"].contains(&path),
        Some(("opt", "swemill")) => is_folder,
        Some(("opt", inside)) => inside.starts_with("swemill/"),
        Some(("root", inside)) => inside != ".cache",
        Some((_, inside))
            if inside.contains(PACKAGES)
                || tree.contains(inside)
                || tree.below(inside).next().is_some() =>
        {
            true
        }
        Some((_, inside)) => {
            let inside = if is_folder { format!("{inside}/") } else { inside.to_owned() };
            ![".git/", "build/", "dist/", "target/"].contains(&&*inside)
                && !is_derived(&inside, |other| tree.contains(other))
        }
    }
}

/// Moves edits to tracked files, and new source, from `folder` into `tree`, so that the agent's
/// `git status` starts clean. Returns the paths that stay behind.
fn fold(folder: &Path, tree: &mut Tree, language: &str) -> Result<Vec<String>> {
    let mut untracked = BTreeSet::new();
    for entry in WalkDir::new(folder)
        .min_depth(1)
        .contents_first(true)
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
    {
        let (path, meta) =
            (entry.path().strip_prefix(folder)?.to_string_lossy().into_owned(), entry.metadata()?);
        if let Some(at) = path.find(PACKAGES).filter(|_| !tree.contains(&path)) {
            untracked.insert(path[..at + PACKAGES.len()].to_owned());
            continue;
        }
        let is_source = (Language::of_path_in(&path, language).is_some()
            || path.ends_with("go.sum")
            || path.ends_with("Cargo.lock"))
            && meta.len() <= SOURCE_BYTES;
        if meta.file_type().is_char_device() {
            let below: Vec<String> = tree.below(&path).map(str::to_owned).collect();
            below.iter().chain([&path]).for_each(|path| tree.remove(path));
        } else if meta.is_file() && (is_source || tree.contains(&path) && meta.len() <= 256 * MIB) {
            let mode =
                if meta.permissions().mode() & 0o100 != 0 { Mode::Executable } else { Mode::Plain };
            tree.insert(&path, File::new(mode, fs::read(entry.path())?));
        } else if meta.is_dir() {
            let _ = fs::remove_dir(entry.path());
            continue;
        } else if !tree.contains(&path) {
            untracked.insert(path);
            continue;
        }
        remove_tree(entry.path())?;
    }
    Ok(untracked.into_iter().collect())
}
