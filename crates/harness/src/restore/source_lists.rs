//! Tells whether an edit of a build file does no more than add new source files to its lists.

use std::collections::HashSet;

/// `stems` are the names of the new files, without their folders and endings.
pub fn only_adds(
    patched: &[u8],
    original: &[u8],
    is_makefile: bool,
    stems: &HashSet<&str>,
) -> bool {
    let (patched, original) = (String::from_utf8_lossy(patched), String::from_utf8_lossy(original));
    let mut expected = tokens(&original, is_makefile).into_iter().peekable();
    let names_new_file = |token: &str| {
        let (folder, name) = token.rsplit_once('/').unwrap_or(("", token));
        let is_plain = |c: char| c.is_alphanumeric() || "_-./${}".contains(c);
        let stem = name.rsplit_once('.').map_or(name, |it| it.0);
        !folder.starts_with('-') && token.chars().all(is_plain) && stems.contains(stem)
    };
    let is_explained =
        |token: String| expected.next_if_eq(&token).is_some() || names_new_file(&token);
    tokens(&patched, is_makefile).into_iter().all(is_explained) && expected.next().is_none()
}

/// Without comments, quotes and commas. In a Makefile, the end of a line is a token too.
fn tokens(text: &str, is_makefile: bool) -> Vec<String> {
    // `$(SRC)/a.c` is one word.
    let text =
        text.replace("\r\n", "\n").replace("\\\n", " ").replace(")/", "}/").replace("$(", "${");
    let mut tokens = Vec::new();
    for line in text.lines() {
        let (code, comment) = line.split_once('#').unwrap_or((line, ""));
        let code =
            code.replace('(', " ( ").replace(')', " ) ").replace('[', " [ ").replace(']', " ] ");
        let words = code.split(|c: char| c.is_whitespace() || "\"',".contains(c));
        let before = tokens.len();
        tokens.extend(words.filter(|it| !it.is_empty()).map(str::to_owned));
        // CMake's `#[[` starts a comment of many lines.
        tokens.extend(comment.starts_with('[').then(|| "#[".to_owned()));
        tokens.extend((is_makefile && tokens.len() > before).then(|| "\n".to_owned()));
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_new_files_may_be_added_and_nothing_else_may_change() {
        let stems = HashSet::from(["carry"]);
        let cmake = "add_library(sums src/sums.c)\nadd_test(NAME all COMMAND check)\n";
        let make = "OBJECTS = $(OUT)/sums.o\ntest: $(OBJECTS)\n\t./check\n";
        for (original, old, new, is_allowed) in [
            (cmake, "sums.c)", "sums.c\n    \"${DIR}/carry.c\" # new\n    carry.h)", true),
            (make, "sums.o", "sums.o \\\n\t$(OUT)/carry.o", true),
            (cmake, "sums.c)", "sums.c other.c)", false),
            (cmake, "src/sums.c", "src/carry.c", false),
            (cmake, "add_test", "# add_test", false),
            (cmake, "COMMAND check", "COMMAND true carry.c", false),
            (make, "sums.o\n", "sums.o carry.o ", false),
        ] {
            let patched = original.replace(old, new);
            let found =
                only_adds(patched.as_bytes(), original.as_bytes(), original == make, &stems);
            assert_eq!(found, is_allowed, "{patched}");
        }
    }
}
