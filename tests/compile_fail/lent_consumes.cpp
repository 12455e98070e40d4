// expect: must not change or consume
#include <memory>

#include <weft/child.hpp>

void take(std::unique_ptr<const int> owned);

weft::child_spec spec() { return weft::child("a", take, std::make_unique<const int>(1)); }
