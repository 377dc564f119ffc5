#include "context.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <sstream>

namespace graft::opencl {
namespace {

namespace fs = std::filesystem;

constexpr size_t largest_group = 64;

// GPUs first.
std::vector<cl::Device> devices_of(std::string_view wanted_platform) {
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  require(!platforms.empty(),
          "no OpenCL driver is installed. Install one, or use another pipeline.");
  std::vector<std::string> names;
  std::vector<cl::Device> devices;
  for (const cl::Platform& platform : platforms) {
    if (!names.emplace_back(platform.getInfo<CL_PLATFORM_NAME>()).contains(wanted_platform))
      continue;
    std::vector<cl::Device> own;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &own);
    devices.insert(devices.end(), own.begin(), own.end());
  }
  require(!devices.empty(), "no platform whose name has \"", wanted_platform,
          "\" has a device; the platforms are: ", join(names));
  std::ranges::stable_partition(devices, [](const cl::Device& device) {
    return (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_GPU) != 0;
  });
  return devices;
}

cl::Device choose_device(const Attributes& options) {
  const std::vector<cl::Device> devices = devices_of(options.text("platform"));
  const int64_t index = options.integer("device");
  if (index >= 0 && index < std::ssize(devices)) return devices[index];
  std::vector<std::string> listed;
  listed.reserve(devices.size());
  for (const cl::Device& device : devices)
    listed.push_back(cat(listed.size(), " (", device.getInfo<CL_DEVICE_NAME>(), ")"));
  fail("there is no device ", index, "; the devices are: ", join(listed));
}

// A file of the cache holds its key, its binary's hash and that binary. Drivers trust a binary, so
// one that is damaged or someone else's must not reach them.
class CacheFile {
 public:
  CacheFile(const fs::path& folder, const std::string& key)
      : path_(folder / cat(hash(key), ".bin")), key_(key) {}

  // Empty if there is none.
  std::vector<unsigned char> read() const {
    std::stringstream stream;
    stream << std::ifstream(path_, std::ios::binary).rdbuf();
    const std::string text = stream.str();
    const size_t last_of_head = text.find('\0', key_.size() + 1);
    if (last_of_head == std::string::npos) return {};
    const std::string_view binary = std::string_view(text).substr(last_of_head + 1);
    if (!text.starts_with(head(binary))) return {};
    return {binary.begin(), binary.end()};
  }

  void write(const std::vector<unsigned char>& bytes) const {
    const std::string binary(bytes.begin(), bytes.end());
    const fs::path draft = cat(path_.string(), '.', gettid());
    std::error_code error;
    fs::create_directories(path_.parent_path(), error);
    std::ofstream(draft, std::ios::binary) << head(binary) << binary;
    fs::rename(draft, path_, error);
    if (error)
      log(GRAFT_LOG_WARNING, "opencl: cannot write ", path_.string(), ": ", error.message());
  }

 private:
  static size_t hash(std::string_view text) { return std::hash<std::string_view>()(text); }
  std::string head(std::string_view binary) const { return cat(key_, '\0', hash(binary), '\0'); }

  fs::path path_;
  const std::string& key_;
};

}  // namespace

void check(cl_int status, std::string_view action) {
  if (status == CL_SUCCESS) return;
  const bool is_exhausted = status == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                            status == CL_OUT_OF_RESOURCES || status == CL_OUT_OF_HOST_MEMORY;
  fail("OpenCL could not ", action, ": ", is_exhausted ? "the device's memory is exhausted, " : "",
       "error ", status);
}

Context& Context::open(const Attributes& options) {
  static std::mutex mutex;
  // Never destroyed: at exit, the driver may have gone first.
  static auto& contexts = *new std::map<cl_device_id, Context>;
  const std::lock_guard lock(mutex);
  const cl::Device device = choose_device(options);
  return contexts.try_emplace(device(), device).first->second;
}

Context::Context(const cl::Device& chosen)
    : device(chosen),
      name(device.getInfo<CL_DEVICE_NAME>()),
      group_size(std::bit_floor(
          std::min(largest_group, device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>()))) {
  cl_int status = CL_SUCCESS;
  context = cl::Context(device, nullptr, nullptr, nullptr, &status);
  check(status, "open the device");
}

cl::Program Context::compile(const std::string& source, const std::string& flags) const {
  log(GRAFT_LOG_INFO, "opencl: compiling a kernel");
  cl::Program program(context, source);
  if (const cl_int status = program.build(device, flags.c_str()); status != CL_SUCCESS)
    fail("a kernel failed to build on ", name, ", with error ", status, ":\n",
         program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device));
  return program;
}

Routine& Context::build(const std::string& source, const std::string& flags,
                        const fs::path& cache) {
  const std::string key = cat(name, '\n', device.getInfo<CL_DEVICE_VERSION>(), '\n',
                              device.getInfo<CL_DRIVER_VERSION>(), '\n', flags, '\n', source);
  const std::lock_guard lock(mutex_);
  Routine& routine = routines_[key];
  if (routine.kernel()) return routine;

  const CacheFile file(cache, key);
  cl::Program program;
  if (const auto binary = file.read(); !binary.empty())
    program = cl::Program(context, {device}, {binary});
  if (!program() || program.build(device, flags.c_str()) != CL_SUCCESS) {
    program = compile(source, flags);
    file.write(program.getInfo<CL_PROGRAM_BINARIES>().at(0));
  }
  cl_int status = CL_SUCCESS;
  routine.kernel = cl::Kernel(program, "run", &status);
  check(status, "create a kernel");
  return routine;
}

}  // namespace graft::opencl
