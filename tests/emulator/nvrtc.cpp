// libnvrtc.so: compiles a program with g++, into an image that the stand-in driver loads.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "driver.h"
#include "image.h"
#include "translate.h"

// Embedded, so that the library works wherever it is copied.
asm(R"(
    .pushsection .rodata
    abi_text: .incbin "abi.h"
    .byte 0
    prelude_text: .incbin "prelude.h"
    .byte 0
    .popsection
)");
extern "C" __attribute__((visibility("hidden"))) const char abi_text[], prelude_text[];

namespace emulator {
namespace {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;

enum Result { success, invalid_input = 3, invalid_program, compilation = 6, internal_error = 11 };

struct File {
    std::string name, text;
};

struct Program {
    static constexpr char kind[] = "nvrtc-program";
    std::vector<File> files;  // The source, then its headers.
    std::string log = {}, image = {};
    bool is_ptx = false;
};

Result nvrtc_call(const Work& body, unsigned traits = 0) {
    switch (call(before_init | traits, body)) {
        case CUDA_SUCCESS: return success;
        case CUDA_ERROR_INVALID_VALUE: return invalid_input;
        case CUDA_ERROR_INVALID_HANDLE: return invalid_program;
        default: return internal_error;
    }
}

// Names become paths, which must stay inside the scratch directory.
File named_file(const char* name, const char* text) {
    require(name && text && *name && *name != '/' && !strstr(name, ".."));
    return {name, text};
}

class Scratch {
public:
    Scratch() : root(fs::temp_directory_path() / "sparsefront-emulator-XXXXXX") {
        if (!mkdtemp(root.data())) die("cannot create %s: %s", root.c_str(), strerror(errno));
    }
    ~Scratch() {
        std::error_code ignored;
        fs::remove_all(root, ignored);
    }

    void write(const std::string& name, const std::string& text) const {
        fs::path path = root + "/" + name;
        fs::create_directories(path.parent_path());
        if (!(std::ofstream(path) << text << std::flush)) die("cannot write %s", path.c_str());
    }

    std::string read(const std::string& name) const {
        std::ifstream file(root + "/" + name);
        return {std::istreambuf_iterator<char>(file), {}};
    }

    // Runs g++ here, adding its messages to the file `log`.
    bool compile(Strings arguments) const {
        arguments.insert(arguments.begin(), {"g++", "-std=c++17"});
        std::vector<char*> argv;
        for (std::string& argument : arguments) argv.push_back(argument.data());
        argv.push_back(nullptr);
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_addchdir_np(&actions, root.c_str());
        posix_spawn_file_actions_addopen(&actions, 2, "log", O_WRONLY | O_CREAT | O_APPEND, 0600);
        pid_t child;
        int error = posix_spawnp(&child, "g++", &actions, nullptr, argv.data(), environ);
        posix_spawn_file_actions_destroy(&actions);
        if (error) die("cannot run g++: %s", strerror(error));
        int status = -1;
        while (waitpid(child, &status, 0) < 0 && errno == EINTR) {}
        return status == 0;
    }

private:
    std::string root;
};

// The -D options as directives, to go after the prelude so that they cannot disturb it.
std::string definitions(const Strings& options) {
    std::string text;
    for (size_t i = 0; i < options.size(); ++i) {
        for (std::string prefix : {"-D", "--define-macro="}) {
            if (options[i].rfind(prefix, 0) != 0) continue;
            std::string macro = options[i].substr(prefix.size());
            if (macro.empty() && i + 1 < options.size()) macro = options[++i];
            size_t equals = macro.find('=');
            macro = equals == macro.npos ? macro + " 1" : macro.replace(equals, 1, " ");
            text += "#define " + macro + "\n";
        }
    }
    return text;
}

std::string wrap_image(const std::string& library) {
    ImageHeader header{{}, library.size(), ~library.size(), checksum(library)};
    memcpy(header.magic, image_magic, sizeof image_magic);
    return std::string(reinterpret_cast<char*>(&header), sizeof header) + library;
}

// No real NVRTC has the default version, 13.99.
long version() { return setting("EMULATOR_NVRTC", 13990); }

// Those of NVRTC 12.4, and of 13.0.
std::vector<int> architectures() {
    if (version() < 13000) return {50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90};
    return {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};
}

bool compile(Program& program, const Strings& options) {
    Scratch scratch;
    scratch.write("abi.h", abi_text);
    scratch.write("prelude.h", prelude_text);
    for (const File& file : program.files) scratch.write("source/" + file.name, file.text);
    scratch.write("main.cpp", "#include \"prelude.h\"\n" + definitions(options) +
                                  "#include \"source/" + program.files[0].name + "\"\n");

    // Like NVRTC, it finds no standard header.
    bool compiled = scratch.compile({"-E", "-nostdinc", "-Isource", "main.cpp", "-o", "cuda.ii"});
    if (compiled) {
        scratch.write("host.ii", translate(scratch.read("cuda.ii")));
        // -nostdlib keeps the sanitizer's library out. With -mfma, g++ contracts as NVRTC does.
        compiled = scratch.compile(
            {"-O2", "-fsanitize=bounds-strict", "-fno-sanitize-recover=all", "-fno-strict-aliasing",
             "-fno-math-errno", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics",
             "-fno-gnu-unique", "-fvisibility=hidden", "-Wno-builtin-declaration-mismatch",
             __builtin_cpu_supports("fma") ? "-mfma" : "-mno-fma", "-fPIC", "-shared", "-nostdlib",
             "-Wl,-Bsymbolic,-z,defs", "host.ii", "-o", "module.so", "-lm", "-lc", "-lgcc"});
    }
    program.log = scratch.read("log");
    program.image = compiled ? wrap_image(scratch.read("module.so")) : "";
    return compiled;
}

}  // namespace

extern "C" {

Result nvrtcVersion(int* major, int* minor) {
    return nvrtc_call([&] {
        deref(major) = version() / 1000;
        deref(minor) = version() % 1000 / 10;
    });
}

Result nvrtcGetNumSupportedArchs(int* count) {
    return nvrtc_call([&] { deref(count) = architectures().size(); });
}

Result nvrtcGetSupportedArchs(int* all) {
    return nvrtc_call([&] {
        for (int architecture : architectures()) *all++ = architecture;
    });
}

const char* nvrtcGetErrorString(int result) {
    switch (result) {
        case success: return "NVRTC_SUCCESS";
        case invalid_input: return "NVRTC_ERROR_INVALID_INPUT";
        case invalid_program: return "NVRTC_ERROR_INVALID_PROGRAM";
        case compilation: return "NVRTC_ERROR_COMPILATION";
        case internal_error: return "NVRTC_ERROR_INTERNAL_ERROR";
    }
    return "NVRTC_ERROR unknown";
}

Result nvrtcCreateProgram(Handle* handle, const char* source, const char* name, int header_count,
                          const char* const* headers, const char* const* header_names) {
    return nvrtc_call([&] {
        require(handle && (header_count == 0 || (header_count > 0 && headers && header_names)));
        auto program = std::make_shared<Program>();
        program->files.push_back(named_file(name && *name ? name : "default_program", source));
        for (int i = 0; i < header_count; ++i) {
            program->files.push_back(named_file(header_names[i], headers[i]));
        }
        *handle = add_object(Program::kind, program, /* in_context */ false);
    });
}

Result nvrtcCompileProgram(Handle handle, int option_count, const char* const* options) {
    Program* program = nullptr;
    Result result = nvrtc_call([&] {
        require(option_count == 0 || (option_count > 0 && options));
        program = &find<Program>(handle);
        for (const std::string& option : Strings(options, options + option_count)) {
            if (option.rfind("-arch=", 0) != 0) continue;
            program->is_ptx = option.rfind("-arch=compute_", 0) == 0;
            log(option.c_str(), nullptr, 0);
        }
    });
    if (result != success) return result;
    // Outside the lock, so that other threads go on while g++ runs.
    return compile(*program, Strings(options, options + option_count)) ? success : compilation;
}

Result nvrtcGetProgramLogSize(Handle program, size_t* size) {
    return nvrtc_call([&] { deref(size) = find<Program>(program).log.size() + 1; });
}

Result nvrtcGetProgramLog(Handle program, char* log) {
    return nvrtc_call([&] { strcpy(&deref(log), find<Program>(program).log.c_str()); });
}

Result nvrtcGetCUBINSize(Handle program, size_t* size) {
    return nvrtc_call([&] { deref(size) = find<Program>(program).is_ptx ? 0 : find<Program>(program).image.size(); });
}

Result nvrtcGetCUBIN(Handle program, char* image) {
    return nvrtc_call([&] { find<Program>(program).image.copy(&deref(image), std::string::npos); });
}

// The image stands in for PTX too.
Result nvrtcGetPTXSize(Handle program, size_t* size) {
    return nvrtc_call([&] { deref(size) = find<Program>(program).image.size(); });
}

Result nvrtcGetPTX(Handle program, char* image) { return nvrtcGetCUBIN(program, image); }

Result nvrtcDestroyProgram(Handle* program) {
    auto release = [&] {
        destroy<Program>(deref(program));
        *program = 0;
    };
    return nvrtc_call(release, releases);
}

}  // extern "C"
}  // namespace emulator
