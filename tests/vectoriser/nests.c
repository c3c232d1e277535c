// Which loop of a nest runs across lanes, and what happens to the others.
#include "check.h"

#define FOR(i, n) for (int i = 0; i < (n); i++)
typedef int8_t s8;
typedef uint8_t u8;
typedef int16_t s16;
typedef uint16_t u16;
typedef int32_t s32;
typedef uint32_t u32;
#define NEST(o, a, b) \
  o *restrict out, const a *restrict in, const b *restrict w, int l, int m, int n

// remark: outer loop
// remark: jammed
NOINLINE void matrix_product(NEST(s32, s16, s8)) {
  FOR(i, l) FOR(j, n) {
    s32 sum = 0;
    FOR(k, m) sum += in[i * m + k] * w[k * n + j];
    out[i * n + j] = sum;
  }
}

// remark: loops interchanged
NOINLINE void row_updates(NEST(u32, u32, u32)) {
  FOR(i, l) FOR(k, m) FOR(j, n) out[i * n + j] += in[i * m + k] * w[k * n + j];
}

// remark: 2 loops merged
NOINLINE void convolution(NEST(s32, s8, s8)) {
  FOR(p, l) {
    s32 sum = 0;
    FOR(k, m) FOR(c, n) sum += in[(p + k) * n + c] * w[k * n + c];
    out[p] = sum;
  }
}

// The rows have a gap between them, so they are no single loop.
// remark: vectorised
NOINLINE void padded_rows(NEST(s32, s8, s8)) {
  FOR(p, l) {
    s32 sum = 0;
    FOR(k, m) FOR(c, n) sum += in[(p + k) * (n + 1) + c] * w[k * n + c];
    out[p] = sum;
  }
}

// remark: an inner loop unrolled
NOINLINE void short_filter(NEST(s16, u8, u8)) {
  FOR(i, n) {
    int sum = 0;
    FOR(k, 5) sum += in[i + k] * (w[k] & 15);
    out[i] = sum >> 4;
  }
}

// remark: outer loop, 16 lanes
NOINLINE void pool(NEST(s8, s8, s8)) {
  FOR(p, l) FOR(c, n) {
    int peak = -128;
    FOR(k, m) peak = in[(p + k) * n + c] > peak ? in[(p + k) * n + c] : peak;
    *out++ = peak;
  }
}

// A recurrence in time, over independent channels.
// remark: outer loop
NOINLINE void smooth_channels(NEST(s16, s16, s16)) {
  FOR(c, n) {
    s16 state = w[c];
    FOR(t, m) out[t * n + c] = state += (in[t * n + c] - state) >> 3;
  }
}

// remark: vectorised
NOINLINE void triangle(NEST(s32, s16, s8)) {
  FOR(i, n) {
    s32 sum = 0;
    FOR(k, i + m) sum += in[k] * w[i + m - k];
    out[i] = sum;
  }
}

// Neighbouring rows overlap, so they cannot run in step.
// remark: vectorised
NOINLINE void overlap_add(NEST(s16, s16, s16)) {
  FOR(i, l) FOR(k, n) out[i + k] = out[i + k] * 3 + in[i] * w[k];
}

// The rows overlap whenever `m` is less than `n`.
// remark: vectorised
NOINLINE void strided_rows(NEST(u32, u32, u32)) {
  FOR(i, l) FOR(j, n) {
    u32 sum = 1;
    FOR(k, l) sum += in[i * l + k] * w[k * n + j];
    out[i * m + j] = sum;
  }
}

// remark: vectorised
NOINLINE void total_of_rows(NEST(s32, u8, u8)) {
  s32 total = 0;
  FOR(i, n) {
    s32 sum = 0;
    FOR(k, m) sum += in[k * n + i] ^ w[k];
    total += sum >> 2;
  }
  *out = total;
}

// remark: outer loop
NOINLINE void column_means(NEST(s16, s16, s8)) {
  FOR(c, n) {
    s32 sum = 0;
    FOR(r, m + 20) sum += in[r * n + c];
    out[c] = sum / (m + 20) + (w[c] ? sum % w[c] : 0);
  }
}

u32 in[700], w[700], out[400];
#define RUN(f)                                                             \
  for (int n = 0; n < 42; n += n < 9 ? 1 : 8) {                            \
    for (int l = 0; l < 8; l += 1 + l / 2)                                 \
      for (int m = 0; m < 10; m += 1 + m)                                  \
        f((void *)(out + m + l * 5), (void *)in, (void *)w, l, m, n);      \
    show(#f, out, sizeof out);                                             \
  }

int main(void) {
  FILL(in), FILL(w);
  RUN(matrix_product) RUN(row_updates) RUN(convolution) RUN(padded_rows) RUN(short_filter)
  RUN(pool) RUN(smooth_channels) RUN(triangle) RUN(overlap_add) RUN(strided_rows)
  RUN(total_of_rows) RUN(column_means)
}
