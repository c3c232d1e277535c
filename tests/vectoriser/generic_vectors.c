// flags: -O3 | -Os
// GNU vectors, and loops with 64-bit counters.
#include "loops.h"

#define VECTOR(t, n) t __attribute__((vector_size(n * sizeof(t))))
typedef VECTOR(s16, 8) h8;
typedef VECTOR(s32, 8) w8;
typedef VECTOR(u8, 16) b16;
typedef VECTOR(u16, 16) h16;
typedef VECTOR(s32, 4) w4;
typedef VECTOR(int64_t, 2) d2;
typedef VECTOR(u8, 8) b8;
typedef VECTOR(float, 4) f4;
#define AS __builtin_convertvector
#define SHUFFLE __builtin_shufflevector

// has: vmulh.s16
// avoids: vmov vstr
NOINLINE h8 high_half(h8 a, h8 b) {
  return AS(AS(a, w8) * AS(b, w8) >> 16, h8);
}

// avoids: vmulh vqdmulh
NOINLINE h8 middle_bits(h8 a, h8 b) {
  return AS(AS(a, w8) * AS(b, w8) >> 9, h8);
}

// has: vrhadd.u8
NOINLINE b16 average(b16 a, b16 b) {
  return AS((AS(a, h16) + AS(b, h16) + 1) >> 1, b16);
}

// has: vmladav
NOINLINE s32 dot(h8 a, h8 b) {
  return __builtin_reduce_add(AS(a, w8) * AS(b, w8));
}

// has: vidup
// avoids: vmov
NOINLINE h8 ramp(s16 k) {
  return (h8){k, k + 1, k + 2, k + 3, k + 4, k + 5, k + 6, k + 7};
}

// has: vmullt.s32
NOINLINE d2 odd_products(w4 a, w4 b) {
  return AS(SHUFFLE(a, a, 1, 3), d2) * AS(SHUFFLE(b, b, 1, 3), d2);
}

// One factor's lanes must move first.
// has: vrev64.32 vmullb.s32
NOINLINE d2 crossed_products(w4 a, w4 b) {
  return AS(SHUFFLE(a, a, 1, 3), d2) * AS(SHUFFLE(b, b, 0, 2), d2);
}

// has: vld20.16 vst20.16
NOINLINE void butterflies(h16 *p) {
  h8 even = AS(SHUFFLE(*p, *p, 0, 2, 4, 6, 8, 10, 12, 14), h8);
  h8 odd = AS(SHUFFLE(*p, *p, 1, 3, 5, 7, 9, 11, 13, 15), h8);
  *p = AS(SHUFFLE(even ^ odd, even >> 2, 0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15), h16);
}

// avoids: vmov.8
NOINLINE b16 rotated(b16 a) {
  return SHUFFLE(a, a, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 0, 1, 2);
}

// avoids: vmov.8
NOINLINE b16 window(b16 a, b16 b) {
  return SHUFFLE(a, b, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20);
}

// avoids: vmov.16
NOINLINE b8 short_sum(b8 a, b8 b) {
  return a + (b >> 1);
}

// avoids: vmul
NOINLINE w4 to_fixed(w4 a) {
  return AS((AS(a >> 9, f4) * 0.125f + 1) * 16, w4);
}

// remark: vectorised
NOINLINE void wide_index(u8 *restrict d, const u8 *s, int n) {
  for (int64_t i = 0; i < n; i++) d[i] = s[i] + 1;
}

// The counter passes 2³¹, and then 2³².
NOINLINE uint64_t past_a_word(u32 from) {
  uint64_t sum = 0;
  for (int64_t i = from; i < (int64_t)from + 9; i++) sum += (uint64_t)i * i;
  return sum;
}

union { h8 h; b16 b; w4 w; b8 half; h16 both; } x, y;
#define RUN(call) ({ __auto_type result = call; show(#call, &result, sizeof result); })

int main(void) {
  FOR(round, 4) {
    FILL(x), FILL(y);
    RUN(high_half(x.h, y.h)), RUN(middle_bits(x.h, y.h)), RUN(average(x.b, y.b));
    RUN(dot(x.h, y.h)), RUN(ramp(x.h[0])), RUN(odd_products(x.w, y.w));
    RUN(crossed_products(x.w, y.w)), RUN(rotated(x.b)), RUN(window(x.b, y.b));
    RUN(short_sum(x.half, y.half)), RUN(to_fixed(x.w));
    RUN(past_a_word(round * 0x80000000u - 4));
    butterflies(&x.both), wide_index((u8 *)&y, (u8 *)&x, 9 * round), SHOW(x), SHOW(y);
  }
}
