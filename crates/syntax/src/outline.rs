//! A file as a tree of items, each with its comments, attributes and role in testing.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::ops::Deref;
use std::sync::Arc;

use swemill_task::limits::NESTING;
use tree_sitter::{Node, Tree};

use crate::captures::Capture;
use crate::query::{children, siblings};
use crate::recent::Recent;
use crate::{Language, Match, Span, encloses, lines};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ItemKind {
    Function,
    Container,
    Module,
    Definition,
    Invocation,
    Import,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Ordinary,
    Test,
    /// Compiled only for tests.
    TestOnly,
    /// Able to change how tests run.
    Hook,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub kind: ItemKind,
    /// An item with no name is known by its header or its text.
    pub name: Vec<u8>,
    /// How many bytes after the start of its definition the name ends.
    pub name_end: usize,
    /// For one of the blocks that add to a type, what all those blocks have in common.
    pub subject: Vec<u8>,
    /// For such a block, the type alone, without white space.
    pub owner: Vec<u8>,
    pub role: Role,
    /// Whether it is a test if it lies in a file of tests. In source, the same name means nothing.
    pub looks_like_test: bool,
    /// For a loop that makes a test of each row, the expression that gives their titles.
    pub titles: Option<Span>,
    /// With its attributes and documentation.
    pub span: Span,
    /// Without them.
    pub definition: Span,
    pub body: Option<Span>,
    /// Runs of documentation that stand before it.
    pub docs: Vec<Span>,
    /// Runs of documentation that stand inside it.
    pub inner_docs: Vec<Span>,
    /// A container's items or a function's statements.
    pub children: Vec<Item>,
}

impl Item {
    /// This item and those in it, in the order of the file. Functions are not entered.
    pub fn walk(&self) -> Vec<&Item> {
        let inner = self.children.iter().filter(|_| self.kind != ItemKind::Function);
        [self].into_iter().chain(inner.flat_map(Item::walk)).collect()
    }

    /// What stands before its body, or all of it.
    pub fn header<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        &text[self.definition.start
            ..self.body.as_ref().map_or(self.definition.end, |body| body.start)]
    }

    pub fn holds_tests(&self) -> bool {
        self.walk().iter().any(|item| item.role == Role::Test || item.looks_like_test)
    }

    fn path(&self, names: &[String]) -> Vec<&Item> {
        let Some((name, rest)) = names.split_first().filter(|_| self.kind == ItemKind::Container)
        else {
            return Vec::new();
        };
        let is_named = |item: &&Item| {
            item.name.strip_prefix(b"r#").unwrap_or(&item.name)
                == name.trim_start_matches("r#").as_bytes()
        };
        let paths = self
            .children
            .iter()
            .filter(is_named)
            .map(|item| [vec![item], item.path(rest)].concat());
        // Of two definitions, the later one counts. A macro call is only a guess.
        paths
            .max_by_key(|path| (path[0].kind != ItemKind::Invocation, path.len()))
            .unwrap_or_default()
    }

    pub fn all_docs(&self) -> impl Iterator<Item = &Span> {
        self.docs.iter().chain(&self.inner_docs)
    }
}

pub struct Outline<'a> {
    pub language: &'static Language,
    pub text: &'a [u8],
    pub(crate) shape: Arc<Shape>,
}

impl Deref for Outline<'_> {
    type Target = Shape;

    fn deref(&self) -> &Shape {
        &self.shape
    }
}

/// What an outline knows of its text.
pub struct Shape {
    /// The file, as a container.
    pub root: Item,
    /// Whether it has no syntax error.
    pub is_whole: bool,
    /// Whether items are missing because they lie past the limit on nesting.
    pub is_too_deep: bool,
    /// Documentation of what is no item: a field, or a function in a branch or a macro.
    pub(crate) strays: Vec<Item>,
    /// What each import brings: the name, and the part of the import that names it.
    pub(crate) bindings: Vec<(Span, Span)>,
    /// The identifiers that can refer to an item.
    pub(crate) references: Vec<Span>,
    pub(crate) marks: Vec<(Capture, Span)>,
}

static RECENT: Recent<Shape> = Recent::new(3 << 20);

impl<'a> Outline<'a> {
    /// `None` for a file past the limit on size.
    pub fn read(language: &'static Language, text: &'a [u8]) -> Option<Self> {
        let read = || Some(Self::of_tree(language, text, &language.parse(text)?).shape);
        Some(Self { language, text, shape: RECENT.get(language.name, text, read)? })
    }

    pub(crate) fn of_tree(language: &'static Language, text: &'a [u8], tree: &Tree) -> Self {
        let matches = language.outline_patterns().matches(tree, text);
        let all = |kind| matches.iter().filter(move |found| found.kind == kind);
        let members: HashSet<Span> = all(Capture::Member).map(Match::span).collect();
        let references =
            all(Capture::Identifier).map(Match::span).filter(|span| !members.contains(span));
        let bindings = all(Capture::Binding).filter_map(|b| {
            Some((crate::imported_name(text, b.part("name")?.byte_range()), b.span()))
        });
        let marks =
            [Capture::Declaration, Capture::Variable, Capture::Parameter, Capture::Assertion]
                .into_iter()
                .flat_map(all);

        let makers = LazyCell::new(|| makers_of_tests(language, text, &matches));
        let captured = matches.iter().filter(|found| {
            found.kind < Capture::Identifier
                && found.kind != Capture::Binding
                && found.part("maker").is_none_or(|it| makers.contains(&text[it.byte_range()]))
        });
        let captured = captured.map(|found| (found.node.id(), found)).collect();
        let is_titled = |found: &&Match<'_, Capture>| {
            let title = found.part("name").and_then(|it| text.get(it.start_byte()));
            title.is_some_and(|it| b"\"'`".contains(it))
                && language.manifest.roles.test_header.is_match(&text[found.span()])
        };
        let titled = all(Capture::Function).filter(is_titled).map(|it| it.node).collect();
        let mut reader = Reader { language, text, captured, titled, too_deep: false };
        let mut root = reader.plain(ItemKind::Container, 0..text.len());
        root.body = Some(0..text.len());
        reader.fill(&mut root, tree.root_node(), 0);
        let shape = Shape {
            strays: reader.strays(&root, &matches),
            root,
            is_whole: !tree.root_node().has_error(),
            is_too_deep: reader.too_deep,
            bindings: bindings.collect(),
            references: references.collect(),
            marks: marks.map(|found| (found.kind, found.span())).collect(),
        };
        Self { language, text, shape: Arc::new(shape) }
    }

    /// The outermost items that exist for the tests' sake, in order.
    pub fn test_spans(&self) -> Vec<Span> {
        let items = self.root.walk().into_iter().filter(|item| item.role != Role::Ordinary);
        items.map(|item| item.span.clone()).collect()
    }

    /// Each function that is a test, by the names that lead to it, with its span.
    pub fn tests(&self) -> Vec<(Vec<String>, Span)> {
        let (mut tests, mut open) = (Vec::new(), vec![(Vec::new(), &self.root)]);
        let listed = self.listings();
        while let Some((names, item)) = open.pop() {
            let is_listed = item.kind == ItemKind::Function && listed.contains_key(&*item.name);
            if item.role == Role::Test || item.looks_like_test || is_listed {
                tests.push((names, item.span.clone()));
            } else if item.kind == ItemKind::Container {
                let named = |it: &Item| {
                    [&names[..], &[String::from_utf8_lossy(&it.name).into_owned()]].concat()
                };
                open.extend(item.children.iter().rev().map(|child| (named(child), child)));
            }
        }
        tests
    }

    /// Where a program lists its tests, as in `RUN_TEST(adds);`: those lines, by their first argument.
    pub fn listings(&self) -> HashMap<&'a [u8], Vec<Span>> {
        let (checks, mut found) = (&self.language.manifest.checks, HashMap::<_, Vec<_>>::new());
        let whole = 0..if checks.entry_point.is_some() { self.text.len() } else { 0 };
        for line in lines::spans(self.text, &whole) {
            let text = &self.text[line.clone()];
            if let Some(name) =
                lines::words(text).nth(1).filter(|_| checks.registration.is_match(text))
            {
                found.entry(name).or_default().push(line);
            }
        }
        found
    }

    /// The items that `names` lead through, outermost first. The way ends early at a function or
    /// a module in another file, and at a name that is not found.
    pub fn path(&self, names: &[String]) -> Vec<&Item> {
        self.root.path(names)
    }

    /// The item at the end of that way, if all of `names` are found.
    pub fn find(&self, names: &[String]) -> Option<&Item> {
        Some(self.path(names)).filter(|path| path.len() == names.len())?.pop()
    }

    /// The names that are referred to inside `span`.
    pub fn references(&self, span: &Span) -> impl Iterator<Item = &'a [u8]> {
        let from = |at| self.references.partition_point(|reference| reference.start < at);
        self.references[from(span.start)..from(span.end)]
            .iter()
            .map(|name| &self.text[name.clone()])
    }

    pub(crate) fn marked(&self, capture: Capture, span: &Span) -> impl Iterator<Item = &Span> {
        let is_wanted =
            move |(kind, mark): &&(Capture, Span)| *kind == capture && encloses(span, mark);
        self.marks.iter().filter(is_wanted).map(|(_, mark)| mark)
    }

    pub(crate) fn bindings_of(&self, import: &Item) -> impl Iterator<Item = &(Span, Span)> {
        self.bindings.iter().filter(|(name, _)| encloses(&import.span, name))
    }
}

/// The names of the functions that declare one test each time they are called.
fn makers_of_tests<'a>(
    language: &Language,
    text: &'a [u8],
    matches: &[Match<'_, Capture>],
) -> HashSet<&'a [u8]> {
    let is_test = |it: &&Match<'_, Capture>| {
        it.kind == Capture::Function
            && language.manifest.roles.test_header.is_match(&text[it.span()])
    };
    let tests = Vec::from_iter(matches.iter().filter(is_test).map(|it| it.span().start));
    let makes_one = |it: &&Match<'_, Capture>| {
        let before = |at| tests.partition_point(|it| *it < at);
        matches!(it.kind, Capture::Function | Capture::Definition)
            && before(it.span().end) - before(it.span().start + 1) == 1
    };
    matches
        .iter()
        .filter(makes_one)
        .filter_map(|it| text.get(it.part("name")?.byte_range()))
        .collect()
}

struct Reader<'a> {
    language: &'static Language,
    text: &'a [u8],
    captured: HashMap<usize, &'a Match<'a, Capture>>,
    /// The tests that are calls with a title, in the order of the file.
    titled: Vec<Node<'a>>,
    too_deep: bool,
}

impl<'a> Reader<'a> {
    /// A call can declare a test inside any statement, such as a condition, a loop or a function. This
    /// is the outermost block of that statement around its first test.
    fn block_with_tests(&self, node: Node<'a>) -> Option<Node<'a>> {
        let after = self.titled.partition_point(|it| it.start_byte() < node.start_byte());
        let test = *self.titled.get(after).filter(|it| it.end_byte() <= node.end_byte())?;
        let inner = |it: &Node<'a>| it.child_with_descendant(test).filter(|it| *it != test);
        let mut way = std::iter::successors(Some(node).filter(|it| *it != test), inner);
        way.find(|it| it.kind() == "statement_block")
    }

    fn plain(&self, kind: ItemKind, span: Span) -> Item {
        let (name, subject, docs, inner_docs, children) = Default::default();
        let (role, definition) = (Role::Ordinary, span.clone());
        Item {
            kind,
            name,
            name_end: 0,
            subject,
            owner: Vec::new(),
            role,
            looks_like_test: false,
            titles: None,
            span,
            definition,
            body: None,
            docs,
            inner_docs,
            children,
        }
    }

    /// A comment's node can hold the line end after it.
    fn trimmed(&self, node: Node<'_>) -> Span {
        node.start_byte()..node.start_byte() + self.text[node.byte_range()].trim_ascii_end().len()
    }

    /// A node's text, with blanks for its comments and for what its strings hold.
    fn bare(&self, node: Node<'_>) -> Vec<u8> {
        let (mut text, mut nodes) = (self.text[node.byte_range()].to_vec(), vec![node]);
        while let Some(inner) = nodes.pop() {
            if inner.is_extra() && !inner.is_error() || inner.kind() == "string_content" {
                text[inner.start_byte() - node.start_byte()..][..inner.byte_range().len()]
                    .fill(b' ');
            } else {
                nodes.extend(inner.named_children(&mut inner.walk()));
            }
        }
        text
    }

    /// The runs of documentation that belong to no item under `root`, each as an item that is named
    /// for what it documents.
    fn strays(&self, root: &Item, matches: &[Match<'_, Capture>]) -> Vec<Item> {
        let mut owned: Vec<&Span> = root.walk().into_iter().flat_map(Item::all_docs).collect();
        owned.sort_by_key(|run| run.start);
        let mut strays: Vec<Item> = Vec::new();
        for found in matches
            .iter()
            .filter(|it| matches!(it.kind, Capture::Doc | Capture::InnerDoc | Capture::Docstring))
        {
            let span = self.trimmed(found.node);
            let before = &owned[..owned.partition_point(|run| run.start <= span.start)];
            if before.last().is_some_and(|run| encloses(run, &span)) {
                continue;
            }
            match strays.last_mut().and_then(|it| it.docs.last_mut()) {
                Some(run) if lines::is_blank(&self.text[run.end..span.start]) => run.end = span.end,
                _ => {
                    let owner = match found.kind {
                        Capture::Docstring => found.node.parent().and_then(|body| body.parent()),
                        _ => siblings(found.node)[1],
                    };
                    let name = owner.and_then(|it| it.child_by_field_name("name"));
                    let name = name.map_or(Vec::new(), |it| self.text[it.byte_range()].to_vec());
                    strays.push(Item {
                        name,
                        docs: vec![span.clone()],
                        ..self.plain(ItemKind::Other, span)
                    });
                }
            }
        }
        strays
    }

    fn extend_run(&self, runs: &mut Vec<Span>, span: Span) {
        match runs.last_mut() {
            Some(run) if lines::is_blank(&self.text[run.end..span.start]) => run.end = span.end,
            _ => runs.push(span),
        }
    }

    fn fill(&mut self, parent: &mut Item, body: Node<'a>, depth: usize) {
        if depth > NESTING {
            self.too_deep = true;
            return;
        }
        let roles = &self.language.manifest.roles;
        let (mut start, mut docs, mut attributes) = (None, Vec::new(), Vec::new());
        for node in body.named_children(&mut body.walk()) {
            let span = self.trimmed(node);
            match self.captured.get(&node.id()).map(|found| found.kind) {
                Some(Capture::InnerDoc | Capture::Docstring) => {
                    self.extend_run(&mut parent.inner_docs, span)
                }
                Some(Capture::InnerAttribute)
                    if roles.test_only_attribute.is_match(&self.text[span.clone()]) =>
                {
                    parent.role = Role::TestOnly;
                }
                Some(kind @ (Capture::Doc | Capture::Attribute)) => {
                    start.get_or_insert(span.start);
                    match kind {
                        Capture::Doc => self.extend_run(&mut docs, span),
                        _ => attributes.extend(self.bare(node)),
                    }
                }
                _ if node.is_extra() && !node.is_error() => {}
                // A header has taken this block for its body.
                _ if parent.children.last().is_some_and(|it| span.start < it.span.end) => {}
                _ => {
                    let mut item = self.item(node, depth);
                    item.span.start = start.take().unwrap_or(item.span.start);
                    item.docs = std::mem::take(&mut docs);
                    item.looks_like_test = item.titles.is_some()
                        || self
                            .captured
                            .get(&node.id())
                            .is_some_and(|it| it.part("maker").is_some())
                        || item.kind == ItemKind::Function
                            && roles.test_header.is_match(item.header(self.text));
                    if roles.test_attribute.is_match(&attributes) {
                        item.role = Role::Test;
                    } else if roles.test_only_attribute.is_match(&attributes) {
                        item.role = Role::TestOnly;
                    } else if roles.hook_attribute.is_match(&attributes)
                        || item.body.is_none()
                            && self.language.manifest.inline_tests
                            && roles.hook_item.is_match(&self.bare(node))
                    {
                        item.role = Role::Hook;
                    }
                    attributes.clear();
                    parent.children.push(item);
                }
            }
        }
    }

    fn item(&mut self, outer: Node<'a>, depth: usize) -> Item {
        let inner = self.captured.get(&outer.id()).and_then(|found| found.part("inner"));
        let node = inner.unwrap_or(outer);
        let found = self.captured.get(&node.id()).copied();
        let kind = match found.map(|found| found.kind) {
            Some(Capture::Function | Capture::Header) => ItemKind::Function,
            Some(Capture::Container) => ItemKind::Container,
            Some(Capture::Module) => ItemKind::Module,
            Some(Capture::Definition) => ItemKind::Definition,
            Some(Capture::Invocation) => ItemKind::Invocation,
            Some(Capture::Import) => ItemKind::Import,
            _ => ItemKind::Other,
        };
        let mut item = self.plain(kind, self.trimmed(node));
        item.span.start = outer.start_byte();
        // The grammars have the semicolon of a macro, and of a class of C++, as a node of its own.
        let is_open = kind == ItemKind::Invocation || node.kind().ends_with("_specifier");
        if is_open && self.text.get(item.span.end) == Some(&b';') {
            item.span.end += 1;
        }
        let mut body = found.and_then(|found| found.part("body"));
        if let Some(header) = found.filter(|found| found.kind == Capture::Header) {
            body = siblings(header.node)[1]
                .filter(|next| self.text[next.byte_range()].starts_with(b"{"));
            item.span.end = body.map_or(item.span.end, |body| body.end_byte());
            item.definition.end = item.span.end;
        }
        let is_test = |it: &Match<'_, Capture>| {
            it.part("test").is_some()
                || self.language.manifest.roles.test_header.is_match(&self.text[it.span()])
        };
        if let Some(block) = self.block_with_tests(node)
            && kind != ItemKind::Container
            && !found.is_some_and(is_test)
        {
            (item.kind, body) = (ItemKind::Container, Some(block));
        }
        let header = node.start_byte()..body.map_or(node.end_byte(), |body| body.start_byte());
        let name =
            found.and_then(|found| found.part("name")).map_or(header, |name| name.byte_range());
        item.titles = found.and_then(|it| it.part("test")).map(|_| name.clone());
        item.name_end = name.end.saturating_sub(item.definition.start);
        // Ruby's symbols name what the code then calls without the colon.
        let name = self.text[name].iter().skip_while(|&&byte| byte == b':');
        item.name = name.copied().filter(|b| !b.is_ascii_whitespace()).collect();
        let subject = ["interface", "subject"].into_iter().filter_map(|part| found?.part(part));
        item.subject = subject.flat_map(|part| &self.text[part.byte_range()]).copied().collect();
        let owner = found.and_then(|it| it.part("subject")).map(|it| &self.text[it.byte_range()]);
        item.owner =
            owner.into_iter().flatten().copied().filter(|b| !b.is_ascii_whitespace()).collect();
        if let Some(body) = body {
            item.body = Some(body.byte_range());
            self.fill(&mut item, body, depth + 1);
            // A grammar of indented blocks counts the comments after a body as part of it.
            if let Some(last) = children(body).last().filter(|_| self.language.manifest.indented) {
                let end = item.children.last().map_or(last.end_byte(), |child| child.span.end);
                (item.span.end, item.definition.end) = (end, end);
            }
        }
        item
    }
}
