// Loads compiled images and queues launches of their kernels.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <string>

#include "driver.h"
#include "image.h"

namespace emulator {
namespace {

struct Module {
    static constexpr char kind[] = "module";
    int file;  // Stays open: the loader knows the library by a path that holds this number.
    void* library;
    KernelState* state;
    std::map<std::string, Handle> functions = {};
};

struct Function {
    std::string name;
    const Kernel* kernel;
    KernelState* state;
    unsigned shared_limit = default_shared_limit;
};

// Functions belong to their module, so they are not objects that can leak.
auto& functions = *new std::map<Handle, Function>;
Handle next_function = Handle{1} << 40;

Function& find_function(Handle handle) {
    require(functions.count(handle), CUDA_ERROR_INVALID_HANDLE);
    return functions.at(handle);
}

std::string_view shared_object(const char* image) {
    require(image);
    require(!strncmp(image, image_magic, sizeof image_magic), CUDA_ERROR_INVALID_IMAGE);
    ImageHeader header;
    memcpy(&header, image, sizeof header);
    require(header.size == ~header.inverted_size, CUDA_ERROR_INVALID_IMAGE);
    std::string_view bytes(image + sizeof header, header.size);
    require(checksum(bytes) == header.checksum, CUDA_ERROR_INVALID_IMAGE);
    return bytes;
}

Module load(std::string_view bytes) {
    int file = memfd_create("module", MFD_CLOEXEC);
    if (file < 0 || write(file, bytes.data(), bytes.size()) != ssize_t(bytes.size())) {
        die("cannot store a module: %s", strerror(errno));
    }
    void* library = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
    if (!library) die("cannot load a module: %s", dlerror());
    return {file, library, static_cast<KernelState*>(dlsym(library, "emulator_state"))};
}

bool fits(Dim3 shape, Dim3 limit) {
    return shape.x && shape.y && shape.z && shape.x <= limit.x && shape.y <= limit.y &&
           shape.z <= limit.z;
}

// Copies each parameter into storage of its own, which `new` aligns to 16 bytes.
std::vector<std::vector<char>> copy_parameters(const Kernel& kernel, void** parameters) {
    std::vector<std::vector<char>> copies;
    for (size_t i = 0; kernel.parameter_sizes[i]; ++i) {
        require(parameters && parameters[i]);
        auto bytes = static_cast<const char*>(parameters[i]);
        copies.emplace_back(bytes, bytes + kernel.parameter_sizes[i]);
    }
    return copies;
}

}  // namespace

// The leading fields of CUDA_KERNEL_NODE_PARAMS.
struct KernelNode {
    Handle handle;
    Dim3 grid, block;
    unsigned shared_bytes;
    void **parameters, **extra;

    Work work() const {
        const Function& function = find_function(handle);
        require(fits(grid, {0x7fffffff, 65535, 65535}) && fits(block, {1024, 1024, 64}));
        unsigned threads = block.x * block.y * block.z;
        require(threads <= max_block_threads && threads <= function.kernel->max_threads);
        require(shared_bytes <= function.shared_limit);
        require(!extra, CUDA_ERROR_NOT_SUPPORTED);
        return [*this, function, copies = copy_parameters(*function.kernel, parameters)]() mutable {
            const char* name = function.name.c_str();
            if (!functions.count(handle)) die("a graph ran %s after its module was unloaded", name);
            std::vector<void*> pointers;
            for (auto& copy : copies) pointers.push_back(copy.data());
            run_grid({name, function.kernel, function.state, grid, block, shared_bytes, pointers.data()});
        };
    }
};

extern "C" {

Status cuModuleLoadData(Handle* module, const char* image) {
    return call(allocates, [&] {
        require(module);
        create(module, load(shared_object(image)));
    });
}

Status cuModuleUnload(Handle handle) {
    return call(releases, [&] {
        Module& module = find<Module>(handle);
        forbid_during_capture();
        synchronize_device();
        for (auto& entry : module.functions) functions.erase(entry.second);
        dlclose(module.library);
        close(module.file);
        destroy<Module>(handle);
    });
}

Status cuModuleGetFunction(Handle* function, Handle handle, const char* name) {
    return call(0, [&] {
        require(function && name);
        Module& module = find<Module>(handle);
        void* kernel = dlsym(module.library, (std::string("emulator_kernel_") + name).c_str());
        require(kernel, CUDA_ERROR_NOT_FOUND);
        Handle& known = module.functions[name];
        if (!known) {
            known = next_function++;
            functions[known] = {name, static_cast<Kernel*>(kernel), module.state};
        }
        *function = known;
    });
}

Status cuFuncSetAttribute(Handle handle, int attribute, int value) {
    return call(0, [&] {
        constexpr int max_dynamic_shared_size = 8;
        Function& function = find_function(handle);
        require(attribute == max_dynamic_shared_size && unsigned(value) <= opt_in_shared_limit);
        function.shared_limit = value;
    });
}

Status cuLaunchKernel(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      Handle stream, void** parameters, void** extra) {
    const KernelNode launch{function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, parameters, extra};
    return call(0, [&] { enqueue(stream, launch.work()); });
}

Status cuGraphAddKernelNode_v2(Handle* node, Handle graph, const Handle* after, size_t count, const KernelNode* launch) {
    return call(0, [&] { add_node(node, graph, after, count, deref(launch).work()); });
}

}  // extern "C"
}  // namespace emulator
