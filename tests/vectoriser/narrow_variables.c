// flags: -O3 | -O2
// Values that wrap, beside wider ones and beside those that promise not to.
#include "loops.h"

// The byte is negative although what it is given never is.
NOINLINE void least_of_bytes(s32 *restrict o, const u16 *a, int h, int w, int d) {
  FOR(i, h) {
    int least = 1000, k = 0;
    do {
      s8 chosen = 0;
      int j = 0;
      do {
        u16 element = a[(k * w + j) * h + i];
        if (element & 1) chosen = element >> 8;
      } while (++j < w);
      if (chosen < least) least = chosen;
    } while (++k < d);
    o[i] = least / 4;
  }
}

// A saturating shift, but for the high bits of its first arm.
NOINLINE void unsigned_arm(s32 *restrict o, const s16 *a, int k, int n) {
  FOR(i, n) {
    int x = a[i] >> 3, y = (u32)x << k;
    o[i] = ((s16)y >> k) == x ? (u16)y : x < 0 ? -32768 : 32767;
  }
}

// Only the second arm promises that the product fits.
NOINLINE void promise_of_one_arm(s32 *restrict o, const u16 *a, u16 k, int wraps, int n) {
  FOR(i, n) {
    int x = a[i], r = wraps > 0 ? (int)((x - 1u) * k - 3) : x * k;
    o[i] = r < -70000 ? 1 : r;
  }
}

u16 halves[600];
s32 out[40];
volatile int yes = 1, large = 50000;

int main(void) {
  FILL(halves);
  FOR(n, 8) least_of_bytes(out, halves, 5 * n + 5, n % 5 + 1, n % 3 + 1), SHOW(out);
  FOR(k, 6) unsigned_arm(out, (s16 *)halves, k, 35 + k), SHOW(out);
  FOR(n, 3) promise_of_one_arm(out, halves, large, yes, 38 + n), SHOW(out);
  promise_of_one_arm(out, halves, large / 2, !yes, 40), SHOW(out);
}
