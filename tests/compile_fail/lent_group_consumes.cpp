// expect: must not change or consume
#include <string>

#include <weft/work_group.hpp>

void take(std::string&& text);

void start(const weft::work_group& group) { group.spawn(take, std::string("mail")); }
