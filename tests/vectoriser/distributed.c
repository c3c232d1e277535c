// flags: -O3 -ffast-math | -O2 | -O3 -mcpu=cortex-m4
// Loops with more sums than registers.
#include "loops.h"

#define EIGHT(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7)
#define CLEAR(k) T s##k = k;
#define KEEP(k) o[k] = s##k;
#define PRODUCT(k) s##k += a[k * stride + i] * x[i];

// remark: split into 2 loops
// uses: vfma.f32 vldrw
NOINLINE void rows(float *o, const float *a, const float *x, int stride, int n) {
  typedef float T;
  EIGHT(CLEAR)
  FOR(i, n) { EIGHT(PRODUCT) }
  EIGHT(KEEP)
}

// remark: split into 2 loops
// uses: vmladava
NOINLINE const s8 *bytes(s32 *o, const s8 *a, const s8 *x, int stride, int n) {
  typedef s32 T;
  EIGHT(CLEAR)
  for (; n--; a++, x++) {
    int i = 0;
    EIGHT(PRODUCT)
  }
  EIGHT(KEEP)
  return x;
}

// Each sum takes two registers, and shares its loads with a neighbour.
// remark: split into 4 loops
NOINLINE void long_sums(uint64_t *o, const uint64_t *a, int n) {
  typedef uint64_t T;
  EIGHT(CLEAR)
  for (; n--; a += 8) {
#define MIX(k) s##k += a[k ^ 1] + (uint64_t)(u32)a[k] * (u32)(a[k] >> 32);
    EIGHT(MIX)
  }
  EIGHT(KEEP)
}

// lacks remark: split into
NOINLINE void coupled(u32 *o, const s8 *a, const s8 *x, int stride, int n) {
  typedef u32 T;
  EIGHT(CLEAR)
  FOR(i, n) { EIGHT(PRODUCT) s7 ^= s0 + s2 + s4 + s6; }
  EIGHT(KEEP)
}

// lacks remark: split into
NOINLINE void stores(s32 *o, s8 *a, const s8 *x, int stride, int n) {
  typedef s32 T;
  EIGHT(CLEAR)
  FOR(i, n) { EIGHT(PRODUCT) a[i + 1] = i; }
  EIGHT(KEEP)
}

// lacks remark: split into
NOINLINE void ends_by_a_sum(s32 *o, const s8 *a, const s8 *x, int stride, int n) {
  typedef s32 T;
  EIGHT(CLEAR)
  for (int i = 0; i < n && s3 < 9000; i++) { EIGHT(PRODUCT) }
  EIGHT(KEEP)
}

// Its sums are the lanes of two vectors.
// lacks remark: split into
NOINLINE void columns(float *o, const float *a, const float *x, int stride, int n) {
  typedef float T;
  EIGHT(CLEAR)
#define COLUMN(k) s##k += a[i * stride + k] * x[i];
  FOR(i, n) { EIGHT(COLUMN) }
  EIGHT(KEEP)
}

float reals[400], sums[8];
s8 small[400];
uint64_t wide[160], totals[8];
s32 out[9];
#define RUN(call) call, show(#call, out, sizeof out)

int main(void) {
  FOR(n, 20) {
    FOR(i, 400) reals[i] = rnd() % 16;
    FILL(small), FILL(wide);
    rows(sums, reals, reals + 300, 23, n), SHOW(sums);
    columns(sums, reals, reals + 300, 11, n), SHOW(sums);
    RUN(out[8] = bytes(out, small, small + 300, 23, n) - small);
    long_sums(totals, wide, n), SHOW(totals);
    RUN(coupled((u32 *)out, small, small + 300, 23, n));
    RUN(stores(out, small, small + 300, 23, n));
    RUN(ends_by_a_sum(out, small, small + 300, 23, n));
  }
}
