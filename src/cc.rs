//! `heliac cc`: clang's command line, with heliac between clang's front end and its assembler.
//!
//! IR and assembly travel through pipes. Only linking needs temporary files.

mod arguments;
mod assembler;
pub(crate) mod database;
mod flags;
mod front_end;
mod gcc;
mod homes;
mod job;
mod link;
mod lto;
mod options;
mod side_files;
mod toolchain;
mod variant;

pub(crate) use arguments::{Input, Invocation, Language, Mode};
pub(crate) use toolchain::{
    GCC, Toolchain, ask, execute, header_flags_for_tools, newlib_headers, on_path,
};
pub(crate) use variant::{Signature, Variant, VariantIr};

use crate::error::diagnostic;
use crate::files::{self, Scratch};
use crate::pipeline::{Goal, Outcome, Settings, Unit};
use crate::{Error, ErrorKind, cli, stack};
use arguments::level_of;
use heliac_target::Subtarget;
use job::Job;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) const HELP: &str = "\
The target is arm-none-eabi, and the default core the Cortex-M55 with the hard-float ABI.
clang is the front end and the assembler; HELIAC_CLANG names the one to use.

Examples:
  heliac cc -O3 -c fir.c
  heliac cc -O3 -ffast-math -mcpu=cortex-m85 -S fir.c -o -
  heliac cc -Os -mcpu=cortex-m4 main.c startup.S -T board.ld -o firmware.elf";

pub(crate) fn main(words: &[OsString]) -> Result<(), Error> {
    let invocation = Invocation::parse(words)?;
    let version = concat!("heliac ", env!("CARGO_PKG_VERSION"));
    if invocation.wants_version {
        // Meson takes the first number here for clang's version, and chooses flags by it.
        let front_end =
            Toolchain::find().map_or_else(|_| "no front end".into(), |found| found.describe());
        return files::print(&format!(
            "heliac-cc with {front_end}\n{version}\nTarget: arm-none-eabi\n"
        ));
    }
    if invocation.verbose {
        files::report(version);
    } else if invocation.inputs.is_empty() && invocation.mode != Mode::Query {
        return Err(Error::input("no input files"));
    }
    Driver::new(invocation)?.run()
}

/// Compiles in place of another compiler, keeping to its ABI and its headers.
pub(crate) fn launch(compiler: &OsString, words: Vec<OsString>) -> Result<(), Error> {
    let scratch = Scratch::new()?;
    main(&gcc::translate(compiler, &words, &scratch)?)
}

/// Fails if an option's output is a source file, which happens when its value is left out.
pub(crate) fn protect_source(option: &str, output: &Path) -> Result<(), Error> {
    let is_rust = output.extension().is_some_and(|own| own == "rs");
    if output.is_file() && (is_rust || Input::new(output.into(), None).is_source()) {
        let name = output.display();
        return Err(Error::input(format!("`{option}` would overwrite the source file `{name}`"))
            .with_note(format!("the word after `{option}` names the file to write")));
    }
    Ok(())
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    let full = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    full(one) == full(other)
}

/// A command as a shell would take it.
fn shown(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let escape = |c: char| if "\"\\$`".contains(c) { format!("\\{c}") } else { c.to_string() };
    let quoted = |word: &std::ffi::OsStr| word.to_string_lossy().chars().map(escape).collect();
    words.map(quoted).map(|word: String| format!(" \"{word}\"")).collect()
}

/// Which compiler makes the objects of a program.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compiler {
    Heliac,
    Clang,
    Gcc,
}

pub(crate) struct Driver {
    pub invocation: Invocation,
    pub toolchain: Toolchain,
    /// The flags that add the C library's headers.
    headers: Vec<OsString>,
}

impl Driver {
    pub fn new(mut invocation: Invocation) -> Result<Self, Error> {
        let toolchain = Toolchain::find()?;
        invocation.has_own_headers |= toolchain.has_runtimes() && !invocation.has_spec_files();
        if invocation.gives("-idirafter/*") {
            let for_tools = header_flags_for_tools(true);
            invocation.compiler.retain(|word| !for_tools.contains(word));
        }
        let headers = Self::header_flags(&invocation)?;
        Ok(Self { invocation, toolchain, headers })
    }

    /// newlib's headers, unless a spec file may choose others. Only GCC can read one of those.
    fn header_flags(invocation: &Invocation) -> Result<Vec<OsString>, Error> {
        if invocation.has_own_headers || !invocation.inputs.iter().any(Input::is_source) {
            return Ok(Vec::new());
        }
        let operands: Vec<OsString> =
            invocation.inputs.iter().map(|i| i.path.clone().into()).collect();
        let groups = arguments::groups(&operands)?.into_iter();
        let groups = groups.filter(|group| group.is("-specs* --specs* --picolibc-*"));
        let specs: Vec<OsString> = groups.flat_map(|group| group.words).collect();
        let names = || specs.iter().map(|word| word.to_string_lossy());
        let file = |word: &str| word.rsplit('=').next().unwrap_or_default().to_owned();
        let usual = "-specs --specs nano.specs nosys.specs rdimon.specs";
        if names().all(|word| flags::is_listed(usual, &file(&word))) {
            let is_nano = names().any(|word| word.ends_with("nano.specs"));
            return Ok(toolchain::header_flags(invocation.has_cxx(), is_nano));
        }
        Ok(gcc::Gcc::ask(GCC.as_ref(), &specs, invocation.has_cxx())?.header_flags())
    }

    fn run(&self) -> Result<(), Error> {
        let Invocation { mode, inputs, output, .. } = &self.invocation;
        if !self.invocation.dry_run {
            self.write_database()?;
        }
        match mode {
            Mode::Link if !inputs.is_empty() => {
                if !self.invocation.allow_fallback && !inputs.iter().any(Input::is_source) {
                    self.invocation.refuse([])?;
                }
                let scratch = Scratch::new()?;
                let objects = self.objects(&scratch, Compiler::Heliac)?;
                self.link(&objects, output.as_deref().unwrap_or("a.out".as_ref()))
            }
            Mode::Link | Mode::Query => {
                if let Some(path) = self.requested_libgcc()? {
                    return files::print(&format!("{}\n", path.display()));
                }
                let mut clang = self.clang();
                clang.args(self.invocation.verbose.then_some("-v"));
                // `-print-libgcc-file-name` and its kin go by the linker's flags.
                let is_choice = |input: &&Input| {
                    flags::is_listed("-rtlib=* --rtlib=* -fuse-ld=*", &input.path.to_string_lossy())
                };
                clang.args(inputs.iter().filter(is_choice).map(|input| &input.path));
                inputs
                    .iter()
                    .filter(|input| input.is_source())
                    .for_each(|input| input.add_to(&mut clang));
                clang.args(output.iter().flat_map(|output| ["-o".as_ref(), output.as_os_str()]));
                self.execute(&mut clang, None).map(drop)
            }
            Mode::Assembly | Mode::Object => {
                let sources: Vec<&Input> =
                    inputs.iter().filter(|input| input.is_source()).collect();
                if sources.is_empty() {
                    return Err(Error::input("no input is a C, C++, assembly or LLVM IR file"));
                } else if sources.len() > 1 && output.is_some() {
                    return Err(Error::input("`-o` names one file, but there are several inputs"));
                }
                sources.into_iter().try_for_each(|input| {
                    let output = output.clone().unwrap_or_else(|| self.default_output(input));
                    self.translate(input, *mode, &output)
                })
            }
        }
    }

    fn default_output(&self, input: &Input) -> PathBuf {
        if input.is_header() {
            return input.path.with_added_extension("pch");
        }
        let mut name = input.path.file_stem().unwrap_or_default().to_owned();
        name.push(match self.invocation.mode {
            Mode::Assembly if self.invocation.emit_ir => ".ll",
            Mode::Assembly => ".s",
            _ => ".o",
        });
        name.into()
    }

    /// The linker's operands in their order, with each source replaced by its object.
    pub fn objects(&self, scratch: &Scratch, by: Compiler) -> Result<Vec<OsString>, Error> {
        let operand = |(index, input): (usize, &Input)| {
            if !input.is_source() {
                return Ok(input.path.clone().into());
            }
            let stem = input.path.file_stem().unwrap_or_default().to_string_lossy();
            let kept = self
                .temporary(input, "o")
                .filter(|_| by == Compiler::Heliac && self.has_own_stem(input));
            let object = kept.unwrap_or_else(|| scratch.path(format!("{index}-{stem}.o")));
            match by {
                Compiler::Heliac => self.translate(input, Mode::Object, &object)?,
                Compiler::Clang => self.hand_to_clang(input, Mode::Object, &object)?,
                Compiler::Gcc => self.hand_to_gcc(input, &object)?,
            }
            Ok(object.into())
        };
        self.invocation.inputs.iter().enumerate().map(operand).collect()
    }

    fn has_own_stem(&self, input: &Input) -> bool {
        let is_namesake = |other: &&Input| other.path.file_stem() == input.path.file_stem();
        self.invocation.inputs.iter().filter(is_namesake).count() == 1
    }

    /// clang, told the target and nothing else.
    fn clang_for_target(&self) -> Command {
        let mut clang = Command::new(&self.toolchain.clang);
        clang.args(&self.invocation.target).arg("-Qunused-arguments");
        clang.args((self.toolchain.version >= 17).then_some("-Wno-missing-multilib"));
        clang
    }

    /// clang, with the C library's headers and those of the user's flags that heliac may honour.
    fn clang_warning_of_unused_flags(&self) -> Command {
        let Invocation { target, assembler, compiler, .. } = &self.invocation;
        let mut clang = Command::new(&self.toolchain.clang);
        clang.arg("--start-no-unused-arguments").args(target).args(assembler);
        clang.args(toolchain::own_macros());
        // A flag that was written for another compiler is no reason to stop.
        clang
            .args(["-Wno-error=unknown-warning-option", "-Wno-error=unused-command-line-argument"]);
        clang.arg("--end-no-unused-arguments").args(compiler);
        clang
            .arg("--start-no-unused-arguments")
            .args(&self.headers)
            .arg("--end-no-unused-arguments");
        clang
    }

    /// clang, with all of the user's flags and the C library's headers.
    fn clang(&self) -> Command {
        let mut clang = self.clang_warning_of_unused_flags();
        clang.args(self.invocation.refused.iter().map(|(flag, _)| flag)).arg("-Qunused-arguments");
        clang
    }

    /// The IR of an input, for a report, with the settings that it is to be compiled with.
    pub fn read(&self, input: &Input, extra: &[&str]) -> Result<(String, Settings), Error> {
        let job = self.job(input, None, extra)?;
        Ok((self.front_end(&job, &[])?, self.settings_for(&job, self.invocation.settings.clone())))
    }

    /// The output after which clang names its other files.
    fn named_output<'a>(&'a self, output: &'a Path) -> Option<&'a Path> {
        match self.invocation.mode {
            Mode::Link => self.invocation.output.as_deref(),
            _ => Some(output),
        }
    }

    /// Gives the code, and the IR that it was made from.
    fn compile(&self, input: &Input, job: &Job, output: &Path) -> Result<(Outcome, String), Error> {
        let goal = if self.invocation.emit_ir { Goal::Ir } else { Goal::Assembly };
        let mut name = files::input_name(&input.path);
        let stack = stack::Requests::new(&self.invocation.compiler);
        let (ir, outcome);
        if input.language == Language::Ir {
            ir = files::read_ir(&input.path)?;
            let settings = self.settings_for_ir(job)?;
            outcome = cli::compile_unit(&Unit::new(&name, &ir), &settings, goal)?;
            self.check_target(&name, outcome.subtarget)?;
        } else {
            name += " (as LLVM IR)";
            ir = self.source_as_ir(input, job, stack.wants_locations())?;
            let settings = self.settings_for(job, self.invocation.settings.clone());
            outcome =
                cli::compile_unit(&Unit::new(&name, &ir), &settings, goal).map_err(|error| {
                    let again = (error.kind() == ErrorKind::Input)
                        .then(|| self.located(input, job, goal, &[front_end::LOCATIONS]));
                    again.flatten().and_then(Result::err).unwrap_or(error)
                })?;
        }
        let unit = Unit::new(&name, &ir);
        self.invocation.warn_of_lost_helium(outcome.subtarget);
        self.warn_of_calls(job, &unit, &outcome)?;
        self.invocation.switches.review(&unit, &outcome)?;
        stack.check(&unit, &outcome)?;
        if job.has("-stack-usage-file=*") && goal == Goal::Assembly {
            // A link's objects are temporary, so there the input gives the name.
            let is_kept = self.invocation.mode != Mode::Link && !files::is_standard_stream(output);
            let beside = if is_kept { output.to_owned() } else { self.default_output(input) };
            stack::write_usage(&beside, &unit, &outcome)?;
        }
        Ok((outcome, ir))
    }

    fn source_as_ir(&self, input: &Input, job: &Job, is_located: bool) -> Result<String, Error> {
        let wants_locations = is_located || self.invocation.switches.wants_locations();
        let mut ir =
            self.front_end(job, &Vec::from_iter(wants_locations.then_some(front_end::LOCATIONS)))?;
        if ir.contains("\"dontcall-warn\"") && !wants_locations && input.path.is_file() {
            ir = self.front_end(job, &[front_end::LOCATIONS, "-w"])?;
        }
        if let Some(path) =
            self.temporary(input, if input.language == Language::Cxx { "ii" } else { "i" })
        {
            let mut preprocessor =
                job.clone().without(front_end::SIDE_FILES).command(&["-E", "-w", "-o", "-"], false);
            files::write_output(&path, &self.execute(&mut preprocessor, None)?)?;
        }
        self.keep(input, "ll", ir.as_bytes()).map(|()| ir)
    }

    /// The calls of functions that have the `warning` attribute, which only a back end can report.
    fn warn_of_calls(&self, job: &Job, unit: &Unit, outcome: &Outcome) -> Result<(), Error> {
        let is_error = job.has("-Werror -Werror=attribute-warning")
            && !job.has("-Wno-error -Wno-error=attribute-warning");
        if outcome.discouraged_calls.is_empty() || job.has("-w -Wno-attribute-warning") {
            return Ok(());
        }
        for (origin, message) in &outcome.discouraged_calls {
            let place = unit.place(*origin, &outcome.info);
            let severity = if is_error { "error" } else { "warning" };
            files::report(diagnostic(
                place.as_ref(),
                severity,
                &format!("{message} [-Wattribute-warning]"),
            ));
        }
        if is_error { Err(Error::already_reported()) } else { Ok(()) }
    }

    /// IR has its own instruction set, to which flags may add options for the code generator.
    fn settings_for_ir(&self, job: &Job) -> Result<Settings, Error> {
        let mut settings = self.settings_for(job, self.invocation.settings_for_ir()?);
        settings.ignore_unroll_marks = false;
        // Some versions of clang ask for aligned accesses by default.
        let is_strict = self.invocation.gives("-mno-unaligned-access -mstrict-align");
        let options = ["execute-only", "reserve-r9", "long-calls"].into_iter();
        for option in options.chain(is_strict.then_some("strict-align")) {
            if job.has(&format!("-target-feature=+{option}")) {
                settings.features += &format!(",+{option}");
            }
        }
        Ok(settings)
    }

    /// IR has its ABI and its features built in, so flags that ask for others cannot be honoured.
    fn check_target(&self, name: &str, own: Subtarget) -> Result<(), Error> {
        if !self.invocation.states_target() {
            return Ok(());
        }
        let asked = self.subtarget()?;
        let conflict = if own.hard_float != asked.hard_float {
            "passes floating point in other registers than the flags ask for"
        } else if !asked.features.contains(own.features) {
            "is for a core with features that the flags rule out"
        } else {
            return Ok(());
        };
        Err(Error::input(format!("`{name}` {conflict}"))
            .with_note("make the IR again for this target, or leave out the `-m` flags"))
    }

    /// Compiles again with places in the source, for which the front end must run again.
    fn located(
        &self,
        input: &Input,
        job: &Job,
        goal: Goal,
        by: &[&str],
    ) -> Option<Result<Outcome, Error>> {
        if !input.path.is_file() || input.language == Language::Ir {
            return None;
        }
        let settings = Settings {
            print_after: Vec::new(),
            time_passes: false,
            bisect_limit: None,
            ..self.settings_for(job, self.invocation.settings.clone())
        };
        let job = job.clone().without(front_end::SIDE_FILES);
        let ir = self.front_end(&job, &[by, &["-w"]].concat()).ok()?;
        let name = format!("{} (as LLVM IR)", input.path.display());
        Some(crate::pipeline::run(&Unit::new(&name, &ir), &settings, goal))
    }

    /// Makes one assembly or object file.
    fn translate(&self, input: &Input, mode: Mode, output: &Path) -> Result<(), Error> {
        if input.path.is_file() && is_same_file(&input.path, output) {
            return Err(Error::input(format!("`{}` is both input and output", output.display())));
        } else if input.language == Language::Assembly {
            return self.hand_to_clang(input, mode, output);
        } else if self.invocation.dry_run {
            return self.show_steps(input, mode, output);
        }
        let job = self.job(input, self.named_output(output), &[]);
        let ((outcome, ir), job) =
            match job.and_then(|job| Ok((self.compile(input, &job, output)?, job))) {
                Ok(compiled) => compiled,
                Err(error) if self.invocation.may_fall_back() && !error.message().is_empty() => {
                    let name = input.path.display();
                    let warning =
                        format!("clang compiles `{name}` in heliac's place: {}", error.message());
                    files::report(diagnostic(None, "warning", &warning));
                    return self.hand_to_clang(input, mode, output);
                }
                Err(error) => return Err(error),
            };
        if mode == Mode::Assembly {
            return files::write_output(output, outcome.text.as_bytes());
        }
        self.keep(input, "s", outcome.text.as_bytes())?;
        let lines = ["-debug-info-kind=line-tables-only", "-dwarf-version=4"];
        let with_lines = || self.located(input, &job, Goal::Assembly, &lines)?.ok();
        let split = job.value_of("-split-dwarf-output").map(Path::new);
        let mut object = self.assemble(input, &outcome, split, with_lines)?;
        if self.invocation.lto {
            object = self.with_ir(object, input, &job, &ir)?;
        }
        files::write_output(output, &object)
    }

    /// What `-###` prints for one source.
    fn show_steps(&self, input: &Input, mode: Mode, output: &Path) -> Result<(), Error> {
        let job = self.job(input, self.named_output(output), &[])?;
        if input.language != Language::Ir {
            self.front_end(&job, &[])?;
        }
        files::report(" (heliac optimises the IR and generates the code)");
        if mode == Mode::Object {
            self.execute(&mut self.assembler(), None)?;
        }
        Ok(())
    }

    fn hand_to_clang(&self, input: &Input, mode: Mode, output: &Path) -> Result<(), Error> {
        let mut clang = self.clang();
        // The object of a link is temporary, so the dependency file is named after the image.
        if self.invocation.mode == Mode::Link && self.invocation.gives("-MD -MMD") {
            let image =
                self.invocation.output.clone().unwrap_or_else(|| self.default_output(input));
            if !self.invocation.gives("-MF*") {
                clang.arg("-MF").arg(image.with_extension("d"));
            }
            if !self.invocation.gives("-MT* -MQ*") {
                clang.arg("-MQ").arg(image);
            }
        }
        clang.arg(if mode == Mode::Assembly { "-S" } else { "-c" }).arg("-o").arg(output);
        input.add_to(&mut clang);
        self.execute(&mut clang, None).map(drop)
    }

    fn execute(&self, command: &mut Command, input: Option<&[u8]>) -> Result<Vec<u8>, Error> {
        if self.invocation.verbose || self.invocation.dry_run {
            files::report(shown(command));
        }
        if self.invocation.dry_run { Ok(Vec::new()) } else { execute(command, input) }
    }
}
