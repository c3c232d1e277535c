// Control flow, frames, atomics and built-in functions.
#include "check.h"
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

uint32_t __stack_chk_guard = 0xdeadbeef;
void __stack_chk_fail(void) { __builtin_trap(); }

static volatile int sink;
#define STEP(value, n)                                                                             \
  case value: sink += n; break;

NOINLINE void dense(int x) {
  switch (x) {
  STEP(-2, 1) STEP(-1, 5) case 0:
    sink ^= 3;
  STEP(1, 7) STEP(3, 2) case 4:
    sink *= 3;
    break;
  default: sink--;
  }
}

NOINLINE void sparse(int x) {
  switch (x) {
    STEP(INT32_MIN, 1)
    STEP(-700, 2) STEP(3, 3) STEP(4, 9) STEP(5, 4) STEP(6, 8) STEP(9000, 5) STEP(INT32_MAX, 6)
  }
}

NOINLINE void narrow(signed char x) {
  switch (x) {
  STEP(-128, 1) STEP(-1, 2) STEP(0, 3) STEP(1, 9) STEP(2, 7) STEP(127, 4) case 10 ... 20:
    sink <<= 1;
  }
}

NOINLINE void wide(long long x) {
  switch (x) {
    STEP(1LL << 32, 1) STEP(-1, 2) STEP(0, 3) STEP(1, 4) STEP(3, 5) STEP(0xffffffffLL, 6)
  }
}

NOINLINE void letters(int x) {
  switch (x) {
  case 'a':
  case 'e':
  case 'i':
  case 'o':
  case 'u': sink += 2; break;
  case 'b':
  case 'k':
  case 'y': sink ^= 9;
  }
}

NOINLINE int interpret(const uint8_t *code) {
  static void *const labels[] = {&&add, &&twice, &&stop};
  static const int distances[] = {&&add - &&add, &&twice - &&add, &&stop - &&add};
  int value = 1;
  goto *labels[*code++];
add:
  value += 3;
  goto *(&&add + distances[*code++]);
twice:
  value *= 2;
  goto *labels[*code++];
stop:
  return value;
}

NOINLINE int frames(int n, int a, int b, int c, int on_stack) {
  _Alignas(64) uint8_t aligned[70];
  int total = (uintptr_t)aligned % 64;
  FILL(aligned);
  for (int round = 1; round < 4; round++) {
    int varying[n + round];
    fill(varying, sizeof varying);
    total ^= varying[n] ^ aligned[round];
  }
  char *more = __builtin_alloca(n);
  fill(more, n);
  return total ^ more[n - 1] ^ on_stack;
}

NOINLINE void scopes(int which) {
  uint8_t outer[40];
  FILL(outer);
  for (int i = 0; i < 3; i++) {
    if (i == which) {
      float first[30];
      FILL(first);
      SHOW(first);
    } else {
      uint16_t second[90];
      FILL(second);
      {
        uint8_t third[9];
        FILL(third);
        SHOW(third);
      }
      SHOW(second);
    }
  }
  SHOW(outer);
}

static jmp_buf place;
NOINLINE void leave(int how) {
  if (how < 3) longjmp(place, how + 1);
}
NOINLINE int jumps(void) {
  volatile int seen = 0;
  int how = setjmp(place);
  seen = seen * 10 + how;
  leave(how);
  return seen;
}

NOINLINE double sum(int count, ...) {
  va_list list, copy;
  va_start(list, count);
  va_copy(copy, list);
  double total = va_arg(copy, int);
  while (count--) {
    total += va_arg(list, int);
    total += va_arg(list, double);
    total += va_arg(list, long long);
  }
  return total;
}

NOINLINE int odd(unsigned n);
NOINLINE int even(unsigned n) {
  if (!n) return 1;
  __attribute__((musttail)) return odd(n - 1);
}
NOINLINE int odd(unsigned n) {
  if (!n) return 0;
  __attribute__((musttail)) return even(n - 1);
}

#define ATOMICS(T)                                                                                 \
  {                                                                                                \
    static T cell;                                                                                 \
    T r[10], expected = rnd() & 1;                                                                 \
    __atomic_store_n(&cell, rnd(), __ATOMIC_RELEASE);                                              \
    r[0] = __atomic_fetch_add(&cell, rnd(), __ATOMIC_SEQ_CST);                                     \
    r[1] = __atomic_sub_fetch(&cell, rnd(), __ATOMIC_RELAXED);                                     \
    r[2] = __atomic_fetch_nand(&cell, rnd(), __ATOMIC_ACQUIRE);                                    \
    r[3] = __atomic_fetch_max(&cell, rnd(), __ATOMIC_ACQ_REL);                                     \
    r[4] = __atomic_fetch_min(&cell, rnd(), __ATOMIC_RELAXED);                                     \
    r[5] = __atomic_exchange_n(&cell, rnd() & 1, __ATOMIC_SEQ_CST);                                \
    r[6] =                                                                                         \
        __atomic_compare_exchange_n(&cell, &expected, 77, 0, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);  \
    r[7] = expected;                                                                               \
    __atomic_thread_fence(__ATOMIC_SEQ_CST);                                                       \
    __atomic_signal_fence(__ATOMIC_SEQ_CST);                                                       \
    r[8] = __atomic_fetch_xor(&cell, 5, __ATOMIC_RELEASE);                                         \
    r[9] = __atomic_load_n(&cell, __ATOMIC_ACQUIRE);                                               \
    SHOW(r);                                                                                       \
  }

struct __attribute__((packed)) Packed {
  char tag;
  int64_t big;
  float real;
  uint32_t a : 11, b : 20;
  int16_t c;
  double d;
};
NOINLINE void packed(struct Packed *p) {
  p->big = p->big / 1000 ^ p->a;
  p->real = p->c;
  p->b += p->a;
  p->d = p->real * 0.1;
}

#define BLOCK(n)                                                                                   \
  memcpy(bytes + 1, bytes + 90, n);                                                                \
  memmove(bytes + 4, bytes + 6, n);                                                                \
  memmove(bytes + 9, bytes + 8, n);                                                                \
  SHOW(bytes);                                                                                     \
  memset(bytes + 3, rnd(), n);                                                                     \
  SHOW(bytes);                                                                                     \
  FILL(bytes);
NOINLINE void blocks(void) {
  static uint8_t bytes[200];
  FILL(bytes);
  BLOCK(1) BLOCK(7) BLOCK(16) BLOCK(35) BLOCK(64) BLOCK(100) BLOCK(sink & 15)
}

NOINLINE void numbers(int32_t a, int64_t b) {
  int32_t small;
  int64_t big;
  float x = a * 0x1p-20f;
  double y = b * 0x1p-40;
  int64_t integers[] = {__builtin_mul_overflow(a, a >> 14, &small),
                        __builtin_add_overflow(b, b, &big),
                        __builtin_mul_overflow(b >> 30, (int64_t)a, &big),
                        small,
                        big,
                        __builtin_popcountll(b),
                        __builtin_clzll(b | 1),
                        __builtin_parity(a),
                        __builtin_bswap64(b),
                        b % (a | 3),
                        (uint64_t)b / 10,
                        (int64_t)y,
                        lroundf(x),
                        isnan(y),
                        fpclassify(x)};
  double reals[] = {sqrtf(fabsf(x)), floor(y),    copysignf(1, x), fmod(y, 3), fmaxf(x, 2),
                    (float)b,        (uint64_t)b, y / x,           ldexp(y, 3)};
  SHOW(integers), SHOW(reals);
}

int main(void) {
  static const long long probes[] = {INT32_MIN, -700, -128, -3,   -2,        -1,         0,
                                     1,         2,    3,    4,    5,         6,          7,
                                     10,        20,   21,   'a',  'b',       'c',        'u',
                                     'y',       'z',  127,  9000, INT32_MAX, 0xffffffff, 1LL << 32};
  for (unsigned i = 0; i < COUNT(probes); i++) {
    sink = i, dense(probes[i]), sparse(probes[i]), narrow(probes[i]), wide(probes[i]),
    letters(probes[i]);
    printf("switch %d\n", sink);
  }
  printf("goto %d\n", interpret((const uint8_t[]){0, 1, 1, 0, 0, 1, 2}));
  printf("frames %d\n", frames(5 + rnd() % 9, 1, 2, 3, 4));
  scopes(1);
  printf("jumps %d\n", jumps());
  printf("sum %d\n", (int)sum(2, 1, 2.5, 3LL, 4, 5.5, 6LL));
  printf("even %d\n", even(1000001));
  for (int i = 0; i < 4; i++) {
    ATOMICS(int8_t) ATOMICS(uint16_t) ATOMICS(int32_t)
  }
  static struct Packed records[2];
  FILL(records), packed(&records[0]), packed(&records[1]), SHOW(records);
  blocks();
  for (int i = 0; i < 12; i++) {
    int32_t a = rnd();
    int64_t b;
    FILL(b);
    numbers(a, b);
  }
}
