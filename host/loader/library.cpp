#include "loader/library.h"

#include <graft/error.h>

#include <mutex>

#include "loader/host_table.h"
#include "loader/loader.h"
#include "messages/activity.h"

namespace graft {

Library::Library(std::filesystem::path path) : path_(std::move(path)) {
  const Activity activity("loading " + path_.string());
  code_ = load_code(path_);
  const GraftHost& host = host_table();
  // Models share a library's code, and so its globals.
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  if (code_->plugin->load(&host, &registry_) != GRAFT_OK)
    fail(path_.string(), " failed to load: ", host.last_error());
}

void add_part(GraftRegistry* registry, const GraftPart* part) {
  require(part != nullptr, "a part's table is null");
  RegisteredPart added(*part);
  for (const RegisteredPart& other : registry->parts)
    require(other.name() != added.name() || other.head().kind != part->kind, "it adds ",
            kind_name(part->kind), " \"", added.name(), "\" twice");
  registry->parts.push_back(std::move(added));
}

}  // namespace graft
