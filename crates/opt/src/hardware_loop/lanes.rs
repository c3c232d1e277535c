//! Whether anything can see the lanes that tail predication leaves unwritten.
//!
//! In the last iteration the hardware writes only the active bytes of every vector, and stores
//! and reduces only those. That changes nothing if no active byte is computed from an inactive
//! one, if stores and reductions skip the inactive lanes anyway, and if each vector that outlives
//! the loop keeps in them what it had an iteration before.

use super::Refusal;
use heliac_analysis::{Loop, LoopForest};
use heliac_ir::{BinOp, CastOp, Flags, Function, Intrinsic, Mve, Op, Type, Value};

const MAX_DEPTH: u32 = 6;

pub(super) struct Lanes<'a> {
    pub func: &'a Function,
    pub forest: &'a LoopForest,
    pub lp: Loop,
    pub mask: Value,
    /// The active bytes of a register are a multiple of this many.
    pub granule: u32,
}

/// The types of the vectors in a type: itself, or members of a tuple.
fn vectors_in(ty: Type) -> impl Iterator<Item = Type> {
    let members = if let Type::Struct(_) = ty { ty.member_count() } else { 0 };
    let members = (0..members).filter_map(move |index| Some(ty.member(index)?.0));
    members.chain([ty]).filter(|ty| ty.is_vector())
}

/// The bytes of a register that one lane takes. Narrow vectors are held extended.
fn lane_bytes(ty: Type) -> Option<u32> {
    let fits = matches!(ty.lanes(), 4 | 8 | 16) && ty.bits() <= 128;
    (fits || ty.lanes() == 2 && (ty.is_mask() || ty.bits() == 128)).then(|| 16 / ty.lanes())
}

impl Lanes<'_> {
    pub fn check(&self) -> Result<(), Refusal> {
        for inst in self.forest.insts(self.func, self.lp) {
            self.check_inst(inst)?;
            let is_vector = vectors_in(self.func.ty(inst)).next().is_some();
            if is_vector
                && self.forest.is_used_outside(self.func, self.lp, inst)
                && !self.is_merge(inst)
            {
                return Err(Refusal::LiveOut { at: self.func.inst(inst).details.origin });
            }
        }
        Ok(())
    }

    fn check_inst(&self, inst: Value) -> Result<(), Refusal> {
        let (func, data) = (self.func, self.func.inst(inst));
        let at = data.details.origin;
        if let Op::Asm(_) = data.op {
            return Err(Refusal::Assembly { at });
        }
        if func.writes_fpscr(inst) {
            return Err(Refusal::WritesStatus { at });
        }
        let types = data.args.iter().chain([&inst]).flat_map(|&value| vectors_in(func.ty(value)));
        let widths: Option<Vec<u32>> = types.map(lane_bytes).collect();
        let Some(widest) = widths.ok_or(Refusal::NotOneInstruction { at })?.into_iter().max()
        else {
            return Ok(());
        };
        let bytes = self.reach(inst, widest)?;
        if bytes > self.granule {
            return Err(Refusal::WiderLanes { at, bits: 8 * bytes, mask_bits: 8 * self.granule });
        }
        Ok(())
    }

    /// The size of the aligned groups of bytes within which the instruction keeps its data.
    fn reach(&self, inst: Value, lane: u32) -> Result<u32, Refusal> {
        let (func, data) = (self.func, self.func.inst(inst));
        let (ty, args, at) = (func.ty(inst), &data.args, data.details.origin);
        match data.op {
            Op::Phi | Op::Freeze | Op::Select | Op::ExtractValue(_) | Op::InsertValue(_) => Ok(1),
            Op::Binary(BinOp::And | BinOp::Or | BinOp::Xor) | Op::InsertElement => Ok(1),
            Op::Cast(CastOp::Bitcast) if ty.is_vector() && ty.bits() == 128 => Ok(1),
            Op::Cast(CastOp::Bitcast) if ty.lanes() != func.ty(args[0]).lanes() => {
                Err(Refusal::CrossesLanes { at })
            }
            Op::Binary(op) if op.is_division() || matches!(op, BinOp::FDiv | BinOp::FRem) => {
                Err(Refusal::NotOneInstruction { at })
            }
            Op::Load(_) if data.flags().contains(Flags::VOLATILE) || ty.is_mask() => {
                Err(Refusal::NotOneInstruction { at })
            }
            Op::Binary(_) | Op::FNeg | Op::ICmp(_) | Op::FCmp(_) | Op::Cast(_) | Op::Gep(_) => {
                Ok(lane)
            }
            Op::Load(_) => Ok(lane),
            Op::Store(_) => Err(Refusal::UnmaskedStore { at }),
            Op::Shuffle(_) if func.as_splat(inst).is_some() => Ok(1),
            Op::Shuffle(picks) if func.ty(args[0]) == ty => {
                let picked = (0u32..).zip(picks.iter()).filter(|(_, from)| **from >= 0);
                let apart = picked.map(|(to, &from)| to ^ (from as u32 % ty.lanes())).max();
                Ok(lane * (apart.unwrap_or(0) + 1).next_power_of_two())
            }
            Op::Intrinsic(intrinsic) => self.intrinsic_reach(inst, intrinsic, lane),
            _ => Err(Refusal::CrossesLanes { at }),
        }
    }

    fn intrinsic_reach(
        &self,
        inst: Value,
        intrinsic: Intrinsic,
        lane: u32,
    ) -> Result<u32, Refusal> {
        use Intrinsic::*;
        let at = self.func.inst(inst).details.origin;
        match intrinsic {
            SMin | SMax | UMin | UMax | Abs | Ctlz | Bswap | BitReverse | SAddSat | UAddSat
            | SSubSat | USubSat | FAbs | Fma | FMulAdd | MinNum | MaxNum | CopySign | Floor
            | Ceil | Trunc | Round | RoundEven | Rint | FpToSiSat | FpToUiSat | Fshl | Fshr
            | Cttz | Ctpop | NearbyInt | MaskedLoad | MaskedGather | ActiveLaneMask => Ok(lane),
            MaskedStore | MaskedScatter if self.is_masked(inst) => Ok(lane),
            MaskedStore | MaskedScatter => Err(Refusal::UnmaskedStore { at }),
            ReduceAdd if self.is_zero_when_off(self.func.args(inst)[0], 0) => Ok(lane),
            ReduceAdd | ReduceMul | ReduceAnd | ReduceOr | ReduceXor | ReduceSMin | ReduceSMax
            | ReduceUMin | ReduceUMax | ReduceFAdd | ReduceFMul | ReduceFMin | ReduceFMax => {
                Err(Refusal::UnmaskedReduction { at })
            }
            Mve(op) | MvePredicated(op) => self.helium_reach(inst, op, lane),
            _ => Err(Refusal::NotOneInstruction { at }),
        }
    }

    fn helium_reach(&self, inst: Value, op: Mve, lane: u32) -> Result<u32, Refusal> {
        use Mve::*;
        let (func, args) = (self.func, self.func.args(inst));
        let at = func.inst(inst).details.origin;
        let becomes_mask = |&user: &Value| {
            func.as_intrinsic(user, Intrinsic::Mve(PredI2v)).is_some()
                && self.forest.defines(func, self.lp, user)
        };
        match op {
            Vld2q | Vld4q | Vst2q | Vst4q => Err(Refusal::Interleaved { at }),
            PredV2i if func.users(inst).iter().all(becomes_mask) => Ok(1),
            PredV2i | Vadc | Vsbc | Vshlc => Err(Refusal::CrossesLanes { at }),
            PredI2v | Vreinterpretq | Vand | Vbic | Veor | Vorn | Vorr | Vmvn => Ok(1),
            Vctp8 | Vctp16 | Vctp32 | Vctp64 => Ok(1),
            VstrScatterBase | VstrScatterBaseWb | VstrScatterOffset if !self.is_masked(inst) => {
                Err(Refusal::UnmaskedStore { at })
            }
            Addv | Addlv | Vmldava | Vmlldava | Vrmlldavha | Vabav | Maxv | Maxav | Maxnmv
            | Maxnmav | Minv | Minav | Minnmv | Minnmav => {
                let sums = matches!(op, Addv | Addlv | Vmldava | Vmlldava);
                let is_zero =
                    |&arg: &Value| func.ty(arg).bits() == 128 && self.is_zero_when_off(arg, 0);
                if !(self.is_masked(inst) || sums && args.iter().any(is_zero)) {
                    return Err(Refusal::UnmaskedReduction { at });
                }
                let exchanges =
                    matches!(op, Vmldava | Vmlldava | Vrmlldavha) && !func.is_zero(args[2]);
                Ok(lane << u32::from(exchanges))
            }
            Vcaddq | Vcmlaq | Vcmulq | Vqdmlad => Ok(2 * lane),
            Vrev => Ok(func.as_uint(args[1]).map_or(16, |bits| bits as u32 / 8)),
            _ => Ok(lane),
        }
    }

    /// Whether the intrinsic has a predicate that is off wherever the loop's mask is.
    fn is_masked(&self, inst: Value) -> bool {
        let masks = self.func.args(inst).iter().filter(|&&arg| self.func.ty(arg).is_mask());
        masks.take(1).any(|&mask| self.is_zero_when_off(mask, 0))
    }

    /// Whether a vector or a predicate is all zero bits in the lanes that the mask switches off.
    pub fn is_zero_when_off(&self, value: Value, depth: u32) -> bool {
        let (func, args) = (self.func, self.func.args(value));
        if value == self.mask || func.is_zero(value) {
            return true;
        }
        let zero =
            |index: usize| depth < MAX_DEPTH && self.is_zero_when_off(args[index], depth + 1);
        let same_lanes = || func.ty(args[0]).lanes() == func.ty(value).lanes();
        match func.op(value) {
            Some(Op::Select) => zero(2) && (func.ty(args[0]).is_mask() && zero(0) || zero(1)),
            Some(Op::Binary(BinOp::And | BinOp::Mul)) => zero(0) || zero(1),
            Some(Op::Binary(BinOp::Add | BinOp::Sub | BinOp::Or | BinOp::Xor)) => {
                zero(0) && zero(1)
            }
            Some(Op::Binary(BinOp::Shl | BinOp::LShr | BinOp::AShr)) => zero(0),
            Some(Op::Cast(CastOp::ZExt | CastOp::SExt | CastOp::Trunc)) => zero(0),
            Some(Op::Cast(CastOp::Bitcast)) => {
                (same_lanes() || func.ty(value).bits() == 128) && zero(0)
            }
            Some(Op::Intrinsic(Intrinsic::MaskedLoad | Intrinsic::MaskedGather)) => {
                zero(1) && zero(2)
            }
            Some(Op::Intrinsic(Intrinsic::Abs | Intrinsic::Mve(Mve::PredI2v | Mve::PredV2i))) => {
                zero(0)
            }
            Some(Op::Intrinsic(Intrinsic::MvePredicated(
                Mve::VldrGatherOffset | Mve::VldrGatherBase,
            ))) => zero(args.len() - 1),
            _ => false,
        }
    }

    /// The operand whose lanes `value` has where the mask is off.
    fn kept(&self, value: Value) -> Option<Value> {
        let (func, args) = (self.func, self.func.args(value));
        match func.op(value)? {
            Op::Select if func.ty(args[0]).is_mask() && self.is_zero_when_off(args[0], 0) => {
                Some(args[2])
            }
            Op::Cast(CastOp::Bitcast) if func.ty(args[0]).is_vector() => Some(args[0]),
            Op::Intrinsic(Intrinsic::MvePredicated(op))
                if self.is_masked(value) && !op.memory_effects().reads =>
            {
                let is_data = |&arg: &Value| func.ty(arg).bits() == 128;
                let last = args.last().copied().filter(is_data);
                let tied =
                    if op == Mve::Fma { Some(args[2]) } else { args.iter().copied().find(is_data) };
                last.or(tied)
            }
            _ => None,
        }
    }

    /// `value`, and each value of the loop from which it has its inactive lanes.
    pub fn chain(&self, value: Value) -> impl Iterator<Item = Value> + '_ {
        let links = std::iter::successors(Some(value), |&link| self.kept(link));
        links.take_while(|&link| self.forest.defines(self.func, self.lp, link))
    }

    /// Whether `value` is the next value of a header phi, whose inactive lanes it keeps.
    pub fn is_merge(&self, value: Value) -> bool {
        let root = self.chain(value).last();
        self.func.ty(value).bits() == 128 && root.is_some() && root == self.phi_of(value)
    }

    fn phi_of(&self, next: Value) -> Option<Value> {
        let latch = self.forest.latch(self.func, self.lp)?;
        let mut phis = self.func.phis(self.forest.header(self.lp));
        phis.find(|&phi| self.func.inst(phi).incoming(latch) == Some(next))
    }

    /// The phi that `value` updates by adding what is zero in the inactive lanes: a merge that is
    /// not written as one.
    pub fn silent_merge(&self, value: Value) -> Option<Value> {
        let (func, phi) = (self.func, self.phi_of(value)?);
        let ignores_sign = func.flags(value).contains(Flags::NSZ);
        let zero = |value: Value| self.is_zero_when_off(value, 0);
        let adds_nothing = match (func.op(value)?, func.args(value)) {
            (Op::Binary(BinOp::Add | BinOp::Or | BinOp::Xor), &[a, b]) => {
                a == phi && zero(b) || b == phi && zero(a)
            }
            (Op::Binary(BinOp::Sub), &[a, b]) => a == phi && zero(b),
            (Op::Binary(BinOp::FAdd), &[a, b]) => {
                ignores_sign && (a == phi && zero(b) || b == phi && zero(a))
            }
            (
                Op::Intrinsic(Intrinsic::Fma | Intrinsic::FMulAdd | Intrinsic::Mve(Mve::Fma)),
                &[a, b, c],
            ) => {
                let finite = func.flags(value).contains(Flags::NNAN | Flags::NINF);
                ignores_sign && c == phi && (zero(a) && zero(b) || finite && (zero(a) || zero(b)))
            }
            _ => false,
        };
        (adds_nothing && func.ty(value).lanes() == func.ty(self.mask).lanes()).then_some(phi)
    }
}
