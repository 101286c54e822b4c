//! Deals with copies of the project outside its tree, which tests could load and agents could read.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;
use swemill_leak::Project;
use swemill_sandbox::HIDDEN_FOLDERS;
use swemill_store::remove_tree;
use swemill_syntax::Language;
use swemill_task::{Blobs, Environment, LayerCopy, Layout, Tree};
use walkdir::WalkDir;

use crate::Testbed;

pub fn project(environment: &Environment, tree: &Tree, blobs: &dyn Blobs) -> Result<Project> {
    let layout = Layout::new(&environment.recipe.paths)?;
    let sources = tree.paths().filter(|path| {
        layout.is_source(path) && Language::of_path_in(path, &environment.recipe.language).is_some()
    });
    Project::new(
        environment.repository.name.rsplit('/').next().unwrap_or_default(),
        sources,
        tree,
        blobs,
    )
}

/// The files in the agent's layers that could hold the answer to some task.
pub fn in_layers(testbed: &Testbed<'_>) -> Result<Vec<LayerCopy>> {
    let Environment { base, layers, untracked, .. } = &testbed.environment;
    let project = project(&testbed.environment, &testbed.solved, &testbed.workspace.objects)?;
    let mut found = Vec::new();
    for id in base.image.iter().map(|it| &it.id).chain(layers.visible()) {
        let root = testbed.layer(id);
        for (copy, _) in project.copies(&root, &[], false) {
            found.push(LayerCopy {
                layer: id.clone(),
                path: copy.strip_prefix(&root)?.to_string_lossy().into_owned(),
            });
        }
    }
    // What set-up generated can quote the source in any format.
    found.extend(untracked.iter().map(|path| LayerCopy {
        layer: layers.dependencies.clone(),
        path: format!("testbed/{path}"),
    }));
    Ok(found)
}

/// The paths of the host to hide: its copies of the project, with what is compiled from them.
pub fn masks(project: &Project) -> BTreeSet<String> {
    let mut masks = BTreeSet::new();
    for (copy, original) in project.copies(Path::new("/usr"), HIDDEN_FOLDERS, true) {
        let folder = copy.parent().unwrap_or(&copy).to_owned();
        let original_folder = original.and_then(Path::parent).and_then(Path::file_name);
        // A folder straight under /usr is the system's, whatever its name.
        match original_folder == folder.file_name() && folder.components().count() > 3 {
            true => masks.extend([folder]),
            false => masks.extend([folder.join("__pycache__"), copy]),
        }
    }
    masks
        .iter()
        .filter(|path| path.exists())
        .filter_map(|path| path.to_str())
        .map(str::to_owned)
        .collect()
}

/// Turns what was installed of the project into links to `/testbed`, so that the edited code is
/// what runs. `layer` is a pruned draft, in which no symlink is followed.
pub fn link_installed(project: &Project, tree: &Tree, layer: &Path) -> Result<()> {
    let mut installed: BTreeSet<(PathBuf, PathBuf)> = BTreeSet::new();
    for (copy, original) in project.copies(layer, &[], true) {
        let Some(site) = copy.ancestors().find(|folder| folder.ends_with("site-packages")) else {
            continue;
        };
        let inside = copy.strip_prefix(site)?;
        let root = original
            .filter(|it| it.ends_with(inside))
            .and_then(|it| it.ancestors().nth(inside.components().count()));
        installed.extend(
            root.zip(inside.iter().next()).map(|(root, top)| (site.join(top), root.join(top))),
        );
    }
    for (package, original) in installed {
        let files = WalkDir::new(&package)
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        let files = files.map(|entry| {
            let inside = entry.path().components().skip(package.components().count());
            (original.components().chain(inside).collect::<PathBuf>(), entry.into_path())
        });
        let (compiled, files): (Vec<_>, Vec<_>) =
            files.partition(|(_, path)| path.extension().is_some_and(|it| it == "pyc"));
        compiled.iter().try_for_each(|(_, path)| fs::remove_file(path))?;
        let is_own = |original: &Path| original.to_str().is_some_and(|path| tree.contains(path));
        // Linked as a whole, a package also gets the files that a patch adds.
        let links = match files.iter().all(|(original, _)| is_own(original)) {
            true => vec![(original, package.clone())],
            false => files.into_iter().filter(|(original, _)| is_own(original)).collect(),
        };
        for (original, path) in links {
            remove_tree(&path)?;
            symlink(Path::new("/testbed").join(original), path)?;
        }
        let cache = package.with_file_name("__pycache__");
        let stem = format!("{}.", package.file_stem().unwrap_or_default().display());
        for entry in WalkDir::new(cache)
            .follow_root_links(false)
            .min_depth(1)
            .max_depth(1)
            .into_iter()
            .flatten()
        {
            if entry.file_name().to_string_lossy().starts_with(&stem) {
                remove_tree(entry.path())?;
            }
        }
    }
    Ok(())
}
