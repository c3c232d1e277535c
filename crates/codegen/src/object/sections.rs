//! Choosing and entering sections.

use super::Writer;
use heliac_ir::{Global, Symbol};
use heliac_machine::names::{quoted, symbol_name};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contents {
    Code {
        execute_only: bool,
    },
    ReadOnly,
    /// Strings that the linker may share with equal ones.
    Strings {
        align: u32,
    },
    Writable,
    Zeros,
}

/// The flags with which each name has been entered. The assembler refuses to change a section's
/// flags, so any further set makes another section of the same name.
#[derive(Default)]
pub(super) struct Sections {
    variants: FxHashMap<String, Vec<String>>,
    current: String,
}

fn is_within(name: &str, family: &str) -> bool {
    name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The linker goes by a section's type, which for these follows from the name.
fn section_type(name: &str) -> &'static str {
    let types = [
        (".bss", "nobits"),
        (".init_array", "init_array"),
        (".fini_array", "fini_array"),
        (".preinit_array", "preinit_array"),
        (".note", "note"),
    ];
    types.iter().find(|(family, _)| is_within(name, family)).map_or("progbits", |(_, kind)| kind)
}

impl Writer<'_> {
    pub(super) fn enter_section_of(&mut self, name: Symbol, global: &Global, contents: Contents) {
        let retained = self.retained.contains(&name);
        let is_apart = global.comdat.is_some() || retained;
        let contents = match contents {
            Contents::Strings { .. } if is_apart || global.section.is_some() => Contents::ReadOnly,
            _ => contents,
        };
        let (family, own) = match contents {
            Contents::Code { .. } => (".text".into(), self.options.function_sections),
            Contents::Strings { align } => (format!(".rodata.str1.{align}"), false),
            Contents::ReadOnly => (".rodata".into(), self.options.data_sections),
            Contents::Writable => (".data".into(), self.options.data_sections),
            Contents::Zeros => (".bss".into(), self.options.data_sections),
        };
        let section = match global.section {
            Some(section) => section.to_string(),
            None if own || is_apart => {
                format!("{family}.{}", name.as_str().trim_start_matches('\x01'))
            }
            None => family,
        };
        self.enter_section(&section, contents, global.comdat, retained);
    }

    pub(super) fn enter_section(
        &mut self,
        name: &str,
        contents: Contents,
        group: Option<Symbol>,
        retained: bool,
    ) {
        let kind = section_type(name);
        let is_data = is_within(name, ".data") || kind == "nobits" || kind.ends_with("_array");
        let mut flags = String::from(match contents {
            Contents::Code { execute_only: true } => "axy",
            Contents::Code { .. } if is_data => "awx",
            Contents::Code { .. } => "ax",
            Contents::Strings { .. } => "aMS",
            Contents::ReadOnly if is_within(name, ".text") => "ax",
            Contents::ReadOnly if !is_data => "a",
            _ => "aw",
        });
        flags.extend(retained.then_some('R'));
        let variants =
            self.sections.variants.entry(name.to_owned()).or_insert_with(|| match name {
                // The assembler opens these by itself.
                ".text" => vec!["ax".into()],
                ".data" | ".bss" => vec!["aw".into()],
                _ => Vec::new(),
            });
        let variant = variants.iter().position(|known| *known == flags).unwrap_or_else(|| {
            variants.push(flags.clone());
            variants.len() - 1
        });
        flags.extend(group.map(|_| 'G'));
        let mut directive = format!(".section\t{},\"{flags}\",%{kind}", quoted(name));
        directive.extend(matches!(contents, Contents::Strings { .. }).then_some(",1"));
        directive.extend(group.map(|group| format!(",{},comdat", symbol_name(self.module, group))));
        if variant > 0 {
            directive += &format!(",unique,{variant}");
        }
        self.text.push('\n');
        // Inline assembly may have left another section open, so code always names its own.
        if directive != self.sections.current || matches!(contents, Contents::Code { .. }) {
            self.line(&directive);
            self.sections.current = directive;
        }
    }
}
