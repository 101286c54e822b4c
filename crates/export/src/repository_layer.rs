//! The agent's repository as the files of a layer, whole or as its difference from another.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::Result;
use swemill_grader::OBJECTS_FOLDER;
use swemill_image::Packer;
use swemill_store::{Objects, commit_of, git_settings, loose, loose_path};
use swemill_task::{Blobs, File, Mode, TreeId};

#[derive(PartialEq)]
enum Entry {
    Folder,
    File(File),
    /// Its kind and id. Each lies in a file of its own, so that a layer above can delete it.
    Object(&'static str, String),
    Bytes(Vec<u8>),
}

/// By path from the image's root.
#[derive(Default)]
pub struct Listing(BTreeMap<String, Entry>);

impl Listing {
    /// Some files, with their objects.
    pub fn of_files<'a>(files: impl Iterator<Item = (&'a str, &'a File)>) -> Self {
        let mut listing = Self::default();
        for (path, file) in files {
            listing.add(format!("testbed/{path}"), Entry::File(file.clone()));
            listing
                .add(object_path(file.blob.as_str()), Entry::Object("blob", file.blob.0.clone()));
        }
        listing
    }

    /// A tree's files and objects.
    fn of_tree(objects: &Objects, id: &TreeId) -> Result<Self> {
        let mut listing = Self::of_files(objects.load(id)?.files());
        for id in objects.subtrees(id)? {
            listing.add(object_path(&id), Entry::Object("tree", id));
        }
        Ok(listing)
    }

    /// The same with its one commit, checked out.
    pub fn of_checkout(objects: &Objects, id: &TreeId, untracked: &[String]) -> Result<Self> {
        let (mut listing, (commit, text)) = (Self::of_tree(objects, id)?, commit_of(id));
        listing.add(object_path(&commit), Entry::Bytes(loose("commit", text.as_bytes())?));
        listing.add("testbed/.git/index".into(), Entry::Bytes(objects.index(id)?));
        let files = [
            ("HEAD", "ref: refs/heads/main\n".to_owned()),
            (
                "config",
                "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n"
                    .to_owned(),
            ),
            ("objects/info/alternates", format!("{OBJECTS_FOLDER}\n")),
            ("refs/heads/main", format!("{commit}\n")),
        ];
        for (name, text) in files.into_iter().chain(git_settings(untracked)) {
            listing.add(format!("testbed/.git/{name}"), Entry::Bytes(text.into()));
        }
        Ok(listing)
    }

    fn add(&mut self, path: String, entry: Entry) {
        self.0.extend(
            path.match_indices('/').map(|(slash, _)| (path[..slash].to_owned(), Entry::Folder)),
        );
        self.0.insert(path, entry);
    }

    /// Writes what turns `below` into this, and also all that `again` has, and every folder.
    pub fn pack(
        &self,
        below: &Self,
        again: &Self,
        objects: &Objects,
        packer: &mut Packer<impl Write>,
    ) -> Result<()> {
        let is_folder = |path: &str| self.0.get(path) == Some(&Entry::Folder);
        let is_gone = |path: &&String| {
            !self.0.contains_key(*path) && path.rsplit_once('/').is_some_and(|it| is_folder(it.0))
        };
        let changed = self
            .0
            .iter()
            .filter(|(path, entry)| {
                below.0.get(*path) != Some(entry)
                    || **entry == Entry::Folder
                    || again.0.contains_key(*path)
            })
            .map(|(path, _)| path);
        // A folder that is not listed would get the time at which the layer is unpacked.
        let mut paths = BTreeSet::new();
        for path in changed.chain(below.0.keys().filter(is_gone)) {
            paths.extend(
                path.match_indices('/').map(|(slash, _)| &path[..slash]).chain([path.as_str()]),
            );
        }
        for path in paths {
            match self.0.get(path) {
                None => packer.delete(path)?,
                Some(Entry::Folder) => packer.folder(path)?,
                Some(Entry::File(file)) if file.mode == Mode::Symlink => {
                    packer.link(path, &objects.read(file)?)?
                }
                Some(Entry::File(file)) => {
                    packer.file(path, file.mode == Mode::Executable, &objects.read(file)?)?
                }
                Some(Entry::Object(kind, id)) => {
                    packer.file(path, false, &objects.read_loose(kind, id)?)?
                }
                Some(Entry::Bytes(bytes)) => packer.file(path, false, bytes)?,
            }
        }
        Ok(())
    }
}

fn object_path(id: &str) -> String {
    format!("{}/{}", &OBJECTS_FOLDER[1..], loose_path(id))
}
