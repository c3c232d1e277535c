// flags: -O3 | -Os
// Straight-line integer code.
#include "loops.h"

#define FOUR(f, k) f(k) f(k + 1) f(k + 2) f(k + 3)
#define EIGHT(f) FOUR(f, 0) FOUR(f, 4)

// remark: packed straight-line code into 4 lanes: stores
// has: vmla vstrw
// avoids: mla str
NOINLINE void row(s32 *restrict o, const s16 *restrict m, const s16 *restrict v) {
#define COLUMN(k) o[k] = (u32)(m[k] * v[0]) + m[k + 4] * v[1] + m[k + 8] * v[2] + m[k + 12] * v[3];
  FOUR(COLUMN, 0)
}

// remark: may read what the one before it stores
// avoids: vstr
NOINLINE void overlapping(s32 *o, const s32 *a) {
#define STEP(k) o[k] = a[k] >> 3;
  FOUR(STEP, 0)
}

// remark: into 8 lanes
// has: vqdmulh.s16
NOINLINE void fractions(s16 *restrict o, const s16 *restrict a, const s16 *restrict b) {
#define PRODUCT(k) o[k] = a[k] * b[k] >> 15 > 32767 ? 32767 : a[k] * b[k] >> 15;
  EIGHT(PRODUCT)
}

// remark: the terms of a reduction
// has: vmladav
NOINLINE u32 dot(const s16 *a, const s16 *b) {
  u32 sum = 3;
#define TERM(k) sum += a[k] * b[k];
  EIGHT(TERM) FOUR(TERM, 8) FOUR(TERM, 12) TERM(17)
  return sum;
}

// has: vmlaldav
NOINLINE uint64_t long_dot(const s32 *a, const s32 *b) {
  uint64_t sum = 0;
#define LONG_TERM(k) sum += (int64_t)a[k] * b[k];
  EIGHT(LONG_TERM) FOUR(LONG_TERM, 8)
  return sum;
}

// remark: variables
// uses: vldrw vmla
NOINLINE void states(u32 *restrict s, const u32 *restrict a, int n) {
  u32 s0 = s[0], s1 = s[1], s2 = s[2], s3 = s[3];
  for (int j = 1; n--; j = j * 5 & 31) {
    s0 = (s0 ^ s0 >> 3) * 9 + a[j], s1 = (s1 ^ s1 >> 3) * 9 + a[j + 1];
    s2 = (s2 ^ s2 >> 3) * 9 + a[j + 2], s3 = (s3 ^ s3 >> 3) * 9 + a[j + 3];
  }
  s[0] = s0, s[1] = s1, s[2] = s2, s[3] = s3;
}

// The fourth word is not the source's to write.
// has: vstrwt
NOINLINE void three(u32 *restrict o, const u32 *restrict a) {
#define STIR(x, k) ((x) * 77 + a[k] & a[k + 3])
#define MIX(k) o[k] = STIR(STIR(STIR(STIR(a[k], k + 3), k + 9), k + 15), k + 21) + a[28];
  MIX(0) MIX(1) MIX(2)
}

// lacks remark: packed straight
NOINLINE void chained(u32 *restrict o, const u32 *restrict a) {
#define LINK(k) o[k + 1] = (o[k] >> 1) * a[k] + a[k + 4];
  FOUR(LINK, 0)
}

// lacks remark: packed straight
NOINLINE void kept_scalar(s32 *restrict o, const s16 *restrict m, const s16 *restrict v, int n) {
#pragma clang loop vectorize(disable) unroll(disable)
  for (; n--; o += 4, m++) { FOUR(COLUMN, 0) }
}

// Seven tests decide the short cut, and both ways store the same elements.
// remark: vectorised: 4 lanes
// avoids: vldrht vstrwt
NOINLINE void columns(s32 *restrict o, const s16 *restrict x) {
  s32 work[64];
  FOR(c, 8) {
    const s16 *p = x + c;
    if (!p[8] && !p[16] && !p[24] && !p[32] && !p[40] && !p[48] && !p[56]) work[c] = p[0];
    else work[c] = p[0] + p[8] * 3 - p[16] * 5 + p[24] * 7 - p[32] * 9 + p[40] - p[48] + p[56];
  }
  FOR(i, 8) o[i] = work[(i + x[0]) & 7];
}

s32 words[64], out[16];
s16 halves[64];
#define RUN(call) call, show(#call, out, sizeof out)

int main(void) {
  FOR(round, 4) {
    FILL(words), FILL(halves), FILL(out);
    halves[1] = halves[9] = -32768;
    RUN(row(out, halves, halves + 20));
    RUN(overlapping(out + round, out + 1));
    RUN(fractions((s16 *)words, halves, halves + 8)), SHOW(words);
    RUN(out[0] = dot(halves, halves + 19));
    RUN(out[0] = long_dot(words, words + 13) >> 20);
    RUN(states((u32 *)out, (u32 *)words, 3 * round));
    RUN(three((u32 *)out, (u32 *)words));
    RUN(chained((u32 *)out, (u32 *)words));
    RUN(kept_scalar(out, halves, halves + 30, round));
    FOR(i, 7) halves[8 * i + 8 + round] = 0;
    RUN(columns(out, halves));
  }
}
