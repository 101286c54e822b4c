//! Finds all that goes with a few public declarations: what cannot do without them, what only they use,
//! and the tests that name any of it.

use std::collections::{BTreeMap, BTreeSet};

use swemill_syntax::{DeclarationKind, Span, lines};
use swemill_task::TestId;

use super::project::{Place, Project};

/// A larger feature is most of a project, and no statement has room for it.
const MOST_LINES: usize = 700;
/// A longer statement with no name does more than register a feature.
const REGISTRATION_LINES: usize = 6;

/// The source of a feature.
pub struct Extent {
    pub declarations: BTreeSet<Place>,
    /// Those that it was grown from, and that depend on them. The others are their helpers.
    pub main: BTreeSet<Place>,
    /// Those whose names are left nowhere.
    pub named: BTreeSet<Place>,
    pub lines: usize,
}

/// The test code that names some declarations, itself or through helpers.
#[derive(Default)]
pub struct TestUse {
    pub tests: BTreeSet<TestId>,
    pub helpers: BTreeSet<Place>,
}

impl Extent {
    /// `None` if the rest of the project cannot do without the seeds.
    pub fn grow(project: &Project<'_>, seeds: &BTreeSet<Place>) -> Option<Self> {
        let mut extent = Self {
            declarations: BTreeSet::new(),
            main: BTreeSet::new(),
            named: BTreeSet::new(),
            lines: 0,
        };
        extent.add_with_dependents(project, seeds.iter().copied().collect())?;
        extent.main = extent.declarations.clone();
        while let Some(helper) = extent.next_helper(project) {
            extent.add_with_dependents(project, vec![helper])?;
        }
        let inner =
            Vec::from_iter(extent.declarations.iter().copied().filter(|it| {
                project.lineage(*it).skip(1).any(|it| extent.declarations.contains(&it))
            }));
        inner.iter().for_each(|it| _ = extent.declarations.remove(it));
        extent.lines = extent.declarations.iter().map(|it| size(project, *it)).sum();
        Some(extent)
    }

    pub fn holds(&self, project: &Project<'_>, declaration: Place) -> bool {
        project.lineage(declaration).any(|it| self.declarations.contains(&it))
    }

    /// Whether it takes most of a class's methods, and leaves the class.
    pub fn leaves_a_shell(&self, project: &Project<'_>) -> bool {
        let mut taken = BTreeMap::<_, usize>::new();
        for place in &self.declarations {
            let class = project
                .lineage(*place)
                .nth(1)
                .filter(|it| !project.declaration(*it).name.is_empty());
            class.into_iter().for_each(|it| *taken.entry(it).or_default() += size(project, *place));
        }
        taken.into_iter().any(|(class, lines)| 2 * lines > size(project, class))
    }

    fn add_with_dependents(&mut self, project: &Project<'_>, mut open: Vec<Place>) -> Option<()> {
        // A member with a common name can go only with its type, which may yet turn out to go.
        let mut owed = Vec::new();
        while let Some(place) = open.pop() {
            if self.holds(project, place) {
                continue;
            }
            self.declarations.insert(place);
            self.lines += size(project, place);
            if self.lines > MOST_LINES {
                return None;
            } else if !is_traceable(project, place) {
                continue;
            }
            self.named.insert(place);
            let twins = project.defining(&project.declaration(place).name).iter().copied();
            open.extend(twins.filter(|it| is_twin(project, *it, place)));
            for mention in project.uses(place) {
                let holder = project.holder(mention);
                let (own, declaration) = (project.mention(mention), project.declaration(holder));
                let is_passed_on = matches!(
                    declaration.kind,
                    DeclarationKind::Import | DeclarationKind::Boilerplate
                );
                if !project.is_source(holder) || is_passed_on || own.piece.is_some() {
                    continue;
                }
                let adds_to_it = declaration.header.contains(&own.span.start)
                    && (declaration.receiver.is_some() && declaration.name.is_empty()
                        || declaration
                            .receiver
                            .as_ref()
                            .is_some_and(|it| it.contains(&own.span.start)));
                let is_registration =
                    declaration.name.is_empty() && size(project, holder) <= REGISTRATION_LINES;
                match adds_to_it || is_registration || is_traceable(project, holder) {
                    true => open.push(holder),
                    false => owed.push(holder),
                }
            }
        }
        owed.into_iter().all(|it| self.holds(project, it)).then_some(())
    }

    /// A declaration that only the feature uses, and that nobody else has reason to.
    fn next_helper(&self, project: &Project<'_>) -> Option<Place> {
        let mut seen = BTreeSet::new();
        let names = self.declarations.iter().flat_map(|place| {
            let file = &project.files[place.file];
            file.parts
                .mentions_in(&project.declaration(*place).span)
                .iter()
                .map(|it| &file.text[it.span.clone()])
        });
        let mut used =
            names.filter(|it| seen.insert(*it)).flat_map(|it| project.defining(it)).copied();
        used.find(|helper| {
            !self.holds(project, *helper)
                && is_traceable(project, *helper)
                && self.is_sole_user(project, *helper)
        })
    }

    fn is_sole_user(&self, project: &Project<'_>, helper: Place) -> bool {
        let declaration = project.declaration(helper);
        let adds_to_it = |it: Place| {
            let receiver = project.declaration(it).receiver.clone().unwrap_or_default();
            lines::words(&project.files[it.file].text[receiver])
                .any(|word| word == declaration.name)
        };
        let (mut is_used, mut is_exported) = (false, false);
        for holder in project.uses(helper).map(|it| project.holder(it)) {
            if self.holds(project, holder) {
                is_used = true;
            } else if !project.is_source(holder) {
                is_exported = true;
            } else if project.declaration(holder).kind != DeclarationKind::Import
                && !project.lineage(holder).any(|it| it == helper || adds_to_it(it))
            {
                return false;
            }
        }
        // What tests call in public is a feature of its own.
        is_used && !(is_exported && declaration.is_public)
    }

    /// The spans of its source, by file.
    pub fn spans<'p>(&self, project: &Project<'p>) -> BTreeMap<&'p str, Vec<Span>> {
        let mut spans = BTreeMap::<_, Vec<_>>::new();
        for place in &self.declarations {
            spans
                .entry(project.files[place.file].path)
                .or_default()
                .push(project.declaration(*place).span.clone());
        }
        spans
    }

    /// The test code that names any of it.
    pub fn tests(&self, project: &Project<'_>) -> TestUse {
        TestUse::of(project, self.named.iter().flat_map(|it| project.uses(*it)).collect())
    }

    /// The test code that needs one of its private names, which a right solution need not have.
    pub fn private_tests(&self, project: &Project<'_>) -> TestUse {
        let private = self.named.iter().filter(|it| !project.declaration(**it).is_public);
        let mut mentions = Vec::from_iter(private.flat_map(|it| project.uses(*it)));
        let mut seen = BTreeSet::new();
        for place in &self.declarations {
            let file = &project.files[place.file];
            let inside = file.parts.mentions_in(&project.declaration(*place).span);
            let members = inside
                .iter()
                .filter(|it| it.qualifier.is_some())
                .map(|it| &file.text[it.span.clone()]);
            for name in members.filter(|it| seen.insert(*it)) {
                let defined = project.defining(name);
                let is_private =
                    file.language.manifest.removal.as_ref().is_some_and(|it| it.is_private(name))
                        || !defined.is_empty()
                            && defined.iter().all(|it| !project.declaration(*it).is_public);
                let all = project
                    .naming(name)
                    .iter()
                    .copied()
                    .filter(|it| project.mention(*it).qualifier.is_some());
                let is_elsewhere = |it: Place| project.is_source(it) && !self.holds(project, it);
                if is_private
                    && !all
                        .clone()
                        .map(|it| project.holder(it))
                        .chain(defined.iter().copied())
                        .any(is_elsewhere)
                {
                    mentions.extend(all);
                }
            }
        }
        TestUse::of(project, mentions)
    }
}

impl TestUse {
    fn of(project: &Project<'_>, mut open: Vec<Place>) -> Self {
        let mut found = Self::default();
        while let Some(mention) = open.pop() {
            let (holder, file) = (project.holder(mention), &project.files[mention.file]);
            let declaration = project.declaration(holder);
            let tests = Vec::from_iter(file.tests_at(project.mention(mention).span.start));
            let has_tests =
                file.tests.iter().any(|it| swemill_syntax::encloses(&declaration.span, &it.0));
            if !project.is_test_code(holder) || !tests.is_empty() {
                found.tests.extend(tests.into_iter().cloned());
            } else if has_tests {
                found.tests.extend(
                    file.tests_around(project.mention(mention).span.start).into_iter().cloned(),
                );
            } else if declaration.kind != DeclarationKind::Import {
                // A method goes with its class, if that holds no tests. A field goes alone.
                let goes_with_it = |it: &Place| {
                    let span = &project.declaration(*it).span;
                    declaration.is_member
                        && declaration.kind == DeclarationKind::Function
                        && !file.tests.iter().any(|test| swemill_syntax::encloses(span, &test.0))
                };
                let helper =
                    project.lineage(holder).take_while(goes_with_it).last().unwrap_or(holder);
                let is_field = declaration.is_member && declaration.kind == DeclarationKind::Other;
                if found.helpers.insert(helper) && !is_field {
                    let is_near = |it: &Place| {
                        it.file == helper.file || !project.declaration(helper).is_member
                    };
                    open.extend(project.uses(helper).filter(is_near));
                }
            }
        }
        found
    }
}

/// Its lines that are not blank.
pub fn size(project: &Project<'_>, place: Place) -> usize {
    let text = &project.files[place.file].text[project.declaration(place).span.clone()];
    text.split(|it| *it == b'\n').filter(|it| !lines::is_blank(it)).count()
}

/// Whether two declarations are overloads, or versions for different builds.
fn is_twin(project: &Project<'_>, a: Place, b: Place) -> bool {
    let key = |it: Place| project.files[it.file].parts.key(it.at, &project.files[it.file].text);
    a.file == b.file && key(a) == key(b)
}

/// Whether a declaration's uses can be told by its name.
pub fn is_traceable(project: &Project<'_>, place: Place) -> bool {
    let declaration = project.declaration(place);
    let is_implicit = declaration.name.ends_with(b"__")
        || swemill_statement::CONSTRUCTORS.iter().any(|it| it.as_bytes() == declaration.name);
    let mut members =
        project.defining(&declaration.name).iter().filter(|it| project.declaration(**it).is_member);
    !declaration.name.is_empty()
        && !is_implicit
        && (!declaration.is_member || members.all(|it| is_twin(project, *it, place)))
}
