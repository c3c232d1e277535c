//! Reads the constraint string of inline assembly.

use heliac_machine::Reg;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Direction {
    Input,
    Output,
    Clobber,
    Label,
}

#[derive(Clone, Debug)]
pub(super) struct Constraint<'a> {
    pub direction: Direction,
    pub is_early: bool,
    /// The operand is the address of the value.
    pub is_indirect: bool,
    /// The choices: letters, `{register}`s, or the number of an output.
    pub codes: Vec<&'a str>,
}

impl Constraint<'_> {
    /// The number of the output whose registers an input shares.
    pub fn tied_to(&self) -> Option<usize> {
        self.codes.first()?.parse().ok()
    }

    pub fn is_stack_pointer(&self) -> bool {
        matches!(self.codes[..], [code] if Reg::from_name(code.trim_matches(['{', '}'])) == Some(Reg::SP))
    }

    pub fn allows_memory(&self) -> bool {
        self.codes
            .iter()
            .any(|code| matches!(*code, "m" | "o" | "Q" | "g" | "X") || code.starts_with('U'))
    }
}

pub(super) fn parse(text: &str) -> Vec<Constraint<'_>> {
    text.split(',').filter(|item| !item.is_empty()).map(parse_one).collect()
}

fn parse_one(text: &str) -> Constraint<'_> {
    let mut rest = text.trim_start_matches(['=', '~', '!', '&', '*', '%']);
    let prefix = &text[..text.len() - rest.len()];
    let mut codes = Vec::new();
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '{' => rest.find('}').map_or(rest.len(), |end| end + 1),
            '^' => rest.char_indices().nth(3).map_or(rest.len(), |(end, _)| end),
            '0'..='9' => rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        codes.push(rest[..length].trim_start_matches('^'));
        rest = &rest[length..];
    }
    let direction = match prefix.chars().next() {
        Some('=') => Direction::Output,
        Some('~') => Direction::Clobber,
        Some('!') => Direction::Label,
        _ => Direction::Input,
    };
    Constraint {
        direction,
        is_early: prefix.contains('&'),
        is_indirect: prefix.contains('*'),
        codes,
    }
}
