// What the generated tests of Helium's intrinsics share with their driver.
#include <stdint.h>

// Room for the largest argument, a tuple of four vectors.
typedef uint8_t Operand[64] __attribute__((aligned(8)));

struct Case {
  const char *name;
  void (*run)(Operand *in, void *out);
};

extern uint8_t memory[1024];
#define MIDDLE ((uint32_t)memory + 256)

// Makes each lane a small offset from `start`, in multiples of 1 << scale.
void offsets(void *vector, int bits, int scale, uint32_t start);
// Clears the bytes that an intrinsic leaves undefined.
void forget_inactive(void *vector, unsigned predicate);
