// Runs each case's tested function against its reference, and prints "ok", or what differed, on a
// line that starts with the case's number.
//
// The reference runs first, in roomy buffers, and notes the bytes that it touches. The tested
// function then gets copies of just those, with the MPU faulting on the byte after each or on the
// byte before; or, where buffers overlap, the same roomy ones.
#include "nest.h"
#include <string.h>

extern const struct Case cases[];
extern const int case_count, with_interrupts;
extern char tested_start[], tested_end[];

#define REG(address) (*(volatile uint32_t *)(address))
#define SYST_CSR REG(0xE000E010)
#define SYST_RVR REG(0xE000E014)
#define SYST_CVR REG(0xE000E018)
#define CFSR REG(0xE000ED28)
#define CPACR REG(0xE000ED88)
#define MPU_CTRL REG(0xE000ED94)
#define MPU_RNR REG(0xE000ED98)
#define MPU_RBAR REG(0xE000ED9C)
#define MPU_RLAR REG(0xE000EDA0)
#define MPU_MAIR0 REG(0xE000EDC0)

enum { ROOM = 0x20000, PRISTINE = 0x21000000, WORK = 0x21100000, SAVED = 0x21200000 };
enum { GUARDED = 0x21300000, MARGIN = 64, CANARY = 0xA5, FIXED_REGIONS = 2, STACK = 0x20080000 };
enum Placement { FLUSH_WITH_END, FLUSH_WITH_START, OVERLAPPING };

static const uint8_t sizes[] = {
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 23, 31, 32, 33, 49, 65};
static struct { uint8_t *low, *high; } touched[BUFFERS];
static struct { int number, n, m, stride, k, distance; enum Placement placement; } now;
static uint32_t seed, interrupts, period = 2;
static volatile int is_timing;
static uint8_t interrupted[0x8000];

static void semihost(int operation, const void *argument) {
  register int r0 __asm("r0") = operation;
  register const void *r1 __asm("r1") = argument;
  __asm volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void say(const char *text, int number) {
  char digits[12] = {0}, *at = digits + 11;
  uint32_t rest = number < 0 ? -(uint32_t)number : number;
  do *--at = '0' + rest % 10; while (rest /= 10);
  if (number < 0) *--at = '-';
  semihost(4, text), semihost(4, at);
}

static void report(const char *what, int detail) {
  say("", now.number), say(what, detail), say(" n=", now.n), say(" m=", now.m);
  say(" stride=", now.stride), say(" k=", now.k), say(" placement=", now.placement);
  say(" distance=", now.distance), semihost(4, "\n");
}

static uint32_t next_random(void) {
  seed ^= seed << 13, seed ^= seed >> 17, seed ^= seed << 5;
  return seed;
}

static void allow(int region, uint32_t start, uint32_t end) {
  MPU_RNR = region, MPU_RBAR = start | 2, MPU_RLAR = start < end ? (end - 32) | 1 : 0;
}

static void protect(int on) {
  MPU_CTRL = on;
  __asm volatile("dsb; isb" ::: "memory");
}

void *touch(int buffer, const void *at, int bytes) {
  uint8_t *start = (uint8_t *)at, *end = start + bytes;
  if (bytes > 0 && (!touched[buffer].low || start < touched[buffer].low))
    touched[buffer].low = start;
  if (bytes > 0 && end > touched[buffer].high) touched[buffer].high = end;
  return start;
}

// Floating-point data are small whole numbers, so that sums are exact in any order. One integer in
// eight is an end of its range. The pattern repeats after a prime number of elements.
static void fill(uint8_t *at, int size, char kind) {
  enum { PERIOD = 509 };
  for (int i = 0; i < PERIOD; i++) {
    uint32_t edge = next_random() >> 8 & 31;
    uint64_t top = 1ull << (8 * size - 1), value = (uint64_t)next_random() << 32 | next_random();
    if (edge < 4) value = (uint64_t[]){0, -1, top, top - 1}[edge];
    else if (edge < 10) value = (int8_t)value >> 3;
    if (kind == 'f') ((float *)at)[i] = (int)(next_random() % 17) - 8;
    else if (kind == 'h') ((_Float16 *)at)[i] = (int)(next_random() % 17) - 8;
    else memcpy(at + i * size, &value, size);
  }
  for (int done = PERIOD * size; done < ROOM; done *= 2)
    memcpy(at + done, at, done < ROOM - done ? done : ROOM - done);
}

// Returns the first byte that differs, or -1. Zeros of either sign are equal, and so are all NaNs.
static int compare(const uint8_t *a, const uint8_t *b, int bytes, int size, char kind) {
  if (!memcmp(a, b, bytes)) return -1;
  for (int i = 0; i < bytes; i += size) {
    float x = kind == 'f' ? *(float *)(a + i) : kind == 'h' ? *(_Float16 *)(a + i) : 0;
    float y = kind == 'f' ? *(float *)(b + i) : kind == 'h' ? *(_Float16 *)(b + i) : 1;
    if (memcmp(a + i, b + i, size) && x != y && (x == x || y == y)) return i;
  }
  return -1;
}

static uint64_t call(Nest *nest, uint8_t **p, int is_tested) {
  if (is_tested && with_interrupts)
    is_timing = 1, SYST_RVR = period = 2, SYST_CVR = 0, SYST_CSR = 7;
  uint64_t result = nest(p[0], p[1], p[2], p[3], p[4], now.n, now.m, now.stride, now.k);
  is_timing = 0, SYST_CSR = 0;
  return result;
}

static void copy_touched(int buffer, uint32_t to, uint32_t from) {
  uint8_t *low = touched[buffer].low - MARGIN;
  if (touched[buffer].low)
    memcpy(low - WORK + to, low - WORK + from, touched[buffer].high + MARGIN - low);
}

static int check_once(const struct Case *c, int overlapped) {
  uint8_t *roomy[BUFFERS], *tight[BUFFERS], *region[BUFFERS];
  for (int b = 0; b < BUFFERS; b++)
    roomy[b] = (uint8_t *)WORK + b * ROOM + ROOM / 2 + next_random() % 16 * c->sizes[b];
  if (now.placement == OVERLAPPING) roomy[overlapped] = roomy[3] + now.distance * c->sizes[3];
  memset(touched, 0, sizeof touched);
  uint64_t expected = call(c->reference, roomy, 0);
  for (int b = 0; b < BUFFERS; b++) copy_touched(b, SAVED, WORK);
  for (int b = 0; b < BUFFERS; b++) copy_touched(b, WORK, PRISTINE);

  for (int b = 0; b < BUFFERS; b++) {
    uint32_t bytes = touched[b].high - touched[b].low, room = (bytes + 31) & -32;
    region[b] = (uint8_t *)GUARDED + b * (ROOM + 0x8000) + 0x4000;
    uint8_t *low = region[b] + (now.placement == FLUSH_WITH_END ? room - bytes : 0);
    memset(region[b], CANARY, room), memcpy(low, touched[b].low, bytes);
    allow(FIXED_REGIONS + b, (uint32_t)region[b], (uint32_t)region[b] + room);
    tight[b] = bytes ? roomy[b] - touched[b].low + low : low;
    if (now.placement == OVERLAPPING) tight[b] = roomy[b];
  }
  protect(now.placement != OVERLAPPING);
  uint64_t result = call(c->tested, tight, 1);
  protect(0);

  int wrong = result != expected;
  if (wrong) report(" returned a value that is off by ", result - expected);
  for (int b = 0; b < BUFFERS && !wrong; b++) {
    int margin = now.placement == OVERLAPPING && touched[b].low ? MARGIN : 0;
    int bytes = touched[b].high - touched[b].low + 2 * margin;
    uint8_t *low = touched[b].low - margin, *got = low - roomy[b] + tight[b];
    int at = compare(low - WORK + SAVED, got, bytes, c->sizes[b], c->kinds[b]);
    if ((wrong = at >= 0)) report(" wrote a wrong value at byte ", low + at - roomy[b]);
    for (uint8_t *p = region[b]; !margin && !wrong && p < region[b] + ((bytes + 31) & -32); p++)
      if (p == got) p += bytes - 1;
      else if ((wrong = *p != CANARY)) report(" wrote outside buffer ", b);
  }
  for (int b = 0; b < BUFFERS; b++) copy_touched(b, WORK, PRISTINE);
  return !wrong;
}

static int check(const struct Case *c) {
  static const int8_t distances[] = {
      0, 1, -1, 2, -2, 3, -3, 4, -4, 0, 5, -5, 7, -7, 8, -8, 15, -15, 16, -17};
  seed = 0x9e3779b9;
  for (int b = 0; b < BUFFERS; b++) fill((uint8_t *)PRISTINE + b * ROOM, c->sizes[b], c->kinds[b]);
  memcpy((void *)WORK, (void *)PRISTINE, BUFFERS * ROOM);
  for (unsigned run = 0; run < 4 * sizeof sizes; run += with_interrupts ? 7 : 1) {
    int round = run / sizeof sizes, overlapped = next_random() % BUFFERS;
    now.n = sizes[run % sizeof sizes], now.m = (int[]){1, 2, 3, 4, 5, 0, 2, 3}[next_random() % 8];
    now.stride = (int[]){1, 1, 2, 3, -1, 0, 5, -3, 4, 17}[next_random() % 10];
    now.k = (int)(next_random() % 200) - 100 >> next_random() % 6;
    now.placement = round < 2 ? round : OVERLAPPING;
    now.distance = round < 2 ? 0 : distances[(run + round * 7) % sizeof distances];
    if (round >= 2 && !c->may_overlap) break;
    while (round >= 2 && !(c->may_overlap >> overlapped & 1))
      overlapped = (overlapped + 1) % BUFFERS;
    if (!check_once(c, overlapped)) return 0;
  }
  return 1;
}

static void run_cases(void) {
  for (; now.number < case_count; now.number++)
    if (check(&cases[now.number])) say("", now.number), semihost(4, " ok\n");
  int distinct = 0;
  for (unsigned i = 0; i < sizeof interrupted; i++) distinct += __builtin_popcount(interrupted[i]);
  say("interrupts ", interrupts), say(" ", distinct), semihost(4, "\n");
  semihost(0x20, (uint32_t[]){0x20026, 0});
}

// After a fault the remaining cases go on in thread mode, on the stack of the one that failed.
__attribute__((used)) static void on_fault(uint32_t *frame) {
  protect(0), is_timing = 0, SYST_CSR = 0;
  report(" faulted with CFSR ", CFSR);
  CFSR = CFSR, now.number++;
  frame[6] = (uint32_t)run_cases & ~1, frame[7] = frame[7] & 0x200 | 1 << 24;
}

// Overwrites every register that a handler may, and the stack below the frame. The timer's period
// hovers about the shortest that lets one instruction run, so every instruction is interrupted.
__attribute__((used)) static void on_tick(uint32_t *frame) {
  static uint32_t last;
  uint32_t at = (frame[6] - (uint32_t)tested_start) / 2;
  period += frame[6] == last ? 1 : -(period > 2), last = frame[6];
  if (frame[6] < (uint32_t)tested_end && at < 8 * sizeof interrupted)
    interrupts++, interrupted[at / 8] |= 1 << at % 8;
  __asm volatile("vmov.i8 q0, #77; vmov q1, q0; vmov q2, q0; vmov q3, q0;"
                 "vpush {d0-d7}; vpop {d0-d7}; vcmp.i8 ne, q0, q0"
                 ::: "q0", "q1", "q2", "q3", "memory");
  SYST_CSR = 0, REG(0xE000ED04) = 1 << 25;
  if (is_timing) SYST_RVR = period, SYST_CVR = 0, SYST_CSR = 7;
}

__attribute__((naked)) static void fault(void) { __asm("mov r0, sp; b on_fault"); }
__attribute__((naked)) static void tick(void) { __asm("mov r0, sp; b on_tick"); }

void reset(void) {
  CPACR |= 0xF << 20, MPU_MAIR0 = 0xFF;
  allow(0, 0, 0x01200000), allow(1, 0x20000000, STACK), protect(0);
  run_cases();
}

__attribute__((section(".vectors"), used)) void *const vectors[16] = {
    (void *)STACK, reset, fault, fault, fault, fault, fault, [15] = tick};
