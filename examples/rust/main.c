// Calls the functions of kernels.rs.
#include <stdint.h>
#include <stdio.h>

typedef struct { size_t count; int16_t samples[64]; } Integers;
typedef struct { size_t count; float samples[64]; } Reals;

void mix(Integers *out, const Integers *a, const Integers *b);
int32_t energy(const Integers *block);
void scale(Reals *block, float gain);

int main(void) {
  Integers ramp = {21}, mixed = {21};
  Reals reals = {3, {1, 2, 3, 4}};
  for (int i = 0; i < 64; i++) ramp.samples[i] = i;
  mix(&mixed, &ramp, &ramp);
  scale(&reals, 2.5f);
  printf("energy %ld, scaled %g %g\n", (long)energy(&mixed), reals.samples[2], reals.samples[3]);
}
