// flags: -O3 | -O2
// Without -ffast-math every bit is as in the source. Any other order would change these sums.
#include "loops.h"

#pragma STDC FP_CONTRACT OFF

// remark: must keep its order
// avoids: vldrw
NOINLINE void sum(float *restrict o, const float *restrict a, int n) {
  float total = 0;
  FOR(i, n) total += a[i];
  *o = total;
}

// remark: not vectorised
NOINLINE void peak(float *restrict o, const float *restrict a, int n) {
  float high = 0;
  FOR(i, n) if (a[i] > high) high = a[i];
  *o = high;
}

// Each lane adds in the source's order.
// remark: outer loop
// avoids: vfma
NOINLINE void filter(float *restrict o, const float *restrict a, int n) {
  FOR(i, n) {
    float total = 0;
    FOR(k, n / 3) total += a[i + k] * a[100 + k];
    o[i] = total;
  }
}

// remark: vectorised
// avoids: vfma vcmla vcmul
NOINLINE void complex_square(float *restrict o, const float *restrict a, int n) {
  const float *b = a + 50;
  FOR(i, n) {
    o[2 * i] = a[2 * i] * b[2 * i] - a[2 * i + 1] * b[2 * i + 1];
    o[2 * i + 1] = a[2 * i] * b[2 * i + 1] + a[2 * i + 1] * b[2 * i];
  }
}

// uses: vcvta.s32.f32
NOINLINE void to_fixed(s16 *restrict o, const float *restrict a, int n) {
  FOR(i, n) {
    float x = a[i + 200] * 0.5f;
    s32 y = x + (x > 0 ? 0.5f : -0.5f);
    o[i] = y > 32767 ? 32767 : y < -32768 ? -32768 : y;
  }
}

// uses: vcvt.f32.s32
// avoids: vmul
NOINLINE void from_fixed(float *restrict o, const s16 *restrict a, int n) {
  FOR(i, n) o[i] = a[i] / 32768.0f;
}

// uses: vcvtb.f32.f16 vcvtt.f16.f32
NOINLINE void halves(_Float16 *restrict o, const float *restrict a, int n) {
  FOR(i, n) o[i] = (float)o[i] * 0.5f + a[i + 200] * 0.01f;
}

// remark: vectorised
NOINLINE void quotients(float *restrict o, const float *restrict a, int n) {
  FOR(i, n) o[i] = (a[i] * 3 + 1) * (a[i + 2] - 4) * (a[i + 3] + 5) / (a[i + 1] * 7 - 2);
}

// uses: vcvt.s32.f32 letp
NOINLINE void to_clipped(s32 *restrict o, const float *restrict a, int n) {
  FOR(i, n) {
    int64_t y = a[i + 200] * 32768.0f;
    o[i] = y > INT32_MAX ? INT32_MAX : y < INT32_MIN ? INT32_MIN : y;
  }
}

// remark: it calls `expf`
NOINLINE void exact_exponentials(float *restrict o, const float *restrict a, int n) {
  FOR(i, n) o[i] = __builtin_expf(a[i + 200] / 9999);
}

float in[300], out[150];
#define RUN(f) FOR(n, 41) f((void *)out, (void *)in, n), show(#f, out, sizeof out);

int main(void) {
  FOR(i, 300) in[i] = (s32)rnd() / (i < 200 ? 1000.0f * (1 + i % 7 * 99) : 20000.0f);
  in[200] = 0.99999994f, in[201] = -1, in[202] = 0, in[203] = -0.0f, in[204] = 5;
  RUN(halves) RUN(sum) RUN(peak) RUN(filter) RUN(complex_square) RUN(to_fixed) RUN(from_fixed)
  RUN(quotients) RUN(to_clipped) RUN(exact_exponentials)
}
