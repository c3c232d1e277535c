// flags: -O2 -ffast-math | -O2 | -Os -ffast-math
// Divisions by one value. The divisors are powers of two, so that a reciprocal is exact.
#include "loops.h"

// remark: 3 divisions share one reciprocal
NOINLINE float three(float *o, float d) {
  o[0] /= d, o[2] /= d;
  return 1 / d;
}

// remark: 2 divisions share one reciprocal
NOINLINE float one_path(float *o, float d) {
  float first = o[1] / d;
  if (first > 3) o[0] = o[2] / d;
  return first;
}

// Neither comes before the other.
// lacks remark: share one reciprocal
NOINLINE float either(float *o, float d) {
  if (o[1] > 9) o[0] = o[2] / d + 1;
  else if (o[3] > 4) o[2] = 5 - o[3] / d;
  return d;
}

// lacks remark: share one reciprocal
NOINLINE float exact(float *o, float d) {
#pragma clang fp reciprocal(off)
  o[0] /= d, o[2] /= d;
  return d;
}

float data[4];
#define RUN(call) data[1] = call, show(#call, data, sizeof data)

int main(void) {
  FOR(round, 12) {
    float d = (1 << round % 6) * 0.25f;
    FOR(i, 4) data[i] = rnd() % 16 + 1;
    RUN(one_path(data, d));
    RUN(either(data, d));
    RUN(three(data, d));
    RUN(exact(data, d));
  }
}
