// The library routines that Debian has none of: Hexagon's, and Arm's for half precision.
#include <stddef.h>
#include <stdint.h>

#ifdef __hexagon__
uint32_t __hexagon_udivsi3(uint32_t a, uint32_t b) {
  uint32_t quotient = 0;
  for (int bit = 31; bit >= 0; bit--)
    if (a >> bit >= b) a -= b << bit, quotient |= 1u << bit;
  return quotient;
}

int32_t __hexagon_divsi3(int32_t a, int32_t b) {
  uint32_t size = __hexagon_udivsi3(a < 0 ? -(uint32_t)a : a, b < 0 ? -(uint32_t)b : b);
  return (a < 0) != (b < 0) ? -size : size;
}

uint32_t __hexagon_umodsi3(uint32_t a, uint32_t b) { return a - b * __hexagon_udivsi3(a, b); }
int32_t __hexagon_modsi3(int32_t a, int32_t b) { return a - b * __hexagon_divsi3(a, b); }

void *memmove(void *to, const void *from, size_t n) {
  uint8_t *t = to;
  const uint8_t *f = from;
  if (t < f) for (size_t i = 0; i < n; i++) t[i] = f[i];
  else while (n--) t[n] = f[n];
  return to;
}

void *memcpy(void *to, const void *from, size_t n) { return memmove(to, from, n); }

void *memset(void *to, int byte, size_t n) {
  while (n--) ((uint8_t *)to)[n] = byte;
  return to;
}
#else
typedef union { uint32_t bits; float value; } Single;

__attribute__((pcs("aapcs"))) float __aeabi_h2f(uint16_t half) {
  Single size = {(half & 0x7fffu) << 13};
  if ((half & 0x7c00) == 0x7c00) size.bits |= 0x7f800000;
  else size.value *= 0x1p112f;
  return half & 0x8000 ? -size.value : size.value;
}

__attribute__((pcs("aapcs"))) uint16_t __aeabi_f2h(float value) {
  Single single = {.value = value};
  uint32_t sign = single.bits >> 16 & 0x8000, size = single.bits &= 0x7fffffff;
  if (size >= 0x47800000) return sign | (size > 0x7f800000 ? 0x7e00 : 0x7c00);
  // Adding a half leaves a subnormal's digits, rounded, at the bottom of the sum.
  if (size < 0x38800000) return single.value += 0.5f, sign | (single.bits & 0x7ff);
  return sign | (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
}
#endif
