//! Works on a list with several threads, and hands over the results in the list's order.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use anyhow::Result;
use swemill_task::check_interrupt;

/// What `take` sees does not depend on `jobs`, and so neither does what a command stores.
pub fn in_order<T: Sync, R: Send>(
    items: &[T],
    jobs: usize,
    work: impl Fn(&T) -> Result<R> + Sync,
    mut take: impl FnMut(&T, R) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let (next, work) = (&AtomicUsize::new(0), &work);
    let stop = || next.fetch_max(items.len(), Ordering::SeqCst);
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        for _ in 0..jobs.min(items.len()) {
            let (sender, span) = (sender.clone(), tracing::Span::current());
            scope.spawn(move || {
                let _span = span.entered();
                loop {
                    let index = next.fetch_add(1, Ordering::SeqCst);
                    let Some(item) = items.get(index) else { break };
                    let result = check_interrupt().map_err(Into::into).and_then(|()| work(item));
                    if result.is_err() {
                        stop();
                    }
                    let _ = sender.send((index, result));
                }
            });
        }
        drop(sender);
        let mut take_all = || {
            let (mut early, mut due) = (HashMap::new(), 0);
            for (index, result) in &receiver {
                early.insert(index, result);
                while let Some(result) = early.remove(&due) {
                    check_interrupt()?;
                    if take(&items[due], result?)?.is_break() {
                        return Ok(());
                    }
                    due += 1;
                }
            }
            Ok(())
        };
        let outcome = take_all();
        stop();
        outcome
    })
}
