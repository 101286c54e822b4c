//! A file as the declarations that can be taken out whole, and the places where each names something.

use serde::Deserialize;

use crate::language::Pattern;
use crate::{ItemKind, Language, Node, Outline, Span, encloses};

/// The table `[removal]` of a manifest. The lists hold kinds of nodes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemovalRules {
    /// Declarations whose members can go one by one.
    holders: Vec<String>,
    /// Lists with commas, from which an entry can go.
    lists: Vec<String>,
    /// Branches of a switch, which go if anything in them does.
    cases: Vec<String>,
    /// Branches that go if their condition does.
    conditionals: Vec<String>,
    /// The name of a list that gives exported names as strings.
    export_list: Option<String>,
    /// A name that no other project is to use.
    #[serde(default)]
    private_name: Pattern,
    /// The start of a declaration that other projects can use, if that has to be said.
    public_header: Option<Pattern>,
    /// The start of a statement that exports what it defines or names, if nothing else is exported.
    export: Option<Pattern>,
    /// Whether the files of one folder see each other's names with no import.
    #[serde(default)]
    pub shares_folder: bool,
}

impl RemovalRules {
    pub fn is_private(&self, name: &[u8]) -> bool {
        self.private_name.is_match(name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeclarationKind {
    /// It brings names or a module from another file, or passes them on.
    Import,
    /// A class, or another block of members.
    Holder,
    Function,
    /// A list of the names that the file exports, or the line that names its package.
    Boilerplate,
    Other,
}

#[derive(Debug)]
pub struct Declaration {
    pub kind: DeclarationKind,
    /// Empty if it defines none, like a block that adds to a type.
    pub name: Vec<u8>,
    /// With the comments and attributes above it.
    pub span: Span,
    /// What stands before its body, or all of it.
    pub header: Span,
    /// The type that it adds to, if it is declared outside that type.
    pub receiver: Option<Span>,
    pub docstring: Option<Span>,
    /// The position of its holder.
    pub parent: Option<usize>,
    /// Whether it is reached through a value or a type.
    pub is_member: bool,
    pub is_public: bool,
    /// Whether it is there for the tests' sake, in a file of source.
    pub is_test: bool,
}

#[derive(Debug)]
pub struct Mention {
    pub span: Span,
    /// The position of the innermost declaration that holds it.
    pub within: usize,
    /// The word before its dot, which is empty after an expression. `None` for a bare name.
    pub qualifier: Option<Span>,
    /// Whether it is the name of a file in an import, which a function in that file can have too.
    pub is_module: bool,
    /// What can go with it, and leave the rest of the declaration whole.
    pub piece: Option<Piece>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Entry(Span),
    Branch { span: Span, is_first: bool, is_last: bool },
}

pub struct Declarations {
    /// In the order of the file, so a holder comes before its members.
    pub all: Vec<Declaration>,
    /// In the order of the file. The name that a declaration defines is none.
    pub mentions: Vec<Mention>,
}

impl Declarations {
    /// `None` if the language has no rules for it, or the file does not parse.
    pub fn read(language: &'static Language, text: &[u8]) -> Option<Self> {
        let rules = language.manifest.removal.as_ref()?;
        let tree = language.parse(text)?;
        let outline = Outline::of_tree(language, text, &tree);
        if outline.is_too_deep {
            return None;
        }
        let items = outline.root.walk();
        let imports =
            items.iter().filter(|it| matches!(it.kind, ItemKind::Import | ItemKind::Module));
        let mut reader = Reader {
            rules,
            text,
            imports: imports.map(|it| it.definition.start).collect(),
            tests: outline.test_spans(),
            found: Self { all: Vec::new(), mentions: Vec::new() },
        };
        reader.read_block(tree.root_node(), None);
        reader.found.mentions.sort_by_key(|it| it.span.start);
        rules.export.iter().for_each(|it| reader.found.hide_unexported(it, text));
        Some(reader.found)
    }

    fn hide_unexported(&mut self, export: &Pattern, text: &[u8]) {
        let exports = |it: &Declaration| export.is_match(&text[it.header.clone()]);
        // A function that is exported does not pass on the names in its body.
        let lists = self.all.iter().filter(|it| {
            exports(it) && !matches!(it.kind, DeclarationKind::Function | DeclarationKind::Holder)
        });
        let named =
            lists.flat_map(|it| self.mentions_in(&it.span)).map(|it| &text[it.span.clone()]);
        let named = std::collections::HashSet::<_>::from_iter(named);
        for it in self.all.iter_mut().filter(|it| !it.is_member) {
            it.is_public &= exports(it) || named.contains(&*it.name);
        }
    }

    /// A declaration and the holders around it, innermost first.
    pub fn lineage(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(at), |it| self.all[*it].parent)
    }

    pub fn mentions_in(&self, span: &Span) -> &[Mention] {
        let from = |at| self.mentions.partition_point(|it| it.span.start < at);
        &self.mentions[from(span.start)..from(span.end)]
    }

    /// What tells a declaration from the others in any version of its file. Overloads share it.
    pub fn key(&self, at: usize, text: &[u8]) -> Vec<u8> {
        let own = |at: usize| {
            let Declaration { name, header, receiver, .. } = &self.all[at];
            match name.is_empty() {
                true => text[header.clone()].to_vec(),
                false => [&text[receiver.clone().unwrap_or_default()], name].concat(),
            }
        };
        Vec::from_iter(self.lineage(at).map(own)).join(&0)
    }
}

struct Reader<'a> {
    rules: &'a RemovalRules,
    text: &'a [u8],
    /// Where each starts.
    imports: Vec<usize>,
    tests: Vec<Span>,
    found: Declarations,
}

fn has(kinds: &[String], node: Node<'_>) -> bool {
    kinds.iter().any(|it| it == node.kind())
}

fn parts(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|it| !it.is_extra()).collect()
}

fn is_identifier(node: Node<'_>) -> bool {
    node.child_count() == 0 && node.kind().contains("identifier")
}

fn is_function(node: Node<'_>) -> bool {
    ["function", "method", "lambda"].iter().any(|it| node.kind().contains(it))
}

/// The node that does the defining, inside any `export` or decorators, with the name that it gives.
fn definition(outer: Node<'_>) -> (Node<'_>, Option<Node<'_>>) {
    let mut node = outer;
    loop {
        let field = |name| node.child_by_field_name(name);
        if let Some(inner) = field("definition").or(field("declaration")) {
            node = inner;
        } else if let Some(name) = field("name").filter(|it| is_identifier(*it)) {
            return (field("value").filter(|it| is_function(*it)).unwrap_or(node), Some(name));
        } else if let Some(left) = field("left").filter(|_| node.kind().starts_with("assignment")) {
            let function = field("right").filter(|it| is_function(*it));
            let name = function.and(left.child_by_field_name("property")).unwrap_or(left);
            return (function.unwrap_or(node), Some(name).filter(|it| is_identifier(*it)));
        } else if let [only] = parts(node)[..]
            && ["declaration", "expression_statement"].iter().any(|it| node.kind().ends_with(it))
        {
            node = only;
        } else {
            return (node, None);
        }
    }
}

impl Reader<'_> {
    fn read_block(&mut self, block: Node<'_>, parent: Option<usize>) {
        let (mut start, mut previous) = (None, None::<Node<'_>>);
        let is_string = |it: Node<'_>| matches!(parts(it)[..], [only] if only.kind() == "string");
        for node in block.named_children(&mut block.walk()) {
            let rows_apart = previous.map(|it| {
                let end = it.start_byte() + self.text[it.byte_range()].trim_ascii_end().len();
                self.text[end..node.start_byte().max(end)].iter().filter(|it| **it == b'\n').count()
            });
            let is_documented =
                previous.is_some_and(|it| self.text[it.byte_range()].starts_with(b"/**"));
            if rows_apart.is_some_and(|it| it > 1) && !is_documented {
                start = None;
            }
            previous = Some(node);
            let own = &self.text[node.byte_range()];
            if own.starts_with(b"//!") || own.starts_with(b"#!") {
                start = None;
            } else if node.is_extra() && rows_apart == Some(0) {
                // It ends the line of the declaration before it.
            } else if node.is_extra() || ["attribute_item", "decorator"].contains(&node.kind()) {
                start.get_or_insert(node.start_byte());
            } else if node.kind() != "expression_statement" || !is_string(node) {
                self.read_declaration(node, start.take().unwrap_or(node.start_byte()), parent);
            }
        }
    }

    fn read_declaration(&mut self, outer: Node<'_>, start: usize, parent: Option<usize>) {
        let (text, rules) = (self.text, self.rules);
        let (node, name) = definition(outer);
        let field = |name| node.child_by_field_name(name);
        let own_name = name.map_or(&[][..], |it| &text[it.byte_range()]);
        let body = field("body");
        let kind = if self.imports.contains(&outer.start_byte()) || field("source").is_some() {
            DeclarationKind::Import
        } else if has(&rules.holders, node) && body.is_some() && field("trait").is_none() {
            DeclarationKind::Holder
        } else if is_function(node) {
            DeclarationKind::Function
        } else if node.kind() == "package_clause"
            || rules.export_list.as_ref().is_some_and(|it| it.as_bytes() == own_name)
        {
            DeclarationKind::Boilerplate
        } else {
            DeclarationKind::Other
        };
        let name = name
            .filter(|_| !matches!(kind, DeclarationKind::Import | DeclarationKind::Boilerplate));
        let end = outer.start_byte() + text[outer.byte_range()].trim_ascii_end().len();
        let end = end + usize::from(text.get(end) == Some(&b';'));
        let header = outer.start_byte()..body.map_or(end, |it| it.start_byte());
        let receiver = field("receiver")
            .and_then(|it| parts(it).first()?.child_by_field_name("type"))
            .or(field("type").filter(|_| node.kind() == "impl_item"));
        let docstring = body.and_then(|it| parts(it).first().copied()).filter(|it| {
            it.kind() == "expression_statement"
                && matches!(parts(*it)[..], [only] if only.kind() == "string")
        });
        let is_in_module =
            |at: usize| text[self.found.all[at].header.clone()].windows(4).any(|it| it == b"mod ");
        let at = self.found.all.len();
        self.found.all.push(Declaration {
            kind,
            name: name.map_or(Vec::new(), |_| own_name.to_vec()),
            span: start..end,
            docstring: docstring.map(|it| it.byte_range()),
            parent,
            is_member: receiver.is_some()
                || parent.is_some_and(|it| !is_in_module(it))
                || name.is_some_and(|it| text[..it.start_byte()].ends_with(b"prototype.")),
            receiver: receiver.map(|it| it.byte_range()),
            is_public: !rules.is_private(own_name)
                && rules.public_header.as_ref().is_none_or(|it| it.is_match(&text[header.clone()])),
            is_test: self.tests.iter().any(|it| encloses(it, &(outer.start_byte()..end))),
            header,
        });
        let members = body.filter(|_| kind == DeclarationKind::Holder);
        self.read_mentions(outer, at, [name, members]);
        if let Some(members) = members {
            self.read_block(members, Some(at));
        }
    }

    fn read_mentions(&mut self, outer: Node<'_>, within: usize, skipped: [Option<Node<'_>>; 2]) {
        let kind = self.found.all[within].kind;
        // A node's way down from `outer` is kept, since asking a node for its parent walks the tree.
        let (mut open, mut way) = (vec![(outer, 0)], Vec::new());
        while let Some((node, depth)) = open.pop() {
            way.truncate(depth);
            way.push(node);
            let is_quoted_name = node.kind() == "string"
                && matches!(kind, DeclarationKind::Import | DeclarationKind::Boilerplate);
            if skipped.contains(&Some(node)) {
                continue;
            } else if is_identifier(node) || is_quoted_name {
                let span = if is_quoted_name { self.quoted_name(node) } else { node.byte_range() };
                let qualifier = self.qualifier(span.start).filter(|_| !is_quoted_name);
                let piece = self.piece(&way, kind);
                let is_module =
                    kind == DeclarationKind::Import && (is_quoted_name || self.names_module(&way));
                self.found.mentions.push(Mention { span, within, qualifier, is_module, piece });
            } else {
                open.extend(node.named_children(&mut node.walk()).map(|it| (it, depth + 1)));
            }
        }
    }

    /// Whether the last node of `way`, which leads into an import, is part of the way to a file.
    fn names_module(&self, way: &[Node<'_>]) -> bool {
        let (Some(import), Some(node)) = (way.first(), way.last()) else { return false };
        let module = import
            .child_by_field_name("module_name")
            .or(import.child_by_field_name("name").filter(|_| import.kind() == "mod_item"));
        let is_lower = self.text[node.byte_range()].first().is_some_and(u8::is_ascii_lowercase);
        module.is_some_and(|it| way.contains(&it))
            || is_lower && self.text[node.end_byte()..].starts_with(b"::")
    }

    /// `b` of `"./a/b.js"`.
    fn quoted_name(&self, node: Node<'_>) -> Span {
        let inside = node.start_byte() + 1..(node.end_byte() - 1).max(node.start_byte() + 1);
        crate::imported_name(self.text, inside)
    }

    fn qualifier(&self, start: usize) -> Option<Span> {
        let before = &self.text[..start];
        let before = before
            .strip_suffix(b"::")
            .or(before.strip_suffix(b".").filter(|it| !it.ends_with(b".")))?;
        let is_letter = |it: &&u8| it.is_ascii_alphanumeric() || **it == b'_';
        Some(before.len() - before.iter().rev().take_while(is_letter).count()..before.len())
    }

    /// The smallest one around the last node of `way`.
    fn piece(&self, way: &[Node<'_>], kind: DeclarationKind) -> Option<Piece> {
        let mention = way.last()?.byte_range();
        let is_in_function = way.iter().any(|it| is_function(*it));
        (1..way.len()).rev().find_map(|at| {
            let (parent, node) = (way[at - 1], way[at]);
            let is_assigned_tuple =
                parent.kind() == "tuple" && at > 1 && way[at - 2].kind() == "assignment";
            if has(&self.rules.lists, parent) || is_assigned_tuple {
                let module = parent.child_by_field_name("module_name");
                let entries = parent.named_child_count() - usize::from(module.is_some());
                let is_in_code = way[at..].iter().any(|it| is_function(*it));
                let least = match kind {
                    DeclarationKind::Boilerplate => 1,
                    _ if is_in_function || is_assigned_tuple => 3,
                    _ => 2,
                };
                return (entries >= least && module != Some(node) && !is_in_code)
                    .then(|| Piece::Entry(node.byte_range()));
            }
            let is_branch = has(&self.rules.cases, node)
                || has(&self.rules.conditionals, node)
                    && self.is_guarded_by(node, parent, &mention);
            if !is_branch {
                return None;
            }
            // Rust's `if` is an expression, in a statement of its own.
            let (parent, node) = match parent.kind() == "expression_statement" && at > 1 {
                true => (way[at - 2], parent),
                false => (parent, node),
            };
            let others = parts(parent);
            let end = node.start_byte() + self.text[node.byte_range()].trim_ascii_end().len();
            (others.len() > 1).then(|| Piece::Branch {
                span: node.start_byte()..end,
                is_first: others.first() == Some(&node),
                is_last: others.last() == Some(&node),
            })
        })
    }

    /// Whether a branch with no alternative is taken only where what `mention` names is in play.
    fn is_guarded_by(&self, branch: Node<'_>, parent: Node<'_>, mention: &Span) -> bool {
        let Some(condition) = branch.child_by_field_name("condition") else { return false };
        let text = &self.text[condition.byte_range()];
        let is_wider = crate::lines::words(text).any(|it| it == b"or" || it == b"not")
            || text.contains(&b'!')
            || text.windows(2).any(|it| it == b"||");
        encloses(&condition.byte_range(), mention)
            && !is_wider
            && branch.child_by_field_name("alternative").is_none()
            && (branch.kind() != parent.kind() && parent.kind() != "else_clause")
    }
}
