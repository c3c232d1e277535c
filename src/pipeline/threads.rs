//! Running work on threads whose stacks are large enough for any input within the limits.

use std::panic::resume_unwind;
use std::sync::Mutex;
use std::thread::{self, Builder};

/// Only the pages that are touched cost memory.
const STACK_BYTES: usize = 256 << 20;

/// Runs `work` on a new thread, or on this one if none can be made.
pub(super) fn on_large_stack<T: Send>(work: impl Fn() -> T + Sync) -> T {
    thread::scope(|scope| match Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, &work) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
        Err(_) => work(),
    })
}

/// `work` applied to each item and its index, with the results in the items' order.
pub(super) fn map<T: Send, R: Send>(
    items: Vec<T>,
    threads: Option<usize>,
    work: impl Fn(usize, T) -> R + Sync,
) -> Vec<R> {
    let available = || thread::available_parallelism().map_or(1, usize::from);
    let threads = threads.unwrap_or_else(available).min(items.len());
    let queue = Mutex::new(items.into_iter().enumerate());
    let drain = || -> Vec<(usize, R)> {
        let next = || queue.lock().ok()?.next();
        std::iter::from_fn(next).map(|(index, item)| (index, work(index, item))).collect()
    };
    let mut results = thread::scope(|scope| {
        let spawn = |_| Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, drain).ok();
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        let mut results = drain();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
