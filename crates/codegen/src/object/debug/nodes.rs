//! An entry for each node of metadata: where it goes, and the attributes of all but types.
//!
//! An entry is made when something first refers to its node, and is filled later, so chains of
//! types of any length need no recursion.

use super::entries::{EntryId, Tree, Value};
use super::{Unit, members, named, units};
use crate::debug::{Expression, Piece, global_address, scope_of, size_in_bits, translate};
use gimli::constants::*;
use heliac_ir::{ConstKind, MdId, MdKind, MdNode, MdValue, Symbol, split_expression};
use indexmap::IndexMap;

/// Scopes that nest deeper, or in a circle, are cut off.
const MOST_DEPTH: usize = 256;

pub(super) fn has_flag(node: &MdNode, flag: &str) -> bool {
    let lists = ["flags", "spFlags"].into_iter().filter_map(|field| node.string(field));
    lists.flat_map(|list| list.as_str().split('|')).any(|own| own.trim() == flag)
}

pub(super) fn is_true(node: &MdNode, field: &str) -> bool {
    node.string(field).is_some_and(|word| word.as_str() == "true")
}

/// The value of a field that is a number, written as a word or as a constant.
pub(super) fn integer(node: &MdNode, field: &str) -> Option<i128> {
    match node.field(field)? {
        MdValue::Word(word) => {
            word.as_str().parse().or_else(|_| word.as_str().parse::<u128>().map(|n| n as i128)).ok()
        }
        MdValue::Constant(constant) => match constant.kind {
            ConstKind::Float(bits) => Some(bits.into()),
            ConstKind::Int(bit) if constant.ty.bits() == 1 => Some(bit as i128),
            _ => constant.as_int(),
        },
        _ => None,
    }
}

/// Whether a node is a template's parameter, and lists none of its own.
pub(super) fn is_parameter(node: &MdNode) -> bool {
    node.kind.is_some_and(|kind| kind.as_str().starts_with("DITemplate"))
        && node.field("templateParams").is_none()
}

fn tag_of(node: &MdNode, version: u16) -> Option<DwTag> {
    let tags = || (1..=DW_TAG_immutable_type.0).chain(0x4106..=0x4108).map(DwTag);
    Some(match node.kind?.as_str() {
        "DILocalVariable" if node.field("arg").is_some() => DW_TAG_formal_parameter,
        "DILocalVariable" | "DIGlobalVariable" => DW_TAG_variable,
        _ if let Some(name) = node.string("tag") => {
            match named(name, tags(), DwTag::static_string)? {
                DW_TAG_atomic_type if version < 5 => DW_TAG_volatile_type,
                tag => tag,
            }
        }
        "DIBasicType" => DW_TAG_base_type,
        "DISubroutineType" => DW_TAG_subroutine_type,
        "DISubprogram" => DW_TAG_subprogram,
        "DILexicalBlock" => DW_TAG_lexical_block,
        "DINamespace" => DW_TAG_namespace,
        "DIModule" => DW_TAG_module,
        "DISubrange" => DW_TAG_subrange_type,
        "DIEnumerator" => DW_TAG_enumerator,
        "DITemplateTypeParameter" => DW_TAG_template_type_parameter,
        "DITemplateValueParameter" => DW_TAG_template_value_parameter,
        _ => return None,
    })
}

impl Unit<'_> {
    /// The entry of a node, within that of its scope. Some nodes, such as files, have none.
    pub(super) fn entry(&mut self, id: MdId) -> Option<EntryId> {
        let module = self.module;
        // The definition of a member stands outside of its class.
        let outer = |&id: &MdId| {
            scope_of(module, id).filter(|_| module.node(id).field("declaration").is_none())
        };
        let chain = std::iter::successors(Some(id), outer).take(MOST_DEPTH);
        let missing: Vec<MdId> = chain.take_while(|id| !self.entries.contains_key(id)).collect();
        for &id in missing.iter().rev() {
            let parent = outer(&id).and_then(|scope| self.entries.get(&scope).copied());
            self.entry_in(parent.unwrap_or(Tree::ROOT), id);
        }
        self.entries.get(&id).copied()
    }

    /// The entry of a node, which goes in `parent` unless it has a place already.
    pub(super) fn entry_in(&mut self, parent: EntryId, id: MdId) -> Option<EntryId> {
        self.entries.get(&id).copied().or_else(|| {
            let entry = self.new_entry_in(parent, id)?;
            self.entries.insert(id, entry);
            Some(entry)
        })
    }

    /// One more entry for a node, such as a template's parameter, that several others may list.
    pub(super) fn new_entry_in(&mut self, parent: EntryId, id: MdId) -> Option<EntryId> {
        let entry = self.tree.add(parent, tag_of(self.module.node(id), self.format.version)?);
        self.unfilled.push((id, entry));
        Some(entry)
    }

    pub(super) fn refer(&mut self, entry: EntryId, name: DwAt, target: Option<MdId>) {
        if let Some(target) = target.and_then(|id| self.entry(id)) {
            self.tree.set(entry, name, Value::Entry(target));
        }
    }

    pub(super) fn flag(&mut self, entry: EntryId, name: DwAt, is_set: bool) {
        if is_set {
            self.tree.set(entry, name, Value::Flag);
        }
    }

    pub(super) fn fill_all(&mut self) {
        let mut next = 0;
        while let Some(&(id, entry)) = self.unfilled.get(next) {
            self.fill(self.module.node(id), entry);
            next += 1;
        }
        self.unfilled.clear();
    }

    fn fill(&mut self, node: &MdNode, entry: EntryId) {
        let (module, tag) = (self.module, self.tree.tag(entry));
        if tag == DW_TAG_lexical_block {
            return;
        }
        let declaration = node.child("declaration");
        self.refer(entry, DW_AT_specification, declaration);
        for (field, name) in [("name", DW_AT_name), ("linkageName", DW_AT_linkage_name)] {
            let is_new = |text: &Symbol| {
                declaration.is_none_or(|id| module.node(id).string(field) != Some(*text))
            };
            if let Some(text) =
                node.string(field).filter(|text| !text.as_str().is_empty() && is_new(text))
            {
                self.tree.set(entry, name, Value::Text(text));
            }
        }
        if let Some(line) = node.number("line").filter(|&line| line != 0)
            && let Some(file) = self.file_number(node)
        {
            self.tree.set(entry, DW_AT_decl_file, Value::Unsigned(file));
            self.tree.set(entry, DW_AT_decl_line, Value::Unsigned(line.into()));
        }
        self.flag(entry, DW_AT_artificial, has_flag(node, "DIFlagArtificial"));
        let access = [
            ("DIFlagPublic", DW_ACCESS_public),
            ("DIFlagProtected", DW_ACCESS_protected),
            ("DIFlagPrivate", DW_ACCESS_private),
        ];
        if let Some((_, access)) = access.into_iter().find(|(flag, _)| has_flag(node, flag)) {
            self.tree.set(entry, DW_AT_accessibility, Value::Unsigned(access.0.into()));
        }
        for parameter in
            members(module, node, "templateParams").filter(|&id| is_parameter(module.node(id)))
        {
            self.new_entry_in(entry, parameter);
        }
        match node.kind.map_or("", Symbol::as_str) {
            "DISubprogram" => self.fill_subprogram(node, entry),
            "DILocalVariable" => {
                self.refer(entry, DW_AT_type, node.child("type"));
                node.number("arg").into_iter().for_each(|place| self.tree.set_rank(entry, place));
            }
            "DIGlobalVariable" => {
                self.refer(entry, DW_AT_type, node.child("type"));
                self.flag(entry, DW_AT_external, !is_true(node, "isLocal"));
                self.flag(entry, DW_AT_declaration, !is_true(node, "isDefinition"));
            }
            "DINamespace" => {
                let is_inline = self.format.version >= 5 && is_true(node, "exportSymbols");
                self.flag(entry, DW_AT_export_symbols, is_inline);
            }
            "DIImportedEntity" => self.refer(entry, DW_AT_import, node.child("entity")),
            _ => self.fill_type(node, entry),
        }
    }

    fn fill_subprogram(&mut self, node: &MdNode, entry: EntryId) {
        let (module, is_definition) = (self.module, has_flag(node, "DISPFlagDefinition"));
        if let Some(signature) = node.child("type").map(|id| module.node(id)) {
            self.add_signature(signature, entry, !is_definition);
        }
        self.flag(entry, DW_AT_prototyped, has_flag(node, "DIFlagPrototyped"));
        self.flag(entry, DW_AT_external, !has_flag(node, "DISPFlagLocalToUnit"));
        self.flag(entry, DW_AT_declaration, !is_definition);
        self.flag(entry, DW_AT_explicit, has_flag(node, "DIFlagExplicit"));
        self.flag(entry, DW_AT_main_subprogram, has_flag(node, "DISPFlagMainSubprogram"));
        self.flag(
            entry,
            DW_AT_noreturn,
            self.format.version >= 5 && has_flag(node, "DIFlagNoReturn"),
        );
        if is_definition && !self.tree.has(entry, DW_AT_low_pc) {
            self.tree.set(entry, DW_AT_inline, Value::Unsigned(DW_INL_inlined.0.into()));
        }
        let is_pure = has_flag(node, "DISPFlagPureVirtual");
        if is_pure || has_flag(node, "DISPFlagVirtual") {
            let kind = if is_pure { DW_VIRTUALITY_pure_virtual } else { DW_VIRTUALITY_virtual };
            let slot = Expression::of(DW_OP_constu)
                .unsigned(node.number("virtualIndex").unwrap_or(0).into());
            self.tree.set(entry, DW_AT_virtuality, Value::Unsigned(kind.0.into()));
            self.tree.set(entry, DW_AT_vtable_elem_location, Value::Expression(slot));
            self.refer(entry, DW_AT_containing_type, node.child("containingType"));
        }
        // These include the variables that have been optimised away. Those of a block come with
        // its code: gdb would take a block without any for a part of the scope around it.
        let is_of_block = |id: MdId| {
            let scope = scope_of(module, id).filter(|_| module.node(id).is("DILocalVariable"));
            scope.is_some_and(|scope| !module.node(scope).is("DISubprogram"))
        };
        for kept in members(module, node, "retainedNodes").filter(|_| is_definition) {
            if !is_of_block(kept) {
                self.entry(kept);
            }
        }
    }

    /// Makes the entries of the variables outside of functions, and of all that a unit lists.
    /// Gives each variable with its location.
    pub(super) fn describe_globals(&mut self) -> Vec<(MdId, Option<Expression>)> {
        let (module, debug) = (self.module, MdKind::Other("dbg".into()));
        let mut addresses: IndexMap<MdId, Option<Expression>> = IndexMap::new();
        for unit in units(module) {
            addresses.extend(members(module, unit, "globals").map(|pair| (pair, None)));
            for listed in ["enums", "retainedTypes", "imports"]
                .into_iter()
                .flat_map(|list| members(module, unit, list))
            {
                self.entry(listed);
            }
        }
        for (&name, global) in &module.globals {
            for &(_, pair) in global.metadata.iter().filter(|(kind, _)| *kind == debug) {
                addresses.insert(pair, global_address(module, self.subtarget, name, 0));
            }
        }
        let mut variables: IndexMap<MdId, Vec<Piece>> = IndexMap::new();
        for (pair, address) in addresses {
            let Some(variable) = module.node(pair).child("var") else { continue };
            let expression =
                module.node(pair).child("expr").map(|id| split_expression(module.node(id)));
            let (words, bits) = expression.unwrap_or_default();
            let location = match &words.iter().map(|word| word.as_str()).collect::<Vec<_>>()[..] {
                ["DW_OP_constu" | "DW_OP_consts", number, "DW_OP_stack_value"] => {
                    let size = bits
                        .as_ref()
                        .map(|bits| bits.len() as u32)
                        .or(size_in_bits(module, variable));
                    let bytes = number.parse::<i128>().ok().map(i128::to_le_bytes);
                    bytes.and_then(|bytes| {
                        Some(Expression::implicit(bytes.get(..size?.div_ceil(8) as usize)?))
                    })
                }
                [.., "DW_OP_stack_value"] => {
                    translate(&words, |_| address.clone()).map(|code| code.op(DW_OP_stack_value))
                }
                _ => translate(&words, |_| address.clone()),
            };
            variables
                .entry(variable)
                .or_default()
                .extend(location.map(|location| Piece { bits, location }));
        }
        let mut located = Vec::new();
        for (variable, pieces) in variables {
            let location = Expression::compose(pieces, size_in_bits(module, variable));
            if let Some((entry, location)) = self.entry(variable).zip(location.clone()) {
                self.tree.set(entry, DW_AT_location, Value::Expression(location));
            }
            located.push((variable, location));
        }
        located
    }
}
