//! The images of a local Docker or Podman, through its own program.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};

use anyhow::{Context, Result, ensure};
use swemill_store::Scratch;

use crate::archive::Archive;
use crate::image::{Image, Sink};
use crate::unpack::{Deletions, unpack};

/// The engine's own id of an image, if the engine answers and has it.
pub fn has_image(program: &str, name: &str) -> Option<String> {
    let inspect = ["image", "inspect", "--format", "{{.Id}}", "--", name];
    let output = Command::new(program).args(inspect).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

pub(crate) fn save(program: &str, id: &str, archive: &Path) -> Result<()> {
    let output = Command::new(program).args(["save", "--output"]).arg(archive).arg(id).output()?;
    ensure!(
        output.status.success(),
        "`{program} save` failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}

/// Copies folders, as a new container of `image` sees them, to the same paths under `root`.
pub fn copy_out(program: &str, image: &str, folders: &[&str], root: &Path) -> Result<()> {
    ensure!(
        has_image(program, image).is_some(),
        "{program} has no image {image}. `swemill export --load` puts it there."
    );
    let mut run = Command::new(program);
    run.args([
        "run",
        "--rm",
        "--pull=never",
        "--network=none",
        "--log-driver=none",
        image,
        "tar",
        "-c",
    ])
    .args(folders);
    let mut child =
        run.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let unpacked = child.stdout.as_mut().map(|tar| unpack(tar, root, Deletions::Keep));
    let output = child.wait_with_output()?;
    ensure!(
        output.status.success(),
        "cannot read {image}: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    unpacked.unwrap_or(Ok(()))
}

pub struct Loader {
    program: String,
    archive: Option<Archive<BufWriter<ChildStdin>>>,
    child: Child,
    scratch: Scratch,
}

impl Loader {
    pub fn start(program: &str, scratch: Scratch) -> Result<Self> {
        let answer = Command::new(program).arg("version").output();
        let answer = answer.with_context(|| format!("cannot run {program}. Is it installed?"))?;
        ensure!(
            answer.status.success(),
            "{program} does not answer: {}",
            String::from_utf8_lossy(&answer.stderr).trim()
        );
        let mut load = Command::new(program);
        load.args(["load", "--quiet"]).stdin(Stdio::piped()).stdout(Stdio::null());
        let mut child = load.stderr(File::create(scratch.join("errors"))?).spawn()?;
        let archive = child.stdin.take().map(|input| Archive::new(BufWriter::new(input)));
        Ok(Self { program: program.to_owned(), archive, child, scratch })
    }

    /// If the engine stopped reading, its own words say why.
    fn end(&mut self, written: Result<()>) -> Result<()> {
        self.archive = None;
        let status = self.child.wait()?;
        let errors = String::from_utf8_lossy(&fs::read(self.scratch.join("errors"))?).into_owned();
        let failure = || format!("`{} load` failed: {}", self.program, errors.trim());
        written.with_context(failure)?;
        ensure!(status.success(), failure());
        Ok(())
    }
}

impl Sink for Loader {
    fn add(&mut self, name: &str, image: &Image) -> Result<()> {
        let added = self.archive.as_mut().context("the load has ended")?.add(name, image);
        added.or_else(|error| self.end(Err(error)))
    }

    fn finish(&mut self) -> Result<()> {
        let written = self.archive.as_mut().context("the load has ended")?.finish();
        self.end(written)
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
