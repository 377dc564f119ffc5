// Errors and logs, and their way across the C boundary.
#pragma once

#include <graft/abi.h>

#include <array>
#include <charconv>
#include <exception>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace graft {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Numbers, text, lists of either, and anything with a `to_string` beside it.
template <class T>
void append_text(std::string& text, const T& item) {
  if constexpr (std::is_convertible_v<const T&, std::string_view> || std::is_same_v<T, char>) {
    text += item;
  } else if constexpr (std::is_same_v<T, bool>) {
    text += item ? "true" : "false";
  } else if constexpr (std::is_arithmetic_v<T>) {
    std::array<char, 32> digits{};
    text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), item).ptr);
  } else if constexpr (requires { to_string(item); }) {
    text += to_string(item);
  } else {
    const char* separator = "";
    text += '[';
    for (const auto& element : item) {
      text += separator;
      append_text(text, element);
      separator = ",";
    }
    text += ']';
  }
}

template <class... Items>
std::string cat(const Items&... items) {
  std::string text;
  (append_text(text, items), ...);
  return text;
}

template <class List>
std::string join(const List& items, std::string_view separator = ", ") {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    append_text(text, item);
    first = false;
  }
  return text;
}

// The host adds the name of the node, pass or file at hand.
template <class... Items>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Items&... message) {
  throw Error(cat(message...));
}

template <class... Items>
void require(bool condition, const Items&... message) {
  if (!condition) [[unlikely]]
    fail(message...);
}

namespace detail {

// Each library has its own copy, set when it loads.
inline const GraftHost* host = nullptr;

inline void check(GraftStatus status) {
  if (status != GRAFT_OK) [[unlikely]]
    fail(host->last_error());
}

[[gnu::cold, gnu::noinline]] inline GraftStatus report_current_exception() noexcept {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    host->set_error("out of memory");
  } catch (const std::exception& error) {
    host->set_error(error.what());
  } catch (...) {
    host->set_error("an exception that is no std::exception");
  }
  return GRAFT_FAILED;
}

template <class Body>
GraftStatus guard(const Body& body) noexcept {
  try {
    body();
    return GRAFT_OK;
  } catch (...) {
    return report_current_exception();
  }
}

}  // namespace detail

template <class... Items>
void log(GraftLogLevel level, const Items&... message) {
  detail::host->log(level, cat(message...).c_str());
}

}  // namespace graft
