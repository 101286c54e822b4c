//! The one way to a model: through a cache, under a budget, to a server or a batch file.

pub mod agent;
pub mod answer;
mod batch;
mod budget;
mod models;
mod prompts;
mod provider;
mod relay;
mod request;
pub mod route;
mod settings;
pub mod transcript;
mod transport;
mod wire;

pub use self::budget::{Budget, Price, amount};
pub use self::models::{Account, Models};
pub use self::prompts::{PROMPTS, Prompts};
pub use self::provider::Model;
pub use self::relay::{Delegation, Relay};
pub use self::request::{Message, Request};
pub use self::settings::Settings;
