// With -ffast-math. The data are small whole numbers, so any order gives the same results.
#include "check.h"

#define FOR(i, n) for (int i = 0; i < (n); i++)
typedef int8_t s8;
typedef uint8_t u8;
typedef int16_t s16;
typedef uint16_t u16;
typedef int32_t s32;
typedef uint32_t u32;

// uses: vfma.f32 letp
NOINLINE void dot(float *restrict o, const float *restrict a, int n) {
  float total = 2;
  FOR(i, n) total += a[i] * a[i + 99];
  *o = total;
}

// remark: 4 neighbouring elements share lanes
NOINLINE void unrolled_sum(float *restrict o, const float *restrict a, int n) {
  float total = 0;
  for (n /= 4; n > 0; n--) total += *a++, total += *a++, total += *a++, total += *a++;
  *o = total;
}

// uses: vfma.f16
NOINLINE void half_dot(float *restrict o, const float *restrict a, int n) {
  static _Float16 data[64];
  _Float16 total = 0;
  FOR(i, n) data[i] = a[i];
  FOR(i, n) total += data[i] * data[i + 1];
  *o = total;
}

// uses: vminnm.f32
NOINLINE void first_minimum(float *restrict o, const float *restrict a, int n) {
  float low = n % 3 ? 9 : -4;
  int at = -1;
  FOR(i, n) if (a[i + n] < low) low = a[i + n], at = i;
  o[0] = low, o[1] = at;
}

// remark: vectorised
NOINLINE void positive_sum(float *restrict o, const float *restrict a, int n) {
  float total = 0;
  FOR(i, n) if (a[i] > 0) total -= a[i];
  *o = total;
}

// uses: vcmul.f32 vcmla.f32
NOINLINE void complex_product(float *restrict o, const float *restrict a, int n) {
  const float *b = a + 99;
  FOR(i, n) {
    o[2 * i] = a[2 * i] * b[2 * i] - a[2 * i + 1] * b[2 * i + 1];
    o[2 * i + 1] = a[2 * i] * b[2 * i + 1] + a[2 * i + 1] * b[2 * i];
  }
}

// uses: vcmla.f32
NOINLINE void add_conjugate_product(float *restrict o, const float *restrict a, int n) {
  float re = a[97], im = a[98];
  FOR(i, n) {
    o[2 * i] += a[2 * i] * re + a[2 * i + 1] * im;
    o[2 * i + 1] += a[2 * i + 1] * re - a[2 * i] * im;
  }
}

// Both parts add, so it is no complex product.
// avoids: vcmla
NOINLINE void crossed_product(float *restrict o, const float *restrict a, int n) {
  const float *b = a + 99;
  FOR(i, n) {
    o[2 * i] = a[2 * i] * b[2 * i] + a[2 * i + 1] * b[2 * i + 1];
    o[2 * i + 1] = a[2 * i] * b[2 * i + 1] + a[2 * i + 1] * b[2 * i];
  }
}

float in[300], out[100];

// Signs of zero are free under -ffast-math.
static void report(const char *name) {
  s32 whole[100];
  FOR(i, 100) whole[i] = out[i];
  show(name, whole, sizeof whole);
}

#define RUN(f) FOR(n, 41) f(out, in, n), report(#f);

int main(void) {
  FOR(i, 300) in[i] = (int)(rnd() >> 8) % 9 - 4;
  RUN(dot) RUN(unrolled_sum) RUN(half_dot) RUN(first_minimum) RUN(positive_sum)
  RUN(complex_product) RUN(add_conjugate_product) RUN(crossed_product)
}
