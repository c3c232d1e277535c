// flags: -O3 | -Os
// Offsets, gains and weighted sums, in as few instructions as they can be.
#include "loops.h"

enum { N = 45 };

// uses: vmlas
NOINLINE u32 stretched(u32 *restrict o, const u32 *a, u32 black, u32 gain, int n) {
  FOR(i, n) o[i] = (a[i] - black) * gain;
  return 0;
}

// The difference is needed in any case.
// avoids: vmlas
NOINLINE u32 twice_used(u32 *restrict o, const u32 *a, u32 black, u32 gain, int n) {
  FOR(i, n) o[i] = (a[i] - black) * gain ^ (a[i] - black);
  return 0;
}

// uses: vmla vrshr
// avoids: vadd.i16
NOINLINE u32 weighted(u32 *restrict out, const u32 *in, u32 p, u32 q, int n) {
  u8 *o = (u8 *)out;
  const u8 *a = (const u8 *)in;
  FOR(i, n) o[i] = (a[i] * p + a[i + 1] * q) + (a[i + N] * (p ^ q) + a[i + 2 * N] * ~p) + 32 >> 6;
  return 0;
}

// avoids: vsli
NOINLINE u32 energy(u32 *restrict o, const u32 *a, u32 p, u32 q, int n) {
  uint64_t sum = p;
  FOR(i, n) sum += (int64_t)(s32)a[i] * (s32)a[i + 1] >> 14;
  return o[0] = sum, sum >> 32;
}

NOINLINE u32 unsigned_energy(u32 *restrict o, const u32 *a, u32 p, u32 q, int n) {
  uint64_t sum = p;
  FOR(i, n) sum += (uint64_t)a[i] * a[i + 1] >> 1;
  return o[0] = sum, sum >> 32;
}

// uses: vmulh.u32
// avoids: vsli
NOINLINE u32 fraction(u32 *restrict o, const u32 *a, u32 p, u32 q, int n) {
  FOR(i, n) o[i] = (uint64_t)a[i] * 80635 >> 28;
  return 0;
}

// The factor would not fit once it is scaled up.
NOINLINE u32 large_factor(u32 *restrict o, const u32 *a, u32 p, u32 q, int n) {
  FOR(i, n) o[i] = (uint64_t)a[i] * 0x10000001 >> 28;
  return 0;
}

// uses: vqmovnb.s16
// avoids: vmax
NOINLINE u32 to_bytes(u32 *restrict out, const u32 *in, u32 p, u32 q, int n) {
  const s16 *a = (const s16 *)in;
#pragma clang loop vectorize_width(8)
  FOR(i, n) {
    int y = a[i] * a[i + 1] + a[i + 2] >> 9;
    ((s8 *)out)[i] = y > 127 ? 127 : y < -128 ? -128 : y;
  }
  return 0;
}

u32 in[N + 1], out[N];

int main(void) {
  u32 (*const all[])(u32 *, const u32 *, u32, u32, int) = {
      stretched, twice_used, weighted, energy, unsigned_energy, fraction, large_factor, to_bytes};
  for (int n = 0; n < N; n += n < 9 ? 1 : 7) {
    FILL(in);
    u32 p = rnd(), q = rnd();
    FOR(k, COUNT(all)) printf("%lx ", (unsigned long)all[k](out, in, p, q, n)), SHOW(out);
  }
}
