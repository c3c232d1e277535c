//! Lets the values of a run of neighbouring words trade registers so that those ascend with the
//! addresses, as `ldm` and `stm` need.

use super::{Groups, Round};
use heliac_machine::Reg;
use smallvec::SmallVec;

/// What the copies of the values may lose, which is less than any one of them is worth.
const MOST_LOSS: f32 = 0.01;

impl Round<'_> {
    pub(super) fn order_lists(&mut self) {
        for run in crate::finish::word_runs(self.func) {
            self.make_ascending(&run);
        }
    }

    fn make_ascending(&mut self, run: &[Reg]) -> Option<()> {
        let group = |&reg: &Reg| self.group_of[reg].filter(|_| reg.is_virtual());
        let groups: Groups = run.iter().map(group).collect::<Option<_>>()?;
        let held: SmallVec<[Reg; 8]> =
            run.iter().map(|&reg| self.assigned[reg]).collect::<Option<_>>()?;
        let mut ascending = held.clone();
        ascending.sort();
        if ascending == held || ascending.windows(2).any(|two| two[0] == two[1]) {
            return None;
        }
        let worth = |round: &Self| groups.iter().map(|&group| round.gain(group)).sum::<f32>();
        let before = worth(self);
        if !self.move_all(&groups, &ascending) || worth(self) + MOST_LOSS < before {
            self.move_all(&groups, &held);
        }
        Some(())
    }

    /// Gives each group its register. If one does not fit, it and the rest are left with none.
    fn move_all(&mut self, groups: &[usize], regs: &[Reg]) -> bool {
        groups.iter().for_each(|&group| _ = self.lift(group));
        for (&group, &reg) in groups.iter().zip(regs) {
            if !self.groups[group].choices.contains(reg) || !self.fits(group, reg, &[]) {
                return false;
            }
            self.put(group, reg);
        }
        true
    }
}
