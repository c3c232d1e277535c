// flags: -O3 -ffast-math | -O3 | -O2 -fdenormal-fp-math=preserve-sign
// Complex sums whose terms are turned or reflected, and invariants that take turns in lanes.
#include "loops.h"

enum { N = 40 };
float in[8 * N], out[8 * N];

// remark: 2 neighbouring elements share lanes
// uses: vcmla.f32
NOINLINE void real_pass(float *restrict o, const float *restrict a, int n) {
  const float *b = a + 2 * N, *w = a + 4 * N;
  FOR(i, n) {
    float re = w[2 * i] * b[2 * i] + w[2 * i + 1] * b[2 * i + 1];
    float im = w[2 * i] * b[2 * i + 1] - w[2 * i + 1] * b[2 * i];
    o[2 * i] = a[2 * i] + re, o[2 * i + 1] = a[2 * i + 1] + im;
    o[6 * N - 2 * i] = a[2 * i] - re, o[6 * N - 2 * i + 1] = im - a[2 * i + 1];
  }
}

// remark: 2 neighbouring elements share lanes
NOINLINE void two_products(float *restrict o, const float *restrict a, int n) {
  const float *x = a + 2 * N, *y = a + 4 * N, *w = a + 6 * N, *v = a + 1;
  FOR(i, n) {
    int re = 2 * i, im = re + 1;
    o[re] = a[re] + x[re] * w[re] - x[im] * w[im] + y[re] * v[re] + y[im] * v[im];
    o[im] = a[im] + x[im] * w[re] + x[re] * w[im] + y[im] * v[re] - y[re] * v[im];
  }
}

#define PAIRS(re, im)                                                           \
  FOR(i, n) {                                                                   \
    float ar = a[2 * i], ai = a[2 * i + 1], br = a[2 * N + 2 * i];              \
    float bi = a[2 * N + 2 * i + 1], cr = a[4 * N + 2 * i], ci = a[4 * N + 2 * i + 1]; \
    o[2 * i] = re, o[2 * i + 1] = im;                                           \
  }
#define ACROSS _Pragma("clang loop vectorize(enable)")

NOINLINE void turned(float *restrict o, const float *restrict a, int n) {
  ACROSS PAIRS(ai - bi, br - ar)
}

NOINLINE void conjugated(float *restrict o, const float *restrict a, int n) {
  ACROSS PAIRS(ar - br, bi - ai)
}

NOINLINE void with_conjugate(float *restrict o, const float *restrict a, int n) {
  ACROSS PAIRS(ar + br, ai - bi)
}

NOINLINE void exchanged(float *restrict o, const float *restrict a, int n) {
  ACROSS PAIRS(ar + bi, ai + br)
}

NOINLINE void nested(float *restrict o, const float *restrict a, int n) {
  ACROSS PAIRS(cr - (ai - bi), (br - ar) - ci)
}

// Both parts take the real part of `b`.
// avoids: vcadd
NOINLINE void one_sided(float *restrict o, const float *restrict a, int n) {
  ACROSS PAIRS(ar - br, br - ai)
}

// remark: 4 neighbouring elements share lanes
NOINLINE void four_gains(float *restrict o, const float *restrict a, int n) {
  FOR(i, n) FOR(c, 4) o[4 * i + c] = a[4 * i + c] * a[7 * N + c];
}

// No vector holds a whole number of threes.
// lacks remark: share lanes
NOINLINE void three_gains(float *restrict o, const float *restrict a, int n) {
  FOR(i, n) FOR(c, 3) o[3 * i + c] = a[3 * i + c] * a[7 * N + c];
}

// Signs of zero are free under -ffast-math, so only `wrong_signs` looks at them.
static void report(const char *name) {
  s32 whole[8 * N];
  FOR(i, 8 * N) whole[i] = out[i];
  show(name, whole, sizeof whole);
}

static int wrong_signs(void) {
  int wrong = 0;
#ifndef __FAST_MATH__
  static float expected[2 * N];
  const volatile float *a = in;
  float *o = expected;
  int n = N;
#define CHECK(f, re, im) \
  f(out, in, N); PAIRS(re, im) wrong += memcmp(out, expected, sizeof expected) != 0;
  CHECK(turned, ai - bi, br - ar) CHECK(conjugated, ar - br, bi - ai)
  CHECK(with_conjugate, ar + br, ai - bi) CHECK(nested, cr - (ai - bi), (br - ar) - ci)
#endif
  return wrong;
}

#define RUN(f) for (int n = 0; n < N; n += n < 5 ? 1 : 11) f(out, in, n), report(#f);

int main(void) {
  FOR(i, 8 * N) in[i] = ((int)(rnd() >> 8) % 3) * (rnd() & 256 ? 1.f : -1.f);
  RUN(real_pass) RUN(turned) RUN(conjugated) RUN(with_conjugate) RUN(exchanged) RUN(nested)
  RUN(two_products) RUN(one_sided) RUN(four_gains) RUN(three_gains)
  printf("%d\n", wrong_signs());
}
