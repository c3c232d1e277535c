// flags: -O3 | -O2 | -Os
// Bytes that are read again without a type, and an array whose length is absurd where it is unused.
#include "loops.h"

NOINLINE u32 after_two_stores(u32 *word, float *real) {
  u32 bytes;
  *word = 1, *real = 2.0f;
  __builtin_memcpy(&bytes, word, 4);
  return bytes;
}

NOINLINE u32 after_a_load_and_a_store(u32 *word, float *real) {
  u32 before = *word, bytes;
  *real = 2.0f;
  __builtin_memcpy(&bytes, word, 4);
  return before ^ bytes;
}

u32 results[4];

NOINLINE void use(u8 *scratch) { results[2] += *scratch = 3; }

NOINLINE void rounds(const u8 *needs_scratch) {
#pragma unroll
  FOR(i, 3) if (needs_scratch[i]) {
    u8 scratch[2 * i - 1];
    use(scratch);
  }
}

u8 needs[3] = {0, 1, 1};

int main(void) {
  void *volatile storage = __builtin_alloca(4);
  *(u32 *)storage = 1;
  results[0] = after_a_load_and_a_store(storage, storage);
  results[1] = after_two_stores(storage, storage);
  rounds(needs);
  SHOW(results);
}
