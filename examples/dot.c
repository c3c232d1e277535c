// A loop that stays scalar: `heliac explain examples/dot.c` says why.
#include <stdio.h>

float dot(const float *a, const float *b, int count) {
  float sum = 0;
  for (int i = 0; i < count; i++) sum += a[i] * b[i];
  return sum;
}

int main(void) {
  static float ones[1000];
  float (*volatile kernel)(const float *, const float *, int) = dot;
  for (int i = 0; i < 1000; i++) ones[i] = 1;
  printf("%d\n", (int)kernel(ones, ones, 1000));
}
