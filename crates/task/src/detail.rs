//! What a task's family knows about it beyond its trees and tests.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Blobs, Change, Origin, TestId, Tree};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Fields", into = "Fields")]
pub enum Detail {
    /// One injected bug, of which the origin says all.
    #[default]
    Bug,
    /// Several injected bugs.
    Parts(Vec<Part>),
    /// A bug whose symptom shows elsewhere. The number counts the files' borders between the
    /// nearest failing test and the edit.
    Distance(usize),
    /// Code that is to be written.
    Hollow(Hollow),
    /// A capability that has been taken out whole.
    Feature(Feature),
    /// A fix that people made.
    Change(Change),
}

impl Detail {
    pub fn parts(&self) -> &[Part] {
        if let Self::Parts(parts) = self { parts } else { &[] }
    }

    pub fn distance(&self) -> Option<usize> {
        if let Self::Distance(distance) = self { Some(*distance) } else { None }
    }

    pub fn hollow(&self) -> Option<&Hollow> {
        if let Self::Hollow(hollow) = self { Some(hollow) } else { None }
    }

    pub fn feature(&self) -> Option<&Feature> {
        if let Self::Feature(feature) = self { Some(feature) } else { None }
    }

    /// Whether the start tree lacks code, of which the solved tree has one of many right versions.
    pub fn lacks_code(&self) -> bool {
        matches!(self, Self::Hollow(_) | Self::Feature(_))
    }

    pub fn change(&self) -> Option<&Change> {
        if let Self::Change(change) = self { Some(change) } else { None }
    }
}

/// A [`Detail`] as a record holds it. At most one field is filled.
#[derive(Default, Serialize, Deserialize)]
struct Fields {
    parts: Vec<Part>,
    distance: Option<usize>,
    hollow: Option<Hollow>,
    change: Option<Change>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    feature: Option<Feature>,
}

impl From<Fields> for Detail {
    fn from(fields: Fields) -> Self {
        match fields {
            Fields { change: Some(change), .. } => Self::Change(change),
            Fields { hollow: Some(hollow), .. } => Self::Hollow(hollow),
            Fields { feature: Some(feature), .. } => Self::Feature(feature),
            Fields { distance: Some(distance), .. } => Self::Distance(distance),
            Fields { parts, .. } if !parts.is_empty() => Self::Parts(parts),
            _ => Self::Bug,
        }
    }
}

impl From<Detail> for Fields {
    fn from(detail: Detail) -> Self {
        let empty = Self::default();
        match detail {
            Detail::Bug => empty,
            Detail::Parts(parts) => Self { parts, ..empty },
            Detail::Distance(distance) => Self { distance: Some(distance), ..empty },
            Detail::Hollow(hollow) => Self { hollow: Some(hollow), ..empty },
            Detail::Feature(feature) => Self { feature: Some(feature), ..empty },
            Detail::Change(change) => Self { change: Some(change), ..empty },
        }
    }
}

/// One of the bugs of a `combine` task: an edit of the environment's solved tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    pub origin: Origin,
    pub range: Range<usize>,
    pub replacement: Vec<u8>,
    /// Tests that fail with this bug, and with none of the others.
    pub witnesses: BTreeSet<TestId>,
}

impl Part {
    /// The solved tree with this bug alone.
    pub fn applied_to(&self, solved: &Tree, blobs: &dyn Blobs) -> io::Result<Tree> {
        solved.with_replaced(&self.origin.path, &self.range, &self.replacement, blobs)
    }
}

/// What a `build` task lacks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hollow {
    /// How many have a stub for a body, and how many private helpers are gone.
    pub functions: usize,
    pub helpers: usize,
    /// The names that its statement has to cover.
    pub names: BTreeSet<String>,
    /// How many mutants of the removed code were tried, and how many of those its tests catch.
    pub mutants: usize,
    pub caught: usize,
}

/// What a `feature` task lacks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Feature {
    /// The public names that its statement asks for.
    pub names: Vec<String>,
    /// How many of its tests are not part of the reward, since they need what no statement tells.
    pub tests_left_out: usize,
}
