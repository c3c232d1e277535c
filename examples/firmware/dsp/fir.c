#include "fir.h"

void fir(int16_t *out, const int16_t *in, const int16_t *coefficients, int taps, int count) {
  for (int i = 0; i < count; i++) {
    int32_t sum = 0;
    for (int k = 0; k < taps; k++) sum += in[i + k] * coefficients[k];
    out[i] = sum >> 15;
  }
}
