//! Scans the files of a start tree in memory.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use swemill_store::is_derived;
use swemill_task::limits::{MIB, SOURCE_BYTES};
use swemill_task::{BlobId, Blobs, Mode, Tree, locked};

use crate::Answer;
use crate::answer::squeezed;

const MOST_BYTES: usize = 64 * MIB as usize;

/// The files that an environment's tasks share, without white space, and their size together.
#[derive(Default)]
pub struct Texts(Mutex<(HashMap<BlobId, Arc<str>>, usize)>);

impl Texts {
    /// What in `start` gives the answer away, if anything. Its files that `shared` has are remembered.
    pub fn scan(
        &self,
        start: &Tree,
        shared: &Tree,
        blobs: &dyn Blobs,
        answer: &Answer,
    ) -> Result<Option<String>> {
        let known = || locked(&self.0);
        for (path, file) in start.files().filter(|(_, file)| file.mode != Mode::Symlink) {
            if is_derived(path, |other| {
                start.contains(other) || start.below(other).next().is_some()
            }) {
                return Ok(Some(format!("{path} is a build product")));
            } else if answer.paths.iter().any(|it| it == path) {
                continue;
            }
            let earlier = known().0.get(&file.blob).cloned();
            let text = match earlier {
                Some(text) => text,
                None => {
                    let content = blobs.read(file)?;
                    let is_searched = content.len() as u64 <= 8 * SOURCE_BYTES;
                    let content = if is_searched { &content[..] } else { &[] };
                    let text: Arc<str> = squeezed(&String::from_utf8_lossy(content)).into();
                    let (texts, bytes) = &mut *known();
                    if shared.get(path) == Some(file) && *bytes + text.len() <= MOST_BYTES {
                        *bytes += text.len();
                        texts.insert(file.blob.clone(), text.clone());
                    }
                    text
                }
            };
            if answer.is_in_squeezed(&text) {
                return Ok(Some(format!("{path} holds the fixed code")));
            }
        }
        Ok(None)
    }
}
