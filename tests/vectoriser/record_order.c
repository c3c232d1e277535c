// flags: -O3 | -O2
// Accesses that are made together or again, beside others that touch the same bytes.
#include "loops.h"

// The next row's record lacks a field that its own iteration then needs.
NOINLINE void rows_with_other_fields(s32 *restrict o, const s16 *a, const s32 *k, int rows, int n, int w) {
  FOR(r, rows) {
    u32 sum = 0;
    FOR(i, n) sum += (a[r * w + 2 * i] + a[r * w + 2 * i + 1] - a[(r + 1) * w + 2 * i]) * (u32)k[i];
    o[r] = sum;
  }
}

NOINLINE void byte_between_fields(u16 *restrict o, const u16 *restrict a, int n) {
  FOR(i, n) o[2 * i] = a[i], ((u8 *)o)[4 * i] = 7, o[2 * i + 1] = a[i] + 3;
}

NOINLINE void crossed_records(u16 *o, u16 *p, const u16 *restrict a, int n) {
  FOR(i, n) o[2 * i] = a[i], p[2 * i] = a[i] + 1, p[2 * i + 1] = a[i] + 2, o[2 * i + 1] = a[i] + 3;
}

// Only the store that may not be made is aligned.
NOINLINE void unaligned_then_aligned(u8 *restrict o, const u32 *restrict a, int n, u32 limit) {
  FOR(i, n) {
    u32 word = a[i] * 3;
    __builtin_memcpy(o + 4 * i, &word, 4);
    if (word > limit) ((u32 *)o)[i] = limit;
  }
}

// After a flush the nest cannot run again, as each row has overwritten what the last one read.
NOINLINE void halved_rows(float *a, int rows) {
  FOR(r, rows) FOR(i, 32) a[r * 64 + i] = a[r * 64 + 64 + 2 * i] * 0.5f + a[r * 64 + 65 + 2 * i] * 0.25f;
}

s16 samples[400];
s32 factors[40], sums[4];
u16 halves[128];
u32 words[64];
float floats[320];
volatile int odd = 1;

int main(void) {
  FILL(samples), FILL(factors);
  for (int n = 1; n < 20; n += 3) {
    rows_with_other_fields(sums, samples, factors, 4, n, 40), SHOW(sums);
    byte_between_fields(halves, (u16 *)samples, n), SHOW(halves);
    FOR(d, 4) crossed_records(halves + 8, halves + 8 + d * d * d, (u16 *)samples, n), SHOW(halves);
    unaligned_then_aligned((u8 *)words + odd, (u32 *)factors, n, -odd), SHOW(words);
  }
  FOR(i, 320) floats[i] = i;
  floats[70] = 1e-40f;
  halved_rows(floats, 3 + odd), SHOW(floats);
}
