//! Moving through the tokens, and reporting what was not expected.

use super::lexer::{Kind, Token, unescape};
use super::{ReadError, Reader, Result};
use crate::Symbol;
use std::fmt::Display;
use std::str::FromStr;

/// How deeply types, constants and metadata may nest.
const MAX_DEPTH: u32 = 256;

impl<'a> Reader<'a> {
    pub(super) fn peek(&self) -> Token {
        self.peek_at(0)
    }

    pub(super) fn peek_at(&self, ahead: usize) -> Token {
        self.tokens[(self.at + ahead).min(self.tokens.len() - 1)]
    }

    pub(super) fn advance(&mut self) -> Token {
        let token = self.peek();
        self.at += usize::from(token.kind != Kind::End);
        token
    }

    pub(super) fn spelling(&self, token: Token) -> &'a str {
        &self.text[token.start as usize..token.end as usize]
    }

    /// The text from `first` to the last token that was consumed.
    pub(super) fn spelling_since(&self, first: Token) -> &'a str {
        &self.text[first.start as usize..self.tokens[self.at - 1].end as usize]
    }

    /// The next token if it is a word, or else the empty string.
    pub(super) fn peek_word(&self) -> &'a str {
        if self.peek().kind == Kind::Word { self.spelling(self.peek()) } else { "" }
    }

    pub(super) fn is_at(&self, punct: u8) -> bool {
        self.peek().kind == Kind::Punct(punct)
    }

    pub(super) fn eat(&mut self, punct: u8) -> bool {
        let found = self.is_at(punct);
        self.at += usize::from(found);
        found
    }

    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        let found = self.peek_word() == word;
        self.at += usize::from(found);
        found
    }

    /// Consumes the next word if `meaning` knows it.
    pub(super) fn eat_keyword<T>(&mut self, meaning: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let found = Some(self.peek_word()).filter(|word| !word.is_empty()).and_then(meaning);
        self.at += usize::from(found.is_some());
        found
    }

    pub(super) fn keyword<T>(&mut self, what: &str, meaning: fn(&str) -> Option<T>) -> Result<T> {
        self.eat_keyword(meaning).map_or_else(|| self.expected(what), Ok)
    }

    pub(super) fn expect(&mut self, punct: u8) -> Result<()> {
        if self.eat(punct) { Ok(()) } else { self.expected(format!("`{}`", char::from(punct))) }
    }

    pub(super) fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { self.expected(format!("`{word}`")) }
    }

    pub(super) fn take(&mut self, kind: Kind, what: &str) -> Result<Token> {
        if self.peek().kind == kind { Ok(self.advance()) } else { self.expected(what) }
    }

    pub(super) fn number<T: FromStr>(&mut self) -> Result<T> {
        self.keyword("a number within range", |word| word.parse().ok())
    }

    /// The number after `align`.
    pub(super) fn alignment(&mut self) -> Result<u32> {
        let power = |word: &str| word.parse().ok().filter(|align: &u32| align.is_power_of_two());
        self.keyword("an alignment that is a power of two, up to 2147483648", power)
    }

    pub(super) fn string(&mut self) -> Result<String> {
        let token = self.take(Kind::String, "a string")?;
        self.decode(token, self.spelling(token))
    }

    /// A string that only describes the program, and so may lose bytes that are not UTF-8.
    pub(super) fn lossy_string(&mut self) -> Result<Symbol> {
        let token = self.take(Kind::String, "a string")?;
        Ok(Symbol::new(&String::from_utf8_lossy(&unescape(self.spelling(token)))))
    }

    fn decode(&self, token: Token, quoted: &str) -> Result<String> {
        String::from_utf8(unescape(quoted)).or_else(|_| self.fail_at(token, "this is not UTF-8"))
    }

    /// The name in a token, without its sigil, colon or quotes.
    pub(super) fn name(&self, token: Token) -> Result<Symbol> {
        let text = self.spelling(token);
        let text = if token.kind == Kind::Label { &text[..text.len() - 1] } else { &text[1..] };
        Ok(match text.starts_with('"') {
            true => Symbol::new(&self.decode(token, text)?),
            false => Symbol::new(text),
        })
    }

    pub(super) fn take_name(&mut self, kind: Kind, what: &str) -> Result<Symbol> {
        let token = self.take(kind, what)?;
        self.name(token)
    }

    /// Skips one token, or a whole bracketed group.
    pub(super) fn skip_group(&mut self) -> Result<()> {
        let (first, mut depth) = (self.peek(), 0_usize);
        loop {
            match self.advance().kind {
                Kind::Punct(b'(' | b'[' | b'{' | b'<') => depth += 1,
                Kind::Punct(b')' | b']' | b'}' | b'>') => depth = depth.saturating_sub(1),
                Kind::End if depth > 0 => return self.fail_at(first, "this is never closed"),
                _ => {}
            }
            if depth == 0 {
                return Ok(());
            }
        }
    }

    /// Items with commas between them, up to and including `close`.
    pub(super) fn list<T>(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(b',') {
                return self.expected(format!("`,` or `{}`", char::from(close)));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(super) fn in_parentheses<T>(
        &mut self,
        inner: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.expect(b'(')?;
        let value = inner(self)?;
        self.expect(b')')?;
        Ok(value)
    }

    /// Notes that what is being read nests this deeply.
    pub(super) fn reach(&mut self, depth: u32) -> Result<()> {
        if depth > MAX_DEPTH {
            return self.fail(format!("this nests more than {MAX_DEPTH} levels deep"));
        }
        self.deepest = self.deepest.max(depth);
        Ok(())
    }

    /// Reads something that may contain itself.
    pub(super) fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.reach(self.depth + 1)?;
        self.depth += 1;
        let value = inner(self);
        self.depth -= 1;
        value
    }

    pub(super) fn fail_at<T>(&self, token: Token, message: impl Display) -> Result<T> {
        let message = match self.function {
            Some(function) => format!("{message} (in function `{function}`)"),
            None => message.to_string(),
        };
        Err(ReadError::new(self.text, token.start as usize..token.end as usize, message))
    }

    pub(super) fn fail<T>(&self, message: impl Display) -> Result<T> {
        self.fail_at(self.peek(), message)
    }

    pub(super) fn expected<T>(&self, what: impl Display) -> Result<T> {
        let found: String = self.spelling(self.peek()).chars().take(40).collect();
        match self.peek().kind {
            Kind::End => self.fail(format!("expected {what}, but the text ends")),
            _ => self.fail(format!("expected {what}, found `{found}`")),
        }
    }

    pub(super) fn unsupported<T>(&self, what: impl Display) -> Result<T> {
        self.fail(format!("{what} is not supported"))
    }
}
