//! Obtains micromamba, the one program that swemill downloads itself. It installs the rest.

use std::env::consts::ARCH;
use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use swemill_store::Cache;
use swemill_task::limits::MIB;

const PACKAGE: &str = "micromamba-2.9.0-0";
pub const CREATE: &[&str] =
    &["create", "--yes", "--no-rc", "--override-channels", "--channel", "conda-forge"];

/// The caller holds the cache's lock.
pub fn program(cache: &Cache) -> Result<PathBuf> {
    let path = cache.program(PACKAGE);
    if path.exists() {
        return Ok(path);
    }
    let (platform, hash) = match ARCH {
        "x86_64" => {
            ("linux-64", "8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd")
        }
        _ => ("linux-aarch64", "e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f"),
    };
    let url = format!("https://conda.anaconda.org/conda-forge/{platform}/{PACKAGE}.tar.bz2");
    let archive = download(&url).with_context(|| {
        format!("cannot download {url}. Check the network, https_proxy and the system's certificates, then repeat the command")
    })?;
    ensure!(
        hex::encode(Sha256::digest(&archive)) == hash,
        "{url} is not the file that was published"
    );
    for entry in tar::Archive::new(bzip2::read::BzDecoder::new(&archive[..])).entries()? {
        let mut entry = entry?;
        if *entry.path_bytes() == *b"bin/micromamba" {
            let (scratch, mut content) = (cache.scratch()?, Vec::new());
            entry.read_to_end(&mut content)?;
            let draft = scratch.join(PACKAGE);
            fs::write(&draft, content)
                .with_context(|| format!("cannot write {}", draft.display()))?;
            fs::set_permissions(&draft, fs::Permissions::from_mode(0o755))?;
            fs::rename(draft, &path)?;
            return Ok(path);
        }
    }
    bail!("{url} does not hold micromamba")
}

fn download(url: &str) -> Result<Vec<u8>> {
    let config = swemill_http::client(false)
        .http_status_as_error(true)
        .timeout_global(Some(Duration::from_secs(300)));
    let mut response = config.build().new_agent().get(url).call()?;
    Ok(response.body_mut().with_config().limit(64 * MIB).read_to_vec()?)
}
