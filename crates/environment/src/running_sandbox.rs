//! A running sandbox with a tree in it, whose files can be turned into those of a like tree.

use anyhow::Result;
use swemill_harness::{Shell, quote};
use swemill_sandbox::Session;
use swemill_store::Scratch;
use swemill_task::{Blobs, File, Mode, Tree};

/// With more changed files than this, a new sandbox is quicker than writing them.
const MOST_CHANGES: usize = 20;

pub struct RunningSandbox {
    pub session: Session,
    /// They must last as long as it does.
    pub files: Scratch,
}

/// Whether [`RunningSandbox::turning`] serves these trees.
pub(crate) fn can_turn(old: &Tree, new: &Tree) -> bool {
    let is_plain = |file: Option<&File>| file.is_none_or(|it| it.mode == Mode::Plain);
    let changed = old.differences(new);
    changed.len() <= MOST_CHANGES
        && changed.iter().all(|it| is_plain(old.get(it)) && is_plain(new.get(it)))
}

impl RunningSandbox {
    /// The commands that turn the files of `old` into those of `new`.
    pub(crate) fn turning(&mut self, old: &Tree, new: &Tree, blobs: &dyn Blobs) -> Result<String> {
        let mut commands = String::new();
        for (number, path) in old.differences(new).iter().enumerate() {
            let content = new.read(path, blobs)?;
            commands += &write(self, &format!("file{number}"), path, content.as_deref())?;
        }
        Ok(commands)
    }
}

/// The commands that put `content` at `path`, or remove that file.
fn write(
    sandbox: &mut RunningSandbox,
    name: &str,
    path: &str,
    content: Option<&[u8]>,
) -> Result<String> {
    let (folder, file) = path.rsplit_once('/').unwrap_or((".", path));
    let (folder, path) = (quote(&format!("./{folder}")), quote(&format!("./{path}")));
    // Python takes bytecode for current if its source has the same size and the same second.
    let bytecode = file
        .strip_suffix(".py")
        .map(|stem| format!("rm -f {folder}/__pycache__/{}.*\n", quote(stem)));
    let command = match content {
        Some(content) => {
            sandbox.session.provide(name, content)?;
            format!("[ -d {folder} ] || mkdir -p {folder}\ncat /swemill/{name} >{path}\n")
        }
        None => format!("rm -f {path}\n"),
    };
    Ok(command + &bytecode.unwrap_or_default())
}
