// flags: -O2 | -O3 | -Os
// Loops that test their counter first, and their data last. Each is left at every place.
#include "loops.h"

// remark: moved the test of its counter
// remark: made a low-overhead loop
NOINLINE int last(const s16 *a, int key, int n) {
  while (n--) if (a[n] == key) break;
  return n;
}

// The factor is loaded only by iterations that pass the first test.
// remark: moved the test of its counter
NOINLINE int ramp(s16 *o, const int *factor, int limit, int n) {
  int i = 0, level = 1;
  do {
    if (i == n) return -level;
    o[i++] += level * *factor;
    level += level / 2 + 1;
  } while (level < limit);
  return i + level;
}

// Neither test is that of a counter.
// lacks remark: moved the test
NOINLINE int uncounted(const s16 *a, int key, int n) {
  while ((n = n * 3 / 4)) if (a[n] == key) break;
  return n;
}

s16 data[20];

int main(void) {
  FOR(n, 12) FOR(key, 13) {
    int factor = key;
    FOR(i, 20) data[i] = i;
    int results[] = {last(data, key, n), uncounted(data, key, n),
                     ramp(data, n ? &factor : (int *)0xF0000000, key * key, n)};
    SHOW(results), SHOW(data);
  }
}
