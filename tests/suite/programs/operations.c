// Runs each case of `operations.rs` on the same inputs, and prints a hash of its results.
#include "check.h"

enum { BYTES = 64, ROUNDS = 48 };
typedef void Case(void *, void *, void *, void *);

// Numbers for which Helium, which flushes subnormals, and scalar code agree.
static float number(uint8_t byte) {
  static const float special[] = {0.0f, -0.0f, 1,    -1,       2.5f,      -3.5f,
                                  0.5f, 300,   -200, 1 / 0.0f, -1 / 0.0f, __builtin_nanf("")};
  return byte < 96 ? special[byte % 12] : (byte - 176) * 0.375f;
}

void make_float(float *data) {
  for (int i = 0; i < BYTES / 4; i++) {
    uint8_t *bytes = (uint8_t *)&data[i];
    data[i] = number(bytes[0]) * (bytes[1] < 200 ? 1 : bytes[1] < 230 ? 123456.7f : 7e17f);
  }
}

void make_double(double *data) {
  for (int i = 0; i < BYTES / 8; i++) {
    uint8_t *bytes = (uint8_t *)&data[i];
    data[i] = number(bytes[0]) * (bytes[1] < 200 ? 1 : bytes[1] < 230 ? 1.00048828126 : 7e17);
  }
}

void make_half(uint16_t *data) {
  static const uint16_t special[] = {0, 0x8000, 0x3c00, 0xbc00, 0x4100, 0x7c00, 0xfc00, 0x7e00};
  for (int i = 0; i < BYTES / 2; i++)
    data[i] = data[i] % 3 ? 0x3000 + (data[i] & 0xafff) : special[data[i] >> 4 & 7];
}

static uint8_t inputs[ROUNDS][3][BYTES];

NOINLINE static void run(Case *tested, const char *name) {
  static _Alignas(8) uint8_t operands[3][BYTES];
  static _Alignas(8) uint32_t out[64];
  uint32_t hash = 0;
  memset(out, 0, sizeof out);
  for (int round = 0; round < ROUNDS; round++) {
    memcpy(operands, inputs[round], sizeof operands);
    tested(out, operands[0], operands[1], operands[2]);
    for (volatile uint32_t *word = out; word < out + 64; word++)
      hash = (hash ^ hash >> 15 ^ *word) * 16777619u;
  }
  printf("%s: %08lx\n", name, (unsigned long)hash);
}

int main(void) {
  static const uint8_t edges[] = {0, 0xff, 0x80, 0x7f};
  FILL(inputs);
  for (int round = 0; round < 16; round++) {
    memset(inputs[round][0], edges[round % 4], BYTES);
    memset(inputs[round][1], edges[round / 4], BYTES);
  }
  for (int round = 16; round < 24; round++)
    memcpy(inputs[round][1] + 1, inputs[round][0] + 1, BYTES - 1);
#define CASE(function, name)                                                                       \
  {                                                                                                \
    Case function;                                                                                 \
    run(function, name);                                                                           \
  }
  CASES;
}
