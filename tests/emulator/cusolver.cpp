// libcusolver.so: the reusable sparse Cholesky and QR, by dense loops, queued on the handle's stream.
// With -DDEPRECATED_ARE_GONE it has only what NVIDIA has not deprecated.
#include <cmath>

#include "elements.h"

namespace emulator {
namespace {

// Not zero, so that a caller who ignores the size is caught.
constexpr size_t buffer_size = 96;

struct Solver {
    static constexpr char kind[] = "cusolver-handle";
    Handle stream = 0;
};

int solver_call(unsigned traits, const Work& body) {
    constexpr int alloc_failed = 2, invalid_value = 3, execution_failed = 6;
    switch (call(traits, body)) {
        case CUDA_SUCCESS: return 0;
        case CUDA_ERROR_OUT_OF_MEMORY: return alloc_failed;
        case CUDA_ERROR_INVALID_VALUE:
        case CUDA_ERROR_INVALID_HANDLE: return invalid_value;
        default: return execution_failed;
    }
}

}  // namespace

extern "C" {

int cusolverGetProperty(int property, int* value) {
    return solver_call(before_init, [&] { deref(value) = property == 0 ? 12 : 0; });
}

int cusolverSpCreate(Handle* handle) {
    return solver_call(allocates, [&] { create(handle, Solver{}); });
}

int cusolverSpDestroy(Handle handle) {
    return solver_call(releases, [&] { destroy<Solver>(handle); });
}

int cusolverSpSetStream(Handle handle, Handle stream) {
    return solver_call(0, [&] {
        require_stream(stream);
        find<Solver>(handle).stream = stream;
    });
}

}  // extern "C"

#ifndef DEPRECATED_ARE_GONE
namespace {

using Column = std::vector<Complex64>;

// The dense columns of L, or of Q and R.
struct Factors {
    int rows = 0, cols = 0;
    std::vector<Column> left, right;
    int broken = -1;

    template <class T>
    void load(const T* values, const int* offsets, const int* indices) {
        left.assign(cols, Column(rows));
        for (int i = 0; i < rows; ++i)
            for (int p = offsets[i]; p < offsets[i + 1]; ++p) {
                if (p > offsets[i] && indices[p] <= indices[p - 1]) die("cusolverSp: row %d does not ascend", i);
                left.at(indices[p])[i] = values[p];
            }
    }

    // As in cuSOLVER, a pivot that is not positive is replaced by its modulus.
    void cholesky() {
        broken = -1;
        for (int j = 0; j < cols; ++j) {
            for (int k = 0; k < j; ++k)
                for (int i = j; i < rows && left[k][j] != 0; ++i) left[j][i] -= left[k][i] * ~left[k][j];
            if (broken < 0 && __real__ left[j][j] <= 0) broken = j;
            const double root = std::sqrt(std::fabs(__real__ left[j][j]));
            for (int i = j; i < rows; ++i) left[j][i] = i == j ? root : left[j][i] / root;
        }
    }

    // Orthogonalizes v against the first `count` columns of Q, in two passes, and gives the coefficients.
    Column project(Column& v, int count) const {
        Column weights(cols);
        for (int step = 0; step < 2 * count; ++step) {
            const Column& q = left[step % count];
            Complex64 along = 0;
            for (int i = 0; i < rows; ++i) along += ~q[i] * v[i];
            for (int i = 0; i < rows && along != 0; ++i) v[i] -= along * q[i];
            weights[step % count] += along;
        }
        return weights;
    }

    void qr() {
        right.clear();
        for (int j = 0; j < cols; ++j) {
            right.push_back(project(left[j], j));
            double square = 0;
            for (Complex64 z : left[j]) square += __real__(~z * z);
            for (Complex64& z : left[j]) z = z / std::sqrt(square);
            right[j][j] = std::sqrt(square);
        }
    }

    Column solve(Column b) const {
        if (!right.empty()) b = project(b, cols);
        for (int j = 0; j < cols && right.empty(); ++j) {
            b[j] = b[j] / __real__ left[j][j];
            for (int i = j + 1; i < rows; ++i) b[i] -= left[j][i] * b[j];
        }
        for (int j = cols - 1; j >= 0; --j) {
            for (int i = j + 1; i < cols; ++i) b[j] -= (right.empty() ? ~left[j][i] : right[i][j]) * b[i];
            b[j] = b[j] / diagonal(j);
        }
        return b;
    }

    double diagonal(int j) const { return __real__(right.empty() ? left : right)[j][j]; }
};

struct Info {
    static constexpr char kind[] = "cusolver-info";
    std::shared_ptr<Factors> factors = std::make_shared<Factors>();
};

template <class T>
T narrowed(Complex64 z) {
    if constexpr (std::is_floating_point_v<T>) return T(__real__ z);
    else return T(z);
}

int analyse(Handle handle, int rows, int cols, int entries, const int* offsets, const int* indices, Handle info) {
    return solver_call(allocates, [&] {
        require(cols > 0 && rows >= cols && entries > 0);
        require_elements(offsets, rows + 1, sizeof(int));
        require_elements(indices, entries, sizeof(int));
        synchronize(find<Solver>(handle).stream);
        *find<Info>(info).factors = {rows, cols, {}, {}};
    });
}

int buffer_info(Handle info, size_t* internal, size_t* workspace) {
    return solver_call(allocates, [&] {
        const Factors& factors = *find<Info>(info).factors;
        require(factors.cols > 0);
        deref(internal) = size_t(factors.rows) * factors.cols;
        deref(workspace) = buffer_size;
    });
}

// Queues work on the factors. It overwrites the buffer, if there is one.
int queue(Handle handle, Handle info, void* buffer, std::function<void(Factors&)> work) {
    return solver_call(0, [&] {
        if (buffer) require_device(buffer, buffer_size);
        enqueue(find<Solver>(handle).stream, [=, factors = find<Info>(info).factors] {
            if (buffer) memset(buffer, 0xff, buffer_size);
            work(*factors);
        });
    });
}

// QR's solve overwrites b.
template <class T>
int solve(Handle handle, T* b, T* x, Handle info, void* buffer) {
    return queue(handle, info, buffer, [=](Factors& factors) {
        const Column solution = factors.solve(Column(b, b + factors.rows));
        if (!factors.right.empty()) memset(b, 0xff, factors.rows * sizeof(T));
        for (int j = 0; j < factors.cols; ++j) x[j] = narrowed<T>(solution[j]);
    });
}

int zero_pivot(Handle handle, Handle info, double tolerance, int* position) {
    return solver_call(0, [&] {
        synchronize(find<Solver>(handle).stream);
        const Factors& factors = *find<Info>(info).factors;
        deref(position) = -1;
        for (int j = factors.cols - 1; j >= 0; --j)
            if (factors.diagonal(j) <= tolerance) *position = j;
        // cuSOLVER counts the column of a pivot that is not positive from 1.
        if (factors.broken >= 0) *position = factors.broken + 1;
    });
}

}  // namespace

#define INFO(Kind)                                                                                              \
    int cusolverSpCreate##Kind##Info(Handle* info) { return solver_call(0, [&] { create(info, Info{}); }); }    \
    int cusolverSpDestroy##Kind##Info(Handle info) { return solver_call(releases, [&] { destroy<Info>(info); }); }

#define MATRIX(T) Handle, [[maybe_unused]] const T *values, [[maybe_unused]] const int *offsets, [[maybe_unused]] const int *indices

#define ROUTINES(L, T, Real)                                                                                    \
    int cusolverSp##L##csrcholBufferInfo(Handle, int, int, MATRIX(T), Handle info, size_t* own, size_t* work) { \
        return buffer_info(info, own, work);                                                                    \
    }                                                                                                           \
    int cusolverSp##L##csrcholFactor(Handle handle, int, int, MATRIX(T), Handle info, void* buffer) {           \
        return queue(handle, info, buffer, [=](Factors& f) { f.load(values, offsets, indices), f.cholesky(); }); \
    }                                                                                                           \
    int cusolverSp##L##csrcholDiag(Handle handle, Handle info, Real* diagonal) {                                \
        return queue(handle, info, nullptr, [=](Factors& f) {                                                   \
            for (int j = 0; j < f.cols; ++j) diagonal[j] = Real(f.diagonal(j));                                 \
        });                                                                                                     \
    }                                                                                                           \
    int cusolverSp##L##csrcholZeroPivot(Handle handle, Handle info, Real tolerance, int* position) {            \
        return zero_pivot(handle, info, tolerance, position);                                                   \
    }                                                                                                           \
    int cusolverSp##L##csrcholSolve(Handle handle, int, T* b, T* x, Handle info, void* buffer) {                \
        return solve(handle, b, x, info, buffer);                                                               \
    }                                                                                                           \
    int cusolverSp##L##csrqrBufferInfo(Handle, int, int, int, MATRIX(T), Handle info, size_t* own, size_t* work) { \
        return buffer_info(info, own, work);                                                                    \
    }                                                                                                           \
    int cusolverSp##L##csrqrSetup(Handle handle, int, int, int, MATRIX(T), T shift, Handle info) {              \
        if (shift != 0) die("csrqrSetup: a shift");                                                             \
        return queue(handle, info, nullptr, [=](Factors& f) { f.load(values, offsets, indices); });             \
    }                                                                                                           \
    int cusolverSp##L##csrqrFactor(Handle handle, int, int, int, T*, T*, Handle info, void* buffer) {           \
        return queue(handle, info, buffer, [](Factors& f) { f.qr(); });                                         \
    }                                                                                                           \
    int cusolverSp##L##csrqrZeroPivot(Handle handle, Handle info, Real tolerance, int* position) {              \
        return zero_pivot(handle, info, tolerance, position);                                                   \
    }                                                                                                           \
    int cusolverSp##L##csrqrSolve(Handle handle, int, int, T* b, T* x, Handle info, void* buffer) {             \
        return solve(handle, b, x, info, buffer);                                                               \
    }

extern "C" {

INFO(Csrchol)
INFO(Csrqr)
ROUTINES(S, float, float)
ROUTINES(D, double, double)
ROUTINES(C, Complex32, float)
ROUTINES(Z, Complex64, double)

int cusolverSpXcsrcholAnalysis(Handle handle, int size, int entries, Handle, const int* offsets, const int* indices,
                               Handle info) {
    return analyse(handle, size, size, entries, offsets, indices, info);
}

int cusolverSpXcsrqrAnalysis(Handle handle, int rows, int cols, int entries, Handle, const int* offsets,
                             const int* indices, Handle info) {
    return analyse(handle, rows, cols, entries, offsets, indices, info);
}

}  // extern "C"
#endif

}  // namespace emulator
