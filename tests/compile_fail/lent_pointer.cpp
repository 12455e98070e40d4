// expect: cannot take a pointer
#include <weft/child.hpp>

void use(const int* value);

weft::child_spec spec(const int* value) { return weft::child("a", use, value); }
