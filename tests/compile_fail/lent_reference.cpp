// expect: cannot take std::ref
#include <functional>

#include <weft/child.hpp>

void use(int& value);

weft::child_spec spec(int& value) { return weft::child("a", use, std::ref(value)); }
