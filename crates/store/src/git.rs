//! Runs the git program with the user's configuration shut out.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Output, Stdio};
use std::thread;

use anyhow::{Context, Result, bail};
use swemill_task::{BlobId, File, Mode, TreeId};

const MISSING: &str = "cannot run git; install it, for example with `apt-get install git`";

/// Stops attributes in a tree from converting its bytes.
pub const NO_CONVERSION: &str = "* -text -ident -filter -working-tree-encoding !diff\n";

pub fn bare_command() -> Command {
    let mut git = Command::new("git");
    git.env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("LC_ALL", "C")
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_ATTR_NOSYSTEM", "1")
        .env("GIT_LITERAL_PATHSPECS", "1")
        .env("GIT_OPTIONAL_LOCKS", "0")
        .env("GIT_NO_REPLACE_OBJECTS", "1")
        // A partial clone would otherwise run whatever its configuration names to fetch.
        .env("GIT_ALLOW_PROTOCOL", "none")
        .args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"])
        // Ctrl-C must not make git fail in a way that reads as an outcome.
        .process_group(0);
    git
}

pub fn command(git_dir: &Path) -> Command {
    let mut git = bare_command();
    git.arg("--git-dir").arg(git_dir).current_dir(git_dir);
    git
}

/// Where a work tree keeps its objects, also if its `.git` is a file that points there.
pub fn dir_of(work_tree: &Path) -> Result<String> {
    bare_command()
        .arg("--git-dir")
        .arg(work_tree.join(".git"))
        .args(["rev-parse", "--absolute-git-dir"])
        .line()
}

pub trait Git {
    fn start(&mut self) -> Result<Child>;
    /// Standard output, or an error with git's message.
    fn feed(&mut self, input: &[u8]) -> Result<Vec<u8>>;

    fn bytes(&mut self) -> Result<Vec<u8>> {
        self.feed(&[])
    }

    fn line(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim().to_owned())
    }
}

impl Git for Command {
    fn start(&mut self) -> Result<Child> {
        let piped = self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        piped.spawn().context(MISSING)
    }

    fn feed(&mut self, input: &[u8]) -> Result<Vec<u8>> {
        let output = finish(self.start()?, input)?;
        if !output.status.success() {
            bail!("git failed ({}): {}", output.status, complaint(&output));
        }
        Ok(output.stdout)
    }
}

pub fn finish(mut child: Child, input: &[u8]) -> io::Result<Output> {
    let stdin = child.stdin.take();
    thread::scope(|scope| {
        // If git stops reading, its status says why.
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
        child.wait_with_output()
    })
}

pub fn complaint(output: &Output) -> String {
    let text = String::from_utf8_lossy(&output.stderr);
    let lines = text.lines().take(5).map(|line| line.chars().take(300).collect());
    lines.collect::<Vec<String>>().join("; ")
}

pub fn git_version() -> Result<String> {
    bare_command().arg("--version").line()
}

/// Reads `ls-tree -r -z`. Submodules, and names that are not UTF-8, come back as `Err(name)`.
pub fn tree_entries(listing: &[u8]) -> impl Iterator<Item = Result<(&str, File), String>> {
    listing.split(|&byte| byte == 0).filter(|entry| !entry.is_empty()).map(|entry| {
        let parse = || {
            let (about, path) = str::from_utf8(entry).ok()?.split_once('\t')?;
            let mut fields = about.split_whitespace();
            let mode: Mode = fields.next()?.parse().ok()?;
            Some((path, File { mode, blob: BlobId(fields.nth(1)?.to_owned()), unsaved: None }))
        };
        parse().ok_or_else(|| {
            let entry = String::from_utf8_lossy(entry);
            entry.split_once('\t').map_or("", |(_, path)| path).to_owned()
        })
    })
}

/// A running git that answers one line after another.
pub struct Batch {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Batch {
    pub fn of_blobs(mut git: Command) -> io::Result<Self> {
        Self::start(git.args(["cat-file", "--batch"]))
    }

    pub fn start(git: &mut Command) -> io::Result<Self> {
        git.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = git.stderr(Stdio::null()).spawn()?;
        match (child.stdin.take(), child.stdout.take()) {
            (Some(requests), Some(out)) => {
                Ok(Self { child, requests, replies: BufReader::new(out) })
            }
            _ => Err(io::Error::other(MISSING)),
        }
    }

    /// For `diff-tree --stdin`, which repeats the pair of trees, and any line that is none.
    pub fn diff(&mut self, from: &TreeId, to: &TreeId) -> io::Result<Vec<u8>> {
        const END: &str = "# end\n";
        let (pair, mut text) = (format!("{from} {to}\n"), Vec::new());
        self.requests.write_all(format!("{pair}{END}").as_bytes())?;
        loop {
            let start = text.len();
            let is_closed = self.replies.read_until(b'\n', &mut text)? == 0;
            if is_closed || text[start..] == *END.as_bytes() {
                let diff = text[..start].strip_prefix(pair.as_bytes()).filter(|_| !is_closed);
                let lost =
                    || io::Error::other(format!("git cannot compare the trees {from} and {to}"));
                return diff.map(<[u8]>::to_vec).ok_or_else(lost);
            }
        }
    }

    /// The error is `FileTooLarge` past `limit`. After any but `NotFound`, the reader is of no more use.
    pub fn read(&mut self, blob: &BlobId, limit: u64) -> io::Result<Vec<u8>> {
        self.requests.write_all(format!("{blob}\n").as_bytes())?;
        let mut header = String::new();
        self.replies.read_line(&mut header)?;
        let size = header.split_whitespace().nth(2).and_then(|size| size.parse::<u64>().ok());
        let kind = if header.ends_with(" missing\n") {
            io::ErrorKind::NotFound
        } else {
            io::ErrorKind::Other
        };
        let size =
            size.ok_or_else(|| io::Error::new(kind, format!("git object {blob} is missing")))?;
        if size > limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut content = vec![0; size as usize + 1];
        self.replies.read_exact(&mut content)?;
        content.pop();
        Ok(content)
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
