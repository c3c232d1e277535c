// flags: -O2 | -Os | -O2 -mno-unaligned-access
// Short comparisons of memory, at each alignment and with a difference in each byte.
#include "loops.h"

// avoids: bl b.w
NOINLINE int three(const u8 *a, const u8 *b) {
  return memcmp(a, b, 3) == 0;
}

// avoids: bl b.w
NOINLINE int eleven(const u8 *a, const u8 *b) {
  return memcmp(a, b, 11) ? 7 : 9;
}

// avoids: bl b.w
NOINLINE int magic(const u8 *a, const u8 *b) {
  return !memcmp(a, "\1\2\3\4\5\6\7\10", 8);
}

// has: bl
NOINLINE int ordered(const u8 *a, const u8 *b) {
  return memcmp(a, b, 8) < 0;
}

// has: bl
NOINLINE int too_long(const u8 *a, const u8 *b) {
  return memcmp(a, b, 19) == 0;
}

u8 left[28], right[28];

int main(void) {
  FOR(start, 4) FOR(place, 21) {
    u8 *a = left + start, *b = right + 1;
    FOR(i, 21) a[i] = b[i] = i + 1;
    a[place] ^= 1 << place % 8;
    printf("%d %d %d %d %d\n", three(a, b), eleven(a, b), magic(a, b), ordered(a, b), too_long(a, b));
  }
}
