//! The servers that a project's tests connect to.

use serde::{Deserialize, Serialize};

use crate::{BadInput, refuse};

crate::named_enum! {
    ServiceKind {
        Postgresql = "postgresql",
        Mysql = "mysql",
        Redis = "redis",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Service {
    /// On the sandbox's loopback. By default the server's usual one.
    pub port: Option<u16>,
    /// An account with all rights, beside the server's own.
    pub user: Option<String>,
    pub password: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub databases: Vec<String>,
}

impl ServiceKind {
    pub fn usual_port(self) -> u16 {
        match self {
            Self::Postgresql => 5432,
            Self::Mysql => 3306,
            Self::Redis => 6379,
        }
    }
}

impl Service {
    /// Whether it needs no escape in SQL.
    pub fn is_plain(word: &str) -> bool {
        !word.is_empty() && word.chars().all(|it| it.is_ascii_graphic() && !"'\"`\\".contains(it))
    }

    pub(crate) fn check(&self, kind: ServiceKind) -> Result<(), BadInput> {
        let mut words = self.user.iter().chain(&self.password).chain(&self.databases);
        if let Some(word) = words.find(|it| !Self::is_plain(it)) {
            refuse!(
                "`{word}` under [services.{kind}] must be one word, with no quote or backslash"
            );
        } else if self.port.is_some_and(|it| it < 1024) {
            refuse!("the port under [services.{kind}] must be 1024 or above");
        }
        Ok(())
    }
}
