#include "fir.h"
#include <stdio.h>

enum { TAPS = 16, COUNT = 250 };

int main(void) {
  static int16_t in[COUNT + TAPS - 1], out[COUNT], average[TAPS];
  for (int i = 0; i < COUNT + TAPS - 1; i++) in[i] = i * 100;
  for (int k = 0; k < TAPS; k++) average[k] = 32768 / TAPS;
  fir(out, in, average, TAPS, COUNT);
  printf("first %d, last %d\n", out[0], out[COUNT - 1]);
}
