// flags: -O3 | -O2
// Words into which a loop shifts its results.
#include "loops.h"

// remark: vectorised
NOINLINE u32 signs(const s16 *x, u32 word) {
  FOR(i, 32) word = word << 1 | (x[i] > 0);
  return word;
}

// The fields overlap, and part of the first value stays.
// remark: vectorised
NOINLINE u32 carries(const s16 *x, u32 word) {
  FOR(i, 15) word = (word << 2) + x[i] * x[i + 1];
  return word;
}

// One loop hands the other an array that is too long for registers.
// remark: vectorised
// lacks remark: unrolled all 16
NOINLINE u32 levels(const s16 *x, u32 word) {
  s32 dots[16];
  FOR(i, 16) dots[i] = x[i] * x[40] + x[i + 16] * x[41] / 2;
  for (int i = 15; i >= 0; i--) word = word << 2 ^ (dots[i] < x[42] ? 1 : dots[i] < 9000 ? 2 : 7);
  return word;
}

// The first fields leave the word.
NOINLINE u32 too_many(const s16 *x, u32 word) {
  FOR(i, 17) word = word << 2 | (x[i] & 7);
  return word;
}

NOINLINE u32 read_early(const s16 *x, u32 word) {
  u32 sum = 0;
  FOR(i, 16) word = word << 2 | (x[i] & 3), sum += word;
  return word ^ sum;
}

s16 data[44];

int main(void) {
  FOR(round, 20) {
    FILL(data);
    u32 word = rnd();
    u32 all[] = {signs(data, word), carries(data, word), levels(data, word), too_many(data, word),
                 read_early(data, word)};
    SHOW(all);
  }
}
