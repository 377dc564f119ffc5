// Newer functions of libstdc++ whose members of libstdc++.a would bring its state with them.
#include <cxxabi.h>

#include <exception>
#include <ios>

// <iostream> refers to this, to demand a library that constructs std::cout by itself.
namespace std {
void ios_base_library_init() {}
}  // namespace std

// An older library leaves that to its users.
[[gnu::init_priority(101)]] static const std::ios_base::Init streams;

// For an exception that leaves a noexcept function. Once it is caught, the handler can show it.
extern "C" void __cxa_call_terminate(void* exception) noexcept {
  if (exception) abi::__cxa_begin_catch(exception);
  std::terminate();
}
