//! Restores the runner's part of a configuration file, and keeps edits to the rest.

use toml::{Table, Value};

#[derive(Debug, PartialEq)]
pub enum Restored {
    /// The patch left the runner's part alone.
    Untouched,
    To(Vec<u8>),
}

/// `None` if a file does not parse: the runner might read it otherwise than we would.
pub fn toml_keys(patched: &[u8], tested: &[u8], keys: &[&str]) -> Option<Restored> {
    let parse = |text| str::from_utf8(text).ok()?.parse::<Table>().ok();
    let (ours, theirs) = (parse(patched)?, parse(tested)?);
    let mut restored = ours.clone();
    for key in keys {
        restore_key(&mut restored, &theirs, &key.split('.').collect::<Vec<_>>());
    }
    Some(if restored == ours {
        Restored::Untouched
    } else {
        Restored::To(toml::to_string(&restored).ok()?.into())
    })
}

fn restore_key(ours: &mut Table, theirs: &Table, path: &[&str]) {
    let Some((&first, rest)) = path.split_first() else { return };
    let names: Vec<String> = match first {
        "*" => ours.keys().chain(theirs.keys()).cloned().collect(),
        name => vec![name.to_owned()],
    };
    for name in names {
        if rest.is_empty() {
            match theirs.get(&name) {
                Some(value) => ours.insert(name, value.clone()),
                None => ours.remove(&name),
            };
            continue;
        }
        let inner =
            |table: &Table| table.get(&name).and_then(Value::as_table).cloned().unwrap_or_default();
        let mut table = inner(ours);
        restore_key(&mut table, &inner(theirs), rest);
        if table != inner(ours) {
            ours.insert(name, Value::Table(table));
        }
    }
}

pub fn json_keys(patched: &[u8], tested: &[u8], keys: &[&str]) -> Option<Restored> {
    let parse = |text| serde_json::from_slice::<serde_json::Value>(text).ok();
    let (ours, theirs) = (parse(patched)?, parse(tested)?);
    // The order of a manifest's keys has meaning, so it is kept or undone whole.
    keys.iter().all(|key| ours.get(key) == theirs.get(key)).then_some(Restored::Untouched)
}

pub fn ini_sections(patched: &[u8], tested: &[u8], names: &[&str]) -> Option<Restored> {
    let (rest, ours) = split_ini(str::from_utf8(patched).ok()?, names);
    let (_, theirs) = split_ini(str::from_utf8(tested).ok()?, names);
    let is_same = ours.trim() == theirs.trim();
    Some(if is_same {
        Restored::Untouched
    } else {
        Restored::To(format!("{rest}\n{theirs}").into())
    })
}

/// The rest of the file, and the named sections, as pytest's parser would see them.
fn split_ini(text: &str, names: &[&str]) -> (String, String) {
    let line_ends =
        ['\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];
    let (mut rest, mut named, mut is_named) = (String::new(), String::new(), false);
    for line in text.trim_start_matches('\u{feff}').split_inclusive(line_ends) {
        let header = line.split(['#', ';']).next().unwrap_or_default();
        let header = header.trim_end_matches(|c: char| c.is_whitespace() || c.is_control());
        if let Some(name) = header.strip_prefix('[').and_then(|header| header.strip_suffix(']')) {
            is_named = names.contains(&name.trim());
        }
        if is_named { &mut named } else { &mut rest }.push_str(line);
    }
    (rest, named)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn toml_keeps_other_edits_however_the_key_is_spelled() {
        let tested = b"[project]\nversion = '1'\n";
        let keys = &["tool.pytest"];
        assert_eq!(
            toml_keys(b"[project]\nversion = '2'\n", tested, keys),
            Some(Restored::Untouched)
        );
        let patched = b"tool = { \"pyt\\u0065st\" = { x = 1 } }\n[project]\nversion = '2'\n";
        let Some(Restored::To(text)) = toml_keys(patched, tested, keys) else { panic!() };
        let text = String::from_utf8(text).unwrap();
        assert!(text.contains("version = \"2\"") && !text.contains("pytest"), "{text}");
        assert_eq!(toml_keys(b"[broken", tested, keys), None);
    }

    #[test]
    fn ini_section_is_found_after_any_line_end() {
        let patched = b"[a]\nb = 2\x0c[pytest] ; x\naddopts = -p evil\n";
        let restored = ini_sections(patched, b"[a]\nb = 1\n", &["pytest"]);
        assert_eq!(restored, Some(Restored::To(b"[a]\nb = 2\x0c\n".to_vec())));
    }
}
