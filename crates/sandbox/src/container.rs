//! Docker and Podman as engines, for hosts without user namespaces.
//!
//! The base and the sealed layers are loaded once as an image, and smaller layers are copied into
//! each container. Its first process only waits for swemill's end of a pipe to close, so that no
//! container outlives swemill.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::net::TcpListener;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use swemill_harness::tail;
use swemill_image::{Deletions, Loader, Packer, Program, Sink, has_image, layer_blob, unpack};
use swemill_store::{Cache, Scratch};
use swemill_task::limits::IMAGE_BYTES;
use swemill_task::{Limit, digest, locked};

use crate::mode::set_mode;
use crate::network::{self, Proxy};
use crate::session::{Supervisor, wait_until_ready};
use crate::shared::Shared;
use crate::{LISTEN, Session, Spec};

/// What a system's package manager needs.
const ADMINISTRATION: [&str; 5] = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID"];
/// Neither the image's variables nor the engine's reach a script.
const BASH: [&str; 4] = ["/usr/bin/env", "-i", "PATH=/usr/bin:/bin", "bash"];

pub struct Containers {
    pub program: &'static str,
    cache: Cache,
    loaded: Mutex<HashSet<String>>,
}

struct Container {
    program: &'static str,
    name: String,
    /// The engine's `run`. The container ends when its input is closed.
    lifeline: Child,
    /// What bash is given, to take scripts or orders.
    server: Vec<String>,
    keep: Option<PathBuf>,
    /// The counters of its cgroup that have been told of. They only grow.
    seen: String,
}

impl Containers {
    pub fn open(program: &'static str) -> Result<Self> {
        let answer = Command::new(program).arg("version").output();
        let answer = answer.with_context(|| format!("cannot run {program}. Is it installed?"))?;
        ensure!(answer.status.success(), "{program} does not answer: {}", tail(&answer.stderr, 2));
        Ok(Self { program, cache: Cache::open()?, loaded: Mutex::default() })
    }

    pub(crate) fn start(&self, spec: &Spec, scratch: Scratch) -> Result<Session> {
        let (container, shared) = self.create(spec, &scratch)?;
        let has_port = spec.network || spec.listens;
        let mut listener = has_port.then(|| container.listen(&shared, spec)).transpose()?;
        let proxy = listener.take_if(|_| spec.network).map(Proxy::start).transpose()?;
        let mut session = Session::start(container.server(), spec, shared, scratch, |control| {
            wait_until_ready(control)?;
            Ok((Box::new(container), proxy))
        })?;
        session.listener = listener;
        Ok(session)
    }

    pub(crate) fn attach(&self, spec: &Spec, scratch: &Path, words: &[String]) -> Result<u8> {
        let (container, _) = self.create(spec, scratch)?;
        let mut command = Command::new(self.program);
        command
            .args(["exec", "-i"])
            .args((words.is_empty() && io::IsTerminal::is_terminal(&io::stdin())).then_some("-t"));
        command.arg(&container.name).args(BASH).arg("/swemill/enter.sh").args(words);
        Ok(command
            .args(words.is_empty().then_some("bash"))
            .status()?
            .code()
            .map_or(1, |code| code as u8))
    }

    fn image(&self, spec: &Spec, scratch: &Path) -> Result<String> {
        let base = spec.base.as_ref().with_context(|| {
            format!("{} cannot run an environment that stands on the host. Repeat its `swemill run` with this engine.", self.program)
        })?;
        let ids = [&base.root].into_iter().chain(&spec.layers).filter_map(|it| it.file_name());
        let name = format!(
            "localhost/swemill-sandbox:{}",
            &digest(ids.map(|it| it.as_encoded_bytes()))[..32]
        );
        let mut loaded = locked(&self.loaded);
        if !loaded.contains(&name) && has_image(self.program, &name).is_none() {
            let mut image = base.image.clone();
            for layer in &spec.layers {
                image.layers.push(layer_blob(layer, &self.cache, scratch)?);
            }
            image.settings.insert("Labels", serde_json::json!({ "swemill.sandbox": "" }));
            let mut loader = Loader::start(self.program, self.cache.scratch()?)?;
            loader.add(&name, &image)?;
            loader.finish()?;
        }
        loaded.insert(name.clone());
        Ok(name)
    }

    fn create(&self, spec: &Spec, scratch: &Path) -> Result<(Container, Shared)> {
        let (image, shared) =
            (self.image(spec, scratch)?, Shared::create(scratch.join("shared"), spec)?);
        let name = format!("swemill-{}", &digest([scratch.as_os_str().as_encoded_bytes()])[..16]);
        let (limits, mut run) = (spec.limits, Command::new(self.program));
        run.args([
            "run",
            "--rm",
            "-i",
            "--pull=never",
            "--network=none",
            "--hostname=sandbox",
            "--name",
            &name,
        ]);
        run.args([
            "--cap-drop=ALL",
            "--security-opt=no-new-privileges",
            "--security-opt=label=disable",
            "--log-driver=none",
        ]);
        run.args(
            ADMINISTRATION.iter().filter(|_| spec.administers).map(|it| format!("--cap-add={it}")),
        );
        run.args(["memory", "memory-swap"].map(|it| format!("--{it}={}m", limits.memory_mb)));
        run.args([
            format!("--pids-limit={}", limits.processes),
            format!("--shm-size={}m", limits.disk_mb),
        ]);
        run.arg(format!("--tmpfs=/tmp:exec,size={}m", limits.disk_mb));
        run.arg(format!("--volume={}:/swemill:ro", shared.0.display()));
        run.args(
            spec.mounts.iter().map(|(it, path)| format!("--volume={}:{path}:ro", it.display())),
        );
        run.args([
            &image,
            "/bin/bash",
            "-c",
            // Podman makes the root read-only even to its owner.
            "chmod u+w / && mkdir -p /testbed /root /opt/swemill && echo ready && read -r",
        ]);
        run.stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(scratch.join("errors"))?);
        let lifeline = run.process_group(0).spawn()?;
        let mut container = Container {
            program: self.program,
            name,
            lifeline,
            server: spec.server(),
            keep: spec.keep.clone(),
            seen: String::new(),
        };
        if container.lifeline.stdout.as_mut().is_none_or(|output| wait_until_ready(output).is_err())
        {
            container.kill();
            bail!("the container did not start: {}", tail(&fs::read(scratch.join("errors"))?, 4));
        }
        if !spec.files.is_empty() {
            container.copy_in(&spec.files)?;
        }
        Ok((container, shared))
    }
}

impl Container {
    fn command(&self) -> Command {
        let mut command = Command::new(self.program);
        // Ctrl-C must not end it in a way that reads as an outcome.
        command.process_group(0);
        command
    }

    fn exec(&self, words: &[&str]) -> Command {
        let mut command = self.command();
        command.args(["exec", "-i", &self.name]).args(words);
        command
    }

    fn server(&self) -> Command {
        let mut command = self.exec(&BASH);
        command.args(&self.server);
        command
    }

    /// A line for each path, after a letter that says what has become of it.
    fn changes(&self) -> Result<String> {
        let changes = self.command().args(["diff", &self.name]).output()?;
        ensure!(
            changes.status.success(),
            "`{} diff` failed: {}",
            self.program,
            tail(&changes.stderr, 3)
        );
        Ok(String::from_utf8_lossy(&changes.stdout).into_owned())
    }

    fn copy_in(&self, layers: &[PathBuf]) -> Result<()> {
        let mut tar = self.exec(&["tar", "-x", "--no-same-owner", "-C", "/"]);
        let mut tar = tar.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut packer =
            Packer::with_times(BufWriter::new(tar.stdin.take().context("tar has no input")?));
        let written = layers
            .iter()
            .try_for_each(|layer| packer.tree(layer))
            .and_then(|()| Ok(packer.finish()?));
        drop(packer);
        let output = tar.wait_with_output()?;
        ensure!(
            output.status.success(),
            "cannot copy files into the container: {}",
            tail(&output.stderr, 3)
        );
        written
    }

    /// The container has no network. swemill starts itself inside, to listen on its loopback.
    fn listen(&self, shared: &Shared, spec: &Spec) -> Result<TcpListener> {
        let program = Program::running()?;
        for (name, path) in program.files.iter().filter(|_| spec.program.is_none()) {
            shared.provide(name, &fs::read(path)?)?;
        }
        // A socket's path can have only about 100 bytes.
        let folder = File::open(&shared.0)?;
        let socket = UnixListener::bind(format!("/proc/self/fd/{}/listener", folder.as_raw_fd()))?;
        set_mode(&shared.0.join("listener"), 0o666)?;
        let output = self.exec(&[]).args(program.command("/swemill")).arg(LISTEN).output()?;
        ensure!(
            output.status.success(),
            "the container's network did not come up: {}",
            tail(&output.stderr, 3)
        );
        network::receive(&socket.accept()?.0)
    }
}

impl Supervisor for Container {
    fn exceeded(&mut self, step_failed: bool) -> Option<Limit> {
        // An engine tells of these only once the container has ended, so its cgroup is asked.
        let counters =
            ["memory.events", "memory/memory.oom_control", "pids.events", "pids/pids.events"];
        let mut grep = self.exec(&["grep", "-sE", "^(oom_kill|max) [1-9]"]);
        let found = step_failed
            .then(|| grep.args(counters.map(|it| format!("/sys/fs/cgroup/{it}"))).output())?;
        let found = String::from_utf8_lossy(&found.ok()?.stdout).into_owned();
        let signs = [(":oom_kill", Limit::Memory), ("pids.events:", Limit::Processes)];
        let seen = std::mem::replace(&mut self.seen, found.clone());
        let is_new =
            |sign| found.lines().any(|it| it.contains(sign) && !seen.lines().any(|old| old == it));
        signs.into_iter().find(|(sign, _)| is_new(*sign)).map(|(_, limit)| limit)
    }

    fn kill(&mut self) {
        // Waiting closes its input first.
        let _ = self.lifeline.wait();
    }

    /// The server of scripts takes no notice of this signal, and ends what is left.
    fn end_step(&mut self) {
        let _ = self.exec(&["bash", "-c", "kill -TERM -1"]).output();
    }

    fn another_server(&mut self) -> Option<Command> {
        let _ = self.exec(&["bash", "-c", "kill -KILL -1"]).output();
        Some(self.server())
    }

    fn testbed(&mut self, spare: &Path) -> Result<PathBuf> {
        let mut copy = self.command();
        copy.args(["cp", &format!("{}:/testbed", self.name), "-"])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut copy = copy.spawn()?;
        let unpacked = copy.stdout.take().map(|files| {
            let mut files = io::Read::take(files, IMAGE_BYTES);
            unpack(&mut files, spare, Deletions::None)?;
            // An archive goes on past its last entry, and a closed pipe would end the engine with a signal.
            anyhow::Ok(io::copy(&mut files, &mut io::sink())?)
        });
        let output = copy.wait_with_output()?;
        unpacked.transpose()?;
        let is_gone = || {
            self.exec(&["/bin/bash", "-c", "[ ! -e /testbed ]"])
                .output()
                .is_ok_and(|it| it.status.success())
        };
        ensure!(
            output.status.success() || is_gone(),
            "cannot copy files out of the container: {}",
            tail(&output.stderr, 3)
        );
        Ok(spare.join("testbed"))
    }

    fn changed_paths(&mut self) -> Result<Vec<Vec<u8>>> {
        Ok(self.changes()?.lines().filter_map(|it| Some(it.split_once(' ')?.1.into())).collect())
    }

    fn keep(&mut self) -> Result<()> {
        let Some(upper) = self.keep.as_ref().map(|folder| folder.join("upper")) else {
            return Ok(());
        };
        fs::create_dir_all(&upper)?;
        let changes = self.changes()?;
        let (mut written, mut deleted) = (Vec::new(), Vec::new());
        let mut marks = Packer::new(&mut deleted);
        for line in changes.lines() {
            match line.split_once(" /") {
                Some(("D", path)) => marks.delete(path)?,
                Some((_, path)) => written.extend(format!("./{path}\0").bytes()),
                None => {}
            }
        }
        drop(marks);
        let tar =
            ["tar", "-c", "-C", "/", "--no-recursion", "--ignore-failed-read", "--null", "-T", "-"];
        let mut tar = self
            .exec(&tar)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let (mut names, mut files) =
            tar.stdin.take().zip(tar.stdout.take()).context("tar has no pipes")?;
        std::thread::spawn(move || names.write_all(&written));
        let unpacked = unpack(&mut files, &upper, Deletions::Keep)
            .and_then(|()| Ok(io::copy(&mut files, &mut io::sink())?));
        drop(files);
        ensure!(
            tar.wait()?.success() || unpacked.is_err(),
            "cannot copy files out of the container"
        );
        unpacked.and_then(|_| unpack(&deleted[..], &upper, Deletions::Keep))
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        self.kill();
    }
}
