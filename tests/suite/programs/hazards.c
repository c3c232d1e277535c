// Nests that each guard one side condition of a rule, for `nests::hazards_are_respected`.

// An output may lead its input by just under a vector.
uint64_t NAME(0)(const int32_t *p0, const int32_t *p1,
    const int32_t *p2, int32_t *p3, int32_t *p4, int n, int m, int s, int k) {
  uint64_t r = 0;
  for (int i = 0; i < n; i++) AT(3, p3 + i) = AT(0, p0 + i) ^ k;
  return r;
}

// Buffers whose first rows are apart may meet in later ones.
uint64_t NAME(1)(const int32_t *p0, const int32_t *p1,
    const int32_t *p2, int32_t *p3, int32_t *p4, int n, int m, int s, int k) {
  uint64_t r = 0;
  int w = n % 5 + 6;
  for (int y = 0; y < m; y++)
    for (int i = 0; i < w; i++) AT(3, p3 + y * w + i) = AT(0, p0 + 2 * y * w + i) ^ k;
  return r;
}

// A load that the loop never makes stays in it.
uint64_t NAME(2)(const int32_t *restrict p0, const int32_t *restrict p1,
    const int32_t *restrict p2, int32_t *restrict p3, int32_t *restrict p4,
    int n, int m, int s, int k) {
  uint64_t r = 0;
  #pragma clang loop vectorize(disable)
  for (int i = 0; i < n; i++)
    if (AT(0, p0 + i) == 12345) AT(3, p3 + i) = AT(1, p1 + 5);
  return r;
}

// A store through another pointer comes between equal loads, once the inner loop is unrolled.
uint64_t NAME(3)(const int32_t *p0, const int32_t *p1,
    const int32_t *p2, int32_t *p3, int32_t *p4, int n, int m, int s, int k) {
  uint64_t r = 0;
  #pragma unroll
  for (int j = 0; j < 6; j++) AT(3, p3 + j) = AT(0, p0 + 1) ^ (k + j);
  return r;
}

// A place that is stored to only sometimes is not stored to after the loop.
uint64_t NAME(4)(const int32_t *restrict p0, const int32_t *restrict p1,
    const int32_t *restrict p2, int32_t *restrict p3, int32_t *restrict p4,
    int n, int m, int s, int k) {
  uint64_t r = 0;
  #pragma clang loop vectorize(disable)
  for (int i = 0; i < n; i++)
    if ((AT(0, p0 + i) & 63) == 7) AT(3, p3 + 1) = i;
  return r;
}

// Values and addresses that fall as the counter rises.
uint64_t NAME(5)(const int32_t *p0, const int32_t *p1,
    const int32_t *p2, int32_t *p3, int32_t *p4, int n, int m, int s, int k) {
  uint64_t r = 0;
  #pragma clang loop vectorize(disable)
  for (int i = 0; i < n; i++) r = r * 3 + (i ^ s) + ((k - i) ^ m) + ((s - 2 * i) & k);
  return r;
}

// Accesses on both sides of a pointer's step downwards.
uint64_t NAME(6)(const int32_t *p0, const int32_t *p1,
    const int32_t *p2, int32_t *p3, int32_t *p4, int n, int m, int s, int k) {
  uint64_t r = 0;
  #pragma clang loop vectorize(disable) unroll(disable)
  for (p3 += n; n > 0; n--, p3--) {
    AT(3, p3) = k ^ n;
    r = r * 3 + AT(3, p3 + 5);
    AT(3, p3 - 2) = r;
  }
  return r;
}

// A store meets the load of the next iteration, though never that of its own.
uint64_t NAME(7)(const uint32_t *p0, const uint32_t *p1,
    const uint32_t *p2, uint32_t *p3, uint32_t *p4, int n, int m, int s, int k) {
  uint64_t r = 0;
  for (int i = 0; i < n; i++, p3 += 4 * m) {
    uint32x4_t x = vld1q(SPAN(3, p3, 4));
    vst1q(SPAN(3, p3 + 4, 4), ((x * x ^ x) * x + x) * x);
  }
  return r;
}

// What is set up for a loop must not overwrite what the way round it needs.
uint64_t NAME(8)(const uint32_t *p0, const uint32_t *p1,
    const uint32_t *p2, uint32_t *p3, uint32_t *p4, int n, int m, int s, int k) {
  uint64_t r = 0;
  uint32x4_t sum = vld1q(SPAN(2, p2, 4));
  if (n) {
    sum = vdupq_n_u32(3);
    unsigned left = n;
    do {
      mve_pred16_t p = vctp32q(left);
      sum = vaddq_m(sum, sum, vld1q_z(SPAN(0, p0, left < 4 ? left : 4), p), p), p0 += 4;
    } while ((left = left > 4 ? left - 4 : 0));
  }
  vst1q(SPAN(3, p3, 4), sum);
  return r;
}

// What leaves a loop is wider than the variable that carries its low bits.
uint64_t NAME(9)(const uint8_t *p0, const uint8_t *p1,
    const uint8_t *p2, uint8_t *p3, uint8_t *p4, int n, int m, int s, int k) {
  uint64_t r = 0;
  for (int i = 1; i <= n; i++) {
    uint8_t most = k;
    for (int j = 0; j < m; j++) {
      uint8_t x = AT(0, p0 + (i * 70 + j & 1023)) >> (AT(1, p1 + j) & 15);
      if (x > most) most = x;
    }
    r = r * 31 + most;
  }
  return r;
}

// The same, where the high bits are no extension of the low ones.
uint64_t NAME(10)(const uint16_t *p0, const uint16_t *p1,
    const uint16_t *p2, uint16_t *p3, uint16_t *p4, int n, int m, int s, int k) {
  uint64_t r = 0;
  for (int i = 0; i < n; i++) {
    uint8_t low = k;
    uint32_t whole = 0;
    for (int j = 0; j < m; j++) low = whole = low + AT(0, p0 + i + j);
    AT(3, p3 + i) = whole;
  }
  return r;
}

// What each row's inner loop broadcasts is one value for each lane once the rows' sums share lanes.
uint64_t NAME(11)(const uint32_t *restrict p0, const uint32_t *restrict p1,
    const uint32_t *restrict p2, uint32_t *restrict p3, uint32_t *restrict p4,
    int n, int m, int s, int k) {
  uint64_t r = 0;
  for (int j = 0; j < m + 6; j++) {
    uint32_t b = AT(2, p2 + j), a = 0;
    for (int i = 0; i < n; i++) a += (AT(0, p0 + j * n + i) ^ b) * AT(1, p1 + i);
    a += b, a ^= a >> 5, a *= 77, a ^= a >> 7;
    AT(3, p3 + j) = a;
  }
  return r;
}

// Sums that are finished after the vector loop has closed, under a mask that repeats in every pass.
uint64_t NAME(12)(const int8_t *p0, const int8_t *p1,
    const int8_t *p2, int8_t *p3, int8_t *p4, int n, int m, int s, int k) {
  uint64_t r = 0;
  uint32_t v = k, w = 0;
  for (int i = 0; i < n; i++) {
    if (((i + 256) & 3) >= 1) v += AT(0, p0 + i) + AT(0, p0 + i);
    w += v;
    v += AT(0, p0 + i);
  }
  r = v + 77ull * w;
  return r;
}
