//! Running clang's front end, so that it cleans up the code and leaves every loop to heliac.

use super::flags::is_listed;
use super::job::Job;
use super::options::{self, Verdict};
use super::{Driver, Input, Language, Mode, toolchain};
use crate::files::Scratch;
use crate::pipeline::Settings;
use crate::{Error, files};
use std::io::IsTerminal;
use std::path::Path;

/// Makes the front end record source locations, without debugging data.
pub(super) const LOCATIONS: &str = "-Rpass=^$";

/// The options by which the front end writes a file about the source.
pub(super) const SIDE_FILES: &str = "-ftime-trace* -serialize-diagnostic-file=* -stats-file=*";

/// The masked load, and the name under which clang's optimiser does not know it.
const MASKED_LOAD: (&str, &str) = ("@llvm.masked.load.", "@heliac.hidden.masked.load.");

/// Without this, a variable in memory has a record for each store in place of one.
const DECLARED_VARIABLES: &str = "-fexperimental-assignment-tracking=disabled";

const GENERAL_REGISTERS: &str = ",+general-regs-only";

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
}

/// Whether clang 22 could fold `select(mask, masked.load(.., mask), other)` into one load. It puts
/// that load at the place of the `select`, even past a store to the same memory.
fn may_fold_masked_load(ir: &str) -> bool {
    let chooses_lanes = |line: &str| {
        line.contains(" x i1> ") && (line.contains("= select ") || line.contains("ext <"))
    };
    ir.contains(MASKED_LOAD.0) && ir.lines().any(chooses_lanes)
}

/// Makes each masked load a call of an unknown function, which has the same effects and price.
fn hide_masked_loads(ir: &str) -> String {
    let hide = |line: &str| {
        let is_declaration = line.starts_with("declare ") && line.contains(MASKED_LOAD.0);
        let price = if is_declaration { " \"call-inline-cost\"=\"5\"" } else { "" };
        format!("{}{price}\n", line.replace(MASKED_LOAD.0, MASKED_LOAD.1))
    };
    ir.lines().map(hide).collect()
}

/// Spells `target("general-regs-only")` as the attribute that clang's inliner hands on to callers.
fn mark_general_registers(ir: &str) -> String {
    let mark =
        |line: &str| match line.starts_with("attributes #") && line.contains(GENERAL_REGISTERS) {
            true => line.replacen("{ ", "{ noimplicitfloat ", 1).replace(GENERAL_REGISTERS, ""),
            false => line.to_owned(),
        };
    ir.split_inclusive('\n').map(mark).collect()
}

/// The IR that clang must optimise in the place of `ir`, if it would get that wrong.
fn guide_optimiser(ir: &str) -> Option<String> {
    let marked = ir.contains(GENERAL_REGISTERS).then(|| mark_general_registers(ir));
    match may_fold_masked_load(ir) {
        true => Some(hide_masked_loads(marked.as_deref().unwrap_or(ir))),
        false => marked,
    }
}

/// Adds what the debugging data needs to know of the source's assignments. IR that heliac cannot
/// read before it is optimised has something in dead code that heliac refuses.
fn with_outlines(mut optimised: String, unoptimised: &str) -> String {
    if optimised.contains("#dbg_")
        && let Ok(module) = heliac_ir::read_module(unoptimised)
    {
        heliac_codegen::add_outlines(&mut optimised, &module);
    }
    optimised
}

impl Driver {
    /// What clang would run to make `output` from `input`, if heliac can do all that it asks for.
    pub fn job(&self, input: &Input, output: Option<&Path>, extra: &[&str]) -> Result<Job, Error> {
        if !files::is_standard_stream(&input.path)
            && let Err(why) = input.path.metadata()
        {
            return Err(Error::input(format!("cannot read `{}`: {why}", input.path.display())));
        }
        let mut clang = self.clang_warning_of_unused_flags();
        let has_colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        if has_colour && !self.invocation.gives("-fno-color-diagnostics -fdiagnostics-color*") {
            clang.arg("-fcolor-diagnostics");
        }
        clang.args(extra).args(match self.invocation.mode {
            Mode::Assembly => Some("-S"),
            Mode::Link => None,
            Mode::Object | Mode::Query => Some("-c"),
        });
        clang.args(output.iter().flat_map(|output| ["-o".as_ref(), output.as_os_str()]));
        let is_ir = input.language == Language::Ir;
        match is_ir {
            true => _ = clang.args(["-x", "c", "-"]),
            false => input.add_to(&mut clang),
        }
        let job = Job::ask(&mut clang, is_ir);
        let options: Vec<String> = job.iter().flat_map(Job::options).collect();
        self.invocation.refuse(options.iter().flat_map(|option| self.refusals_of(option)))?;
        job
    }

    /// The user's flags behind an option that cannot be honoured, with what they ask for.
    fn refusals_of(&self, option: &str) -> Vec<(String, &'static str)> {
        let (flags, what) = match options::verdict(option) {
            // Without a file, the trace is named after the front end's output, which is a pipe.
            _ if option == "-ftime-trace" => ("", "a time trace from a clang before 17"),
            Verdict::Refused(row) => (row.flags, row.what),
            // The tables are clang 22's. What only an older one has is its front end's.
            Verdict::Unknown if self.toolchain.version >= 22 => ("", "an unknown kind of code"),
            _ => return Vec::new(),
        };
        let words = self.invocation.compiler.iter().map(|word| word.to_string_lossy());
        let mut named: Vec<_> =
            words.filter(|word| is_listed(flags, word)).map(|word| (word.into(), what)).collect();
        if named.is_empty() {
            named.push((option.into(), what));
        }
        named
    }

    /// The settings, with those of the job's options that leave no trace in the IR.
    pub fn settings_for(&self, job: &Job, mut settings: Settings) -> Settings {
        settings.ignore_unroll_marks = !self.toolchain.can_disable_passes();
        if let Some(level) = job.options().rev().find_map(|option| super::level_of(&option)) {
            settings.optimiser.level = level;
        }
        settings.object.function_sections = job.has("-ffunction-sections");
        settings.object.data_sections = job.has("-fdata-sections");
        settings.object.stack_sizes = job.has("-fstack-size-section");
        settings.emulated_tls = job.has("-femulated-tls");
        let is_pic = job.has("-mrelocation-model=pic");
        let models = [
            ("ropi", job.has("-mrelocation-model=ropi*")),
            ("rwpi", job.has("-mrelocation-model=rwpi -mrelocation-model=ropi-rwpi")),
            ("pic", is_pic),
            ("single-pic-base", is_pic && self.invocation.has_single_pic_base()),
        ];
        let chosen = models.into_iter().filter(|(_, is_chosen)| *is_chosen);
        settings.features.extend(chosen.map(|(name, _)| format!(",+heliac-{name}")));
        settings.object.no_shared_base =
            job.has("-mno-global-merge -mllvm=-arm-global-merge=false");
        settings.object.no_bss = job.has("-fno-zero-initialized-in-bss");
        settings
    }

    /// For a clang that gets some of Helium's intrinsics wrong: a folder with a mended copy of its
    /// header, and the value of `-remap-file` that puts the copy in the header's place.
    fn mended_header(&self, job: &Job) -> Result<Option<(Scratch, String)>, Error> {
        // `launch` may have replaced the header already, by a copy that needs the same.
        let replaced = job
            .options()
            .filter(|text| text.starts_with("-remap-file="))
            .find_map(|text| Some(text.split_once("arm_mve.h;")?.1.to_owned()));
        // A precompiled header insists on the files that it was made from.
        if self.toolchain.version >= 20
            || !job.has("-target-feature=+mve*")
            || job.has("-include-pch")
        {
            return Ok(None);
        }
        let folder =
            job.options().find_map(|text| Some(text.strip_prefix("-resource-dir=")?.to_owned()));
        let header = format!("{}/include/arm_mve.h", folder.unwrap_or_default());
        let Some(text) = files::read_source(replaced.as_ref().unwrap_or(&header).as_ref()) else {
            return Ok(None);
        };
        let scratch = Scratch::new()?;
        let copy = scratch.path("arm_mve.h");
        files::write_output(&copy, (text + include_str!("../../runtime/mve_mends.h")).as_bytes())?;
        Ok(Some((scratch, format!("{header};{}", copy.display()))))
    }

    /// IR that was merged from several files, cleaned up as that of one file is.
    pub(super) fn optimise(&self, job: &Job, ir: &str) -> Result<String, Error> {
        let output = ["-w", "-emit-llvm", "-o", "-", DECLARED_VARIABLES];
        let mut clang =
            job.command(&[&self.toolchain.front_end_flags(), &output[..]].concat(), true);
        let guided = guide_optimiser(ir);
        let ir = self.execute(&mut clang, Some(guided.as_deref().unwrap_or(ir).as_bytes()))?;
        Ok(text(ir).replace(MASKED_LOAD.1, MASKED_LOAD.0))
    }

    /// The IR of a job's source, cleaned up by clang but with its loops as they were written.
    pub fn front_end(&self, job: &Job, extra: &[&str]) -> Result<String, Error> {
        let job = job
            .clone()
            .without("-vectorize-loops -vectorize-slp -emit-obj -S -o=* -split-dwarf-output=*");
        let mended = self.mended_header(&job)?;
        let remap = mended.iter().flat_map(|(_, files)| ["-remap-file", files]).collect::<Vec<_>>();
        let output = ["-emit-llvm", "-o", "-"];
        let mut flags = [&self.toolchain.front_end_flags(), &remap[..], extra, &output].concat();
        flags.extend((self.toolchain.version >= 22).then_some(DECLARED_VARIABLES));
        let level = job.options().rev().find(|option| option.starts_with("-O"));
        let is_for_debugger = level.as_deref() == Some("-Og");
        flags.extend(is_for_debugger.then_some("-fno-optimize-sibling-calls"));
        let run = |job: &Job, more: &[&str], ir: Option<&[u8]>| {
            self.execute(&mut job.command(&[&flags, more].concat(), ir.is_some()), ir).map(text)
        };
        let advise = |error: Error| match self.invocation.has_own_headers
            || toolchain::newlib_headers().is_some()
        {
            true => error,
            false => error.with_note(toolchain::NEWLIB_ADVICE),
        };
        if self.toolchain.version < 22 || level.is_none_or(|level| level == "-O0") {
            return run(&job, &[], None).map_err(advise);
        }
        // Optimised IR may show no trace of what went wrong, so the first pass writes its input.
        let scratch = Scratch::new()?;
        let folder = format!("-ir-dump-directory={}", scratch.path("ir").display());
        let keep = ["-mllvm", "-print-before=annotation2metadata", "-mllvm", &folder];
        let ir = run(&job, &keep, None).map_err(advise)?;
        let dumps = std::fs::read_dir(scratch.path("ir")).into_iter().flatten().flatten();
        let Some(unoptimised) = dumps.filter_map(|file| files::read_source(&file.path())).next()
        else {
            return Ok(ir);
        };
        let guide = |ir: &String| {
            let extended = is_for_debugger.then(|| super::homes::give_homes(ir));
            let profile = self.invocation.settings.profile.as_ref();
            let profiled =
                profile.and_then(|own| own.guide_inliner(extended.as_ref().unwrap_or(ir)));
            let changed = profiled.or(extended);
            guide_optimiser(changed.as_deref().unwrap_or(ir)).or(changed)
        };
        let Some(guided) = guide(&unoptimised) else { return Ok(with_outlines(ir, &unoptimised)) };
        let job = job.without(SIDE_FILES).without("-x=*");
        let ir = run(&job, &["-w"], Some(guided.as_bytes()))?;
        let [ir, guided] = [ir, guided].map(|text| text.replace(MASKED_LOAD.1, MASKED_LOAD.0));
        Ok(if is_for_debugger { ir } else { with_outlines(ir, &guided) })
    }
}
