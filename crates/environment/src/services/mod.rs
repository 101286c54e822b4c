//! Prepares the servers that a recipe's tests connect to. They are part of the dependency layer, and
//! any sandbox or image starts them from there with one script.

mod declared;

use std::path::PathBuf;

use anyhow::Result;
use swemill_harness::{Shell, quote};
use swemill_task::{Environment, Recipe, START_SERVICES, ServiceKind};

pub use self::declared::{are_in_ci, with_declared, with_refused};
use crate::{Host, Note, toolchain};

/// It is there during set-up only.
const COMPILER: &str = "/opt/swemill/compiler";
const SCRIPTS: [(&str, &str); 4] = [
    ("start", include_str!("../../scripts/services/start.sh")),
    ("control", include_str!("../../scripts/services/control.sh")),
    ("not_root.c", include_str!("../../scripts/services/not_root.c")),
    ("prepare", include_str!("../../scripts/services/prepare.sh")),
];

/// The recipe's toolchain, and the servers that it does not name itself.
pub fn packages(recipe: &Recipe) -> Vec<String> {
    let of = |kind: &ServiceKind| match kind {
        ServiceKind::Postgresql => &["postgresql"][..],
        // Version 9 has dropped the way of logging in that older clients know.
        ServiceKind::Mysql => &["mysql-server=8", "mysql-client"],
        ServiceKind::Redis => &["redis-server"],
    };
    let name = |package: &'_ str| package.split(['=', '<', '>', ' ']).next().map(str::to_owned);
    let is_named = |package: &&&str| recipe.toolchain.iter().any(|it| name(it) == name(package));
    let servers = recipe.services.keys().flat_map(of).filter(|it| !is_named(it));
    recipe.toolchain.iter().cloned().chain(servers.map(|it| it.to_string())).collect()
}

/// The layer that [`prepare`] needs beside the toolchain.
pub fn tools(host: &Host, environment: &Environment, note: Note<'_>) -> Result<Option<PathBuf>> {
    if !environment.recipe.services.contains_key(&ServiceKind::Postgresql) {
        return Ok(None);
    }
    let (image, packages) =
        (environment.base.image.as_ref(), ["gcc=14", "binutils"].map(str::to_owned));
    let compiler = toolchain::provide(host, image, COMPILER, &packages, note)?;
    Ok(Some(host.cache.layers().join(compiler.layer.as_str())))
}

/// The scripts that go before and after the recipe's `install`. The first makes empty databases, and
/// the second keeps them as they are then.
pub fn prepare(recipe: &Recipe, shell: &mut dyn Shell) -> Result<Option<[String; 2]>> {
    if recipe.services.is_empty() {
        return Ok(None);
    }
    for (name, text) in SCRIPTS {
        shell.provide(name, text.as_bytes())?;
    }
    let create = recipe.services.iter().map(|(kind, service)| {
        let port = service.port.unwrap_or(kind.usual_port());
        let account =
            [&service.user, &service.password].map(|it| quote(it.as_deref().unwrap_or_default()));
        let databases =
            String::from_iter(service.databases.iter().map(|it| format!(" {}", quote(it))));
        format!(
            "COMPILER={COMPILER} /swemill/prepare {kind} {port} {}{databases}\n",
            account.join(" ")
        )
    });
    let control = START_SERVICES.replace("/start", "/control");
    Ok(Some([create.collect(), format!("{control} start\n{control} save")]))
}
