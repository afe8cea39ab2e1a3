#pragma once

#include <string_view>

namespace hearth {

// One line each on stderr. Results belong on stdout, never here.
void log_info(std::string_view message);
void log_warning(std::string_view message);

}  // namespace hearth
