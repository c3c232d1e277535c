// flags: -O3 -fdenormal-fp-math=preserve-sign | -O2 | -Os
// Straight-line code on pointers that may meet. Each is run at every distance.
#include "loops.h"

#define FOUR(f, k) f(k) f(k + 1) f(k + 2) f(k + 3)
#define EIGHT(f) FOUR(f, 0) FOUR(f, 4)

// remark: a scalar copy runs if the pointers overlap
// has: vstrw
NOINLINE void words(s32 *o, const s32 *a, const s32 *b) {
#define STEP(k) o[k] = (a[k] >> 3) * 5 + (b[k] >> 7);
  EIGHT(STEP)
}

// The factor is loaded again after each store.
// remark: a scalar copy runs if the pointers overlap
NOINLINE void scaled(s32 *o, const s32 *a, const s32 *factor) {
#define SCALE(k) o[k] = (u32)(a[k] >> 2) * *factor + (o[k] >> 1);
  EIGHT(SCALE)
}

// remark: a scalar copy runs if the pointers overlap
NOINLINE void two_outputs(s32 *o, s32 *p, const s32 *a) {
#define BOTH(k) o[k] = (o[k] >> 1) + (a[k] >> 2), p[k] = (p[k] >> 3) * 3 - (o[k] >> 1);
  EIGHT(BOTH)
}

struct Views { s16 *to; const s16 *from; };

// remark: a scalar copy runs if the pointers overlap
NOINLINE void loaded_pointers(const struct Views *v) {
#define HALVE(k) v->to[k] = (v->from[k] + v->from[k + 8]) >> 1;
  EIGHT(HALVE)
}

// A store may change where the next one goes.
// lacks remark: packed straight
NOINLINE void late_pointers(s32 *o, const s32 *a, const s32 *place) {
#define MOVED(k) o[k] = (a[k + (*place & 1)] >> 3) * 5;
  EIGHT(MOVED)
}

// The distance is the same in each iteration, so the loop is checked once.
// remark: a scalar copy runs if the pointers overlap
// uses: vstrw
NOINLINE u32 fixed_distance(s32 *o, int distance, int n) {
  u32 gain = 3;
#pragma clang loop unroll(disable)
  for (s32 *p = o + distance; gain < n; o += 4, p += 4, gain += gain / 2) {
#define MIX(k) o[k] = (p[k] >> 4) * gain + (o[k] >> 2) ^ p[k];
    FOUR(MIX, 0)
  }
  return gain;
}

// remark: a scalar copy runs if the pointers overlap
// remark: made a low-overhead loop
NOINLINE s32 moving_distance(s32 *o, const s32 *a, int n) {
  s32 last = 0;
  for (int j = 1; n--; j = j * 5 & 7) {
#define ADD(k) o[k] = last = (o[k] >> 1) + (a[j + k] >> 3) * 3;
    EIGHT(ADD)
  }
  return last;
}

// The front end keeps the sums in variables, and stores them too.
// remark: stores, variables
// remark: a scalar copy runs if the pointers overlap
NOINLINE void sums(float *o, const float *a, const float *gains, int n) {
  for (int i = 0; i < n; i += i + 1) {
    float gain = gains[i];
#define GATHER(k) o[k] += a[4 * i + k] * gain;
    FOUR(GATHER, 0)
  }
}

// remark: a scalar copy runs if the pointers overlap
NOINLINE void reals(float *o, const float *a, const float *gain) {
#define BLEND(k) o[k] = (a[k] - o[k]) * *gain + a[k + 8];
  EIGHT(BLEND) FOUR(BLEND, 8) FOUR(BLEND, 12)
}

// What an iteration hands on is loaded again after its stores.
NOINLINE void reloaded_variables(s32 *o, const s32 *a, int n) {
  s32 s0 = 0, s1 = 1, s2 = 2, s3 = 3;
#define EACH(f) f(0) f(1) f(2) f(3)
#define MIX(k) o[k] = (a[k] >> 3) * 5 + (s##k >> 2) ^ o[k] >> 2;
#define RELOAD(k) s##k = a[k];
  for (int i = 0; i < n; i += i + 1, o += 4, a += 4) { EACH(MIX) EACH(RELOAD) }
}

// So are the first values of a loop's variables, in code that gets no check.
NOINLINE void reloaded_starts(s32 *o, const s32 *a, s32 *p, const s32 *q, int n) {
#define PREPARE(k) p[k] = (q[k] >> 4) * 5 + (p[k] >> 2);
#define START(k) s32 s##k = q[k];
#define ADVANCE(k) o[k] = s##k = (a[k] >> 3) * 5 + (s##k >> 2) ^ o[k] >> 2;
  EACH(PREPARE) EACH(START)
  int i = 0;
  do { EACH(ADVANCE) i += i + 1, o += 4, a += 4; } while (i < n);
}

// A copy of this loop would jump back into the original.
NOINLINE void computed_goto(s32 *o, const s32 *p, int n) {
  static void *next[] = {&&again, &&done};
  int i = 0;
again:
#define FOLD(k) o[k] = (p[k] >> 3) * 5 + (o[k] >> 2) ^ p[k];
  EIGHT(FOLD)
  o += 8, p += 8;
  goto *next[++i >= n];
done:;
}

s32 data[96];
s16 halves[64];
float floats[96];
#define RUN(call) FILL(data), call, show(#call, data, sizeof data)

int main(void) {
  for (int d = -18; d <= 18; d++) {
    s32 *middle = data + 40;
    RUN(words(middle, middle + d, data));
    RUN(words(middle, data, middle + d));
    RUN(scaled(middle, middle + d, data));
    RUN(scaled(middle, data, middle + d));
    RUN(two_outputs(middle, middle + d, data));
    RUN(two_outputs(middle, data, middle + d));
    RUN(two_outputs(data, middle, middle + d));
    RUN(reloaded_variables(middle, middle + d, 2 + (d & 3)));
    RUN(reloaded_starts(data, data + 80, middle, middle + d, 2 + (d & 3)));
    RUN(computed_goto(middle, middle + d, 2 + (d & 1)));
    RUN(late_pointers(middle, data, middle + d));
    RUN(data[0] = fixed_distance(middle, d, 5 * (d & 7)));
    RUN(data[0] = moving_distance(middle, middle + d, 3));
    FILL(halves), loaded_pointers(&(struct Views){halves + 24, halves + 24 + d}), SHOW(halves);
    FOR(round, 2) {
      FOR(i, 96) floats[i] = rnd() % 3;
      reals(floats + 40, round ? floats : floats + 40 + d, round ? floats + 40 + d : floats);
      SHOW(floats);
      FOR(i, 96) floats[i] = rnd() % 2;
      sums(floats + 40, round ? floats : floats + 40 + d, round ? floats + 40 + d : floats, d & 7);
      SHOW(floats);
    }
  }
}
