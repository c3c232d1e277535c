//! Neon's structure loads and stores. A keyword here lacks `llvm.arm.neon.` and its type suffixes.
//! The first operand of each is the address, and the last its alignment.

use crate::{MemoryEffects, keyword_enum};

keyword_enum!(Neon {
    Vld1 = "vld1", Vld2 = "vld2", Vld3 = "vld3", Vld4 = "vld4", Vld2Lane = "vld2lane",
    Vld3Lane = "vld3lane", Vld4Lane = "vld4lane", Vld2Dup = "vld2dup", Vld3Dup = "vld3dup",
    Vld4Dup = "vld4dup", Vst1 = "vst1", Vst2 = "vst2", Vst3 = "vst3", Vst4 = "vst4",
    Vst2Lane = "vst2lane", Vst3Lane = "vst3lane", Vst4Lane = "vst4lane",
});

impl Neon {
    pub fn memory_effects(self) -> MemoryEffects {
        let loads = (self as usize) < Self::Vst1 as usize;
        if loads { MemoryEffects::READS_ARGUMENTS } else { MemoryEffects::WRITES_ARGUMENTS }
    }

    /// How many whole vectors it moves; `None` if it moves one lane of each.
    pub fn vectors(self) -> Option<u32> {
        match self {
            Self::Vld1 | Self::Vst1 => Some(1),
            Self::Vld2 | Self::Vst2 => Some(2),
            Self::Vld3 | Self::Vst3 => Some(3),
            Self::Vld4 | Self::Vst4 => Some(4),
            _ => None,
        }
    }
}
