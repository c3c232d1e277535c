// flags: -O3 | -O2 -g | -Os
// What a function learns from its callers, and copies of it for their constants.
#include "loops.h"

static s16 left[70], right[70], third[70];
static s16 *volatile stored = left + 1;

// lacks remark: overlap
// uses: vstrh
NOINLINE static void apart(s16 *o, const s16 *a, int n) {
  FOR(i, n) o[i] = a[i] * 3 + 1;
}

// remark: overlap
NOINLINE static void once_overlapping(s16 *o, const s16 *a, int n) {
  FOR(i, n) o[i] = a[i] * 5 + 1;
}

// remark: overlap
NOINLINE static void also_by_name(s16 *o, int n) {
  FOR(i, n) o[i] = left[i] * 7 + 1;
}

// remark: overlap
NOINLINE static void also_by_pointer(s16 *o, int n) {
  const s16 *a = stored - 1;
  FOR(i, n) o[i] = a[i] * 9 + 1;
}

// The test of the address folds for one parameter, and not for the other.
NOINLINE static int low_bits(const u8 *even, const u8 *any, int n) {
  return ((uintptr_t)even & 1) * 100 + ((uintptr_t)any & 1) * 10 + (n < 0) + (n > 20) * 2;
}

// remark: for the calls in which argument 4 is 3
void window(s16 *o, const s16 *a, int n, int taps, int step) {
  FOR(i, n) {
    int sum = 0;
    FOR(k, taps) sum += a[i * step + k];
    o[i] = sum / taps;
  }
}

// The step makes the inner loop one that the hardware counts. A comment defines no label.
// remark: for the calls in which argument 4 is 2
void stepped(s16 *o, const s16 *a, int n, int step) {
  FOR(i, n) {
    u32 sum = i;
    for (int k = 0; k < n; k += step) {
      __asm__("@ note: unrolled by the source");
      sum = (sum * a[k] ^ sum >> 3) * a[k + 1] + a[k + 2] ^ a[k + 3] * a[k + 4] + (sum >> a[0] % 2u);
    }
    o[i] = sum;
  }
}

int main(void) {
  for (volatile int n = 0; n < 24; n++) {
    int count = n;
    FILL(left), FILL(right);
    apart(third, left, count), apart(left + 1, right, count);
    once_overlapping(third, right, count), once_overlapping(right + 1, right, count);
    also_by_name(third + 30, count), also_by_name(left + 1, count);
    also_by_pointer(third + 40, count), also_by_pointer(left + 1, count);
    SHOW(left), SHOW(right), SHOW(third);
    printf("%d\n", low_bits((u8 *)left + 2 * count, (u8 *)right + count, count & 31));
    [[clang::noinline]] window(third, left, count, 3, 1);
    [[clang::noinline]] window(left + 1, left, count, 3, 1);
    [[clang::noinline]] window(right, third, count, count + 1, 2);
    [[clang::noinline]] stepped(third + 30, left, count, 2);
    SHOW(left), SHOW(right), SHOW(third);
  }
}
