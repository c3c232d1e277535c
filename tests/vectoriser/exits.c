// flags: -O3
// Loops that are left early, and indices that are tested in each pass. Each is left at every place.
#include "loops.h"

enum { N = 70 };
s16 a[N], b[N], out[2 * N];
u8 text[N];
s32 words[N];
float reals[N];
#define NOWHERE ((s16 *)0xF0000000)
#define END_OF_MEMORY ((s16 *)0x21400000)

// remark: tests in each pass
NOINLINE int find(int key, int n) {
  FOR(i, n) if (a[i] == key) return i;
  return -1;
}

// remark: tests in each pass
NOINLINE int mismatch(int key, int n) {
  int i = 0;
  while (i < n && (a[i] != key) == (b[i] != key + 1)) i++;
  return i;
}

// remark: tests in each pass
NOINLINE int find_byte(int key, int n) {
  for (u8 *p = text; p != text + n; p++) if (*p == key) return p - text;
  return -1;
}

// remark: tests in each pass
NOINLINE int find_last(int key, int n) {
  while (n--) if (a[n] == key) break;
  return n;
}

NOINLINE int find_field(int key, int n) {
  FOR(i, n / 2) if (a[2 * i + 1] == key) return a[2 * i];
  return 5;
}

// remark: tests in each pass
NOINLINE int find_real(int key, int n) {
  FOR(i, n) if (!(reals[i] > 0)) return i;
  return -1;
}

// remark: tests in each pass
NOINLINE int two_exits(int key, int n) {
  FOR(i, n) {
    if (b[i] == 100 + n) return -i;
    out[i] = a[i] * b[i];
    if (a[i] == key) return i;
    out[N + i] = a[i] + 1;
  }
  return 99;
}

// remark: tests in each pass
NOINLINE int by_switch(int key, int n) {
  int sum = 0;
  FOR(i, n) {
    switch (a[i]) {
    case 7: return sum;
    case 9: case 11: return -sum;
    default: sum += b[i];
    }
  }
  return sum + 1;
}

// remark: tests in each pass
NOINLINE int sums(int key, int n) {
  int sum = 5, count = 3, other = 0;
  FOR(i, n) {
    sum += b[i] + n;
    if (a[i] == key) break;
    count += b[i] > 0, other -= a[i] * 3 + 2;
  }
  return sum * 7u + count * 1001u + other;
}

NOINLINE int wide_sum(int key, int n) {
  int64_t sum = n;
  FOR(i, n) {
    if (a[i] == key) break;
    sum += (int64_t)words[i] * (words[i] >> 8);
  }
  return sum >> 20;
}

// remark: tests in each pass
NOINLINE int best_before(int key, int n) {
  int best = -20000, at = -1;
  FOR(i, n) {
    if (a[i] == key) break;
    if (b[i] > best) best = b[i], at = i;
  }
  return best * 100 + at;
}

// remark: tests in each pass
NOINLINE int least_before(int key, int n) {
  int least = 40000, bits = 1 << 20;
  FOR(i, n) {
    if (a[i] == key) break;
    least = b[i] < least ? b[i] : least, bits ^= (u16)b[i];
  }
  return least + bits * 3;
}

// remark: tests in each pass
NOINLINE int last_marked(int key, int n) {
  int at = -7;
  FOR(i, n) {
    if (a[i] == key) break;
    if (b[i] & 4) at = i;
  }
  return at;
}

// remark: tests in each pass
NOINLINE int delayed(int key, int n) {
  int old = 77;
  FOR(i, n) {
    if (a[i] == key) break;
    out[i] = b[i] - old, old = b[i];
  }
  return old;
}

// remark: tests in each pass
NOINLINE int running(int key, int n) {
  u32 sum = 9;
  FOR(i, n) {
    if (a[i] == key) break;
    words[i] = sum += b[i];
  }
  return sum;
}

NOINLINE int inductions(int key, int n) {
  u8 phase = n;
  u32 bit = 0x80000000;
  s16 *to = out + N;
  FOR(i, n) {
    if (a[i] == key) break;
    *to-- = phase + (bit >> 9), phase += 37, bit >>= 1;
  }
  return phase + bit + (to - out);
}

NOINLINE int last_value(int key, int n) {
  int last = 3;
  FOR(i, n) {
    if (a[i] == key) break;
    last = a[i] * b[i];
  }
  return last;
}

NOINLINE int unrolled(int key, int n) {
  for (int i = 0; i + 1 < n; i += 2) {
    if (a[i] == key) break;
    out[i] = b[i] + 1;
    if (a[i + 1] == key) break;
    out[i + 1] = b[i + 1] + 1;
  }
  return 0;
}

// remark: tests in each pass
NOINLINE int pairs(int key, int n) {
  int sum = 0;
  FOR(i, n / 2) {
    if (text[i] == key) break;
    out[2 * i] = b[2 * i] + 1, out[2 * i + 1] = b[2 * i + 1] + 1;
    sum += a[2 * i] + a[2 * i + 1];
  }
  return sum;
}

NOINLINE int fixed_store(int key, int n) {
  FOR(i, n) {
    if (a[i] == key) break;
    words[3] += b[i];
  }
  return 0;
}

// remark: not vectorised
NOINLINE int hides_its_key(int key, int n) {
  FOR(i, n - 3) {
    if (a[i] == key) return i;
    a[i + 3] = b[i] & 15;
  }
  return -1;
}

// remark: tests in each pass
NOINLINE int copy_until(s16 *to, int key, int n) {
  FOR(i, n) {
    to[i] = b[i] & 31;
    if (a[i] == key) return i;
  }
  return -1;
}

// remark: tests in each pass
NOINLINE int gain_after_exit(s16 *gain, s16 *from, int key, int n) {
  int sum = 0;
  FOR(i, n) {
    if (a[i] == key) break;
    sum += *gain * from[i];
  }
  return sum;
}

// remark: tests in each pass
NOINLINE int endless(s16 *to, s16 *from, int key, u32 n) {
  for (u32 i = 0; i < n; i++) {
    if (a[i] == key) return i;
    to[i] = from[i] + 1;
  }
  return -1;
}

// remark: not vectorised
NOINLINE int misses_its_end(int key, u32 n) {
  for (u32 i = 0; i != n; i += 2) if (a[i] == key) return i;
  return -1;
}

NOINLINE int up_to_and_including(int key, int n) {
  for (int i = 0; i <= n; i++) if (a[i] == key) return i;
  return -1;
}

// remark: tests in each pass
NOINLINE int by_counter(s16 *restrict to, int key, int n) {
  FOR(i, n) {
    if (i * i > key * 20) return i;
    to[i] = i * key;
  }
  return -1;
}

// remark: may not be safe for the elements after that
NOINLINE int unknown_size(s16 *p, int key, int n) {
  FOR(i, n) if (p[i] == key) return i;
  return -1;
}

// remark: tests in each pass
NOINLINE int declared_size(s16 p[static 40], int key, int n) {
  FOR(i, n) if (p[i] == key) return i;
  return -1;
}

// remark: tests in each pass
NOINLINE int look_up(s16 *to, s16 *table, s32 *restrict index, int n) {
  int sum = 0;
  FOR(i, n) sum += to[i] = table[index[i]] * 3 + (i ^ n);
  return sum;
}

// remark: tests in each pass
NOINLINE int scatter(s16 *to, s16 *from, s32 *restrict index, int n) {
  FOR(i, n) to[index[i]] = from[i] * 3 + (from[i] >> 2);
  return 0;
}

// remark: tests in each pass
NOINLINE int some_look_ups(s16 *to, s16 *table, s32 *restrict index, int n) {
  int best = 0;
  FOR(i, n) {
    int x = index[i] & 1 ? table[index[i]] : 5;
    to[i] += x, best = x > best ? x : best;
  }
  return best;
}

// The element after the last that is read need not exist.
// remark: tests in each pass
NOINLINE int every_other(s16 *p, int key, int n) {
  int sum = 0;
  FOR(i, n) {
    if (a[i] == key) break;
    sum += p[2 * i] * (b[i] >> 8);
  }
  return sum;
}

// A pragma asks for lanes, and promises nothing about memory.
// remark: may not be safe for the elements after that
NOINLINE int forced(s16 *p, int key, int n) {
#pragma clang loop vectorize(enable)
  FOR(i, n) if (p[i] == key) return i;
  return -1;
}

s32 order[N];
static u32 hash;

// The key is 7, and stands only at `at`.
NOINLINE static void prepare(int at) {
  static s16 own[N];
  if (!own[0]) FILL(own), FILL(b), own[0] = 1;
  FOR(i, N) a[i] = own[i] | 16, text[i] = a[i], words[i] = own[i] * 999, reals[i] = text[i];
  FOR(i, N) order[i] = i == at ? 3 : N + (own[i] & 63);
  memset(out, 1, sizeof out), reals[20] = 1e-40f;
  if (at < N) a[at] = text[at] = 7, reals[at] = at & 1 ? -0.0f : __builtin_nanf("");
}

NOINLINE static void note(int result) {
  hash = hash * 31 + result;
  FOR(i, N) hash = hash * 33 + a[i] + out[i] * 5 + out[N + i] * 77 + words[i];
}

#define RUN(call)                                             \
  for (int at = 0; at <= N; at += at < 18 ? 1 : 13)           \
    for (int n = 3; n <= N; n += n < 36 ? 33 : 17)            \
      prepare(at), note(call);                                \
  printf("%s %08x\n", #call, (unsigned)hash), hash = 0;

int main(void) {
  RUN(find(7, n)) RUN(mismatch(7, n)) RUN(find_byte(7, n)) RUN(find_last(7, n))
  RUN(find_field(7, n)) RUN(find_real(7, n)) RUN(two_exits(7, n)) RUN(by_switch(7, n))
  RUN(sums(7, n)) RUN(wide_sum(7, n)) RUN(best_before(7, n)) RUN(least_before(7, n))
  RUN(last_marked(7, n)) RUN(delayed(7, n)) RUN(running(7, n)) RUN(inductions(7, n))
  RUN(last_value(7, n)) RUN(unrolled(7, n)) RUN(pairs(7, n)) RUN(fixed_store(7, n))
  RUN(hides_its_key(7, n)) RUN(copy_until(out, 7, n)) RUN(copy_until(a, 7, n))
  RUN(copy_until(a + 2, 7, n - 2)) RUN(gain_after_exit(b, b, 7, n))
  RUN(at ? 0 : gain_after_exit(NOWHERE, NOWHERE, 7, n))
  RUN(at < 50 ? endless(out + 1, out, 7, n & 1 ? -1 : 0x80000001) : 0)
  RUN(at < N ? find(7, INT32_MAX) + up_to_and_including(7, INT32_MAX) : 0)
  RUN(up_to_and_including(7, n - 1))
  RUN(misses_its_end(7, at % 2 || at == N ? n & -2 : n)) RUN(by_counter(out, at, n))
  RUN(unknown_size(a, 7, n)) RUN(declared_size(a, 7, n))
  RUN(look_up(out, out, order, n)) RUN(scatter(out, out, order, n))
  RUN(some_look_ups(out, out, order, n))
  FOR(i, 2 * N) END_OF_MEMORY[-1 - i] = i ? i + 7 : 7;
  RUN(every_other(END_OF_MEMORY + 1 - 2 * at, 7, n)) RUN(forced(END_OF_MEMORY - 1 - at, 7, n))
}
