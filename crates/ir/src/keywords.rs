//! The keywords that the reader and the printer share.

use crate::{CallConv, Flags, FnFlags, Linkage, MdKind, ParamFlags, UnnamedAddr, Visibility};

pub(crate) fn meaning<T: Copy>(table: &[(T, &str)], word: &str) -> Option<T> {
    table.iter().find(|(_, keyword)| *keyword == word).map(|&(value, _)| value)
}

pub(crate) fn keyword<T: PartialEq>(table: &[(T, &'static str)], value: T) -> Option<&'static str> {
    table.iter().find(|(other, _)| *other == value).map(|&(_, keyword)| keyword)
}

/// In the order in which LLVM wants them. `fast` comes before the flags that it stands for.
#[rustfmt::skip]
pub(crate) const FLAGS: &[(Flags, &str)] = &[
    (Flags::VOLATILE, "volatile"), (Flags::INBOUNDS, "inbounds"), (Flags::NUSW, "nusw"),
    (Flags::NUW, "nuw"), (Flags::NSW, "nsw"), (Flags::EXACT, "exact"),
    (Flags::DISJOINT, "disjoint"), (Flags::NNEG, "nneg"), (Flags::SAMESIGN, "samesign"),
    (Flags::FAST, "fast"), (Flags::REASSOC, "reassoc"), (Flags::NNAN, "nnan"),
    (Flags::NINF, "ninf"), (Flags::NSZ, "nsz"), (Flags::ARCP, "arcp"),
    (Flags::CONTRACT, "contract"), (Flags::AFN, "afn"),
];

pub(crate) const TAIL_KINDS: &[(Flags, &str)] =
    &[(Flags::MUSTTAIL, "musttail"), (Flags::TAIL, "tail"), (Flags::NOTAIL, "notail")];

#[rustfmt::skip]
pub(crate) const PARAM_FLAGS: &[(ParamFlags, &str)] = &[
    (ParamFlags::ZEROEXT, "zeroext"), (ParamFlags::SIGNEXT, "signext"),
    (ParamFlags::NOALIAS, "noalias"), (ParamFlags::NOUNDEF, "noundef"),
    (ParamFlags::NONNULL, "nonnull"), (ParamFlags::READONLY, "readonly"),
    (ParamFlags::WRITEONLY, "writeonly"), (ParamFlags::RETURNED, "returned"),
    (ParamFlags::NOCAPTURE, "captures(none)"),
];

#[rustfmt::skip]
pub(crate) const FN_FLAGS: &[(FnFlags, &str)] = &[
    (FnFlags::NORETURN, "noreturn"), (FnFlags::NOUNWIND, "nounwind"),
    (FnFlags::WILLRETURN, "willreturn"), (FnFlags::NOINLINE, "noinline"),
    (FnFlags::ALWAYSINLINE, "alwaysinline"), (FnFlags::OPTSIZE, "optsize"),
    (FnFlags::MINSIZE, "minsize"), (FnFlags::OPTNONE, "optnone"), (FnFlags::NAKED, "naked"),
    (FnFlags::RETURNS_TWICE, "returns_twice"), (FnFlags::COLD, "cold"),
    (FnFlags::MUSTPROGRESS, "mustprogress"), (FnFlags::STRICTFP, "strictfp"),
    (FnFlags::SSP, "ssp"), (FnFlags::SSPSTRONG, "sspstrong"), (FnFlags::SSPREQ, "sspreq"),
    (FnFlags::NOIMPLICITFLOAT, "noimplicitfloat"), (FnFlags::UWTABLE, "uwtable"),
    (FnFlags::CONVERGENT, "convergent"), (FnFlags::NODUPLICATE, "noduplicate"),
    (FnFlags::SPECULATABLE, "speculatable"),
];

#[rustfmt::skip]
pub(crate) const CONVENTIONS: &[(CallConv, &str)] = &[
    (CallConv::Fast, "fastcc"), (CallConv::Cold, "coldcc"), (CallConv::Aapcs, "arm_aapcscc"),
    (CallConv::AapcsVfp, "arm_aapcs_vfpcc"),
];

#[rustfmt::skip]
pub(crate) const LINKAGES: &[(Linkage, &str)] = &[
    (Linkage::External, "external"), (Linkage::ExternWeak, "extern_weak"),
    (Linkage::Private, "private"), (Linkage::Internal, "internal"),
    (Linkage::AvailableExternally, "available_externally"), (Linkage::LinkOnce, "linkonce"),
    (Linkage::LinkOnceOdr, "linkonce_odr"), (Linkage::Weak, "weak"),
    (Linkage::WeakOdr, "weak_odr"), (Linkage::Common, "common"), (Linkage::Appending, "appending"),
];

pub(crate) const VISIBILITIES: &[(Visibility, &str)] =
    &[(Visibility::Hidden, "hidden"), (Visibility::Protected, "protected")];

pub(crate) const UNNAMED_ADDRS: &[(UnnamedAddr, &str)] =
    &[(UnnamedAddr::Local, "local_unnamed_addr"), (UnnamedAddr::Global, "unnamed_addr")];

#[rustfmt::skip]
pub(crate) const MD_KINDS: &[(MdKind, &str)] = &[
    (MdKind::Tbaa, "tbaa"), (MdKind::AliasScope, "alias.scope"), (MdKind::NoAlias, "noalias"),
    (MdKind::Range, "range"), (MdKind::Prof, "prof"), (MdKind::InvariantLoad, "invariant.load"),
    (MdKind::AccessGroup, "llvm.access.group"),
];

/// The kind of the node that stands for a bare string operand, such as `metadata !"round.dynamic"`.
pub(crate) const BARE_STRING: &str = "string";
