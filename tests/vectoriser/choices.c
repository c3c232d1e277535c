// flags: -O3 | -O2
// Choices on two tests, in lanes and in a scalar remainder, and loads that look alike.
#include "loops.h"

// remark: a scalar remainder
NOINLINE void floats(float *restrict o, const s32 *restrict a, int n) {
#pragma clang loop vectorize_predicate(disable)
  FOR(i, n) o[i] = (a[i] > a[i + 1]) & (a[i] > 0) ? (float)(a[i] & 15) : (float)(a[i + 1] & 7) * 0.5f;
}

NOINLINE void pointers(const s32 **restrict o, const s32 *restrict a, const s32 *b, int n) {
  FOR(i, n) o[i] = (a[i] > a[i + 1]) & (a[i] > 0) ? a + i : b;
}

s32 in[40];
float out[39];
const s32 *places[39];

// The second update needs the old element only on a test that is loaded after the first store.
NOINLINE void updated_twice(u32 *o, u32 *other, const s32 *a, int n) {
  FOR(i, n) FOR(c, 2) {
    if (a[i + c * n] < 0) o[i] += a[i + c * n];
    else other[i + c * n] = a[i + c * n + 1];
  }
}

// A byte and a word are gathered from the same address, and so are a signed and an unsigned byte.
// remark: gathers
NOINLINE void two_widths(u32 *restrict o, const s32 *a, int n) {
#pragma clang loop vectorize_width(4) interleave_count(2)
  FOR(i, n) {
    const u8 *bytes = (const u8 *)(a + 3 * i);
    o[i] = bytes[0] * 7 + (a[3 * i] >> 9) + ((const s8 *)bytes)[48] * 3;
  }
}

u32 sums[19], rest[38];

int main(void) {
  FILL(in), updated_twice(sums, rest, in, 19), SHOW(sums), SHOW(rest);
  two_widths(sums, in, 9), SHOW(sums);
  FILL(in), floats(out, in, 39), SHOW(out), pointers(places, in, in + 1, 39);
  FOR(i, 39) printf("%d ", (int)(places[i] - in));
}
