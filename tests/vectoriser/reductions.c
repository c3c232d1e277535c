// Integer reductions.
#include "check.h"

#define FOR(i, n) for (int i = 0; i < (n); i++)
typedef int8_t s8;
typedef uint8_t u8;
typedef int16_t s16;
typedef uint16_t u16;
typedef int32_t s32;
typedef uint32_t u32;

// uses: vmladava.s8 letp
NOINLINE int64_t dot_bytes(const s8 *a, const s8 *b, int n) {
  int sum = n;
  FOR(i, n) sum += a[i] * b[i];
  return sum;
}

// uses: vmladava.s8 vaddva.s8
NOINLINE int64_t dot_with_offsets(const s8 *a, const s8 *b, int n) {
  u32 sum = 0, first = n * 99991, second = ~n;
  FOR(i, n) sum += (a[i] + first) * (b[i] - second);
  return sum;
}

// The offset wraps in 16 bits for the larger `n`.
// remark: take a scalar copy
NOINLINE int64_t dot_wrapping(const s8 *a, const s8 *b, int n) {
  int sum = 0;
  s16 offset = n * 467;
  FOR(i, n) sum += (s16)(a[i] + offset) * b[i] + (s16)(a[i + 80] + offset) * b[i];
  return sum;
}

// uses: vmladava.s16
NOINLINE int64_t dot_mixed_signs(const u8 *a, const s8 *b, int n) {
  int sum = 0;
  FOR(i, n) sum += a[i] * b[i];
  return sum;
}

// uses: vmlaldava.s32 letp
NOINLINE int64_t dot_long(const s32 *a, const s16 *b, int n) {
  int64_t sum = -5;
  FOR(i, n) sum += (int64_t)a[i] * b[i];
  return sum;
}

// uses: vmulh.s32
NOINLINE int64_t dot_shifted(const s32 *a, const s32 *b, int n) {
  int64_t sum = 0;
  FOR(i, n) sum += (int64_t)a[i] * b[i] >> 14;
  return sum;
}

// uses: vabav.u8
NOINLINE int64_t distance(const u8 *a, const u8 *b, int n) {
  u32 sum = 0;
  FOR(i, n) sum += __builtin_abs(a[i] - b[i]);
  return sum;
}

// uses: vabd.u8 vmladava.u8
NOINLINE int64_t squared_distance(const u8 *a, const u8 *b, int n) {
  u32 sum = 0;
  FOR(i, n) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return sum;
}

// remark: 16 lanes
NOINLINE int64_t count(const u8 *a, const u8 *b, int n) {
  int above = 0;
  FOR(i, n) if (a[i] > b[i]) above++;
  return above;
}

// remark: 8 lanes
NOINLINE int64_t several(const s16 *a, const u16 *b, int n) {
  int low = 99999, sum = 0;
  u16 high = 7, bits = 0;
  FOR(i, n) {
    low = a[i] < low ? a[i] : low, high = b[i] > high ? b[i] : high;
    sum -= a[i], bits ^= b[i];
  }
  return low + high * 3 + sum * 5 + bits * 77777ll;
}

// No element may pass the test, and then the result is outside the elements' range.
// remark: vectorised
NOINLINE int64_t guarded_maximum(const s8 *a, const u8 *b, int n) {
  int high = -1000;
  FOR(i, n) if (b[i] == 0x7f && a[i] > high) high = a[i];
  return high;
}

// remark: vectorised
NOINLINE int64_t first_maximum(const s8 *a, const u8 *b, int n) {
  int high = n, at = -1;
  FOR(i, n) if (a[i] > high) high = a[i], at = i;
  return high * 1000 + at;
}

// remark: vectorised
NOINLINE int64_t last_minimum(const u8 *a, const u8 *b, int n) {
  u8 low = n & 1 ? 0 : 9;
  const u8 *at = b;
  FOR(i, n) if (a[i] <= low) low = a[i], at = a + i;
  return low * 10000 + (at - a);
}

// remark: vectorised
NOINLINE int64_t last_match(const s32 *a, const s32 *b, int n) {
  int at = -3;
  FOR(i, n) if (a[i] > 0x70000000) at = 2 * i + 1;
  return at;
}

// remark: vectorised
NOINLINE int64_t any_above(const u8 *a, const u8 *b, int n) {
  _Bool found = 0;
  FOR(i, n) found |= a[i] == b[i];
  return found;
}

// remark: vectorised
NOINLINE int64_t product(const u32 *a, const u32 *b, int n) {
  u32 all = 3;
  FOR(i, n) all *= a[i] | 1;
  return all;
}

// remark: each iteration needs the value
NOINLINE int64_t saturating_sum(const s16 *a, const s16 *b, int n) {
  int sum = 0;
  FOR(i, n) sum = sum + a[i] > 32767 ? 32767 : sum + a[i];
  return sum;
}

// The index follows another maximum than the one that is kept.
// remark: not vectorised
NOINLINE int64_t unrelated_index(const s32 *a, const s32 *b, int n) {
  int high = 0, at = 0;
  FOR(i, n) at = b[i] > high ? i : at, high = a[i] > high ? a[i] : high;
  return at;
}

u32 in[400];
int64_t results[71];
#define RUN(f) FOR(n, 71) results[n] = f((void *)(in + n), (void *)(in + 200), n); \
  show(#f, results, sizeof results);

int main(void) {
  FOR(round, 3) {
    FILL(in);
    RUN(dot_bytes) RUN(dot_with_offsets) RUN(dot_wrapping) RUN(dot_mixed_signs) RUN(dot_long)
    RUN(dot_shifted) RUN(distance) RUN(squared_distance) RUN(count) RUN(several)
    RUN(guarded_maximum) RUN(first_maximum) RUN(last_minimum) RUN(last_match) RUN(any_above)
    RUN(product) RUN(saturating_sum) RUN(unrelated_index)
  }
}
