// Initialisers, sections, linkage and the attributes of functions.
#include "check.h"

int zeros[5], tentative;
int counted[] = {1, -2, 3};
const char text[] = "quote \" backslash \\ newline \n high \xff nul \0 end";
const uint16_t wide_text[] = u"wide";
const struct {
  char c;
  double d;
  short s;
  long long l;
  float f[3];
} mixed = {1, -0.0, -3, 1LL << 40, {1.5f}};
struct __attribute__((packed)) {
  char c;
  int *p;
  unsigned bits : 3;
} packed = {1, counted + 2, 5};
const char *const strings[] = {"same", "other", "same", text + 6};
uintptr_t address = (uintptr_t)&counted[1] + 2;
typedef short Lanes __attribute__((vector_size(16)));
Lanes lanes = {1, 2, -3};
_Alignas(256) char aligned = 1;
int named_otherwise __asm("odd$name.1") = 11;
int größe = 12;

__attribute__((section(".data.own"))) int in_section = 7;
__attribute__((section("table"), used, retain)) static const int entry = 9;
extern const int __start_table[], __stop_table[];
__attribute__((visibility("hidden"))) int hidden = 4;
__attribute__((weak)) int weak_data = 5;
extern int absent_data __attribute__((weak));
extern int counted_alias[3] __attribute__((alias("counted")));

__attribute__((weak)) void absent(void);
__attribute__((weak)) int weak_function(void) { return 6; }
int target(int x) { return x + 1; }
int alias(int) __attribute__((alias("target")));
int weak_alias(int) __attribute__((weak, alias("target")));
int (*volatile pointers[])(int) = {target, alias, weak_alias};
__attribute__((aligned(64), section(".text.placed"))) int placed(void) { return 8; }
__attribute__((naked)) int naked(int a, int b) { __asm volatile("subs r0, r0, r1\n bx lr"); }

__asm(".pushsection .text.by_hand, \"ax\"\n .globl by_hand\n .type by_hand, %function\n"
      "by_hand: movs r0, #21\n bx lr\n .popsection");
int by_hand(void);

static volatile int order, calls;
__attribute__((constructor)) static void third(void) { order = order * 10 + 3; }
__attribute__((constructor(2000))) static void second(void) { order = order * 10 + 2; }
__attribute__((constructor(101))) static void first(void) { order = order * 10 + 1; }
__attribute__((destructor)) static void last(void) { puts("destructor"); }
__attribute__((interrupt)) void SVC_Handler(void) {
  _Alignas(8) volatile int local = 1;
  calls += local;
}

int main(void) {
  SHOW(zeros), SHOW(counted), SHOW(text), SHOW(wide_text), SHOW(mixed), SHOW(lanes),
      SHOW(counted_alias);
  printf("%d %d %d %d\n", *packed.p, packed.bits, (int)(address - (uintptr_t)counted), tentative);
  for (unsigned i = 0; i < COUNT(strings); i++) printf("%.5s\n", strings[i]);
  volatile uintptr_t places[] = {(uintptr_t)&aligned, (uintptr_t)placed};
  printf("%d %d\n", (int)(places[0] % 256), (int)(places[1] % 64));
  printf("%d %d %d %d %d\n", named_otherwise, größe, in_section, hidden, weak_data);
  printf("%d %d\n", (int)(__stop_table - __start_table), __start_table[0]);
  printf("%d %d %d\n", &absent_data == 0, absent == 0, weak_function());
  if (absent) absent();
  for (unsigned i = 0; i < COUNT(pointers); i++) printf("%d\n", pointers[i](i));
  __asm volatile("svc 0" ::: "memory");
  printf("%d %d %d %d %d\n", placed(), naked(9, 4), by_hand(), order, calls);
}
