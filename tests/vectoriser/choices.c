// flags: -O3 | -O2
// Choices on two tests between values that are not integers, in lanes and in a scalar remainder.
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

u32 sums[19], rest[38];

int main(void) {
  FILL(in), updated_twice(sums, rest, in, 19), SHOW(sums), SHOW(rest);
  FILL(in), floats(out, in, 39), SHOW(out), pointers(places, in, in + 1, 39);
  FOR(i, 39) printf("%d ", (int)(places[i] - in));
}
