// flags: -O3 | -O2 | -Os
// Straight-line floating point that must keep its subnormal numbers.
#include "loops.h"

#define FOUR(f, k) f(k) f(k + 1) f(k + 2) f(k + 3)
#define ELEMENT(r, k) a[k] * b[r] + a[k + 4] * b[r + 1] + a[k + 8] * b[r + 2] + a[k + 12] * b[r + 3]
#define FIRST(k) o[k] = ELEMENT(0, k);
#define SECOND(k) o[k + 4] = ELEMENT(4, k);

// remark: a scalar copy runs if Helium flushes
// has: vmrs vstrw
NOINLINE float rows(float *restrict o, const float *restrict a, const float *restrict b) {
  FOUR(FIRST, 0) FOUR(SECOND, 0)
  return o[5];
}

// The scalar copy must find what the source would.
// remark: a scalar copy runs if Helium flushes
NOINLINE void in_place(float *restrict o, const float *restrict b) {
  float a[16];
#define KEEP(k) a[k] = o[k];
  FOUR(KEEP, 0) FOUR(KEEP, 4) FOUR(KEEP, 8) FOUR(KEEP, 12)
  FOUR(FIRST, 0) FOUR(SECOND, 0)
}

// remark: would not pay
// avoids: vstrw
NOINLINE void too_short(float *restrict o, const float *restrict a, const float *restrict b) {
#define ADD(k) o[k] = a[k] + b[k];
  FOUR(ADD, 0)
}

// has: vstrw
// avoids: vmrs
NOINLINE void from_integers(float *restrict o, const s16 *restrict a) {
#define SCALE(k) o[k] = a[k] * (1 / 32768.f);
  FOUR(SCALE, 0) FOUR(SCALE, 4)
}

volatile int tick;

// The second segment's packs use a value of the first, from whichever copy ran.
// remark: a scalar copy runs if Helium flushes
NOINLINE void two_segments(float *restrict o, const float *restrict a, const float *restrict z) {
#define SUMS(k) o[k] = a[k] * z[k] + a[k + 8] * z[k + 8] + a[k + 16] * z[k + 16] + a[k + 4] * z[k + 24];
#define STEPS(k) o[k + 8] = ((z[k + 32] * ratio + z[k + 40]) * z[k + 48] + z[k + 56]) * z[k + 64];
  FOUR(SUMS, 0) FOUR(SUMS, 4)
  float ratio = z[72] / z[73];
  tick = 1;
  FOUR(STEPS, 0) FOUR(STEPS, 4)
}

// The flags are cleared once. Any iteration may be the first to flush.
// remark: stores, variables
// remark: a subnormal is flushed
NOINLINE void in_a_loop(float *o, const float *a, const float *gains, int n) {
  for (int i = 0; i < n; i += i + 1) {
    float gain = gains[i];
#define BLEND(k) o[k] = (o[k] * gain + a[2 * i + k]) * gain - a[2 * i + k + 4];
    FOUR(BLEND, 0)
  }
}

float weights[74];
float in[24], out[16];
s16 halves[8];
#define RUN(call) call, show(#call, out, sizeof out)

int main(void) {
  FOR(round, 4) {
    FOR(i, 24) in[i] = ((int)(rnd() % 2001) - 1000) * (round & 1 && i < 16 ? 1e-42f : 0.37f);
    FILL(halves);
    RUN(out[15] = rows(out, in, in + 16));
    memcpy(out, in, sizeof out);
    RUN(in_place(out, in + 16));
    RUN(too_short(out, in, in + 4));
    FOR(i, 74) weights[i] = rnd() % 9 + 1;
    RUN(two_segments(out, in, weights));
    RUN(from_integers(out, halves));
    FOR(i, 24) in[i] = i < 4 * round + 6 ? 0 : i * 1e-42f;
    memset(out, 0, sizeof out);
    RUN(in_a_loop(out, in, weights, 9));
  }
}
