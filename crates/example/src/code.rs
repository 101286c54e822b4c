//! A node of a syntax tree that owns its text, so that pieces of code can be kept and parsed again.

use std::rc::Rc;

use swemill_syntax::{Edit, Language, Span, lines};

/// Stands for a line break inside a string, which indenting must leave alone.
pub const STRING_BREAK: char = '\u{e000}';

struct Node {
    kind: Box<str>,
    field: Option<Box<str>>,
    is_named: bool,
    span: Span,
    /// Counted from 1.
    lines: (usize, usize),
    parent: usize,
    /// The number of the first node after those in it.
    end: usize,
}

/// The nodes are in the order of the text, without the comments.
struct Parsed {
    language: &'static Language,
    path: String,
    text: String,
    nodes: Vec<Node>,
    /// Each with the white space before it. A test's comment can tell of the fix.
    comments: Vec<Span>,
}

#[derive(Clone)]
pub struct Code {
    parsed: Rc<Parsed>,
    at: usize,
}

impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.parsed, &other.parsed) && self.at == other.at
    }
}

impl Code {
    /// `None` for a text past the limit on size.
    pub fn file(language: &'static Language, path: &str, text: &str) -> Option<Self> {
        let text = format!("{}\n", text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
        let tree = language.parse(text.as_bytes())?;
        let (mut nodes, mut open) = (Vec::<Node>::new(), Vec::<usize>::new());
        let (mut cursor, mut comments) = (tree.walk(), Vec::new());
        'walk: loop {
            let node = cursor.node();
            if node.kind().contains("comment") {
                let (before, own) =
                    (&text.as_bytes()[..node.start_byte()], &text.as_bytes()[node.byte_range()]);
                let is_directive = own.starts_with(b"// @ts-") || own.starts_with(b"//go:");
                let span = before.trim_ascii_end().len()..before.len() + own.trim_ascii_end().len();
                comments.extend((!is_directive).then_some(span));
            } else if node.kind() != "line_continuation" {
                nodes.push(Node {
                    kind: node.kind().into(),
                    field: cursor.field_name().map(Into::into),
                    is_named: node.is_named(),
                    span: node.byte_range(),
                    lines: (node.start_position().row + 1, node.end_position().row + 1),
                    parent: open.last().copied().unwrap_or_default(),
                    end: nodes.len() + 1,
                });
                if cursor.goto_first_child() {
                    open.push(nodes.len() - 1);
                    continue;
                }
            }
            while !cursor.goto_next_sibling() {
                let Some(done) = open.pop().filter(|_| cursor.goto_parent()) else { break 'walk };
                nodes[done].end = nodes.len();
            }
        }
        Some(Self {
            parsed: Rc::new(Parsed { language, path: path.to_owned(), text, nodes, comments }),
            at: 0,
        })
    }

    /// The statements of a text in this one's language.
    pub fn parse(&self, text: &str) -> Vec<Self> {
        Self::file(self.parsed.language, "", text).map(|it| it.children()).unwrap_or_default()
    }

    pub fn parse_expression(&self, text: &str) -> Option<Self> {
        let statement = self.parse(&format!("x = ({text});")).into_iter().next()?;
        let right = statement.descendants().find(|it| it.role() == "right")?;
        let inner = right.descendants().find(|it| it.kind() == "parenthesized_expression")?;
        inner.children().pop().filter(|_| statement.descendants().all(|it| it.kind() != "ERROR"))
    }

    fn node(&self) -> &Node {
        &self.parsed.nodes[self.at]
    }

    fn other(&self, at: usize) -> Self {
        Self { parsed: self.parsed.clone(), at }
    }

    pub fn language(&self) -> &'static str {
        self.parsed.language.name
    }

    pub fn path(&self) -> &str {
        &self.parsed.path
    }

    pub fn kind(&self) -> &str {
        &self.node().kind
    }

    pub fn is(&self, kinds: &[&str]) -> bool {
        kinds.contains(&self.kind())
    }

    /// The name of the field that its parent has it in.
    pub fn role(&self) -> &str {
        self.node().field.as_deref().unwrap_or_default()
    }

    pub fn span(&self) -> Span {
        self.node().span.clone()
    }

    /// With the white space before it.
    pub fn span_with_margin(&self) -> Span {
        let before = &self.parsed.text.as_bytes()[..self.span().start];
        before.trim_ascii_end().len()..self.span().end
    }

    pub fn has_line(&self, line: usize) -> bool {
        (self.node().lines.0..=self.node().lines.1).contains(&line)
    }

    pub fn holds(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.parsed, &other.parsed) && (self.at..self.node().end).contains(&other.at)
    }

    /// As it stands in its file.
    pub fn raw(&self) -> &str {
        self.parsed.text.get(self.span()).unwrap_or_default()
    }

    /// As it would stand at the left margin.
    pub fn text(&self) -> String {
        self.edited(self.span(), Vec::new())
    }

    /// A part of it, with some places replaced, as it would stand at the left margin. Of two edits
    /// that overlap, the one that starts first is made.
    pub fn edited(&self, part: Span, mut edits: Vec<(Span, String)>) -> String {
        let file = self.parsed.text.as_bytes();
        let margin = " ".repeat(lines::indentation(file, part.start).len());
        for (span, text) in &mut edits {
            let own = String::from_utf8_lossy(lines::indentation(file, span.start));
            *text = text.replace('\n', &format!("\n{own}"));
        }
        let inside = (self.at..self.node().end)
            .take_while(|at| self.parsed.nodes[*at].span.start < part.end);
        let has_break =
            |at: &usize| self.parsed.nodes[*at].lines.0 < self.parsed.nodes[*at].lines.1;
        for string in inside.filter(has_break).map(|at| self.other(at)).filter(Self::is_string) {
            let breaks = string.raw().match_indices('\n').map(|it| string.span().start + it.0);
            edits.extend(breaks.map(|at| (at..at + 1, STRING_BREAK.to_string())));
        }
        let comments = &self.parsed.comments
            [self.parsed.comments.partition_point(|it| it.start < part.start)..];
        edits.extend(
            comments
                .iter()
                .take_while(|it| it.end <= part.end)
                .map(|it| (it.clone(), String::new())),
        );
        edits.retain(|it| part.start <= it.0.start && it.0.end <= part.end);
        edits.sort_by_key(|it| (it.0.start, std::cmp::Reverse(it.0.end)));
        let mut done = part.start;
        edits.retain(|(span, _)| {
            let is_free = span.start >= done;
            done = done.max(span.end);
            is_free
        });
        let shifted = |(span, text): (Span, String)| {
            Edit::replace(span.start - part.start..span.end - part.start, text)
        };
        let text = Edit::apply_all(edits.into_iter().map(shifted).collect(), &file[part.clone()]);
        String::from_utf8_lossy(&lines::dedent(&text, margin.len())).trim_end().to_owned()
    }

    /// From its start up to a node in it.
    pub fn header(&self, body: &Self) -> String {
        self.edited(self.span().start..body.span().start, Vec::new())
    }

    pub fn parent(&self) -> Option<Self> {
        (self.at > 0).then(|| self.other(self.node().parent))
    }

    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.parent(), Self::parent)
    }

    fn parts(&self) -> impl Iterator<Item = Self> {
        let all =
            std::iter::successors(Some(self.at + 1), |at| Some(self.parsed.nodes.get(*at)?.end));
        all.take_while(|at| *at < self.node().end).map(|at| self.other(at))
    }

    /// Without punctuation and keywords.
    pub fn children(&self) -> Vec<Self> {
        self.parts().filter(|it| it.node().is_named).collect()
    }

    pub fn child(&self, kind: &str) -> Option<Self> {
        self.parts().find(|it| it.kind() == kind)
    }

    pub fn field(&self, name: &str) -> Option<Self> {
        self.parts().find(|it| it.role() == name)
    }

    pub fn fields(&self, name: &str) -> Vec<Self> {
        self.children().into_iter().filter(|it| it.role() == name).collect()
    }

    /// The text of a field, or an empty one.
    pub fn text_of(&self, field: &str) -> String {
        self.field(field).map(|it| it.text()).unwrap_or_default()
    }

    /// Itself first.
    pub fn descendants(&self) -> impl DoubleEndedIterator<Item = Self> + use<> {
        let this = self.clone();
        (self.at..self.node().end).map(move |at| this.other(at))
    }

    /// The nodes that are passed by going on into the first child that `leads`, for as long as there is one.
    pub fn way_down(&self, leads: impl Fn(&Self) -> bool) -> Vec<Self> {
        let next = |code: &Self| code.parts().find(|it| it.node().is_named && leads(it));
        std::iter::successors(next(self), next).collect()
    }

    pub fn is_string(&self) -> bool {
        let kind = self.kind();
        self.node().is_named
            && (kind.ends_with("string") || kind.ends_with("string_literal") || kind == "regex")
            && kind != "concatenated_string"
    }

    /// What a string holds, as it is written.
    pub fn content(&self) -> &str {
        let text = self.raw().trim_start_matches(char::is_alphabetic).trim_matches('#');
        text.chars().next().map_or(text, |quote| text.trim_matches(quote))
    }

    /// The content of a string, and the text of anything else.
    pub fn unquoted(&self) -> &str {
        if self.is_string() { self.content() } else { self.raw() }
    }

    /// Its words, signs and whole strings.
    pub fn tokens(&self) -> Vec<Self> {
        let (mut tokens, mut at) = (Vec::new(), self.at);
        while at < self.node().end {
            let code = self.other(at);
            let is_token = code.is_string()
                || code.node().end == at + 1
                || code.kind().ends_with("_literal") && !code.is(COMPOUND_LITERALS);
            at = if is_token { code.node().end } else { at + 1 };
            tokens.extend((is_token && !code.raw().trim().is_empty()).then_some(code));
        }
        tokens
    }

    /// The text that follows it, without leading white space.
    pub fn after(&self) -> &str {
        self.parsed.text.get(self.span().end..).unwrap_or_default().trim_start()
    }

    pub fn ends_line(&self) -> bool {
        let rest = self.parsed.text.get(self.span().end..).unwrap_or_default();
        rest.trim_start_matches([' ', '\t']).starts_with(['\n', '#'])
    }

    /// The sign or word before it.
    pub fn before(&self) -> &str {
        let earlier = self.parsed.nodes[..self.at].iter().rev();
        let mut earlier =
            earlier.filter(|it| it.span.end <= self.span().start && !it.span.is_empty());
        earlier.next().and_then(|it| self.parsed.text.get(it.span.clone())).unwrap_or_default()
    }

    /// The statements of a body, which can also be one statement or one expression.
    pub fn statements(&self) -> Vec<Self> {
        match self.is(&["block", "statement_block", "statement_list", "else_clause"]) {
            true => match &self.children()[..] {
                [only] if only.is(&["block", "statement_block", "statement_list"]) => {
                    only.children()
                }
                all => all.to_vec(),
            },
            false => vec![self.clone()],
        }
    }

    /// The statements of the field `body`.
    pub fn body(&self) -> Vec<Self> {
        self.field("body").map(|it| it.statements()).unwrap_or_default()
    }

    /// The expression that a statement is, without what only wraps it.
    pub fn bare(&self) -> Self {
        const WRAPPERS: &[&str] = &[
            "expression_statement",
            "parenthesized_expression",
            "literal_element",
            "await_expression",
            "await",
            "as_expression",
            "satisfies_expression",
            "return_statement",
            "expression_list",
        ];
        let mut code = self.clone();
        while let Some(inner) = code.children().into_iter().next().filter(|_| code.is(WRAPPERS)) {
            if code.kind() == "expression_list" && code.children().len() > 1 {
                break;
            }
            code = inner;
        }
        code
    }

    /// For a call, what is called.
    pub fn callee(&self) -> Option<String> {
        let arguments = self.field("arguments")?;
        self.is(&["call", "call_expression", "method_invocation"]).then(|| self.header(&arguments))
    }

    pub fn arguments(&self) -> Vec<Self> {
        self.field("arguments").map(|it| it.children()).unwrap_or_default()
    }

    /// The value of an argument that is given by name.
    pub fn keyword(&self, name: &str) -> Option<Self> {
        self.arguments()
            .iter()
            .find(|it| it.kind() == "keyword_argument" && it.text_of("name") == name)?
            .field("value")
    }
}

const COMPOUND_LITERALS: &[&str] =
    &["composite_literal", "func_literal", "class_literal", "negative_literal"];

/// Each line that is not empty gets `margin` before it.
pub fn indented(text: &str, margin: &str) -> String {
    let line = |it: &str| if it.is_empty() { String::new() } else { format!("{margin}{it}") };
    Vec::from_iter(text.lines().map(line)).join("\n")
}
