#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "grammar/grammar.h"

// The front ends. Each fails with a message that names what it cannot take, and where that is.
namespace hearth::grammar {

Grammar compile_gbnf(std::string_view text);
Grammar compile_json_schema(std::string_view text);

// The same as parts of a larger grammar.
NodeId add_gbnf(Grammar& grammar, std::string_view text);
NodeId add_json_schema(Grammar& grammar, std::string_view text);

// A tool's arguments, for formats that write them as one JSON object and for those that write each apart.
struct Arguments {
  struct Parameter {
    std::string name;
    bool required = false;
    NodeId json = 0;                     // its values that are not strings
    std::vector<TextRule> strings = {};  // and those that are
  };

  NodeId object = 0;
  std::vector<Parameter> parameters = {};
  bool has_others = false;                // the schema describes more than that list can
  std::vector<std::string> relaxed = {};  // a line for each keyword that is left out
};

// Leaves out a keyword that cannot be enforced, instead of failing.
Arguments add_arguments(Grammar& grammar, std::string_view schema);

}  // namespace hearth::grammar
