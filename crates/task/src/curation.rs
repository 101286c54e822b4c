//! What the user has decided about a task. Nothing but a later decision changes that.

use std::collections::BTreeMap;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use crate::{BadInput, Label, refuse};

/// The label of a task that someone has looked at and kept.
pub const KEPT: &str = "kept";
const LABEL_CHARS: usize = 40;
const REASON_CHARS: usize = 1000;

/// The time says which of two workspaces' decisions stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Dated<T> {
    /// In milliseconds since 1970.
    time: u64,
    value: T,
}

impl<T> Dated<T> {
    fn set(&mut self, value: T) {
        let now = UNIX_EPOCH.elapsed().map_or(0, |it| it.as_millis() as u64);
        *self = Self { time: now.max(self.time.saturating_add(1)), value };
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Curation {
    /// Why it was dropped, unless it has been restored since.
    dropped: Dated<Option<String>>,
    /// Whether it has each.
    labels: BTreeMap<String, Dated<bool>>,
    /// When its statement was last edited.
    edited: Dated<()>,
}

/// One decision.
#[derive(Clone, Debug)]
pub enum Mark {
    Drop(String),
    Restore,
    /// Restores it, and gives it the label [`KEPT`].
    Keep,
    Label(String),
    Unlabel(String),
}

/// One of swemill's own labels as it is spelt, or any other in lower case.
pub fn label_name(text: &str) -> Result<String, BadInput> {
    let name = text.trim().to_lowercase();
    let is_word = name.chars().all(|it| it.is_alphanumeric() || "_-".contains(it));
    if !is_word || !(1..=LABEL_CHARS).contains(&name.chars().count()) {
        refuse!(
            "a label has 1 to {LABEL_CHARS} letters, digits, `_` and `-`, and `{text:.60}` has not"
        );
    }
    Ok(name.parse::<Label>().map_or(name, |it| it.name().to_owned()))
}

impl Mark {
    /// `text` is the reason for `drop`, and the name for `label` and `unlabel`.
    pub fn new(action: &str, text: &str) -> Result<Self, BadInput> {
        Ok(match &*action.trim().to_lowercase() {
            "drop" if (1..=REASON_CHARS).contains(&text.trim().chars().count()) => {
                Self::Drop(text.trim().to_owned())
            }
            "drop" => refuse!("dropping a task needs a reason of 1 to {REASON_CHARS} characters"),
            "restore" => Self::Restore,
            "keep" => Self::Keep,
            "label" => Self::Label(label_name(text)?),
            "unlabel" => Self::Unlabel(label_name(text)?),
            _ => refuse!("`{action:.40}` is not one of: keep, drop, restore, label, unlabel"),
        })
    }
}

impl Curation {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn dropped(&self) -> Option<&str> {
        self.dropped.value.as_deref()
    }

    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().filter(|it| it.1.value).map(|it| it.0.as_str())
    }

    pub fn mark(&mut self, mark: &Mark) {
        match mark {
            Mark::Drop(reason) => {
                self.dropped.set(Some(reason.clone()));
                self.mark(&Mark::Unlabel(KEPT.to_owned()));
            }
            Mark::Restore => self.dropped.set(None),
            Mark::Keep => {
                self.dropped.set(None);
                self.mark(&Mark::Label(KEPT.to_owned()));
            }
            Mark::Label(name) => self.labels.entry(name.clone()).or_default().set(true),
            Mark::Unlabel(name) => self.labels.entry(name.clone()).or_default().set(false),
        }
    }

    /// For a task that travels without its statement.
    pub fn without_edit(self) -> Self {
        Self { edited: Dated::default(), ..self }
    }

    pub fn note_edit(&mut self) {
        self.edited.set(());
    }

    pub fn is_edited_after(&self, other: &Self) -> bool {
        self.edited > other.edited
    }

    /// Takes each of the other's decisions that is the later one.
    pub fn join(&mut self, other: Self) {
        self.dropped = other.dropped.max(self.dropped.clone());
        self.edited = other.edited.max(self.edited.clone());
        for (name, theirs) in other.labels {
            let own = self.labels.entry(name).or_default();
            *own = theirs.max(own.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_decision_stands_whichever_copy_is_joined_to_which() {
        let mut earlier = Curation::default();
        earlier.mark(&Mark::new("Drop", "dull").unwrap());
        earlier.mark(&Mark::new("label", " b4 ").unwrap());
        let mut later = earlier.clone();
        later.mark(&Mark::Keep);
        for (mut own, other) in [(earlier.clone(), later.clone()), (later, earlier)] {
            own.join(other);
            assert_eq!((own.dropped(), Vec::from_iter(own.labels())), (None, vec!["B4", KEPT]));
        }
    }
}
