//! The names of intrinsics in IR text.

use super::{ArmOp, Intrinsic, Mve};
use rustc_hash::FxHashMap;
use std::fmt;
use std::sync::LazyLock;

static BY_NAME: LazyLock<FxHashMap<String, Intrinsic>> = LazyLock::new(|| {
    let generic = Intrinsic::GENERIC.iter().map(|&(intrinsic, _)| intrinsic);
    let scalar = ArmOp::ALL.iter().map(|&op| Intrinsic::Arm(op));
    let scalar = scalar.chain(super::Neon::ALL.iter().map(|&op| Intrinsic::Neon(op)));
    let plain = Mve::ALL.iter().filter(|op| !op.names().0.is_empty());
    let predicated = Mve::ALL.iter().filter(|op| !op.names().1.is_empty());
    (generic.chain(scalar))
        .chain(plain.map(|&op| Intrinsic::Mve(op)))
        .chain(predicated.map(|&op| Intrinsic::MvePredicated(op)))
        .map(|intrinsic| (intrinsic.to_string(), intrinsic))
        .collect()
});

/// Names that LLVM once used, and what they are called now.
const RENAMED: &[(&str, &str)] = &[
    ("llvm.experimental.vector.reduce.v2.", "llvm.vector.reduce."),
    ("llvm.experimental.vector.reduce.", "llvm.vector.reduce."),
    ("llvm.flt.rounds", "llvm.get.rounding"),
    ("llvm.arm.vctp", "llvm.arm.mve.vctp"),
];

/// Whether a part of a name spells a type, as `v4i32`, `p0` and `f32` do.
fn is_type_suffix(part: &str) -> bool {
    let is_sized = part.ends_with(|c: char| c.is_ascii_digit());
    match part.as_bytes() {
        [b'p', b'0', ..] => true,
        [b'i' | b'f' | b'v', b'0'..=b'9', ..] => is_sized || part.contains("p0"),
        _ => false,
    }
}

impl Intrinsic {
    /// The intrinsic with this whole name, with or without type suffixes.
    pub fn from_name(name: &str) -> Self {
        let renamed = |(old, new): &(&str, &str)| Some(format!("{new}{}", name.strip_prefix(old)?));
        let current = RENAMED.iter().find_map(renamed).unwrap_or_else(|| name.to_owned());
        let stem: Vec<&str> = current.split('.').take_while(|part| !is_type_suffix(part)).collect();
        BY_NAME.get(&stem.join(".")).copied().unwrap_or_else(|| Self::Unknown(name.into()))
    }

    /// The argument whose alignment [`crate::Details::align`] holds.
    pub fn aligned_argument(self) -> Option<usize> {
        use Intrinsic::*;
        match self {
            MaskedStore | MaskedScatter | MaskedCompressStore => Some(1),
            MaskedLoad
            | MaskedGather
            | MaskedExpandLoad
            | Memcpy
            | MemcpyInline
            | Memmove
            | Memset
            | MemsetInline
            | Mve(super::Mve::Vld2q | super::Mve::Vld4q)
            | Mve(super::Mve::Vst2q | super::Mve::Vst4q) => Some(0),
            _ => None,
        }
    }
}

/// The name without type suffixes, which LLVM derives from the call.
impl fmt::Display for Intrinsic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Neon(op) => write!(f, "llvm.arm.neon.{}", op.keyword()),
            Self::Arm(op) => write!(f, "llvm.arm.{}", op.keyword()),
            Self::Mve(op) => write!(f, "llvm.arm.mve.{}", op.names().0),
            Self::MvePredicated(op) => write!(f, "llvm.arm.mve.{}.predicated", op.names().1),
            Self::Unknown(name) => write!(f, "{name}"),
            _ => {
                let entry = Self::GENERIC.iter().find(|(other, _)| other == self);
                write!(f, "llvm.{}", entry.map_or("", |(_, name)| name))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_is_read_back_with_or_without_suffixes() {
        for (name, &intrinsic) in BY_NAME.iter() {
            for suffix in ["", ".v4i32.p0", ".p0s_struct.a.i32", ".v4p0f32"] {
                assert_eq!(Intrinsic::from_name(&format!("{name}{suffix}")), intrinsic, "{name}");
            }
        }
    }

    #[test]
    fn a_longer_name_is_not_taken_for_its_prefix() {
        let name = "llvm.memcpy.element.unordered.atomic.p0.p0.i32";
        assert_eq!(Intrinsic::from_name(name), Intrinsic::Unknown(name.into()));
    }
}
