//! Every option of clang 22's compiler proper, and what heliac does about it. One that is in no
//! table is refused.
//!
//! The tables are of what clang's driver makes of the command line, so aliases, flags that take
//! others back, configuration files and `-Xclang` are already resolved. An option with a separate
//! value is written `option=value`.

use super::flags::is_listed;

/// Something that heliac does not generate.
pub(super) struct Refused {
    pub what: &'static str,
    /// The flags by which users ask for it.
    pub flags: &'static str,
    /// The options that those become. If there are none, clang's driver would ignore or reject the
    /// flags, and so heliac goes by the flags themselves.
    pub options: &'static str,
}

const fn refused(what: &'static str, flags: &'static str, options: &'static str) -> Refused {
    Refused { what, flags, options }
}

#[rustfmt::skip]
pub(super) const REFUSED: &[Refused] = &[
    refused("a base register other than r9", "-mpic-register=*", ""),
    refused("a shared library", "-shared -pie -mfdpic", ""),
    refused("embedded bitcode", "-fembed-bitcode*", "-fembed-bitcode=* -emit-llvm-bc"),
    refused("another model of exceptions", "-fsjlj-exceptions -fdwarf-exceptions",
        "-exception-model=* -fsjlj-exceptions -fasync-exceptions"),
    refused("exceptions from faults", "-fnon-call-exceptions", ""),
    refused("big-endian code", "-mbig-endian -EB", "-triple=thumbeb* -triple=armeb*"),
    refused("the Arm instruction set", "-marm -mno-thumb", ""),
    refused("hardened code", "-mharden-sls=* -mspeculative-load-hardening",
        "-target-feature=+harden-sls-* -mspeculative-load-hardening"),
    refused("clearing of registers on return", "-fzero-call-used-regs=*", ""),
    refused("a patched function entry",
        "-finstrument-functions-after-inlining -finstrument-function-entry-bare",
        "-finstrument-functions-after-inlining -finstrument-function-entry-bare"),
    refused("a patched function entry", "-pg -fxray-instrument -fpatchable-function-entry=*", ""),
    refused("a stack probe", "-fsplit-stack -fstack-clash-protection -fstack-check*", ""),
    refused("another place for the stack guard", "-mstack-protector-guard=tls",
        "-mstack-protector-guard=tls -mstack-protector-guard-*"),
    refused("call-frame data without `-g`", "-fforce-dwarf-frame", "-fforce-dwarf-frame"),
    refused("a thread pointer in a register", "-mtp=cp15 -mtp=tpidr*", ""),
    refused("this naming of sections",
        "-fbasic-block-sections=* -fno-unique-section-names -fseparate-named-sections",
        "-fbasic-block-sections=* -fno-unique-section-names -fseparate-named-sections"),
    refused("a map of the code", "-fbasic-block-address-map -fexperimental-call-graph-section",
        "-fbasic-block-address-map -fexperimental-call-graph-section"),
    refused("a `.ctors` section", "-fno-use-init-array", "-fno-use-init-array"),
    refused("this ABI", "-mabi=apcs-gnu -mabi=aapcs16 -mframe-chain=aapcs*",
        "-target-abi=apcs* -target-abi=aapcs16 -target-feature=+aapcs-frame-chain*"),
    refused("other instructions", "-mno-movt -mrestrict-it",
        "-target-feature=+no-movt -mllvm=-arm-restrict-it"),
    refused("unsigned plain bit-fields", "-funsigned-bitfields -fno-signed-bitfields", ""),
    refused("a reserved register other than r9",
        "-ffixed-r4 -ffixed-r5 -ffixed-r6 -ffixed-r7 -ffixed-r8 -ffixed-r10 -ffixed-r11 -ffixed-ip",
        ""),
    refused("another assembler", "-fno-integrated-as -no-integrated-as", "-fno-integrated-as"),
    refused("an option of LLVM's code generator", "-mllvm", "-mllvm=*"),
];

/// Flags that take back an earlier refused one, beyond its own `-fno-` form.
pub(super) const RETRACTIONS: &[(&str, &str)] = &[
    ("-mthumb", "-marm -mno-thumb"),
    ("-no-pie", "-pie"),
    ("-fsigned-bitfields", "-funsigned-bitfields -fno-signed-bitfields"),
    ("-mpic-register=r9", "-mpic-register=*"),
    ("-fzero-call-used-regs=skip", "-fzero-call-used-regs=*"),
    ("-fpatchable-function-entry=0", "-fpatchable-function-entry=*"),
    ("-fstack-check=no", "-fstack-check*"),
];

/// Options whose value is the next word.
pub(super) const WITH_VALUE: &str = "
    -triple -o -x -D -U -I -MT -main-file-name -mrelocation-model -pic-level -target-cpu -tune-cpu
    -target-feature -target-abi -mfloat-abi -mllvm -mthread-model -dumpdir -dependency-file
    -dwarf-debug-flags -record-command-line -stack-usage-file -split-dwarf-file -split-dwarf-output
    -serialize-diagnostic-file -opt-record-file -exception-model -include -imacros -isystem -iquote
    -idirafter -internal-isystem -resource-dir -remap-file -default-function-attr";

/// Options that leave no trace in the IR, and that the driver passes on to the back end.
const OBEYED: &str = "
    -O* -ffunction-sections -fdata-sections -fno-zero-initialized-in-bss -mframe-pointer=*
    -mrelocation-model=* -femulated-tls -fno-emulated-tls
    -vectorize-loops -vectorize-slp -funroll-loops -fno-unroll-loops
    -stack-usage-file=* -fstack-size-section -mno-global-merge -mllvm=-arm-global-merge=false
    -split-dwarf-* -emit-obj -S -o=* -x=*";

/// Options for the code generator that only tune, or ask for what heliac does anyway. They are
/// looked up before [`REFUSED`].
const HARMLESS: &str = "
    -falign-loops=* -faddrsig -fdwarf2-cfi-asm -fverbose-asm -fno-verbose-asm -fbinutils-version=*
    -fno-preserve-as-comments -mrelax-all --mrelax-relocations -mrelax-relocations=* -meabi
    -mthread-model=* -mfpmath -mglobal-merge -moutline -mno-outline
    -fsplit-machine-functions -fpartition-static-data-sections -fintegrated-as -massembler-*
    -mnoexecstack -msave-temp-labels -mincremental-linker-compatible -femit-dwarf-unwind=*
    -fbasic-block-sections=none -fembed-bitcode=off --compress-debug-sections=* -mtls-size=*
    -compress-debug-sections=* -fno-dwarf-directory-asm -object-file-name=* -fveclib=*
    -target-feature=+harden-sls-nocomdat -mlimit-float-precision -fno-plt
    -mdebug-pass -femit-compact-unwind-non-canonical -funique-basic-block-section-names
    -fsplit-lto-unit -fapplication-extension -fswift-* -frewrite-* -fzvector
    -mllvm=-treat-scalable-fixed-error-as-warning -mllvm=-arm-global-merge=true -mllvm=-arm-default-it
    -mllvm=-arm-no-restrict-it -mllvm=-enable-machine-outliner* -mllvm=-arm-implicit-it=*
    -mllvm=-generate-arange-section -mllvm=-generate-type-units -mllvm=-asan-*
    -mllvm=-instrprof-* -mllvm=-runtime-counter-relocation -mllvm=-enable-name-compression=*
    -mllvm=-enable-matrix -mllvm=-global-isel* -mllvm=-pgo-* -mllvm=-emit-call-site-info";

/// Options whose whole effect is in the IR, where the back end has tables of its own, or in the
/// front end's messages and files. Each also stands for its `no-` form.
const FRONT_END: &str = "
    -W* -R* -D* -U* -I* -F* -H -M* -C -CC -P -Qn -Qy -w -v -i* -d* -g* -std=* --std=* -stdlib=*
    -pedantic* -nostd* -nobuiltininc -undef -c-isystem -cxx-isystem -sys-header-deps -pthread
    -header-include-* --embed-dir=* --show-includes --system-header-prefix=* -traditional-cpp
    --no-system-header-prefix=* -remap-file=* -resource-dir=* -working-directory -main-file-name=*
    -source-date-epoch -serialize-diagnostic-file=* --warning-suppression-mappings=* -verify*
    -analy* -setup-static-analyzer -plugin* -add-plugin -load -pch-* -building-pch-with-obj
    -relocatable-pch -module-* -clear-ast-before-backend -opaque-pointers -opt-record-* -stats-*
    -print-stats -record-command-line=* -coverage-* -complex-range=* -cl-* --dependent-lib=*
    --linker-option=* -enable-noundef-analysis -relaxed-aliasing -pointer-tbaa -struct-path-tbaa
    -new-struct-path-tbaa -implicit-float -function-alignment -stack-protector* -static-define
    -pic-level=* -pic-is-pie -triple=* -target-* -tune-cpu=* -round-trip-args -llvm-verify-each
    -emit-llvm-uselists

    -mfloat-abi=* -msoft-float -mcmse -mconstructor-aliases -mreassociate -menable-* -mrecip*
    -mstackrealign -mstack-alignment=* -mstack-probe-size=* -mstack-arg-probe -mms-bitfields
    -mstack-protector-guard=global -msign-return-address* -mbranch-target-enforce
    -mguarded-control-stack
    -mprefer-vector-width=* -malign-double -mfmv -mlink-* -mdefault-visibility-export-mapping=*

    -faapcs-* -faccess-control -faligned-* -falloc-token-* -fallow-* -fansi-escape-codes -fapinotes*
    -fapple-pragma-pack -fapply-global-visibility-to-externs -fapprox-func -fasm-blocks -fassum*
    -fatomic-* -fautolink -fbfloat16-* -fbitfield-type-align -fblocks* -fborland-extensions
    -fbracket-depth* -fbuild-session-* -fbuiltin* -fc++-* -fcaret-diagnostics* -fchar8_t -fcheck-new
    -fclang-abi-compat=* -fcolor-diagnostics -fcomment-block-commands=* -fcommon -fcomplete-member-*
    -fcomplex-arithmetic=* -fconst* -fconvergent-functions -fcoro* -fcoverage-* -fctor-dtor-*
    -fcx-* -fcxx-* -fdebug* -fdeclspec -fdefer-ts -fdefine-target-os-macros -fdelayed-template-*
    -fdelete-null-pointer-checks -fdenormal-fp-math* -fdepfile-entry=* -fdeprecated-macro
    -fdevirtualize-* -fdiagnostics-* -fdigraphs -fdirect* -fdisable-* -fdollars-in-identifiers
    -fdouble-square-* -fdump-* -felide-* -feliminate-unused-debug-types -femit-all-decls
    -fenable-matrix -ferror-limit* -fescaping-block-* -fexceptions -fexec-charset* -fexperimental-*
    -fextend-* -fexternc-nounwind -ffast-math -ffile-reproducible -ffine-grained-* -ffinite-*
    -ffixed-point -ffloat16-* -fforbid-guard-variables -fforce-* -ffp-* -ffreestanding -fgnu*
    -fhalf-no-semantic-interposition -fident -fignore-exceptions -fimplicit-module* -finitial-*
    -fincremental-extensions -finline* -finstrument-functions -fjump-tables -fkeep-* -fknr-functions
    -flax-vector-conversions=* -floop-interchange -fmacro-* -fmath-* -fmatrix-* -fmax-* -fmcdc-*
    -fmemory-profile* -fmerge-* -fmessage-length=* -fminimize-whitespace -fmodule* -fms-* -fmsc-*
    -fnamed-loops -fnative-* -fnew-* -fobjc-* -fopenacc* -fopenmp* -foperator-* -foverride-record-*
    -foptimize-sibling-calls -fpack-struct=* -fpadding-on-* -fparse-all-comments -fpascal-strings
    -fpass-* -fpcc-struct-return -fpch-* -fprebuilt-* -fprofile* -fprotect-parens -frandomize-*
    -fraw-string-literals -freciprocal-math -frecovery-ast* -freg* -fretain-comments-* -fropi -frwpi
    -frounding-math -frtti* -fsafe-buffer-* -fsample-profile-* -fsanitize* -fsemantic-interposition
    -fshort-enums -fshow-* -fsigned-* -fsized-deallocation -fskip-odr-* -fspell-checking*
    -fsplit-dwarf-inlining -fstrict-* -fsystem-module -ftabstop -ftemp* -ftest-coverage
    -fthreadsafe-statics -ftime-* -ftls-model=* -ftrap* -ftrigraphs -ftrivial-auto-var-init*
    -ftype-visibility* -funique-internal-linkage-names -funique-source-file-* -funsafe-math-*
    -fuse-ctor-homing -fuse-cxa-atexit -fuse-line-directives -fuse-register-sized-* -fvalidate-*
    -fverify-* -fvisibility* -fwchar* -fwrapv* -fwritable-strings -fxl-pragma-pack -fzos-extensions
    -funwind-tables=* -fwarn-stack-size=*";

pub(super) enum Verdict {
    Accepted,
    Refused(&'static Refused),
    Unknown,
}

pub(super) fn verdict(option: &str) -> Verdict {
    let plain = ["-f", "-m", "-"].iter().find_map(|start| {
        Some(format!("{start}{}", option.strip_prefix(start)?.strip_prefix("no-")?))
    });
    if is_listed(OBEYED, option) || is_listed(HARMLESS, option) {
        Verdict::Accepted
    } else if let Some(row) = REFUSED.iter().find(|row| is_listed(row.options, option)) {
        Verdict::Refused(row)
    } else if is_listed(FRONT_END, plain.as_deref().unwrap_or(option)) {
        Verdict::Accepted
    } else {
        Verdict::Unknown
    }
}

/// The row of a flag that is refused before clang's driver sees it.
pub(super) fn refused_flag(flag: &str) -> Option<&'static Refused> {
    let is_retraction = RETRACTIONS.iter().any(|(later, _)| *later == flag);
    let row = REFUSED.iter().find(|row| row.options.is_empty() && is_listed(row.flags, flag));
    row.filter(|_| !is_retraction)
}

/// Whether all that a flag does is to take back one of those, so that clang need not know it.
pub(super) fn only_retracts(flag: &str) -> bool {
    let is_negation = |name| refused_flag(&format!("-f{name}")).is_some();
    flag.strip_prefix("-fno-").is_some_and(is_negation)
        || flag.starts_with("-f") && RETRACTIONS.iter().any(|(later, _)| *later == flag)
}

pub(super) fn takes_back(later: &str, earlier: &str) -> bool {
    let negated = later.strip_prefix("-fno-").zip(earlier.strip_prefix("-f"));
    negated.is_some_and(|(name, other)| other.split('=').next() == Some(name))
        || RETRACTIONS.iter().any(|(flag, list)| *flag == later && is_listed(list, earlier))
}

#[cfg(test)]
mod tests {
    use super::*;
    use heliac_codegen::legalize::tables::{TABLES, Verdict};
    use std::collections::BTreeSet;

    const LIMITS: &str = include_str!("../../docs/limits.md");

    /// The code spans in the second column of the table under a heading.
    fn documented(heading: &str) -> BTreeSet<&'static str> {
        let section = LIMITS.split_once(heading).unwrap().1.split("\n#").next().unwrap();
        let cells = section.lines().filter_map(|line| line.strip_prefix('|')?.split('|').nth(1));
        cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
    }

    #[test]
    fn the_manual_lists_exactly_the_refused_flags() {
        let flags = REFUSED.iter().flat_map(|row| row.flags.split_whitespace());
        assert_eq!(documented("### Flags\n"), flags.collect());
    }

    #[test]
    fn the_manual_lists_exactly_what_is_refused_in_ir() {
        let rows = TABLES.iter().flat_map(|table| table.rows);
        let refused = rows.filter(|(verdict, _)| matches!(verdict, Verdict::Refused(_)));
        let names = refused.flat_map(|(_, names)| names.split_whitespace());
        assert_eq!(
            documented("### Attributes, features, module flags and metadata\n"),
            names.collect()
        );
    }
}
