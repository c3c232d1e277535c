// Runs two builds of each generated test on the same operands, and names those that differ.
#include "intrinsics.h"
#include "check.h"

extern const struct Case ours[], reference[];
uint8_t memory[1024] __attribute__((aligned(8)));

void offsets(void *vector, int bits, int scale, uint32_t start) {
  for (uint8_t *lane = vector; lane < (uint8_t *)vector + 16; lane += bits / 8) {
    uint64_t offset = start + ((*lane & 31) << scale);
    memcpy(lane, &offset, bits / 8);
  }
}

void forget_inactive(void *vector, unsigned predicate) {
  for (int byte = 0; byte < 16; byte++)
    if (!(predicate >> byte & 1)) ((uint8_t *)vector)[byte] = 0;
}

struct State {
  Operand in[6], out;
  uint8_t memory[sizeof memory];
};

static struct State start, results[2];

static void run(const struct Case *test, struct State *state) {
  *state = start;
  memcpy(memory, start.memory, sizeof memory);
  test->run(state->in, state->out);
  memcpy(state->memory, memory, sizeof memory);
}

// Random bytes, small numbers that serve as shift counts, or floats of ordinary size.
static void choose_operands(int trial) {
  FILL(start.in);
  for (unsigned at = 0; at < sizeof start.in; at++) {
    uint8_t *byte = (uint8_t *)start.in + at;
    if (trial % 4 == 1 && at >= 64) *byte = (int8_t)*byte >> 3;
    if (trial % 4 == 2 && at % 2) *byte = (*byte & 0x87) | 0x40;
  }
}

int main(void) {
  int count = 0;
  FILL(start.memory);
  for (; ours[count].name; count++)
    for (int trial = 0; trial < 12; trial++) {
      choose_operands(trial);
      run(&ours[count], &results[0]);
      run(&reference[count], &results[1]);
      if (memcmp(&results[0], &results[1], sizeof start)) {
        printf("%s differs\n", ours[count].name);
        break;
      }
    }
  printf("%d compared\n", count);
}
