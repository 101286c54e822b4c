//! Finds the files that a section of a patch is about, whatever stands before their paths.

use super::parse::Section;

pub struct Names {
    /// `None` for a file that is made.
    pub old: Option<String>,
    /// `None` for a file that is deleted.
    pub new: Option<String>,
}

/// `exists` says whether a path is a file, and `is_folder` whether it is a folder.
pub fn of(
    section: &Section<'_>,
    exists: &dyn Fn(&str) -> bool,
    is_folder: &dyn Fn(&str) -> bool,
) -> Result<Names, String> {
    let moved = |how: &str, side: &str| section.field(&format!("{how} {side} ")).map(plain);
    for how in ["rename", "copy"] {
        if let (old @ Some(_), new @ Some(_)) = (moved(how, "from"), moved(how, "to")) {
            return Ok(Names { old, new });
        }
    }
    let written = section.names.map(|(old, new)| (plain(old), plain(new)));
    let is_absent =
        |name: &str| ["/dev/null", "dev/null", "a/dev/null", "b/dev/null"].contains(&name);
    let is_made = section.field("new file mode ").is_some()
        || written.as_ref().is_some_and(|it| is_absent(&it.0));
    let is_deleted = section.field("deleted file mode ").is_some()
        || written.as_ref().is_some_and(|it| is_absent(&it.1));
    let both = written.clone().filter(|it| !is_absent(&it.0) && !is_absent(&it.1));
    let (old, new) = both
        .or(section.git_names.and_then(git_names))
        .or(written)
        .ok_or_else(|| format!("line {} of the patch does not name one file", section.line))?;

    let without_top = |name: &str| name.split_once('/').map(|it| it.1.to_owned());
    let path = if old != new
        && !is_absent(&old)
        && !is_absent(&new)
        && without_top(&old).is_some_and(|it| Some(it) == without_top(&new))
    {
        // As in `a/x` and `b/x`, or `old/x` and `new/x`.
        without_top(&new).unwrap_or(new)
    } else {
        let named =
            Vec::from_iter([new, old].into_iter().filter(|it| !is_absent(it)).map(relative));
        let has_prefix = |name: &&String| {
            name.split_once('/')
                .is_some_and(|(top, _)| ["a", "b"].contains(&top) && !is_folder(top))
        };
        let stripped = named.iter().filter(has_prefix).filter_map(|it| without_top(it));
        let others = named.iter().filter_map(|it| without_top(it)).filter(|_| is_deleted);
        let readings = Vec::from_iter(stripped.chain(named.iter().cloned()).chain(others));
        let found = readings.iter().find(|it| !is_made && exists(it));
        found.or(readings.first()).cloned().unwrap_or_default()
    };
    let path = relative(path);
    Ok(Names { old: (!is_made).then(|| path.clone()), new: (!is_deleted).then_some(path) })
}

/// Agents know the repository as `/testbed`.
fn relative(path: String) -> String {
    path.strip_prefix("/testbed/").unwrap_or(&path).trim_start_matches("./").to_owned()
}

/// The two names after `diff --git`. Unless a file is renamed, they end alike.
fn git_names(text: &str) -> Option<(String, String)> {
    let middle = text.len() / 2;
    let halves = text.get(..middle).zip(text.get(middle..).and_then(|it| it.strip_prefix(' ')));
    let (old, new) = halves.or(text.split_once(' '))?;
    Some((plain(old), plain(new)))
}

/// A name without git's quotes, and without the time that `diff` puts after a tab.
fn plain(name: &str) -> String {
    let name = name.split('\t').next().unwrap_or_default();
    let Some(quoted) = name.strip_prefix('"').and_then(|it| it.strip_suffix('"')) else {
        return name.to_owned();
    };
    let (mut bytes, mut plain) = (quoted.bytes(), Vec::new());
    while let Some(byte) = bytes.next() {
        plain.extend(match (byte, (byte == b'\\').then(|| bytes.next()).flatten()) {
            (_, Some(first @ b'0'..=b'3')) => {
                let digits = [first].into_iter().chain(bytes.by_ref().take(2));
                Some(digits.fold(0_u8, |value, digit| (value << 3) | (digit & 7)))
            }
            (_, Some(letter)) => {
                let control = b"abtnvfr".iter().position(|it| *it == letter);
                Some(control.map_or(letter, |at| 7 + at as u8))
            }
            (byte, None) => Some(byte),
        });
    }
    String::from_utf8_lossy(&plain).into_owned()
}

/// A name as git reads it, whatever it holds.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", String::from_iter(name.bytes().map(|byte| format!("\\{byte:03o}"))))
}
