//! What models are asked for, and what they cost.

use serde::{Deserialize, Serialize};

use crate::Call;

crate::named_enum! {
    /// Each can have a model of its own.
    ModelStage {
        Setup = "setup",
        Modify = "modify",
        Rewrite = "rewrite",
        Mirror = "mirror",
        Ripple = "ripple",
        Build = "build",
        Issue = "issue",
        Checks = "checks",
        Judge = "judge",
        Rollout = "rollout",
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub requests: u64,
    pub input_tokens: u64,
    /// Those of `input_tokens` that the provider read from its cache.
    #[serde(default)]
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// Null where no price is known.
    pub cost: Option<f64>,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    pub fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.cost = self.cost.into_iter().chain(other.cost).reduce(|a, b| a + b);
    }
}

crate::named_enum! {
    Ending {
        Whole = "whole",
        CutOff = "cut_off",
        /// The request does not fit the model's context.
        Overflow = "overflow",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    pub stage: ModelStage,
    pub model: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    /// With calls, the message as the server gave it. Some servers want their own additions back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<serde_json::Value>,
    pub ending: Ending,
    /// The most tokens that it was allowed. With another limit it could have ended otherwise.
    pub limit: u32,
    pub usage: Usage,
}
