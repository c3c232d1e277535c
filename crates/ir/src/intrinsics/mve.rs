//! Helium's intrinsics, by family.

use crate::MemoryEffects;

macro_rules! families {
    ($($variant:ident = $plain:literal $predicated:literal,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum Mve { $($variant,)* }

        impl Mve {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The names of the plain and the predicated form, without `llvm.arm.mve.`,
            /// `.predicated` and type suffixes. A form that does not exist has an empty name.
            pub fn names(self) -> (&'static str, &'static str) {
                match self { $(Self::$variant => ($plain, $predicated),)* }
            }
        }
    };
}

families! {
    Addlv = "addlv" "addlv", Addv = "addv" "addv", Fma = "fma" "fma", Maxav = "maxav" "maxav",
    Maxnmav = "maxnmav" "maxnmav", Maxnmv = "maxnmv" "maxnmv", Maxv = "maxv" "maxv",
    Minav = "minav" "minav", Minnmav = "minnmav" "minnmav", Minnmv = "minnmv" "minnmv",
    Minv = "minv" "minv", Vabav = "vabav" "vabav", Vadc = "vadc" "vadc", Vbrsr = "vbrsr" "vbrsr",
    Vcaddq = "vcaddq" "vcaddq", Vcmlaq = "vcmlaq" "vcmlaq", Vcmulq = "vcmulq" "vcmulq",
    VcvtFix = "vcvt.fix" "vcvt.fix", VcvtNarrow = "vcvt.narrow" "vcvt.narrow",
    VcvtWiden = "vcvt.widen" "vcvt.widen", Vcvta = "vcvta" "vcvta", Vcvtm = "vcvtm" "vcvtm",
    Vcvtn = "vcvtn" "vcvtn", Vcvtp = "vcvtp" "vcvtp", Vddup = "vddup" "vddup",
    Vdwdup = "vdwdup" "vdwdup", Vidup = "vidup" "vidup", Viwdup = "viwdup" "viwdup",
    VldrGatherBase = "vldr.gather.base" "vldr.gather.base",
    VldrGatherBaseWb = "vldr.gather.base.wb" "vldr.gather.base.wb",
    VldrGatherOffset = "vldr.gather.offset" "vldr.gather.offset", Vmldava = "vmldava" "vmldava",
    Vmlldava = "vmlldava" "vmlldava", Vqdmlad = "vqdmlad" "vqdmlad", Vqdmlah = "vqdmlah" "vqdmlah",
    Vqdmlash = "vqdmlash" "vqdmlash", Vqdmull = "vqdmull" "vqdmull", Vqmovn = "vqmovn" "vqmovn",
    Vqrdmlah = "vqrdmlah" "vqrdmlah", Vqrdmlash = "vqrdmlash" "vqrdmlash",
    VqshlImm = "vqshl.imm" "vqshl.imm", VqshluImm = "vqshlu.imm" "vqshlu.imm",
    Vrinta = "vrinta" "vrinta", Vrintm = "vrintm" "vrintm", Vrintn = "vrintn" "vrintn",
    Vrintp = "vrintp" "vrintp", Vrintx = "vrintx" "vrintx", Vrintz = "vrintz" "vrintz",
    Vrmlldavha = "vrmlldavha" "vrmlldavha", VrshrImm = "vrshr.imm" "vrshr.imm",
    Vsbc = "vsbc" "vsbc", VshlScalar = "vshl.scalar" "vshl.scalar",
    VshlVector = "vshl.vector" "vshl.vector", Vshlc = "vshlc" "vshlc",
    VshllImm = "vshll.imm" "vshll.imm", Vshrn = "vshrn" "vshrn", Vsli = "vsli" "vsli",
    Vsri = "vsri" "vsri", VstrScatterBase = "vstr.scatter.base" "vstr.scatter.base",
    VstrScatterBaseWb = "vstr.scatter.base.wb" "vstr.scatter.base.wb",
    VstrScatterOffset = "vstr.scatter.offset" "vstr.scatter.offset",
    VcvtFpInt = "vcvt.fp.int" "vcvt.fp.int", Vabd = "vabd" "abd", Vadd = "vadd" "add",
    Vsub = "vsub" "sub", Vmul = "vmul" "mul", Vcls = "vcls" "cls", Vhadd = "vhadd" "hadd",
    Vhsub = "vhsub" "hsub", Vmulh = "vmulh" "mulh", Vmull = "vmull" "mull.int",
    VmullPoly = "vmull.poly" "mull.poly", Vqdmulh = "vqdmulh" "qdmulh",
    Vqrdmulh = "vqrdmulh" "qrdmulh", Vrhadd = "vrhadd" "rhadd", Vrmulh = "vrmulh" "rmulh",
    Vabs = "" "abs", Vand = "" "and", Vbic = "" "bic", Vclz = "" "clz", Veor = "" "eor",
    Vmax = "" "max", Vmin = "" "min", Vmvn = "" "mvn", Vneg = "" "neg", Vorn = "" "orn",
    Vorr = "" "orr", Vqabs = "" "qabs", Vqadd = "" "qadd", Vqneg = "" "qneg", Vqsub = "" "qsub",
    VshlImm = "" "shl.imm", VshrImm = "" "shr.imm", Vmaxa = "" "vmaxa", Vmaxnma = "" "vmaxnma",
    Vmina = "" "vmina", Vminnma = "" "vminnma", VmlaN = "" "vmla.n", VmlasN = "" "vmlas.n",
    Vmovl = "" "vmovl", Vmovn = "" "vmovn", Vrev = "" "vrev", Asrl = "asrl" "", Lsll = "lsll" "",
    Sqrshr = "sqrshr" "", Sqrshrl = "sqrshrl" "", Sqshl = "sqshl" "", Sqshll = "sqshll" "",
    Srshr = "srshr" "", Srshrl = "srshrl" "", Uqrshl = "uqrshl" "", Uqrshll = "uqrshll" "",
    Uqshl = "uqshl" "", Uqshll = "uqshll" "", Urshr = "urshr" "", Urshrl = "urshrl" "",
    CmpEq = "cmp.eq" "", CmpGe = "cmp.ge" "", CmpGt = "cmp.gt" "", CmpLe = "cmp.le" "",
    CmpLt = "cmp.lt" "", CmpNe = "cmp.ne" "", PredI2v = "pred.i2v" "", PredV2i = "pred.v2i" "",
    Vctp8 = "vctp8" "", Vctp16 = "vctp16" "", Vctp32 = "vctp32" "", Vctp64 = "vctp64" "",
    VcvtIntFp = "vcvt.int.fp" "", Vld2q = "vld2q" "", Vld4q = "vld4q" "", Vst2q = "vst2q" "",
    Vst4q = "vst4q" "", Vmaxnm = "vmaxnm" "", Vminnm = "vminnm" "",
    Vreinterpretq = "vreinterpretq" "",
}

impl Mve {
    pub fn memory_effects(self) -> MemoryEffects {
        use Mve::*;
        match self {
            Vld2q | Vld4q => MemoryEffects::READS_ARGUMENTS,
            Vst2q | Vst4q => MemoryEffects::WRITES_ARGUMENTS,
            VldrGatherBase | VldrGatherBaseWb | VldrGatherOffset => MemoryEffects::READS,
            VstrScatterBase | VstrScatterBaseWb | VstrScatterOffset => MemoryEffects::WRITES,
            _ => MemoryEffects::NONE,
        }
    }

    /// The `vctp` that makes a predicate of `lanes` lanes.
    pub fn vctp(lanes: u32) -> Option<Self> {
        [Self::Vctp8, Self::Vctp16, Self::Vctp32, Self::Vctp64]
            .into_iter()
            .find(|vctp| vctp.vctp_lanes() == Some(lanes))
    }

    /// How many lanes the predicate has, if this is a `vctp`.
    pub fn vctp_lanes(self) -> Option<u32> {
        match self {
            Self::Vctp8 => Some(16),
            Self::Vctp16 => Some(8),
            Self::Vctp32 => Some(4),
            Self::Vctp64 => Some(2),
            _ => None,
        }
    }
}
