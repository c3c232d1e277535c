// flags: -O3 | -O3 --no-vectorize | -Os
// Divisions by constants and roundings by adding a half, whose results must not change by a bit.
#include "loops.h"

enum { N = 61 };
#define AWAY(x, half) ((x) + ((x) < 0 ? -(half) : (half)))
#define CLAMP(y, most) ((y) > (most) ? (most) : (y) < -(most) ? -(most) : (y))

// uses: vfma.f32
// avoids: vdiv
NOINLINE void normalised(float *restrict o, const s32 *a, int n) {
  FOR(i, n) o[i] = a[i] / 255.0f;
}

// A product with the reciprocal's low part could be subnormal.
// has: vdiv
NOINLINE void any_float(float *restrict o, const float *a, int n) {
  FOR(i, n) o[i] = a[i] / 255.0f;
}

// The divisor has too many digits.
// has: vdiv
NOINLINE void long_divisor(float *restrict o, const s32 *a, int n) {
  FOR(i, n) o[i] = a[i] / 16777215.0f;
}

// remark: vectorised
// avoids: vcvt.f64
NOINLINE void up_in_double(s32 *restrict o, const float *a, int n) {
  FOR(i, n) o[i] = a[i] + 0.5;
}

// avoids: vcvt.f64
NOINLINE void away_in_double(s32 *restrict o, const float *a, int n) {
  FOR(i, n) o[i] = AWAY(a[i], 0.5);
}

// has: vcvt.f64
NOINLINE void a_quarter(s32 *restrict o, const float *a, int n) {
  FOR(i, n) o[i] = a[i] + 0.25;
}

// uses: vcvta.s32.f32
NOINLINE void clamped(s32 *restrict o, const float *a, int n) {
  FOR(i, n) {
    int y = AWAY(a[i], 0.5f);
    o[i] = CLAMP(y, 1 << 18);
  }
}

// avoids: vcvta
NOINLINE void widely_clamped(s32 *restrict o, const float *a, int n) {
  FOR(i, n) {
    int y = AWAY(a[i], 0.5f);
    o[i] = CLAMP(y, 1 << 24);
  }
}

// avoids: vcvta
NOINLINE void clamped_above(s32 *restrict o, const float *a, int n) {
  FOR(i, n) {
    int y = AWAY(a[i], 0.5f);
    o[i] = y > 99 ? 99 : y;
  }
}

const float edges[] = {0,          0x1.fffffep-2f, 0x1.fffffcp-2f, 0.5f,           0x1.7ffffep0f,
                       1.5f,       2.5f,           0x1p-140f,      0x1.ffffeep19f, 0x1.ffffe4p22f,
                       8388607.5f, 8388608.f,      8388609.f,      16777215.f,     0x1p30f};
float reals[N], quotients[N];
s32 wholes[N], rounded[N];

int main(void) {
  FOR(round, 20) {
    FILL(wholes);
    FOR(i, N) reals[i] = i < 30 ? edges[i / 2] * (i & 1 ? -1 : 1) : (wholes[i] >> round + 2) / 4.f;
    wholes[0] = 0;
    normalised(quotients, wholes, N), SHOW(quotients);
    any_float(quotients, reals, N), SHOW(quotients);
    long_divisor(quotients, wholes, N), SHOW(quotients);
    // A subnormal number sends the whole loop to its scalar copy.
    reals[14] = reals[15] = round & 1 ? reals[14] : 1;
#define RUN(f) f(rounded, reals, N), SHOW(rounded);
    RUN(up_in_double) RUN(away_in_double) RUN(a_quarter)
    RUN(clamped) RUN(widely_clamped) RUN(clamped_above)
  }
}
