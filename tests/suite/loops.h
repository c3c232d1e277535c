// Short names for the programs that test the vectoriser.
#include "check.h"

#define FOR(i, n) for (int i = 0; i < (n); i++)
typedef int8_t s8;
typedef uint8_t u8;
typedef int16_t s16;
typedef uint16_t u16;
typedef int32_t s32;
typedef uint32_t u32;
