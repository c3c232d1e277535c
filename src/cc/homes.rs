//! Keeps every variable's value in memory for the debugger, under `-Og`.
//!
//! A scalar whose address is not taken gets a home beside it, which each assignment writes too and
//! the debug data describes. The variable itself can then live in a register. Any other variable is
//! its own home. Stores to a home are volatile, so no pass moves or removes them.
//!
//! With or without `-g`, clang marks each small variable by a load for `llvm.fake.use`.

use std::collections::HashSet;

const MARK: &str = "  notail call void (...) @llvm.fake.use(";
const LIFETIME: &str = "  call void @llvm.lifetime.";
const DECLARATION: &str = "    #dbg_declare(";
const BLOCK_WRITES: [&str; 2] = ["  call void @llvm.memcpy.", "  call void @llvm.memset."];
const NOTHING: &str = "call void asm sideeffect \"\"";

/// The name after the last `ptr` of a load's or a store's operands, before its alignment.
fn address(line: &str) -> Option<&str> {
    let (operands, _) = line.split_once(", align ")?;
    Some(operands.rsplit_once(", ptr ")?.1)
}

/// The result of an instruction, and what follows its opcode.
fn as_op<'a>(line: &'a str, opcode: &str) -> Option<(&'a str, &'a str)> {
    let (name, rest) = line.trim_start().split_once(" = ")?;
    Some((name, rest.strip_prefix(opcode)?))
}

fn names(line: &str) -> impl Iterator<Item = &str> {
    line.split([' ', ',', '(', ')']).filter(|word| word.starts_with('%'))
}

fn is_about_scope(line: &str) -> bool {
    line.starts_with(LIFETIME) || line.starts_with(DECLARATION)
}

/// Whether a line needs a value to become a constant, which it may do by way of any variable.
fn needs_folding(line: &str) -> bool {
    let constraints = line.contains(" asm ").then(|| line.split('"').nth(3)).flatten();
    let is_immediate = |one: &str| one.len() == 1 && "inIJKLMNOPjXs".contains(one);
    let has_operand = || names(line.rsplit('"').next().unwrap_or_default()).next().is_some();
    constraints.is_some_and(|all| all.split(',').any(is_immediate) && has_operand())
}

#[derive(Default)]
struct Variables<'a> {
    /// Those that get a home.
    scalars: HashSet<&'a str>,
    /// Those that are their own, and the addresses of their members.
    others: HashSet<&'a str>,
    /// Arrays and small structures, which would otherwise be taken apart.
    wholes: Vec<&'a str>,
}

fn variables<'a>(lines: &[&'a str]) -> Variables<'a> {
    let marked = lines.windows(2).filter(|pair| pair[1].starts_with(MARK));
    let marked: HashSet<&str> = marked.filter_map(|pair| address(pair[0])).collect();
    let Variables { mut scalars, mut others, mut wholes } = Variables::default();
    for &line in lines {
        if let Some((name, ty)) = as_op(line, "alloca ") {
            if ty.starts_with(['[', '{', '%']) {
                others.insert(name);
                wholes.extend((ty.starts_with('[') || marked.contains(name)).then_some(name));
            } else if marked.contains(name) {
                scalars.insert(name);
            }
        } else if !is_about_scope(line) {
            let is_access = line.starts_with("  store ") || as_op(line, "load ").is_some();
            let mut used: Vec<&str> = names(line).collect();
            used.pop_if(|last| is_access && address(line) == Some(last));
            others.extend(used.into_iter().filter(|name| scalars.remove(name)));
        }
    }
    Variables { scalars, others, wholes }
}

/// `line`, about the home of `variable` where it was last about the variable.
fn about_home(line: &str, variable: &str) -> String {
    let is_it = |&(at, _): &(usize, &str)| line[at + variable.len()..].starts_with([' ', ',', ')']);
    let (at, _) = line.rmatch_indices(variable).find(is_it).expect("the line names it");
    let (before, after) = line.split_at(at + if variable.starts_with("%\"") { 2 } else { 1 });
    format!("{before}heliac.home.{after}")
}

fn volatile(store: &str) -> String {
    match store.strip_prefix("  store ") {
        Some(rest) if !rest.starts_with("volatile ") && !rest.starts_with("atomic ") => {
            format!("  store volatile {rest}")
        }
        _ => store.replacen(", i1 false)", ", i1 true)", 1),
    }
}

/// An empty instruction at the place of a call. If that is inlined, the stores of its arguments,
/// which have no place of their own, belong to this one and come before the callee's first line.
fn site_of_call(line: &str) -> Option<String> {
    let is_call = line.starts_with("  call ") || as_op(line, "call ").is_some();
    if !is_call || line.contains(" @llvm.") || line.contains(" asm ") {
        return None;
    }
    let place = line.split(", ").find(|part| part.starts_with("!dbg "));
    let place = place.map(|own| format!(", {own}")).unwrap_or_default();
    Some(format!("  {NOTHING}, \"\"() nounwind{place}"))
}

fn rewrite_function<'a>(lines: &[&'a str], variables: Variables<'a>, out: &mut Vec<String>) {
    let Variables { scalars, mut others, wholes } = variables;
    // A variable keeps its place until its function returns, as a jump may outlast its lifetime.
    let is_dropped = |line: &str| line.starts_with(MARK) || line.starts_with(LIFETIME);
    for &line in lines.iter().filter(|line| !is_dropped(line)) {
        out.extend(site_of_call(line));
        let stored = address(line).filter(|_| line.starts_with("  store "));
        let is_block = BLOCK_WRITES.iter().any(|start| line.starts_with(start));
        let subject = match () {
            _ if is_block || is_about_scope(line) || as_op(line, "alloca ").is_some() => {
                names(line).next()
            }
            _ => stored,
        };
        if let Some((member, operands)) = as_op(line, "getelementptr ")
            && let Some((_, base)) = operands.split_once(", ptr ")
            && names(base).next().is_some_and(|base| others.contains(base))
        {
            others.insert(member);
        }
        match subject {
            Some(variable) if scalars.contains(variable) => {
                out.extend((!line.starts_with(DECLARATION)).then(|| line.to_owned()));
                out.push(volatile(&about_home(line, variable)));
            }
            Some(variable) if others.contains(variable) => out.push(volatile(line)),
            _ => out.push(line.to_owned()),
        }
        if let Some((name, _)) = as_op(line, "alloca ").filter(|own| wholes.contains(&own.0)) {
            out.push(format!("  {NOTHING}, \"*m\"(ptr elementtype(i8) {name}) nounwind"));
        }
    }
}

/// `ir` is as clang prints it before any pass.
pub(super) fn give_homes(ir: &str) -> String {
    let (lines, mut out) = (ir.lines().collect::<Vec<_>>(), Vec::new());
    let must_fold = lines.iter().any(|line| needs_folding(line));
    for function in lines.split_inclusive(|line| *line == "}") {
        let mut kept = variables(function);
        if must_fold {
            // What a pointer in a home points to could change at any call.
            let pointers = function.iter().filter_map(|line| as_op(line, "alloca ptr,"));
            pointers.for_each(|(name, _)| _ = kept.scalars.remove(name));
            kept = Variables { scalars: kept.scalars, ..Variables::default() };
        }
        rewrite_function(function, kept, &mut out);
    }
    out.join("\n") + "\n"
}
