//! Printing attributes.

use super::constants::quoted;
use super::{Printer, spaced};
use crate::keywords::{FN_FLAGS, PARAM_FLAGS};
use crate::{FnAttrs, Param, sign_extend};

impl Printer<'_> {
    /// A parameter's type and attributes.
    pub(super) fn param(&mut self, param: &Param) -> String {
        self.ty(param.ty) + &self.param_attributes(param)
    }

    /// Each attribute, with a space before it.
    pub(super) fn param_attributes(&mut self, param: &Param) -> String {
        let attrs = &param.attrs;
        let flags = PARAM_FLAGS.iter().filter(|(flag, _)| attrs.flags.contains(*flag));
        let mut text: String = flags.map(|(_, word)| spaced(Some(word))).collect();
        let typed =
            [("byval", attrs.byval), ("sret", attrs.sret), ("elementtype", attrs.element_type)];
        for (word, ty) in typed {
            text.extend(ty.map(|ty| format!(" {word}({})", self.ty(ty))));
        }
        text.extend(attrs.align.map(|align| format!(" align {align}")));
        text.extend(attrs.align_stack.map(|align| format!(" alignstack({align})")));
        if attrs.dereferenceable != 0 {
            text += &format!(" dereferenceable({})", attrs.dereferenceable);
        }
        if let Some((low, high)) = attrs.range {
            let bits = param.ty.element_bits();
            let (low, high) = (sign_extend(low, bits), sign_extend(high, bits));
            text += &format!(" range(i{bits} {low}, {high})");
        }
        text.extend(attrs.other.iter().map(|other| format!(" {other}")));
        text
    }

    /// A reference to the group of these attributes, with a space before it, if there are any.
    pub(super) fn function_attributes(&mut self, attrs: &FnAttrs) -> String {
        let flags = FN_FLAGS.iter().filter(|(flag, _)| attrs.flags.contains(*flag));
        let mut text: String = flags.map(|(_, word)| spaced(Some(word))).collect();
        text.extend(attrs.other.iter().map(|other| format!(" {other}")));
        text.extend(attrs.align_stack.map(|align| format!(" alignstack={align}")));
        for (key, value) in &attrs.strings {
            text += &format!(" {}", quoted(key.as_str()));
            if !value.as_str().is_empty() {
                text += &format!("={}", quoted(value.as_str()));
            }
        }
        if text.is_empty() { text } else { format!(" #{}", self.groups.insert_full(text).0) }
    }
}
