//! Why a command failed, and how that is shown.

use std::fmt::{self, Display};

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is wrong or not supported, or something that the command needs is missing.
    Input,
    /// A fault in heliac itself.
    Internal,
}

/// A failure. It displays as a compiler's message does, with its place and the text there.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    place: Option<Place>,
    notes: Vec<String>,
}

/// A place in a file, with the text of its line if that is known.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub file: String,
    pub line: u32,
    /// In characters, from 1.
    pub column: u32,
    pub text: Option<String>,
}

impl Place {
    /// A place in a source file. `column` counts bytes; 0 stands for the line's first word.
    pub fn in_file(path: &std::path::Path, line: u32, column: u32) -> Self {
        let (text, column) = crate::files::source_line(path, line, column);
        Self { file: crate::files::short_name(path), line, column, text }
    }
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    fn new(kind: ErrorKind, message: impl Display) -> Self {
        let message = message.to_string();
        Self(Box::new(Details { kind, message, place: None, notes: Vec::new() }))
    }

    pub(crate) fn input(message: impl Display) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    pub(crate) fn internal(message: impl Display) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    /// The failure of another program, which has said why itself.
    pub(crate) fn already_reported() -> Self {
        Self::input("")
    }

    pub(crate) fn at(mut self, place: Option<Place>) -> Self {
        self.0.place = place;
        self
    }

    pub(crate) fn with_note(mut self, note: impl Display) -> Self {
        self.0.notes.push(note.to_string());
        self
    }

    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }
}

impl std::error::Error for Error {}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { kind, message, place, notes } = &*self.0;
        let severity = if *kind == ErrorKind::Internal { "internal error" } else { "error" };
        let main = (!message.is_empty()).then(|| diagnostic(place.as_ref(), severity, message));
        let notes = notes.iter().map(|note| diagnostic(None, "note", note));
        f.write_str(&main.into_iter().chain(notes).collect::<Vec<_>>().join("\n"))
    }
}

/// Text with nothing left in it that a terminal would act on.
pub(crate) fn printable(text: &str) -> String {
    let visible = |c: char| match c {
        '\t' => ' ',
        _ if c.is_control() && c != '\n' => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    text.chars().map(visible).collect()
}

/// A message in clang's format, which editors know.
pub(crate) fn diagnostic(place: Option<&Place>, severity: &str, message: &str) -> String {
    /// The most characters that are shown on either side of the column.
    const CONTEXT: usize = 80;
    let Some(Place { file, line, column, text }) = place else {
        return printable(&format!("heliac: {severity}: {message}"));
    };
    let mut shown = format!("{file}:{line}:{column}: {severity}: {message}");
    if let Some(text) = text {
        let before = (*column as usize).saturating_sub(1);
        let hidden = before.saturating_sub(CONTEXT);
        let excerpt: String = text.chars().skip(hidden).take(2 * CONTEXT).collect();
        let margin = " ".repeat(line.to_string().len().max(5));
        shown += &format!("\n{line:>5} | {excerpt}\n{margin} | {}^", " ".repeat(before - hidden));
    }
    printable(&shown)
}
