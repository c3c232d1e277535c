// Virtual calls, templates, static objects and inline functions. It is compiled twice, so that
// the linker must merge what both units define.
#include "check.h"

inline int next_ticket() { static int ticket = rnd() % 7; return ++ticket; }
template <class T> struct Registry { static inline int entries = next_ticket(); };

struct Shape { virtual int area() const = 0; int tag = 3; };
struct Named { virtual const char *name() const { return "unnamed"; } };
struct Square : Shape, virtual Named {
  explicit Square(int side) : side(side) {}
  int area() const override { return side * side + tag; }
  const char *name() const override { return side > 2 ? "large" : "small"; }
  int twice() const { return 2 * side; }
  int side;
};

template <class T, int N> struct Array {
  template <class F> NOINLINE Array map(F f) const {
    Array result;
    for (int i = 0; i < N; i++) result.items[i] = f(items[i]);
    return result;
  }
  T items[N];
};

#ifdef SECOND_UNIT
extern "C" void __cxa_pure_virtual() {}
int describe(const Shape &shape, const Named &named, int (Square::*member)() const) {
  printf("%s %d\n", named.name(), Registry<int>::entries);
  return shape.area() + (Square(4).*member)() + next_ticket();
}
#else
int describe(const Shape &, const Named &, int (Square::*)() const);
static struct Noisy {
  Noisy() { puts("made"); }
  ~Noisy() { puts("gone"); }
} noisy;

int main() {
  Square square(5);
  printf("%d\n", describe(square, square, &Square::twice));
  printf("%d\n", describe(square, Named(), &Square::area));
  Array<int16_t, 21> array;
  FILL(array);
  int gain = next_ticket() + Registry<int>::entries;
  auto scaled = array.map([&](int16_t x) { return int16_t(x * gain >> 2); });
  SHOW(scaled);
}
#endif
