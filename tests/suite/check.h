// Inputs and outputs for test programs, whose output is compared with a reference build's.
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static volatile uint32_t check_seed = 1;

static inline uint32_t rnd(void) {
  uint32_t next = check_seed * 1664525u + 1013904223u;
  check_seed = next;
  return next ^ next >> 15;
}

// Random bytes, with many of those from which the ends of ranges are made.
NOINLINE __attribute__((unused)) static void fill(void *data, size_t bytes) {
  for (volatile uint8_t *at = (uint8_t *)data; bytes--; at++) {
    uint32_t r = rnd() >> 4;
    *at = r & 0x300 ? (uint8_t)r : (uint8_t)(0x7f80ff00 >> (r & 24));
  }
}

// Prints a line with a hash of the bytes.
NOINLINE __attribute__((unused)) static void show(const char *name, const void *data,
                                                  size_t bytes) {
  uint32_t hash = 2166136261u;
  for (const volatile uint8_t *at = (const uint8_t *)data; bytes--; at++)
    hash = (hash ^ *at) * 16777619u;
  printf("%s %08lx\n", name, (unsigned long)hash);
}

#define FILL(variable) fill(&(variable), sizeof(variable))
#define SHOW(variable) show(#variable, &(variable), sizeof(variable))
