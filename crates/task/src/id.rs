//! Identifiers, and the hash that most of them are made from.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// SHA-256 of a list, in hex. Each part carries its length, so no two lists collide.
pub fn digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(hasher.finalize())
}

macro_rules! identifiers {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        pub struct $name(pub String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    )*};
}

identifiers! {
    /// A hash of what an attempt was made from, or the id of its episode.
    AttemptId,
    /// The git object id of a file's content.
    BlobId,
    /// A hash of the file that a candidate edits and of the edit.
    CandidateId,
    /// A hash of an environment's source, recipe, base and layers.
    EnvironmentId,
    /// A hash of a layer's content.
    LayerId,
    /// The repository's name and a hash of the task's trees.
    TaskId,
    /// The whole name of a test: unique in its suite, and stable when lines move.
    TestId,
    /// The git object id of a tree.
    TreeId,
}

impl TestId {
    /// What all the cases of its function share.
    pub fn without_parameters(&self) -> Self {
        Self(self.0.split('[').next().unwrap_or_default().to_owned())
    }

    /// For a subtest or a section, the id of the test that it is in. Any other test's is its own.
    pub fn outermost(&self) -> &str {
        let name = self.first_name().len();
        self.0[name..].find('/').map_or(&self.0, |slash| &self.0[..name + slash])
    }

    /// The file, package, class or program that it begins with.
    pub fn first_name(&self) -> &str {
        self.0.split("::").next().unwrap_or_default()
    }
}
