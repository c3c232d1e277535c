//! The DWARF that lets a debugger step and unwind: one compilation unit that lists the functions.
//! The assembler makes the line table and the call-frame data from `.loc` and `.cfi` directives.

use super::{Definition, Writer, string_literal};
use heliac_ir::{MdNode, ModuleInfo, Symbol};

const VERSION: u16 = 4;
const TAG_COMPILE_UNIT: u8 = 0x11;
const TAG_SUBPROGRAM: u8 = 0x2e;
const FORM_ADDRESS: u8 = 0x01;
const FORM_DATA2: u8 = 0x05;
const FORM_DATA4: u8 = 0x06;
const FORM_STRING: u8 = 0x08;
const FORM_FLAG: u8 = 0x0c;
const FORM_SECTION_OFFSET: u8 = 0x17;

/// Producer, language, name, directory, line table, base address and ranges.
const UNIT_FIELDS: &[(u8, u8)] = &[
    (0x25, FORM_STRING),
    (0x13, FORM_DATA2),
    (0x03, FORM_STRING),
    (0x1b, FORM_STRING),
    (0x10, FORM_SECTION_OFFSET),
    (0x11, FORM_ADDRESS),
    (0x55, FORM_SECTION_OFFSET),
];

/// Name, linkage name, whether it is external, file, line, start and length.
const FUNCTION_FIELDS: &[(u8, u8)] = &[
    (0x03, FORM_STRING),
    (0x6e, FORM_STRING),
    (0x3f, FORM_FLAG),
    (0x3a, FORM_DATA4),
    (0x3b, FORM_DATA4),
    (0x11, FORM_ADDRESS),
    (0x12, FORM_DATA4),
];

/// The compilation unit, unless its locations are there only for remarks.
fn unit(module: &ModuleInfo) -> Option<&MdNode> {
    let units = module.named_metadata.get(&Symbol::new("llvm.dbg.cu"))?;
    let is_wanted =
        |unit: &&MdNode| unit.string("emissionKind").is_some_and(|kind| kind.as_str() != "NoDebug");
    units.iter().map(|&id| module.node(id)).find(is_wanted)
}

/// Whether the module asks for debugging data.
pub fn has_debug_info(module: &ModuleInfo) -> bool {
    unit(module).is_some()
}

pub(super) fn start_label(function: usize) -> String {
    format!(".Lheliac.start{function}")
}

pub(super) fn end_label(function: usize) -> String {
    format!(".Lheliac.end{function}")
}

fn language(unit: &MdNode) -> u16 {
    match unit.string("language").map_or("", Symbol::as_str) {
        name if name.contains("C_plus_plus") => 0x04,
        "DW_LANG_Rust" => 0x1c,
        _ => 0x0c,
    }
}

impl Writer<'_> {
    pub(super) fn source_files(&mut self) {
        self.line(".cfi_sections\t.debug_frame");
        for (index, file) in self.module.files.iter().enumerate() {
            let path = file.path();
            let path = string_literal(path.as_os_str().as_encoded_bytes());
            self.line(format_args!(".file\t{} {path}", index + 1));
        }
    }

    fn debug_section(&mut self, name: &str) {
        self.line(format_args!(".section\t.debug_{name},\"\",%progbits"));
        self.label(format_args!(".Lheliac.{name}"));
    }

    fn string(&mut self, text: Option<Symbol>) {
        let text = text.map_or("", Symbol::as_str).replace('\0', "");
        self.line(format_args!(".asciz\t{}", string_literal(text.as_bytes())));
    }

    pub(super) fn debug_sections(&mut self, definitions: &[Definition]) {
        let module = self.module;
        let located = definitions.iter().enumerate();
        let located: Vec<_> =
            located.filter_map(|(n, f)| Some((n, f.name, f.origin.source?))).collect();
        let Some(unit) = unit(module).filter(|_| !located.is_empty()) else { return };
        self.debug_section("abbrev");
        for (code, tag, children, fields) in
            [(1, TAG_COMPILE_UNIT, 1, UNIT_FIELDS), (2, TAG_SUBPROGRAM, 0, FUNCTION_FIELDS)]
        {
            let fields: String =
                fields.iter().map(|(name, form)| format!("{name}, {form}, ")).collect();
            self.line(format_args!(".byte\t{code}, {tag}, {children}, {fields}0, 0"));
        }
        self.line(".byte\t0");

        self.debug_section("info");
        self.line(".long\t.Lheliac.info_end-.Lheliac.info-4");
        self.line(format_args!(".short\t{VERSION}"));
        self.line(".long\t.Lheliac.abbrev");
        self.line(".byte\t4, 1");
        self.string(Some(concat!("heliac ", env!("CARGO_PKG_VERSION")).into()));
        self.line(format_args!(".short\t{}", language(unit)));
        let file = unit.child("file").map(|file| module.node(file));
        self.string(file.and_then(|file| file.string("filename")));
        self.string(file.and_then(|file| file.string("directory")));
        self.line(".long\t.Lheliac.line, 0, .Lheliac.ranges");
        for &(number, name, source) in &located {
            let global = &module.globals[&name];

            let is_local = matches!(
                global.linkage,
                heliac_ir::Linkage::Internal | heliac_ir::Linkage::Private
            );
            let (start, end) = (start_label(number), end_label(number));
            self.line(".byte\t2");
            self.string(Some(module.source_name(name)));
            self.string(Some(name.as_str().trim_start_matches('\x01').into()));
            self.line(format_args!(".byte\t{}", u8::from(!is_local)));
            self.line(format_args!(
                ".long\t{}, {}, {start}, {end}-{start}",
                source.file + 1,
                source.line
            ));
        }
        self.line(".byte\t0");
        self.label(".Lheliac.info_end");

        self.debug_section("ranges");
        for &(number, ..) in &located {
            self.line(format_args!(".long\t{}, {}", start_label(number), end_label(number)));
        }
        self.line(".long\t0, 0");
        self.debug_section("line");
    }
}
