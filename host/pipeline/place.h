#pragma once

#include <graft/error.h>

#include <string>
#include <string_view>

namespace graft {

// A spot in a JSON file, for errors.
struct Place {
  std::string file;
  std::string pointer;  // RFC 6901.

  friend bool operator==(const Place&, const Place&) = default;

  Place operator/(std::string_view key) const {
    Place inner{file, pointer + '/'};
    for (const char c : key) inner.pointer += c == '~' ? "~0" : c == '/' ? "~1" : std::string(1, c);
    return inner;
  }
  Place operator/(size_t index) const { return *this / std::to_string(index); }

  template <class... Items>
  [[noreturn]] void fail(const Items&... message) const {
    graft::fail(file, ": ", pointer, pointer.empty() ? "" : ": ", message...);
  }

  // Gives this place to the error of an action that knows of no file.
  template <class Action>
  auto blame(const Action& action) const {
    try {
      return action();
    } catch (const Error& error) {
      fail(error.what());
    }
  }
};

}  // namespace graft
