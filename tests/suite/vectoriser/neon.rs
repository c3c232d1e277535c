//! Vectorising for Neon. The code is generic IR, so besides the kernels that run on the Cortex-A9,
//! these tests check what is chosen and that LLVM turns it into the instructions meant.

use crate::kit::{command, optimised_ir, output_of, remarks};

const A9: &str = "-O3 --target=armv7a-none-eabihf -mcpu=cortex-a9 -mfpu=neon";

fn neon_assembly(source: &str, flags: &str) -> String {
    let ir = optimised_ir(source, &format!("{A9} {flags}"));
    assert!(!ir.contains("llvm.arm.mve"), "{ir}");
    output_of(&mut command("llc-22 -O2 - -o -"), &ir)
}

#[test]
fn records_use_structure_accesses_and_a_scalar_remainder() {
    let source = "
        void swap(unsigned char *restrict o, const unsigned char *restrict a, int n) {
          for (int i = 0; i < n; i++, o += 3, a += 3) o[0] = a[2], o[1] = a[1] + a[0], o[2] = a[0];
        }";
    let asm = neon_assembly(source, "");
    assert!(["vld3.8", "vst3.8", "ldrb"].iter().all(|mnemonic| asm.contains(mnemonic)), "{asm}");
}

#[test]
fn floating_point_needs_fast_math() {
    let source = "
        void scale(float *restrict o, const float *restrict a, float gain, int n) {
          for (int i = 0; i < n; i++) o[i] = a[i] * gain;
        }";
    assert!(remarks(source, A9).contains("not exact; allow it with -ffast-math"));
    assert!(neon_assembly(source, "-ffast-math").contains("vmul.f32\tq"));
}

#[test]
fn a_conditional_store_stays_scalar() {
    let source = "
        void keep(short *restrict o, const short *restrict a, int n) {
          for (int i = 0; i < n; i++) if (a[i] > 0) o[i] = a[i];
        }";
    assert!(remarks(source, A9).contains("no instruction for a conditional access"));
}
