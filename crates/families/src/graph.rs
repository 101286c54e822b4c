//! The reference graph: a project's functions, types and constants, and the names that each uses.
//!
//! It goes by names alone, so it has edges that are not real, and lacks those of dynamic dispatch.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use regex::bytes::Regex;
use swemill_syntax::{
    Code, Edit, Item, ItemKind, Language, Outline, Role, Span, Token, TokenKind, encloses, lines,
    overlaps, tokens,
};
use swemill_task::{Blobs, FamilyName, Layout, Origin, Recipe, Tree};

use crate::shipped::{self, Source};

/// A name with more definitions than this leads nowhere.
const AMBIGUOUS: usize = 4;

static CONSTANT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*(?:(?:export|pub(?:\(\w+\))?|const|static|var|let|val|final)\s+)*(?:\w+\.)*([A-Za-z_]\w*)[^=(\n]*=[^=>]").expect("a test uses it")
});

#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Function,
    Type,
    Constant,
}

pub struct Symbol<'a> {
    pub path: &'a str,
    /// With its enclosing classes.
    pub name: String,
    pub sort: Sort,
    pub span: Span,
    pub stub: Option<Edit>,
    pub complexity: usize,
    /// What it names, as positions in [`Graph::symbols`]. A class leads to its methods.
    pub uses: BTreeSet<usize>,
    pub users: BTreeSet<usize>,
}

pub struct File {
    pub language: &'static Language,
    pub text: Arc<[u8]>,
    pub tokens: Vec<Token>,
}

pub struct Graph<'a> {
    pub files: BTreeMap<&'a str, File>,
    /// Those of one file stand together.
    pub symbols: Vec<Symbol<'a>>,
    by_name: HashMap<Vec<u8>, Vec<usize>>,
    /// The words of the tests.
    pub tested: HashSet<Vec<u8>>,
    /// The functions that code outside any function calls.
    pub called_early: BTreeSet<usize>,
}

impl Symbol<'_> {
    pub fn own_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }
}

impl File {
    pub fn tokens_in(&self, span: &Span) -> &[Token] {
        let from = |at| self.tokens.partition_point(|it| it.span.start < at);
        &self.tokens[from(span.start)..from(span.end)]
    }

    pub fn of(&self, token: &Token) -> &[u8] {
        &self.text[token.span.clone()]
    }
}

impl<'a> Graph<'a> {
    pub fn new(tree: &'a Tree, blobs: &'a dyn Blobs, recipe: &Recipe) -> Result<Self> {
        let mut graph = Self {
            files: BTreeMap::new(),
            symbols: Vec::new(),
            by_name: HashMap::new(),
            tested: HashSet::new(),
            called_early: BTreeSet::new(),
        };
        let layout = Layout::new(&recipe.paths)?;
        for path in tree.paths().filter(|it| layout.is_test(it) && Language::of_path(it).is_some())
        {
            graph.tested.extend(
                lines::words(&tree.read(path, blobs)?.unwrap_or_default()).map(<[u8]>::to_vec),
            );
        }
        let mut early = Vec::new();
        for source in shipped::sources(tree, blobs, recipe)? {
            early.extend(graph.add(source?));
        }
        for (at, symbol) in
            graph.symbols.iter().enumerate().filter(|it| !it.1.own_name().is_empty())
        {
            graph.by_name.entry(symbol.own_name().into()).or_default().push(at);
        }
        graph.called_early =
            early.iter().flat_map(|(path, name)| graph.resolve(name, path)).collect();
        for at in 0..graph.symbols.len() {
            let (symbol, mut uses) = (&graph.symbols[at], BTreeSet::new());
            let file = &graph.files[symbol.path];
            let later =
                graph.symbols.iter().enumerate().skip(at + 1).take_while(|it| {
                    it.1.path == symbol.path && encloses(&symbol.span, &it.1.span)
                });
            uses.extend(later.map(|it| it.0));
            let names = file
                .tokens_in(&symbol.span)
                .iter()
                .filter(|it| it.kind == TokenKind::Name)
                .map(|it| file.of(it));
            // What a class's methods name is theirs.
            let is_leaf = uses.is_empty();
            uses.extend(
                HashSet::<_>::from_iter(names.filter(|_| is_leaf))
                    .into_iter()
                    .flat_map(|it| graph.resolve(it, symbol.path))
                    .filter(|it| *it != at),
            );
            uses.iter().for_each(|it| graph.symbols[*it].users.extend([at]));
            graph.symbols[at].uses = uses;
        }
        Ok(graph)
    }

    /// Returns the names that the file calls outside any function.
    fn add(&mut self, Source { path, language, text }: Source<'a>) -> Vec<(&'a str, Vec<u8>)> {
        let (Some(parsed), Some(outline)) = (language.parse(&text), Outline::read(language, &text))
        else {
            return Vec::new();
        };
        let symbol = |name: String, sort, span| Symbol {
            path,
            name,
            sort,
            span,
            stub: None,
            complexity: 1,
            uses: BTreeSet::new(),
            users: BTreeSet::new(),
        };
        let code = Code::read(language, &text, &parsed);
        let mut symbols = Vec::from_iter(code.entities.iter().map(|it| Symbol {
            stub: code.stub(it),
            complexity: it.complexity(),
            ..symbol(
                it.name.clone(),
                if it.is_function { Sort::Function } else { Sort::Type },
                it.span.clone(),
            )
        }));
        let tests = outline.test_spans();
        tests
            .iter()
            .for_each(|it| self.tested.extend(lines::words(&text[it.clone()]).map(<[u8]>::to_vec)));
        let is_taken = |span: &Span| code.entities.iter().any(|it| overlaps(&it.span, span));
        let is_loose = |it: &&Item| {
            it.role == Role::Ordinary
                && matches!(it.kind, ItemKind::Definition | ItemKind::Other)
                && !is_taken(&it.definition)
        };
        for item in outline.root.children.iter().filter(is_loose) {
            let own = lines::spans(&text, &item.definition);
            let named = own.iter().filter_map(|line| {
                Some((
                    line.start,
                    String::from_utf8_lossy(&CONSTANT.captures(&text[line.clone()])?[1])
                        .into_owned(),
                ))
            });
            let mut named = Vec::from_iter(named);
            let is_type = lines::words(&text[item.definition.clone()])
                .take(3)
                .any(|it| [&b"struct"[..], b"enum", b"type", b"interface"].contains(&it));
            if is_type {
                symbols.push(symbol(
                    String::from_utf8_lossy(&item.name).into_owned(),
                    Sort::Type,
                    item.definition.clone(),
                ));
                continue;
            }
            // A block, as in Go, has several.
            let depth = named.first().map(|it| lines::indentation(&text, it.0).len());
            named.retain(|it| Some(lines::indentation(&text, it.0).len()) == depth);
            let ends =
                Vec::from_iter(named.iter().skip(1).map(|it| it.0).chain([item.definition.end]));
            symbols.extend(
                named
                    .into_iter()
                    .zip(ends)
                    .map(|((start, name), end)| symbol(name, Sort::Constant, start..end)),
            );
        }
        symbols.sort_by_key(|it| (it.span.start, std::cmp::Reverse(it.span.end)));
        let file = File { language, tokens: tokens(language, &text), text: text.clone() };
        let mut hidden = Vec::from_iter(
            symbols.iter().filter(|it| it.sort == Sort::Function).map(|it| &it.span).chain(&tests),
        );
        hidden.sort_by_key(|it| it.start);
        let is_outside = |at: usize| {
            hidden[..hidden.partition_point(|it| it.start <= at)]
                .last()
                .is_none_or(|it| it.end <= at)
        };
        let calls = file.tokens.windows(2).filter(|it| {
            it[0].kind == TokenKind::Name && file.of(&it[1]) == b"(" && is_outside(it[0].span.start)
        });
        let early = calls.map(|it| (path, file.of(&it[0]).to_vec())).collect();
        self.symbols.extend(symbols);
        self.files.insert(path, file);
        early
    }

    pub fn named(&self, name: &[u8]) -> &[usize] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// What `name` can stand for in the file `path`, whose own definitions go first.
    pub fn resolve(&self, name: &[u8], path: &str) -> Vec<usize> {
        let all = self.named(name);
        let own = Vec::from_iter(all.iter().copied().filter(|it| self.symbols[*it].path == path));
        Some(if own.is_empty() { all.to_vec() } else { own })
            .filter(|it| it.len() <= AMBIGUOUS)
            .unwrap_or_default()
    }

    /// `start`, and all that `next` leads to from there.
    pub fn closure<I: IntoIterator<Item = usize>>(
        &self,
        start: impl IntoIterator<Item = usize>,
        next: impl Fn(&Symbol<'a>) -> I,
    ) -> BTreeSet<usize> {
        let (mut open, mut found) = (Vec::from_iter(start), BTreeSet::new());
        while let Some(at) = open.pop() {
            open.extend(found.insert(at).then(|| next(&self.symbols[at])).into_iter().flatten());
        }
        found
    }

    /// The innermost symbol that holds a byte.
    pub fn at(&self, path: &str, byte: usize) -> Option<usize> {
        let end = self.symbols.partition_point(|it| (it.path, it.span.start) <= (path, byte));
        self.symbols[..end]
            .iter()
            .enumerate()
            .rev()
            .take_while(|it| it.1.path == path)
            .find(|it| byte < it.1.span.end)
            .map(|it| it.0)
    }

    pub fn origin(&self, family: FamilyName, strategy: &str, symbol: usize, byte: usize) -> Origin {
        let Symbol { path, name, complexity, .. } = &self.symbols[symbol];
        Origin {
            family,
            strategy: strategy.to_owned(),
            path: path.to_string(),
            line: lines::number(&self.files[path].text, byte),
            entity: name.clone(),
            tags: Vec::new(),
            complexity: *complexity,
            model: None,
        }
    }
}
