// flags: -O3 | -O2
// Parts of one array that lie whole lengths apart, with factors that may lie among them.
#include "loops.h"

#define PASS(second, third, fourth)                                          \
  for (int k = 0; k < m; k++) {                                         \
    u32 a = x[k], b = x[k + (second)] * w[k], c = x[k + third] * w[k + m];     \
    u32 d = x[k + fourth] * w[k + 2 * m];                                    \
    x[k] = a + b + c + d, x[k + (second)] = a - b + (c >> 1);                  \
    x[k + third] = a + b - c, x[k + fourth] = a - (b >> 2) - d;              \
  }

// remark: vectorised: 4 lanes
NOINLINE void in_order(u32 *x, const u32 *w, int m) {
  PASS(m, 2 * m, 3 * m)
}

// remark: vectorised: 4 lanes
NOINLINE void on_both_sides(u32 *x, const u32 *w, int m) {
  PASS(-m, 3 * m, -2 * m)
}

// The last two legs share an element.
NOINLINE void nearly(u32 *x, const u32 *w, int m) {
  PASS(m, 2 * m, 3 * m - 1)
}

u32 data[200];
#define RUN(call) FILL(data), call, show(#call, data, sizeof data)

int main(void) {
  for (int m = 5; m < 12; m += 6) {
    for (int d = -5 * m - 1; d <= 4 * m + 1; d++) {
      RUN(in_order(data + 80, data + 80 + d, m));
      RUN(on_both_sides(data + 80, data + 80 + d, m));
      RUN(nearly(data + 80, data + 80 + d, m));
    }
  }
}
