// flags: -O3 -ffast-math | -O2
// Factors that a vector loop loads far apart from their neighbours in memory.
#include "loops.h"

typedef float quad __attribute__((vector_size(16)));
#define TERM(k) v[8 * i + k] * s[8 * i + k]
#define CHAIN(sum, k) sum += TERM(k), sum += TERM(k + 2), sum += TERM(k + 4), sum += TERM(k + 6)

// uses: ldrd
NOINLINE void chains(quad *o, const quad *v, const float *s, int n) {
  quad even = o[0], odd = o[1];
  FOR(i, n) CHAIN(even, 0), CHAIN(odd, 1);
  o[0] = even, o[1] = odd;
}

// The store may change the second factor of each pair.
NOINLINE void stored_between(quad *o, const quad *v, const float *s, int n) {
  FOR(i, n) CHAIN(o[0], 0), CHAIN(o[1], 1);
}

quad vectors[24], factors[8];

int main(void) {
  FOR(n, 3) {
    FOR(i, 96) vectors[i / 4][i % 4] = rnd() % 2;
    FOR(i, 32) factors[i / 4][i % 4] = rnd() % 3;
    chains(factors + 6, vectors, (float *)factors, n), SHOW(factors);
    stored_between(factors, vectors, (float *)factors, n & 1), SHOW(factors);
  }
}
