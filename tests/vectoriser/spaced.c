// flags: -O3 -ffast-math | -O3 | -Os
// Neighbouring elements share lanes, while their factors lie in records that are far apart.
#include "loops.h"

enum { N = 24 };
float in[8 * N], roots[18 * N], out[8 * N + 1];
s16 samples[8 * N], mixed[4 * N + 1];

// remark: vectorised
NOINLINE void twiddled(float *restrict o, const float *a, const float *w, int step, int n) {
  FOR(i, n) {
    float c = w[2 * i * step], s = w[2 * i * step + 1];
    o[2 * i] = a[2 * i] * c - a[2 * i + 1] * s, o[2 * i + 1] = a[2 * i] * s + a[2 * i + 1] * c;
  }
}

// remark: 2 neighbouring elements share lanes
NOINLINE void radix3(float *o, const float *a, const float *w, int step, int n) {
  FOR(i, n) {
    float c = w[2 * i * step], s = w[2 * i * step + 1], d = w[4 * i * step], t = w[4 * i * step + 1];
    const float *x = a + 2 * i, *y = x + 2 * N;
    float re = x[0] * c - x[1] * s, im = x[0] * s + x[1] * c;
    float other_re = y[0] * d - y[1] * t, other_im = y[0] * t + y[1] * d;
    o[2 * i] = re + other_re, o[2 * i + 1] = im + other_im;
    o[2 * (n + i)] = re - other_re, o[2 * (n + i) + 1] = im - other_im;
  }
}

typedef struct {
  float re, im;
} Complex;

static inline Complex times(Complex a, Complex b) {
  return (Complex){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

// Three gathers would take three registers for their offsets.
// remark: pairs of words
// avoids: vmov.f64
NOINLINE void radix4(Complex *data, const Complex *w, int step, int n, int pitch, int groups) {
  FOR(g, groups) {
    Complex *p = data + g * pitch;
    for (int i = 0; i < n; i++, p++) {
      Complex a = p[0], b = times(p[n], w[i * step]), c = times(p[2 * n], w[2 * i * step]);
      Complex d = times(p[3 * n], w[3 * i * step]);
      Complex s = {a.re + c.re, a.im + c.im}, t = {a.re - c.re, a.im - c.im};
      Complex u = {b.re + d.re, b.im + d.im}, v = {b.re - d.re, b.im - d.im};
      p[0].re = s.re + u.re, p[0].im = s.im + u.im;
      p[n].re = t.re + v.im, p[n].im = t.im - v.re;
      p[2 * n].re = s.re - u.re, p[2 * n].im = s.im - u.im;
      p[3 * n].re = t.re - v.im, p[3 * n].im = t.im + v.re;
    }
  }
}

// Each vector is one record.
// remark: 4 neighbouring elements share lanes
// lacks remark: gather
NOINLINE void rows(float *restrict o, const float *a, const float *w, int step, int n) {
  FOR(i, n) FOR(c, 4) o[4 * i + c] = a[4 * i + c] * w[12 * i + c] + w[12 * i + 4 + c] * a[i];
}

// The second field is not beside the first.
// lacks remark: pairs of words
NOINLINE void apart(float *restrict o, const float *a, const float *w, int step, int n) {
  FOR(i, n) o[2 * i] = a[2 * i] * w[i * step], o[2 * i + 1] = a[2 * i + 1] * w[i * step + 2];
}

// remark: vectorised
NOINLINE void ramped(s16 *restrict o, const s16 *a, const s16 *gain, int step, int n) {
  FOR(i, n) FOR(c, 2) o[2 * i + c] = a[2 * i + c] * gain[i] >> 15;
}

// remark: vectorised
NOINLINE void tabled(s16 *restrict o, const s16 *a, const s16 *gain, int step, int n) {
  FOR(i, n) FOR(c, 4) o[4 * i + c] = a[4 * i + c] + gain[i * step + c];
}

NOINLINE void report(const char *name) {
  u32 hash = 0;
  FOR(i, COUNT(out)) hash = hash * 31 + (int)*(volatile float *)&out[i];
  printf("%s %lx\n", name, (unsigned long)hash);
}

int main(void) {
  FOR(i, COUNT(in)) in[i] = (int)(rnd() >> 8) % 19 - 9;
  FOR(i, COUNT(roots)) roots[i] = (int)(rnd() >> 8) % 19 - 9;
  FILL(samples);
  for (int step = -1; step < 3; step++)
    for (int n = 0; n < N; n += n < 6 ? 1 : 5) {
      const float *w = roots + 6 * N;
      twiddled(out, in, w, step, n), report("twiddled");
      radix3(out, in, w, step, n), report("radix3");
      memcpy(out, in, sizeof in), radix4((Complex *)out, (Complex *)w, step, n, 0, 1);
      report("radix4");
      rows(out, in, w, step, n), report("rows");
      apart(out, in, w, step, n), report("apart");
      ramped(mixed, samples, samples + 4 * N, step, n), SHOW(mixed);
      tabled(mixed, samples, samples + 4 * N, step, n), SHOW(mixed);
    }
  // The last record ends where memory does.
  float *last = (float *)0x21400000 - 2;
  FOR(i, 26) last[1 - i] = i % 7;
  memcpy(out, in, sizeof in), radix4((Complex *)out, (Complex *)last - 12, 1, 5, 0, 1);
  report("five");
  twiddled(out, in, last - 8, 2, 3), report("three");
}
