// The scalar intrinsics of arm_acle.h, each on random operands.
#include <arm_acle.h>
#include "check.h"

#define TEST(name, value)                                    \
  {                                                          \
    uint64_t results[40];                                    \
    for (unsigned i = 0; i < COUNT(results); i++) {          \
      uint32_t words[4];                                     \
      FILL(words);                                           \
      uint32_t a = words[0], b = words[1], c = words[2];     \
      uint64_t wide = ((uint64_t)words[3] << 32 | c) >> i;   \
      results[i] = value;                                    \
    }                                                        \
    show(#name, results, sizeof results);                    \
  }
#define ONE(name) TEST(name, __##name(a))
#define TWO(name) TEST(name, __##name(a, b))
#define THREE(name) TEST(name, __##name(a, b, c))
#define LONG(name) TEST(name, __##name(a, b, wide))
#define WIDE(name) TEST(name, __##name(a & 1 ? wide : ~wide))
// These set the flags that `sel` reads.
#define SELECTING(name) TEST(name, ({ uint32_t sum = __##name(a, b); __sel(sum, c); }))

static uint32_t exchange(volatile uint32_t *place, uint32_t value) {
  uint32_t old;
  do old = __builtin_arm_ldrex(place);
  while (__builtin_arm_strex(value, place));
  return old + *place;
}

static uint32_t masked(uint32_t priority) {
  __arm_wsr("basepri", priority & 0xe0);
  __dmb(15), __dsb(15), __isb(15), __nop(), __sev(), __yield(), __builtin_arm_clrex();
  uint32_t seen = __arm_rsr("basepri") + __arm_rsr("primask") + __arm_rsr("ipsr");
  __arm_wsr("basepri", 0);
  return seen;
}

static uint32_t rounded(uint32_t mode, int32_t eighths) {
  uint32_t saved = __builtin_arm_get_fpscr();
  volatile float value = (eighths >> 12) / 8.0f;
  __builtin_arm_set_fpscr((mode & 3) << 22);
  volatile float result = __builtin_arm_vcvtr_f(value, 0);
  __builtin_arm_set_fpscr(saved);
  memcpy(&saved, (const void *)&result, sizeof saved);
  return saved;
}

int main(void) {
  ONE(qdbl) ONE(sxtb16) ONE(uxtb16) ONE(clz) ONE(cls) ONE(rbit) ONE(rev) ONE(rev16) ONE(revsh)
  TWO(qadd) TWO(qsub) TWO(qadd8) TWO(qsub8) TWO(shadd8) TWO(shsub8) TWO(uhadd8) TWO(uhsub8)
  TWO(uqadd8) TWO(uqsub8) TWO(usad8) TWO(qadd16) TWO(qasx) TWO(qsax) TWO(qsub16) TWO(shadd16)
  TWO(shasx) TWO(shsax) TWO(shsub16) TWO(uhadd16) TWO(uhasx) TWO(uhsax) TWO(uhsub16)
  TWO(uqadd16) TWO(uqasx) TWO(uqsax) TWO(uqsub16) TWO(smulbb) TWO(smulbt) TWO(smultb)
  TWO(smultt) TWO(smulwb) TWO(smulwt) TWO(smuad) TWO(smuadx) TWO(smusd) TWO(smusdx) TWO(sxtab16)
  TWO(uxtab16) TWO(ror)
  THREE(smlabb) THREE(smlabt) THREE(smlatb) THREE(smlatt) THREE(smlawb) THREE(smlawt)
  THREE(smlad) THREE(smladx) THREE(smlsd) THREE(smlsdx) THREE(usada8)
  SELECTING(sadd8) SELECTING(ssub8) SELECTING(uadd8) SELECTING(usub8) SELECTING(sadd16)
  SELECTING(sasx) SELECTING(ssax) SELECTING(ssub16) SELECTING(uadd16) SELECTING(uasx)
  SELECTING(usax) SELECTING(usub16)
  LONG(smlald) LONG(smlaldx) LONG(smlsld) LONG(smlsldx)
  WIDE(clzll) WIDE(clsll) WIDE(rbitll) WIDE(revll) WIDE(rev16ll)
  TEST(ssat, __ssat(a, 1) + __ssat(b, 32) + __ssat((int32_t)c >> 7, 16) + __ssat(a << 3, 30))
  TEST(usat, __usat(a, 0) + __usat(b, 31) + __usat((int32_t)c >> 20, 8) + __usat(a >> 3, 27))
  TEST(sat16, __ssat16(a, 9) ^ __usat16(b, 15))
  TEST(rotated, __sxtb16(__ror(a, 8)) ^ __uxtab16(b, __ror(c, 24)) ^ __sxtb16(__ror(b, 7)))
  TEST(exclusive, exchange(&words[3], a))
  TEST(special, masked(a))
  TEST(rounded, rounded(a, b))
}
