//! Running work on threads whose stacks are large enough for any input within the limits. Where
//! address space is too short for those, it runs on the caller's thread.

use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::{Mutex, PoisonError};

/// Only the pages that are touched cost memory.
const STACK_BYTES: usize = 256 << 20;

fn pool(threads: usize) -> Option<ThreadPool> {
    ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build().ok()
}

pub(crate) fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    match pool(1) {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

/// `work` applied to each item and its number. Jobs start in the order of `queue`, and the results
/// are in that of the numbers.
pub(crate) fn map<T: Send, R: Send>(
    queue: Vec<(usize, T)>,
    threads: Option<usize>,
    work: impl Fn(usize, T) -> R + Sync,
) -> Vec<R> {
    let available = || std::thread::available_parallelism().map_or(1, usize::from);
    let threads = threads.unwrap_or_else(available).min(queue.len());
    let queue = Mutex::new(queue.into_iter());
    let drain = || -> Vec<(usize, R)> {
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        std::iter::from_fn(next).map(|(number, item)| (number, work(number, item))).collect()
    };
    let mut results = match Some(threads).filter(|&threads| threads > 1).and_then(pool) {
        Some(pool) => pool.broadcast(|_| drain()).into_iter().flatten().collect(),
        None => drain(),
    };
    results.sort_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}
