// flags: -O3 | -O2 | -Os
// Nests whose rows have no gaps, but which differ in some way from one loop over all their elements.
#include "loops.h"

// remark: loops merged
NOINLINE void plain(u8 *restrict o, const u8 *a, int h, int w) {
  FOR(i, h) FOR(j, w) o[i * w + j] = a[i * w + j] + 1;
}

// The variable is cut to 16 bits between rows.
// lacks remark: loops merged
NOINLINE void narrowed_between_rows(s32 *restrict o, const s32 *a, int h, s16 kept) {
  FOR(i, h) {
    s32 before = kept;
    FOR(j, 40) {
      s32 now = a[i * 40 + j] >> 2;
      o[i * 40 + j] = now - before, before = now;
    }
    kept = before;
  }
}

// Within a row the shift gives 0.
NOINLINE void folded_index(u8 *restrict o, const u8 *a, const u8 *gains, int h, int w) {
  if (w > 32) return;
  FOR(i, h) FOR(j, w) o[i * w + j] = a[i * w + j] * gains[j >> 5];
}

NOINLINE void folded_value(u8 *restrict o, const u8 *a, int h, int w) {
  if (w > 32) return;
  FOR(i, h) FOR(j, w) o[i * w + j] = a[i * w + j] + (j >> 5);
}

NOINLINE void skipped_plane(u8 *o, const u8 *a, int h, const int *skip) {
  FOR(i, h) FOR(j, 6) if (i != *skip) FOR(k, 20) o[(i * 6 + j) * 20 + k] = a[(i * 6 + j) * 20 + k] + 1;
}

NOINLINE void second_plane_skipped(u8 *restrict o, const u8 *a, int h) {
  FOR(i, h) FOR(j, 6) if (i != 1) FOR(k, 20) o[(i * 6 + j) * 20 + k] = a[(i * 6 + j) * 20 + k] + 1;
}

// Once the first loop is unrolled, the row seems to hold only the second.
NOINLINE void beside_a_short_loop(u8 *restrict o, const u8 *a, const u8 *c, int h, int w) {
  FOR(i, h) {
    int sum = 0;
    FOR(k, 12) sum += c[k];
    FOR(j, w) o[i * w + j] = a[i * w + j] + sum;
  }
}

u8 in[480], out[480], table[12];
s32 words[160], differences[160];
int one = 1;
#define RUN(call) FILL(out), call, show(#call, out, sizeof out)

int main(void) {
  FILL(in), FILL(table), FILL(words);
  FOR(h, 5) {
    RUN(plain(out, in, h, 30));
    RUN(folded_index(out, in, table, h, 30));
    RUN(folded_value(out, in, h, 30));
    RUN(skipped_plane(out, in, h, &one));
    RUN(second_plane_skipped(out, in, h));
    RUN(beside_a_short_loop(out, in, table, h, 30));
    narrowed_between_rows(differences, words, h, -5), SHOW(differences);
  }
}
