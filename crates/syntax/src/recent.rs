//! Spares parses: the same few files of tests are read for task after task.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use swemill_task::locked;

const MOST_FILES: usize = 128;

/// A language's name, a text, and what was read from it.
type Entry<T> = (&'static str, Box<[u8]>, Arc<T>);

pub struct Recent<T> {
    /// The last used comes first.
    entries: Mutex<VecDeque<Entry<T>>>,
    /// Of the texts together. What is read from them takes ten to thirty times as much.
    most_bytes: usize,
}

impl<T> Recent<T> {
    pub const fn new(most_bytes: usize) -> Self {
        Self { entries: Mutex::new(VecDeque::new()), most_bytes }
    }

    pub fn get(
        &self,
        language: &'static str,
        text: &[u8],
        read: impl FnOnce() -> Option<Arc<T>>,
    ) -> Option<Arc<T>> {
        let recent = || locked(&self.entries);
        let mut entries = recent();
        let found = entries.iter().position(|it| it.0 == language && *it.1 == *text);
        let entry = match found.and_then(|at| entries.remove(at)) {
            Some(entry) => entry,
            None => {
                drop(entries);
                let entry = (language, text.into(), read()?);
                entries = recent();
                entry
            }
        };
        let (shape, mut bytes) = (entry.2.clone(), 0);
        entries.push_front(entry);
        let fitting = entries.iter().take(MOST_FILES).take_while(|it| {
            bytes += it.1.len();
            bytes <= self.most_bytes
        });
        let fitting = fitting.count();
        entries.truncate(fitting);
        Some(shape)
    }
}
