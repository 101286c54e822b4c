//! Which tests reach which code on the solved tree, and so which tests an edit can affect.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::{Range, RangeInclusive};

use serde::{Deserialize, Serialize};

use crate::TestId;

#[derive(Default, Serialize, Deserialize)]
pub struct Coverage {
    /// Every stable passing test is in one, and one that others need is in theirs too. Empty if no selection is safe.
    pub groups: Vec<Group>,
    /// By source file.
    pub regions: BTreeMap<String, Vec<Region>>,
}

/// Tests that pass in a process of their own. Most are a single test.
#[derive(Clone, Serialize, Deserialize)]
pub struct Group {
    pub tests: Vec<TestId>,
    pub seconds: f64,
    /// Whether it runs code where nothing watches, so that any edit can affect it.
    pub is_opaque: bool,
    /// Whether some of its tests may need the others.
    pub is_dependent: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Region {
    pub span: Range<usize>,
    pub role: Role,
    /// The groups that run it during a test.
    pub ran: Groups,
    /// The groups that run it before their tests start.
    pub loaded: Groups,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// A function's body, of which only the entry is watched.
    Body,
    /// A statement in a function, or the first line of a compound one.
    Inner,
    /// The same outside any function.
    Outer,
    /// The decorators and signature of a function. `owner` is its class, or else itself.
    Header { function: Range<usize>, owner: Range<usize> },
    /// The whole file, for the tests that read it as text.
    Text,
}

/// Positions in [`Coverage::groups`], as runs from a first to a last. Neighbours reach much the same.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Groups(Vec<[usize; 2]>);

impl Groups {
    /// Groups are added in their order.
    pub fn add(&mut self, groups: RangeInclusive<usize>) {
        match self.0.last_mut() {
            Some([_, last]) if *last + 1 >= *groups.start() => *last = *groups.end(),
            _ => self.0.push([*groups.start(), *groups.end()]),
        }
    }

    fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(|[first, last]| *first..=*last)
    }
}

/// How an edit's code comes to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Only when a test calls it.
    Called,
    /// Before a test starts, or in a way that coverage does not show.
    Loaded,
    /// It changes what a module or a class defines.
    Defined,
}

impl Region {
    pub fn new(span: Range<usize>, role: Role) -> Self {
        Self { span, role, ran: Groups::default(), loaded: Groups::default() }
    }

    pub fn is_reached(&self) -> bool {
        !self.ran.0.is_empty() || !self.loaded.0.is_empty()
    }

    fn touches(&self, edit: &Range<usize>) -> bool {
        self.span.start < edit.end && edit.start < self.span.end || holds(&self.span, edit)
    }
}

fn holds(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

impl Coverage {
    /// The positions of the groups that run a function's body, and whether it can run before any test.
    pub fn runners(&self, path: &str, body: &Range<usize>) -> (BTreeSet<usize>, bool) {
        let regions = self.regions.get(path).map_or(&[][..], Vec::as_slice);
        let own = || {
            regions
                .iter()
                .filter(|it| matches!(it.role, Role::Body | Role::Inner) && it.touches(body))
        };
        (
            own().flat_map(|it| it.ran.iter()).collect(),
            own().next().is_none() || own().any(|it| !it.loaded.0.is_empty()),
        )
    }

    /// Whether it tells which statements a test runs, and not only which functions or files.
    pub fn follows_statements(&self) -> bool {
        let has_inner = self.regions.values().flatten().any(|it| it.role == Role::Inner);
        let alone = self.groups.iter().filter(|it| it.tests.len() == 1).count();
        has_inner && 2 * alone > self.groups.len()
    }

    /// For each test, the regions that it runs among those that `is_wanted`, each as a number.
    pub fn reached(
        &self,
        is_wanted: impl Fn(&str, &Range<usize>) -> bool,
    ) -> BTreeMap<&TestId, BTreeSet<usize>> {
        let all = self.regions.iter().flat_map(|(path, own)| own.iter().map(move |it| (path, it)));
        let wanted = all.filter(|(path, it)| {
            matches!(it.role, Role::Body | Role::Inner) && is_wanted(path, &it.span)
        });
        let mut reached = BTreeMap::<_, BTreeSet<_>>::new();
        for (number, (_, region)) in wanted.enumerate() {
            for test in
                region.ran.iter().filter_map(|at| self.groups.get(at)).flat_map(|it| &it.tests)
            {
                reached.entry(test).or_default().insert(number);
            }
        }
        reached
    }

    /// The same as [`Self::affected`], for several edits at once.
    pub fn affected_by_any(&self, edits: &[(String, Range<usize>)]) -> (Vec<&Group>, Reach) {
        let each = Vec::from_iter(edits.iter().map(|(path, edit)| self.affected(path, edit)));
        let chosen = HashSet::<_>::from_iter(
            each.iter().flat_map(|it| &it.0).map(|it| std::ptr::from_ref(*it)),
        );
        let groups = self.groups.iter().filter(|it| chosen.contains(&std::ptr::from_ref(*it)));
        (groups.collect(), each.iter().map(|it| it.1).max().unwrap_or(Reach::Called))
    }

    /// The groups that an edit of `path` can affect, in order, and how it comes to run.
    pub fn affected(&self, path: &str, edit: &Range<usize>) -> (Vec<&Group>, Reach) {
        let regions = self.regions.get(path).map_or(&[][..], Vec::as_slice);
        let touched = || regions.iter().filter(|it| it.touches(edit));
        let is_known = touched().any(|it| match it.role {
            Role::Body => holds(&it.span, edit),
            Role::Text => false,
            _ => true,
        });
        if !is_known {
            return (self.groups.iter().collect(), Reach::Loaded);
        }
        let (mut chosen, mut reach) = (vec![false; self.groups.len()], Reach::Called);
        let mut choose = |region: &Region| {
            let groups = region.ran.iter().chain(region.loaded.iter());
            groups.for_each(|at| chosen.get_mut(at).into_iter().for_each(|it| *it = true));
        };
        let mut scopes = BTreeSet::new();
        for region in touched() {
            match &region.role {
                Role::Header { function, owner } => {
                    let is_removed = !holds(&region.span, edit);
                    let scope = if is_removed { owner } else { function };
                    let is_inside = |it: &&Region| it.role == Role::Inner && holds(scope, &it.span);
                    let is_new = scopes.insert((scope.start, scope.end));
                    regions.iter().filter(|_| is_new).filter(is_inside).for_each(&mut choose);
                    // Any test that has loaded a method can look for it, and never call its class.
                    if is_removed {
                        choose(region);
                    }
                    reach = if is_removed || reach == Reach::Defined {
                        Reach::Defined
                    } else {
                        Reach::Loaded
                    };
                }
                role => {
                    choose(region);
                    let is_early = *role == Role::Outer || region.loaded.iter().next().is_some();
                    if is_early && reach == Reach::Called {
                        reach = Reach::Loaded;
                    }
                }
            }
        }
        let groups = self.groups.iter().zip(chosen).filter(|(it, chosen)| *chosen || it.is_opaque);
        (groups.map(|(group, _)| group).collect(), reach)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edit_selects_those_that_reach_it_and_all_where_nothing_was_watched() {
        let group = |name: &str| Group {
            tests: vec![TestId(name.into())],
            seconds: 0.0,
            is_opaque: name == "opaque",
            is_dependent: false,
        };
        let region = |span, role, ran: &[usize], loaded: &[usize]| {
            let mut region = Region::new(span, role);
            ran.iter().for_each(|it| region.ran.add(*it..=*it));
            loaded.iter().for_each(|it| region.loaded.add(*it..=*it));
            region
        };
        let header = |function| Role::Header { function, owner: 0..40 };
        let regions = vec![
            region(0..10, header(0..20), &[], &[0, 1, 2]),
            region(10..20, Role::Inner, &[0], &[]),
            region(20..30, header(20..40), &[], &[0, 1, 2]),
            region(30..40, Role::Inner, &[], &[1]),
            region(50..60, Role::Body, &[], &[]),
        ];
        let coverage = Coverage {
            groups: ["a", "b", "c", "opaque"].map(group).into(),
            regions: [("file".to_owned(), regions)].into(),
        };
        for (edit, tests, reach) in [
            (20..20, "a b opaque", Reach::Loaded),
            (12..14, "a opaque", Reach::Called),
            (32..34, "b opaque", Reach::Loaded),
            (2..4, "a opaque", Reach::Loaded),
            (0..20, "a b c opaque", Reach::Defined),
            (52..54, "opaque", Reach::Called),
            (45..65, "a b c opaque", Reach::Loaded),
        ] {
            let (groups, found) = coverage.affected("file", &edit);
            let names = Vec::from_iter(groups.iter().map(|it| it.tests[0].as_str()));
            assert_eq!((&*names.join(" "), found), (tests, reach), "{edit:?}");
        }
    }
}
