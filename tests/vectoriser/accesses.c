// flags: -O3 | -O2 | -Os
// The forms of access, and what is carried from one iteration to the next.
#include "loops.h"

// uses: vld20 vst20
NOINLINE void swap_channels(s16 *restrict o, const s16 *restrict a, int n) {
  FOR(i, n) o[2 * i] = a[2 * i + 1] * 3, o[2 * i + 1] = a[2 * i] >> 2;
}

// uses: vld40 vst40
NOINLINE void rotate_pixels(u8 *restrict o, const u8 *restrict a, int n) {
  FOR(i, n) FOR(c, 4) o[4 * i + c] = a[4 * i + (c + 1) % 4] + c;
}

// A store with gaps must leave them alone.
// avoids: vst2
NOINLINE void every_other(s16 *restrict o, const s16 *restrict a, int n) {
  FOR(i, n) o[2 * i] = a[i] * 3;
}

// remark: then 4 lanes
NOINLINE void pair_sums(s32 *restrict o, const s16 *restrict a, int n) {
  FOR(i, n) o[i] = a[2 * i] * 3 - a[2 * i + 1];
}

// remark: gathers
NOINLINE void stride_three(u8 *restrict o, const u8 *restrict a, int n) {
  FOR(i, n) o[i] = (a[3 * i] + 2 * a[3 * i + 1] + a[3 * i + 2]) >> 2;
}

// remark: 8 lanes
NOINLINE void reverse(s16 *restrict o, const s16 *restrict a, int n) {
  FOR(i, n) o[i] = a[n - 1 - i] * 5 + 1;
}

// remark: run backwards
NOINLINE void backwards(s16 *restrict o, const s16 *restrict a, int n) {
  while (n--) o[n] = a[n] * 5;
}

// uses: vldrb.u8 letp
NOINLINE void signed_table(u8 *restrict o, const s8 *restrict a, int n) {
  FOR(i, n) o[i] = a[a[i] + 128 + 999];
}

// Equal indices must keep the last value.
// remark: scatters
NOINLINE void scatter_in_order(s32 *restrict o, const u8 *restrict a, int n) {
  FOR(i, n) o[a[i] & 7] = (i * i + a[i]) * 3 ^ i >> 1;
}

// remark: split into runs
NOINLINE int ring_write(s16 *restrict o, const s16 *restrict a, int n) {
  int at = n / 3, size = n / 2 + 1;
  FOR(i, n) {
    o[at] = a[i] * 3;
    if (++at >= size) at = 0;
  }
  return at;
}

// The mask is not always one of low bits.
// remark: split into runs
NOINLINE int ring_masked(s16 *restrict o, const s16 *restrict a, int n) {
  unsigned at = n % 5, mask = n & 1 ? 15 : n;
  FOR(i, n) o[i] = a[at] * 3, at = (at + 1) & mask;
  return at;
}

// remark: split into runs
NOINLINE int two_rings(s32 *restrict o, const s32 *restrict a, int n) {
  const s32 *from = a + 2, *end = a + n / 3 + 3;
  int at = 7, size = n / 4 + 2;
  FOR(i, n) {
    o[i] = *from + a[at];
    if (++from == end) from = a;
    at = (at + 1) % size;
  }
  return at + (from - a) * 1000;
}

// uses: vstrht letp
NOINLINE void conditional_store(s16 *restrict o, const s16 *restrict a, int n) {
  FOR(i, n) if (a[i] > 100) o[i] = a[i] - 100;
}

// remark: vectorised
NOINLINE void branches(u8 *restrict o, const u8 *restrict a, int n) {
  FOR(i, n) {
    switch (a[i] & 7) {
    case 0: o[i] += a[i + 40]; break;
    case 3: case 5: o[i] = 7; break;
    case 6: continue;
    }
    o[i + 200] = o[i] + 1;
  }
}

// uses: vshlc
NOINLINE int differences(s16 *restrict o, const s16 *restrict a, int n) {
  s16 last = 5, before = -9;
  FOR(i, n) o[i] = a[i] - 2 * last + before, before = last, last = a[i];
  return last * 3 + before;
}

// remark: 4 neighbouring elements share lanes
NOINLINE void unrolled(s16 *restrict o, const s16 *restrict a, int n) {
  for (n /= 4; n > 0; n--) *o++ = *a++ * 9, *o++ = *a++ * 9, *o++ = *a++ * 9, *o++ = *a++ * 9;
}

// remark: 2 neighbouring elements share lanes
NOINLINE void stereo_gain(s16 *restrict o, const s16 *restrict a, int n) {
  s16 left = n * 999, right = n * -77;
  FOR(i, n) o[2 * i] = a[2 * i] * left >> 16, o[2 * i + 1] = a[2 * i + 1] * right >> 16;
}

// uses: vcadd.i16
NOINLINE void turn_and_add(s16 *restrict o, const s16 *restrict a, int n) {
  const s16 *b = a + 300;
  FOR(i, n) o[2 * i] = a[2 * i] + b[2 * i + 1], o[2 * i + 1] = a[2 * i + 1] - b[2 * i];
}

// One of the four copies differs.
NOINLINE void nearly_unrolled(s16 *restrict o, const s16 *restrict a, int n) {
  for (n /= 4; n > 0; n--) *o++ = *a++ * 9, *o++ = *a++ * 9, *o++ = *a++ * 7, *o++ = *a++ * 9;
}

// uses: vrev64.8
NOINLINE void mirror_bytes(u8 *restrict o, const u8 *restrict a, int n) {
  FOR(i, 4 * n) o[4 * n - i] = a[i] ^ a[i + 3];
}

// remark: reversed accesses
NOINLINE void reversed_widening(s16 *restrict o, const s8 *restrict a, int n) {
  FOR(i, n) o[i] = a[200 - i] * a[i + 300];
}

// remark: whole records
// uses: letp
NOINLINE void packed_pairs(s16 *restrict o, const s16 *restrict a, int n) {
#pragma clang loop vectorize_width(4) vectorize_predicate(enable)
  FOR(i, n) o[2 * i + 1] = a[2 * i + 1] * a[2 * i + 2] >> 3, o[2 * i + 2] = a[2 * i + 1];
}

// The fourth byte of each pixel is neither read nor written.
// remark: whole records
NOINLINE void keyed_pixels(u8 *restrict o, const u8 *restrict a, int n) {
#pragma clang loop vectorize_width(4)
  FOR(i, n) if (a[i + 900] > 99) FOR(c, 3) o[4 * i + c + 1] += a[4 * i + 2 - c];
}

// remark: whole records
NOINLINE void odd_bytes(u8 *restrict o, const u8 *restrict a, int n) {
#pragma clang loop vectorize_width(8)
  FOR(i, n) o[2 * i + 1] = a[i] + 1;
}

// uses: vsli
NOINLINE void doubled(u16 *restrict o, const s8 *restrict a, int n) {
  FOR(i, n) o[i] = a[i / 2] * a[i + 100];
}

// remark: vectorised
NOINLINE void shared_chroma(u8 *restrict o, const u8 *restrict a, int n) {
  FOR(i, n) o[i] = a[i & ~1] - a[i | 1] + a[500 + i / 4];
}

// The periods do not start with the vectors.
// remark: gathers
NOINLINE void shifted_period(u16 *restrict o, const u16 *restrict a, int n) {
  FOR(i, n) o[i] = a[(i + 1) / 2] * 3 + a[(i + n) >> 2];
}

// remark: vectorised
NOINLINE void bitmap(u16 *restrict o, const u8 *restrict a, int n) {
  FOR(i, n) o[i] = a[i >> 3] & 0x80 >> (i & 7) ? 0x1234 : n;
}

// remark: 8 lanes
NOINLINE void run_time_stride(u16 *restrict o, const s16 *restrict a, int n) {
#pragma clang loop vectorize_width(8)
  FOR(i, n) o[i] = a[600 + i * (n % 15 - 7)];
}

// remark: a block copy or fill
// lacks remark: not vectorised
NOINLINE void padded_rows(u8 *restrict o, const u8 *restrict a, int n) {
  FOR(y, n % 9) memcpy(o + 99 * y + 1, a + y * n, n / 2), memset(o + 99 * y + 50, y, n / 3);
}

// uses: vsri.16
// avoids: vand
NOINLINE void pack_565(u16 *restrict o, const u16 *restrict a, int n) {
  FOR(i, n) o[i] = (a[i] & 0xf800) | (a[i + 99] >> 10) << 5 | a[i + 200] >> 11;
}

// uses: vsli.16
NOINLINE void pack_nibbles(u16 *restrict o, const u16 *restrict a, int n) {
  FOR(i, n) o[i] = (a[i] & 15) | (a[i + 99] & 63) << 4 | a[i + 200] << 10;
}

// These fields overlap, or leave a gap.
NOINLINE void nearly_packed(u16 *restrict o, const u16 *restrict a, int n) {
  FOR(i, n) o[i] = (a[i] & 31) + ((a[i + 99] & 63) << 4) + (a[i + 200] << 10);
  FOR(i, n) o[i + 99] = (a[i] & 0xf000) | (a[i + 99] >> 10) << 5 | (a[i + 200] >> 11 & 29);
}

// remark: 8 lanes
// avoids: vmullb
NOINLINE void blend(u16 *restrict o, const u8 *restrict a, int n) {
  FOR(i, n) o[i] = (a[i] * a[i + 200] + a[i + 99] * (255 - a[i + 200]) + 128) >> 7;
}

// The second weight may be negative, or belongs to another pixel.
NOINLINE void nearly_blended(u16 *restrict o, const u8 *restrict a, int n) {
  FOR(i, n) o[i] = (a[i] * a[i + 200] + a[i + 99] * (128 - a[i + 200])) >> 7;
  FOR(i, n) o[i + 99] = (a[i] * a[i + 200] + a[i + 99] * (255 - a[i + 201])) >> 7;
}

// remark: vectorised
// lacks remark: gathers
NOINLINE void read_in_both_arms(s32 *restrict o, const s16 *restrict a, int n) {
  FOR(i, n) {
    if (a[i] >= 0) o[i] = a[i] * a[500] >> 3;
    else o[i] = (a[i + 99] * 5 ^ a[i]) * a[500] >> 5;
  }
}

// Between the two tests nothing is read, and there the address is not valid.
// remark: gathers
NOINLINE void read_in_two_of_three_arms(s32 *restrict o, const s16 *restrict a, int n) {
  FOR(i, n) {
    const s16 *at = a + (a[i] >= -9999 && a[i] < 9999) * 0x3800000;
    if (a[i] >= 9999) o[i] = a[i] * *at >> 3;
    else if (a[i] < -9999) o[i] = (a[i + 99] * 5 ^ a[i]) * *at >> 5;
  }
}

// The places repeat, but one field never lies on another.
// remark: scatters
NOINLINE void scattered_fields(u8 *restrict o, const u8 *restrict a, int n) {
#pragma clang loop vectorize(enable)
  FOR(i, n) FOR(c, 3) o[3 * (a[i] & 7) + c] = a[i + 99] * (c + 3) + i;
}

// remark: scatters
NOINLINE void scattered_pairs(s16 *restrict o, const u32 *restrict a, int n) {
#pragma clang loop vectorize(enable) interleave_count(2)
  FOR(i, n) o[2 * (a[i] >> 29)] = i, o[2 * (a[i] >> 29) + 1] = a[i];
}

// The last field lies on the first of the next record.
// remark: can write what a nearby iteration accesses
NOINLINE void scattered_too_closely(u8 *restrict o, const u8 *restrict a, int n) {
  FOR(i, n) FOR(c, 3) o[2 * (a[i] & 7) + c] = a[i + 99] * (c + 3) + i;
}

u32 in[600], out[300];
#define RUN(f) FOR(n, 71) f((void *)out, (void *)in, n), show(#f, out, sizeof out), out[n] = rnd()
#define RESULT(f) FOR(n, 71) out[299] = f((void *)out, (void *)in, n), show(#f, out, sizeof out)

int main(void) {
  FILL(in), FILL(out);
  RUN(swap_channels); RUN(rotate_pixels); RUN(every_other); RUN(pair_sums); RUN(stride_three);
  RUN(reverse); RUN(backwards); RUN(signed_table); RUN(scatter_in_order); RUN(conditional_store);
  RUN(branches); RUN(unrolled); RUN(stereo_gain); RUN(turn_and_add); RUN(nearly_unrolled);
  RESULT(ring_write); RESULT(ring_masked); RESULT(two_rings); RESULT(differences);
  RUN(mirror_bytes); RUN(reversed_widening); RUN(packed_pairs); RUN(keyed_pixels); RUN(odd_bytes);
  RUN(doubled); RUN(shared_chroma); RUN(shifted_period); RUN(bitmap); RUN(run_time_stride);
  RUN(padded_rows); RUN(pack_565); RUN(pack_nibbles); RUN(nearly_packed); RUN(blend);
  RUN(nearly_blended); RUN(read_in_both_arms); RUN(read_in_two_of_three_arms);
  RUN(scattered_fields); RUN(scattered_pairs); RUN(scattered_too_closely);
}
