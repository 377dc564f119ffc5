// What all models on one device share: the OpenCL context, and the programs built in it. CLBlast
// keeps its own programs by context, so a context for each model would build them again.
#pragma once

#include <graft/attribute.h>

#include <CL/opencl.hpp>
#include <filesystem>
#include <map>
#include <mutex>

namespace graft::opencl {

// `action` completes "could not ...".
void check(cl_int status, std::string_view action);

struct Routine {
  cl::Kernel kernel;
  std::mutex mutex;  // A kernel holds one set of arguments.
};

struct Context {
  // That of the device which the executor's options choose.
  static Context& open(const Attributes& options);

  explicit Context(const cl::Device& chosen);

  // The kernel `run` of the source: from this process, from the folder `cache`, or else compiled.
  Routine& build(const std::string& source, const std::string& flags,
                 const std::filesystem::path& cache);

  cl::Device device;
  cl::Context context;
  std::string name;
  size_t group_size;

 private:
  cl::Program compile(const std::string& source, const std::string& flags) const;

  std::mutex mutex_;
  std::map<std::string, Routine> routines_;
};

}  // namespace graft::opencl
