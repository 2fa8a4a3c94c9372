// libcusparse.so: the product of a CSR matrix and dense columns, queued on the handle's stream.
#include "elements.h"

namespace emulator {
namespace {

enum Result {
    success,
    not_initialized,
    alloc_failed,
    invalid_value,
    execution_failed = 6,
    not_supported = 10,
};
enum Type : int { real32 = 0, real64 = 1, complex32 = 4, complex64 = 5 };

// Not zero, so that a caller who ignores the size is caught.
constexpr size_t buffer_size = 64;

struct Sparse {
    static constexpr char kind[] = "cusparse-handle";
    Handle stream = 0;
    bool device_scalars = false;
};

struct Csr {
    static constexpr char kind[] = "cusparse-matrix";
    int64_t rows, columns, entries;
    const int *offsets, *indices;
    const void* values;
    int base;
    Type type;
};

// The legacy descriptor, which cuSOLVER takes.
struct Description {
    static constexpr char kind[] = "cusparse-description";
};

struct Vector {
    static constexpr char kind[] = "cusparse-vector";
    int64_t size;
    void* values;
    Type type;
};

Result sparse_call(unsigned traits, const Work& body) {
    switch (call(traits, body)) {
        case CUDA_SUCCESS: return success;
        case CUDA_ERROR_INVALID_VALUE:
        case CUDA_ERROR_INVALID_HANDLE: return invalid_value;
        case CUDA_ERROR_OUT_OF_MEMORY: return alloc_failed;
        case CUDA_ERROR_NOT_SUPPORTED: return not_supported;
        case CUDA_ERROR_NOT_INITIALIZED:
        case CUDA_ERROR_INVALID_CONTEXT: return not_initialized;
        default: return execution_failed;
    }
}

// Calls `body` with a zero of the element type.
template <class Body>
void with_type(Type type, Body body) {
    switch (type) {
        case real32: return body(float{});
        case real64: return body(double{});
        case complex32: return body(Complex32{});
        case complex64: return body(Complex64{});
    }
    throw CUDA_ERROR_NOT_SUPPORTED;
}

void require_values(const void* values, int64_t count, Type type) {
    require(count >= 0);
    with_type(type, [&](auto zero) { require_elements(values, count, sizeof zero); });
}

void validate(const Csr& a) {
    require(a.rows >= 0 && a.columns >= 0 && (a.base == 0 || a.base == 1));
    require(a.rows <= INT32_MAX && a.columns <= INT32_MAX && a.entries <= INT32_MAX);
    require_values(a.values, a.entries, a.type);
    require_elements(a.offsets, a.rows ? a.rows + 1 : 0, sizeof(int));
    require_elements(a.indices, a.entries, sizeof(int));
}

void validate_product(int operation, const Csr& a, const Vector& x, const Vector& y, Type type) {
    require(operation == 0 && a.type == type && x.type == type && y.type == type,
            CUDA_ERROR_NOT_SUPPORTED);
    require(x.size == a.columns && y.size == a.rows);
    validate(a);
    require_values(x.values, x.size, type);
    require_values(y.values, y.size, type);
}

// y = alpha A x + beta y. The pattern is checked here, when the product runs, since its upload may be queued before it.
template <class T>
void multiply(T alpha, const Csr& a, const T* x, T beta, T* y) {
    if (a.rows && (a.offsets[0] != a.base || a.offsets[a.rows] != a.entries + a.base)) {
        die("cusparseSpMV: the row offsets do not span the %ld entries", a.entries);
    }
    for (int64_t i = 0; i < a.rows; ++i) {
        int64_t first = a.offsets[i] - a.base, end = a.offsets[i + 1] - a.base;
        if (end < first || end > a.entries) die("cusparseSpMV: row %ld has bad offsets", i);
        T sum{};
        for (int64_t p = first; p < end; ++p) {
            int64_t j = a.indices[p] - a.base;
            if (j < 0 || j >= a.columns) die("cusparseSpMV: row %ld has column %ld", i, j);
            sum += static_cast<const T*>(a.values)[p] * x[j];
        }
        y[i] = beta == T{} ? alpha * sum : alpha * sum + beta * y[i];
    }
}

// Scalars on the device are read when the product runs, and scalars on the host when it is queued.
void queue_product(Sparse sparse, int operation, const void* alpha, Csr a, Vector x, const void* beta,
                   Vector y, Type type, void* buffer) {
    validate_product(operation, a, x, y, type);
    require(y.size == 0 || x.values != y.values);
    require_device(buffer, buffer_size);
    with_type(type, [&](auto zero) {
        using T = decltype(zero);
        T scale = zero, keep = zero;
        if (sparse.device_scalars) {
            require_values(alpha, 1, type);
            require_values(beta, 1, type);
        } else {
            scale = host_scalar<T>(alpha);
            keep = host_scalar<T>(beta);
        }
        enqueue(sparse.stream, [=] {
            memset(buffer, 0xff, buffer_size);
            multiply(sparse.device_scalars ? host_scalar<T>(alpha) : scale, a, static_cast<T*>(x.values),
                     sparse.device_scalars ? host_scalar<T>(beta) : keep, static_cast<T*>(y.values));
        });
    });
}

}  // namespace

extern "C" {

Result cusparseGetProperty(int property, int* value) {
    return sparse_call(before_init, [&] { deref(value) = property == 0 ? 12 : property == 1 ? 6 : 0; });
}

Result cusparseCreate(Handle* handle) {
    return sparse_call(allocates, [&] {
        forbid_during_capture();
        create(handle, Sparse{});
    });
}

Result cusparseDestroy(Handle handle) {
    return sparse_call(releases, [&] { destroy<Sparse>(handle); });
}

Result cusparseCreateMatDescr(Handle* handle) {
    return sparse_call(0, [&] { create(handle, Description{}); });
}

Result cusparseDestroyMatDescr(Handle handle) {
    return sparse_call(releases, [&] { destroy<Description>(handle); });
}

Result cusparseSetStream(Handle handle, Handle stream) {
    return sparse_call(0, [&] {
        require_stream(stream);
        find<Sparse>(handle).stream = stream;
    });
}

Result cusparseSetPointerMode(Handle handle, int mode) {
    return sparse_call(0, [&] { find<Sparse>(handle).device_scalars = mode == 1; });
}

Result cusparseCreateCsr(Handle* matrix, int64_t rows, int64_t columns, int64_t entries,
                         const int* offsets, const int* indices, const void* values,
                         int offset_type, int index_type, int base, Type type) {
    return sparse_call(0, [&] {
        constexpr int index32 = 2;
        require(offset_type == index32 && index_type == index32, CUDA_ERROR_NOT_SUPPORTED);
        Csr a{rows, columns, entries, offsets, indices, values, base, type};
        validate(a);
        create(matrix, a);
    });
}

Result cusparseDestroySpMat(Handle matrix) {
    return sparse_call(releases, [&] { destroy<Csr>(matrix); });
}

Result cusparseCreateDnVec(Handle* vector, int64_t size, void* values, Type type) {
    return sparse_call(0, [&] {
        require_values(values, size, type);
        create(vector, Vector{size, values, type});
    });
}

Result cusparseDestroyDnVec(Handle vector) {
    return sparse_call(releases, [&] { destroy<Vector>(vector); });
}

Result cusparseSpMV_bufferSize(Handle handle, int operation, const void* alpha, Handle a, Handle x,
                               const void* beta, Handle y, Type type, int, size_t* size) {
    return sparse_call(0, [&] {
        find<Sparse>(handle);
        require(alpha && beta);
        validate_product(operation, find<Csr>(a), find<Vector>(x),
                         find<Vector>(y), type);
        deref(size) = buffer_size;
    });
}

Result cusparseSpMV(Handle handle, int operation, const void* alpha, Handle matrix, Handle input,
                    const void* beta, Handle output, Type type, int, void* buffer) {
    return sparse_call(0, [&] {
        queue_product(find<Sparse>(handle), operation, alpha, find<Csr>(matrix),
                      find<Vector>(input), beta, find<Vector>(output), type,
                      buffer);
    });
}

}  // extern "C"
}  // namespace emulator
