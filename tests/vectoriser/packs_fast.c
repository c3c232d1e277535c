// flags: -O3 -ffast-math | -Os -ffast-math
// Straight-line floating point. The data are small whole numbers, so every order is exact.
#include "loops.h"

#define FOUR(f, k) f(k) f(k + 1) f(k + 2) f(k + 3)
typedef struct { float re, im; } pair;
static inline pair times(pair a, pair b) {
  return (pair){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

// remark: into 4 lanes: stores
// has: vfma.f32 vstrw
// avoids: vmov vmrs
NOINLINE void row(float *restrict o, const float *restrict m, const float *restrict v) {
#define COLUMN(k) o[k] = m[k] * v[0] + m[k + 4] * v[1] + m[k + 8] * v[2] + m[k + 12] * v[3];
  FOUR(COLUMN, 0)
}

// remark: complex pairs
// has: vcmul vcmla vcadd
NOINLINE void turned(pair *restrict o, const pair *restrict a, const pair *restrict b) {
#define TURN(k) { pair p = times(a[k], b[k]); o[k] = (pair){p.re - b[k + 4].im, p.im + b[k + 4].re}; }
  FOUR(TURN, 0)
}

// The signs are not those of a complex product.
// avoids: vcmul vcmla
NOINLINE void crossed(pair *restrict o, const pair *restrict a, const pair *restrict b) {
#define CROSS(k) o[k] = (pair){a[k].re * b[k].re - a[k].im * b[k].im, a[k].re * b[k].im - a[k].im * b[k].re};
  FOUR(CROSS, 0)
}

// Lanes across the iterations would gather every operand.
// remark: 4 neighbouring elements share lanes
// lacks remark: gather
// uses: vfma.f32
NOINLINE void points(float *restrict out, const float *restrict all, const float *restrict in, int n) {
  FOR(i, n) {
    const float *m = all + 16 * i, *v = in + 4 * i;
    float *o = out + 4 * i;
    FOUR(COLUMN, 0)
  }
}

// remark: rejected for packing each iteration
// remark: variables
// uses: vldrw vfma.f32
NOINLINE void panel(float *o, const float *a, const float *b, int stride, int n) {
  float s0 = 0, s1 = 0, s2 = 0, s3 = 0;
  for (; n--; a++, b += stride) {
    __asm volatile("@ one step");
    s0 += *a * b[0], s1 += *a * b[1], s2 += *a * b[2], s3 += *a * b[3];
  }
  o[0] += s0, o[stride] += s1, o[2 * stride] += s2, o[3 * stride] += s3;
}

float in[96], out[24];

NOINLINE void print(const char *name) {
  printf("%s", name);
  FOR(i, 24) printf(" %d", (int)*(volatile float *)&out[i]);
  puts("");
}
#define RUN(call) call, print(#call)

int main(void) {
  FOR(round, 3) {
    FOR(i, 96) in[i] = (int)(rnd() % 17) - 8;
    RUN(row(out, in, in + 20));
    RUN(turned((pair *)out, (pair *)in, (pair *)in + 9));
    RUN(crossed((pair *)out, (pair *)in, (pair *)in + 9));
    RUN(points(out, in, in + 70, 2 * round + 1));
    RUN(panel(out, in, in + 9, 5, 3 * round));
  }
}
