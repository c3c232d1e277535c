//! Finding and running the programs and files that `heliac cc` needs.

use crate::Error;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// The versions of clang whose IR is understood.
const CLANG_VERSIONS: RangeInclusive<u32> = 14..=22;

pub(crate) const GCC: &str = "arm-none-eabi-gcc";

pub(crate) const NEWLIB_ADVICE: &str = "no C library for arm-none-eabi was found; install one \
    (Debian: `apt install libnewlib-arm-none-eabi`), or name yours with `--sysroot`";

#[derive(Clone)]
pub(crate) struct Toolchain {
    pub clang: PathBuf,
    pub version: u32,
}

pub(crate) fn on_path(name: &str) -> Option<PathBuf> {
    which::which(name).ok()
}

/// The first line that a program prints.
pub(crate) fn ask(command: &mut Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).output().ok().filter(|done| done.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).lines().next()?.trim().to_owned())
}

impl Toolchain {
    pub fn find() -> Result<Self, Error> {
        let chosen = std::env::var_os("HELIAC_CLANG").filter(|name| !name.is_empty());
        let versioned =
            |version| Some(Self { clang: on_path(&format!("clang-{version}"))?, version });
        if chosen.is_none()
            && let Some(found) = CLANG_VERSIONS.rev().find_map(versioned)
        {
            return Ok(found);
        }
        let Some(clang) = chosen.map(PathBuf::from).or_else(|| on_path("clang")) else {
            return Err(Error::input("clang was not found, and heliac needs it to read C")
                .with_note(
                    "install it (Debian: `apt install clang-22`), or set HELIAC_CLANG to its path",
                ));
        };
        let version = ask(Command::new(&clang).arg("-dumpversion"));
        let oldest = CLANG_VERSIONS.start();
        match version.and_then(|version| version.split('.').next()?.parse().ok()) {
            Some(version) if version >= *oldest => Ok(Self { clang, version }),
            _ => Err(Error::input(format!(
                "`{}` does not run as clang {oldest} or later",
                clang.display()
            ))
            .with_note(
                "install one (Debian: `apt install clang-22`), or set HELIAC_CLANG to its path",
            )),
        }
    }

    /// Another of LLVM's programs: the one installed with this clang, or else any on the path.
    pub fn sibling(&self, name: &str) -> Option<PathBuf> {
        let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
        let beside = self.clang.canonicalize().ok().map(|clang| clang.with_file_name(file));
        let versioned = |version| on_path(&format!("{name}-{version}"));
        (beside.filter(|path| path.is_file()))
            .or_else(|| CLANG_VERSIONS.rev().find_map(versioned))
            .or_else(|| on_path(name))
    }

    pub fn llvm_tool(&self, name: &str) -> Result<PathBuf, Error> {
        let advice = format!("install it (Debian: `apt install llvm-{}`)", self.version);
        self.sibling(name).ok_or_else(|| Error::input(format!("`{name}` was not found; {advice}")))
    }

    /// Whether this clang comes with libraries, as that of Arm Toolchain for Embedded does.
    pub fn has_runtimes(&self) -> bool {
        let clang = self.clang.canonicalize().unwrap_or_default();
        clang.with_file_name("../lib/clang-runtimes/multilib.yaml").is_file()
    }

    pub fn describe(&self) -> String {
        let version = ask(Command::new(&self.clang).arg("-dumpversion")).unwrap_or_default();
        format!("clang {} ({})", version.trim(), self.clang.display())
    }

    /// Whether clang's unroller can be switched off without marking the loops.
    pub fn can_disable_passes(&self) -> bool {
        self.version >= 22
    }

    /// The options that leave every decision about loops to heliac.
    pub fn front_end_flags(&self) -> Vec<&'static str> {
        let mut flags = vec!["-Wno-pass-failed"];
        flags.extend([
            "-mllvm",
            "-disable-loop-idiom-memset",
            "-mllvm",
            "-disable-loop-idiom-memcpy",
            "-mllvm",
            "-enable-load-in-loop-pre=false",
            // A variable in memory keeps its one record. Those of its stores miss any by pointers.
            "-mllvm",
            "-instcombine-lower-dbg-declare=0",
            // The inliner hands this on to the function that start-up code becomes part of.
            "-mllvm",
            "-force-attribute=SystemInit:noimplicitfloat",
        ]);
        match self.can_disable_passes() {
            true => {
                flags.extend(["-mllvm", "-opt-disable=loop-unroll,loop-unroll-full,loop-vectorize"])
            }
            false => flags.push("-fno-unroll-loops"),
        }
        flags
    }
}

/// The flags that let source code tell that heliac compiles it.
pub(super) fn own_macros() -> [&'static str; 4] {
    [
        "-D__heliac__=1",
        concat!("-D__heliac_major__=", env!("CARGO_PKG_VERSION_MAJOR")),
        concat!("-D__heliac_minor__=", env!("CARGO_PKG_VERSION_MINOR")),
        concat!("-D__heliac_patchlevel__=", env!("CARGO_PKG_VERSION_PATCH")),
    ]
}

/// newlib's headers: beside GCC for Arm, or where distributions put them.
pub(crate) fn newlib_headers() -> Option<PathBuf> {
    let gcc = on_path(GCC).and_then(|gcc| gcc.canonicalize().ok());
    let beside_gcc =
        gcc.and_then(|gcc| Some(gcc.parent()?.parent()?.join("arm-none-eabi/include")));
    let usual = ["/usr/lib/arm-none-eabi/include", "/usr/arm-none-eabi/include"].map(PathBuf::from);
    beside_gcc.into_iter().chain(usual).find(|folder| folder.join("newlib.h").is_file())
}

/// The same folders as single words, for tools that read a build's commands but do not run heliac.
/// heliac itself ignores these words, so that other flags can still choose another library.
pub(crate) fn header_flags_for_tools(with_cxx: bool) -> Vec<OsString> {
    header_flags(with_cxx, false).chunks(2).map(|pair| pair.join(OsStr::new(""))).collect()
}

/// The flags that add the libraries' headers after the user's and clang's own.
pub(super) fn header_flags(with_cxx: bool, is_nano: bool) -> Vec<OsString> {
    let Some(headers) = newlib_headers() else { return Vec::new() };
    // newlib-nano lays out `struct _reent` and `FILE` differently.
    let folders = is_nano.then(|| headers.join("nano")).into_iter().chain([headers.clone()]);
    let mut flags: Vec<OsString> =
        folders.flat_map(|folder| ["-idirafter".into(), folder.into()]).collect();
    let versions = std::fs::read_dir(headers.join("c++")).into_iter().flatten().flatten();
    if let Some(cxx) = versions.map(|entry| entry.path()).max().filter(|_| with_cxx) {
        for folder in [cxx.clone(), cxx.join("arm-none-eabi")] {
            flags.extend(["-stdlib++-isystem".into(), folder.into()]);
        }
    }
    flags
}

/// Runs a program, which shows its own messages. Gives its output, if that is piped.
pub(crate) fn execute(command: &mut Command, input: Option<&[u8]>) -> Result<Vec<u8>, Error> {
    let done = finish(command, input)?;
    output_of(command.get_program().as_ref(), done)
}

pub(super) fn finish(command: &mut Command, input: Option<&[u8]>) -> Result<Output, Error> {
    let program = Path::new(command.get_program()).display().to_string();
    let failure = |why| Error::input(format!("cannot run `{program}`: {why}"));
    if crate::interrupt::is_pending() {
        return Err(Error::already_reported());
    } else if input.is_some() {
        command.stdin(Stdio::piped());
    }
    let mut child = command.spawn().map_err(failure)?;
    if let (Some(mut pipe), Some(input)) = (child.stdin.take(), input) {
        // clang reads all of its input before it writes. If it stops reading, its status tells why.
        _ = pipe.write_all(input);
    }
    child.wait_with_output().map_err(failure)
}

pub(super) fn output_of(program: &Path, done: Output) -> Result<Vec<u8>, Error> {
    match done.status.code() {
        Some(0) => Ok(done.stdout),
        Some(_) => Err(Error::already_reported()),
        None => Err(Error::already_reported().with_note(format!(
            "`{}` ended by {}",
            program.display(),
            done.status
        ))),
    }
}
