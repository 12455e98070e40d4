// expect: smart pointer to non-const
#include <memory>

#include <weft/child.hpp>

void use(const std::shared_ptr<int>& value);

weft::child_spec spec() { return weft::child("a", use, std::make_shared<int>()); }
