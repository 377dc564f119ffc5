#include "messages/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

#include <array>
#include <cstdlib>
#include <iostream>

#include "messages/printable.h"

namespace graft {

void write_log(GraftLogLevel level, const char* message) {
  static spdlog::logger logger = [] {
    spdlog::logger made("graft", std::make_shared<spdlog::sinks::ostream_sink_mt>(std::cerr));
    const char* wanted = std::getenv("GRAFT_LOG");
    made.set_level(wanted ? spdlog::level::from_str(wanted) : spdlog::level::warn);
    made.set_pattern("%l: %v");
    return made;
  }();
  static constexpr std::array levels{spdlog::level::debug, spdlog::level::info,
                                     spdlog::level::warn};
  logger.log(levels[std::min<size_t>(level, levels.size() - 1)],
             spdlog::string_view_t(printable(message)));
}

}  // namespace graft
