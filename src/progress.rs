//! Doing many jobs at once, with a progress bar where standard error is a terminal.

use crate::error::printable;
use crate::{Error, ErrorKind, files, threads};
use indicatif::{ProgressBar, ProgressStyle};

/// `work` applied to each item, with the results in the items' order. Jobs start in that order.
pub(crate) fn map<T: Sync, R: Send>(
    title: &'static str,
    items: &[T],
    name: impl Fn(&T) -> String + Sync,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    if items.len() <= 1 {
        return items.iter().map(work).collect();
    }
    let style = ProgressStyle::with_template("{prefix} [{bar:30}] {pos}/{len} {wide_msg}");
    let style = style.expect("the template is valid").progress_chars("=> ");
    let bar = ProgressBar::new(items.len() as u64).with_style(style).with_prefix(title);
    let results = threads::map(items.iter().enumerate().collect(), None, |_, item| {
        bar.set_message(printable(&name(item)));
        let result = work(item);
        bar.inc(1);
        result
    });
    bar.finish_and_clear();
    results
}

/// The files of a build that could not be done, while the rest were.
#[derive(Default)]
pub(crate) struct Failures {
    pub files: Vec<String>,
    has_bug: bool,
}

impl Failures {
    /// Reports a failure, or passes on a success.
    pub fn sift<T>(&mut self, file: String, result: Result<T, Error>) -> Option<T> {
        let error = match result {
            Ok(done) => return Some(done),
            Err(error) => error,
        };
        self.has_bug |= error.kind() == ErrorKind::Internal;
        files::report(error.with_note(format!("`{file}` is left out")));
        self.files.push(file);
        None
    }

    /// How the command ends, after it has shown the rest.
    pub fn conclude(self) -> Result<(), Error> {
        let message = match self.files.len() {
            0 => return Ok(()),
            1 => "1 file is left out".to_owned(),
            count => format!("{count} files are left out"),
        };
        Err(if self.has_bug { Error::internal(message) } else { Error::input(message) })
    }
}

/// Shows that one long job is under way, until it is dropped.
pub(crate) fn spinner(message: String) -> ProgressBar {
    let bar = ProgressBar::new_spinner().with_message(printable(&message));
    bar.enable_steady_tick(std::time::Duration::from_millis(200));
    bar
}
