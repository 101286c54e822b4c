//! Divides tasks into splits that share no repository, or no function.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::Result;
use swemill_task::{BadInput, digest, refuse};

use crate::Export;
use crate::selection::project;

#[derive(Clone, Copy)]
pub enum Grouping {
    Repository,
    Function,
}

/// Each split's name and weight.
#[derive(Clone, Debug)]
pub struct Shares(BTreeMap<String, f64>);

impl FromStr for Shares {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        let mut shares = BTreeMap::new();
        for part in text.split(',') {
            let (name, weight) = part.split_once('=').unwrap_or((part, "1"));
            let (name, weight) =
                (name.trim(), weight.trim().trim_end_matches('%').parse().unwrap_or(0.0));
            let is_name = !name.is_empty()
                && name != "all"
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !(is_name && weight > 0.0 && weight < 1e15)
                || shares.insert(name.to_owned(), weight).is_some()
            {
                refuse!("give each split once, with its share, as in `train=90,test=10`");
            }
        }
        Ok(Self(shares))
    }
}

impl Shares {
    /// A split for each group, given the groups' sizes. Large groups are placed first, each where
    /// most is lacking, and no split stays empty.
    fn assign<'a>(&self, sizes: &'a BTreeMap<String, usize>) -> BTreeMap<&'a str, &str> {
        let scale = sizes.values().sum::<usize>() as f64 / self.0.values().sum::<f64>();
        let mut lacking: Vec<_> =
            self.0.iter().map(|(name, weight)| (name.as_str(), weight * scale, true)).collect();
        let mut groups: Vec<_> = sizes.iter().collect();
        groups.sort_by_cached_key(|(key, size)| (std::cmp::Reverse(**size), digest([key])));
        let mut assigned = BTreeMap::new();
        for (index, (key, size)) in groups.iter().enumerate() {
            let is_needed = groups.len() - index <= lacking.iter().filter(|it| it.2).count();
            let open = lacking.iter_mut().filter(|(.., is_empty)| *is_empty || !is_needed);
            if let Some((name, lack, is_empty)) = open.max_by(|a, b| a.1.total_cmp(&b.1)) {
                (*lack, *is_empty) = (*lack - **size as f64, false);
                assigned.insert(key.as_str(), *name);
            }
        }
        assigned
    }
}

impl Export<'_> {
    pub fn split(&mut self, shares: &Shares, grouping: Grouping) -> Result<()> {
        let (mut keys, mut sizes) = (Vec::new(), BTreeMap::new());
        self.each(|task, _| {
            let mut key = project(&self.environment(task)?.repository.name);
            if let Grouping::Function = grouping {
                // An edit to a class can move or remove any of its methods, so they stay together.
                let file = task.origin.path.rsplit('/').next().unwrap_or_default();
                key += &format!(
                    "/{file}/{}",
                    task.origin.entity.split(['.', ':']).next().unwrap_or_default()
                );
            }
            *sizes.entry(key.clone()).or_default() += 1;
            keys.push(key);
            Ok(())
        })?;
        if sizes.len() < shares.0.len() {
            let advice = match grouping {
                Grouping::Repository => "repositories. Add some, or pass --split-by function",
                Grouping::Function => "functions",
            };
            refuse!("there are more splits than {advice}.");
        }
        let assigned = shares.assign(&sizes);
        self.tasks
            .iter_mut()
            .zip(keys)
            .for_each(|((_, split), key)| *split = assigned[&*key].to_owned());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_come_near_their_shares_and_none_is_empty() {
        let shares: Shares = "train=90, test=10%".parse().unwrap();
        let in_test = |sizes: &[usize]| -> usize {
            let sizes =
                sizes.iter().enumerate().map(|(index, size)| (index.to_string(), *size)).collect();
            shares.assign(&sizes).iter().filter(|it| *it.1 == "test").map(|it| sizes[*it.0]).sum()
        };
        assert_eq!((in_test(&[1; 100]), in_test(&[50, 3]), in_test(&[5, 5, 5])), (10, 3, 5));
        for text in ["", "a=0", "a=1,a=2", "../a=1", "a=NaN", "a=inf"] {
            assert!(text.parse::<Shares>().is_err(), "{text}");
        }
    }
}
