// flags: -O3 | -Os | -O1
// GNU vectors whose lanes are rotated, blended, looked up, packed or counted.
#include "loops.h"

#define VECTOR(t, n) t __attribute__((vector_size(n * sizeof(t))))
typedef VECTOR(u8, 16) b16;
typedef VECTOR(u8, 8) b8;
typedef VECTOR(s16, 8) h8;
typedef VECTOR(u16, 8) uh8;
typedef VECTOR(s32, 4) w4;
typedef VECTOR(u32, 4) uw4;
typedef VECTOR(s32, 8) w8;
typedef VECTOR(uint64_t, 2) d2;
typedef VECTOR(float, 4) f4;
typedef _Bool bits4 __attribute__((ext_vector_type(4)));
typedef _Bool bits8 __attribute__((ext_vector_type(8)));
#define AS __builtin_convertvector
#define SHUFFLE __builtin_shufflevector
#define MIN __builtin_elementwise_min
#define MAX __builtin_elementwise_max
#define CLAMP(x, low, high) MIN(MAX(x, (x) * 0 + low), (x) * 0 + high)
#define WORDS(a, b, c, d) \
  a, b, c, d, a + 4, b + 4, c + 4, d + 4, a + 8, b + 8, c + 8, d + 8, a + 12, b + 12, c + 12, d + 12

// avoids: vldrb
NOINLINE b16 bytes_up(b16 a) { return SHUFFLE(a, a, WORDS(3, 0, 1, 2)); }

// avoids: vldrb
NOINLINE b16 bytes_down(b16 a) { return SHUFFLE(a, a, WORDS(1, 2, 3, 0)); }

// has: vrev32.8
// avoids: vldrb
NOINLINE b16 swap_red_and_blue(b16 a) { return SHUFFLE(a, a, WORDS(2, 1, 0, 3)); }

// avoids: vldrb
NOINLINE b16 swap_green_and_alpha(b16 a) { return SHUFFLE(a, a, WORDS(0, 3, 2, 1)); }

// has: vldrb
NOINLINE b16 cycle_colours(b16 a) { return SHUFFLE(a, a, WORDS(1, 2, 0, 3)); }

// has: vrev32.16
NOINLINE uw4 rotate_16(uw4 a) { return a << 16 | a >> 16; }

// avoids: vrev
NOINLINE uw4 funnel_16(uw4 a, uw4 b) { return a << 16 | b >> 16; }

// has: vrev64.32
NOINLINE d2 rotate_32(d2 a) { return a << 32 | a >> 32; }

// has: vshlc
NOINLINE h8 delay(h8 a, s16 x) {
  a = SHUFFLE(a, a, 0, 0, 1, 2, 3, 4, 5, 6);
  a[0] = x;
  return a;
}

// has: vshlc
NOINLINE b16 shift_3(b16 a) {
  return SHUFFLE(a, (b16){}, 16, 16, 16, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
}

// avoids: vshlc
NOINLINE h8 shift_in_ones(h8 a) { return SHUFFLE(a, (h8){} + 1, 8, 0, 1, 2, 3, 4, 5, 6); }

// has: vldrh.u32
NOINLINE h8 unpack_high(h8 a) { return SHUFFLE(a, (h8){}, 4, 8, 5, 8, 6, 8, 7, 8); }

// avoids: vldrh.u32
NOINLINE h8 unpack_odd(h8 a) { return SHUFFLE(a, (h8){}, 8, 4, 8, 5, 8, 6, 8, 7); }

// has: vpsel
NOINLINE b16 keep_alpha(b16 a, b16 b) { return SHUFFLE(a, b, WORDS(0, 1, 2, 19)); }

// has: vpsel
NOINLINE h8 blend(h8 a, h8 b) { return SHUFFLE(a, b, 0, 9, 10, 3, 4, 13, 6, 15); }

// avoids: vpsel
NOINLINE h8 blend_and_move(h8 a, h8 b) { return SHUFFLE(a, b, 0, 9, 10, 3, 4, 13, 6, 14); }

// has: vldrb.u8
// avoids: ldrb
NOINLINE b16 look_up(b16 table, b16 at) { return SHUFFLE(table, at); }

// avoids: vmov.u16
NOINLINE h8 look_up_halves(h8 table, h8 at) { return SHUFFLE(table, at); }

// has: ldr
NOINLINE w4 look_up_crossed(w4 table, w4 at) {
  at &= 3;
  return (w4){table[at[0]], table[at[1]], table[at[3]], table[at[2]]};
}

// has: vqmovnb.s32
// avoids: vmin
NOINLINE h8 pack(w4 a, w4 b) {
  return AS(CLAMP(SHUFFLE(a, b, 0, 1, 2, 3, 4, 5, 6, 7), -32768, 32767), h8);
}

// has: vqmovunb.s16
NOINLINE void pack_pixels(b8 *out, h8 a) { *out = AS(CLAMP(a, 0, 255), b8); }

// has: vqmovnb.u16
NOINLINE void pack_unsigned(b8 *out, uh8 a) { *out = AS(MIN(a, (uh8){} + 255), b8); }

// avoids: vqmov
NOINLINE void pack_video(b8 *out, h8 a) { *out = AS(CLAMP(a, 16, 235), b8); }

// has: vqshrunb.s16
NOINLINE void pack_scaled(b8 *out, h8 a) { *out = AS(CLAMP(a >> 6, 0, 255), b8); }

// The shift is signed, and the clamp is not.
// avoids: vqshr
NOINLINE void pack_mixed(b8 *out, h8 a) { *out = AS(MIN((uh8)(a >> 8), (uh8){} + 255), b8); }

// has: vqmovnt.s32
NOINLINE h8 pack_in_turn(w4 a, w4 b) {
  return AS(SHUFFLE(CLAMP(a, -32768, 32767), CLAMP(b, -32768, 32767), 0, 4, 1, 5, 2, 6, 3, 7), h8);
}

// has: vmullb.s16 vmullt.s16
NOINLINE w4 multiply_pairs(h8 a, h8 b) {
  w8 products = AS(a, w8) * AS(b, w8);
  return SHUFFLE(products, products, 0, 2, 4, 6) ^ SHUFFLE(products, products, 1, 3, 5, 7);
}

// has: vmullb.u32
NOINLINE d2 low_by_high(d2 a, d2 b) { return (a & 0xffffffff) * (b >> 32); }

// has: vmullt.u32
NOINLINE d2 high_by_high(d2 a, d2 b) { return (a >> 32) * (b >> 32); }

// avoids: vmull
NOINLINE d2 low_by_more(d2 a, d2 b) { return (a & 0xffffffff) * (b >> 31); }

// avoids: csinc csinv
NOINLINE u32 signs(h8 a) { return __builtin_bit_cast(u8, AS(a < 0, bits8)); }

// avoids: csinc csinv
NOINLINE u32 word_signs(w4 a) { return __builtin_bit_cast(u8, AS(a < 0, bits4)) & 15; }

// avoids: orr
NOINLINE int any_greater(w4 a, w4 b) { return __builtin_reduce_or(a > b); }

// has: vaddvt
NOINLINE int count_greater(b16 a, b16 b) { return __builtin_reduce_add((b16)(a > b) & 1); }

// has: vfmst
NOINLINE f4 take_products_where(f4 sum, f4 a, f4 b) {
#pragma clang fp contract(fast)
  return sum - (f4)((w4)(a * b) & (a > b));
}

union { b16 b; h8 h; uh8 uh; w4 w; uw4 uw; d2 d; } x, y;
b8 out;
#define RUN(call) ({ __auto_type result = call; show(#call, &result, sizeof result); })

int main(void) {
  FOR(round, 20) {
    FILL(x), FILL(y);
    RUN(bytes_up(x.b)), RUN(bytes_down(x.b)), RUN(swap_red_and_blue(x.b));
    RUN(swap_green_and_alpha(x.b)), RUN(cycle_colours(x.b));
    RUN(rotate_16(x.uw)), RUN(funnel_16(x.uw, y.uw)), RUN(rotate_32(x.d));
    RUN(delay(x.h, y.h[0])), RUN(shift_3(x.b)), RUN(shift_in_ones(x.h));
    RUN(unpack_high(x.h)), RUN(unpack_odd(x.h));
    RUN(keep_alpha(x.b, y.b)), RUN(blend(x.h, y.h)), RUN(blend_and_move(x.h, y.h));
    RUN(look_up(x.b, y.b)), RUN(look_up_halves(x.h, y.h)), RUN(look_up_crossed(x.w, y.w));
    RUN(pack(x.w >> 15, y.w >> 14)), RUN(pack_in_turn(x.w >> 15, y.w >> 14));
    pack_pixels(&out, x.h >> 6), SHOW(out), pack_video(&out, x.h >> 6), SHOW(out);
    pack_scaled(&out, x.h), SHOW(out), pack_mixed(&out, x.h), SHOW(out);
    pack_unsigned(&out, x.uh >> round % 9), SHOW(out);
    RUN(multiply_pairs(x.h, y.h)), RUN(low_by_high(x.d, y.d)), RUN(high_by_high(x.d, y.d));
    RUN(low_by_more(x.d, y.d)), RUN(signs(x.h)), RUN(word_signs(x.w));
    RUN(any_greater(x.w, y.w | 0x70000000)), RUN(count_greater(x.b, y.b));
    RUN(take_products_where(AS(y.w >> 12, f4), AS(x.w >> 22, f4), AS(y.w >> 22, f4)));
  }
}
