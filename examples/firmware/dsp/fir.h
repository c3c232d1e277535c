#pragma once
#include <stdint.h>

// Filters `count + taps - 1` samples into `count`, with coefficients in Q15.
void fir(int16_t *out, const int16_t *in, const int16_t *coefficients, int taps, int count);
