//! Questions from pods to the command, and its answers. They go through the store, which is all that both reach.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use swemill_task::{check_interrupt, locked};

use crate::ObjectStore;

/// How often each side looks, at first and at last.
const GLANCE: (Duration, Duration) = (Duration::from_millis(50), Duration::from_millis(500));
/// A command that has been killed can be repeated within this time, and its pods go on.
const PATIENCE: Duration = Duration::from_secs(2 * 3600);

pub struct Mailbox<'a> {
    store: &'a ObjectStore,
    questions: String,
    answers: String,
}

fn rest(since: Instant) {
    std::thread::sleep((since.elapsed() / 8).clamp(GLANCE.0, GLANCE.1));
}

impl<'a> Mailbox<'a> {
    /// That of the command which has the object at `key`.
    pub fn beside(store: &'a ObjectStore, key: &str) -> Self {
        let run = swemill_task::path::folder_of(key);
        Self { store, questions: format!("{run}questions/"), answers: format!("{run}answers/") }
    }

    pub fn ask(&self, question: &[u8]) -> Result<Vec<u8>> {
        let name = format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?);
        self.store.put_bytes(&format!("{}{name}", self.questions), question)?;
        let key = format!("{}{name}", self.answers);
        let asked = Instant::now();
        loop {
            rest(asked);
            if let Some(answer) = self.store.get_bytes(&key)? {
                return self.store.delete(&key).map(|()| answer);
            }
            check_interrupt()?;
            ensure!(asked.elapsed() < PATIENCE, "the command does not answer");
        }
    }

    /// Answers each question on a thread of its own, until `is_over` is set or one fails.
    pub fn serve(
        &self,
        answer: impl Fn(&[u8]) -> Result<Vec<u8>> + Sync,
        is_over: &AtomicBool,
    ) -> Result<()> {
        let taken = Mutex::new(HashSet::new());
        let failure = Mutex::new(Ok(()));
        let reply = |name: String| {
            let key = format!("{}{name}", self.questions);
            let send = || {
                // It can have been answered since it was listed.
                let Some(question) = self.store.get_bytes(&key)? else { return Ok(()) };
                self.store.put_bytes(&format!("{}{name}", self.answers), &answer(&question)?)?;
                self.store.delete(&key)
            };
            match send() {
                Ok(()) => _ = locked(&taken).remove(&name),
                failed => *locked(&failure) = failed,
            }
        };
        std::thread::scope(|scope| {
            let mut heard = Instant::now();
            while !is_over.load(Ordering::SeqCst) {
                std::mem::replace(&mut *locked(&failure), Ok(()))?;
                for name in self.store.list(&self.questions)? {
                    if locked(&taken).insert(name.clone()) {
                        heard = Instant::now();
                        scope.spawn(|| reply(name));
                    }
                }
                rest(heard);
            }
            Ok(())
        })
    }

    /// Removes what lost pods have left.
    pub(crate) fn clear(&self) -> Result<()> {
        for folder in [&self.questions, &self.answers] {
            self.store
                .list(folder)?
                .iter()
                .try_for_each(|it| self.store.delete(&format!("{folder}{it}")))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_question_gets_its_own_answer_and_nothing_is_left() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let store = ObjectStore::Folder(folder.path().to_owned());
        let mailbox = Mailbox::beside(&store, "runs/a/order");
        let is_over = AtomicBool::new(false);
        let answers = std::thread::scope(|scope| {
            scope.spawn(|| mailbox.serve(|it| Ok([it, it].concat()), &is_over));
            let mailbox = &mailbox;
            let askers = [b"a", b"b"].map(|it| scope.spawn(move || mailbox.ask(it).unwrap()));
            let answers = askers.map(|it| it.join().unwrap());
            is_over.store(true, Ordering::SeqCst);
            answers
        });
        assert_eq!(answers, [b"aa", b"bb"]);
        assert!(
            store.list("runs/a/questions/")?.is_empty()
                && store.list("runs/a/answers/")?.is_empty()
        );
        Ok(())
    }
}
