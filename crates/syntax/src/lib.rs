//! Grammars, entities and byte-range edits. A language is a folder of data under `languages/`;
//! the code here knows only the capture names that their queries share.

mod captures;
mod code;
pub mod copies;
mod declarations;
mod diff;
mod disguise;
mod edit;
mod examples;
mod excerpt;
mod gaps;
mod hide;
mod language;
pub mod lines;
mod moved;
pub mod mutate;
mod outline;
mod query;
mod receiver;
mod recent;
mod splice;
mod stub;
mod take_out;
mod tokens;

pub use self::receiver::Receiver;
pub use captures::Kind;
pub use code::{Code, Entity, Reparser, defined_names};
pub use declarations::{Declaration, DeclarationKind, Declarations, Mention, Piece};
pub use diff::{Hunk, hunks, joined};
pub use disguise::disguises;
pub use edit::Edit;
pub use excerpt::{Excerpt, example_excerpt, excerpt};
pub use hide::{Hidden, Target, Tidy, hide};
pub use language::{Language, Manifest};
pub use moved::{hold_examples, unmoved_id};
pub use outline::{Item, ItemKind, Outline, Role};
pub use query::{Match, siblings};
pub use splice::{Spliced, splice_tests};
pub use stub::{Body, with_idle_imports};
pub use take_out::{Doomed, take_out};
pub use tokens::{Token, TokenKind, remarks, tokens};
pub use tree_sitter::Node;

/// A range of bytes in a file.
pub type Span = std::ops::Range<usize>;

pub fn encloses(outer: &Span, inner: &Span) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// An empty span overlaps one that has it strictly inside.
pub fn overlaps(one: &Span, other: &Span) -> bool {
    one.start < other.end && other.start < one.end
}

/// The name that an import brings: all of an identifier, or `yaml` of the paths `a/yaml/v2` and `a/go-yaml`.
pub fn imported_name(text: &[u8], span: Span) -> Span {
    let is_version =
        |part: &[u8]| part.len() > 1 && part[0] == b'v' && part[1..].iter().all(u8::is_ascii_digit);
    let mut end = span.end;
    for part in text[span.clone()].rsplit(|&byte| byte == b'/') {
        let start = end - part.len();
        if !is_version(part) || start == span.start {
            let name = part.split(|&byte| byte == b'.').next().unwrap_or_default();
            let name = name.strip_suffix(b"-go").unwrap_or(name);
            return start + if name.starts_with(b"go-") { 3 } else { 0 }..start + name.len();
        }
        end = start - 1;
    }
    span
}
