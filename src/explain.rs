//! `heliac explain`: what became of each loop, what it costs, and what to change.
//!
//! Remarks and the back end's reports are joined, by place, into one [`Report`], which is then
//! shown as text, as JSON or as a page.

mod html;
mod json;
mod text;

use crate::cc::{Driver, Invocation, Language};
use crate::error::Place;
use crate::pipeline::{FunctionReport, Goal, Outcome, Unit};
use crate::{Error, cli, files};
use clap::Args;
use heliac_codegen::LoopReport;
use heliac_ir::Origin;
use heliac_machine::{LoopKind, Unit as Pipe};
use heliac_opt::{Remark, RemarkKind};
use heliac_target::unknown_name;
use std::ffi::OsString;
use std::path::PathBuf;

pub(crate) const HELP: &str = "\
Other words are files and flags, as `heliac cc` takes them; the default level is -O3.

Examples:
  heliac explain fir.c
  heliac explain fir.c -ffast-math --function fir_f32
  heliac explain fir.c --html report.html";

#[derive(Args)]
pub(crate) struct ExplainOptions {
    /// Explain only this function; may be repeated
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    /// Print data in place of text
    #[arg(long)]
    json: bool,
    /// Write a self-contained page in place of text
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

/// How a remark starts that tells of a plan which was priced and not chosen.
const LOST_PLAN: &str = "rejected";

struct Report {
    core: &'static str,
    loops: Vec<SourceLoop>,
    /// The name and the assembly of each function that has a loop.
    listings: Vec<Listing>,
}

struct Listing {
    function: String,
    /// Each line of code, with the place in the source that it stands for.
    lines: Vec<(String, Option<(String, u32)>)>,
}

/// A loop as the user wrote it.
struct SourceLoop {
    function: String,
    place: Place,
    notes: Vec<Note>,
    /// The machine loops that it became, outer ones first, and then by the elements of a pass.
    versions: Vec<Version>,
}

struct Note {
    kind: RemarkKind,
    pass: &'static str,
    message: String,
    /// What to change.
    advice: Option<String>,
}

struct Version {
    report: LoopReport,
    is_innermost: bool,
    /// The place in the source of each of the report's instructions.
    places: Vec<Option<(String, u32)>>,
}

impl Note {
    fn new(remark: &Remark) -> Self {
        let refusal = remark.message.split_once("; ").filter(|_| {
            remark.kind != RemarkKind::Passed && !remark.message.starts_with(LOST_PLAN)
        });
        let (message, advice) =
            refusal.map_or((&*remark.message, None), |(cause, advice)| (cause, Some(advice)));
        Self {
            kind: remark.kind,
            pass: remark.pass,
            message: message.into(),
            advice: advice.map(str::to_owned),
        }
    }

    /// Whether the description of the code says the same for each version, and more exactly.
    fn is_detail(&self) -> bool {
        self.pass == "lsr" || self.pass == "hardware-loops" && self.kind != RemarkKind::Missed
    }

    fn is_lost_plan(&self) -> bool {
        self.message.starts_with(LOST_PLAN)
    }
}

fn unit_name(unit: Pipe) -> &'static str {
    match unit {
        Pipe::Scalar => "scalar",
        Pipe::LoadStore => "load/store",
        Pipe::VectorInteger => "vector integer",
        Pipe::Multiply => "multiply/float",
    }
}

fn counted(count: u32, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Version {
    /// What one pass does: iterations of the source's loop, or for a loop that came with its own
    /// `vctp`, lanes.
    fn elements(&self) -> u32 {
        self.report.iterations.or(self.report.lanes).unwrap_or(1)
    }

    fn cycles_per_element(&self) -> f64 {
        f64::from(self.report.cycles) / f64::from(self.elements())
    }

    fn bound_per_element(&self) -> f64 {
        f64::from(self.report.bound) / f64::from(self.elements())
    }

    fn form(&self) -> &'static str {
        match self.report.kind {
            LoopKind::Plain => "branch",
            LoopKind::Hardware => "low-overhead",
            LoopKind::TailPredicated => "tail-predicated",
        }
    }

    fn limit(&self) -> &'static str {
        self.report.limit.map_or("issue", unit_name)
    }

    fn title(&self) -> String {
        let work = match (self.is_innermost, self.report.has_vectors) {
            (false, _) => "outer",
            (true, true) => "vector",
            (true, false) => "scalar",
        };
        let form = if self.report.kind == LoopKind::Plain {
            String::new()
        } else {
            format!("{} ", self.form())
        };
        format!("{form}{work} loop")
    }

    /// Its cost, in one sentence.
    fn summary(&self) -> String {
        let report = &self.report;
        let (code, cycles) =
            (counted(report.insts.len() as u32, "instruction"), counted(report.cycles, "cycle"));
        let mut text = match self.is_innermost {
            false => format!("{code} and {cycles} a pass around its inner loops"),
            true => format!(
                "{code} and {cycles} for {}: {:.2} each, against a bound of {:.2} set by {}",
                counted(self.elements(), "element"),
                self.cycles_per_element(),
                self.bound_per_element(),
                report.limit.map_or("the number of instructions".into(), |unit| format!(
                    "the {} unit",
                    unit_name(unit)
                )),
            ),
        };
        text.extend(report.has_call.then_some(", not counting what it calls"));
        if report.write_backs > 0 && self.is_innermost {
            text +=
                &format!("; {} stepped by the accesses", counted(report.write_backs, "pointer"));
        }
        if report.spills > 0 {
            text += &format!("; {} of spilled registers", counted(report.spills, "transfer"));
        }
        text
    }
}

impl SourceLoop {
    fn main_version(&self) -> Option<&Version> {
        self.versions.first()
    }

    fn is_vectorised(&self) -> bool {
        self.versions.iter().any(|version| version.is_innermost && version.report.has_vectors)
            || self
                .notes
                .iter()
                .any(|note| note.kind == RemarkKind::Passed && note.pass == "vectorize")
    }

    /// Whether the user could gain by acting on it.
    fn needs_attention(&self) -> bool {
        let has_advice = |note: &Note| note.kind == RemarkKind::Missed && note.advice.is_some();
        !self.is_vectorised() && self.notes.iter().any(has_advice)
    }

    fn headline(&self) -> String {
        let outcome = match self.main_version() {
            None => "leaves no loop of its own in the code".into(),
            Some(version) if !version.is_innermost && self.is_vectorised() => {
                "runs across lanes".into()
            }
            Some(version) if !version.is_innermost => "is an outer loop".into(),
            Some(version) => {
                let state =
                    if version.report.has_vectors { "is vectorised" } else { "stays scalar" };
                let calls = if version.report.has_call { " plus its calls" } else { "" };
                format!("{state}: {:.2} cycles an element{calls}", version.cycles_per_element())
            }
        };
        format!("loop in `{}` {outcome}", self.function)
    }
}

/// What tells one source loop from another, and orders them.
fn key(origin: Origin) -> (u32, u32, u32) {
    origin.source.map_or((u32::MAX, origin.ir_line, 0), |at| (at.file, at.line, at.column))
}

fn loops_of(function: &FunctionReport, unit: &Unit, outcome: &Outcome) -> Vec<SourceLoop> {
    let remarks: Vec<&Remark> =
        outcome.remarks.iter().filter(|remark| remark.function == function.name).collect();
    let mut origins: Vec<Origin> = function.source_loops.clone();
    origins.sort_by_key(|&origin| key(origin));
    origins.dedup_by_key(|origin| key(*origin));
    // What is said of an operation belongs to the last loop that starts before it.
    let owner = |origin: Origin| {
        origins
            .iter()
            .rposition(|&start| key(start).0 == key(origin).0 && key(start) <= key(origin))
    };
    let describe = |(index, &origin): (usize, &Origin)| {
        let mut notes: Vec<Note> = Vec::new();
        for note in remarks
            .iter()
            .filter(|remark| owner(remark.origin) == Some(index))
            .map(|&remark| Note::new(remark))
        {
            if !notes.iter().any(|earlier| earlier.message == note.message) {
                notes.push(note);
            }
        }
        let reports = &function.code.loops;
        let version = |(number, report): (usize, &LoopReport)| Version {
            report: report.clone(),
            is_innermost: !reports.iter().any(|other| other.parent == Some(number)),
            places: report
                .insts
                .iter()
                .map(|inst| Some(file_and_line(outcome, inst.loc?.file, inst.loc?.line)))
                .collect(),
        };
        let own = reports
            .iter()
            .enumerate()
            .filter(|(_, report)| owner(report.origin) == Some(index) && !report.insts.is_empty());
        let mut versions: Vec<Version> = own.map(version).collect();
        versions.sort_by_key(|version| {
            (
                version.is_innermost,
                std::cmp::Reverse((version.elements(), version.report.has_vectors)),
            )
        });
        Some(SourceLoop {
            function: function.name.to_string(),
            place: unit.place(origin, &outcome.info)?,
            notes,
            versions,
        })
    };
    origins.iter().enumerate().filter_map(describe).collect()
}

fn file_and_line(outcome: &Outcome, file: u32, line: u32) -> (String, u32) {
    (files::short_name(&outcome.info.files[file as usize].path()), line)
}

/// The code of a function, with its `.loc` directives turned into places.
fn listing(function: &FunctionReport, outcome: &Outcome) -> Listing {
    let (mut lines, mut place) = (Vec::new(), None);
    for line in function.code.text.lines() {
        let mut words = line.split_whitespace();
        match words.next() {
            Some(".loc") => {
                let mut number = || words.next()?.parse::<u32>().ok();
                let known = |&(file, line): &(u32, u32)| {
                    line != 0 && (1..=outcome.info.files.len() as u32).contains(&file)
                };
                place = number()
                    .zip(number())
                    .filter(known)
                    .map(|(file, line)| file_and_line(outcome, file - 1, line));
            }
            Some(label) if label.ends_with(':') => lines.push((line.to_owned(), None)),
            Some(word) if !word.starts_with('.') => {
                let operands = line.trim_start()[word.len()..].trim();
                lines.push((format!("    {word:12} {operands}"), place.clone()))
            }
            _ => {}
        }
    }
    Listing { function: function.name.to_string(), lines }
}

/// Fails at the first innermost loop that is not tail-predicated, in the named functions or in all.
pub(crate) fn require_tail_predication(
    names: &[String],
    unit: &Unit,
    outcome: &Outcome,
) -> Result<(), Error> {
    let is_wanted = |function: &&FunctionReport| {
        let own = [function.name, outcome.info.source_name(function.name)];
        names.is_empty() || names.iter().any(|name| own.contains(&name.as_str().into()))
    };
    let falls_short = |lp: &SourceLoop| {
        lp.main_version().is_some_and(|main| main.is_innermost)
            && !lp.versions.iter().any(|version| version.report.kind == LoopKind::TailPredicated)
    };
    let functions = outcome.functions.iter().filter(is_wanted);
    let Some(lp) =
        functions.flat_map(|function| loops_of(function, unit, outcome)).find(falls_short)
    else {
        return Ok(());
    };
    let message = format!(
        "this loop in `{}` is not tail-predicated [--require-tail-predication]",
        lp.function
    );
    let causes = lp.notes.iter().filter(|note| {
        note.kind == RemarkKind::Missed
            || note.pass == "vectorize" && note.kind == RemarkKind::Passed
    });
    let causes = causes.flat_map(|note| [Some(&note.message), note.advice.as_ref()]).flatten();
    Err(causes.fold(Error::input(message).at(Some(lp.place.clone())), Error::with_note))
}

pub(crate) fn main(options: &ExplainOptions, words: &[OsString]) -> Result<(), Error> {
    let invocation = Invocation::parse(&[&["-O3".into()], words].concat())?;
    invocation.refusal()?;
    let is_code = |language| matches!(language, Language::C | Language::Cxx | Language::Ir);
    let inputs: Vec<_> = invocation.inputs.iter().filter(|input| is_code(input.language)).collect();
    if inputs.is_empty() {
        return Err(Error::input("no input is a C, C++ or LLVM IR file"));
    }
    let (mut report, mut names) =
        (Report { core: "", loops: Vec::new(), listings: Vec::new() }, Vec::new());
    for input in inputs {
        let mut settings = invocation.settings.clone();
        // IR needs no clang, and keeps the core that it names unless the flags name another.
        let ir = if input.language == Language::Ir {
            settings.cpu = invocation.stated_core()?;
            files::read_ir(&input.path)?
        } else {
            let driver = Driver::new(invocation.clone())?;
            settings = driver.settings.clone();
            driver.front_end(input, &["-gline-tables-only".into()])?
        };
        settings.wants_reports = true;
        let name = files::input_name(&input.path);
        let unit = Unit::new(&name, &ir);
        let outcome = cli::compile_unit(&unit, &settings, Goal::Assembly)?;
        invocation.warn_of_lost_helium(outcome.subtarget);
        report.core = outcome.subtarget.core.keyword();
        for function in &outcome.functions {
            let source_name = outcome.info.source_name(function.name);
            names.push(source_name.as_str());
            let is_named =
                |wanted: &String| [function.name, source_name].contains(&wanted.as_str().into());
            let mut loops = loops_of(function, &unit, &outcome);
            if options.function.iter().any(is_named) {
                names.push(function.name.as_str());
            } else if !options.function.is_empty() {
                continue;
            }
            report.listings.extend((!loops.is_empty()).then(|| listing(function, &outcome)));
            report.loops.append(&mut loops);
        }
    }
    if let Some(unknown) = options.function.iter().find(|wanted| !names.contains(&wanted.as_str()))
    {
        return Err(Error::input(unknown_name("function", unknown, names.into_iter()))
            .with_note("a function that was inlined is explained within its callers"));
    }
    if let Some(path) = &options.html {
        files::write_output(path, html::page(&report).as_bytes())?;
    }
    match (options.json, &options.html) {
        (true, _) => files::print(&json::document(&report)),
        (false, None) => files::print(&text::render(&report)),
        (false, Some(_)) => Ok(()),
    }
}
