//! One of several parts of a run, which need know nothing of each other.

use std::str::FromStr;

use crate::{BadInput, digest, refuse};

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// By a hash, since a candidate's place in the order can depend on what a machine has measured.
    pub fn holds(self, id: &str) -> bool {
        self.count == 1
            || usize::from_str_radix(&digest([id])[..12], 16)
                .is_ok_and(|it| it % self.count == self.index)
    }

    /// The shares of all the shards add up to `whole`.
    pub fn share(self, whole: usize) -> usize {
        whole / self.count + usize::from(self.index < whole % self.count)
    }
}

impl FromStr for Shard {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        match Vec::from_iter(text.split('/').map(|it| it.trim().parse().ok()))[..] {
            [Some(index), Some(count)] if index < count => Ok(Self { index, count }),
            _ => refuse!("give I/N, where I counts from 0 to N - 1, as in 0/4"),
        }
    }
}
