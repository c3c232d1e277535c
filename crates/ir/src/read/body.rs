//! Reading the blocks and instructions of a function.
//!
//! Every operand is written with its type, so a value that is used before its definition gets a
//! placeholder of that type, which the definition later fills.

use super::constants::cast_named;
use super::globals::Header;
use super::lexer::{Kind, Token};
use super::{Reader, Result, upgrade};
use crate::{
    BinOp, Block, Flags, FloatPred, Function, Id, Inst, IntPred, Intern, MdKind, Op, Ordering,
    Position, RmwOp, Symbol, Type, Value,
};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

const FUNCLET_OPCODES: &[&str] =
    &["catchswitch", "catchpad", "cleanuppad", "catchret", "cleanupret"];

/// The function that is being read, and its names.
pub(super) struct Body {
    pub func: Function,
    pub records: super::records::Records,
    values: FxHashMap<Symbol, Value>,
    /// The values that were used and are not yet defined, with their first use.
    pending: IndexMap<Symbol, Token, FxBuildHasher>,
    blocks: FxHashMap<Symbol, Block>,
}

fn unless_numbered(name: Symbol) -> Option<Symbol> {
    Some(name).filter(|name| !name.as_str().bytes().all(|byte| byte.is_ascii_digit()))
}

impl Reader<'_> {
    /// The block that each label of a function will get.
    pub(super) fn labels_of(&mut self, function: Symbol) -> Result<&FxHashMap<Symbol, Block>> {
        if !self.labels.contains_key(&function) {
            let range = self.global_entities.get(&function).cloned().unwrap_or_default();
            let (mut labels, mut count, mut parentheses) = (FxHashMap::default(), 0, 0);
            for at in range {
                let token = self.tokens[at];
                match token.kind {
                    Kind::Punct(b'(') => parentheses += 1,
                    Kind::Punct(b')') => parentheses -= 1,
                    Kind::Label if parentheses == 0 => {
                        let is_entry = count == 0 && self.tokens[at - 1].kind == Kind::Punct(b'{');
                        count = if is_entry { 1 } else { count.max(1) + 1 };
                        if labels.insert(self.name(token)?, Block::from_index(count - 1)).is_some()
                        {
                            return self.fail_at(token, "this label is defined twice");
                        }
                    }
                    _ => {}
                }
            }
            self.labels.insert(function, labels);
        }
        Ok(&self.labels[&function])
    }

    fn start_body(&mut self, header: Header) -> Result<Body> {
        let mut func = Function::new(header.name, header.signature);
        let global = &self.info.globals[&header.name];
        func.personality = header.personality;
        func.origin.ir_line = global.ir_line;
        func.origin.source = global.debug_node().and_then(|node| self.subprogram_location(node));
        let (mut values, mut numbered) = (FxHashMap::default(), 0);
        for (index, name) in header.param_names.into_iter().enumerate() {
            func.param_names[index] = name.and_then(unless_numbered);
            let name = name.unwrap_or_else(|| Symbol::new(&numbered.to_string()));
            values.insert(name, func.params()[index]);
            numbered += usize::from(func.param_names[index].is_none());
        }
        self.expect(b'{')?;
        let mut blocks = self.labels_of(header.name)?.clone();
        for _ in 0..=blocks.values().map(|block| block.index()).max().unwrap_or(0) {
            func.add_block();
        }
        if self.peek().kind != Kind::Label {
            blocks.entry(Symbol::new(&numbered.to_string())).or_insert(func.entry());
        }
        Ok(Body { func, records: Default::default(), values, pending: IndexMap::default(), blocks })
    }

    pub(super) fn body(&mut self, header: Header) -> Result<Function> {
        let mut body = self.start_body(header)?;
        let mut open = (self.peek().kind != Kind::Label).then(|| body.func.entry());
        while open.is_some() || !self.eat(b'}') {
            match (self.peek().kind, open) {
                (Kind::Label | Kind::Punct(b'}'), Some(_)) => {
                    return self.expected("an instruction that ends the block, such as `br`");
                }
                (Kind::Hash, Some(block)) => {
                    let token = self.advance();
                    let kind = self.spelling(token).trim_start_matches("#dbg_");
                    self.record(&mut body, block, kind, false)?;
                }
                (_, Some(block)) => {
                    self.statement(&mut body, block)?;
                    open = open.filter(|_| body.func.try_terminator(block).is_none());
                }
                (_, None) => {
                    let name = self.take_name(Kind::Label, "a label or `}`")?;
                    open = body.blocks.get(&name).copied();
                    let Some(block) = open else { return self.fail("this label is misplaced") };
                    body.func.set_block_name(block, unless_numbered(name));
                }
            }
        }
        if let Some((name, &token)) = body.pending.first() {
            return self.fail_at(token, format!("`%{name}` is not defined"));
        }
        // The prologue is in the state of the first instruction.
        let first = body
            .func
            .insts(body.func.entry())
            .find_map(|inst| body.func.inst(inst).details.origin.source);
        if let (Some(start), Some(first)) = (&mut body.func.origin.source, first) {
            start.state = first.state;
        }
        // Its calls tell of their callees' variables.
        let subprogram = self.info.globals[&body.func.name].debug_node();
        let unit = subprogram.and_then(|id| self.info.node(id).child("unit"));
        let is_wanted = unit.and_then(|id| self.info.node(id).string("emissionKind"))
            == Some("FullDebug".into());
        body.records.finish(&mut body.func, is_wanted, |name| body.values.get(&name).copied());
        upgrade::function(&mut body.func);
        crate::exceptions::separate_successors(&mut body.func);
        Ok(body.func)
    }

    fn statement(&mut self, body: &mut Body, block: Block) -> Result<()> {
        let first = self.peek();
        let mut name = None;
        if first.kind == Kind::Local {
            name = Some(self.take_name(Kind::Local, "")?);
            self.expect(b'=')?;
        }
        let Some((mut inst, ty)) = self.instruction(body, block)? else { return Ok(()) };
        self.trailer(&mut inst)?;
        if let Some(source) = &mut inst.details.origin.source {
            source.state.0 = body.records.recorder.state(block);
        }
        inst.details.origin.ir_line = first.line;
        inst.details.name = name.and_then(unless_numbered);
        let value = match name.and_then(|name| Some((name, *body.values.get(&name)?))) {
            None => body.func.create(inst, ty),
            Some((name, value)) => {
                let used_as = body.func.ty(value);
                if body.pending.swap_remove(&name).is_none() {
                    return self.fail_at(first, format!("`%{name}` is defined twice"));
                } else if used_as != ty {
                    let message = format!("`%{name}` is a `{ty}`, but is used as a `{used_as}`");
                    return self.fail_at(first, message);
                }
                body.func.edit(value, |placeholder| *placeholder = inst);
                value
            }
        };
        body.values.extend(name.map(|name| (name, value)));
        body.func.move_to(value, Position::End(block));
        Ok(())
    }

    /// The alignment and the metadata after an instruction.
    pub(super) fn trailer(&mut self, inst: &mut Inst) -> Result<()> {
        let details = &mut inst.details;
        while self.eat(b',') {
            if self.eat_word("align") {
                details.align = self.alignment()?;
                continue;
            }
            match self.attachment()? {
                (kind @ MdKind::Other(name), node) => match name.as_str() {
                    "dbg" => details.origin.source = self.location(node),
                    "llvm.loop" => details.loop_hints = Some(Box::new(self.loop_hints(node))),
                    "DIAssignID" => {}
                    _ => details.metadata.push((kind, node)),
                },
                attachment => details.metadata.push(attachment),
            }
        }
        Ok(())
    }

    pub(super) fn value(&mut self, body: &mut Body, ty: Type) -> Result<Value> {
        if self.peek().kind != Kind::Local {
            return Ok(body.func.constant(self.constant(ty)?));
        }
        let token = self.advance();
        let name = self.name(token)?;
        let value = *body.values.entry(name).or_insert_with(|| {
            body.pending.insert(name, token);
            body.func.create(Inst::new(Op::Unreachable, &[]), ty)
        });
        match body.func.ty(value) {
            found if found == ty => Ok(value),
            found => self.fail_at(token, format!("`%{name}` is a `{found}`, not a `{ty}`")),
        }
    }

    fn operand(&mut self, body: &mut Body) -> Result<Value> {
        let ty = self.ty()?;
        self.value(body, ty)
    }

    /// Consumes a comma, unless what follows it belongs to the trailer.
    fn eat_operand_comma(&mut self) -> bool {
        let next = self.peek_at(1);
        next.kind != Kind::Metadata && self.spelling(next) != "align" && self.eat(b',')
    }

    fn operands<const N: usize>(&mut self, body: &mut Body) -> Result<[Value; N]> {
        let mut operands = [self.operand(body)?; N];
        for operand in &mut operands[1..] {
            self.expect(b',')?;
            *operand = self.operand(body)?;
        }
        Ok(operands)
    }

    /// Two operands that share one written type.
    fn pair(&mut self, body: &mut Body) -> Result<([Value; 2], Type)> {
        let left = self.operand(body)?;
        let ty = body.func.ty(left);
        self.expect(b',')?;
        Ok(([left, self.value(body, ty)?], ty))
    }

    fn block(&mut self, body: &Body) -> Result<Block> {
        let token = self.take(Kind::Local, "a label")?;
        let name = self.name(token)?;
        let unknown = || self.fail_at(token, format!("the label `%{name}` is not defined"));
        body.blocks.get(&name).copied().map_or_else(unknown, Ok)
    }

    pub(super) fn label(&mut self, body: &Body) -> Result<Block> {
        self.expect_word("label")?;
        self.block(body)
    }

    /// An instruction and its type; nothing for one that only describes a variable.
    fn instruction(&mut self, body: &mut Body, block: Block) -> Result<Option<(Inst, Type)>> {
        let opcode = self.peek_word();
        if matches!(opcode, "call" | "callbr" | "invoke" | "tail" | "musttail" | "notail") {
            return self.call(body, block);
        } else if FUNCLET_OPCODES.contains(&opcode) {
            return self.unsupported(format!("Windows's form of exceptions (`{opcode}`)"));
        }
        let token = self.take(Kind::Word, "an instruction")?;
        let marked = self.eat_word("atomic") || self.eat_word("weak");
        let flags = self.flags();
        let (inst, ty) = match opcode {
            "ret" | "br" | "switch" | "indirectbr" | "unreachable" => {
                (self.terminator(body, opcode)?, Type::Void)
            }
            "alloca" | "load" | "store" | "fence" | "atomicrmw" | "cmpxchg" | "va_arg" => {
                self.access(body, opcode, marked)?
            }
            "extractelement" | "insertelement" | "shufflevector" | "extractvalue"
            | "insertvalue" => self.member_operation(body, opcode)?,
            "landingpad" => self.landing_pad()?,
            "resume" => (Inst::new(Op::Resume, &[self.operand(body)?]), Type::Void),
            _ => self.computation(body, token)?,
        };
        let implied = if flags.contains(Flags::INBOUNDS) { Flags::NUSW } else { Flags::empty() };
        Ok(Some((inst.with_flags(flags | implied), ty)))
    }

    fn computation(&mut self, body: &mut Body, token: Token) -> Result<(Inst, Type)> {
        let opcode = self.spelling(token);
        if let Some(op) = BinOp::from_keyword(opcode) {
            let (args, ty) = self.pair(body)?;
            return Ok((Inst::new(Op::Binary(op), &args), ty));
        } else if let Some(op) = cast_named(opcode) {
            let operand = self.operand(body)?;
            self.expect_word("to")?;
            return Ok((Inst::new(Op::Cast(op), &[operand]), self.ty()?));
        }
        Ok(match opcode {
            "fneg" | "freeze" => {
                let op = if opcode == "fneg" { Op::FNeg } else { Op::Freeze };
                let operand = self.operand(body)?;
                (Inst::new(op, &[operand]), body.func.ty(operand))
            }
            "icmp" | "fcmp" => {
                let op = match opcode {
                    "icmp" => Op::ICmp(self.keyword("a predicate", IntPred::from_keyword)?),
                    _ => Op::FCmp(self.keyword("a predicate", FloatPred::from_keyword)?),
                };
                let (args, ty) = self.pair(body)?;
                (Inst::new(op, &args), ty.with_element(Type::I1))
            }
            "select" => {
                let args = self.operands::<3>(body)?;
                (Inst::new(Op::Select, &args), body.func.ty(args[1]))
            }
            "phi" => self.phi(body)?,
            "getelementptr" => {
                let source = self.ty()?;
                self.expect(b',')?;
                let mut inst = Inst::new(Op::Gep(source), &[self.operand(body)?]);
                while self.eat_operand_comma() {
                    inst.args.push(self.operand(body)?);
                }
                let shape =
                    inst.args.iter().map(|&arg| body.func.ty(arg)).find(|ty| ty.is_vector());
                (inst, shape.map_or(Type::Ptr, |shape| shape.with_element(Type::Ptr)))
            }
            _ => return self.fail_at(token, format!("unknown instruction `{opcode}`")),
        })
    }

    fn phi(&mut self, body: &mut Body) -> Result<(Inst, Type)> {
        let (mut phi, ty) = (Inst::new(Op::Phi, &[]), self.ty()?);
        while self.eat(b'[') {
            let token = self.peek();
            let value = self.value(body, ty)?;
            self.expect(b',')?;
            let from = self.block(body)?;
            self.expect(b']')?;
            match phi.incoming(from) {
                None => {
                    phi.args.push(value);
                    phi.blocks.push(from);
                }
                Some(earlier) if earlier == value => {}
                Some(_) => return self.fail_at(token, "this block already gives another value"),
            }
            self.eat_operand_comma();
        }
        Ok((phi, ty))
    }

    fn member_operation(&mut self, body: &mut Body, opcode: &str) -> Result<(Inst, Type)> {
        let first = self.peek();
        let args = match opcode {
            "extractvalue" => self.operands::<1>(body)?.to_vec(),
            "insertelement" => self.operands::<3>(body)?.to_vec(),
            _ => self.operands::<2>(body)?.to_vec(),
        };
        let whole = body.func.ty(args[0]);
        let (op, ty) = match opcode {
            "extractvalue" | "insertvalue" => {
                let mut path: Vec<u32> = Vec::new();
                while self.eat_operand_comma() {
                    path.push(self.number()?);
                }
                match whole.member_at(&path) {
                    None => return self.fail_at(first, "the aggregate has no such member"),
                    Some((member, _)) if args.len() == 1 => {
                        (Op::ExtractValue(Intern::from_ref(&path[..])), member)
                    }
                    Some(_) => (Op::InsertValue(Intern::from_ref(&path[..])), whole),
                }
            }
            _ if !whole.is_vector() => return self.fail_at(first, "expected a vector"),
            "extractelement" => (Op::ExtractElement, whole.element()),
            "insertelement" => (Op::InsertElement, whole),
            _ => {
                self.expect(b',')?;
                let mask = self.typed_constant()?;
                if !mask.ty.is_vector() {
                    return self.fail_at(first, "the mask of a shuffle is a vector");
                }
                let lane = |lane: u32| mask.member(lane.into())?.as_int();
                let lanes: Vec<i32> =
                    (0..mask.ty.lanes()).map(|index| lane(index).unwrap_or(-1) as i32).collect();
                (Op::Shuffle(Intern::from_ref(&lanes[..])), mask.ty.with_element(whole))
            }
        };
        Ok((Inst::new(op, &args), ty))
    }

    /// An ordering, and whether it binds only the thread's own interrupt handlers.
    fn ordering(&mut self) -> Result<(Ordering, bool)> {
        let single_thread =
            self.eat_word("syncscope") && self.in_parentheses(Self::string)? == "singlethread";
        Ok((self.keyword("an ordering", Ordering::from_keyword)?, single_thread))
    }

    /// `marked` is `atomic` on a load or a store, and `weak` on `cmpxchg`.
    fn access(&mut self, body: &mut Body, opcode: &str, marked: bool) -> Result<(Inst, Type)> {
        let ordering = |reader: &mut Self| -> Result<Ordering> {
            Ok(if marked { reader.ordering()?.0 } else { Ordering::NotAtomic })
        };
        let aligned_for = |op, args: &[Value], ty: Type| Inst::new(op, args).with_align(ty.align());
        Ok(match opcode {
            "alloca" => {
                let ty = self.ty()?;
                let count = match self.eat_operand_comma() {
                    true => self.operand(body)?,
                    false => body.func.int(Type::I32, 1),
                };
                (aligned_for(Op::Alloca(ty), &[count], ty), Type::Ptr)
            }
            "load" => {
                let ty = self.ty()?;
                self.expect(b',')?;
                let address = self.operand(body)?;
                (aligned_for(Op::Load(ordering(self)?), &[address], ty), ty)
            }
            "store" => {
                let args = self.operands::<2>(body)?;
                (aligned_for(Op::Store(ordering(self)?), &args, body.func.ty(args[0])), Type::Void)
            }
            "fence" => {
                let (ordering, single_thread) = self.ordering()?;
                (Inst::new(Op::Fence { ordering, single_thread }, &[]), Type::Void)
            }
            "atomicrmw" => {
                let op = self.keyword("a supported atomic operation", RmwOp::from_keyword)?;
                let args = self.operands::<2>(body)?;
                let ty = body.func.ty(args[1]);
                (aligned_for(Op::AtomicRmw(op, self.ordering()?.0), &args, ty), ty)
            }
            "cmpxchg" => {
                let args = self.operands::<3>(body)?;
                let (success, failure) = (self.ordering()?.0, self.ordering()?.0);
                let (op, ty) =
                    (Op::CmpXchg { success, failure, weak: marked }, body.func.ty(args[1]));
                (aligned_for(op, &args, ty), Type::tuple(&[ty, Type::I1]))
            }
            _ => {
                let list = self.operand(body)?;
                self.expect(b',')?;
                (Inst::new(Op::VaArg, &[list]), self.ty()?)
            }
        })
    }

    fn terminator(&mut self, body: &mut Body, opcode: &str) -> Result<Inst> {
        match opcode {
            "unreachable" => return Ok(Inst::new(Op::Unreachable, &[])),
            "br" if self.peek_word() == "label" => {
                return Ok(Inst::new(Op::Br, &[]).with_blocks(&[self.label(body)?]));
            }
            "ret" => {
                let ty = self.any_type()?;
                let result = (ty != Type::Void).then(|| self.value(body, ty)).transpose()?;
                return Ok(Inst::new(Op::Ret, result.as_slice()));
            }
            _ => {}
        }
        let mut inst = Inst::new(Op::CondBr, &[self.operand(body)?]);
        self.expect(b',')?;
        if opcode == "indirectbr" {
            self.expect(b'[')?;
            inst.op = Op::IndirectBr;
            return Ok(inst.with_blocks(&self.list(b']', |reader| reader.label(body))?));
        }
        inst.blocks.push(self.label(body)?);
        if opcode == "br" {
            self.expect(b',')?;
            inst.blocks.push(self.label(body)?);
            return Ok(inst);
        }
        inst.op = Op::Switch;
        self.expect(b'[')?;
        while !self.eat(b']') {
            inst.args.push(self.operand(body)?);
            self.expect(b',')?;
            inst.blocks.push(self.label(body)?);
        }
        Ok(inst)
    }
}
