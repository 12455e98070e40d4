#include "command_line.hpp"

#include <cstdlib>
#include <iostream>

#include <boost/program_options.hpp>

namespace po = boost::program_options;

std::vector<std::string> command_line::parse(int argc, char** argv) const {
  po::options_description known(std::string("usage: ") + usage + "\noptions", 100);
  known.add_options()("help", "print this text");
  for (const number_option& option : options) {
    auto* const value = po::value(option.value)->value_name("N");
    if (*option.value >= option.least) value->default_value(*option.value);
    value->notifier([&option](int given) {
      if (given < option.least || given > option.most) {
        throw po::error(std::string("--") + option.name + " must be from " + std::to_string(option.least) + " to " +
                        std::to_string(option.most));
      }
    });
    known.add_options()(option.name, value, option.help);
  }
  try {
    const po::parsed_options parsed = po::command_line_parser(argc, argv).options(known).run();
    po::variables_map given;
    po::store(parsed, given);
    po::notify(given);
    if (given.contains("help")) {
      std::cout << known;
      std::exit(0);
    }
    auto operands = po::collect_unrecognized(parsed.options, po::include_positional);
    if (operands.size() < least_operands) throw po::error("an argument is missing");
    if (operands.size() > most_operands) throw po::error("unexpected argument '" + operands[most_operands] + "'");
    return operands;
  } catch (const po::error& mistake) {
    std::cerr << mistake.what() << '\n' << known;
    std::exit(2);
  }
}
