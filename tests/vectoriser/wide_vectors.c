// flags: -O3 | -Os | -O1
// GNU vectors that widen, narrow, interleave or are summed, and choices among their lanes.
#include "loops.h"
#include <arm_mve.h>

#define VECTOR(t, n) t __attribute__((vector_size(n * sizeof(t))))
typedef VECTOR(s8, 16) b16;
typedef VECTOR(u8, 16) ub16;
typedef VECTOR(u8, 32) ub32;
typedef VECTOR(s16, 4) h4;
typedef VECTOR(u16, 4) uh4;
typedef VECTOR(s16, 8) h8;
typedef VECTOR(u16, 8) uh8;
typedef VECTOR(s16, 16) h16;
typedef VECTOR(u16, 16) uh16;
typedef VECTOR(s32, 4) w4;
typedef VECTOR(u32, 4) uw4;
typedef VECTOR(s32, 8) w8;
typedef VECTOR(s32, 16) w16;
typedef VECTOR(s32, 32) w32;
typedef VECTOR(int64_t, 4) d4;
typedef VECTOR(int64_t, 8) d8;
typedef VECTOR(int64_t, 16) d16;
typedef VECTOR(_Float16, 8) g8;
typedef VECTOR(float, 4) f4;
#define AS __builtin_convertvector
#define SHUFFLE __builtin_shufflevector
#define SUM __builtin_reduce_add
#define MIN __builtin_elementwise_min
#define MAX __builtin_elementwise_max
#define EVEN 0, 2, 4, 6, 8, 10, 12, 14
#define ODD 1, 3, 5, 7, 9, 11, 13, 15

union {
  b16 b; ub16 ub; ub32 ub2; h4 h_; uh4 uh_; h8 h; uh8 uh; h16 h2; w4 w; uw4 uw; w8 w2; d4 d2;
  g8 g; f4 f; int64x2_t d;
} x, y, z;

// has: vmladav.s8
// avoids: vmov.s8
NOINLINE int64_t long_dot(void) { return SUM(AS(x.b, d16) * AS(y.b, d16)); }

// has: vaddlv.s32
NOINLINE int64_t long_sum(void) { return SUM(AS(x.w, d4)); }

// has: vmlaldav.s16
NOINLINE int64_t energy(void) { return SUM(AS(AS(x.h, w8) * AS(x.h, w8), d8)); }

// The products may wrap before they are extended.
// avoids: vmladav.u8
NOINLINE s32 wrapped_dot(void) { return SUM(AS((h16)(AS(x.ub, uh16) * AS(y.ub, uh16)), w16)); }

// avoids: vmlaldav.s16 vmlaldav.u16
NOINLINE int64_t mixed_signs(void) { return SUM(AS(x.h, d8) * AS(y.uh, d8)); }

// has: vmladav.u8 vmladava.u8
// avoids: vstr
NOINLINE s32 two_dots(void) { return SUM(AS(x.ub2, w32) * AS(y.ub2, w32)); }

// has: vmulh.s16
// avoids: vmul.
NOINLINE void two_high_halves(void) { z.h2 = AS(AS(x.h2, w16) * AS(y.h2, w16) >> 16, h16); }

// avoids: vmulh
NOINLINE void two_middles(s32 k) { z.h2 = AS((AS(x.h2, w16) * 7 + (k >> 9)) >> 5, h16); }

// has: vmaxv.s16
// avoids: cmp
NOINLINE s16 running_max(s16 most) { return MAX(most, __builtin_reduce_max(x.h)); }

// avoids: cmp
NOINLINE u8 running_min(u8 least) { return MIN(least, __builtin_reduce_min(x.ub)); }

// has: cmp
NOINLINE s16 least_max(s16 least) { return MIN(least, __builtin_reduce_max(x.h)); }

// avoids: vmin vmax
NOINLINE w4 clamped(f4 a) {
  return AS(MIN(MAX(AS(a, d4), (d4){} + INT32_MIN), (d4){} + INT32_MAX), w4);
}

// avoids: vmul
NOINLINE w4 clamped_q8(f4 a) {
  return AS(MIN(MAX(AS(a * 256, d4), (d4){} + INT32_MIN), (d4){} + INT32_MAX), w4);
}

// has: cmp
NOINLINE w4 clamped_lower(f4 a) {
  return AS(MIN(MAX(AS(a, d4), (d4){} + INT32_MIN), (d4){} + (INT32_MAX - 1)), w4);
}

// has: vmullb.s32
// avoids: smull
NOINLINE void long_products(void) { z.d2 = AS(x.w, d4) * AS(y.w, d4); }

// avoids: vmull
NOINLINE void mixed_products(void) { z.d2 = AS(x.w, d4) * AS(y.uw, d4); }

// has: vmullt.u32
NOINLINE void scaled_words(u32 k) {
  z.d = (int64x2_t)(AS(SHUFFLE(x.uw, x.uw, 1, 3), uint64x2_t) * (uint64_t)k);
}

// avoids: vmov.16 vldrh
NOINLINE void odd_lanes(h8 a, h8 b) { z.w2 = AS(SHUFFLE(a, b, ODD), w8); }

// avoids: vmov.16
NOINLINE h8 even_lanes(h8 a, h8 b) { return SHUFFLE(a, b, EVEN) * b; }

// avoids: vmov.f32 vmov.16 vstr
NOINLINE h8 packed(w4 a, w4 b) { return AS(SHUFFLE(a, b, 4, 0, 5, 1, 6, 2, 7, 3), h8); }

// avoids: vmovn
NOINLINE h8 packed_in_pairs(w4 a, w4 b) { return AS(SHUFFLE(a, b, 4, 0, 1, 5, 6, 2, 7, 3), h8); }

// has: vcvtt.f32.f16 vcvtt.f16.f32
// avoids: vshr vstr
NOINLINE g8 in_singles(g8 a) {
  f4 even = AS(SHUFFLE(a, a, 0, 2, 4, 6), f4) * 1.1f;
  f4 odd = AS(SHUFFLE(a, a, 1, 3, 5, 7), f4) + 0.1f;
  return AS(SHUFFLE(even, odd, 0, 4, 1, 5, 2, 6, 3, 7), g8);
}

// avoids: vmul
NOINLINE h8 to_q4(g8 a) { return AS(a * 16, h8); }

// avoids: vmul
NOINLINE g8 from_q14(h8 a) { return AS(a, g8) * (_Float16)0x1p-14; }

// 65535 is infinite as a half.
// has: vmul
NOINLINE g8 from_unsigned(uh8 a) { return AS(a | 0xff0f, g8) * (_Float16)0.25; }

// has: vld20.16
NOINLINE uh8 magnitudes(const uh16 *p) {
  uh16 squares = *p * *p;
  return SHUFFLE(squares, squares, EVEN) + SHUFFLE(squares, squares, ODD);
}

// avoids: vld20
NOINLINE uh8 neighbours(const uh16 *p) {
  uh16 squares = *p * *p;
  return SHUFFLE(squares, squares, EVEN) + SHUFFLE(squares, squares, 1, 3, 5, 7, 9, 11, 13, 14);
}

// avoids: vdup
NOINLINE f4 by_lane(f4 a, f4 b) { return a * SHUFFLE(b, b, 2, 2, 2, 2); }

// has: vaddt
// avoids: vpsel
NOINLINE uh8 add_where(uh8 sum, uh8 a, uh8 b) { return sum + (a & (a > b)); }

// avoids: vsubt
NOINLINE uh8 take_from_where(uh8 sum, uh8 a, uh8 b) { return (a & (a > b)) - sum; }

// has: vrhadd.u32
NOINLINE void short_average(void) { z.uh_ = AS((AS(x.uh_, w4) + AS(y.uh_, w4) + 1) >> 1, uh4); }

// avoids: vrhadd
NOINLINE uw4 wrapping_average(uw4 a, uw4 b) { return (a + b + 1) >> 1; }

// avoids: vshl vmovl
NOINLINE void short_max(void) { z.h_ = MAX(x.h_, y.h_); }

NOINLINE u32 mix_words(uw4 a) { return a[1] / (a[0] | 1) ^ a[2] % (a[3] | 1) ^ a[3]; }

#define RUN(call) ({ __auto_type result = call; show(#call, &result, sizeof result); })
#define DO(call) (call, show(#call, &z, sizeof z))

int main(void) {
  FOR(round, 12) {
    FILL(x), FILL(y);
    f4 f = AS(x.w, f4) * (float)round;
    g8 g = AS(x.h >> 4, g8) * (_Float16)0.3;
    RUN(long_dot()), RUN(long_sum()), RUN(energy()), RUN(wrapped_dot()), RUN(mixed_signs());
    RUN(two_dots()), DO(two_high_halves()), DO(two_middles(y.w[0]));
    RUN(running_max(y.h[0] | 0x6000)), RUN(running_min(y.ub[0] / 8)), RUN(least_max(y.h[0]));
    RUN(clamped(f)), RUN(clamped_q8(f / 200)), RUN(clamped_lower(f));
    DO(long_products()), DO(mixed_products()), DO(scaled_words(y.w[0]));
    DO(odd_lanes(x.h, y.h)), RUN(even_lanes(x.h, y.h));
    RUN(packed(x.w, y.w)), RUN(packed_in_pairs(x.w, y.w));
    RUN(in_singles(g)), RUN(to_q4(g)), RUN(from_q14(x.h)), RUN(from_unsigned(x.uh));
    RUN(magnitudes((uh16 *)&x)), RUN(neighbours((uh16 *)&x)), RUN(by_lane(f, AS(y.w, f4)));
    RUN(add_where(z.uh, x.uh, y.uh)), RUN(take_from_where(z.uh, x.uh, y.uh));
    DO(short_average()), RUN(wrapping_average(x.uw, y.uw)), DO(short_max());
    RUN(mix_words(x.uw));
  }
}
