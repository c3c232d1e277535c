// flags: -O3 | -O2
// Variables of 8 and 16 bits, which wrap what they are given, beside wider ones.
#include "loops.h"

// The byte is negative although what it is given never is.
NOINLINE void least_of_bytes(s32 *restrict o, const u16 *a, int h, int w, int d) {
  FOR(i, h) {
    int least = 1000, k = 0;
    do {
      s8 chosen = 0;
      int j = 0;
      do {
        u16 element = a[(k * w + j) * h + i];
        if (element & 1) chosen = element >> 8;
      } while (++j < w);
      if (chosen < least) least = chosen;
    } while (++k < d);
    o[i] = least / 4;
  }
}

u16 halves[600];
s32 out[40];

int main(void) {
  FILL(halves);
  FOR(n, 8) least_of_bytes(out, halves, 5 * n + 5, n % 5 + 1, n % 3 + 1), SHOW(out);
}
