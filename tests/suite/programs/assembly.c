// Inline assembly as libraries write it.
#include <arm_mve.h>
#include "check.h"

__asm__(".text\n.thumb_func\n.type twice, %function\ntwice: lsls r0, r0, #1\nbx lr");
uint32_t twice(uint32_t);
uint32_t words[16], table[4] = {3, 5, 7, 11};

NOINLINE uint32_t core_classes(uint32_t a, uint32_t b) {
  uint32_t low, high;
  __asm__("adds %0, %1, %2" : "=l"(low) : "l"(a), "l"(b) : "cc");
  __asm__("mov %0, %1" : "=h"(high) : "r"(low));
  __asm__("eor %0, %0, %1, ror %2" : "+r"(high) : "h"(a), "n"(7));
  __asm__("add %0, %1, %2" : "=r"(low) : "0"(low), "I"(0xff00));
  __asm__("add %0, %0, %1\n\tadd %0, %0, %2" : "+r"(low) : "rI"(0x12345), "rI"(64));
  __asm__("add %0, %0, #%c1\n\tsub %0, %0, #%n2" : "+r"(low) : "i"(9), "i"(-4));
  return low * 3 + high + a;
}

NOINLINE uint32_t early_clobbers(uint32_t a, uint32_t b) {
  uint32_t first, second, same = a;
  __asm__("add %0, %2, #1\n\tadd %1, %3, #2\n\tmla %0, %2, %3, %0"
          : "=&r"(first), "=&r"(second) : "r"(a), "r"(b));
  // The input has the value of the tied operand, but must not share its register.
  __asm__("add %0, %0, #1\n\tmul %0, %0, %1" : "+&r"(same) : "r"(a));
  return first ^ second ^ same;
}

NOINLINE uint64_t pairs(uint64_t a, uint32_t b) {
  uint32_t even = a, odd = a >> 32;
  __asm__("lsll %0, %1, #5" : "+Te"(even), "+To"(odd));
  __asm__("asrl %0, %1, #3" : "+Te"(odd), "+To"(even));
  __asm__("umlal %Q0, %R0, %1, %2" : "+r"(a) : "r"(b), "r"(even ^ odd));
  uint64_t loaded;
  __asm__("ldrd %0, [%1]" : "=&r"(loaded) : "r"(table), "m"(table));
  return a + loaded;
}

NOINLINE uint32_t in_memory(uint32_t *place, uint32_t value) {
  uint32_t old, failed, local = value;
  __asm__ volatile("1: ldrex %0, %2\n\tstrex %1, %3, %2\n\tcmp %1, #0\n\tbne 1b"
                   : "=&r"(old), "=&r"(failed), "+Q"(*place) : "r"(value) : "cc");
  __asm__("ldr r12, %1\n\tadd r12, r12, #5\n\tstr r12, %0" : "=m"(local) : "m"(table[2]) : "r12");
  __asm__("ldr %0, =%c1\n\tldr %0, [%0]\n\tb 1f\n\t.ltorg\n1:" : "=r"(failed) : "i"(&table[1]));
  return old + local + *place + failed;
}

NOINLINE uint32_t named_registers(uint32_t a, uint32_t b) {
  register uint32_t r0 __asm__("r0") = b;
  register uint32_t r8 __asm__("r8") = a;
  __asm__ volatile("bl twice\n\tadd r0, r0, r8" : "+r"(r0) : "r"(r8) : "lr", "cc");
  return r0 - b;
}

NOINLINE double floats(float a, double b, uint32_t c) {
  float moved;
  __asm__("vmul.f32 %0, %1, %1" : "=t"(a) : "t"(a));
  __asm__("vadd.f64 %P0, %P0, %P1" : "+w"(b) : "w"((double)a));
  __asm__("vcvt.f32.u32 %0, %1" : "=t"(moved) : "t"(c));
  __asm__("bic %0, %0, #1" : "+r"(moved));
  return b + moved;
}

// An operand is pinned to one half of a register that is listed as lost.
NOINLINE float half_pinned(float a, float b) {
  register float s0 __asm__("s0") = a;
  __asm__ volatile("vmov.f32 s1, #2.0\n\tvmul.f32 s0, s0, s1" : "+t"(s0) : : "d0");
  return s0 - b;
}

NOINLINE void vectors(uint32_t *data, int count) {
  uint32x4_t kept = vld1q(data), sum = vdupq_n_u32(1);
  float scale = (float)data[0];
  const uint32_t *at = data;
  __asm__ volatile("wlstp.32 lr, %[count], 2f\n"
                   "1: vldrw.u32 q0, [%[at]], #16\n\tvmul.i32 q4, q0, q0\n"
                   "vadd.i32 %q[sum], %q[sum], q4\n\tletp lr, 1b\n2:"
                   : [at] "+r"(at), [sum] "+w"(sum) : [count] "r"(count) : "q0", "q4", "lr", "memory");
  __asm__("vmov.f64 %e0, %f1" : "+&w"(kept) : "w"(sum));
  vst1q(data, vaddq(kept, sum) + (uint32_t)(scale / 4));
}

// Every register is in use, so all that lives across it is spilled.
NOINLINE uint32_t everything_clobbered(uint32_t a, uint32_t b) {
  uint32_t total = 0;
  for (uint32_t i = 0; i < (b & 7) + 1; i++) {
    __asm__ volatile(".irp r,r0,r1,r2,r3,r4,r5,r6,r8,r9,r10,r11,r12,lr\nmov \\r, #0\n.endr" ::
                     : "r0", "r1", "r2", "r3", "r4", "r5", "r6", "r8", "r9", "r10", "r11", "r12", "lr");
    total = total * a + i;
  }
  return total;
}

// Branches, hardware loops and constant pools reach across a block of any size.
NOINLINE float long_blocks(float *data, uint32_t count) {
  float sum = 0.3f;
  for (uint32_t i = 0; i < count; i++) {
    sum = sum * 0.7f + data[i];
    if (i & 1) __asm__ volatile("b 1f\n.space 200\n1:");
    __asm__ volatile("b 1f\n.space 5000\n1:");
  }
  return sum + 0.1f;
}

NOINLINE int jumps(uint32_t a) {
  __asm__ goto("lsls r3, %0, #31\n\tbmi %l[odd]\n\tbcs %l[two]" :: "l"(a) : "r3", "cc" : odd, two);
  return 0;
odd:
  return a * 3;
two:
  return a + 2;
}

NOINLINE uint32_t unique_labels(uint32_t a) {
#pragma unroll
  for (int i = 0; i < 3; i++)
    __asm__("cbz %0, .Lskip%=\n\tsub %0, %0, #1\n.Lskip%=:" : "+l"(a));
  return a;
}

int main(void) {
  for (int round = 0; round < 8; round++) {
    FILL(words);
    uint32_t a = words[0], b = words[1];
    float samples[3] = {a % 9, b % 5, 1.5f};
    double real[] = {floats(a % 100, b, a), long_blocks(samples, round % 4), half_pinned(a, b)};
    uint64_t results[] = {core_classes(a, b), early_clobbers(a, b), pairs((uint64_t)a << 20, b),
                          in_memory(&words[2], a), named_registers(a, b), jumps(round),
                          everything_clobbered(a, b), unique_labels(round)};
    vectors(words, 2 * round + 1);
    SHOW(real), SHOW(results), SHOW(words);
  }
}
