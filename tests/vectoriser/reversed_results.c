// flags: -O3 | -O2
// Loops that walk backwards, and whose last iteration leaves a value behind.
#include "loops.h"

s32 last;

// remark: run backwards
NOINLINE s32 element(const s16 *a, int n) {
  s32 sum = 0, t = 0;
  for (int i = n; i > 0; i--) t = a[i], sum += t;
  last = t;
  return sum;
}

NOINLINE s32 stored_element(const s16 *a, int n) {
  s32 sum = 0;
  for (int i = n; i > 0; i--) last = a[i], sum += a[i];
  return sum;
}

NOINLINE s32 delayed_element(const s16 *a, int n) {
  s32 sum = 0, before = a[n + 1], t = 0;
  for (int i = n; i > 0; i--) t = before, before = a[i], sum += t * 3 + before;
  last = t;
  return sum;
}

// lacks remark: run backwards
NOINLINE s32 computed(const s16 *a, int n) {
  s32 sum = 0, t = 0;
  for (int i = n; i > 0; i--) t = a[i] * a[i + 1] >> 8, sum += t;
  last = t;
  return sum;
}

s16 in[80];
#define RESULT(f) last = 7, results[0] = f(in, n), results[1] = last, show(#f, results, 8)

int main(void) {
  s32 results[2];
  FILL(in);
  FOR(n, 70) RESULT(element), RESULT(stored_element), RESULT(delayed_element), RESULT(computed);
}
