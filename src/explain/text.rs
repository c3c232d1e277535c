//! The report for a terminal, in rustc's style.

use super::{Report, SourceLoop, Version};
use crate::error::printable;
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use heliac_opt::RemarkKind;
use std::io::IsTerminal;

fn render_loop(lp: &SourceLoop, renderer: &Renderer) -> String {
    let level = if lp.needs_attention() { Level::WARNING } else { Level::NOTE };
    let line = printable(lp.place.text.as_deref().unwrap_or_default());
    let start =
        line.char_indices().nth(lp.place.column as usize - 1).map_or(line.len(), |(at, _)| at);
    let end = line[start..]
        .find(|c: char| !c.is_alphanumeric())
        .map_or(line.len(), |length| start + length);
    let source =
        Snippet::source(&line).path(printable(&lp.place.file)).line_start(lp.place.line as usize);
    let mut group = Group::with_title(level.primary_title(printable(&lp.headline())))
        .element(source.annotation(AnnotationKind::Primary.span(start..end)));
    for note in lp.notes.iter().filter(|note| !note.is_lost_plan() && !note.is_detail()) {
        let name = match note.kind {
            RemarkKind::Passed => "done",
            RemarkKind::Missed => "missed",
            RemarkKind::Analysis => "note",
        };
        group = group.element(Level::NOTE.with_name(name).message(printable(&note.message)));
        if let Some(advice) = &note.advice {
            group = group.element(Level::HELP.message(printable(advice)));
        }
    }
    let is_telling = |(index, version): &(usize, &Version)| *index == 0 || version.is_innermost;
    for (_, version) in lp.versions.iter().enumerate().filter(is_telling) {
        let text = format!("{}, {}", version.title(), version.summary());
        group = group.element(Level::NOTE.with_name("code").message(text));
    }
    renderer.render(&[group]) + "\n\n"
}

pub(super) fn render(report: &Report) -> String {
    if report.loops.is_empty() {
        return "There are no loops to explain.\n".into();
    }
    let is_plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let in_colour = std::io::stdout().is_terminal() && !is_plain;
    let renderer = if in_colour { Renderer::styled() } else { Renderer::plain() };
    let loops: String = report.loops.iter().map(|lp| render_loop(lp, &renderer)).collect();
    format!("{loops}Cycles are modelled for the {}, not measured.\n", report.core)
}
