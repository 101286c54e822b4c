//! `doctor`: checks what swemill needs of this machine, by trying it.

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use swemill_environment::{EngineKind, Host};
use swemill_sandbox::Engine;
use swemill_store::{Scratch, Workspace, git_version};

use crate::output::{Output, note};

/// Settings that forbid user namespaces: the name, the forbidding value, and one that allows them.
const SETTINGS: &[(&str, &str, &str)] = &[
    ("user.max_user_namespaces", "0", "15000"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
];

pub fn doctor(root: &Path, engine: EngineKind, output: Output) -> Result<ExitCode> {
    let mut checks = vec![("git", git_version(), None)];
    match Host::open(engine, &note) {
        Err(error) if engine == EngineKind::Bubblewrap => {
            checks.push(("bubblewrap", Err(error), None))
        }
        Err(error) => checks.push(("engine", Err(error), None)),
        Ok(Host { engine: Engine::Pod(_), .. }) => {}
        Ok(Host { engine: Engine::Containers(containers), .. }) => {
            checks.push(("engine", Ok(format!("{} answers", containers.program)), None))
        }
        Ok(ref host @ Host { engine: Engine::Bubblewrap(ref bubblewrap), .. }) => {
            checks.push(("cache", Ok(host.cache.root().display().to_string()), None));
            checks.push((
                "bubblewrap",
                Ok(format!("{} at {}", bubblewrap.version, bubblewrap.program.display())),
                None,
            ));
            let sandbox = host.try_sandbox(host.cache.scratch()?, None);
            let works = sandbox.is_ok();
            checks.push((
                "sandbox",
                sandbox.map(|()| "starts, offline, with an overlay".into()),
                Some(namespace_advice()),
            ));
            let workspace = Workspace::open(root).ok().filter(|_| works);
            let layers = |folder: Scratch, place: &Path| {
                let found = host.try_sandbox(host.cache.scratch()?, Some(&folder));
                found.map(|()| format!("can be written in {}", place.display()))
            };
            let advice = "An overlay cannot write to this file system, which is so for NFS and for a container's own root. \
                          Put SWEMILL_CACHE and --workspace on a local disk or a volume.";
            checks.extend(works.then(|| {
                (
                    "layers",
                    host.cache.scratch().and_then(|it| layers(it, host.cache.root())),
                    Some(advice.into()),
                )
            }));
            checks.extend(workspace.map(|it| {
                (
                    "layers",
                    it.scratch().and_then(|folder| layers(folder, it.root())),
                    Some(advice.into()),
                )
            }));
        }
    }
    let is_healthy = checks.iter().all(|(_, found, _)| found.is_ok());
    for (name, found, advice) in checks {
        let (ok, advice) = (found.is_ok(), advice.filter(|_| found.is_err()));
        let detail = found.unwrap_or_else(|error| {
            format!("{error:#}").lines().filter(|it| !it.contains("swemill doctor")).collect()
        });
        output.print(
            &json!({ "check": name, "ok": ok, "detail": detail, "advice": advice }),
            || {
                let advice =
                    advice.as_ref().map_or(String::new(), |advice| format!("\n\n{advice}"));
                format!("{:<6} {name:<10} {detail}{advice}", if ok { "ok" } else { "FAILED" })
            },
        )?;
    }
    Ok(if is_healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn namespace_advice() -> String {
    let is_set = |(name, forbids, _): &&(&str, &str, &str)| {
        fs::read_to_string(format!("/proc/sys/{}", name.replace('.', "/")))
            .is_ok_and(|value| value.trim() == *forbids)
    };
    let cause = match SETTINGS.iter().find(is_set) {
        Some((name, forbids, allows)) => {
            format!("This host forbids them: {name} is {forbids}. An administrator can run\n\n    sysctl -w {name}={allows}\n")
        }
        None => "No kernel setting that swemill knows forbids them, so a container's or sandbox's policy may. In Docker, pass\n\n    \
                 --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined\n"
            .to_owned(),
    };
    format!(
        "The sandbox needs user namespaces, and Linux 5.11 or later for overlays in them.\n{cause}\nOr pass --engine docker or --engine podman. swemill never runs a repository's code without a sandbox."
    )
}
