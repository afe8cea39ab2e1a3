#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <memory>

#include "base/terminal.h"

namespace hearth {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger created("hearth", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    created.set_pattern("%n: %l: %v");
    return created;
  }();
  return instance;
}

}  // namespace

void log_info(std::string_view message) { logger().info(printable(message)); }
void log_warning(std::string_view message) { logger().warn(printable(message)); }

}  // namespace hearth
