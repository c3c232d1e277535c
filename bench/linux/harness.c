// Runs one kernel's driver as a Linux process under qemu-user, for Arm or Hexagon, and writes
// every buffer to standard output. With TIMED_SIZE defined it makes one call; otherwise it runs
// every size in `sizes`. It calls no library routine, so that only the kernel's are counted.
#include "harness.h"

void drive(int n);

enum { MAX_BUFFERS = 6, SLOT = 0x20000, MARGIN = 64, TOO_MANY_BUFFERS = 98 };

static const int sizes[] = {0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 47, 64, 101};
static _Alignas(64) uint8_t arena[MAX_BUFFERS][SLOT];
static struct { uint32_t kind, bytes; } buffers[MAX_BUFFERS];
static int buffer_count;
static uint32_t seed = 1;
int timed;

#ifdef __hexagon__
enum { SYS_WRITE = 64, SYS_EXIT = 93 };
static void linux_call(int number, uint32_t a, uint32_t b, uint32_t c) {
  register uint32_t r0 __asm("r0") = a, r1 __asm("r1") = b, r2 __asm("r2") = c;
  register int r6 __asm("r6") = number;
  __asm volatile("trap0(#1)" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r6) : "memory");
}
#else
enum { SYS_WRITE = 4, SYS_EXIT = 1 };
__attribute__((naked)) static void linux_call(int number, uint32_t a, uint32_t b, uint32_t c) {
  __asm("push {r7, lr}; movs r7, r0; movs r0, r1; movs r1, r2; movs r2, r3; svc 0; pop {r7, pc}");
}
#endif

static uint32_t next_random(void) {
  seed ^= seed << 13, seed ^= seed >> 17, seed ^= seed << 5;
  return seed;
}

// One value in eight is an end of the range, where saturation and rounding go wrong.
static int32_t pick(uint32_t low, uint32_t high) {
  uint32_t edge = next_random() >> 8 & 15, mask = 0, value;
  if (edge < 2) return edge ? high : low;
  while (mask < high - low) mask = 2 * mask + 1;
  do value = next_random() & mask; while (value > high - low);
  return low + value;
}

// The bits of value / 64, in a format with the given fraction and exponent widths.
static uint32_t sixty_fourths(int32_t value, int fraction, int exponent) {
  uint32_t size = value < 0 ? -value : value, top = 0;
  if (!size) return 0;
  while (size >> top > 1) top++;
  uint32_t digits = top > fraction ? size >> (top - fraction) : size << (fraction - top);
  uint32_t biased = top - 6 + (1 << (exponent - 1)) - 1;
  return (uint32_t)(value < 0) << (fraction + exponent) | ((biased - 1 << fraction) + digits);
}

void *buffer(char kind, int element_size, int count, int64_t low, int64_t high) {
  if (buffer_count == MAX_BUFFERS) linux_call(SYS_EXIT, TOO_MANY_BUFFERS, 0, 0);
  volatile uint8_t *at = arena[buffer_count];
  for (int i = 0; i < MARGIN; i++) *at++ = 0;
  for (int i = 0; i < count; i++) {
    int32_t value = pick(low, high);
    if (kind == 'f') value = sixty_fourths(value, 23, 8);
    if (kind == 'h') value = sixty_fourths(value, 10, 5);
    for (int byte = 0; byte < element_size; byte++) *at++ = value, value >>= 8;
  }
  for (int i = 0; i < MARGIN; i++) *at++ = 0;
  buffers[buffer_count].kind = kind;
  buffers[buffer_count].bytes = at - arena[buffer_count];
  return arena[buffer_count++] + MARGIN;
}

// A record is three words (kind, n, byte count) and the bytes, with a margin on both sides.
static void run(int n) {
  buffer_count = 0;
  drive(n);
  for (int i = 0; i < buffer_count; i++) {
    volatile uint32_t header[3] = {buffers[i].kind, n, buffers[i].bytes};
    linux_call(SYS_WRITE, 1, (uint32_t)header, sizeof header);
    linux_call(SYS_WRITE, 1, (uint32_t)arena[i], buffers[i].bytes);
  }
}

void _start(void) {
#ifdef TIMED_SIZE
  timed = 1;
  run(TIMED_SIZE);
#else
  for (unsigned i = 0; i < sizeof sizes / sizeof *sizes; i++) run(sizes[i]);
#endif
  linux_call(SYS_EXIT, 0, 0, 0);
}
